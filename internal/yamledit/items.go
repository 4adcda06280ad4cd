package yamledit

import (
	"regexp"
	"slices"
	"strings"

	yaml "gopkg.in/yaml.v3"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// Item is where one item of a list is written.
type Item struct {
	Line int
	// Own is the item as a document of its own, so that looking into it does not cost the whole list.
	// It has no Text if the item cannot be read alone, as when others use its anchors.
	Own Document
}

// Items finds the items of the list at the position, in one pass.
func (t Tree) Items(position fields.Path) (items []Item) {
	parent, index := t.find(position)
	if parent == nil {
		return nil
	}
	nodes := resolve(parent.Content[index+1]).Content
	lends, editor := lenders(t.root, nodes), newEditor(t.Text)
	// The parser ends a line at these too, so its positions would not be ours.
	miscounted := strings.ContainsAny(t.Text, "\u0085\u2028\u2029")
	for _, node := range nodes {
		item := Item{Line: t.Line + node.Line - 1}
		if node.Kind == yaml.MappingNode && len(node.Content) > 0 && !lends[node] && !miscounted {
			span := editor.item(node)
			item.Own = Document{
				Text:        t.Text[span.Start:span.End],
				Line:        item.Line,
				Offset:      t.Offset + span.Start,
				LastKeyWins: t.LastKeyWins,
				ListItem:    true,
			}
		}
		items = append(items, item)
	}
	return items
}

// lenders finds the items that have an anchor which is used outside them.
func lenders(root *yaml.Node, items []*yaml.Node) map[*yaml.Node]bool {
	isItem, home, lends := map[*yaml.Node]bool{}, map[*yaml.Node]*yaml.Node{}, map[*yaml.Node]bool{}
	for _, item := range items {
		isItem[item] = true
	}
	var visit func(node, item *yaml.Node, shared bool)
	visit = func(node, item *yaml.Node, shared bool) {
		if isItem[node] {
			item, lends[node] = node, shared
		}
		if node.Anchor != "" {
			home[node] = item
		}
		if node.Alias != nil && home[node.Alias] != item {
			lends[home[node.Alias]] = true
		}
		for _, child := range node.Content {
			visit(child, item, shared || node.Anchor != "") // an anchor above the items may repeat them all
		}
	}
	visit(root, nil, false)
	return lends
}

var dashOrIndent = regexp.MustCompile(`^ *(- +)?$`)

// item spans a mapping: its braces, or its lines with the list's dash. It is empty for any other layout.
func (e *editor) item(node *yaml.Node) Span {
	start := e.offset(node)
	if node.Style&yaml.FlowStyle != 0 {
		_, stop := e.flowEnd(e.offset(node.Content[len(node.Content)-2]))
		rest, _, _ := strings.Cut(e.text[stop:], "}")
		if !strings.HasPrefix(e.text[start:], "{") || strings.Trim(rest, ", \t\r\n") != "" {
			return Span{}
		}
		return Span{start, min(stop+len(rest)+1, len(e.text))}
	}
	if node.Anchor != "" || !dashOrIndent.MatchString(e.text[e.lineStart(node.Line):start]) {
		return Span{}
	}
	next := node.Line + 1
	for ; next < len(e.lineStarts); next++ {
		line := e.text[e.lineStart(next):e.lineStart(next+1)]
		if !isBlank(line) && len(line)-len(strings.TrimLeft(line, " ")) < node.Column-1 {
			break
		}
	}
	return Span{e.lineStart(node.Line), e.lineStart(next)}
}

var alias = regexp.MustCompile(`(?m)(^ *|[:,?-] +|[\[,])\*([\w-]+)`)

// parsable is the text, in which an item's aliases to the rest of its list are empty maps of the same length.
func (d Document) parsable() string {
	if !d.ListItem || !strings.Contains(d.Text, "*") {
		return d.Text
	}
	own := anchor.FindAllString(d.Text, -1)
	return alias.ReplaceAllStringFunc(d.Text, func(match string) string {
		lead, name, _ := strings.Cut(match, "*")
		if slices.Contains(own, "&"+name) {
			return match
		}
		return lead + "{}" + strings.Repeat(" ", len(name)-1)
	})
}
