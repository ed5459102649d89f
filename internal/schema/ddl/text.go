package ddl

import "strings"

// secretOptions are the options of tables that connect to other servers.
const secretOptions = "CONNECTION|PASSWORD|OPTION_LIST|SRCDEF|HTTP|REMOTE_PASSWORD"

// Text returns DDL in UTF-8, fit to be shown. The values of options that hold
// passwords are replaced by '?'. With hideValues, so is every string and default.
func Text(sql string, d Dialect, hideValues bool) string {
	tokens := lex(sql, &d, maxTokens)
	if len(tokens) == maxTokens {
		sql = sql[:tokens[maxTokens-1].to]
	}
	var text strings.Builder
	copied := 0
	hide := func(from, to token) {
		text.WriteString(Decode(sql[copied:from.from], d.Charset) + "'?'")
		copied = to.to
	}
	for c := (&cursor{&d, sql, tokens}); !c.done(); {
		secret := c.accept(secretOptions+" [=]") || c.peek(0).kind == stringToken && mentionsPassword(c.peek(0).text)
		switch t := c.peek(0); {
		case t.kind == stringToken && (secret || hideValues), t.kind == bytesToken && hideValues:
			hide(t, c.next())
		case hideValues && !c.sees("DEFAULT CHARSET|CHARACTER|CHAR|COLLATE|VALUE|NULL") && c.accept("DEFAULT"):
			if value := c.tokens; c.literal().Kind != Null && len(c.tokens) < len(value) {
				hide(value[0], value[len(value)-len(c.tokens)-1])
			}
		case !secret:
			c.next()
		}
	}
	text.WriteString(Decode(sql[copied:], d.Charset))
	return strings.ToValidUTF8(text.String(), "\ufffd")
}

// mentionsPassword spots the settings that the Spider engine takes in a COMMENT.
func mentionsPassword(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, `password "`) || strings.Contains(text, `password '`)
}
