package replica

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/braidcdc/braid/internal/sink"
)

// refused is a change that the target will not take.
type refused struct {
	*change
	*Refusal
}

// statement writes some changes at once.
type statement func(context.Context, []*change) error

// apply writes a table's batch into the open transaction. Unless it is the last
// before a checkpoint or DDL, rows that a unique index refuses may stay in the
// batch, since a later change can make room for them.
func (s *Sink) apply(ctx context.Context, t *table, last bool) error {
	b := t.batch
	if len(b.changes) == 0 {
		return nil
	}
	t.batch = batch{}
	s.held -= b.bytes
	s.touch(t)
	write := s.applyKeyed
	if len(t.target.Key) == 0 {
		write = s.applyKeyless
	}
	refusals, err := write(ctx, t, &b)
	if err != nil {
		return fmt.Errorf("writing to %s: %w", t.Target, err)
	}
	for _, r := range refusals {
		if r.Conflict && !last && s.waiting+len(r.row) < maxHeldBytes/2 {
			r.op, r.id, r.key, r.row = opUpdate, slices.Clone(r.id), slices.Clone(r.key), slices.Clone(r.row)
			s.waiting += s.hold(t, r.entry)
		} else if err := s.reject(t, r.id, r.Cause); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sink) reject(t *table, id []byte, cause string) error {
	return s.session.Reject(sink.Reject{Source: t.Origin.Source, Table: t.Origin.Name, ID: string(id), Cause: cause})
}

func (s *Sink) applyKeyless(ctx context.Context, t *table, b *batch) ([]refused, error) {
	target := t.target
	if t.side != nil {
		target = t.side
	}
	deletes, inserts := b.keyless()
	refusals, err := s.sift(ctx, deletes, func(ctx context.Context, changes []*change) error {
		counts := make([]int, len(changes))
		for i, c := range changes {
			counts[i] = -c.copies
		}
		return s.conn.DeleteEqual(ctx, target, s.rowsOf(target, changes), counts)
	})
	if err != nil {
		return nil, err
	}
	more, err := s.sift(ctx, inserts, s.put(target, false))
	return append(refusals, more...), err
}

func (s *Sink) applyKeyed(ctx context.Context, t *table, b *batch) ([]refused, error) {
	deletes, updates, inserts := b.keyed()
	undeleted, err := s.sift(ctx, deletes, s.delete(t.target))
	if err != nil {
		return nil, err
	}
	puts := slices.Concat(updates, inserts)
	crowded := puts
	var unput []refused
	if t.target.Unique {
		if t.side != nil {
			updates, inserts = puts, nil
		}
		if unput, crowded, err = s.upsert(ctx, t.target, updates, inserts); err != nil {
			return nil, err
		}
	}
	more, err := s.replace(ctx, t.target, crowded)
	if err != nil {
		return nil, err
	}
	unput, err = s.markOrEvict(ctx, t, puts, append(unput, more...))
	return append(undeleted, unput...), err
}

// upsert writes rows in place, which keeps the columns that a user has added. It
// returns as crowded the rows of each statement that met another unique index.
func (s *Sink) upsert(ctx context.Context, t *Target, updates, inserts []*change) (_ []refused, crowded []*change, _ error) {
	// A plain insert is faster, and fails only where a copy meets live changes.
	for chunk := range s.chunks(inserts) {
		err := s.put(t, false)(ctx, chunk)
		if refusalOf(err) != nil {
			updates = append(updates, chunk...)
		} else if err != nil {
			return nil, nil, err
		}
	}
	refusals, err := s.sift(ctx, updates, func(ctx context.Context, changes []*change) error {
		err := s.put(t, true)(ctx, changes)
		if r := refusalOf(err); r != nil && r.Conflict {
			crowded = append(crowded, changes...)
			return nil
		}
		return err
	})
	return refusals, crowded, err
}

// replace deletes all the rows before it inserts any, so that they can swap the
// values of a unique index.
func (s *Sink) replace(ctx context.Context, t *Target, changes []*change) ([]refused, error) {
	// A row that cannot be deleted is refused when it is inserted.
	if _, err := s.sift(ctx, changes, s.delete(t)); err != nil {
		return nil, err
	}
	return s.sift(ctx, changes, s.put(t, false))
}

func (s *Sink) put(t *Target, upsert bool) statement {
	return func(ctx context.Context, changes []*change) error {
		return s.conn.Put(ctx, t, s.rowsOf(t, changes), PutMode{Upsert: upsert, Lenient: changes[0].lenient})
	}
}

func (s *Sink) delete(t *Target) statement {
	return func(ctx context.Context, changes []*change) error { return s.conn.Delete(ctx, t, keysOf(changes)) }
}

func (s *Sink) rowsOf(t *Target, changes []*change) [][]byte {
	rows := make([][]byte, len(changes))
	for i, c := range changes {
		rows[i] = t.project(c.row, s.dialect.Separator())
	}
	return rows
}

func keysOf(changes []*change) [][]byte {
	keys := make([][]byte, len(changes))
	for i, c := range changes {
		keys[i] = c.key
	}
	return keys
}

// chunks cuts changes into runs that fit one statement.
func (s *Sink) chunks(changes []*change) iter.Seq[[]*change] {
	return func(yield func([]*change) bool) {
		start, size := 0, 0
		for i, c := range changes {
			cost := max(len(c.key), len(c.row)) + len("(), ")
			if i > start && (size+cost > s.conn.StatementBytes() || c.lenient != changes[start].lenient) {
				if !yield(changes[start:i]) {
					return
				}
				start, size = i, 0
			}
			size += cost
		}
		if start < len(changes) {
			yield(changes[start:])
		}
	}
}

// sift writes all the changes that the target takes, and returns the others.
func (s *Sink) sift(ctx context.Context, changes []*change, run statement) (refusals []refused, err error) {
	for chunk := range s.chunks(changes) {
		if refusals, err = bisect(ctx, chunk, run, refusals); err != nil {
			return nil, err
		}
	}
	return refusals, nil
}

func bisect(ctx context.Context, changes []*change, run statement, refusals []refused) ([]refused, error) {
	err := run(ctx, changes)
	refusal := refusalOf(err)
	if refusal == nil {
		return refusals, err
	}
	if len(changes) == 1 {
		return append(refusals, refused{changes[0], refusal}), nil
	}
	half := len(changes) / 2
	if refusals, err = bisect(ctx, changes[:half], run, refusals); err != nil {
		return nil, err
	}
	return bisect(ctx, changes[half:], run, refusals)
}

func refusalOf(err error) *Refusal {
	refusal, _ := errors.AsType[*Refusal](err)
	return refusal
}
