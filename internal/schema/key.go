package schema

import "slices"

const primaryName = "PRIMARY"

func primaryIndex(columns []int) Index {
	index := Index{Name: primaryName, Unique: true}
	for _, column := range columns {
		index.Parts = append(index.Parts, IndexPart{Column: column})
	}
	return index
}

// identifies reports whether the index tells every row from every other.
func (t *Table) identifies(index Index) bool {
	return index.Unique && !slices.ContainsFunc(index.Parts, func(p IndexPart) bool {
		return p.Column < 0 || t.Columns[p.Column].Nullable
	})
}

// chooseKey sets Key from Indexes.
func (t *Table) chooseKey() {
	t.Key = nil
	chosen := slices.IndexFunc(t.Indexes, func(index Index) bool { return index.Name == primaryName && t.identifies(index) })
	if chosen < 0 {
		// This is the one that the server itself promotes.
		chosen = slices.IndexFunc(t.Indexes, func(index Index) bool { return t.identifies(index) && !index.Hashed && !index.prefixed() })
	}
	if chosen < 0 {
		chosen = slices.IndexFunc(t.Indexes, t.identifies)
	}
	if chosen < 0 {
		return
	}
	for _, part := range t.Indexes[chosen].Parts {
		t.Key = append(t.Key, part.Column)
	}
	// A system-versioned table holds a row's past versions under the same key.
	if end := t.generatedAs(RowEnd); end >= 0 && !slices.Contains(t.Key, end) {
		t.Key = append(t.Key, end)
	}
}

func (t *Table) generatedAs(expression string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Expression == expression })
}

func (index *Index) prefixed() bool {
	return slices.ContainsFunc(index.Parts, func(p IndexPart) bool { return p.Prefix > 0 })
}

// implicitPeriod returns the columns that MariaDB gives to a system-versioned
// table that declares none. They are shown, as they tell a row's versions apart.
func implicitPeriod() []Column {
	start := Column{Name: "row_start", Type: Timestamp, Scale: 6, Generated: true, Invisible: true, Implicit: true, Expression: RowStart}
	end := start
	end.Name, end.Expression = "row_end", RowEnd
	return []Column{start, end}
}
