package schema

import (
	"slices"

	"github.com/braidcdc/braid/internal/schema/ddl"
)

// maxTemporary bounds the list of temporary tables, to which each crash of the
// server leaves some that are never dropped.
const maxTemporary = 1024

// noteTemporary follows the temporary tables of sessions that log statements. A
// session that logs rows keeps all DDL on them out of the binlog.
func (a *applier) noteTemporary(s ddl.Temporary) {
	for _, name := range s.Names {
		key, list := a.catalog.key(Name(name)), a.catalog.temporary
		if !s.Drop {
			a.edit().temporary = append(slices.Clip(list[max(0, len(list)+1-maxTemporary):]), key)
		} else if at := slices.Index(list, key); at >= 0 {
			a.edit().temporary = slices.Concat(list[:at], list[at+1:])
		}
	}
}

// isTemporary reports whether the statement means a temporary table by this name.
// The event's flag alone would not do: every statement of a stored procedure has
// it once one of them has touched a temporary table or called CONNECTION_ID().
func (a *applier) isTemporary(name ddl.Name) bool {
	return a.session.UsesTemporary && slices.Contains(a.catalog.temporary, a.catalog.key(Name(name)))
}
