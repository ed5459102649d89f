package config

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const cleanFile = `# Café
source: eu=mysql://u:p@/#%w@h
tables: a.b,c.*
pipeline: 010
emit: ddl,txn
`

func TestOtherSpellingsOfOneFile(t *testing.T) {
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, bom).NewEncoder().String(cleanFile)
		return text
	}
	with := func(old, text string) string { return strings.Replace(cleanFile, old, text, 1) }
	want := mustLoad(t, nil, "--config", writeFile(t, cleanFile))
	same(t, "the password", want.Sources[0].URL.Password(), "p@/#%w")
	same(t, "the pipeline", want.Pipeline, "010")

	for name, text := range map[string]string{
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(cleanFile, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(cleanFile, "\n", "\r"),
		"UTF-16":           utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big":      utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16, no BOM":   utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"document markers": "---\n" + cleanFile + "...\n",
		"spaces":           with("a.b,c.*", "a.b , c.*,  "),
		"flow list":        with("a.b,c.*", `[a.b, "c.*"]`),
		"block list":       with(" a.b,c.*", "\n  - a.b\n  - c.*"),
		"block text":       with("a.b,c.*", "|\n  a.b\n  c.*"),
		"list of one":      with("010", "[010]"),
		"source mapping":   with(" eu=", "\n  eu: "),
		"list of mappings": with(" eu=", "\n  - eu: "),
		"escaped password": with("p@/#%w", "p%40%2F%23%25w"),
		"variable":         with("p@/#%w", "${PASSWORD}"),
		"empty keys":       cleanFile + "exclude:\nstate: ''\nworkers: ~\n",
		"JSON":             `{"source": ["eu=mysql://u:p@/#%w@h"], "tables": ["a.b", "c.*"], "pipeline": "010", "emit": ["ddl", "txn"]}`,
	} {
		t.Run(name, func(t *testing.T) {
			same(t, "the settings", mustLoad(t, variables{"PASSWORD": "p@/#%w"}, "--config", writeFile(t, text)), want)
		})
	}
}

func TestAVariableStaysText(t *testing.T) {
	const value = "x' \"#: [${OTHER}\nsink: kafka://elsewhere"
	s := mustLoad(t, variables{"V": value}, "--config", writeFile(t, "source: mysql://u:${V}$${V}$@h"))
	same(t, "the password", s.Sources[0].URL.Password(), value+"${V}$")
	same(t, "the sink", s.Sink, nil)
}

func TestRefusedFiles(t *testing.T) {
	bomb := "tables: &a [" + strings.Repeat("a.b,", 1000) + "]\nexclude: [" + strings.Repeat("*a ,", 1000) + "]"
	for name, c := range map[string]struct{ text, want string }{
		"unknown key":      {"\nsorce: mysql://u:hunter2@h", `:2: unknown key "sorce": did you mean "source"?`},
		"URL as a key":     {"mysql://u:hunter2@h: x", "unknown key"},
		"key twice":        {"sink: a\nsink: b", "already set on line 1"},
		"no space":         {"source:mysql://u:hunter2@h", "a colon, a space"},
		"unset variable":   {"source: mysql://u:${NONE}@h", "NONE is not set"},
		"open variable":    {"source: mysql://u:${hunter2@h", "$${"},
		"open quote":       {`source: "mysql://u:hunter2@h`, "not valid YAML"},
		"colon in a value": {"source: mysql://u:hunter2: x@h", "quotes"},
		"comment in a URL": {"source: mysql://u:hunter2 #x@h", "no valid host"},
		"bare glob":        {"tables: *.orders", "put it in quotes"},
		"bare globs":       {"tables:\n  - *.*", "put it in quotes"},
		"tab":              {"tables:\n\t- a.b", "not tabs"},
		"no-break space":   {"sink: stdout\nstate:\u00a0dir\nemit: ddl", "no-break space"},
		"Markdown":         {"```yaml\nsink: stdout\n```", "Markdown"},
		"Windows path":     {`state: "C:\Users\me"`, "single quotes"},
		"list for one":     {"pipeline: [a, b]", "one value"},
		"bad number":       {"workers: mysql://u:hunter2@h", ":1: workers cannot be"},
		"no unit":          {"align-timeout: 30", "with its unit"},
		"bad choice":       {"on-gap: ignore", "stop"},
		"two documents":    {"sink: stdout\n---\ntables: a.b", "second document"},
		"Latin-1":          {"\nstate: caf\xe9", ":2: this is not UTF-8"},
		"too large":        {strings.Repeat("#\n", maxFileBytes), "over 1 MiB"},
		"alias bomb":       {bomb, "aliases expand"},
		"variable bomb":    {"state: " + strings.Repeat("${BIG}", 100), "expand to over 1 MiB"},
		"deep":             {"tables: " + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000), "nested too deeply"},
		"deep blocks":      {"tables:\n" + strings.Repeat("- ", 20_000), "nested too deeply"},
		"many keys":        {strings.Repeat("a: b\n", 10_000), "too many"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, variables{"BIG": strings.Repeat("x", 100_000)}, "--config", writeFile(t, c.text))
			refused(t, err, c.want)
		})
	}
}

func TestALongListOfTables(t *testing.T) {
	var text strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&text, "  - shop.t%d\n", i)
	}
	entries, err := parseYAML("tables:\n"+text.String(), flagNames())
	if err != nil || len(entries["tables"].values) != 10_000 {
		t.Error(err)
	}
}

func FuzzParseYAML(f *testing.F) {
	for _, seed := range []string{cleanFile, "tables: &a [x, {y: z}]\nexclude: *a", "? source\n: !!str |\n  x", "%YAML 1.2\n---\nsink:"} {
		f.Add(seed)
	}
	keys := flagNames()
	f.Fuzz(func(t *testing.T, text string) {
		if entries, err := parseYAML(text, keys); (entries == nil) == (err == nil) {
			t.Errorf("got %v and %v", entries, err)
		}
	})
}
