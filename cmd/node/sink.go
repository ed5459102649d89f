package main

import (
	"log/slog"
	"os"

	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/dsn"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/format"
	"github.com/braidcdc/braid/internal/sink"
	"github.com/braidcdc/braid/internal/sink/file"
	"github.com/braidcdc/braid/internal/sink/mysql"
	"github.com/braidcdc/braid/internal/sink/postgres"
	"github.com/braidcdc/braid/internal/sink/stdout"
)

// newSink makes the driver that the settings name. It opens nothing.
func newSink(s *config.Settings, log *slog.Logger) (sink.Driver, error) {
	options := format.Options{Name: s.Format, Options: s.FormatOptions, HashKey: s.HashKey, Log: log}
	if s.Sink == nil || s.Sink.Scheme == dsn.File {
		return newStreamSink(s, options)
	}
	switch s.Sink.Scheme {
	case dsn.MySQL:
		return mysql.New(mysql.Config{URL: s.Sink, Pipeline: s.Pipeline, Target: s.Target, HashKey: s.HashKey})
	case dsn.Postgres:
		return postgres.New(postgres.Config{URL: s.Sink, Pipeline: s.Pipeline, Target: s.Target, HashKey: s.HashKey})
	default:
		return nil, fault.Usage("this build has no %s sink: use stdout or file://", s.Sink.Scheme)
	}
}

func newStreamSink(s *config.Settings, options format.Options) (sink.Driver, error) {
	encoder, err := format.New(options)
	if err != nil {
		return nil, err
	}
	if s.Sink == nil {
		return stdout.New(stdout.Config{Out: os.Stdout, Encoder: encoder})
	}
	suffix := ".jsonl"
	if s.Format == "protobuf" {
		suffix = ".pb"
	}
	return file.New(file.Config{Dir: s.Sink.Path, Pipeline: s.Pipeline, Suffix: suffix, Encoder: encoder})
}
