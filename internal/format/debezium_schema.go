package format

import (
	"strconv"
	"strings"

	"github.com/braidcdc/braid/internal/schema"
)

// connectSchema is a node of a Kafka Connect schema. Keys are hashed to pick a
// partition, so its text must match JsonConverter's byte for byte.
type connectSchema struct {
	Type     string
	Fields   []*connectSchema
	Items    *connectSchema
	Optional bool
	Name     string
	Version  int
	Doc      string
	// Parameters alternates names and values.
	Parameters []string
	// Default is in JSON.
	Default string
	Field   string
}

// logical is a type with a name that tells consumers how to read it.
func logical(typ, name string, parameters ...string) *connectSchema {
	return &connectSchema{Type: typ, Name: name, Version: 1, Parameters: parameters}
}

// wrap is what comes before a payload.
func (s *connectSchema) wrap() string {
	var b strings.Builder
	b.WriteString(`{"schema":`)
	s.write(&b)
	b.WriteString(`,"payload":`)
	return b.String()
}

func (s *connectSchema) write(b *strings.Builder) {
	member := func(name, value string, set bool) {
		if set {
			b.WriteString(`,"` + name + `":` + value)
		}
	}
	b.WriteString(`{"type":"` + s.Type + `"`)
	if s.Type == "struct" {
		b.WriteString(`,"fields":[`)
		for i, field := range s.Fields {
			if i > 0 {
				b.WriteByte(',')
			}
			field.write(b)
		}
		b.WriteByte(']')
	}
	if s.Items != nil {
		b.WriteString(`,"items":`)
		s.Items.write(b)
	}
	member("optional", strconv.FormatBool(s.Optional), true)
	member("name", quote(s.Name), s.Name != "")
	member("version", strconv.Itoa(s.Version), s.Version != 0)
	member("doc", quote(s.Doc), s.Doc != "")
	var parameters []string
	for i := 0; i < len(s.Parameters); i += 2 {
		parameters = append(parameters, quote(s.Parameters[i])+":"+quote(s.Parameters[i+1]))
	}
	member("parameters", "{"+strings.Join(parameters, ",")+"}", len(parameters) > 0)
	member("default", s.Default, s.Default != "")
	member("field", quote(s.Field), s.Field != "")
	b.WriteByte('}')
}

func required(typ, field string) *connectSchema { return &connectSchema{Type: typ, Field: field} }

func optional(typ, field string) *connectSchema {
	return &connectSchema{Type: typ, Optional: true, Field: field}
}

var sourceSchema = &connectSchema{
	Type: "struct", Name: "io.debezium.connector.mysql.Source", Version: 1, Field: "source",
	Fields: []*connectSchema{
		required("string", "version"), required("string", "connector"), required("string", "name"), required("int64", "ts_ms"),
		{
			Type: "string", Optional: true, Name: "io.debezium.data.Enum", Version: 1, Default: `"false"`, Field: "snapshot",
			Parameters: []string{"allowed", "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},
		},
		required("string", "db"), optional("string", "sequence"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
		optional("string", "table"), required("int64", "server_id"), optional("string", "gtid"), required("string", "file"),
		required("int64", "pos"), required("int32", "row"), optional("int64", "thread"), optional("string", "query"),
	},
}

var transactionSchema = &connectSchema{
	Type: "struct", Optional: true, Name: "event.block", Version: 1, Field: "transaction",
	Fields: []*connectSchema{required("string", "id"), required("int64", "total_order"), required("int64", "data_collection_order")},
}

func keySchema(source string, table schema.Name, fields []*connectSchema) *connectSchema {
	return &connectSchema{Type: "struct", Fields: fields, Name: source + "." + table.String() + ".Key"}
}

func envelopeSchema(source string, table schema.Name, columns []*connectSchema) *connectSchema {
	name := source + "." + table.String()
	image := func(field string) *connectSchema {
		return &connectSchema{Type: "struct", Fields: columns, Optional: true, Name: name + ".Value", Field: field}
	}
	return &connectSchema{
		Type: "struct", Name: debeziumTopic(name) + ".Envelope", Version: 2,
		Fields: []*connectSchema{
			image("before"), image("after"), sourceSchema, transactionSchema,
			required("string", "op"), optional("int64", "ts_ms"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
		},
	}
}

// debeziumTopic is the topic that Debezium would give a table of that full name.
func debeziumTopic(name string) string {
	const longest = 249
	topic := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name)
	return topic[:min(len(topic), longest)]
}
