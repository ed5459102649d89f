package ddl

import (
	"errors"
	"strings"
	"sync"

	"vitess.io/vitess/go/vt/sqlparser"

	"github.com/braidcdc/braid/internal/dsn"
)

var vitess = sync.OnceValues(func() (*sqlparser.Parser, error) { return sqlparser.New(sqlparser.Options{}) })

func parseStrictly(sql string) (sqlparser.Statement, error) {
	parser, err := vitess()
	if err != nil {
		return nil, err
	}
	return parser.ParseStrictDDL(sql)
}

// parseAddition has Vitess parse one definition, which must be a T.
func parseAddition[T sqlparser.AlterOption](definition ...string) (T, error) {
	var none T
	parsed, err := parseStrictly("ALTER TABLE t ADD " + strings.Join(definition, " "))
	if err != nil {
		return none, err
	}
	if alter, ok := parsed.(*sqlparser.AlterTable); ok && len(alter.AlterOptions) == 1 {
		if addition, ok := alter.AlterOptions[0].(T); ok {
			return addition, nil
		}
	}
	return none, errors.New("it is not one definition")
}

// plain writes tokens in the default sql_mode, with every string emptied.
func plain(tokens ...token) string {
	var sql strings.Builder
	for i, t := range tokens {
		if i > 0 && tokens[i-1].to != t.from {
			sql.WriteByte(' ')
		}
		switch {
		case t.kind == stringToken, t.kind == bytesToken:
			sql.WriteString("''")
		case t.kind == nameToken, strings.ContainsFunc(t.text, func(r rune) bool { return r > '~' }):
			sql.WriteString(dsn.Quote(t.text))
		default:
			sql.WriteString(t.text)
		}
	}
	return sql.String()
}
