package render

import (
	"slices"
	"strings"

	yaml "gopkg.in/yaml.v3"

	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// Setting is a single value where a person wrote it.
type Setting struct {
	File string
	Line int
	// Keys lead to the value, without list positions. They go on into a text that is YAML itself, and along a JSON
	// patch's path.
	Keys  []string
	Value string
	// Kind and Name are those of the nearest document around it that has any.
	Kind, Name string
}

// EndsIn counts the keys that it has in common with the end of a path.
func (s Setting) EndsIn(keys []string) (count int) {
	for count < min(len(keys), len(s.Keys)) && keys[len(keys)-1-count] == s.Keys[len(s.Keys)-1-count] {
		count++
	}
	return count
}

// Settings lists a file's values. It is asked only for findings, and only of files that have passed the limits.
func (w Written) Settings() (settings []Setting) {
	if w.Shown == "" {
		return nil
	}
	for _, each := range yamledit.Split(w.Text) {
		collect(each.Text, each.Line, Setting{File: w.Shown}, &settings)
	}
	return settings
}

func collect(text string, firstLine int, around Setting, into *[]Setting) {
	var file yaml.Node
	if yaml.Unmarshal([]byte(text), &file) != nil || len(file.Content) == 0 || file.Content[0].Kind == yaml.ScalarNode {
		return
	}
	top := file.Content[0]
	if kind := member(top, "kind").Value; kind != "" {
		around.Kind, around.Name = kind, member(member(top, "metadata"), "name").Value
	}
	var visit func(node *yaml.Node, at Setting)
	visit = func(node *yaml.Node, at Setting) {
		switch node.Kind {
		case yaml.AliasNode:
			if node.Alias.Kind == yaml.ScalarNode {
				visit(node.Alias, at)
			}
		case yaml.SequenceNode:
			for _, item := range node.Content {
				visit(item, at)
			}
		case yaml.MappingNode:
			for index := 0; index < len(node.Content); index += 2 {
				inner, keys := at, []string{node.Content[index].Value}
				if keys[0] == "value" && member(node, "op").Value != "" {
					isListPosition := func(key string) bool { return strings.Trim(key, "0123456789-") == "" }
					keys = slices.DeleteFunc(strings.Split(member(node, "path").Value, "/"), isListPosition)
				} else if keys[0] == "patch" && member(node, "target").Kind == yaml.MappingNode {
					target := member(node, "target")
					inner.Kind, inner.Name = member(target, "kind").Value, member(target, "name").Value
				}
				inner.Keys = slices.Concat(at.Keys, keys)
				visit(node.Content[index+1], inner)
			}
		default:
			at.Line = firstLine + node.Line - 1
			at.Value = node.Value
			if node.Style == yaml.LiteralStyle {
				collect(node.Value, at.Line+1, at, into)
			} else if strings.Contains(node.Value, "\n") || at.EndsIn([]string{"patch"}) == 1 {
				// The lines of a quoted or folded text are not the file's, so all of it is placed at its start.
				start := len(*into)
				collect(node.Value, at.Line, at, into)
				for index := start; index < len(*into); index++ {
					(*into)[index].Line = at.Line
				}
			}
			*into = append(*into, at)
		}
	}
	visit(top, around)
}

func member(mapping *yaml.Node, key string) *yaml.Node {
	for index := 0; mapping.Kind == yaml.MappingNode && index < len(mapping.Content); index += 2 {
		if mapping.Content[index].Value == key {
			return mapping.Content[index+1]
		}
	}
	return &yaml.Node{}
}
