package row

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func FuzzCompactJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -0.5, 1e-7, 2E+3, true, null], "é\\\"\u00e9": {}, "": [[]]}`, `"x"`, ` 0 `, "\"a\nb\xff\"",
		`01`, `1.`, `-`, `1e`, `[1,]`, `{"a" 1}`, `{1: 1}`, `"\x"`, `"\u12"`, `nul`, `[1}`, `1 1`, `"open`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, ok := appendCompactJSON(nil, text)
		if ok && (!json.Valid(got) || !utf8.Valid(got)) {
			t.Fatalf("%q became %q", text, got)
		}
		var want bytes.Buffer
		if json.Compact(&want, text) == nil && utf8.Valid(text) && len(text) < jsonDepth && (!ok || !bytes.Equal(got, want.Bytes())) {
			t.Fatalf("%q became %q, %t", text, got, ok)
		}
	})
}
