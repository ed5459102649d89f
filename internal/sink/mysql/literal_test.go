package mysql

import (
	"bytes"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/braidcdc/braid/internal/schema"
)

func FuzzAFieldIsOneLiteral(f *testing.F) {
	f.Add([]byte("it's\\\x00,\t'"))
	f.Add([]byte("1) OR (1"))
	f.Fuzz(func(t *testing.T, value []byte) {
		for _, kind := range []schema.Type{schema.Blob, schema.Text, schema.Int} {
			field, _ := appendField(nil, &schema.Column{Type: kind}, append([]byte{}, value...))
			if len(splitFields(field)) != 1 || !isNumber(field) && !bytes.Equal(unquote(field), value) {
				t.Fatalf("%q became %q", value, field)
			}
		}
	})
}

func TestErrorsNameTheCulpritButNoValue(t *testing.T) {
	for _, c := range []struct {
		code          uint16
		message, want string
	}{
		{1062, "Duplicate entry 'secret' for key 'secret' for key 'u.email'", "key 'u.email'"},
		{1366, "Incorrect integer value: 'for column secret' for column 'n' at row 3", "column 'n'"},
		{1644, "secret", "trigger"},
		{1064, "You have an error in your SQL syntax near 'secret'", "1064"},
	} {
		got := explain(&driver.MySQLError{Number: c.code, Message: c.message}).Error()
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%q became %q", c.message, got)
		}
	}
}
