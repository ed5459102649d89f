package schema

import (
	"strings"
	"testing"

	"github.com/braidcdc/braid/internal/fault"
)

func mustMasks(tb testing.TB, drop, hash []string) *Masks {
	tb.Helper()
	m, err := NewMasks(drop, hash)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func masked(c *Catalog, table string) string {
	t, _ := c.Table(Name{"d", table})
	var list []string
	for _, column := range t.Columns {
		if column.Mask != Plain {
			list = append(list, column.Name+":"+string(column.Mask))
		}
	}
	return strings.Join(list, " ")
}

func TestAMaskFollowsItsColumnAlsoAcrossRestarts(t *testing.T) {
	masks := mustMasks(t, []string{"d.a.N"}, []string{"d.a.s", "d.a.n", "d.*.pin*"})
	for _, c := range []struct{ script, table, want string }{
		{"ALTER TABLE a CHANGE s t TEXT; ALTER TABLE a RENAME COLUMN n TO m, ADD pin INT", "a", "m:drop t:hash pin:hash"},
		{"RENAME TABLE a TO x; ALTER TABLE x CHANGE s t TEXT", "x", "n:drop t:hash"},
		{"CREATE TABLE x LIKE a", "x", "n:drop s:hash"},
		{"ALTER TABLE a CHANGE s t TEXT; ALTER TABLE a DROP t, ADD t INT", "a", "n:drop"},
		{"CREATE TABLE _a_new (s TEXT); ALTER TABLE _a_new CHANGE s t TEXT; RENAME TABLE a TO _a_old, _a_new TO a", "a", "t:hash"},
		{"CREATE TABLE _a_gho (s TEXT); ALTER TABLE _a_gho CHANGE s t TEXT; DROP TABLE a; RENAME TABLE _a_gho TO a", "a", "t:hash"},
	} {
		catalog := shop(mysql84).WithMasks(masks)
		for sql := range strings.SplitSeq(c.script, ";") {
			catalog, _ = after(catalog, sql)
			catalog = mustUnmarshal(t, catalog.Marshal()).WithMasks(masks)
		}
		if got := masked(catalog, c.table); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.script, got, c.want)
		}
		if got := masked(catalog.WithMasks(nil), c.table); got != "" {
			t.Errorf("%s: %s outlasts its glob", c.script, got)
		}
	}
}

func TestAMaskOutlastsDDLThatWasNotUnderstood(t *testing.T) {
	c, _ := after(shop(mysql84).WithMasks(mustMasks(t, nil, []string{"d.a.s"})), "ALTER TABLE a CHANGE s renamed HOLOGRAM")
	c = c.With(&Table{Name: Name{"d", "a"}, Columns: []Column{{Name: "id", Type: Int}, {Name: "renamed", Type: Int}}})
	if got := masked(c, "a"); got != "renamed:hash" {
		t.Error(got)
	}
}

func TestTextIsWithheldWhereItMayHoldAMaskedValue(t *testing.T) {
	c := shop(mysql84).WithMasks(mustMasks(t, nil, []string{"d.a.pin*"}))
	for sql, withheld := range map[string]bool{
		"ALTER TABLE a ADD pin INT CHECK (pin <> 1234)":           true,
		"ALTER TABLE a ADD pin INT CHECK (pin <> 1234), LEVITATE": true,
		"ALTER TABLE a ADD other INT DEFAULT 1234":                false,
	} {
		if _, effect := after(c, sql); (effect.Text == "") != withheld {
			t.Errorf("%s gave %q", sql, effect.Text)
		}
	}
}

func TestCheckMasks(t *testing.T) {
	for _, c := range []struct{ drop, hash, want string }{
		{"d.a.n", "d.a.id", ""},
		{"d.a.n", "d.a.typo", "d.a.typo matches no column"},
		{"d.a.id", "d.a.n", "id is part of the key of d.a"},
		{"d.b.id", "d.a.n", ""},
	} {
		err := mustMasks(t, []string{c.drop}, []string{c.hash}).CheckCaptured(mustFilter(t, "d.a", ""), NewCatalog(mariadb), shop(mysql84))
		if c.want == "" && err != nil || c.want != "" && (fault.ExitCode(err) != fault.ExitUsage || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
