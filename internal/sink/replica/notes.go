package replica

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/schema"
)

// Version numbers the form of braid's own tables in a target, and of the notes.
const Version = 1

const (
	tablePrefix    = "table:"
	progressPrefix = "ddl:"
)

// tableNote is what is stored about a target table.
type tableNote struct {
	Origin origin  `json:"origin"`
	Target Name    `json:"target"`
	Layout *Layout `json:"layout"`
	// Leftover are columns that the source lost with no DDL seen. They may only
	// have another name now, so they stay until the table is copied again.
	Leftover []schema.Column `json:"leftover,omitempty"`
	// Dropped means that the source has dropped the table.
	Dropped bool   `json:"dropped,omitempty"`
	Sweep   *sweep `json:"sweep,omitempty"`
	// Stale means that a sweep was cut short.
	Stale bool `json:"stale,omitempty"`
}

func (n *tableNote) name() string {
	return tablePrefix + Digest(n.Origin.Source, n.Origin.DB, n.Origin.Table)
}

// progress is how far one source's DDL statement has been followed, where DDL
// commits by itself. It is stored until a checkpoint covers the statement.
type progress struct {
	Txn string `json:"txn"`
	// Row and Step name the last step that is done.
	Row  uint64 `json:"row"`
	Step int    `json:"step"`
}

func (p progress) covers(other progress) bool {
	return p.Txn == other.Txn && (p.Row > other.Row || p.Row == other.Row && p.Step >= other.Step)
}

func (s *Sink) loadNotes(ctx context.Context) error {
	notes, err := s.conn.Notes(ctx)
	if err != nil {
		return err
	}
	for name, body := range notes {
		if !s.loadNote(name, body) {
			return fault.Fatal("the row %q of %snotes in the sink is damaged: restore it from a backup, "+
				"or start afresh under another --pipeline", name, ownPrefix)
		}
	}
	return nil
}

func (s *Sink) loadNote(name string, body []byte) bool {
	if strings.HasPrefix(name, progressPrefix) {
		var p progress
		err := json.Unmarshal(body, &p)
		s.progress[name] = p
		return err == nil
	}
	t := &table{}
	if json.Unmarshal(body, &t.tableNote) != nil || t.name() != name || t.Layout == nil {
		return false
	}
	for _, part := range t.Layout.Key {
		if part.Column < 0 || part.Column >= len(t.Layout.Columns) {
			return false
		}
	}
	s.remember(t)
	return true
}

func (s *Sink) note(ctx context.Context, name string, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	s.changed = true
	return s.conn.Note(ctx, name, body)
}

func (s *Sink) remember(t *table) {
	s.tables[t.Origin], s.owners[s.conn.Fold(t.Target)] = t, t
}

func (s *Sink) save(ctx context.Context, t *table) error {
	s.remember(t)
	return s.note(ctx, t.name(), &t.tableNote)
}

func (s *Sink) forget(ctx context.Context, t *table) error {
	delete(s.tables, t.Origin)
	delete(s.owners, s.conn.Fold(t.Target))
	s.changed, s.strays = true, s.strays || t.Sweep != nil
	return s.conn.Note(ctx, t.name(), nil)
}
