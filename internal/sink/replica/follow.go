package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/format"
	"github.com/braidcdc/braid/internal/schema"
)

// step is a part of following one change. Done twice in a row, it does no harm.
type step func(context.Context) error

// follow does to the target what DDL did to one table of the source.
//
// Where DDL commits by itself, a crash can come after any step, and the replay
// brings the whole statement again. So each step commits a note that it is done,
// and the replay repeats at most the one that was cut short.
func (s *Sink) follow(ctx context.Context, c *format.Control) error {
	steps := s.stepsOf(c.Source, c.Change)
	if !s.dialect.DDLCommits() {
		for _, run := range steps {
			if err := run(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	if len(steps) > 0 && (s.held > 0 || len(s.touched) > 0) {
		return fault.Fatal("DDL for %s came with no checkpoint before it, and would commit rows: report this as a bug", c.Name)
	}
	name := progressPrefix + Digest(c.Source)
	at := progress{Txn: string(c.Txn.GTID), Row: c.Row}
	if at.Txn == "" {
		at.Txn = fmt.Sprint(c.Txn.File, ":", c.Txn.Pos)
	}
	for i, run := range steps {
		s.followed[name] = true
		if at.Step = i; s.progress[name].covers(at) {
			continue
		}
		if err := run(ctx); err != nil {
			return err
		}
		if err := s.commitStep(ctx, name, at); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sink) commitStep(ctx context.Context, name string, at progress) error {
	s.progress[name] = at
	if err := s.note(ctx, name, at); err != nil {
		return err
	}
	if err := s.stamp(ctx, s.checkpoint); err != nil {
		return err
	}
	clear(s.touched)
	return s.conn.Commit(ctx)
}

// stepsOf depends on the change alone, so that a replay counts the same steps.
func (s *Sink) stepsOf(source string, c *schema.Change) []step {
	from, to := origin{source, c.From}, origin{source, c.To}
	switch c.Kind {
	case schema.Created:
		return []step{
			func(ctx context.Context) error { return s.truncate(ctx, to, nil) },
			func(ctx context.Context) error { return s.prepareFor(ctx, to, c.After, true) },
		}
	case schema.Removed:
		return []step{func(ctx context.Context) error { return s.keep(ctx, from) }}
	case schema.Altered:
		steps := []step{func(ctx context.Context) error { return s.prepareFor(ctx, from, c.Before, false) }}
		if from != to {
			steps = append(steps,
				func(ctx context.Context) error { return s.vacate(ctx, from, to) },
				func(ctx context.Context) error { return s.renameTable(ctx, from, to) })
		}
		if c.Before == nil || c.After == nil {
			return steps
		}
		return append(steps, s.alterSteps(to, alterationOf(c))...)
	default:
		return nil
	}
}

// prepareFor brings the table up to date, in rows and shape, with a version that
// may be unknown.
func (s *Sink) prepareFor(ctx context.Context, o origin, version *schema.Table, refill bool) error {
	if t := s.tables[o]; t != nil {
		if err := s.apply(ctx, t, true); err != nil {
			return err
		}
	}
	if version == nil {
		return nil
	}
	_, err := s.table(ctx, o, version, refill)
	return err
}

// truncate empties a table. If its version is unknown, that is only a table that
// braid has written to.
func (s *Sink) truncate(ctx context.Context, o origin, version *schema.Table) error {
	if s.tables[o] == nil {
		if err := s.prepareFor(ctx, o, version, false); err != nil || version == nil {
			return err
		}
	}
	t := s.tables[o]
	s.held -= t.batch.bytes
	t.batch = batch{}
	if _, err := s.inspect(ctx, t); err != nil {
		return err
	}
	s.touch(t)
	// TRUNCATE would commit on MySQL, and break older snapshots on PostgreSQL.
	if err := s.exec(ctx, "DELETE FROM "+s.quoted(t.Target)); err != nil {
		return err
	}
	return s.forgetSweep(ctx, t)
}

// keep notes that the source has dropped a table.
func (s *Sink) keep(ctx context.Context, o origin) error {
	t := s.tables[o]
	if t == nil {
		return nil
	}
	if err := s.apply(ctx, t, true); err != nil {
		return err
	}
	if err := s.forgetSweep(ctx, t); err != nil {
		return err
	}
	t.Dropped, t.version = true, nil
	return s.save(ctx, t)
}

// vacate frees the name that a renamed table needs. Only what is kept of an
// earlier table of that very name gives way.
func (s *Sink) vacate(ctx context.Context, from, to origin) error {
	t := s.tables[from]
	if t == nil {
		return nil
	}
	name, err := targetOf(s.dialect, to, t.Layout)
	if err != nil {
		return err
	}
	if old := s.tables[to]; old != nil {
		if err := s.apply(ctx, old, true); err != nil {
			return err
		}
		if err := cannotAlter(old, s.conn.Drop(ctx, old.Target)); err != nil {
			return err
		}
		if err := s.forget(ctx, old); err != nil {
			return err
		}
	}
	if s.conn.Fold(name) == s.conn.Fold(t.Target) {
		return nil
	}
	if err := s.release(ctx, name, to); err != nil {
		return err
	}
	shape, err := s.conn.Inspect(ctx, name)
	if shape != nil {
		return fault.NeedsPerson("%s was renamed to %s, but the sink has a table %s that braid did not make: "+
			"drop or rename it, and start again", from, to.Name, name)
	}
	return err
}

func (s *Sink) renameTable(ctx context.Context, from, to origin) error {
	t := s.tables[from]
	if t == nil {
		return nil
	}
	name := s.dialect.Name(to.Source, to.Name)
	shape, err := s.conn.Inspect(ctx, t.Target)
	if err != nil {
		return err
	}
	if shape != nil && s.conn.Fold(name) != s.conn.Fold(t.Target) {
		if err := cannotAlter(t, s.conn.Rename(ctx, t.Target, name)); err != nil {
			return err
		}
	}
	return s.move(ctx, t, to, name)
}

func (s *Sink) alterSteps(o origin, a alteration) []step {
	if a.before.equal(a.after) && slices.IsSorted(a.origins) && !slices.Contains(a.origins, -1) {
		return nil
	}
	park, rest := a.split()
	return []step{
		func(ctx context.Context) error {
			if _, err := targetOf(s.dialect, o, a.after); err != nil || !a.changesKey() || a.widensKey() {
				return err
			}
			return s.interruptSweep(ctx, s.tables[o])
		},
		func(ctx context.Context) error { return s.rename(ctx, s.tables[o], park) },
		func(ctx context.Context) error {
			t := s.tables[o]
			if err := s.alter(ctx, t, rest); err != nil {
				return err
			}
			t.Layout = a.after
			t.Leftover = slices.DeleteFunc(t.Leftover, func(c schema.Column) bool { return a.after.column(c.Name) >= 0 })
			if t.Sweep != nil && a.changesKey() {
				return s.carrySweep(ctx, t)
			}
			return s.save(ctx, t)
		},
	}
}
