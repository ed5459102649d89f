package replica

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/braidcdc/braid/internal/format"
	"github.com/braidcdc/braid/internal/schema"
	"github.com/braidcdc/braid/messages"
)

// sweep is a copy into a table that has rows already. They stay readable until
// its end, when the stale ones go. What that takes is kept in a side table, so it
// lasts across crashes and needs no order of keys.
type sweep struct {
	Side string `json:"side"`
	// Repair means that the side table holds the keys that are to go. Otherwise
	// it holds those that are to stay or, if the table has no key, its new rows.
	Repair bool `json:"repair,omitempty"`
}

func (s *Sink) sidePrefix() string {
	return ownPrefix + "copy_" + Digest(s.session.Pipeline)[:12] + "_"
}

// bindSide gives the side table the same fields under neutral names, which no
// DDL on the table affects.
func (t *table) bindSide() {
	if t.side = nil; t.Sweep == nil {
		return
	}
	t.side = &Target{Name: Name{Table: t.Sweep.Side}, Columns: slices.Clone(t.target.Key)}
	if len(t.target.Key) == 0 {
		t.side.Columns, t.side.computed = slices.Clone(t.target.Columns), t.target.computed
	}
	for i := range t.side.Columns {
		t.side.Columns[i].Name = fmt.Sprint("c", i)
	}
	t.side.Key = t.side.Columns[:len(t.target.Key)]
}

func (s *Sink) beginCopy(ctx context.Context, c *format.Control) error {
	t, err := s.table(ctx, origin{c.Source, c.Name}, c.Table, !c.Copy.GetRepair())
	if err != nil {
		return err
	}
	if err := s.apply(ctx, t, true); err != nil {
		return err
	}
	again := t.Sweep != nil || c.Copy.GetAgain() || c.Copy.GetTruncate()
	if err := s.forgetSweep(ctx, t); err != nil {
		return err
	}
	keyless := len(t.target.Key) == 0
	if c.Copy.GetRepair() && !keyless {
		return s.beginRepair(ctx, t, c.Copy)
	}
	if !again && !keyless && !t.Stale {
		return nil
	}
	s.touch(t)
	rows, err := s.conn.Exec(ctx, "SELECT 1 FROM "+s.quoted(t.Target)+" LIMIT 1")
	if err != nil || rows == 0 {
		return err
	}
	return s.beginSweep(ctx, t, false)
}

func (s *Sink) beginSweep(ctx context.Context, t *table, repair bool) error {
	s.sweeps++
	t.Sweep = &sweep{Side: fmt.Sprintf("%s%d_%d", s.sidePrefix(), s.session.Epoch, s.sweeps), Repair: repair}
	t.Stale = t.Stale && repair
	t.bindSide()
	if err := s.conn.CreateSide(ctx, t.side); err != nil {
		return err
	}
	return s.save(ctx, t)
}

// Suspect is how a repair names a row of the target: by its key's plain values.
func Suspect(key [][]byte) []byte {
	data, _ := json.Marshal(key) // Byte strings always marshal.
	return data
}

func (s *Sink) beginRepair(ctx context.Context, t *table, repair *messages.Copy) error {
	var suspects []*change
	lenient := slices.ContainsFunc(t.target.Key, func(f Field) bool { return f.Source.Type == schema.Enum })
	for _, data := range repair.GetSuspects() {
		// One that was cut for an earlier key names no row.
		var plain [][]byte
		if json.Unmarshal(data, &plain) != nil || len(plain) != len(t.target.Key) {
			continue
		}
		key := AppendFields(nil, s.dialect, t.target.Key, plain)
		suspects = append(suspects, &change{entry: entry{key: key, lenient: lenient}})
	}
	if len(suspects) == 0 {
		return nil
	}
	if err := s.beginSweep(ctx, t, true); err != nil {
		return err
	}
	_, err := s.sift(ctx, suspects, s.putKeys(t.side))
	return err
}

// AppendFields appends a row or a key, given its plain values.
func AppendFields(dst []byte, d Dialect, fields []Field, plain [][]byte) []byte {
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, d.Separator()...)
		}
		dst, _ = d.AppendField(dst, field.Source, plain[i])
	}
	return dst
}

func (s *Sink) putKeys(side *Target) statement {
	return func(ctx context.Context, changes []*change) error {
		return s.conn.Put(ctx, side, keysOf(changes), PutMode{Lenient: changes[0].lenient})
	}
}

// mark saves from the sweep the rows that were put and not refused.
func (s *Sink) mark(ctx context.Context, t *table, puts []*change, refusals []refused) error {
	failed := map[*change]bool{}
	for _, r := range refusals {
		failed[r.change] = true
	}
	run := s.putKeys(t.side)
	if t.Sweep.Repair {
		run = s.delete(t.side)
	}
	unmarked, err := s.sift(ctx, slices.DeleteFunc(slices.Clone(puts), func(c *change) bool { return failed[c] }), run)
	if len(unmarked) > 0 {
		return fmt.Errorf("noting a copied key: %w", unmarked[0].Refusal)
	}
	return err
}

