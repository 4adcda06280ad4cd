package yamledit

import (
	"maps"
	"slices"
	"strings"

	yaml "gopkg.in/yaml.v3"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Merged lays one decoded value over another. Maps merge, lists get the items that they lack, and anything else is
// replaced.
func Merged(value, addition any) any {
	switch addition := addition.(type) {
	case map[string]any:
		merged := map[string]any{}
		existing, _ := value.(map[string]any)
		maps.Copy(merged, existing)
		for key, each := range addition {
			merged[key] = Merged(merged[key], each)
		}
		return merged
	case []any:
		items, _ := value.([]any)
		return append(slices.Clone(items), seq.Where(addition, func(item any) bool { return !hasItem(items, item) })...)
	}
	return addition
}

func hasItem(items []any, item any) bool {
	return slices.ContainsFunc(items, func(other any) bool { return fields.Equal(other, item) })
}

// Merge lays a snippet over a document's text as Merged does, and leaves every other byte alone. It reports false
// where no plain edit can do that, as with an anchor.
func Merge(text, snippet string) (string, bool) {
	before, invalid := Document{Text: text, Line: 1}.Decode()
	borrowed := ""
	if text != "" && !strings.HasSuffix(text, "\n") {
		borrowed = lineEnd(text)
	}
	text += borrowed
	addition, _ := Document{Text: snippet, Line: 1}.Decode()
	wanted := Document{Text: snippet, Line: 1}.Parse().root
	if invalid != nil || wanted == nil {
		return "", false
	} else if before == nil {
		text += newEditor(text).block(wanted, 0)
	}
	// Each edit moves the positions, so the text is parsed anew for the next. The snippet has fewer parts than bytes.
	for range snippet {
		root := Document{Text: text, Line: 1}.Parse().root
		span, replacement, needed := newEditor(text).nextEdit(root, wanted)
		if !needed {
			break
		}
		text = text[:span.Start] + replacement + text[span.End:]
	}
	text = strings.TrimSuffix(text, borrowed)
	after, invalid := Document{Text: text, Line: 1}.Decode()
	return text, invalid == nil && fields.Equal(after, Merged(before, addition))
}

func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func decoded(node *yaml.Node) (value any) {
	_ = node.Decode(&value) // the comparison at the end has the last word
	return value
}

func (e *editor) nextEdit(mapping, wanted *yaml.Node) (span Span, replacement string, needed bool) {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return span, "", false
	}
	for at := 0; at < len(wanted.Content) && !needed; at += 2 {
		entry, addition := &yaml.Node{Kind: yaml.MappingNode, Content: wanted.Content[at : at+2]}, wanted.Content[at+1]
		index := 0
		for index < len(mapping.Content) && mapping.Content[index].Value != wanted.Content[at].Value {
			index += 2
		}
		if index >= len(mapping.Content) {
			return e.extend(mapping, entry)
		}
		value := mapping.Content[index+1]
		switch isEmpty := len(value.Content) == 0 && mapping.Style&yaml.FlowStyle == 0; {
		case fields.Equal(decoded(value), decoded(addition)):
		case addition.Kind == yaml.ScalarNode && value.Kind == yaml.ScalarNode && value.Style == 0 && value.Value != "":
			return Span{e.offset(value), e.offset(value) + len(value.Value)}, fields.JSON(decoded(addition)), true
		case isEmpty, addition.Kind == yaml.ScalarNode && mapping.Style&yaml.FlowStyle == 0:
			return e.blockEntry(mapping, index, nil), e.block(entry, mapping.Content[index].Column-1), true
		case addition.Kind == yaml.MappingNode:
			span, replacement, needed = e.nextEdit(value, addition)
		case value.Kind == yaml.SequenceNode:
			items, _ := decoded(value).([]any)
			isMissing := func(item *yaml.Node) bool { return !hasItem(items, decoded(item)) }
			if item := seq.First(addition.Content, isMissing); item != nil {
				return e.extend(value, &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}})
			}
		}
	}
	return span, replacement, needed
}

// extend puts the one entry or item of another mapping or list at the end of the parent.
func (e *editor) extend(parent, addition *yaml.Node) (span Span, replacement string, needed bool) {
	last := len(parent.Content) - len(addition.Content)
	if parent.Style&yaml.FlowStyle == 0 {
		depth := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
		end, indent := e.blockEntry(parent, last, nil).End, depth(e.text[e.lineStart(parent.Content[last].Line):])
		// What looks like a comment there may be the end of a text in the last entry.
		for line := range strings.Lines(e.text[end:]) {
			if depth(line) <= indent {
				break
			}
			end += len(line)
		}
		return Span{end, end}, e.block(addition, indent), true
	}
	inline := fields.JSON(decoded(addition))
	inline = inline[1 : len(inline)-1]
	if last < 0 {
		return Span{e.offset(parent) + 1, e.offset(parent) + 1}, inline, true
	}
	end, _ := e.flowEnd(e.offset(parent.Content[last]))
	return Span{end, end}, ", " + inline, true
}

// block writes a node out on lines of its own.
func (e *editor) block(node *yaml.Node, indent int) (text string) {
	var encoded strings.Builder
	encoder := yaml.NewEncoder(&encoded)
	encoder.SetIndent(2)
	_ = encoder.Encode(node) // it was parsed from YAML
	for line := range strings.Lines(encoded.String()) {
		text += strings.Repeat(" ", indent) + strings.TrimSuffix(line, "\n") + lineEnd(e.text)
	}
	return text
}
