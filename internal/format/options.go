package format

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/braidcdc/braid/internal/fault"
)

// Options choose and tune a format.
type Options struct {
	// Name is json, debezium or protobuf. Empty means json.
	Name string
	// Options are those of --format-option.
	Options map[string]string
	// HashKey is needed only if a column is hashed.
	HashKey []byte
	// Log takes warnings. It may be nil.
	Log *slog.Logger
}

// New makes the encoder for a byte stream: one event a line, or for protobuf each
// after its size.
func New(o Options) (Encoder, error) {
	f, err := newFormat(o, false)
	if err != nil {
		return nil, err
	}
	return &stream{format: f, hashKey: o.HashKey, sized: o.Name == "protobuf"}, nil
}

// NewKeyed makes the encoder for a message broker. With sharedTopic, a key also
// says which table it belongs to.
func NewKeyed(o Options, sharedTopic bool) (KeyedEncoder, error) {
	f, err := newFormat(o, sharedTopic)
	if err != nil {
		return nil, err
	}
	return &keyed{format: f, hashKey: o.HashKey}, nil
}

func newFormat(o Options, sharedTopic bool) (format, error) {
	var f format
	switch o.Name {
	case "debezium":
		return newDebezium(o, sharedTopic)
	case "json", "":
		f = jsonFormat{sharedTopic}
	case "protobuf":
		f = protobufFormat{sharedTopic}
	default:
		return nil, fault.Usage("--format %q is unknown; use json, debezium or protobuf", o.Name)
	}
	if len(o.Options) > 0 {
		return nil, fault.Usage("--format-option %s: only --format debezium has options", slices.Sorted(maps.Keys(o.Options))[0])
	}
	return f, nil
}
