package replica

import (
	"bytes"
	"slices"
	"strings"

	"github.com/braidcdc/braid/internal/schema"
)

const hashLength = 64

// Layout is a source table as its target should hold it: the columns that events
// show, none of them computed, and a hashed one as text.
type Layout struct {
	Columns []schema.Column `json:"columns"`
	Key     []KeyPart       `json:"key,omitempty"`
	// LongKey means that the source keeps the key unique by a hash, because it
	// is too long for an index.
	LongKey bool `json:"long_key,omitempty"`
	// withheld names the columns that a mask drops.
	withheld []string
}

// KeyPart is one column of a key.
type KeyPart struct {
	Column int `json:"column"`
	// Prefix is how much of the column the source indexes, or 0 for all.
	Prefix int `json:"prefix,omitempty"`
}

// LayoutOf is the layout of a source table.
func LayoutOf(t *schema.Table) *Layout {
	l := &Layout{}
	for i := range t.Columns {
		if c := &t.Columns[i]; c.Shown() {
			l.Columns = append(l.Columns, targetColumn(c))
		} else if !c.Hidden {
			l.withheld = append(l.withheld, c.Name)
		}
	}
	places, index := shownPlaces(t), keyIndex(t)
	l.LongKey = index.Hashed
	for i, column := range t.Key {
		part := KeyPart{Column: places[column]}
		if i < len(index.Parts) && t.Columns[column].Mask != schema.Hashed {
			part.Prefix = index.Parts[i].Prefix
		}
		l.Key = append(l.Key, part)
	}
	return l
}

func targetColumn(c *schema.Column) schema.Column {
	if c.Mask == schema.Hashed {
		return schema.Column{Name: c.Name, Type: schema.Char, Length: hashLength, Nullable: c.Nullable,
			Charset: "ascii", Collation: "ascii_bin", Mask: schema.Hashed}
	}
	out := schema.Column{Name: c.Name, Type: c.Type, Unsigned: c.Unsigned, Nullable: c.Nullable,
		Length: c.Length, Scale: c.Scale, Charset: c.Charset, Collation: c.Collation, Labels: c.Labels}
	if c.Default != nil && !c.Default.Expression {
		out.Default = c.Default
	}
	return out
}

// shownPlaces gives each column's index in the table's Layout, or -1.
func shownPlaces(t *schema.Table) []int {
	places, next := make([]int, len(t.Columns)), 0
	for i := range t.Columns {
		places[i] = -1
		if t.Columns[i].Shown() {
			places[i] = next
			next++
		}
	}
	return places
}

// keyIndex is the index that makes the table's key.
func keyIndex(t *schema.Table) schema.Index {
	for _, index := range t.Indexes {
		if index.Unique && slices.EqualFunc(index.Parts, t.Key, func(p schema.IndexPart, c int) bool { return p.Column == c }) {
			return index
		}
	}
	return schema.Index{}
}

// column finds a column whatever its case, as MySQL does, or returns -1.
func (l *Layout) column(name string) int {
	return slices.IndexFunc(l.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

// InKey reports whether the column at this index is part of the key.
func (l *Layout) InKey(column int) bool {
	return slices.ContainsFunc(l.Key, func(p KeyPart) bool { return p.Column == column })
}

func (l *Layout) keyNames() []string {
	names := make([]string, len(l.Key))
	for i, part := range l.Key {
		names[i] = l.Columns[part.Column].Name
	}
	return names
}

func (l *Layout) equal(other *Layout) bool {
	return l.LongKey == other.LongKey && slices.Equal(l.Key, other.Key) &&
		slices.EqualFunc(l.Columns, other.Columns, func(a, b schema.Column) bool {
			return a.Name == b.Name && sameDefinition(&a, &b)
		})
}

// SameType reports whether two columns hold the same values in the same way.
func SameType(a, b *schema.Column) bool {
	return a.Type == b.Type && a.Unsigned == b.Unsigned && a.Length == b.Length && a.Scale == b.Scale &&
		a.Collation == b.Collation && a.Mask == b.Mask && slices.Equal(a.Labels, b.Labels)
}

func sameDefinition(a, b *schema.Column) bool {
	return SameType(a, b) && a.Nullable == b.Nullable && (a.Default == nil) == (b.Default == nil) &&
		(a.Default == nil || bytes.Equal(a.Default.Value, b.Default.Value))
}

// Class groups the column types whose plain values look alike.
type Class uint8

// The classes.
const (
	// Exact is the integers, YEAR, BIT and DECIMAL.
	Exact Class = iota + 1
	Approximate
	// Calendar is DATE, DATETIME and TIMESTAMP.
	Calendar
	Duration
	// Text includes ENUM and SET.
	Text
	Bytes
	JSON
	Vector
	Geometry
	// Address is MariaDB's UUID, INET4 and INET6.
	Address
)

// ClassOf is the class of a column type.
func ClassOf(t schema.Type) Class {
	switch t {
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt, schema.Year, schema.Bit, schema.Decimal:
		return Exact
	case schema.Float, schema.Double:
		return Approximate
	case schema.Date, schema.DateTime, schema.Timestamp:
		return Calendar
	case schema.Time:
		return Duration
	case schema.Char, schema.VarChar, schema.TinyText, schema.Text, schema.MediumText, schema.LongText, schema.Enum, schema.Set:
		return Text
	case schema.Binary, schema.VarBinary, schema.TinyBlob, schema.Blob, schema.MediumBlob, schema.LongBlob:
		return Bytes
	case schema.JSON:
		return JSON
	case schema.Vector:
		return Vector
	case schema.UUID, schema.Inet4, schema.Inet6:
		return Address
	default:
		return Geometry
	}
}
