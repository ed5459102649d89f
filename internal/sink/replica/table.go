package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/schema"
)

// table is a target table, and the changes that wait for it.
type table struct {
	tableNote
	// version is a definition of the source's table that the Layout is known to fit.
	version *schema.Table
	// target and side are nil until the table is bound.
	target, side *Target
	batch        batch
}

// table returns the target of a source's table, bound and fit for rows of this
// version. With refill, all its rows are about to be written again.
func (s *Sink) table(ctx context.Context, o origin, version *schema.Table, refill bool) (*table, error) {
	t := s.tables[o]
	if t != nil && t.version == version && t.target != nil && !refill {
		return t, nil
	}
	layout := LayoutOf(version)
	t, err := s.claim(ctx, o, layout)
	if err != nil {
		return nil, err
	}
	if t.Dropped || !t.Layout.equal(layout) || refill && len(t.Leftover) > 0 {
		if err := s.reconcile(ctx, t, layout, refill); err != nil {
			return nil, err
		}
	}
	t.version = version
	return t, s.bind(ctx, t)
}

// claim returns the table's record, and makes one if the target's name is free.
func (s *Sink) claim(ctx context.Context, o origin, layout *Layout) (*table, error) {
	name, err := targetOf(s.dialect, o, layout)
	if err != nil {
		return nil, err
	}
	t := s.tables[o]
	if t != nil && t.Target == name {
		return t, nil
	}
	if err := s.release(ctx, name, o); err != nil {
		return nil, err
	}
	if t == nil {
		t = &table{tableNote: tableNote{Origin: o, Target: name, Layout: layout}}
		return t, s.save(ctx, t)
	}
	old, err := s.conn.Inspect(ctx, t.Target)
	if err != nil {
		return nil, err
	}
	if old != nil {
		return nil, fault.Usage("--target now sends %s to %s, but its rows are in %s: "+
			"rename that table in the sink, or use the earlier --target", o, name, t.Target)
	}
	return t, s.move(ctx, t, o, name)
}

// release makes sure that no other source table has this target, unless its user
// has dropped it.
func (s *Sink) release(ctx context.Context, name Name, heir origin) error {
	owner := s.owners[s.conn.Fold(name)]
	if owner == nil || owner.Origin == heir {
		return nil
	}
	shape, err := s.conn.Inspect(ctx, name)
	if err != nil {
		return err
	}
	if shape != nil {
		return collision(owner.Origin, heir, name)
	}
	return s.forget(ctx, owner)
}

func (s *Sink) move(ctx context.Context, t *table, o origin, name Name) error {
	if err := s.forget(ctx, t); err != nil {
		return err
	}
	t.Origin, t.Target, t.version, t.target = o, name, nil, nil
	return s.save(ctx, t)
}

// bind looks at the table, once an epoch. It creates it, or adds the columns that
// it lacks.
func (s *Sink) bind(ctx context.Context, t *table) error {
	for attempt := 0; t.target == nil; attempt++ {
		shape, err := s.inspect(ctx, t)
		if err != nil {
			return err
		}
		edit := byName(t.Layout, t.Layout).edit(t.Target, shape)
		if len(edit.Columns) > 0 {
			s.session.Log.Warn("the sink's table lacks columns, which are added: run braid verify --repair to fill them",
				"table", t.Target.String(), "columns", len(edit.Columns))
		}
		// The rows that once stood in the way of a primary key may be gone.
		if attempt == 0 && shape.helper() != nil && shape.primary() == nil && t.Layout.HasPrimaryKey() &&
			t.Sweep == nil && !s.touched[t] {
			edit.rekey(shape, nil)
		}
		switch {
		case edit.empty():
			t.target = Bind(t.Target, t.Layout, shape)
		case attempt > 0:
			return fmt.Errorf("the table %s changed while it was being altered", t.Target)
		default:
			if err := s.edit(ctx, t, edit); err != nil {
				return err
			}
		}
	}
	t.bindSide()
	return nil
}

