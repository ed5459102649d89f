// Package ddltest makes random DDL and rows for tests that hold braid against a real
// server. It does not try to be valid: the server refuses what is not.
package ddltest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Generator gives the same statements for the same seed.
type Generator struct{ *rand.Rand }

// New returns a Generator.
func New(seed uint64) Generator { return Generator{rand.New(rand.NewPCG(seed, 0))} }

// Tables lists the names that statements use.
func Tables() []string { return []string{"t0", "t1", "t2"} }

var columnNames = []string{"a", "b", "c", "d", "e", "f", "`g h`", "first", "größe", "`key`", "2nd", "status"}

// kinds pairs spellings of a type with the defaults and attributes that suit them.
var kinds = []struct{ types, defaults, attributes string }{
	{"INT|TINYINT|SMALLINT(3)|MIDDLEINT|INT8|INTEGER", "1|'7'|+5|TRUE|2.5|0x10|NULL", "|UNSIGNED|SIGNED|ZEROFILL"},
	{"DECIMAL|DEC(7)|NUMERIC(10,3)|FIXED(20,10)", "1|1.25|'3.5'|.5e1", "|UNSIGNED"},
	{"FLOAT|FLOAT(30)|FLOAT(7,2)|DOUBLE|REAL|DOUBLE PRECISION(9,3)", "0|1.5|-2|'0.25'", ""},
	{"BIT(3)|BIT(64)|BIT(9)", "b'101'|5|0b1|x'07'", ""},
	{"BOOL|YEAR", "0|1|'5'|70", ""},
	{"DATE|DATETIME|DATETIME(3)", "'2020-01-02'|'2020-1-2'|20200102", ""},
	{"TIMESTAMP|DATETIME", "CURRENT_TIMESTAMP|NOW()|'2020-01-02 03:04:05'", "|ON UPDATE CURRENT_TIMESTAMP"},
	{"TIME|TIME(2)", "'1:02'|'-100:00:01'|0", ""},
	{"VARCHAR(10)|CHAR(5)|CHARACTER VARYING(300)|VARCHAR(1000)", "'é'|''|'it''s'|12|'a' 'b'|_latin1 x'e9'", encodings},
	{"NCHAR(4)|NVARCHAR(9)|CHAR(4) ASCII|CHAR(4) UNICODE", "'é'|N'x'", ""},
	{"TEXT|TINYTEXT|TEXT(100)|LONG|LONGTEXT", "NULL", encodings},
	{"BINARY(4)|VARBINARY(9)|CHAR(4) BYTE", "'a'|x'4142'|''", ""},
	{"BLOB|BLOB(70000)|TINYBLOB|LONG VARBINARY|JSON", "NULL", ""},
	{"ENUM('x','y ','it''s')|ENUM('y','x','a,b')|SET('x','y','z')|SET('z','y','x')", "'x'|'y'", "|CHARSET latin1|COLLATE utf8mb4_bin"},
}

const (
	encodings  = "|||CHARSET latin1|CHARACTER SET utf8|COLLATE utf8mb4_bin|BINARY|CHARSET utf8mb4|CHARSET binary|CHARSET utf16"
	tableLevel = "CHARSET latin1|DEFAULT CHARACTER SET = utf8mb4|COLLATE utf8mb4_bin|CHARSET utf8 COLLATE utf8_unicode_ci"
)

func (g Generator) pick(choices string) string { return g.of(strings.Split(choices, "|")) }
func (g Generator) of(choices []string) string { return choices[g.IntN(len(choices))] }

func (g Generator) sometimes(oneIn int, text string) string {
	if g.IntN(oneIn) == 0 {
		return " " + text
	}
	return ""
}

// Statement returns DDL for a table with these columns, which it creates if there
// are none.
func (g Generator) Statement(table string, columns []string) string {
	if len(columns) == 0 {
		if g.IntN(5) == 0 {
			return fmt.Sprintf("CREATE TABLE %s LIKE %s", table, g.of(Tables()))
		}
		return g.create(table)
	}
	switch g.IntN(30) {
	case 0:
		return "DROP TABLE " + table
	case 1:
		return fmt.Sprintf("RENAME TABLE %s TO spare, %s TO %[1]s, spare TO %[2]s", table, g.of(Tables()))
	case 2:
		return fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s %s", g.of(columnNames), table, g.parts(columns))
	case 3:
		return "ALTER DATABASE " + g.pick(tableLevel)
	}
	clauses := make([]string, 1+g.IntN(2)*g.IntN(3))
	for i := range clauses {
		clauses[i] = g.alteration(columns)
	}
	return fmt.Sprintf("ALTER TABLE %s %s", table, strings.Join(clauses, ", "))
}

func (g Generator) create(table string) string {
	var columns, elements []string
	for _, i := range g.Perm(len(columnNames))[:2+g.IntN(5)] {
		columns = append(columns, columnNames[i])
		elements = append(elements, columnNames[i]+" "+g.definition())
	}
	for range g.IntN(3) {
		elements = append(elements, g.index(columns))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)%s", table, strings.Join(elements, ", "), g.sometimes(2, g.pick(tableLevel)))
}

func (g Generator) definition() string {
	kind := kinds[g.IntN(len(kinds))]
	return g.pick(kind.types) + " " + g.pick(kind.attributes) + " " + g.pick("||NULL|NOT NULL|NOT NULL") +
		g.sometimes(2, "DEFAULT "+g.pick(kind.defaults)) + g.sometimes(8, "UNIQUE") + g.sometimes(20, "/*!80023 INVISIBLE */") +
		g.sometimes(8, "COMMENT 'first, not null'")
}

func (g Generator) index(columns []string) string {
	return g.pick("PRIMARY KEY|UNIQUE|UNIQUE|UNIQUE KEY a|CONSTRAINT b UNIQUE|INDEX") + " " + g.parts(columns)
}

func (g Generator) parts(columns []string) string {
	return "(" + g.of(columns) + g.sometimes(6, "(4)") + g.sometimes(3, ", "+g.of(columns)) + ")"
}

func (g Generator) alteration(columns []string) string {
	old, fresh := g.of(columns), g.of(columnNames)
	place := g.pick("||FIRST|AFTER " + g.of(columns) + "|AFTER " + g.of(columns))
	return g.of([]string{
		fmt.Sprintf("ADD %s %s %s", fresh, g.definition(), place),
		fmt.Sprintf("ADD COLUMN %s %s %s", fresh, g.definition(), place),
		fmt.Sprintf("ADD (%s %s)", fresh, g.definition()),
		fmt.Sprintf("MODIFY %s %s %s", old, g.definition(), place),
		fmt.Sprintf("CHANGE %s %s %s %s", old, fresh, g.definition(), place),
		fmt.Sprintf("RENAME COLUMN %s TO %s", old, fresh),
		"DROP " + old,
		"ALTER " + old + " " + g.pick("SET DEFAULT '1'|DROP DEFAULT"),
		"ADD " + g.index(columns),
		"ADD " + g.index(columns),
		g.pick("DROP PRIMARY KEY|DROP INDEX " + old + "|DROP KEY a|RENAME INDEX " + old + " TO " + fresh),
		g.pick(tableLevel + "|CONVERT TO CHARACTER SET utf8mb4|CONVERT TO CHARSET latin1|ENGINE = InnoDB|FORCE"),
	})
}
