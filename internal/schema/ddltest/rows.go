package ddltest

import (
	"fmt"
	"strings"
)

// Column is a column's quoted name, and its type as DATA_TYPE spells it.
type Column struct{ Name, Type string }

// value leans to what a wrong definition would misread: high bits, letters
// outside ASCII and members by number.
func (g Generator) value(dataType string) string {
	switch {
	case g.IntN(10) == 0:
		return g.pick("NULL|DEFAULT")
	case strings.HasSuffix(dataType, "int"), dataType == "bit":
		return fmt.Sprint(g.Int64() >> g.IntN(64) * int64(1-2*g.IntN(2)))
	case dataType == "decimal", dataType == "float", dataType == "double":
		return fmt.Sprint(float64(g.IntN(4000)-2000) / 4)
	case dataType == "enum", dataType == "set", dataType == "year":
		return fmt.Sprint(1 + g.IntN(3))
	case dataType == "time":
		return fmt.Sprintf("'%d:%d:01.25'", g.IntN(200)-100, g.IntN(60))
	case strings.Contains(dataType, "date"), dataType == "timestamp":
		return fmt.Sprintf("'%d-03-04 05:%d:07.125'", 1980+g.IntN(50), g.IntN(60))
	}
	// This is also valid JSON.
	return fmt.Sprintf(`'"%s%d"'`, g.pick("é|ü€|я|中|x"), g.IntN(100))
}

// Write returns a statement that changes the rows of a table with these columns.
func (g Generator) Write(table string, columns []Column) string {
	assignments := make([]string, len(columns))
	for i, column := range columns {
		assignments[i] = column.Name + " = " + g.value(column.Type)
	}
	switch g.IntN(6) {
	case 0:
		return fmt.Sprintf("DELETE FROM %s LIMIT 1", table)
	case 1, 2:
		return fmt.Sprintf("UPDATE IGNORE %s SET %s LIMIT 2", table, g.of(assignments))
	}
	return fmt.Sprintf("REPLACE %s SET %s", table, strings.Join(assignments, ", "))
}
