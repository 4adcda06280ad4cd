package render

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Text answers where an object's fields are written. It parses the text only when asked.
type Text struct {
	model.Object
	tree func() yamledit.Tree
	// written is the object as the text has it, before any renderer changed it.
	written func() any
	// prefix leads from the top of the text to the object.
	prefix fields.Path
}

// TextOf prepares to look into the object's text.
func TextOf(o model.Object) *Text {
	text := &Text{Object: o}
	for _, index := range o.Source.Items {
		text.prefix = append(text.prefix, fields.Named("items")[0], fieldpath.PathElement{Index: &index})
	}
	whole := yamledit.Document{
		Text:     o.Source.Text,
		Line:     max(o.Source.TextLine, 1),
		Offset:   o.Source.TextOffset,
		ListItem: o.Source.InList,
	}
	text.tree = sync.OnceValue(whole.Parse)
	text.written = sync.OnceValue(func() any {
		if o.Source.Renderer != api.RendererKustomize {
			return o.Manifest.Object
		}
		decoded, _ := whole.Decode()
		object, _ := fields.Get(decoded, text.prefix)
		return object
	})
	return text
}

// asWritten spells fields as the manifest does. A deployer may send a Secret's stringData as data.
func (s *Text) asWritten(paths ...fields.Path) []fields.Path {
	return seq.Flat(paths, func(path fields.Path) []fields.Path {
		twin := fields.Named("stringData", fields.Name(path, 1))
		if len(path) != 2 || fields.Name(path, 0) != "data" || !fields.Has(s.Manifest.Object, twin) {
			return []fields.Path{path}
		}
		isStated := func(each fields.Path) bool { return fields.Has(s.Manifest.Object, each) }
		return seq.Where([]fields.Path{twin, path}, isStated)
	})
}

// LineOf is 0 unless the text states the field with the value that is applied.
func (s *Text) LineOf(path fields.Path) int {
	if s.Source.Text == "" || path == nil {
		return 0
	}
	path = s.asWritten(path)[0]
	written, stated := fields.Get(s.written(), path)
	if !stated || !fields.Equal(written, fields.At(s.Manifest, path)) {
		return 0
	}
	return s.tree().LineOf(slices.Concat(s.prefix, fields.Position(s.written(), path)))
}

// VariableLine is 0 unless the text states the field with a variable in it.
func (s *Text) VariableLine(path fields.Path) int {
	written, _ := fields.Get(s.written(), path)
	if text, _ := written.(string); s.Source.Text == "" || !strings.Contains(text, "${") {
		return 0
	}
	return s.tree().LineOf(slices.Concat(s.prefix, fields.Position(s.written(), path)))
}

// LineOrObject falls back on the object's line, except where a patch elsewhere may have set the field.
func (s *Text) LineOrObject(path fields.Path) int {
	if line := s.LineOf(path); line > 0 || s.Source.Renderer == api.RendererKustomize {
		return line
	}
	return s.Source.Line
}

func (s *Text) deletions(paths []fields.Path) []yamledit.Span {
	if s.Source.Text == "" || s.Source.Renderer != "" {
		return nil
	}
	_, positions := fields.Without(s.Manifest.Object, paths)
	inDocument := func(position fields.Path) fields.Path { return slices.Concat(s.prefix, position) }
	return s.tree().Deletions(seq.Map(positions, inDocument))
}

// Edits delete the fields from the file. There are none if no simple edit does that.
func (s *Text) Edits(paths []fields.Path) []api.Edit {
	return seq.Map(s.deletions(s.asWritten(paths...)), func(span yamledit.Span) api.Edit {
		return api.Edit{Offset: s.Source.TextOffset + span.Start, Length: span.End - span.Start}
	})
}

// Mask is how much of the user's file a diff may show.
type Mask int

// The masks.
const (
	MaskNothing Mask = iota
	MaskNeighbours
	MaskValues
)

