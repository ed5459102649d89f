package ddl

import "strings"

// alias is another spelling of a type.
type alias struct {
	pattern, means string
	// national marks a type in the national character set, and sized one that
	// means this only with a length.
	national, sized bool
	// mode is the sql_mode that it needs, if any.
	mode uint64
}

// aliases has the longer of two patterns that begin alike first.
var aliases = []alias{
	{pattern: "REAL", means: "float", mode: modeRealAsFloat},
	{pattern: "TIMESTAMP", means: "datetime", mode: modeMaxDB},
	{pattern: "INT1|BOOL|BOOLEAN", means: "tinyint"},
	{pattern: "INT2", means: "smallint"},
	{pattern: "INT3|MIDDLEINT", means: "mediumint"},
	{pattern: "INT4|INTEGER", means: "int"},
	{pattern: "INT8", means: "bigint"},
	{pattern: "DEC|FIXED|NUMERIC", means: "decimal"},
	{pattern: "FLOAT4", means: "float"},
	{pattern: "DOUBLE|FLOAT8|REAL [PRECISION]", means: "double"},
	{pattern: "SQL_TSI_YEAR", means: "year"},
	{pattern: "NATIONAL CHAR|CHARACTER VARYING", means: "varchar", national: true},
	{pattern: "NATIONAL|NCHAR VARCHAR|VARCHARACTER|VARYING", means: "varchar", national: true},
	{pattern: "NVARCHAR", means: "varchar", national: true},
	{pattern: "NATIONAL CHAR|CHARACTER", means: "char", national: true},
	{pattern: "NCHAR", means: "char", national: true},
	{pattern: "CHAR|CHARACTER VARYING", means: "varchar"},
	{pattern: "VARCHARACTER|VARCHAR2", means: "varchar"},
	{pattern: "CHARACTER", means: "char"},
	{pattern: "LONG VARBINARY", means: "mediumblob"},
	{pattern: "LONG CHAR|CHARACTER VARYING", means: "mediumtext"},
	{pattern: "LONG [VARCHAR|VARCHARACTER]", means: "mediumtext"},
	{pattern: "GEOMCOLLECTION", means: "geometrycollection"},
	{pattern: "RAW", means: "varbinary"},
	{pattern: "CLOB", means: "longtext"},
	{pattern: "NUMBER", means: "decimal", sized: true},
	{pattern: "NUMBER", means: "double"},
}

// typeName takes a type's name, and returns it as information_schema spells it.
func (c *cursor) typeName() (name string, national bool) {
	oracle, mode := c.MariaDB && c.has(modeOracle), c.SQLMode
	if c.accept("mariadb_schema .") {
		oracle, mode = false, mode&^modeMaxDB
	}
	switch oracle = c.accept("oracle_schema .") || oracle; {
	case oracle && c.accept("DATE"):
		return "datetime", false
	case oracle && !c.sees("BLOB (") && c.accept("BLOB"):
		return "longblob", false
	}
	for _, a := range aliases {
		if (a.mode == 0 || mode&a.mode != 0) && (!a.sized || c.sees("? (")) && c.accept(a.pattern) {
			return a.means, a.national
		}
	}
	return strings.ToLower(c.name()), false
}

// standIn is what Vitess is shown for a type, since it lacks MariaDB's, and
// labels are kept from it.
func standIn(name string) string {
	switch name {
	case "uuid", "inet4", "inet6":
		return "binary"
	case "enum", "set":
		return "char"
	}
	return plain(token{kind: wordToken, text: name})
}
