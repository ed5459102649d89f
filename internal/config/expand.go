package config

import (
	"errors"
	"fmt"
	"strings"
)

// expand replaces each ${VAR} in values, and $${ by ${. It runs after the YAML
// is parsed and only once, so what a variable holds is taken as it is.
func expand(values []string, lookupEnv func(string) (string, bool)) ([]string, error) {
	expanded := make([]string, len(values))
	room := maxFileBytes
	for i, value := range values {
		var err error
		if expanded[i], err = expandOne(value, room, lookupEnv); err != nil {
			return nil, err
		}
		room -= len(expanded[i])
	}
	return expanded, nil
}

func expandOne(text string, room int, lookupEnv func(string) (string, bool)) (string, error) {
	var out strings.Builder
	for out.Len() <= room {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text, nil
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped {
			out.WriteString(literal + "${")
			text = after
			continue
		}
		name, rest, closed := strings.Cut(after, "}")
		if !closed || !isName(name, "_") {
			return "", errors.New("a ${ begins no variable: write ${NAME}, or $${ to mean the characters themselves")
		}
		value, set := lookupEnv(name)
		if !set {
			return "", fmt.Errorf("the variable %s is not set: export it, or write $${ to mean the characters themselves", name)
		}
		out.WriteString(before + value)
		text = rest
	}
	return "", errors.New("its variables expand to over 1 MiB: shorten them")
}
