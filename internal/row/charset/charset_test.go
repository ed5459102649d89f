package charset

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestAnUnknownSetIsRefused(t *testing.T) {
	if _, err := Lookup("ebcdic"); err == nil || !strings.Contains(err.Error(), `"ebcdic"`) {
		t.Errorf("got %v", err)
	}
}

func TestAnyBytesBecomeValidUTF8(t *testing.T) {
	names := slices.Concat(slices.Sorted(maps.Keys(unicodeSets)), slices.Sorted(maps.Keys(tabledSets())))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte{0x81, shift3, '0', 0xd8, 0xfe}))).Draw(t, "text")
		for _, name := range names {
			c, err := Lookup(name)
			if err != nil || !utf8.Valid(c.Append(nil, text)) {
				t.Fatalf("%s: %v", name, err)
			}
		}
	})
}
