package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// document reads the syntax tree instead of decoding it. A value so stays the
// text that was written (010 is not 8), and an alias costs nothing until it is
// charged to room.
type document struct {
	anchors map[string][]string
	room    int
}

func parseYAML(text string, keys []string) (map[string]entry, error) {
	tokens := lexer.Tokenize(text)
	if err := checkSize(tokens); err != nil {
		return nil, err
	}
	tree, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, syntaxError(text, err)
	}
	entries := map[string]entry{}
	d := document{anchors: map[string][]string{}, room: maxFileBytes}
	for _, doc := range tree.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		mapping, ok := doc.Body.(*ast.MappingNode)
		if !ok {
			return nil, errorAt(doc.Body, "expected a key, a colon, a space and a value, as in `tables: shop.*`")
		}
		if len(entries) > 0 {
			return nil, errorAt(mapping, "a second document begins: keep each pipeline in a file of its own")
		}
		if err := d.readEntries(mapping, keys, entries); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// The parser's time and memory grow with the square of the depth, and of the
// number of keys.
const (
	maxOpenBrackets = 16
	maxDashColumn   = 200
	maxKeys         = 2000
)

func checkSize(tokens token.Tokens) error {
	open, keys := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open++
		case token.SequenceEndType, token.MappingEndType:
			open--
		case token.MappingValueType, token.MappingKeyType, token.AnchorType, token.TagType, token.DocumentHeaderType:
			keys++
		}
		if open > maxOpenBrackets || t.Type == token.SequenceEntryType && t.Position.Column > maxDashColumn {
			return fmt.Errorf("%d: %s", t.Position.Line, depthHint)
		}
		if keys > maxKeys {
			return fmt.Errorf("%d: there are too many keys for a config file: check the path", t.Position.Line)
		}
	}
	return nil
}

func (d *document) readEntries(mapping *ast.MappingNode, keys []string, entries map[string]entry) error {
	for _, pair := range mapping.Values {
		key := pair.Key.GetToken().Value
		if !slices.Contains(keys, key) {
			return errorAt(pair.Key, "unknown key %s: did you mean %q?", quote(key), Nearest(key, keys))
		}
		if first, twice := entries[key]; twice {
			return errorAt(pair.Key, "%s is already set on line %d: keep one, or make them a list", key, first.line)
		}
		values, err := d.flatten(pair.Value, 0)
		if err != nil {
			return err
		}
		entries[key] = entry{pair.Key.GetToken().Position.Line, values}
	}
	return nil
}

// maxDepth allows a list of one-key mappings, as in `- eu: mysql://…`.
const maxDepth = 2

func (d *document) flatten(node ast.Node, depth int) ([]string, error) {
	if depth > maxDepth {
		return nil, errorAt(node, depthHint)
	}
	switch n := node.(type) {
	case *ast.NullNode:
		return nil, nil
	case *ast.AnchorNode:
		values, err := d.flatten(n.Value, depth)
		d.anchors[n.Name.GetToken().Value] = values
		return values, err
	case *ast.AliasNode:
		values, known := d.anchors[n.Value.GetToken().Value]
		if !known {
			return nil, errorAt(n, globHint)
		}
		return d.charge(n, values...)
	case *ast.TagNode:
		if n.Start.Value != "!!str" {
			return nil, errorAt(n, "a value that begins with ! is a YAML tag: put it in quotes")
		}
		return d.flatten(n.Value, depth)
	case *ast.SequenceNode:
		return d.flattenList(n, depth)
	case *ast.MappingNode:
		return d.flattenMapping(n, depth)
	case *ast.LiteralNode:
		return d.charge(n, n.Value.Value)
	default:
		return d.charge(n, n.GetToken().Value)
	}
}

func (d *document) flattenList(list *ast.SequenceNode, depth int) (all []string, _ error) {
	for _, item := range list.Values {
		values, err := d.flatten(item, depth+1)
		if err != nil {
			return nil, err
		}
		all = append(all, values...)
	}
	return all, nil
}

func (d *document) flattenMapping(mapping *ast.MappingNode, depth int) (all []string, _ error) {
	for _, pair := range mapping.Values {
		values, err := d.flatten(pair.Value, depth+1)
		if err != nil {
			return nil, err
		}
		all = append(all, pair.Key.GetToken().Value+"="+strings.Join(values, ","))
	}
	return all, nil
}

func (d *document) charge(node ast.Node, values ...string) ([]string, error) {
	for _, value := range values {
		d.room -= len(value) + 1
	}
	if d.room < 0 {
		return nil, errorAt(node, "the file's aliases expand to over 1 MiB: write the values out")
	}
	return values, nil
}

const (
	globHint  = `a value that begins with * is a YAML alias: put it in quotes, as in "*.orders"`
	depthHint = "this is nested too deeply: write a value, a list of values or a mapping"
)

func errorAt(node ast.Node, format string, args ...any) error {
	return fmt.Errorf("%d: %s", node.GetToken().Position.Line, fmt.Sprintf(format, args...))
}

// syntaxError guesses the cause from the line. The parser's own message is of no
// use here, since it quotes the file, passwords and all.
func syntaxError(text string, err error) error {
	number := 1
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		number = e.GetToken().Position.Line
	}
	lines := strings.Split(text, "\n")
	line := lines[min(max(number, 1), len(lines))-1]
	cure := "check the indentation and the space after each key's colon, and put a value with special characters in single quotes"
	switch {
	case strings.HasPrefix(line, "```"):
		cure = "remove the lines with ```, which were copied along from Markdown"
	case strings.Contains(line, "\u00a0"):
		cure = "it has a no-break space, as text copied from a web page may: type its spaces again"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		cure = "indent with spaces, not tabs"
	case strings.Contains(line, `"`) && strings.Contains(line, `\`):
		cure = `a \ in double quotes begins an escape: use single quotes`
	case strings.Contains(line, "[") && strings.Contains(line, "${"):
		cure = "inside [ ], put a value with ${VAR} in quotes"
	case strings.Contains(line, " *"):
		cure = globHint
	}
	return fmt.Errorf("%d: this is not valid YAML: %s", number, cure)
}