// Removal says how to take the fields out of whatever produces the object.
func (s *Text) Removal(paths []fields.Path, hidden Mask) message.Remedy {
	paths = s.asWritten(paths...)
	evidence := message.Evidence{File: s.Source.File, Names: seq.Map(paths, fields.Path.String)}
	switch s.Source.Renderer {
	case api.RendererHelm:
		if s.Source.Fetched {
			evidence.Snippet = s.Patch(paths)
			return message.UnsetInValues.With(evidence)
		} else if paths[0].Equals(fields.Replicas) {
			evidence.Snippet = "{{- if not .Values.autoscaling.enabled }}\n" +
				"replicas: {{ .Values.replicaCount }}\n" +
				"{{- end }}"
			return message.GuardReplicas.With(evidence)
		}
		return message.StopRendering.With(evidence)
	case api.RendererKustomize:
		evidence.Snippet = s.Patch(paths)
		if s.Source.Fetched || s.Source.Root == "" {
			return message.PatchInDeployer.With(evidence)
		}
		evidence.File = s.Source.Root
		return message.PatchOut.With(evidence)
	case api.RendererStdin:
		return message.RemoveFromSource.With(evidence)
	}
	evidence.Snippet = s.diff(paths, hidden)
	if evidence.Snippet == "" {
		return message.DeleteByHand.With(evidence)
	}
	return message.DeleteLines.With(evidence)
}

// Patch is the Kustomize patch that removes the fields.
func (s *Text) Patch(paths []fields.Path) string {
	_, positions := fields.Without(s.Manifest.Object, paths)
	slices.Reverse(positions)
	return s.PatchOf(seq.Map(positions, func(position fields.Path) fields.Operation {
		return fields.Remove(fields.Pointer(s.Manifest.Object, position))
	}))
}

// WrittenName is the object's name in its file. Patches run before a prefix or a suffix is added, so they go by that.
func (s *Text) WrittenName() string {
	return cmp.Or(fields.Or(s.written(), "", "metadata", "name"), s.Manifest.GetName())
}

// PatchOf is the entry of a kustomization that applies the operations to the object.
func (s *Text) PatchOf(operations []fields.Operation) string {
	kind, name := escape.YAML(s.Manifest.GetKind()), escape.YAML(s.WrittenName())
	patch := fmt.Sprintf("patches:\n  - target:\n      kind: %s\n      name: %s\n    patch: |-", kind, name)
	for _, each := range operations {
		patch += "\n      - op: " + each.Op + "\n        path: " + escape.YAML(each.Path)
		if each.Value != nil {
			patch += "\n        value: " + fields.JSON(*each.Value)
		}
	}
	return patch
}

// diff shows the removal of the fields from the user's own file. It is empty if no simple edit does that.
func (s *Text) diff(paths []fields.Path, hidden Mask) string {
	var edits []udiff.Edit
	for _, span := range s.deletions(paths) {
		edits = append(edits, udiff.Edit{Start: span.Start, End: span.End})
		text := s.Source.Text
		if hidden == MaskNeighbours && (text[span.End-1] != '\n' || text[max(span.Start-1, 0)] != '\n') {
			hidden = MaskValues // neighbours share the line
		}
	}
	context := 2
	if hidden != MaskNothing {
		context = 0
	}
	unified, err := udiff.ToUnifiedDiff("a/"+s.Source.File, "b/"+s.Source.File, s.Source.Text, edits, context)
	if err != nil {
		return ""
	}
	names := map[string]bool{}
	for _, element := range slices.Concat(paths...) {
		names[fields.Name(fields.Path{element}, 0)] = true
	}
	for _, hunk := range unified.Hunks {
		hunk.FromLine += s.tree().Line - 1
		hunk.ToLine += s.tree().Line - 1
		for index, line := range hunk.Lines {
			content := strings.TrimRight(line.Content, "\r\n")
			if hidden == MaskValues {
				content = masked(content, names)
			}
			hunk.Lines[index].Content = content + "\n"
		}
	}
	return strings.TrimSuffix(unified.String(), "\n")
}

var indentAndKey = regexp.MustCompile(`^(\s*(?:- )?)(?:["']?([^"']*?)["']?:(?: |$)|"([^"]*)":)?`)

// masked keeps of a line its indent, and its key if that is one of the names.
func masked(line string, names map[string]bool) string {
	parts := indentAndKey.FindStringSubmatch(line)
	lead := parts[1]
	if names[parts[2]+parts[3]] {
		lead = parts[0]
	}
	if lead == line {
		return line
	}
	return lead + redact.Mark
}
