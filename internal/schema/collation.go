package schema

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"
)

// Each line of these has an id and a name, then "default" if it is the default
// of its character set. TestCollationsAreTheServers rewrites them with -update.
var (
	//go:embed collations_mysql.txt
	mysqlCollationList string
	//go:embed collations_mariadb.txt
	mariadbCollationList string

	mysqlCollations   = sync.OnceValue(func() collations { return parseCollations(mysqlCollationList) })
	mariadbCollations = sync.OnceValue(func() collations { return parseCollations(mariadbCollationList) })
)

type collations struct {
	byID      map[uint16]string
	byCharset map[string]string
}

func parseCollations(list string) collations {
	c := collations{map[uint16]string{}, map[string]string{}}
	for line := range strings.Lines(list) {
		fields := strings.Fields(line)
		id, _ := strconv.ParseUint(fields[0], 10, 16)
		c.byID[uint16(id)] = fields[1]
		if len(fields) > 2 {
			c.byCharset[charsetOf(fields[1])] = fields[1]
		}
	}
	return c
}

func collationsOf(mariadb bool) collations {
	if mariadb {
		return mariadbCollations()
	}
	return mysqlCollations()
}

// CollationByID names a collation, and its character set, from the number that
// the binlog holds.
func CollationByID(id uint16, mariadb bool) (collation, charset string, ok bool) {
	collation, ok = collationsOf(mariadb).byID[id]
	return collation, charsetOf(collation), ok
}

func charsetOf(collation string) string {
	charset, _, _ := strings.Cut(collation, "_")
	return charset
}

// modernName spells a character set or collation as MySQL 8.4 does.
func modernName(name string) string {
	name = strings.ToLower(name)
	if charsetOf(name) == "utf8" {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}

// maxCharBytes is the length of a character set's longest character.
func maxCharBytes(charset string) int {
	switch charset {
	case "utf8mb4", "utf16", "utf16le", "utf32", "gb18030":
		return 4
	case "utf8mb3", "ujis", "eucjpms":
		return 3
	case "ucs2", "big5", "sjis", "cp932", "euckr", "gb2312", "gbk":
		return 2
	}
	return 1
}