// inspect creates the table if it is missing.
func (s *Sink) inspect(ctx context.Context, t *table) (*Shape, error) {
	shape, err := s.conn.Inspect(ctx, t.Target)
	if err != nil || shape != nil {
		return shape, err
	}
	s.changed = true
	err = s.conn.Create(ctx, t.Target, t.Layout)
	if refusal := refusalOf(err); refusal != nil {
		return nil, fault.NeedsPerson("the sink cannot create the table %s for %s: %s: create it by hand with the same "+
			"column names, or leave it out with --exclude", t.Target, t.Origin, refusal.Cause)
	}
	if err != nil {
		return nil, fmt.Errorf("creating the table %s for %s: %w", t.Target, t.Origin, err)
	}
	if shape, err = s.conn.Inspect(ctx, t.Target); err == nil && shape == nil {
		err = fmt.Errorf("the table %s was dropped as it was being created", t.Target)
	}
	return shape, err
}

// reconcile gives the table a layout that no DDL has led to, as after a gap, a
// seek or a change of masks.
func (s *Sink) reconcile(ctx context.Context, t *table, layout *Layout, refill bool) error {
	if err := s.apply(ctx, t, true); err != nil {
		return err
	}
	before, after := *t.Layout, *layout
	before.Columns = slices.Concat(before.Columns, t.Leftover)
	var leftover []schema.Column
	for _, column := range before.Columns {
		if !refill && layout.column(column.Name) < 0 && !containsFold(layout.withheld, column.Name) {
			column.Nullable = true
			leftover = append(leftover, column)
		}
	}
	after.Columns = slices.Concat(after.Columns, leftover)
	if !refill && !t.Layout.equal(layout) {
		s.session.Log.Warn("the table's columns changed with no DDL seen, so they are matched by name: "+
			"run braid snapshot for it if old rows matter", "table", t.Origin.Name.String())
	}
	a := byName(&before, &after)
	if a.changesKey() {
		if err := s.interruptSweep(ctx, t); err != nil {
			return err
		}
	}
	park, rest := a.split()
	if err := s.rename(ctx, t, park); err != nil {
		return err
	}
	if err := s.alter(ctx, t, rest); err != nil {
		return err
	}
	t.Layout, t.Leftover, t.Dropped = layout, leftover, false
	return s.save(ctx, t)
}

// rename makes the first alteration of a split, in so far as its columns are
// still there to rename.
func (s *Sink) rename(ctx context.Context, t *table, a alteration) error {
	if a.before.equal(a.after) {
		return nil
	}
	shape, err := s.inspect(ctx, t)
	if err != nil {
		return err
	}
	edit := a.edit(t.Target, shape)
	edit.Columns = slices.DeleteFunc(edit.Columns, func(c ColumnEdit) bool { return c.Live == nil })
	return s.edit(ctx, t, edit)
}

func (s *Sink) alter(ctx context.Context, t *table, a alteration) error {
	shape, err := s.inspect(ctx, t)
	if err != nil {
		return err
	}
	return s.edit(ctx, t, a.edit(t.Target, shape))
}

func (s *Sink) edit(ctx context.Context, t *table, edit *Edit) error {
	t.version, t.target = nil, nil
	if edit.empty() {
		return nil
	}
	if s.dialect.DDLCommits() && s.touched[t] {
		return fault.NeedsPerson("%s changed its shape, with no DDL seen, while rows for %s were not yet committed: "+
			"move the pipeline past that point with braid seek, then copy the table with braid snapshot", t.Origin, t.Target)
	}
	s.changed = true
	err := s.conn.Alter(ctx, edit)
	if r := refusalOf(err); r != nil && r.Conflict && edit.Unique {
		s.session.Log.Warn("the sink's rows do not allow the table's new key, so it has no primary key until they are copied again",
			"table", t.Target.String())
		edit.Unique = false
		err = s.conn.Alter(ctx, edit)
	}
	return cannotAlter(t, err)
}

func cannotAlter(t *table, err error) error {
	if refusal := refusalOf(err); refusal != nil {
		return fault.NeedsPerson("the table %s cannot follow the DDL of %s: %s: remove what is in the way or make the "+
			"same change by hand, and start again; or drop the table, start again and run braid snapshot for it",
			t.Target, t.Origin, refusal.Cause)
	}
	if err != nil {
		return fmt.Errorf("altering the table %s: %w", t.Target, err)
	}
	return nil
}
