// Package diff says what a deploy does to an object: the fields and the images that change, the Pods that restart,
// and what a reviewer must not miss. Like the rules of package analyze it is pure, and it judges nothing.
package diff

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// comparison is the two forms of an object that a reader is shown.
type comparison struct {
	*model.Change
	// from is nil for a new object. With asText, the two are manifests, and else a server's answers.
	from, to *unstructured.Unstructured
	asText   bool
	// base and stated are the base's manifest and the change's, with a Secret's values where a server keeps them.
	base, stated *unstructured.Unstructured
	differences  []fields.Difference
}

// Of gives the effects of one change, and what it means for the Pods that other objects run.
func Of(c *model.Change) (finding.Effects, Subject) {
	d, isKnown := compare(c)
	if !isKnown {
		return finding.Effects{}, Subject{}
	}
	effects := finding.Effects{AsText: d.asText && len(d.differences) > 0, Hook: known.IsHook(c.Manifest)}
	switch {
	case d.from == nil && effects.Hook && c.Unit.Base == nil: // only a base tells whether a hook is new
		return effects, Subject{}
	case d.from == nil:
		effects.Body, effects.Earlier = c.Sensitive.Body(), d.isAsInBase(nil)
	case d.from.GetName() != d.to.GetName():
		effects.Replaces = c.Sensitive.Name(d.from.GetName())
	}
	effects.Diff = seq.Map(d.differences, d.printable)
	effects.Images, effects.Charts = d.images(), d.charts()
	effects.Marks = d.marks(effects.Images)

	subject := d.subject()
	restart, isAffected := d.ownRestart(subject.Workload)
	if d.Ref.GroupKind() == kube.Pod && !effects.Hook {
		restart, isAffected = d.podRestart(effects.Images)
	}
	if isAffected {
		effects.Restarts, effects.Rollout = []finding.Restart{restart}, restart.Restarts
	}
	return effects, subject
}

// compare is false where nothing is known of what the deploy does, or it leaves the object out.
func compare(c *model.Change) (d comparison, isKnown bool) {
	cause := cmp.Or(c.Failure, &message.Problem{}).Cause
	isPassedOver := c.Status == api.StatusSkipped && cause != api.CauseEncrypted && cause != api.CauseUnserved
	if c.Manifest == nil || isPassedOver || (c.Problem != nil && !c.Encrypted) {
		return d, false
	}
	d = comparison{Change: c, base: asStored(c.Base), stated: asStored(c.Manifest)}
	if followsUnitElsewhere(c) {
		d.base = nil
	}
	isUnsentAndNew := c.Status == api.StatusSkipped && d.base == nil && c.Unit.Base != nil
	isNew := (c.Status == api.StatusCreated && c.Before == nil) || isUnsentAndNew
	// A hook is gone after each deploy, and a sandbox may have refused what the real cluster has.
	mayHaveExisted := d.base != nil && (c.StateIsBase || known.IsHook(c.Manifest))
	switch former := predecessor(c); {
	case c.Before != nil && c.After != nil:
		d.from, d.to = c.Before, c.After
	case isNew && former != nil:
		d.from, d.to, d.base, d.asText = asStored(former), d.stated, asStored(former), true
	case isNew && !mayHaveExisted:
		d.to = d.stated
		return d, true
	case d.base != nil:
		d.from, d.to, d.asText = d.base, d.stated, true
	default:
		return d, false
	}
	if c.Status != api.StatusUnchanged {
		all := fields.Compare(kube.Content(d.from), kube.Content(d.to), managedfields.Recorded(d.from, d.to))
		d.differences = seq.Where(slices.DeleteFunc(all, d.repeatsUID), d.isCertain)
	}
	return d, true
}

// followsUnitElsewhere is true of a manifest with no namespace, whose unit the change moves to another.
// The base's like manifest is then that of another object.
func followsUnitElsewhere(c *model.Change) bool {
	hasNone := c.Base != nil && c.Base.GetNamespace() == "" && c.Ref.Namespace != ""
	return hasNone && c.Unit.Base != nil && c.Unit.Base.Namespace != c.Unit.Namespace
}

