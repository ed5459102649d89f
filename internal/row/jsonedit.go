package row

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/braidcdc/braid/internal/row/literal"
)

// The operations of a partial JSON update.
const (
	editReplace = iota
	editInsert
	editRemove
)

// jsonNode is a value of a document under edit. Only the containers on an edit's
// path are opened; all else is copied as it is.
type jsonNode struct {
	key []byte
	// data is the stored value, until it is opened into children.
	data     []byte
	children []jsonNode
	typ      byte
	opened   bool
}

// appendEditedJSON appends the binary document that a list of edits makes of doc.
func appendEditedJSON(dst, doc, edits []byte) (_ []byte, ok bool) {
	if len(edits) == 0 {
		return append(dst, doc...), true
	}
	root, ok := parseJSON(doc)
	for ok && len(edits) > 0 {
		edits, ok = root.applyFirst(edits)
	}
	if !ok {
		return dst, false
	}
	return root.append(append(literal.Grow(dst, len(doc)), root.storedType())), true
}

func parseJSON(doc []byte) (jsonNode, bool) {
	if len(doc) == 0 {
		return jsonNode{typ: jsonLiteral, data: []byte{0}}, true
	}
	return newJSONNode(doc[0], doc[1:])
}

// newJSONNode makes a node of the value that data begins with.
func newJSONNode(typ byte, data []byte) (_ jsonNode, ok bool) {
	size := int(jsonWidths[typ])
	switch {
	case typ <= jsonLargeArray:
		var c container
		ok = c.open(typ, data)
		size = len(c.data)
	case typ == jsonString:
		_, size, ok = cutSized(data)
	case typ == jsonOpaque && len(data) > 0:
		_, size, ok = cutSized(data[1:])
		size++
	default:
		ok = size > 0 && size <= len(data)
	}
	if !ok {
		return jsonNode{}, false
	}
	return jsonNode{typ: typ, data: data[:size]}, true
}

func (n *jsonNode) open() bool {
	if n.opened {
		return true
	}
	var c container
	if n.typ > jsonLargeArray || !c.open(n.typ, n.data) {
		return false
	}
	n.opened, n.children = true, make([]jsonNode, c.count, c.count+1)
	total := 0
	for i := range n.children {
		child, ok := newJSONNode(c.value(i))
		if ok && isObject(n.typ) {
			child.key, ok = c.key(i)
		}
		// Children that overlap would multiply when they are written back.
		if total += len(child.key) + len(child.data); !ok || total > len(n.data) {
			return false
		}
		n.children[i] = child
	}
	return true
}

// applyFirst applies one edit: an operation, a path and, but for a removal, a value.
func (n *jsonNode) applyFirst(edits []byte) (rest []byte, ok bool) {
	operation := edits[0]
	path, rest, ok := CutPacked(edits[1:])
	if !ok || operation > editRemove {
		return nil, false
	}
	var value jsonNode
	if operation != editRemove {
		var doc []byte
		if doc, rest, ok = CutPacked(rest); !ok {
			return nil, false
		}
		if value, ok = parseJSON(doc); !ok {
			return nil, false
		}
	}
	legs, ok := parsePath(path)
	return rest, ok && n.apply(operation, legs, value)
}

func (n *jsonNode) apply(operation byte, legs []pathLeg, value jsonNode) bool {
	if len(legs) == 0 {
		value.key = n.key
		*n = value
		return operation == editReplace
	}
	leg, isArray := legs[0], n.typ == jsonSmallArray || n.typ == jsonLargeArray
	if !leg.member && !isArray {
		// To a path, any other value is an array that holds only itself.
		return leg.index == 0 && n.apply(operation, legs[1:], value)
	}
	if leg.member == isArray || !n.open() {
		return false
	}
	at, found := n.find(leg)
	switch {
	case len(legs) > 1 || operation == editReplace:
		return found && n.children[at].apply(operation, legs[1:], value)
	case operation == editRemove:
		if found {
			n.children = slices.Delete(n.children, at, at+1)
		}
		return found
	case leg.member && found:
		return false
	default:
		value.key = leg.key
		n.children = slices.Insert(n.children, at, value)
		return true
	}
}

// find gives the place of a child, or the place where it would be inserted.
func (n *jsonNode) find(leg pathLeg) (at int, found bool) {
	if leg.member {
		return slices.BinarySearchFunc(n.children, leg.key, func(child jsonNode, key []byte) int {
			return cmp.Or(cmp.Compare(len(child.key), len(key)), bytes.Compare(child.key, key))
		})
	}
	if at = leg.index; leg.fromEnd {
		at = len(n.children) - 1 - at
	}
	return min(max(at, 0), len(n.children)), at >= 0 && at < len(n.children)
}

// storedType makes every opened container large, which suits any size.
func (n *jsonNode) storedType() byte {
	if n.opened {
		return n.typ | 1
	}
	return n.typ
}

func (n *jsonNode) append(dst []byte) []byte {
	if !n.opened {
		return append(dst, n.data...)
	}
	start, keys, values := len(dst), 8, 8
	if isObject(n.typ) {
		values += 6 * len(n.children)
	}
	dst = append(dst, make([]byte, values+5*len(n.children))...)
	put := func(at, word int) { binary.LittleEndian.PutUint32(dst[start+at:], uint32(word)) }
	for i := range n.children {
		child := &n.children[i]
		if isObject(n.typ) {
			put(keys+6*i, len(dst)-start)
			binary.LittleEndian.PutUint16(dst[start+keys+6*i+4:], uint16(len(child.key)))
			dst = append(dst, child.key...)
		}
		entry := values + 5*i
		dst[start+entry] = child.storedType()
		if width := jsonWidths[child.typ]; width > 0 && width <= 4 {
			copy(dst[start+entry+1:], child.data)
			continue
		}
		put(entry+1, len(dst)-start)
		dst = child.append(dst)
	}
	put(0, len(n.children))
	put(4, len(dst)-start)
	return dst
}
