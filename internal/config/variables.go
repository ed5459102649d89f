package config

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const variablePrefix = "BRAID_"

func variableName(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Slips finds the variables that are nearly those of a flag, and gives for each the
// one that was likely meant. Other BRAID_ names are left alone: a config file may
// use them, and Kubernetes makes some of a Service's name.
func Slips(environ []string, flags []*kong.Flag) (meant map[string]string) {
	var known []string
	for _, flag := range flags {
		if flag.Group != nil {
			known = append(known, variableName(flag.Name))
		}
	}
	meant = map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if value == "" || len(name) > maxQuotedBytes || slices.Contains(known, name) {
			continue
		}
		for _, candidate := range known {
			// Two letters off, a short name is another word.
			slack := min(2, (len(candidate)-len(variablePrefix))/3)
			if max(len(name)-len(candidate), len(candidate)-len(name)) <= slack && editDistance(strings.ToUpper(name), candidate) <= slack {
				meant[name] = candidate
			}
		}
	}
	return meant
}
