package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/braidcdc/braid/internal/fault"
)

const maxFileBytes = 1 << 20

// file is a config file whose variables are not yet expanded.
type file struct {
	path    string
	entries map[string]entry
}

// entry is the value of one key. A mapping is held as KEY=VALUE items.
type entry struct {
	line   int
	values []string
}

func readFile(path string, keys []string) (*file, error) {
	data, err := readAtMost(path, maxFileBytes+1)
	if err != nil {
		return nil, fault.Usage("cannot read the config file: %w: check the path and its permissions", err)
	}
	if len(data) > maxFileBytes {
		return nil, fault.Usage("%s is over 1 MiB, too large for a config file: check the path, or use globs for long lists", path)
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, fault.Usage("%s:%w", path, err)
	}
	entries, err := parseYAML(text, keys)
	if err != nil {
		return nil, fault.Usage("%s:%w", path, err)
	}
	return &file{path, entries}, nil
}

func readAtMost(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText undoes what editors on other systems do to a text file. Like
// parseYAML's, its errors begin with a line number.
func decodeText(data []byte) (string, error) {
	if order, ok := utf16Order(data); ok {
		var err error
		if data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err != nil {
			return "", errors.New("1: this is damaged UTF-16: save the file as UTF-8")
		}
	}
	text := lineEnds.Replace(strings.TrimLeft(string(data), "\ufeff"))
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("%d: this is not UTF-8 text: save the file as UTF-8", number)
		}
	}
	return text, nil
}

// utf16Order tells UTF-16 by its byte order mark, or else by the zero byte of
// its first character, which in YAML is ASCII.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
		return unicode.BigEndian, false
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[1] == 0:
		return unicode.LittleEndian, true
	default:
		return unicode.BigEndian, bytes.HasPrefix(data, []byte{0xfe, 0xff}) || data[0] == 0
	}
}
