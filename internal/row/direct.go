package row

import "github.com/braidcdc/braid/internal/row/literal"

// AppendJSON appends a field of the loaded image as the json format writes it. It
// does what Value and then Value.appendJSON would, but takes the common types from
// the image straight to dst.
func (r *Reader) AppendJSON(dst []byte, field int) ([]byte, error) {
	s, c := r.spans[field], &r.plan.columns[field]
	if s.start < 0 {
		return append(dst, "null"...), nil
	}
	var ok bool
	cell, v := r.image[s.start:s.end], &r.value
	switch c.direct {
	case intCodec:
		return literal.AppendInt(dst, signed(cell)), nil
	case uintCodec:
		return literal.AppendUint(dst, littleEndian(cell)), nil
	case textCodec:
		return literal.AppendString(dst, c.trim(cell)), nil
	case jsonCodec:
		dst, ok = appendBinaryJSON(dst, cell, c.mysql57)
	case decimalCodec:
		dst, ok = appendDecimal(append(dst, '"'), cell, int(c.precision), int(c.scale))
		dst = append(dst, '"')
	case dateTimeCodec, timestampCodec:
		if ok = c.clock(&v.Clock, cell); ok {
			if dst = v.Clock.AppendDateTime(append(dst, '"'), 'T'); c.kind == Timestamp {
				dst = append(dst, 'Z')
			}
			dst = append(dst, '"')
		}
	default:
		if ok = r.decode(v, c, cell); ok {
			if c.hashed {
				r.hash(v)
			}
			dst = v.appendJSON(dst)
		}
	}
	if !ok {
		return dst, r.plan.corruptValue(c)
	}
	return dst, nil
}

func (v *Value) appendJSON(dst []byte) []byte {
	switch v.Kind {
	case Float64:
		return literal.Plain.Append(dst, v.Float(), 64)
	case Int, Uint, Float32, Vector:
		return v.AppendText(dst)
	case Text:
		return literal.AppendString(dst, v.Bytes)
	case JSON:
		return append(literal.Grow(dst, len(v.Bytes)), v.Bytes...)
	case Binary:
		return literal.AppendBase64(dst, v.Bytes)
	case Geometry:
		dst = literal.AppendUint(append(dst, `{"srid":`...), uint64(v.SRID()))
		return append(literal.AppendBase64(append(dst, `,"wkb":`...), v.WKB()), '}')
	default:
		return append(v.AppendText(append(dst, '"')), '"')
	}
}
