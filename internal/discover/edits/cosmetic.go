package edits

import (
	"errors"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// IsCosmetic reports whether an edit of a YAML file changes only its comments and its layout.
func (c *Change) IsCosmetic(edit Edit) bool {
	if edit.IsAdded || edit.IsDeleted || !IsYAML(edit.Name) {
		return false
	}
	now, nowErr := c.head.documents(edit.Name)
	then, thenErr := c.base.documents(edit.Name)
	return nowErr == nil && thenErr == nil && slices.EqualFunc(now, then, meansTheSame)
}

// documents gives nodes, in which no alias is expanded.
func (s *side) documents(name string) (all []*yaml.Node, err error) {
	text, err := s.Text(name)
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "{{") {
		return nil, errors.New("a template runs its comments too")
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, &document)
	}
}

func meansTheSame(a, b *yaml.Node) bool {
	// Quotes decide whether kubectl takes `yes` for a text.
	isQuotedAlike := a.Kind != yaml.ScalarNode || (a.Style == 0) == (b.Style == 0)
	isSameNode := a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && a.Anchor == b.Anchor
	return isSameNode && isQuotedAlike && slices.EqualFunc(a.Content, b.Content, meansTheSame)
}
