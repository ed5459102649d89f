package row

import (
	"encoding/binary"
	"sync"
)

// bound is the extent of a column in a binlog's image: a fixed width, or a
// length of prefix bytes and then that many more.
type bound struct {
	width, prefix uint8
	key, json     bool
}

// span is where a value lies in an image, without its length. NULL starts at -1.
type span struct{ start, end int }

const nullMarker = 0xfb // in the text protocol

// end is where a value ends that begins at data[at]. That may be past the end of data.
func (b bound) end(data []byte, at int) int {
	switch {
	case b.prefix == 0:
		return at + int(b.width)
	case at+4 <= len(data):
		length := uint64(binary.LittleEndian.Uint32(data[at:])) & (1<<(8*b.prefix&63) - 1)
		return at + int(b.prefix) + int(length)
	}
	end := at + int(b.prefix)
	for i := at; i < min(at+int(b.prefix), len(data)); i++ {
		end += int(data[i]) << (8 * uint(i-at))
	}
	return end
}

func (p *Plan) bitmapSize() int { return (len(p.bounds) + 7) / 8 }

func (p *Plan) cutShort() error { return p.corrupt("the image is cut short") }

// Scan finds the size of the first image in data, and appends the raw bytes of
// its key to key. Two images of one plan have equal keys if those bytes are equal.
func (p *Plan) Scan(data, key []byte) (size int, _ []byte, err error) {
	if p.layout == nil {
		return p.scanCopy(data, key)
	}
	at := p.bitmapSize()
	if at > len(data) {
		return 0, key, p.cutShort()
	}
	for i, b := range p.bounds {
		if bitSet(data, i) {
			continue
		}
		end := b.end(data, at)
		if end > len(data) {
			return 0, key, p.cutShort()
		}
		if b.key {
			key = append(key, data[at:end]...)
		}
		at = end
	}
	return at, key, nil
}

func (p *Plan) scanCopy(data, key []byte) (at int, _ []byte, err error) {
	for _, b := range p.bounds {
		_, end := copySpan(data, at)
		if end < 0 {
			return 0, key, p.cutShort()
		}
		if b.key {
			key = append(key, data[at:end]...)
		}
		at = end
	}
	return at, key, nil
}

// copySpan finds the text protocol's value at data[at]. The end is -1 if there is none.
func copySpan(data []byte, at int) (start, end int) {
	if at < len(data) && data[at] == nullMarker {
		return -1, at + 1
	}
	value, rest, ok := cutPacked(data[at:])
	if !ok {
		return -1, -1
	}
	end = len(data) - len(rest)
	return end - len(value), end
}

// split finds every column of the first image in data, and gives the image's
// size, or -1 if data ends before it does.
func (p *Plan) split(spans []span, data []byte) (at int) {
	spans = spans[:len(p.bounds)]
	if p.layout == nil {
		for i := 0; i < len(spans) && at >= 0; i++ {
			spans[i].start, at = copySpan(data, at)
			spans[i].end = at
		}
		return at
	}
	if at = p.bitmapSize(); at > len(data) {
		return -1
	}
	for i, b := range p.bounds {
		if bitSet(data, i) {
			spans[i].start = -1
			continue
		}
		end := b.end(data, at)
		spans[i] = span{at + int(b.prefix), end}
		at = end
	}
	if at > len(data) {
		return -1
	}
	return at
}

// keyReader is what AppendKey needs besides the plan, which is shared.
type keyReader struct {
	decoder
	spans []span
}

var keyReaders = sync.Pool{New: func() any { return new(keyReader) }}

// AppendKey appends the key of the first image in data, in a form that is the
// same for a binlog's plan and a copy's. Masks do not apply to it.
func (p *Plan) AppendKey(dst, data []byte) ([]byte, error) {
	k := keyReaders.Get().(*keyReader)
	defer keyReaders.Put(k)
	defer k.release()
	if len(k.spans) < len(p.bounds) {
		k.spans = make([]span, len(p.bounds))
	}
	if p.split(k.spans, data) < 0 {
		return dst, p.cutShort()
	}
	for i, b := range p.bounds {
		if s := k.spans[i]; b.key && s.start >= 0 {
			start, ok := len(dst), true
			if dst, ok = k.appendKeyPart(dst, &p.columns[i], data[s.start:s.end]); !ok {
				return dst, p.corruptValue(&p.columns[i])
			}
			dst = binary.BigEndian.AppendUint32(dst, uint32(len(dst)-start))
		}
	}
	return dst, nil
}

func (d *decoder) appendKeyPart(dst []byte, c *column, cell []byte) (_ []byte, ok bool) {
	if c.codec == textCodec && !c.compressed {
		return append(dst, cell...), true // two keys can convert to the same UTF-8
	}
	var v Value
	if !d.decode(&v, c, cell) {
		return dst, false
	}
	return v.AppendText(dst), true
}
