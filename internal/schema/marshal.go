package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unique"

	"github.com/klauspost/compress/zstd"

	"github.com/braidcdc/braid/internal/fault"
)

// A stored catalog is the magic, a version byte, and one zstd frame, which has
// a checksum. The frame holds JSON values: a header, then each entry in order.
const (
	magic         = "braid schemas\n"
	formatVersion = 1
	// Definitions repeat their neighbours, so a small window loses little.
	zstdWindow = 1 << 20
)

type header struct {
	Server    Server     `json:"server"`
	Databases []database `json:"databases"`
	Temporary []Name     `json:"temporary,omitempty"`
	Entries   int        `json:"entries"`
}

// Marshal gives the stored form of the catalog: the same bytes for the same
// content. It keeps the marks of masks, but call WithMasks again after Unmarshal.
func (c *Catalog) Marshal() []byte {
	out := bytes.NewBuffer(append([]byte(magic), formatVersion))
	frame, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(zstdWindow))
	if err == nil {
		err = errors.Join(c.encode(json.NewEncoder(frame)), frame.Close())
	}
	if err != nil {
		panic(err) // the options are constant, the values plain, and the writer is memory
	}
	return out.Bytes()
}

func (c *Catalog) encode(values *json.Encoder) error {
	head := header{Server: c.server, Temporary: c.temporary, Entries: c.tables.Len()}
	c.databases.Ascend(func(db database) bool {
		head.Databases = append(head.Databases, db)
		return true
	})
	err := values.Encode(head)
	c.tables.Ascend(func(e *entry) bool {
		err = errors.Join(err, values.Encode(e))
		return err == nil
	})
	return err
}

// Unmarshal reads what Marshal wrote.
func Unmarshal(data []byte) (*Catalog, error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(rest) == 0 || rest[0] == 0 {
		return nil, damaged(errors.New("they do not begin as they should"))
	}
	if rest[0] > formatVersion {
		return nil, fault.Fatal("the stored schemas have format %d, and this braid reads up to %d: run the newer braid that wrote them",
			rest[0], formatVersion)
	}
	frame, err := zstd.NewReader(bytes.NewReader(rest[1:]), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	if err != nil {
		return nil, damaged(err)
	}
	defer frame.Close()
	c, err := decode(json.NewDecoder(frame))
	if err != nil {
		return nil, damaged(err)
	}
	return c, nil
}

func damaged(cause error) error {
	return fault.Fatal("the stored schemas are damaged: %w: restore the state from a backup, or start with an empty one", cause)
}

func decode(values *json.Decoder) (*Catalog, error) {
	var head header
	if err := values.Decode(&head); err != nil {
		return nil, err
	}
	c := NewCatalog(head.Server)
	c.temporary = head.Temporary
	for _, db := range head.Databases {
		c.putDatabase(db.Name, db.Collation)
	}
	for range head.Entries {
		var e entry
		if err := values.Decode(&e); err != nil {
			return nil, err
		}
		if !e.sound() {
			return nil, fmt.Errorf("the definition of %s contradicts itself", e.Name)
		}
		if e.Table != nil {
			e.Table.compact()
		}
		c.put(e)
	}
	// Reading to the end is what tests the checksum.
	if _, err := values.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.Join(errors.New("they do not end as they should"), err)
	}
	return c, nil
}

// sound reports whether e can be used without indexing out of range.
func (e *entry) sound() bool {
	if e.Table == nil {
		return e.Presence == Unknown || e.Presence == Silent
	}
	for _, column := range e.Table.Key {
		if column < 0 || column >= len(e.Table.Columns) {
			return false
		}
	}
	for _, index := range e.Table.Indexes {
		for _, part := range index.Parts {
			if part.Column < -1 || part.Column >= len(e.Table.Columns) {
				return false
			}
		}
	}
	return e.isTable()
}

// compact frees the spare capacity of a table that was just read, and shares
// the strings that most tables repeat.
func (t *Table) compact() {
	t.Columns = append(make([]Column, 0, len(t.Columns)), t.Columns...)
	for i := range t.Columns {
		c := &t.Columns[i]
		c.Type, c.Charset, c.Collation = intern(c.Type), intern(c.Charset), intern(c.Collation)
	}
}

func intern[S ~string](s S) S { return unique.Make(s).Value() }
