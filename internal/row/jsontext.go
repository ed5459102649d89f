package row

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/braidcdc/braid/internal/row/literal"
)

// appendCompactJSON appends a document that the server has printed, less the
// spaces between its tokens. json.Compact would refuse the control characters that
// servers leave bare: line breaks in an opaque value's base64, and on 5.7 U+001F.
func appendCompactJSON(dst, text []byte) (_ []byte, ok bool) {
	start := len(dst)
	dst = literal.Grow(dst, len(text))
	quoted, from := false, 0
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			quoted = !quoted
		case b == '\\':
			i++
		case b >= utf8.RuneSelf:
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size - 1
			} else {
				dst, from = append(append(dst, text[from:i]...), "\uFFFD"...), i+1
			}
		case b > ' ':
		case !quoted:
			dst, from = append(dst, text[from:i]...), i+1
		case b < ' ':
			dst, from = literal.AppendEscape(append(dst, text[from:i]...), b), i+1
		}
	}
	dst = append(dst, text[from:]...)
	return dst, json.Valid(dst[start:])
}
