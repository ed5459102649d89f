package schema

// Name identifies a table on one server.
type Name struct {
	DB    string `json:"db"`
	Table string `json:"table"`
}

func (n Name) String() string { return n.DB + "." + n.Table }

// Table is one version of a table's definition. It is never changed once it is
// in a Catalog, so the pointer identifies the version.
type Table struct {
	Name
	// Columns are in the order of the binlog's row images, hidden ones too.
	Columns []Column `json:"columns"`
	// Key indexes Columns: the primary key, else the first unique key whose
	// columns are all NOT NULL. It is empty for a keyless table.
	Key []int `json:"key,omitempty"`
	// Collation is the default for columns that are added later.
	Collation string `json:"collation,omitempty"`
}

// Column is one column of a Table.
type Column struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Unsigned bool   `json:"unsigned,omitempty"`
	Nullable bool   `json:"nullable,omitempty"`
	// Length counts the characters of CHAR and VARCHAR, the bytes of BINARY
	// and VARBINARY, the bits of BIT, the digits of DECIMAL, the M of
	// FLOAT(M,D) and the dimensions of VECTOR.
	Length int `json:"length,omitempty"`
	// Scale counts the digits after the point of DECIMAL, FLOAT(M,D), TIME,
	// DATETIME and TIMESTAMP.
	Scale int `json:"scale,omitempty"`
	// Charset and Collation are set for text, ENUM and SET, by the names of
	// MySQL 8.4: utf8mb3, never utf8.
	Charset   string `json:"charset,omitempty"`
	Collation string `json:"collation,omitempty"`
	// Labels are the members of an ENUM or SET, in UTF-8.
	Labels []string `json:"labels,omitempty"`
	// Default is nil if there is none, or if it is NULL.
	Default       *Default `json:"default,omitempty"`
	AutoIncrement bool     `json:"auto_increment,omitempty"`
	Generated     bool     `json:"generated,omitempty"`
	Invisible     bool     `json:"invisible,omitempty"`
	// Hidden marks a helper column of the server, which no event shows.
	Hidden bool `json:"hidden,omitempty"`
	Mask   Mask `json:"mask,omitempty"`
}

// Default is a column's DEFAULT clause.
type Default struct {
	// Value is a constant as SELECT would return it: text in UTF-8, binary as
	// it is, BIT as a decimal number, TIMESTAMP in UTC. For an Expression it
	// is the SQL text.
	Value      []byte `json:"value"`
	Expression bool   `json:"expression,omitempty"`
}

// Mask says what becomes of a column's values on the way out.
type Mask string

// The masks.
const (
	Plain   Mask = ""
	Dropped Mask = "drop"
	Hashed  Mask = "hash"
)

// Shown reports whether the column appears in events.
func (c *Column) Shown() bool { return !c.Hidden && c.Mask != Dropped }

// Type is a column's type, spelled as information_schema's DATA_TYPE.
type Type string

// The column types.
const (
	TinyInt   Type = "tinyint"
	SmallInt  Type = "smallint"
	MediumInt Type = "mediumint"
	Int       Type = "int"
	BigInt    Type = "bigint"
	Year      Type = "year"
	Bit       Type = "bit"
	Decimal   Type = "decimal"
	Float     Type = "float"
	Double    Type = "double"

	Date      Type = "date"
	DateTime  Type = "datetime"
	Timestamp Type = "timestamp"
	Time      Type = "time"

	Char       Type = "char"
	VarChar    Type = "varchar"
	TinyText   Type = "tinytext"
	Text       Type = "text"
	MediumText Type = "mediumtext"
	LongText   Type = "longtext"
	Binary     Type = "binary"
	VarBinary  Type = "varbinary"
	TinyBlob   Type = "tinyblob"
	Blob       Type = "blob"
	MediumBlob Type = "mediumblob"
	LongBlob   Type = "longblob"

	Enum   Type = "enum"
	Set    Type = "set"
	JSON   Type = "json"
	Vector Type = "vector"
	UUID   Type = "uuid"
	Inet4  Type = "inet4"
	Inet6  Type = "inet6"

	Geometry           Type = "geometry"
	Point              Type = "point"
	LineString         Type = "linestring"
	Polygon            Type = "polygon"
	MultiPoint         Type = "multipoint"
	MultiLineString    Type = "multilinestring"
	MultiPolygon       Type = "multipolygon"
	GeometryCollection Type = "geometrycollection"
)
