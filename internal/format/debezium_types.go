package format

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/braidcdc/braid/internal/row"
	"github.com/braidcdc/braid/internal/row/literal"
	"github.com/braidcdc/braid/internal/schema"
)

// valueAppender appends a value that is not NULL.
type valueAppender func(dst []byte, v *row.Value) []byte

// debeziumField is how one column is declared and written.
type debeziumField struct {
	kind   row.Kind
	schema *connectSchema
	append valueAppender
}

// warning logs that a column's value did not fit its type.
type warning func(message string)

func (d *debezium) field(table schema.Name, c *schema.Column) *debeziumField {
	f := &debeziumField{kind: row.KindOf(c)}
	warned := false
	warn := func(message string) {
		if warned {
			return
		}
		warned = true
		if _, again := d.warned.LoadOrStore([2]any{table, c.Name}, nil); !again {
			d.log.Warn(message, "table", table.String(), "column", c.Name)
		}
	}
	switch f.kind {
	case row.Int, row.Uint:
		f.schema, f.append = d.integer(c, warn)
	case row.Date, row.DateTime, row.Timestamp, row.Time:
		f.schema, f.append = d.temporal(c, f.kind, warn)
	case row.Decimal:
		f.schema, f.append = d.decimal(c)
	case row.Geometry:
		f.schema, f.append = debeziumGeometry(c)
	default:
		f.schema, f.append = debeziumOther(c, f.kind)
	}
	f.schema.Optional = f.schema.Optional || c.Nullable
	f.schema.Field = c.Name
	if v, ok := row.DefaultOf(c); ok {
		f.schema.Default = string(f.append(nil, &v))
	} else if isCurrentTimestamp(c) {
		f.schema.Default = string(f.append(nil, epoch(c)))
	}
	if f.schema.Default == "null" { // a zero date
		f.schema.Default = ""
	}
	return f
}

func appendText(dst []byte, v *row.Value) []byte { return v.AppendText(dst) }

func appendQuoted(dst []byte, v *row.Value) []byte { return literal.AppendString(dst, v.Bytes) }

func (d *debezium) integer(c *schema.Column, warn warning) (*connectSchema, valueAppender) {
	switch {
	case c.Type == schema.Bit:
		return debeziumBits(c.Length)
	case c.Type == schema.Year:
		return logical("int32", "io.debezium.time.Year"), appendText
	case c.Type == schema.TinyInt, c.Type == schema.SmallInt && !c.Unsigned:
		return &connectSchema{Type: "int16"}, appendText
	case c.Type == schema.SmallInt, c.Type == schema.MediumInt, c.Type == schema.Int && !c.Unsigned:
		return &connectSchema{Type: "int32"}, appendText
	case c.Type == schema.Int, !c.Unsigned:
		return &connectSchema{Type: "int64"}, appendText
	case d.preciseUnsigned:
		return decimalSchema(20, 0), func(dst []byte, v *row.Value) []byte {
			var digits [32]byte
			return appendUnscaled(dst, strconv.AppendUint(digits[:0], v.Uint(), 10))
		}
	default:
		return &connectSchema{Type: "int64"}, func(dst []byte, v *row.Value) []byte {
			if v.Int() < 0 {
				warn("a BIGINT UNSIGNED above 2^63-1 is written as a negative number; " +
					"to keep it, set --format-option bigint.unsigned.handling.mode=precise")
			}
			return literal.AppendInt(dst, v.Int())
		}
	}
}

func debeziumBits(length int) (*connectSchema, valueAppender) {
	if length == 1 {
		return &connectSchema{Type: "boolean"}, func(dst []byte, v *row.Value) []byte {
			return strconv.AppendBool(dst, v.Uint() != 0)
		}
	}
	return logical("bytes", "io.debezium.data.Bits", "length", strconv.Itoa(length)), func(dst []byte, v *row.Value) []byte {
		var b [8]byte
		binary.LittleEndian.PutUint64(b[:], v.Uint())
		return literal.AppendBase64(dst, b[:min((length+7)/8, 8)])
	}
}

func decimalSchema(precision, scale int) *connectSchema {
	return logical("bytes", "org.apache.kafka.connect.data.Decimal",
		"scale", strconv.Itoa(scale), "connect.decimal.precision", strconv.Itoa(precision))
}

func (d *debezium) decimal(c *schema.Column) (*connectSchema, valueAppender) {
	switch d.decimals {
	case "string":
		return &connectSchema{Type: "string"}, appendQuoted
	case "double":
		return &connectSchema{Type: "double"}, func(dst []byte, v *row.Value) []byte {
			f, _ := strconv.ParseFloat(string(v.Bytes), 64) // the digits were checked
			return literal.Java.Append(dst, f, 64)
		}
	default:
		return decimalSchema(c.Length, c.Scale), func(dst []byte, v *row.Value) []byte { return appendUnscaled(dst, v.Bytes) }
	}
}

