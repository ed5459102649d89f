package stdout

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"unsafe"

	"github.com/braidcdc/braid/internal/sink"
)

// maxVectors is the most buffers that one writev takes, on Linux and macOS.
const maxVectors = 1024

// gathered writes records from where they lie, with writev. It holds nothing
// between calls.
type gathered struct {
	file    *os.File
	vectors [][]byte
	iovecs  []syscall.Iovec
}

func (*gathered) flush(context.Context) error { return nil }
func (*gathered) drain(context.Context) error { return nil }
func (*gathered) discard()                    {}

func (g *gathered) write(_ context.Context, records []sink.Record) error {
	for i := range records {
		if len(records[i].Data) > 0 {
			g.vectors = append(g.vectors, records[i].Data)
		}
		if len(g.vectors) < maxVectors && i < len(records)-1 {
			continue
		}
		err := g.writeAll(g.vectors)
		clear(g.vectors)
		g.vectors = g.vectors[:0]
		if err != nil {
			return explain(err)
		}
	}
	return nil
}

func (g *gathered) writeAll(vectors [][]byte) error {
	// begun counts what is out of the first record of vectors.
	for begun := 0; len(vectors) > 0; {
		n, err := g.writev(vectors)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			g.takeBack(int64(begun))
			return err
		}
		for len(vectors) > 0 && n >= len(vectors[0]) {
			n, begun, vectors = n-len(vectors[0]), 0, vectors[1:]
		}
		if n > 0 {
			begun, vectors[0] = begun+n, vectors[0][n:]
		}
	}
	return nil
}

// writev stands in for unix.Writev, which builds its vectors anew for each call
// and so costs more than copying the records would (see BenchmarkWrite).
func (g *gathered) writev(vectors [][]byte) (int, error) {
	g.iovecs = g.iovecs[:0]
	for _, data := range vectors {
		iovec := syscall.Iovec{Base: &data[0]}
		iovec.SetLen(len(data))
		g.iovecs = append(g.iovecs, iovec)
	}
	defer clear(g.iovecs)
	n, _, errno := syscall.Syscall(syscall.SYS_WRITEV, g.file.Fd(), uintptr(unsafe.Pointer(&g.iovecs[0])), uintptr(len(g.iovecs)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// takeBack removes the part of a record that filled the disk, so that a later
// run can append to the file. It does so only if nobody has written since.
func (g *gathered) takeBack(n int64) {
	end, err := g.file.Seek(0, io.SeekCurrent)
	if err != nil || n == 0 {
		return
	}
	if info, err := g.file.Stat(); err == nil && info.Size() == end && g.file.Truncate(end-n) == nil {
		_, _ = g.file.Seek(end-n, io.SeekStart)
	}
}
