package document

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	yaml "gopkg.in/yaml.v3"

	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// Tree holds a document's positions. Parsing one costs as much as decoding, so it is done only for findings.
type Tree struct {
	Document
	root *yaml.Node
}

// jsonOnlyEscape matches the escapes that the YAML parser refuses, and `\\`, so as not to start inside one.
// Blanking them keeps every position.
var jsonOnlyEscape = regexp.MustCompile(`\\([\\/]|u[dD][89a-fA-F])`)

// Parse reads the positions. A document that cannot be parsed gives a tree that knows no line.
func (d Document) Parse() Tree {
	var file yaml.Node
	text := d.parsable()
	if strings.HasPrefix(text, "{") {
		text = jsonOnlyEscape.ReplaceAllStringFunc(text, func(escape string) string { return strings.Repeat("_", len(escape)) })
	}
	if yaml.Unmarshal([]byte(text), &file) != nil || len(file.Content) == 0 {
		return Tree{Document: d}
	}
	root := file.Content[0]
	if d.ListItem && root.Kind == yaml.SequenceNode {
		root = root.Content[0]
	}
	return Tree{d, root}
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
		} else if parent, index = findKey(node, *element.FieldName); parent != nil {
			node = parent.Content[index+1]
		} else {
			return nil, 0
		}
	}
	return parent, index
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func findKey(mapping *yaml.Node, name string) (*yaml.Node, int) {
	if mapping.Kind != yaml.MappingNode {
		return nil, 0
	}
	var merged []*yaml.Node
	for index := 0; index+1 < len(mapping.Content); index += 2 {
		key, value := mapping.Content[index], resolve(mapping.Content[index+1])
		switch {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case key.Value == name:
			return mapping, index
		}
	}
	for _, source := range merged {
		if parent, index := findKey(resolve(source), name); parent != nil {
			return parent, index
		}
	}
	return nil, 0
}

func (d Document) checkRepeatedKeys(node *yaml.Node) *Error {
	seen := map[string]int{}
	for index, child := range cmp.Or(node, &yaml.Node{}).Content {
		if node.Kind == yaml.MappingNode && index%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			line := d.Line + child.Line - 1
			if first, repeated := seen[child.Value]; repeated {
				return &Error{line, fmt.Sprintf("the key %s is already set on line %d. Remove one of the two, or add the missing `---`.", plain.Code(child.Value), first)}
			}
			seen[child.Value] = line
		}
		if err := d.checkRepeatedKeys(child); err != nil {
			return err
		}
	}
	return nil
}
