package format

import (
	"math"
	"regexp"

	"github.com/braidcdc/braid/internal/row"
	"github.com/braidcdc/braid/internal/row/literal"
	"github.com/braidcdc/braid/internal/schema"
)

const (
	debeziumTime = "io.debezium.time."
	connectTime  = "org.apache.kafka.connect.data."
)

var currentTimestamp = regexp.MustCompile(`(?i)^\(?(current_timestamp|now|localtime|localtimestamp)(\(\d?\))?\)?$`)

func isCurrentTimestamp(c *schema.Column) bool {
	kind := row.KindOf(c)
	return (kind == row.DateTime || kind == row.Timestamp) &&
		c.Default != nil && c.Default.Expression && currentTimestamp.Match(c.Default.Value)
}

func epoch(c *schema.Column) *row.Value {
	return &row.Value{Kind: row.KindOf(c), Clock: row.Clock{Year: 1970, Month: 1, Day: 1, Scale: uint8(c.Scale)}}
}

// temporal adds the rule for a date that is not in the calendar: it is NULL, or
// where that cannot be, the column's default or else the epoch.
func (d *debezium) temporal(c *schema.Column, kind row.Kind, warn warning) (*connectSchema, valueAppender) {
	s, appendReal := d.clock(c, kind, warn)
	if kind == row.Time {
		return s, appendReal
	}
	substitute := []byte("null")
	if !c.Nullable {
		v, ok := row.DefaultOf(c)
		if !ok || !v.Clock.IsRealDate() {
			v = *epoch(c)
		}
		substitute = appendReal(nil, &v)
	}
	return s, func(dst []byte, v *row.Value) []byte {
		if !v.Clock.IsRealDate() {
			return append(dst, substitute...)
		}
		return appendReal(dst, v)
	}
}

func (d *debezium) clock(c *schema.Column, kind row.Kind, warn warning) (*connectSchema, valueAppender) {
	if kind == row.Timestamp {
		return logical("string", debeziumTime+"ZonedTimestamp"), func(dst []byte, v *row.Value) []byte {
			return append(v.AppendText(append(dst, '"')), '"')
		}
	}
	name := map[row.Kind]string{row.Date: "Date", row.Time: "Time", row.DateTime: "Timestamp"}[kind]
	switch {
	case d.times == "isostring":
		return logical("string", debeziumTime+"Iso"+name), appendISO
	case d.times == "connect" && kind == row.Date:
		return logical("int32", connectTime+name), appendDays
	case kind == row.Date:
		return logical("int32", debeziumTime+name), appendDays
	case d.times == "connect" && kind == row.Time:
		return logical("int32", connectTime+name), func(dst []byte, v *row.Value) []byte {
			return literal.AppendInt(dst, clamp(v.Clock.Micros()/1000, math.MaxInt32, warn))
		}
	case d.times == "connect":
		return logical("int64", connectTime+name), appendMillis
	case d.times == "nanoseconds":
		return logical("int64", debeziumTime+"Nano"+name), func(dst []byte, v *row.Value) []byte {
			return literal.AppendInt(dst, 1000*clamp(micros(v), math.MaxInt64/1000, warn))
		}
	case d.times == "microseconds" || kind == row.Time || c.Scale > 3:
		return logical("int64", debeziumTime+"Micro"+name), func(dst []byte, v *row.Value) []byte {
			return literal.AppendInt(dst, micros(v))
		}
	default:
		return logical("int64", debeziumTime+name), appendMillis
	}
}

func clamp(n, limit int64, warn warning) int64 {
	if n < -limit || n > limit {
		warn("a value does not fit the type that time.precision.mode gives it, and is written as the nearest that does; " +
			"to keep it, use another mode")
	}
	return min(max(n, -limit), limit)
}

// micros is the length of a Time, or a DateTime counted from 1970.
func micros(v *row.Value) int64 {
	if v.Kind == row.Time {
		return v.Clock.Micros()
	}
	return v.Clock.Days()*86400e6 + v.Clock.Micros()
}

func appendDays(dst []byte, v *row.Value) []byte { return literal.AppendInt(dst, v.Clock.Days()) }

func appendMillis(dst []byte, v *row.Value) []byte {
	return literal.AppendInt(dst, v.Clock.Days()*86400e3+v.Clock.Micros()/1000)
}

// appendISO writes no more decimals than the value needs, as Java does.
func appendISO(dst []byte, v *row.Value) []byte {
	short := row.Value{Kind: v.Kind, Clock: v.Clock}
	short.Clock.Scale = 6
	for n := v.Clock.Micro; n%10 == 0 && short.Clock.Scale > 0; n /= 10 {
		short.Clock.Scale--
	}
	return append(short.AppendText(append(dst, '"')), `Z"`...)
}
