package stdout

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/format"
	"github.com/braidcdc/braid/internal/sink"
	"github.com/braidcdc/braid/internal/sink/sinktest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func driverFor(out io.Writer) sink.Driver {
	return must(New(Config{Out: out, Encoder: must(format.New(format.Options{}))}))
}

func ids(t *testing.T, output []byte) (ids []int) {
	for line := range bytes.Lines(output) {
		ids = append(ids, sinktest.ID(t, line))
	}
	return ids
}

// valve is a reader that can stop reading.
type valve struct {
	sync.Mutex
	data []byte
}

func (v *valve) Write(p []byte) (int, error) {
	v.Lock()
	defer v.Unlock()
	v.data = append(v.data, p...)
	return len(p), nil
}

func TestConformanceOnAStream(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Subject {
		out := new(valve)
		driver := driverFor(out)
		return sinktest.Subject{
			Driver: func() sink.Driver { return driver },
			Read: func() []int {
				out.Lock()
				defer out.Unlock()
				return ids(t, out.data)
			},
			Stall: func() func() {
				out.Lock()
				return out.Unlock
			},
		}
	})
}

func newFile(tb testing.TB) *os.File {
	file := must(os.Create(filepath.Join(tb.TempDir(), "out")))
	tb.Cleanup(func() { _ = file.Close() })
	return file
}

func TestConformanceOnAFile(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Subject {
		file := newFile(t)
		return sinktest.Subject{
			Driver: func() sink.Driver { return driverFor(file) },
			Read:   func() []int { return ids(t, must(os.ReadFile(file.Name()))) },
		}
	})
}

func TestOneWriteTakesMoreRecordsThanWritevDoes(t *testing.T) {
	file := newFile(t)
	l := new(sinktest.State).Open(t, driverFor(file))
	l.Write(append(l.Rows(1, 2*maxVectors+1), sink.Record{})...)
	if got := ids(t, must(os.ReadFile(file.Name()))); len(got) != 2*maxVectors+1 || !slices.IsSorted(got) {
		t.Fatalf("the file has %d rows, sorted: %t", len(got), slices.IsSorted(got))
	}
}

func TestAClosedPipeIsFatal(t *testing.T) {
	reader, writer, _ := os.Pipe()
	defer writer.Close()
	_ = reader.Close()
	l := new(sinktest.State).Open(t, driverFor(writer))
	l.Write(l.Rows(1, 1)...)
	if _, err := l.Sink.Prepare(t.Context(), 1, false); !fault.IsFinal(err) || !strings.Contains(err.Error(), "closed the pipe") {
		t.Fatalf("got %v", err)
	}
}

// BenchmarkWrite compares both outputs on each destination, with records that
// alternate between a dozen buffers as they do after the partitions.
func BenchmarkWrite(b *testing.B) {
	const size, buffers, count = 650, 12, 2400
	memory := bytes.Repeat([]byte{'x'}, size*count)
	records := make([]sink.Record, count)
	for i := range records {
		records[i].Data = memory[(i%buffers*count/buffers+i/buffers)*size:][:size]
	}
	destinations := map[string]func(*testing.B) *os.File{
		"null": func(*testing.B) *os.File { return must(os.OpenFile(os.DevNull, os.O_WRONLY, 0)) },
		"file": func(b *testing.B) *os.File { return newFile(b) },
		"pipe": func(*testing.B) *os.File {
			reader, writer, _ := os.Pipe()
			go func() {
				defer reader.Close()
				_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{reader}, make([]byte, 1<<20))
			}()
			return writer
		},
	}
	for name, open := range destinations {
		for _, way := range []string{"gathered", "buffered"} {
			b.Run(name+"/"+way, func(b *testing.B) {
				file := open(b)
				defer file.Close()
				out := map[string]output{"gathered": &gathered{file: file}, "buffered": &buffered{to: file}}[way]
				defer out.discard()
				b.SetBytes(size * count)
				for b.Loop() {
					if err := out.write(b.Context(), records); err != nil {
						b.Fatal(err)
					}
					_, _ = file.Seek(0, io.SeekStart)
				}
			})
		}
	}
}
