package ddl

import "strings"

// secretOptions are the options of tables that connect to other servers.
const secretOptions = "CONNECTION|PASSWORD|OPTION_LIST|SRCDEF|HTTP|REMOTE_PASSWORD"

// Text returns DDL in UTF-8, fit to be shown. The values of options that hold
// passwords are replaced by '?'.
func Text(sql string, d Dialect) string {
	tokens := lex(sql, &d, maxTokens)
	if len(tokens) == maxTokens {
		sql = sql[:tokens[maxTokens-1].to]
	}
	var text strings.Builder
	copied := 0
	for c := (&cursor{&d, sql, tokens}); !c.done(); {
		secret := c.accept(secretOptions + " [=]")
		if t := c.peek(0); t.kind == stringToken && (secret || mentionsPassword(t.text)) {
			text.WriteString(Decode(sql[copied:t.from], d.Charset) + "'?'")
			copied = c.next().to
		} else if !secret {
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
