package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/braidcdc/braid/internal/dsn"
	"github.com/braidcdc/braid/internal/schema"
	filesink "github.com/braidcdc/braid/internal/sink/file"
)

var (
	defaultTargets = map[string]string{
		dsn.Kafka:    "{source}.{db}.{table}",
		dsn.Postgres: "{db}.{table}",
		dsn.MySQL:    "{table}",
	}
	anyTarget = strings.NewReplacer("{source}", "*", "{db}", "*", "{table}", "*")
)

func (b *builder) sink() {
	f, s := b.flags, b.settings
	s.Format, s.OnReject = f.Format, Action(f.OnReject)
	b.formatOptions()
	b.emit()
	if s.Format == "debezium" && s.Emit != (Emit{}) {
		b.refuse("--format debezium has no control events: remove --emit, or use --format json")
	}
	if len(f.Sink) > 1 {
		b.refuse("--sink is given %d times: a pipeline has one sink, so run one for each, with a --pipeline name of its own", len(f.Sink))
		return
	}
	if address := strings.TrimSpace(strings.Join(f.Sink, "")); address != "" && address != "stdout" {
		var err error
		if s.Sink, err = dsn.Parse(address); err != nil {
			b.refuse("--sink: %w", err)
			return
		}
	}
	b.target()
	if isDatabase(s.Sink) {
		b.databaseSink()
	}
}

func (b *builder) target() {
	f, s := b.flags, b.settings
	if s.Sink == nil || s.Sink.Scheme == dsn.File {
		if f.Target != "" {
			b.refuse("--target names topics and tables, which this sink has none of: remove it, or choose another --sink")
		}
		return
	}
	s.Target = cmp.Or(f.Target, defaultTargets[s.Sink.Scheme])
	if strings.ContainsAny(anyTarget.Replace(s.Target), "{}") {
		b.refuse("--target cannot be %s: the only fields are {source}, {db} and {table}", quote(s.Target))
	}
}

func (b *builder) databaseSink() {
	s := b.settings
	if s.Sink.Path == "" {
		b.refuse("--sink %s names no database: add one, as in %s/replica", s.Sink, s.Sink)
		return
	}
	if s.Format != "json" || len(s.FormatOptions) > 0 {
		b.refuse("a database sink keeps rows, not events: remove --format and --format-option")
	}
	if len(splitList(b.flags.Emit)) > 0 {
		b.refuse("a database sink keeps rows, not events: remove --emit")
	}
	for i := range s.Sources {
		if source := &s.Sources[i]; s.SinkTables() != "" && source.URL.Scheme == dsn.MySQL && source.URL.Address() == s.Sink.Address() {
			source.Exclude = append(source.Exclude, s.SinkTables())
		}
	}
}

// SinkTables is a glob for the tables that a MySQL sink writes. A source on the
// same server must exclude them, or each change would come round for ever. It is
// empty for other sinks.
func (s *Settings) SinkTables() string {
	if s.Sink == nil || s.Sink.Scheme != dsn.MySQL {
		return ""
	}
	return schema.QuoteGlob(s.Sink.Path) + "." + anyTarget.Replace(schema.QuoteGlob(s.Target))
}

func (b *builder) formatOptions() {
	options := map[string]string{}
	for _, text := range splitBefore(nextNamed, b.flags.FormatOption) {
		key, value := CutName(text)
		if key == "" {
			b.refuse("--format-option cannot be %s: write KEY=VALUE", quote(text))
		}
		options[key] = value
	}
	b.settings.FormatOptions = options
}

func (b *builder) emit() {
	e := &b.settings.Emit
	kinds := []string{"ddl", "txn", "heartbeat", "watermark", "checkpoint"}
	switches := []*bool{&e.DDL, &e.Txn, &e.Heartbeat, &e.Watermark, &e.Checkpoint}
	for _, kind := range splitList(b.flags.Emit) {
		if i := slices.Index(kinds, strings.ToLower(kind)); i >= 0 {
			*switches[i] = true
		} else {
			b.refuse("--emit cannot be %s: use any of %s, with commas between", quote(kind), strings.Join(kinds, ", "))
		}
	}
}

func (b *builder) state() {
	s := b.settings
	switch text := strings.TrimSpace(b.flags.State); {
	case text != "":
		s.State = b.stateURL(text)
	case s.Sink == nil:
	case s.Sink.Scheme == dsn.File:
		s.State = &dsn.URL{Scheme: dsn.File, Path: filepath.Join(s.Sink.Path, filesink.StateDir)}
	case s.Sink.Scheme == dsn.Kafka:
		b.refuse("a Kafka sink has no place for checkpoints: add --state with a folder, mysql://…/db or postgres://…/db")
	default:
		s.State = s.Sink
	}
}

func (b *builder) stateURL(text string) *dsn.URL {
	// A mistyped URL must not become a folder with a password in its name.
	mistyped := strings.Contains(text, ":") && strings.Contains(text, "@")
	if !mistyped && !strings.Contains(text, ":/") {
		return &dsn.URL{Scheme: dsn.File, Path: text}
	}
	u, err := dsn.Parse(text)
	switch {
	case err != nil:
		b.refuse("--state: %w", err)
	case u.Scheme == dsn.Kafka:
		b.refuse("--state cannot be %s: use a folder, mysql://…/db or postgres://…/db", u)
	case u.Path == "":
		b.refuse("--state %s names no database: add one, as in %s/braid", u, u)
	}
	return u
}

func isDatabase(u *dsn.URL) bool {
	return u != nil && (u.Scheme == dsn.MySQL || u.Scheme == dsn.Postgres)
}
