package flux

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// variables are all that a Kustomization substitutes.
type variables struct {
	values, masked map[string]string
	// unknown are those whose values cannot be had.
	unknown map[string]*message.Problem
	// unread is set when the keys of a ConfigMap or a Secret are not known, so that it may set any variable.
	unread *message.Problem
	// settled are the variables that something of higher precedence sets, so that unread does not matter for them.
	settled map[string]bool
	// failure is what stops Flux whatever the objects use.
	failure *message.Problem
	always  bool
}

func inlineVariables(kustomization *unstructured.Unstructured) map[string]string {
	// Decoding the spec has reported a wrong type already.
	inline, _, _ := unstructured.NestedStringMap(kustomization.Object, "spec", "postBuild", "substitute")
	return inline
}

func (p *planner) variables(ctx context.Context, settings *kustomizev1.PostBuild) variables {
	v := variables{
		unknown: map[string]*message.Problem{},
		settled: map[string]bool{},
		always:  settings.SubstituteStrategy == "Always",
	}
	given, client := p.world.Variables(), holders{}
	for _, reference := range settings.SubstituteFrom {
		h := p.read(ctx, p.holderKey(reference.Kind, reference.Name))
		isAbsent := !h.exists && h.problem == nil && !reference.Optional
		if isAbsent && p.world.Paths() != nil { // a unit that this run does not see may bring it
			h.problem = message.UnfilledVariable.Problem()
		} else if isAbsent {
			h.problem = h.absence()
			if len(given) == 0 {
				v.failure = h.problem
			}
		}
		if h.problem != nil {
			h.exists, h.masked = true, map[string]string{}
			v.unread, v.settled = h.problem, map[string]bool{}
		}
		for name := range h.data {
			v.unknown[name], v.settled[name] = h.unknown[name], true
		}
		client.all = append(client.all, h)
	}
	load := func(kustomization *unstructured.Unstructured) map[string]string {
		loaded, _ := fluxkustomize.LoadVariables(ctx, client, *kustomization) // every holder that it needs is there
		return labels.Merge(labels.Merge(loaded, inlineVariables(kustomization)), given)
	}
	v.values = load(p.declared.Manifest)
	client.mask = func(_ kube.Key, _, value string) string { return redact.Placeholder(value) }
	v.masked = labels.Merge(load(cmp.Or(p.declared.Masked, p.declared.Manifest)), p.world.MaskedVariables())
	if len(v.values) > 0 && v.unread == nil {
		empty := layoutOf(p.repository).mayBeEmpty()
		v.values, v.masked = labels.Merge(empty, v.values), labels.Merge(empty, v.masked)
	}
	for name := range labels.Merge(settings.Substitute, given) {
		v.unknown[name], v.settled[name] = nil, true
	}
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		if _, isGiven := given[name]; !identifier.MatchString(name) && !isGiven {
			v.failure = cmp.Or(v.failure, message.InvalidVariable.With(message.Evidence{Name: name}))
		}
	}
	return v
}

// firstStrict is the first Flux that fails on a variable with no value. Earlier ones leave it empty.
var firstStrict = semver.MustParse("2.9.0")

// mayBeEmpty are the variables that some Kustomization sets, in a repository whose Flux leaves them empty elsewhere.
// One that nothing sets is more likely misspelled, and stays unknown.
func (l layout) mayBeEmpty() map[string]string {
	isStrict := func(text string) bool {
		version, err := semver.NewVersion(text)
		return err != nil || !version.LessThan(firstStrict)
	}
	if len(l.versions) == 0 || slices.ContainsFunc(l.versions, isStrict) {
		return nil
	}
	empty := map[string]string{}
	for _, each := range l.declarations {
		for name := range inlineVariables(each.Unstructured) {
			if identifier.MatchString(name) {
				empty[name] = ""
			}
		}
	}
	return empty
}

// fill substitutes in one object, and again with placeholders if it uses a Secret's value.
func (v variables) fill(object model.Object, reading render.Options) model.Object {
	if object.Problem != nil || (len(v.values) == 0 && !v.always && v.unread == nil) {
		return object
	}
	text := textToFill(object.Manifest)
	if !strings.Contains(text, "$") {
		return object
	}
	for _, name := range variablesIn(text) {
		object.Problem = v.unknown[name]
		if !v.settled[name] {
			object.Problem = v.unread
		}
		if object.Problem != nil {
			return object
		}
	}
	values, placeholders := used(text, v.values), used(text, v.masked)
	masked := cmp.Or(object.Masked, object.Manifest)
	usesSecret := object.Masked != nil || !maps.Equal(values, placeholders)
	type filling struct{ text, values string }
	filled := render.Once(reading.Cache, filling{text, fmt.Sprintf("%q", values)}, func() (filled model.Object) {
		filled.Manifest, filled.Problem = fill(object.Manifest, values, message.UndefinedVariable)
		return filled
	})
	object.Manifest, object.Problem = filled.Manifest, filled.Problem
	if object.Problem != nil || !usesSecret {
		return object
	}
	public := redact.PlainWords([]any{masked.Object, placeholders}).WithParts()
	masked, problem := fill(masked, placeholders, message.UndefinedVariable)
	if problem != nil {
		masked = nil
	}
	return render.WithMask(object, masked, public)
}
