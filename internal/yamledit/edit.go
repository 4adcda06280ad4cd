package yamledit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	yaml "gopkg.in/yaml.v3"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Span is a run of bytes in a file's text.
type Span struct{ Start, End int }

// Cut returns the text without the spans, which may come in any order and overlap.
func Cut(text string, spans []Span) string {
	deletions := seq.Map(join(slices.Clone(spans)), func(span Span) Replacement { return Replacement{Span: span} })
	return Replace(text, deletions)
}

// Replacement puts a text in the place of a span.
type Replacement struct {
	Span
	Text string
}

// Replace makes the replacements, which may come in any order.
func Replace(text string, replacements []Replacement) string {
	var kept strings.Builder
	from := 0
	inOrder := func(a, b Replacement) int { return cmp.Or(a.Start-b.Start, a.End-b.End) }
	for _, each := range slices.SortedStableFunc(slices.Values(replacements), inOrder) {
		kept.WriteString(text[from:max(each.Start, from)] + each.Text)
		from = max(each.End, from)
	}
	return kept.String() + text[from:]
}

// Deletions returns the spans of the document's own text whose removal deletes exactly the given
// positions. It is nil where no plain deletion does that, as when an anchor shares the field.
func (t Tree) Deletions(positions []fields.Path) (spans []Span) {
	editor := newEditor(t.Text)
	doomed, parents := map[*yaml.Node]bool{}, map[*yaml.Node]bool{}
	for _, position := range positions {
		parent, index := t.find(position)
		if parent == nil {
			return nil
		}
		doomed[parent.Content[index]], parents[parent] = true, true
	}
	inFileOrder := func(a, b *yaml.Node) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) }
	for _, parent := range slices.SortedFunc(maps.Keys(parents), inFileOrder) {
		spans = append(spans, editor.entries(parent, doomed)...)
	}
	spans = join(spans)

	// The editor reads only indentation and not the whole of YAML, so the result is decoded to check it.
	before, _ := t.Decode()
	original, isObject := before.(map[string]any)
	after, err := Document{Text: Cut(t.Text, spans), Line: 1, ListItem: t.ListItem}.Decode()
	if wanted, _ := fields.Without(original, positions); !isObject || err != nil || !fields.Equal(wanted, after) {
		return nil
	}
	return spans
}

func join(spans []Span) (joined []Span) {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, span := range spans {
		if last := len(joined) - 1; last >= 0 && span.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, span.End)
		} else if span.End > span.Start {
			joined = append(joined, span)
		}
	}
	return joined
}

type editor struct {
	text       string
	lineStarts []int
	// last is the latest position asked for. Going on from there keeps a file of one long line cheap.
	last struct{ line, column, offset int }
}

func newEditor(text string) *editor {
	e := &editor{text: text, lineStarts: []int{0}}
	for line := range strings.Lines(text) {
		e.lineStarts = append(e.lineStarts, e.lineStarts[len(e.lineStarts)-1]+len(line))
	}
	return e
}

// lineStart counts lines from 1. Past the last line it is the end of the text.
func (e *editor) lineStart(number int) int {
	return e.lineStarts[min(max(number, 1), len(e.lineStarts))-1]
}

func (e *editor) offset(node *yaml.Node) int {
	if e.last.line != node.Line || e.last.column > node.Column {
		e.last.line, e.last.column, e.last.offset = node.Line, 1, e.lineStart(node.Line)
	}
	for ; e.last.column < node.Column; e.last.column++ {
		_, size := utf8.DecodeRuneInString(e.text[e.last.offset:])
		e.last.offset += size
	}
	return e.last.offset
}

// entries spans the doomed entries of one mapping or list.
func (e *editor) entries(parent *yaml.Node, doomed map[*yaml.Node]bool) (spans []Span) {
	step, lastKept := 1, -1
	if parent.Kind == yaml.MappingNode { // which lists keys and values in turn
		step = 2
	}
	for index := 0; index < len(parent.Content); index += step {
		if !doomed[parent.Content[index]] {
			lastKept = index
		}
	}
	for index := 0; index < len(parent.Content); index += step {
		switch {
		case !doomed[parent.Content[index]]:
		case parent.Style&yaml.FlowStyle != 0:
			spans = append(spans, e.flowEntry(parent, index, lastKept)...)
		default:
			spans = append(spans, e.blockEntry(parent, index, doomed))
		}
	}
	return spans
}

