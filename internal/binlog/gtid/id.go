package gtid

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"strconv"
)

// Source is where a MySQL transaction began: a server and, since 8.3, a tag.
type Source struct {
	UUID [16]byte
	Tag  string
}

func (s Source) compare(other Source) int {
	return cmp.Or(bytes.Compare(s.UUID[:], other.UUID[:]), cmp.Compare(s.Tag, other.Tag))
}

// ID names one transaction. Its Seq is 0 if the transaction has no GTID.
type ID struct {
	// Source is set for MySQL.
	Source Source
	// Domain and Server are set for MariaDB.
	Domain, Server uint32
	MariaDB        bool
	Seq            uint64
}

// Append writes the id as its server prints it.
func (id *ID) Append(dst []byte) []byte {
	if id.MariaDB {
		dst = append(strconv.AppendUint(dst, uint64(id.Domain), 10), '-')
		dst = append(strconv.AppendUint(dst, uint64(id.Server), 10), '-')
		return strconv.AppendUint(dst, id.Seq, 10)
	}
	dst = append(appendUUID(dst, &id.Source.UUID), ':')
	if id.Source.Tag != "" {
		dst = append(append(dst, id.Source.Tag...), ':')
	}
	return strconv.AppendUint(dst, id.Seq, 10)
}

func appendUUID(dst []byte, uuid *[16]byte) []byte {
	dst = append(hex.AppendEncode(dst, uuid[:4]), '-')
	dst = append(hex.AppendEncode(dst, uuid[4:6]), '-')
	dst = append(hex.AppendEncode(dst, uuid[6:8]), '-')
	dst = append(hex.AppendEncode(dst, uuid[8:10]), '-')
	return hex.AppendEncode(dst, uuid[10:])
}