// asStored folds a Secret's stringData into its data, and drops what SOPS notes about a file.
func asStored(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	if manifest == nil {
		return nil
	}
	stored := kube.WithoutSOPS(manifest.Object)
	if texts, hasTexts := stored["stringData"].(map[string]any); hasTexts && manifest.GetKind() == kube.Secret.Kind {
		data := maps.Clone(fields.Or(stored, map[string]any{}, "data"))
		for key, text := range texts {
			data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, text))
		}
		stored["data"] = data
		delete(stored, "stringData")
	}
	return &unstructured.Unstructured{Object: stored}
}

// generatedName ends in the hash that Kustomize's generators add:
// https://github.com/kubernetes-sigs/kustomize/blob/api/v0.21.0/api/hasher/hasher.go
var generatedName = regexp.MustCompile(`^(.+)-[2456789bcdfghkmt]{10}$`)

// predecessor is the base's manifest of a generated ConfigMap or Secret, which gets a new name with each edit.
func predecessor(c *model.Change) *unstructured.Unstructured {
	stemOf := func(key kube.Key) kube.Key {
		key.Name = generatedName.ReplaceAllString(key.Name, "$1")
		return key
	}
	own := kube.KeyOf(c.Manifest)
	if c.Base != nil || c.Unit.Base == nil || !kube.IsConfig(own.GroupKind) || stemOf(own) == own {
		return nil
	}
	return seq.First(model.Manifests(c.Unit.Base.Objects), func(manifest *unstructured.Unstructured) bool {
		key := kube.KeyOf(manifest)
		return key != stemOf(key) && stemOf(key) == stemOf(own)
	})
}

// isCertain is false where a stand-in for a value may be all that differs, and the base does not show an edit.
// A snapshot has stand-ins for what is secret, and a render has them for what SOPS has encrypted.
func (d comparison) isCertain(each fields.Difference) bool {
	if d.asText {
		return true
	}
	varies := d.Rerendered != nil &&
		!fields.Equal(fields.At(asStored(d.Rerendered), each.Path), fields.At(d.stated, each.Path))
	isValueUnknown := redact.HasStandIn(each.Before) || (d.StateIsRedacted && d.Sensitive.ComesFromSecret(each.Path)) ||
		(d.HasPlaceholders() && !redact.IsPublicInSecret(each.Path)) || varies
	switch {
	case redact.IsStandIn(each.Former.String()):
		return false
	case each.Before != nil && each.After != nil && isValueUnknown:
	case each.Before == nil && d.StateIsRedacted && d.Sensitive.HidesAny(each.Path):
	default:
		return true
	}
	return d.base != nil && !d.isAsInBase(each.Path)
}

// isAsInBase reports whether the base says of the field just what the change does. A nil path is the whole object.
func (d comparison) isAsInBase(path fields.Path) bool {
	if d.base == nil || d.Unit.TakesFlagValues { // the base's own pipeline may have had other flags
		return false
	}
	// A position in a list means nothing across versions of it.
	if first := slices.IndexFunc(path, func(step fields.Step) bool { return step.Index != nil }); first >= 0 {
		path = path[:first]
	}
	former, _ := fields.Get(d.base.Object, path)
	later, _ := fields.Get(d.stated.Object, path)
	// A default comes and goes with what it is a default of.
	if former == nil && later == nil {
		return len(fields.Position(d.base.Object, path)) == len(fields.Position(d.stated.Object, path)) &&
			(d.wasStated(path) || d.isAsInBase(path[:len(path)-1]))
	}
	return fields.Equal(former, later)
}

// isEarlier is true of a difference that this change is not the cause of.
func (d comparison) isEarlier(each fields.Difference) bool {
	return !d.asText && !d.StateIsBase && d.isAsInBase(each.Path)
}

func (d comparison) printable(each fields.Difference) finding.FieldDiff {
	if d.isDrawn(each) {
		each.After = drawnValue
	}
	found := finding.FieldDiff{
		Field: d.Sensitive.Field(each.Path), Type: api.DiffChanged, Values: d.Sensitive.Difference(d.from, d.to, each),
		Noise: d.noiseClass(each), Earlier: d.isEarlier(each),
	}
	switch {
	case each.IsOrder:
		found.Type = api.DiffReordered
	case each.Before == nil:
		found.Type = api.DiffAdded
	case each.After == nil:
		found.Type = api.DiffRemoved
	}
	if found.Noise == "" && each.After != nil && d.LineOf != nil {
		found.Line = d.LineOf(each.Path)
	}
	return found
}
