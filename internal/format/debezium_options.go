package format

import (
	"maps"
	"slices"
	"strings"

	"github.com/braidcdc/braid/internal/fault"
)

// debeziumChoices has the values of each option, the default first.
var debeziumChoices = map[string][]string{
	"schemas.enable":                 {"true", "false"},
	"key.converter.schemas.enable":   {"true", "false"},
	"value.converter.schemas.enable": {"true", "false"},
	"tombstones.on.delete":           {"true", "false"},
	"skipped.operations":             {"t", "none"},
	"decimal.handling.mode":          {"precise", "string", "double"},
	"bigint.unsigned.handling.mode":  {"long", "precise"},
	"time.precision.mode":            {"adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds"},
}

type debeziumOptions struct {
	keySchemas, valueSchemas bool
	tombstones, truncates    bool
	preciseUnsigned          bool
	decimals, times          string
}

func parseDebeziumOptions(given map[string]string) (debeziumOptions, error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		choices, ok := debeziumChoices[name]
		if !ok {
			return debeziumOptions{}, fault.Usage("--format-option %s is unknown; the debezium format has %s",
				name, strings.Join(slices.Sorted(maps.Keys(debeziumChoices)), ", "))
		}
		if !slices.Contains(choices, strings.ToLower(given[name])) {
			return debeziumOptions{}, fault.Usage("--format-option %s cannot be %q; use one of %s",
				name, given[name], strings.Join(choices, ", "))
		}
	}
	// get takes the first of these options that was given.
	get := func(names ...string) string {
		for _, name := range names {
			if value, ok := given[name]; ok {
				return strings.ToLower(value)
			}
		}
		return debeziumChoices[names[0]][0]
	}
	return debeziumOptions{
		keySchemas:      get("key.converter.schemas.enable", "schemas.enable") == "true",
		valueSchemas:    get("value.converter.schemas.enable", "schemas.enable") == "true",
		tombstones:      get("tombstones.on.delete") == "true",
		truncates:       get("skipped.operations") == "none",
		preciseUnsigned: get("bigint.unsigned.handling.mode") == "precise",
		decimals:        get("decimal.handling.mode"),
		times:           get("time.precision.mode"),
	}, nil
}