// appendUnscaled appends a decimal, without its point, as the shortest big-endian
// two's complement.
func appendUnscaled(dst, text []byte) []byte {
	var words [5]uint64 // the lowest first; enough for 96 digits
	used := 1
	for _, digit := range text {
		if digit < '0' {
			continue
		}
		carry := uint64(digit - '0')
		for i := range words[:used] {
			high, low := bits.Mul64(words[i], 10)
			words[i], carry = bits.Add64(low, carry, 0)
			carry += high
		}
		if carry != 0 {
			words[used], used = carry, used+1
		}
	}
	var whole [8 * len(words)]byte
	borrow := uint64(0)
	for i, word := range words {
		if text[0] == '-' {
			word, borrow = bits.Sub64(0, word, borrow)
		}
		binary.BigEndian.PutUint64(whole[len(whole)-8*(i+1):], word)
	}
	b := whole[max(len(whole)-8*used-1, 0):]
	for len(b) > 1 && b[0] == byte(int8(b[1])>>7) {
		b = b[1:]
	}
	return literal.AppendBase64(dst, b)
}

func debeziumGeometry(c *schema.Column) (*connectSchema, valueAppender) {
	if c.Type != schema.Point {
		s := logical("struct", "io.debezium.data.geometry.Geometry")
		s.Optional, s.Doc, s.Fields = true, "Geometry", []*connectSchema{required("bytes", "wkb"), optional("int32", "srid")}
		return s, func(dst []byte, v *row.Value) []byte { return appendShape(append(dst, '{'), v) }
	}
	s := logical("struct", "io.debezium.data.geometry.Point")
	s.Doc = "Geometry (POINT)"
	s.Fields = []*connectSchema{required("double", "x"), required("double", "y"), optional("bytes", "wkb"), optional("int32", "srid")}
	return s, func(dst []byte, v *row.Value) []byte {
		dst = appendCoordinate(append(dst, `{"x":`...), v.WKB(), 0)
		dst = appendCoordinate(append(dst, `,"y":`...), v.WKB(), 1)
		return appendShape(append(dst, ','), v)
	}
}

func appendShape(dst []byte, v *row.Value) []byte {
	dst = literal.AppendBase64(append(dst, `"wkb":`...), v.WKB())
	if v.SRID() == 0 {
		return append(dst, `,"srid":null}`...)
	}
	return append(literal.AppendInt(append(dst, `,"srid":`...), int64(int32(v.SRID()))), '}')
}

// appendCoordinate reads a point's WKB: its byte order, its type and two doubles.
func appendCoordinate(dst, wkb []byte, axis int) []byte {
	f := math.NaN()
	if len(wkb) == 21 {
		word := binary.LittleEndian.Uint64(wkb[5+8*axis:])
		if wkb[0] == 0 {
			word = bits.ReverseBytes64(word)
		}
		f = math.Float64frombits(word)
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(dst, `"NaN"`...)
	}
	return literal.Java.Append(dst, f, 64)
}

func debeziumOther(c *schema.Column, kind row.Kind) (*connectSchema, valueAppender) {
	switch kind {
	case row.Float32:
		s := &connectSchema{Type: "float"}
		if c.Length > 0 {
			s.Type = "double"
		}
		return s, func(dst []byte, v *row.Value) []byte { return literal.Java.Append(dst, v.Float(), 32) }
	case row.Float64:
		return &connectSchema{Type: "double"}, func(dst []byte, v *row.Value) []byte { return literal.Java.Append(dst, v.Float(), 64) }
	case row.Binary:
		return &connectSchema{Type: "bytes"}, func(dst []byte, v *row.Value) []byte { return literal.AppendBase64(dst, v.Bytes) }
	case row.JSON:
		return logical("string", "io.debezium.data.Json"), appendQuoted
	case row.Vector:
		s := logical("array", "io.debezium.data.FloatVector")
		s.Items = &connectSchema{Type: "float"}
		return s, func(dst []byte, v *row.Value) []byte { return v.AppendVector(dst, &literal.Java) }
	default:
		return textSchema(c), appendQuoted
	}
}

func textSchema(c *schema.Column) *connectSchema {
	name := map[schema.Type]string{schema.Enum: "io.debezium.data.Enum", schema.Set: "io.debezium.data.EnumSet"}[c.Type]
	if name == "" || c.Mask == schema.Hashed {
		return &connectSchema{Type: "string"}
	}
	allowed := make([]string, len(c.Labels))
	for i, label := range c.Labels {
		allowed[i] = strings.ReplaceAll(label, ",", `\,`)
	}
	return logical("string", name, "allowed", strings.Join(allowed, ","))
}
