package row

import "encoding/binary"

// partialJSON is the only bit that an after image's options can have.
const partialJSON = 1

// ExpandPartial turns the rows of a PARTIAL_UPDATE_ROWS event into ordinary pairs
// of a before and an after image, by applying each JSON column's edits to its
// value before.
func (p *Plan) ExpandPartial(dst, rows []byte) ([]byte, error) {
	if p.layout == nil {
		return dst, p.corrupt("a copy has no partial updates")
	}
	before, after := make([]span, len(p.bounds)), make([]span, len(p.bounds))
	for len(rows) > 0 {
		size := p.split(before, rows)
		if size < 0 {
			return dst, p.cutShort()
		}
		old := rows[:size]
		partial, rest, ok := p.cutPartialBits(rows[size:])
		if !ok {
			return dst, p.corrupt("a partial update has unknown options")
		}
		if size = p.split(after, rest); size < 0 {
			return dst, p.cutShort()
		}
		if dst, ok = p.appendExpanded(append(dst, old...), partial, image{old, before}, image{rest[:size], after}); !ok {
			return dst, p.corrupt("the edits of a partial JSON update do not fit the document")
		}
		rows = rest[size:]
	}
	return dst, nil
}

// image is a row image that has been split.
type image struct {
	data  []byte
	spans []span
}

// cutPartialBits takes off what precedes an after image: options, and maybe a bit
// for each JSON column that says whether it holds edits.
func (p *Plan) cutPartialBits(data []byte) (bitmap, rest []byte, ok bool) {
	options, size := packedInt(data)
	if size == 0 || options&^partialJSON != 0 {
		return nil, nil, false
	}
	if options == 0 {
		return nil, data[size:], true
	}
	columns := 0
	for _, b := range p.bounds {
		if b.json {
			columns++
		}
	}
	end := size + (columns+7)/8
	if end > len(data) {
		return nil, nil, false
	}
	return data[size:end], data[end:], true
}

func (p *Plan) appendExpanded(dst, partial []byte, before, after image) (_ []byte, ok bool) {
	copied, nth := 0, -1
	for _, b := range p.bounds {
		if !b.json {
			continue
		}
		old, edits := before.spans[b.slot], after.spans[b.slot]
		if nth++; len(partial) == 0 || !bitSet(partial, nth) || edits.start < 0 {
			continue
		}
		if old.start < 0 || b.prefix != 4 {
			return dst, false
		}
		dst = append(dst, after.data[copied:edits.start]...)
		start := len(dst)
		if dst, ok = appendEditedJSON(dst, before.data[old.start:old.end], after.data[edits.start:edits.end]); !ok {
			return dst, false
		}
		binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		copied = edits.end
	}
	return append(dst, after.data[copied:]...), true
}
