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

const (
	maxExpandedSize   = 16 << 20 // the API server takes 3 MB a request
	aliasLimitMessage = "its aliases expand past the limit of 16 MB, or refer to themselves. Write the values out."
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
	text := d.Text
	if strings.HasPrefix(text, "{") {
		text = jsonOnlyEscape.ReplaceAllStringFunc(text, func(escape string) string { return strings.Repeat("_", len(escape)) })
	}
	if yaml.Unmarshal([]byte(text), &file) != nil || len(file.Content) == 0 {
		return Tree{Document: d}
	}
	return Tree{d, file.Content[0]}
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

// checkAliases measures the expansion without performing it. The decoder's own guard counts
// nodes, and so lets one long string be repeated without end.
func (d Document) checkAliases() *Error {
	if !strings.Contains(d.Text, "&") || !strings.Contains(d.Text, "*") {
		return nil
	}
	limit := len(d.Text) + maxExpandedSize
	sizes := map[*yaml.Node]int{}
	var measure func(node *yaml.Node) int
	measure = func(node *yaml.Node) int {
		node = resolve(node)
		if size, known := sizes[node]; known {
			return size
		}
		if node.Anchor != "" {
			sizes[node] = limit + 1 // what a cycle finds
		}
		size := len(node.Value) + 1
		for _, child := range node.Content {
			size = min(size+measure(child), limit+1)
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size
	}
	if root := d.Parse().root; root != nil && measure(root) > limit {
		return &Error{d.FirstLine(), aliasLimitMessage}
	}
	return nil
}
