package format

import (
	"github.com/braidcdc/braid/internal/row"
	"github.com/braidcdc/braid/internal/row/literal"
)

// objects writes rows as JSON objects, for the json and debezium formats.
type objects struct {
	*table
	// names has ,"name": for each field.
	names []string
	// starts has where each field's name begins in the object written last, and its end.
	starts      []int
	appendValue fieldAppender
}

type fieldAppender func(r *row.Reader, dst []byte, field int) ([]byte, error)

func newObjects(t *table, appendValue fieldAppender) objects {
	fields := t.plan.Fields()
	o := objects{table: t, names: make([]string, len(fields)), starts: make([]int, len(fields)+1), appendValue: appendValue}
	for i, f := range fields {
		o.names[i] = "," + quote(f.Name) + ":"
	}
	if len(fields) > 0 {
		o.names[0] = o.names[0][1:]
	}
	return o
}

// appendImages appends the value of "before", and then the member "after".
func (o *objects) appendImages(dst []byte, op Op) (_ []byte, err error) {
	if op == Create || op == Read {
		return o.appendObject(append(dst, `null,"after":`...), o.after)
	}
	if dst, err = o.appendObject(dst, o.before); err != nil || op == Delete {
		return append(dst, `,"after":null`...), err
	}
	return o.appendUpdated(append(dst, `,"after":`...))
}

func (o *objects) appendObject(dst []byte, r *row.Reader) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, name := range o.names {
		o.starts[i] = len(dst)
		if dst, err = o.appendValue(r, append(dst, name...), i); err != nil {
			return dst, err
		}
	}
	o.starts[len(o.names)] = len(dst)
	return append(dst, '}'), nil
}

// appendUpdated appends the after image. Most of its fields are as before, and
// their text is copied from the object that was just written.
func (o *objects) appendUpdated(dst []byte) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := 0; i < len(o.names); i++ {
		changed := o.after.NextChange(o.before, i)
		same := dst[o.starts[i]:o.starts[changed]]
		dst = append(literal.Grow(dst, len(same)), same...)
		if i = changed; i < len(o.names) {
			if dst, err = o.appendValue(o.after, append(dst, o.names[i]...), i); err != nil {
				return dst, err
			}
		}
	}
	return append(dst, '}'), nil
}

// appendKeyObject appends the key's fields, and then more members if there are any.
func (o *objects) appendKeyObject(dst []byte, r *row.Reader, more string) (_ []byte, err error) {
	separator := byte('{')
	for _, field := range o.plan.KeyFields() {
		dst = append(append(dst, separator), o.names[field][min(field, 1):]...)
		if dst, err = o.appendValue(r, dst, field); err != nil {
			return dst, err
		}
		separator = ','
	}
	return append(append(dst, more...), '}'), nil
}

// fileName keeps the name of a binlog file in quotes, since it seldom changes.
type fileName struct{ name, quoted string }

func (f *fileName) append(dst []byte, name string) []byte {
	if f.name != name || f.quoted == "" {
		f.name, f.quoted = name, quote(name)
	}
	return append(dst, f.quoted...)
}

func appendStringOrNull(dst, s []byte) []byte {
	if len(s) == 0 {
		return append(dst, "null"...)
	}
	return literal.AppendString(dst, s)
}
