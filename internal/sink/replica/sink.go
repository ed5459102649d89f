package replica

import (
	"bytes"
	"context"
	"fmt"

	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/format"
	"github.com/braidcdc/braid/internal/sink"
)

// maxHeldBytes bounds the changes that are folded in memory. Past it they go into
// the open transaction.
const maxHeldBytes = 12 << 20

// Sink is one epoch's use of a target database.
type Sink struct {
	dialect Dialect
	conn    Conn
	session sink.Session
	// checkpoint is the id that the target holds.
	checkpoint uint64

	tables map[origin]*table
	owners map[Name]*table
	// pending are the tables that may have a batch, in the order of their first
	// change. held counts the bytes of all batches, and waiting those of the rows
	// that a unique index has just turned back.
	pending       []*table
	held, waiting int

	// changed means that the open transaction has something to commit, and touched
	// are the tables that it holds locks on.
	changed bool
	touched map[*table]bool

	// progress is as stored, by the name of its note. followed names the notes
	// that the next checkpoint makes needless.
	progress map[string]progress
	followed map[string]bool

	// sweeps numbers the side tables of this epoch. strays means that some may be
	// needless after the next commit.
	sweeps int
	strays bool
}

// Write folds changes, and follows control events.
func (s *Sink) Write(ctx context.Context, records []sink.Record) error {
	var last *sink.Origin
	var t *table
	for _, record := range records {
		var err error
		if record.Control != nil {
			last, err = nil, s.control(ctx, record.Control)
		} else {
			if last == nil || *last != *record.Origin {
				last = record.Origin
				if t, err = s.table(ctx, origin{last.Source, last.Table.Name}, last.Table, false); err != nil {
					return err
				}
			}
			err = s.take(ctx, t, record.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Sink) take(ctx context.Context, t *table, data []byte) error {
	// A change that passes the bound by itself is applied at once, and needs no copy.
	large := len(data) >= maxHeldBytes
	if !large {
		data = bytes.Clone(data)
	}
	for len(data) > 0 {
		e, rest, err := cutEntry(data)
		if err != nil {
			return err
		}
		if data = rest; e.op == opRefuse {
			if err := s.reject(t, e.id, string(e.row)); err != nil {
				return err
			}
			continue
		}
		s.coerced("zero_date", e.zeroDates)
		s.coerced("nul", e.nuls)
		s.hold(t, e)
	}
	if !large && s.held < maxHeldBytes {
		return nil
	}
	return s.applyAll(ctx, false)
}

func (s *Sink) coerced(kind string, n uint16) {
	if n > 0 {
		s.session.Coerced(kind, int(n))
	}
}

// hold adds an entry to the table's batch, and returns what that costs.
func (s *Sink) hold(t *table, e entry) int {
	before := t.batch.bytes
	if before == 0 {
		s.pending = append(s.pending, t)
	}
	t.batch.add(e)
	s.held += t.batch.bytes - before
	return t.batch.bytes - before
}

func (s *Sink) applyAll(ctx context.Context, last bool) error {
	pending := s.pending
	s.pending, s.waiting = nil, 0
	for _, t := range pending {
		if err := s.apply(ctx, t, last); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sink) control(ctx context.Context, c *format.Control) error {
	switch {
	case c.Kind == format.DDL && c.Change != nil:
		return s.follow(ctx, c)
	case c.Kind == format.Truncate && c.Copy == nil:
		return s.truncate(ctx, origin{c.Source, c.Name}, c.Table)
	case c.Kind == format.CopyBegin:
		return s.beginCopy(ctx, c)
	case c.Kind == format.CopyEnd:
		return s.endCopy(ctx, c)
	default:
		return nil
	}
}

// Flush does nothing: no row shows before its checkpoint.
func (s *Sink) Flush(context.Context) error { return nil }

// Prepare returns as its receipt the id that the target will hold. If there is
// nothing to commit that is the one it holds already, and no statement is sent.
func (s *Sink) Prepare(ctx context.Context, id uint64, _ bool) ([]byte, error) {
	if err := s.applyAll(ctx, true); err != nil {
		return nil, err
	}
	for name := range s.followed {
		if err := s.conn.Note(ctx, name, nil); err != nil {
			return nil, err
		}
		delete(s.progress, name)
		s.changed = true
	}
	clear(s.followed)
	if !s.changed {
		return receipt(s.checkpoint), nil
	}
	return receipt(id), s.stamp(ctx, id)
}

func (s *Sink) stamp(ctx context.Context, checkpoint uint64) error {
	current, err := s.conn.Stamp(ctx, Fence{Version: Version, Epoch: s.session.Epoch, Checkpoint: checkpoint})
	if err == nil && !current {
		return ErrFenced
	}
	return err
}

// Commit commits the transaction that Prepare stamped.
func (s *Sink) Commit(ctx context.Context, id uint64) error {
	if !s.changed {
		return nil
	}
	if err := s.conn.Commit(ctx); err != nil {
		return fmt.Errorf("committing checkpoint %d: %w", id, err)
	}
	s.checkpoint, s.changed = id, false
	clear(s.touched)
	if !s.strays {
		return nil
	}
	if err := s.restoreKeys(ctx); err != nil {
		return err
	}
	return s.dropStrays(ctx)
}

// Close rolls the open transaction back.
func (s *Sink) Close() error { return s.conn.Close() }

func (s *Sink) touch(t *table) { s.changed, s.touched[t] = true, true }

func (s *Sink) quoted(name Name) string { return name.Quoted(s.dialect.Quote) }

// exec runs statements that change many rows, of which none can be left out.
func (s *Sink) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		_, err := s.conn.Exec(ctx, statement)
		if refusal := refusalOf(err); refusal != nil {
			return fault.NeedsPerson("the sink refused %s: %s: remove the constraint or trigger that is in the way",
				statement, refusal.Cause)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
