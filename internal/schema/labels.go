package schema

import (
	"encoding/json"
	"slices"
	"unicode/utf8"
)

// Labels are the members of an ENUM or SET, in UTF-8. In the binary character set
// they may be any bytes.
type Labels []string

// rawLabels is how JSON holds Labels that its strings would damage.
type rawLabels struct {
	Bytes [][]byte `json:"bytes"`
}

// MarshalJSON gives an array of strings if every label is UTF-8.
func (l Labels) MarshalJSON() ([]byte, error) {
	if !slices.ContainsFunc(l, func(label string) bool { return !utf8.ValidString(label) }) {
		return json.Marshal([]string(l))
	}
	var raw rawLabels
	for _, label := range l {
		raw.Bytes = append(raw.Bytes, []byte(label))
	}
	return json.Marshal(raw)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (l *Labels) UnmarshalJSON(data []byte) error {
	if len(data) == 0 || data[0] != '{' {
		return json.Unmarshal(data, (*[]string)(l))
	}
	var raw rawLabels
	err := json.Unmarshal(data, &raw)
	*l = nil
	for _, label := range raw.Bytes {
		*l = append(*l, string(label))
	}
	return err
}
