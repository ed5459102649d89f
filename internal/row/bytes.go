package row

import "encoding/binary"

// littleEndian reads a number of up to eight bytes.
func littleEndian(b []byte) (n uint64) {
	switch len(b) {
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 8:
		return binary.LittleEndian.Uint64(b)
	}
	for i := len(b) - 1; i >= 0; i-- {
		n = n<<8 | uint64(b[i])
	}
	return n
}

// signed reads a little-endian two's complement number of one to eight bytes.
func signed(b []byte) int64 {
	unused := uint(64-8*len(b)) & 63
	return int64(littleEndian(b)<<unused) >> unused
}

func bigEndian(b []byte) (n uint64) {
	for _, x := range b {
		n = n<<8 | uint64(x)
	}
	return n
}

// packedInt reads the protocol's length-encoded integer. The size is 0 if data
// does not begin with one.
func packedInt(data []byte) (n uint64, size int) {
	if len(data) == 0 {
		return 0, 0
	}
	switch data[0] {
	case 0xfb, 0xff:
		return 0, 0
	case 0xfc:
		size = 3
	case 0xfd:
		size = 4
	case 0xfe:
		size = 9
	default:
		return uint64(data[0]), 1
	}
	if size > len(data) {
		return 0, 0
	}
	return littleEndian(data[1:size]), size
}

// CutPacked takes a length-encoded string off the front of data. It fails on a NULL,
// or if data ends too soon.
func CutPacked(data []byte) (value, rest []byte, ok bool) {
	n, size := packedInt(data)
	if size == 0 || n > uint64(len(data)-size) {
		return nil, nil, false
	}
	return data[size : size+int(n)], data[size+int(n):], true
}

func bitSet(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }
