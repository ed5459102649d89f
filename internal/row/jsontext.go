package row

import (
	"bytes"
	"unicode/utf8"

	"github.com/braidcdc/braid/internal/row/literal"
)

// appendCompactJSON appends a document that the server has printed, less the
// spaces between its tokens. encoding/json would refuse the control characters that
// servers leave bare (line breaks in an opaque value's base64, and on 5.7 U+001F),
// and its check alone was a seventh of a copy's CPU time.
func appendCompactJSON(dst, text []byte) (_ []byte, ok bool) {
	dst, rest, ok := compactValue(literal.Grow(dst, len(text)), skipSpace(text), jsonDepth)
	return dst, ok && len(skipSpace(rest)) == 0
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// compactValue appends the value at the front of text, and returns what follows it.
func compactValue(dst, text []byte, depth int) (_, rest []byte, ok bool) {
	if len(text) == 0 || depth == 0 {
		return dst, nil, false
	}
	size := 0
	switch text[0] {
	case '"':
		return compactString(dst, text)
	case '{', '[':
		return compactContainer(dst, text, depth)
	case 'n', 't', 'f':
		for _, word := range jsonLiterals {
			if len(text) >= len(word) && string(text[:len(word)]) == word {
				size = len(word)
			}
		}
	default:
		size = numberSize(text)
	}
	return append(dst, text[:size]...), text[size:], size > 0
}

func compactContainer(dst, text []byte, depth int) (_, rest []byte, ok bool) {
	opening := text[0]
	closing := opening + 2
	dst, text = append(dst, opening), skipSpace(text[1:])
	if len(text) > 0 && text[0] == closing {
		return append(dst, closing), text[1:], true
	}
	for {
		if opening == '{' {
			dst, text, ok = compactString(dst, text)
			if text = skipSpace(text); !ok || len(text) == 0 || text[0] != ':' {
				return dst, nil, false
			}
			dst, text = append(dst, ':'), skipSpace(text[1:])
		}
		dst, text, ok = compactValue(dst, text, depth-1)
		if text = skipSpace(text); !ok || len(text) == 0 || text[0] != ',' && text[0] != closing {
			return dst, nil, false
		}
		if dst = append(dst, text[0]); text[0] == closing {
			return dst, text[1:], true
		}
		text = skipSpace(text[1:])
	}
}

func compactString(dst, text []byte) (_, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '"' {
		return dst, nil, false
	}
	from := 0
	for i := 1; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			return append(dst, text[from:i+1]...), text[i+1:], true
		case b == '\\':
			size := escapeSize(text[i+1:])
			if size == 0 {
				return dst, nil, false
			}
			i += size
		case b < ' ':
			dst, from = literal.AppendEscape(append(dst, text[from:i]...), b), i+1
		case b >= utf8.RuneSelf:
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size - 1
			} else {
				dst, from = append(append(dst, text[from:i]...), "\uFFFD"...), i+1
			}
		}
	}
	return dst, nil, false
}

// escapeSize is the size of what follows a backslash, or 0 if that is no escape.
func escapeSize(text []byte) int {
	switch {
	case len(text) > 0 && bytes.IndexByte([]byte(`"\/bfnrt`), text[0]) >= 0:
		return 1
	case len(text) > 4 && text[0] == 'u' && len(bytes.TrimLeft(text[1:5], "0123456789abcdefABCDEF")) == 0:
		return 5
	default:
		return 0
	}
}

// numberSize is the size of the JSON number at the front of text, or 0.
func numberSize(text []byte) (at int) {
	takes := func(a, b byte) bool {
		if at < len(text) && (text[at] == a || text[at] == b) {
			at++
			return true
		}
		return false
	}
	digits := func() bool {
		start := at
		for at < len(text) && text[at]-'0' <= 9 {
			at++
		}
		return at > start
	}
	takes('-', '-')
	if !takes('0', '0') && !digits() || takes('.', '.') && !digits() {
		return 0
	}
	if takes('e', 'E') {
		if takes('+', '-'); !digits() {
			return 0
		}
	}
	return at
}