// markOrEvict marks the rows that were put, if there is a sweep. A stale row may
// hold the unique value that a refused row needs: then it sweeps early, and
// returns the rows that are refused even so.
func (s *Sink) markOrEvict(ctx context.Context, t *table, puts []*change, refusals []refused) ([]refused, error) {
	if t.side == nil {
		return refusals, nil
	}
	err := s.mark(ctx, t, puts, refusals)
	if err != nil || !slices.ContainsFunc(refusals, func(r refused) bool { return r.Conflict }) {
		return refusals, err
	}
	s.session.Log.Warn("a unique index refuses a copied row beside the old ones, so those not yet copied are removed now",
		"table", t.Target.String())
	if err := s.removeStale(ctx, t); err != nil {
		return nil, err
	}
	again := make([]*change, len(refusals))
	for i, r := range refusals {
		again[i] = r.change
	}
	if refusals, err = s.replace(ctx, t.target, again); err != nil {
		return nil, err
	}
	return refusals, s.mark(ctx, t, again, refusals)
}

func (s *Sink) endCopy(ctx context.Context, c *format.Control) error {
	t := s.tables[origin{c.Source, c.Name}]
	if t == nil || t.Sweep == nil {
		return nil
	}
	if err := s.bind(ctx, t); err != nil {
		return err
	}
	if err := s.apply(ctx, t, true); err != nil {
		return err
	}
	if err := s.removeStale(ctx, t); err != nil {
		return err
	}
	return s.forgetSweep(ctx, t)
}

func (s *Sink) removeStale(ctx context.Context, t *table) error {
	s.touch(t)
	name, side, quote := s.quoted(t.Target), s.quoted(t.side.Name), s.dialect.Quote
	if len(t.target.Key) == 0 {
		return s.exec(ctx, "DELETE FROM "+name, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s",
			name, Names(t.target.Columns, quote), Names(t.side.Columns, quote), side))
	}
	test := "NOT EXISTS"
	if t.Sweep.Repair {
		test = "EXISTS"
	}
	same := Join(t.target.Key, " AND ", func(i int, f Field) string {
		return side + "." + quote(t.side.Key[i].Name) + " = " + name + "." + quote(f.Name)
	})
	return s.exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s (SELECT 1 FROM %s WHERE %s)", name, test, side, same))
}

// interruptSweep ends a sweep whose side table will no longer fit the table. The
// copy that begins next removes the stale rows.
func (s *Sink) interruptSweep(ctx context.Context, t *table) error {
	if t.Sweep == nil {
		return nil
	}
	if err := s.bind(ctx, t); err != nil {
		return err
	}
	if len(t.target.Key) == 0 {
		if err := s.removeStale(ctx, t); err != nil {
			return err
		}
	}
	t.Stale = true
	return s.forgetSweep(ctx, t)
}

// carrySweep moves a sweep to a side table with the key's new types.
func (s *Sink) carrySweep(ctx context.Context, t *table) error {
	if err := s.bind(ctx, t); err != nil {
		return err
	}
	old := t.side.Name
	if err := s.beginSweep(ctx, t, t.Sweep.Repair); err != nil {
		return err
	}
	s.strays = true
	columns := Names(t.side.Columns, s.dialect.Quote)
	return s.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %[3]s", s.quoted(t.side.Name), columns, s.quoted(old)))
}

// forgetSweep leaves the side table to be dropped once that is committed.
func (s *Sink) forgetSweep(ctx context.Context, t *table) error {
	if t.Sweep == nil {
		return nil
	}
	t.Sweep, t.side, s.strays = nil, nil, true
	return s.save(ctx, t)
}

// restoreKeys tries again for the primary keys that stale rows stood in the way of.
func (s *Sink) restoreKeys(ctx context.Context) error {
	for _, t := range s.tables {
		if t.target != nil && !t.target.Unique && t.Sweep == nil && t.Layout.HasPrimaryKey() {
			t.target = nil
			if err := s.bind(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropStrays drops the side tables that no committed sweep needs.
func (s *Sink) dropStrays(ctx context.Context) error {
	sides, err := s.conn.Sides(ctx, s.sidePrefix())
	if err != nil {
		return err
	}
	for _, t := range s.tables {
		if t.Sweep != nil {
			sides = slices.DeleteFunc(sides, func(side Name) bool { return side.Table == t.Sweep.Side })
		}
	}
	for _, side := range sides {
		if err := s.conn.Drop(ctx, side); err != nil {
			return err
		}
	}
	s.strays = false
	return s.conn.Commit(ctx)
}