func (e *editor) blockEntry(parent *yaml.Node, index int, doomed map[*yaml.Node]bool) Span {
	entry := parent.Content[index]
	start := e.lineStart(entry.Line)
	lead := e.text[start:e.offset(entry)]
	indent := len(lead) - len(strings.TrimLeft(lead, " "))

	var value *yaml.Node
	if parent.Kind == yaml.MappingNode {
		value = parent.Content[index+1]
		if indent < len(lead) { // the key shares its line with a list's dash, which the next key inherits
			for next := index + 2; next < len(parent.Content); next += 2 {
				if !doomed[parent.Content[next]] {
					return Span{e.offset(entry), e.offset(parent.Content[next])}
				}
			}
		}
	}

	last := entry.Line
	for number := last + 1; number < len(e.lineStarts); number++ {
		line := e.text[e.lineStart(number):e.lineStart(number+1)]
		content := strings.TrimLeft(line, " ")
		depth := len(line) - len(content)
		inScalar := value != nil && value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && depth > indent
		if strings.TrimSpace(line) == "" || (isBlank(line) && !inScalar) {
			continue // belongs to the entry only if more of the entry follows
		}
		listAtSameDepth := depth == indent && content[0] == '-' && value != nil && value.Kind == yaml.SequenceNode
		if depth <= indent && !listAtSameDepth {
			break
		}
		last = number
	}
	return Span{start, e.lineStart(last + 1)}
}

// flowEntry removes an entry of {…} or […] together with one comma, so that JSON stays JSON.
func (e *editor) flowEntry(parent *yaml.Node, index, lastKept int) []Span {
	start := e.offset(parent.Content[index])
	end, stop := e.flowEnd(start)
	hasComma := strings.HasPrefix(e.text[stop:], ",")
	if hasComma {
		end = len(e.text) - len(strings.TrimLeft(e.text[stop+1:], " "))
	}
	span := Span{start, end}
	lineStart := e.lineStart(parent.Content[index].Line)
	ownLine := strings.TrimSpace(e.text[lineStart:start]) == ""
	if ownLine {
		rest, _, _ := strings.Cut(e.text[end:], "\n")
		ownLine = isBlank(rest)
		if ownLine {
			span = Span{lineStart, min(end+len(rest)+1, len(e.text))}
		}
	}
	if hasComma || lastKept > index || lastKept < 0 {
		return []Span{span}
	}
	_, comma := e.flowEnd(e.offset(parent.Content[lastKept]))
	if ownLine {
		return []Span{{comma, min(comma+1, len(e.text))}, span}
	}
	return []Span{{comma, end}}
}

// flowEnd returns where the entry at start ends, and where the comma or bracket after it is.
func (e *editor) flowEnd(start int) (end, stop int) {
	depth, quote := 0, byte(0)
	end = start
	for at := start; at < len(e.text); at++ {
		char := e.text[at]
		switch {
		case quote == '"' && char == '\\':
			at++
		case quote != 0:
			if char == quote && quote == '\'' && strings.HasPrefix(e.text[at:], "''") {
				at++
			} else if char == quote {
				quote = 0
			}
		case (char == '"' || char == '\'') && (at == start || strings.IndexByte(" \t\n:,[{", e.text[at-1]) >= 0):
			quote = char
		case char == '#' && at > end:
			comment, _, _ := strings.Cut(e.text[at:], "\n")
			at += len(comment)
			continue
		case char == ' ' || char == '\t' || char == '\r' || char == '\n':
			continue
		case char == '{' || char == '[':
			depth++
		case depth == 0 && (char == ',' || char == '}' || char == ']'):
			return end, at
		case char == '}' || char == ']':
			depth--
		}
		end = min(at+1, len(e.text))
	}
	return end, len(e.text)
}
