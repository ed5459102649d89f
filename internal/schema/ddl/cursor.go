package ddl

import "strings"

// cursor walks the tokens of a statement or of a part of one. Past the end it
// yields end tokens, so no caller checks bounds.
type cursor struct {
	*Dialect
	sql    string
	tokens []token
}

func (t token) is(keyword string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, keyword)
}

func (t token) isName() bool { return t.kind == wordToken || t.kind == nameToken }

func (c *cursor) over(tokens []token) *cursor { return &cursor{c.Dialect, c.sql, tokens} }

func (c *cursor) done() bool { return len(c.tokens) == 0 }

func (c *cursor) peek(ahead int) token {
	if ahead >= len(c.tokens) {
		return token{}
	}
	return c.tokens[ahead]
}

func (c *cursor) next() token {
	t := c.peek(0)
	c.tokens = c.tokens[min(1, len(c.tokens)):]
	return t
}

// match returns how many tokens a pattern covers from here, or 0. A pattern is
// words apart by spaces: A|B is either keyword, ? is any token, () is anything in
// parentheses, and a word in [brackets] may be missing.
func (c *cursor) match(pattern string) int {
	at := 0
	for want := range strings.SplitSeq(pattern, " ") {
		size := c.matchWord(at, strings.Trim(want, "[]"))
		if size == 0 && want[0] != '[' {
			return 0
		}
		at += size
	}
	return at
}

func (c *cursor) matchWord(at int, want string) int {
	t := c.peek(at)
	switch {
	case t.kind == endToken:
		return 0
	case want == "?":
		return 1
	case want == "()" && t.is("("):
		return groupSize(c.tokens[at:])
	}
	for keyword := range strings.SplitSeq(want, "|") {
		if t.is(keyword) {
			return 1
		}
	}
	return 0
}

// groupSize counts the tokens from an opening parenthesis to its match.
func groupSize(tokens []token) int {
	depth := 0
	for i, t := range tokens {
		if t.is("(") {
			depth++
		} else if t.is(")") {
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(tokens)
}

func (c *cursor) sees(pattern string) bool { return c.match(pattern) > 0 }

// accept moves past the first pattern that matches, if any does.
func (c *cursor) accept(patterns ...string) bool {
	for _, pattern := range patterns {
		if size := c.match(pattern); size > 0 {
			c.tokens = c.tokens[size:]
			return true
		}
	}
	return false
}

// skip moves past one token, or past all that is in parentheses.
func (c *cursor) skip() { c.accept("()", "?") }

// group takes what is in parentheses, which is nothing if none opens here.
func (c *cursor) group() *cursor {
	size := c.match("()")
	inner := c.over(c.tokens[min(1, size):max(size-1, min(1, size))])
	c.tokens = c.tokens[size:]
	return inner
}

// until takes all before the first match of a pattern outside parentheses.
func (c *cursor) until(pattern string) *cursor {
	all := c.tokens
	for !c.done() && !c.sees(pattern) {
		c.skip()
	}
	return c.over(all[:len(all)-len(c.tokens)])
}

// list takes the rest, split at commas.
func (c *cursor) list() []*cursor {
	var items []*cursor
	for !c.done() {
		items = append(items, c.until(","))
		c.next()
	}
	return items
}

// name takes a name, or returns "". A string passes for one, as in CHARSET 'utf8'.
func (c *cursor) name() string {
	if t := c.peek(0); !t.isName() && t.kind != stringToken {
		return ""
	}
	return c.next().text
}

// column takes a column's name, which older servers let a table's precede.
func (c *cursor) column() string {
	c.accept(".")
	name := c.name()
	for c.accept(".") {
		name = c.name()
	}
	return name
}

func (c *cursor) table() Name {
	c.accept(".")
	first := c.name()
	if c.accept(".") {
		return Name{first, c.name()}
	}
	return Name{c.DB, first}
}

// source returns the text of what is left, in UTF-8.
func (c *cursor) source() string {
	if c.done() {
		return ""
	}
	return strings.ToValidUTF8(Decode(c.sql[c.tokens[0].from:c.tokens[len(c.tokens)-1].to], c.Charset), "\ufffd")
}
