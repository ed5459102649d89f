package file

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/braidcdc/braid/internal/disk"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/format"
	"github.com/braidcdc/braid/internal/sink"
)

// StateDir is the subfolder of the sink that holds the state by default.
const StateDir = ".braid"

// Config describes the sink.
type Config struct {
	Dir, Pipeline string
	// Suffix ends the name of a sealed segment: ".jsonl" or ".pb".
	Suffix  string
	Encoder format.Encoder
	// A checkpoint seals a segment that has reached SealSize, 64 MiB by default,
	// or whose first event is SealAge old, 10 s by default.
	SealSize int64
	SealAge  time.Duration
}

type driver struct {
	config Config
	folder folder
}

// New returns the sink's driver.
func New(config Config) (sink.Driver, error) {
	config.Suffix = "." + strings.TrimPrefix(config.Suffix, ".")
	if config.Dir == "" || config.Pipeline == "" || !validSuffix(config.Suffix) {
		return nil, fault.Usage("the file sink needs a folder, a pipeline's name and a suffix")
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, fault.Usage("cannot use the sink's folder %s: %w", config.Dir, err)
	}
	config.SealSize = cmp.Or(config.SealSize, 64<<20)
	config.SealAge = cmp.Or(config.SealAge, 10*time.Second)
	return &driver{config, folder{dir: dir, prefix: disk.SafeName(config.Pipeline)}}, nil
}

func (d *driver) Traits() sink.Traits     { return sink.Traits{Identity: "file://" + d.folder.dir} }
func (d *driver) Encoder() format.Encoder { return d.config.Encoder }

// Probe reports whether the folder can be written. It changes nothing.
func (d *driver) Probe(context.Context) error { return d.folder.explain(disk.CanWrite(d.folder.dir)) }

// Open always holds a pending checkpoint, since it rolls that one forward.
func (d *driver) Open(_ context.Context, s sink.Session) (sink.Sink, bool, error) {
	last, err := parseReceipt(cmp.Or(s.Pending, s.Confirmed).GetReceipt())
	if err != nil {
		return nil, false, err
	}
	if last.Length > 0 && !last.Seal && last.Suffix != d.config.Suffix {
		return nil, false, fault.Fatal("the open segment in %s is in another format (%s): "+
			"run with the earlier --format and stop cleanly, which seals it", d.folder.dir, last.Suffix)
	}
	w := &writer{driver: d, at: receipt{Version: receiptVersion, Segment: last.Segment, Epoch: s.Epoch, Suffix: d.config.Suffix}}
	if err := w.takeOver(last); err != nil {
		_ = w.Close()
		return nil, false, d.folder.explain(err)
	}
	return w, s.Pending != nil, nil
}
