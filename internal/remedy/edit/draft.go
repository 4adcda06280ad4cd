package edit

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// draft is the files as they are, and as the edits leave them.
type draft struct {
	Repository
	originals, edited map[string]string
	// builds are the kustomizations as they are.
	builds sync.Map
}

func (d *draft) original(file string) (text string, isReadable bool) {
	text, isKnown := d.originals[file]
	if isKnown || file == "" || d.Confine(d.Resolve(file)) != nil {
		return text, isKnown
	}
	if info, err := os.Stat(d.Resolve(file)); err != nil || !info.Mode().IsRegular() { // a pipe cannot be read twice
		return "", false
	}
	text, err := yamledit.ReadFile(d.Resolve(file), yamledit.MaxFileSize)
	if err == nil {
		d.originals[file] = text
		d.Cache.Remember(d.Resolve(file), text)
	}
	return text, err == nil
}

// settle drops the ways that fail, until the first way that each need has left holds.
// Edits affect each other in files and in builds, so all are tried together. It is false if the time ran out.
func (d *draft) settle(ctx context.Context, needs []*Need, ways map[*Need][]way) bool {
	for ctx.Err() == nil {
		open := seq.Where(needs, func(n *Need) bool { return len(ways[n]) > 0 })
		holds := d.try(seq.Map(open, func(n *Need) way { return ways[n][0] }))
		if !slices.Contains(holds, false) {
			return true
		}
		for index, n := range open {
			if !holds[index] {
				ways[n] = ways[n][1:]
			}
		}
	}
	return false
}

// try makes the edits of all the ways, and says for each whether it has its effect and no other.
func (d *draft) try(ways []way) (holds []bool) {
	d.edited = map[string]string{}
	for _, each := range ways {
		holds = append(holds, !slices.ContainsFunc(each, func(e edit) bool { return !d.make(e) }))
	}
	changesNothing := func(e edit) bool { return d.edited[e.file] == d.originals[e.file] }
	for index, each := range ways { // an edit that is there already has not helped
		holds[index] = holds[index] && !slices.ContainsFunc(each, changesNothing)
	}
	if slices.Contains(holds, false) { // half of a way would spoil the builds
		return holds
	}
	effects := seq.Pick(slices.Concat(ways...), func(e edit) (*effect, bool) { return e.effect, e.effect != nil })
	for _, ofFolder := range seq.Group(effects, func(e *effect) string { return e.folder }) {
		missed := d.missed(ofFolder)
		missesEffect := func(e edit) bool { return slices.Contains(missed, e.effect) && !e.effect.isAssumed }
		for index, each := range ways {
			holds[index] = holds[index] && !slices.ContainsFunc(each, missesEffect)
		}
	}
	return holds
}

func (d *draft) make(e edit) bool {
	text, isEdited := d.edited[e.file]
	if !isEdited {
		text, _ = d.original(e.file)
	}
	documents := seq.Where(yamledit.Split(text), e.isAbout)
	if e.about == nil { // the last of a values file's documents has the last word, and it may have none
		documents = slices.Concat([]yamledit.Document{{Offset: len(text)}}, documents)[len(documents):]
	}
	if len(documents) != 1 {
		return false
	}
	target, isDone := documents[0], true
	changed := target.Text
	if e.removes != nil {
		content := decode(changed)
		_, positions := fields.Without(content, e.removes(content))
		spans := yamledit.Document{Text: changed, Line: 1}.Parse().Deletions(positions)
		changed, isDone = yamledit.Cut(changed, spans), len(spans) > 0
	}
	if e.snippet != "" && isDone {
		changed, isDone = yamledit.Merge(changed, e.snippet)
	}
	if before := text[:target.Offset]; isDone && target.Text == "" && before != "" && !strings.HasSuffix(before, "\n") {
		changed = "\n" + changed
	}
	if isDone {
		d.edited[e.file] = text[:target.Offset] + changed + text[target.Offset+len(target.Text):]
	}
	return isDone
}

func (e edit) isAbout(each yamledit.Document) bool {
	if e.about != nil && !strings.Contains(each.Text, e.about.WrittenName()) {
		return false
	}
	content := decode(each.Text)
	if e.about == nil || content == nil {
		return content != nil
	}
	written, wanted := &unstructured.Unstructured{Object: content}, e.about.Manifest
	// Two objects in one file may differ only in their namespaces.
	isThere := true
	if text := e.about.Source.Text; text != "" {
		original := &unstructured.Unstructured{Object: decode(text)}
		isThere = written.GetNamespace() == original.GetNamespace()
	}
	return written.GetKind() == wanted.GetKind() && written.GetName() == e.about.WrittenName() && isThere
}

func (d *draft) built(folder string) []*unstructured.Unstructured {
	return seq.Once(&d.builds, folder, func() []*unstructured.Unstructured { return d.BuildEdited(folder, nil) })
}

// missed gives those of a folder's effects that its build does not show. If anything else changes, that is all of them.
func (d *draft) missed(effects []*effect) (missed []*effect) {
	folder := effects[0].folder
	if !slices.ContainsFunc(effects, func(e *effect) bool { return !e.isAssumed }) {
		return nil
	}
	before, after := d.built(folder), d.BuildEdited(folder, d.edited)
	if len(before) == 0 || len(after) != len(before) {
		return effects
	}
	seen := map[*effect]bool{}
	for index, built := range before {
		own := seq.Where(effects, func(e *effect) bool { return e.isOn(built, before) })
		gone, wanted := seq.Flat(own, func(e *effect) []fields.Path { return e.gone }), built.Object
		for _, each := range own {
			wanted, _ = yamledit.Merged(wanted, each.added).(map[string]any)
		}
		stays := slices.ContainsFunc(gone, func(path fields.Path) bool { return fields.Has(after[index].Object, path) })
		isAsWanted := !stays && fields.Equal(fields.Apart(wanted, gone), fields.Apart(after[index].Object, gone))
		if !isAsWanted && len(own) == 0 {
			return effects
		}
		for _, each := range own {
			seen[each] = isAsWanted
		}
	}
	return seq.Where(effects, func(e *effect) bool { return !seen[e] })
}

// isOn compares namespaces only among objects of the same name,
// since the deployer may set the namespace after the build.
func (e *effect) isOn(built *unstructured.Unstructured, all []*unstructured.Unstructured) bool {
	subject := e.subject.Manifest
	isNamesake := func(other *unstructured.Unstructured) bool {
		return other.GetKind() == subject.GetKind() && other.GetName() == subject.GetName()
	}
	return isNamesake(built) && (built.GetNamespace() == subject.GetNamespace() || len(seq.Where(all, isNamesake)) == 1)
}
