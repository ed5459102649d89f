// Package stdout is the sink that writes events to standard output, at least
// once: what was written is out, whatever becomes of its checkpoint.
//
// Records reach a file or a null device straight from the encoders' buffers. A
// pipe, a socket or a terminal can block for ever, so there they are copied and
// written in the background, where a stop need not wait for them.
package stdout

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/braidcdc/braid/internal/disk"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/format"
	"github.com/braidcdc/braid/internal/sink"
)

// Config describes the sink.
type Config struct {
	Out     io.Writer
	Encoder format.Encoder
}

// output is a way to write records whole and in order.
type output interface {
	write(ctx context.Context, records []sink.Record) error
	// flush starts writing all that is held, and drain waits until it is out.
	flush(ctx context.Context) error
	drain(ctx context.Context) error
	// discard drops what has not begun to be written.
	discard()
}

type driver struct {
	Config
	// out serves every epoch, so that a line that one began is ended before the
	// next one's first.
	out output
}

// New returns the sink's driver.
func New(config Config) (sink.Driver, error) {
	return &driver{Config: config}, nil
}

func (*driver) Traits() sink.Traits       { return sink.Traits{Identity: "stdout", Streaming: true} }
func (d *driver) Encoder() format.Encoder { return d.Config.Encoder }

// Open always holds a pending checkpoint, whose events were out before it was stored.
func (d *driver) Open(_ context.Context, s sink.Session) (sink.Sink, bool, error) {
	if d.out == nil {
		d.out = outputTo(d.Out)
	}
	return stream{d.out}, s.Pending != nil, nil
}

func outputTo(w io.Writer) output {
	if file, ok := w.(*os.File); ok {
		if neverBlocks(file) {
			return &gathered{file: file}
		}
		// Else a closed pipe would end the process without a word.
		signal.Ignore(syscall.SIGPIPE)
	}
	return &buffered{to: w}
}

func neverBlocks(file *os.File) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return info.Mode().IsRegular() || err == nil && os.SameFile(info, null)
}

type stream struct{ out output }

func (s stream) Write(ctx context.Context, records []sink.Record) error {
	return s.out.write(ctx, records)
}

func (s stream) Flush(ctx context.Context) error { return s.out.flush(ctx) }

func (s stream) Prepare(ctx context.Context, _ uint64, _ bool) ([]byte, error) {
	return nil, s.out.drain(ctx)
}

func (stream) Commit(context.Context, uint64) error { return nil }

func (s stream) Close() error {
	s.out.discard()
	return nil
}

// explain makes every failure fatal: a new epoch would have the same stdout.
func explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.ErrClosedPipe) {
		return fault.Fatal("the reader of stdout has closed the pipe: start it again; " +
			"with the same --state, braid goes on from its last checkpoint")
	}
	if err = disk.Explain("stdout", err); fault.IsFinal(err) {
		return err
	}
	return fault.Fatal("%w: send it to a file or a pipe, or name another --sink", err)
}
