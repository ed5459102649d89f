package marker

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/flow"
)

// WriteOnce writes a marker to every source, with an own name if name is empty.
// It looks at all sources first, so that a refusal leaves none of them waiting.
func WriteOnce(ctx context.Context, s *config.Settings, name string, checkpoint uint64) error {
	if err := checkName(name); err != nil {
		return err
	}
	own := name == ""
	if own {
		name = OwnName(checkpoint)
	}
	var tables []*table
	for _, source := range s.Sources {
		t, err := open(source.URL, s.Pipeline)
		if err != nil {
			return err
		}
		defer t.close()
		if err := t.ensure(ctx); err != nil {
			return err
		}
		if used, err := t.has(ctx, name); err != nil {
			return err
		} else if used {
			return fault.Fatal("source %s already has the marker %q, and names are unique: choose another", source.Name, name)
		}
		tables = append(tables, t)
	}
	for _, t := range tables {
		if err := t.write(ctx, name); err != nil {
			return err
		}
	}
	for _, t := range tables {
		if own {
			_ = t.sweep(ctx, name) // The marker is out, and the next one sweeps again.
		}
	}
	return nil
}

func checkName(name string) error {
	switch {
	case !utf8.ValidString(name) || utf8.RuneCountInString(name) > maxName || strings.TrimSpace(name) != name:
		return fault.Usage("a marker's name is at most %d characters of UTF-8, with no space at either end", maxName)
	case strings.HasPrefix(name, flow.OwnMarkerPrefix):
		return fault.Usage("marker names that begin with %q are braid's own: choose another", flow.OwnMarkerPrefix)
	}
	return nil
}
