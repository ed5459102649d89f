package ddl

import (
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// maxJoinTokens bounds what Vitess is asked to parse.
const maxJoinTokens = 1 << 14

// write finds the tables that a statement changes, and leaves out those that it
// only reads.
func (c *cursor) write() Statement {
	if c.accept("WITH") {
		c.until("UPDATE|DELETE")
	}
	switch {
	case c.accept("INSERT|REPLACE [LOW_PRIORITY|HIGH_PRIORITY|DELAYED] [IGNORE] [INTO]"):
		return Write{Tables: []Name{c.table()}}
	case c.accept("LOAD DATA|XML"):
		if c.until("INTO TABLE"); c.accept("INTO TABLE") {
			return Write{Tables: []Name{c.table()}}
		}
	case c.accept("UPDATE [LOW_PRIORITY] [IGNORE]"):
		return Write{Tables: c.updated()}
	case c.accept("DELETE [LOW_PRIORITY] [QUICK] [IGNORE]"):
		return Write{Tables: c.deleted()}
	}
	// SELECT is logged when it calls a function that writes.
	return Write{}
}

func (c *cursor) updated() []Name {
	from := c.until("SET")
	c.next()
	var targets []string
	for _, assignment := range c.until("WHERE|ORDER|LIMIT").list() {
		column := assignment.until("=").tokens
		if len(column) < len("t.c") {
			return from.joined(nil)
		}
		targets = append(targets, column[len(column)-len("t.c")].text)
	}
	return from.joined(targets)
}

func (c *cursor) deleted() []Name {
	c.accept("HISTORY FROM", "FROM")
	first := c.until("FROM|USING|WHERE|ORDER|LIMIT|RETURNING")
	if !c.accept("FROM|USING") {
		return []Name{first.table()}
	}
	var targets []string
	for _, item := range first.list() {
		name := item.until(". *").table()
		targets = append(targets, name.Table)
	}
	return c.until("WHERE|ORDER|LIMIT|RETURNING").joined(targets)
}

// joined returns the tables of a join that go by these names, or all for nil. It
// returns none if it cannot tell.
func (c *cursor) joined(targets []string) []Name {
	if rest := c.over(c.tokens); !rest.sees("(") {
		if rest.until("JOIN|STRAIGHT_JOIN|,"); rest.done() {
			return []Name{c.table()}
		}
	}
	if len(c.tokens) > maxJoinTokens {
		return nil
	}
	parsed, err := parseStrictly("SELECT 1 FROM " + plain(c.tokens...))
	if err != nil {
		return nil
	}
	var names []Name
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		source, ok := node.(*sqlparser.AliasedTableExpr)
		if !ok {
			return true, nil
		}
		if table, ok := source.Expr.(sqlparser.TableName); ok && isTarget(targets, table, source.As) {
			name := Name{table.Qualifier.String(), table.Name.String()}
			if name.DB == "" {
				name.DB = c.DB
			}
			names = append(names, name)
		}
		return false, nil
	}, parsed)
	return names
}

func isTarget(targets []string, table sqlparser.TableName, alias sqlparser.IdentifierCS) bool {
	if alias.IsEmpty() {
		alias = table.Name
	}
	return targets == nil || slices.ContainsFunc(targets, func(target string) bool { return strings.EqualFold(target, alias.String()) })
}
