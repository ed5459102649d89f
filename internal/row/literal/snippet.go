package literal

// Snippet is a text that is appended again and again. A short one is stored as two
// whole blocks, which is faster than the call that append makes.
type Snippet struct {
	first, second [block]byte
	text          string
}

// NewSnippet prepares text.
func NewSnippet(text string) (s Snippet) {
	s.text = text
	copy(s.second[:], text[copy(s.first[:], text):])
	return s
}

// Append appends the text.
func (s *Snippet) Append(dst []byte) []byte {
	room := dst[len(dst):cap(dst)]
	if len(room) < 2*block || len(s.text) > 2*block {
		return append(dst, s.text...)
	}
	*(*[block]byte)(room), *(*[block]byte)(room[block:]) = s.first, s.second
	return dst[:len(dst)+len(s.text)]
}
