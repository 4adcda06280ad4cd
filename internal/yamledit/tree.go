package yamledit

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	yaml "gopkg.in/yaml.v3"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// Tree holds a document's positions. Parsing one costs as much as decoding, so it is done only for findings.
type Tree struct {
	Document
	root *yaml.Node
	// keys indexes the mappings that were looked into, since one may hold thousands of findings.
	keys map[*yaml.Node]map[string]place
}

// place is a key's index in the mapping that states it.
type place struct {
	mapping *yaml.Node
	index   int
}

// jsonOnlyEscape matches the escapes that the YAML parser refuses, and `\\`, so as not to start inside one.
// Blanking them keeps every position.
var jsonOnlyEscape = regexp.MustCompile(`\\([\\/]|u[dD][89a-fA-F])`)

// Parse reads the positions. A document that cannot be parsed gives a tree that knows no line.
func (d Document) Parse() Tree {
	var file yaml.Node
	text := d.parsable()
	if strings.HasPrefix(text, "{") {
		blankOut := func(escape string) string { return strings.Repeat("_", len(escape)) }
		text = jsonOnlyEscape.ReplaceAllStringFunc(text, blankOut)
	}
	if yaml.Unmarshal([]byte(text), &file) != nil || len(file.Content) == 0 {
		return Tree{Document: d}
	}
	root := file.Content[0]
	if d.ListItem && root.Kind == yaml.SequenceNode {
		root = root.Content[0]
	}
	return Tree{d, root, map[*yaml.Node]map[string]place{}}
}

// LineOf gives the file's line for a position of map keys and list indexes, or 0.
func (t Tree) LineOf(position fields.Path) int {
	if parent, index := t.find(position); parent != nil {
		return t.Line + parent.Content[index].Line - 1
	}
	return 0
}

// find returns the mapping or sequence that holds the position, and the index of its key or item.
func (t Tree) find(position fields.Path) (parent *yaml.Node, index int) {
	node := t.root
	for _, element := range position {
		if node == nil {
			return nil, 0
		}
		node = resolve(node)
		if element.Index != nil {
			if node.Kind != yaml.SequenceNode || *element.Index >= len(node.Content) {
				return nil, 0
			}
			parent, index, node = node, *element.Index, node.Content[*element.Index]
		} else if key, found := t.keysOf(node)[*element.FieldName]; found {
			parent, index, node = key.mapping, key.index, key.mapping.Content[key.index+1]
		} else {
			return nil, 0
		}
	}
	return parent, index
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// keysOf includes what merge keys bring. The first to state a key counts.
func (t Tree) keysOf(mapping *yaml.Node) map[string]place {
	if keys, known := t.keys[mapping]; known || mapping.Kind != yaml.MappingNode {
		return keys
	}
	keys := map[string]place{}
	t.keys[mapping] = keys
	add := func(name string, at place) { keys[name] = cmp.Or(keys[name], at) }
	var merged []*yaml.Node
	for index := 0; index+1 < len(mapping.Content); index += 2 {
		switch key, value := mapping.Content[index], resolve(mapping.Content[index+1]); {
		case key.Tag != "!!merge":
			add(key.Value, place{mapping, index})
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		for name, at := range t.keysOf(resolve(source)) {
			add(name, at)
		}
	}
	return keys
}

func (d Document) checkRepeatedKeys(node *yaml.Node) *Error {
	seen := map[string]int{}
	for index, child := range cmp.Or(node, &yaml.Node{}).Content {
		if node.Kind == yaml.MappingNode && index%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			line := d.Line + child.Line - 1
			if first, repeated := seen[child.Value]; repeated {
				return &Error{line, fmt.Sprintf("the key %s is already set on line %d. "+
					"Remove one of the two, or add the missing `---`.", escape.Code(child.Value), first)}
			}
			seen[child.Value] = line
		}
		if err := d.checkRepeatedKeys(child); err != nil {
			return err
		}
	}
	return nil
}
