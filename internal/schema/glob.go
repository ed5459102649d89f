package schema

import (
	"errors"
	"regexp"
	"strings"
)

// glob matches one name. It knows *, ? and [a-z], and \ makes the next
// character plain. path.Match would not do: a name may hold a slash.
type glob struct {
	exact, caseless *regexp.Regexp
	wild            bool
}

func (g glob) match(name string, ignoreCase bool) bool {
	if ignoreCase {
		return g.caseless.MatchString(name)
	}
	return g.exact.MatchString(name)
}

var globPiece = regexp.MustCompile(`(?s)\\.|\[[^\]]+\]|.`)

// compileGlobs splits a pattern into count globs. The first dot ends the
// database and, for a count of 3, the last begins the column. Any other dot is
// part of the table's name.
func compileGlobs(pattern string, count int) ([]glob, error) {
	parts := [][]string{nil}
	for _, piece := range globPiece.FindAllString(pattern, -1) {
		if piece == "." {
			parts = append(parts, nil)
			continue
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], piece)
	}
	if len(parts) < count {
		return nil, errors.New("it has too few parts")
	}
	for len(parts) > count {
		parts[1] = append(append(parts[1], "."), parts[2]...)
		parts = append(parts[:2], parts[3:]...)
	}
	globs := make([]glob, count)
	for i, pieces := range parts {
		var err error
		if globs[i], err = compileGlob(pieces); err != nil {
			return nil, err
		}
	}
	return globs, nil
}

func compileGlob(pieces []string) (g glob, err error) {
	if len(pieces) == 0 {
		return g, errors.New("one of its parts is empty")
	}
	var expr strings.Builder
	for _, piece := range pieces {
		switch {
		case piece == "*":
			expr.WriteString(".*")
		case piece == "?":
			expr.WriteString(".")
		case piece == "[" || piece == `\`:
			return g, errors.New(`it has a stray ` + piece + `: write \` + piece + ` for the character itself`)
		case piece[0] == '[':
			expr.WriteString(strings.Replace(piece, "[!", "[^", 1))
		default:
			expr.WriteString(regexp.QuoteMeta(strings.TrimPrefix(piece, `\`)))
			continue
		}
		g.wild = true
	}
	if g.exact, err = regexp.Compile("(?s)^" + expr.String() + "$"); err != nil {
		return g, errors.New("a [range] in it is malformed")
	}
	g.caseless, err = regexp.Compile("(?i)" + g.exact.String())
	return g, err
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `.`, `\.`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// QuoteGlob returns the part of a glob that matches just this name.
func QuoteGlob(name string) string { return globEscaper.Replace(name) }
