package row

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
)

// pathLeg is one step of a JSON path: to an object's member, or an array's element.
type pathLeg struct {
	member  bool
	key     []byte
	index   int
	fromEnd bool
}

// parsePath reads a path as the server prints it: $.name."any name"[2][last-1].
func parsePath(path []byte) (legs []pathLeg, ok bool) {
	path, ok = bytes.CutPrefix(path, []byte("$"))
	for ok && len(path) > 0 {
		var leg pathLeg
		switch {
		case path[0] == '[':
			leg, path, ok = cutElement(path[1:])
		case bytes.HasPrefix(path, []byte(`."`)):
			leg, path, ok = cutQuotedMember(path[1:])
		case path[0] == '.':
			end := 1 + bytes.IndexAny(path[1:], ".[")
			if end == 0 {
				end = len(path)
			}
			leg, path = pathLeg{member: true, key: path[1:end]}, path[end:]
		default:
			ok = false
		}
		legs = append(legs, leg)
		ok = ok && len(legs) <= jsonDepth && len(leg.key) <= math.MaxUint16
	}
	return legs, ok
}

func cutElement(path []byte) (leg pathLeg, rest []byte, ok bool) {
	index, rest, ok := bytes.Cut(path, []byte("]"))
	if string(index) == "last" {
		return pathLeg{fromEnd: true}, rest, ok
	}
	index, leg.fromEnd = bytes.CutPrefix(index, []byte("last-"))
	n, err := strconv.ParseUint(string(index), 10, 32)
	leg.index = int(n)
	return leg, rest, ok && err == nil
}

func cutQuotedMember(path []byte) (leg pathLeg, rest []byte, ok bool) {
	for i := 1; i < len(path); i++ {
		switch path[i] {
		case '\\':
			i++
		case '"':
			var key string
			err := json.Unmarshal(path[:i+1], &key)
			return pathLeg{member: true, key: []byte(key)}, path[i+1:], err == nil
		}
	}
	return leg, nil, false
}
