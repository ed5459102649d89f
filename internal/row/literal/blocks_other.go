//go:build !amd64

package literal

func copyBlocks(out, s []byte) int { return copyPlain(out, s) }
