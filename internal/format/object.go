package format

import (
	"github.com/braidcdc/braid/internal/row"
	"github.com/braidcdc/braid/internal/row/literal"
)

// objects writes rows as JSON objects, for the json and debezium formats.
type objects struct {
	*table
	// members has ,"name": for each field. The first has no comma.
	members       row.Members
	appendMembers membersAppender
}

// membersAppender does the work of Reader.AppendJSON, in some format's way.
type membersAppender func(r *row.Reader, dst []byte, m *row.Members, first, end int) ([]byte, error)

func newObjects(t *table, appendMembers membersAppender) objects {
	fields := t.plan.Fields()
	members := row.Members{Names: make([]literal.Snippet, len(fields)), Starts: make([]int, len(fields)+1)}
	for i, f := range fields {
		members.Names[i] = literal.NewSnippet(","[:min(i, 1)] + quote(f.Name) + ":")
	}
	return objects{table: t, members: members, appendMembers: appendMembers}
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

func (o *objects) appendObject(dst []byte, r *row.Reader) ([]byte, error) {
	count := len(o.members.Names)
	dst, err := o.appendMembers(r, append(dst, '{'), &o.members, 0, count)
	o.members.Starts[count] = len(dst)
	return append(dst, '}'), err
}

// appendUpdated appends the after image. Most of its fields are as before, and
// their text is copied from the object that was just written.
func (o *objects) appendUpdated(dst []byte) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, count := 0, len(o.members.Names); i < count && err == nil; i++ {
		changed := o.after.NextChange(o.before, i)
		same := dst[o.members.Starts[i]:o.members.Starts[changed]]
		dst = append(literal.Grow(dst, len(same)), same...)
		if i = changed; i < count {
			dst, err = o.appendMembers(o.after, dst, &o.members, i, i+1)
		}
	}
	return append(dst, '}'), err
}

// appendKeyObject appends the key's fields, and then more members if there are any.
func (o *objects) appendKeyObject(dst []byte, r *row.Reader, more string) (_ []byte, err error) {
	start := len(dst)
	for _, field := range o.plan.KeyFields() {
		if field == 0 {
			dst = append(dst, ',')
		}
		if dst, err = o.appendMembers(r, dst, &o.members, field, field+1); err != nil {
			return dst, err
		}
	}
	dst[start] = '{' // in place of the first comma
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
