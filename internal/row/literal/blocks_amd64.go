package literal

// copyBlocks is copyPlain in SSE2, which every amd64 has. Both slices need a block
// of capacity past the length of s.
//
//go:noescape
func copyBlocks(out, s []byte) int
