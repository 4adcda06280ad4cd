package preflight

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
)

// sourceText answers where an object's fields are written. It parses the text only when asked.
type sourceText struct {
	Object
	tree func() document.Tree
	// written is the object as the text has it, before any renderer changed it.
	written func() any
	// prefix leads from the top of the text to the object.
	prefix fields.Path
}

func textOf(o Object) *sourceText {
	text := &sourceText{Object: o}
	for _, index := range o.Source.Items {
		text.prefix = append(text.prefix, fields.Named("items")[0], fieldpath.PathElement{Index: &index})
	}
	whole := document.Document{Text: o.Source.Text, Line: max(o.Source.TextLine, 1), Offset: o.Source.TextOffset}
	text.tree = sync.OnceValue(whole.Parse)
	text.written = sync.OnceValue(func() any {
		if o.Source.Renderer != RendererKustomize {
			return o.Manifest.Object
		}
		decoded, _ := whole.Decode()
		object, _ := fields.Get(decoded, text.prefix)
		return object
	})
	return text
}

// lineOf is 0 unless the text states the field with the value that is applied.
func (s *sourceText) lineOf(path fields.Path) int {
	if s.Source.Text == "" || path == nil {
		return 0
	}
	written, stated := fields.Get(s.written(), path)
	if !stated || !fields.Equal(written, valueAt(s.Manifest, path)) {
		return 0
	}
	return s.tree().LineOf(slices.Concat(s.prefix, fields.Position(s.written(), path)))
}

// lineOrObject falls back on the object's line, except where a patch elsewhere may have set the field.
func (s *sourceText) lineOrObject(path fields.Path) int {
	if line := s.lineOf(path); line > 0 || s.Source.Renderer == RendererKustomize {
		return line
	}
	return s.Source.Line
}

func (s *sourceText) deletions(paths []fields.Path) []document.Span {
	if s.Source.Text == "" || s.Source.Renderer != "" {
		return nil
	}
	_, positions := fields.Without(s.Manifest.Object, paths)
	for index, position := range positions {
		positions[index] = slices.Concat(s.prefix, position)
	}
	return s.tree().Deletions(positions)
}

func (s *sourceText) edits(paths []fields.Path) []Edit {
	var edits []Edit
	for _, span := range s.deletions(paths) {
		edits = append(edits, Edit{Offset: s.Source.TextOffset + span.Start, Length: span.End - span.Start})
	}
	return edits
}

// mask is how much of the user's file a diff may show.
type mask int

const (
	maskNothing mask = iota
	maskNeighbours
	maskValues
)

// diff shows the removal of the fields from the user's own file. It is empty if no simple edit does that.
func (s *sourceText) diff(paths []fields.Path, hidden mask) string {
	var edits []udiff.Edit
	for _, span := range s.deletions(paths) {
		edits = append(edits, udiff.Edit{Start: span.Start, End: span.End})
		if hidden == maskNeighbours && (s.Source.Text[span.End-1] != '\n' || s.Source.Text[max(span.Start-1, 0)] != '\n') {
			hidden = maskValues // neighbours share the line
		}
	}
	context := 2
	if hidden != maskNothing {
		context = 0
	}
	unified, err := udiff.ToUnifiedDiff("a/"+s.Source.File, "b/"+s.Source.File, s.Source.Text, edits, context)
	if err != nil {
		return ""
	}
	var names []string
	for _, path := range paths {
		for position := range path {
			names = append(names, regexp.QuoteMeta(fields.Name(path, position)))
		}
	}
	key := regexp.MustCompile(`^\s*(- )?(["']?(` + strings.Join(names, "|") + `)["']?: ?)?`)
	for _, hunk := range unified.Hunks {
		hunk.FromLine += s.tree().Line - 1
		hunk.ToLine += s.tree().Line - 1
		for index, line := range hunk.Lines {
			content := strings.TrimRight(line.Content, "\r\n")
			if lead := key.FindString(content); hidden == maskValues && lead != content {
				content = lead + "(hidden)"
			}
			hunk.Lines[index].Content = content + "\n"
		}
	}
	return strings.TrimSuffix(unified.String(), "\n")
}
