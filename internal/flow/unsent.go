package flow

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// withoutCluster gives what is found in a unit that needs no request. It is nil for one that does.
func withoutCluster(unit discover.Found) *finding.Run {
	spec := unit.Spec
	target := finding.Target{Target: api.Target{Name: spec.Name}, Notes: message.Given(spec.Notes...)}
	switch {
	case unit.IsOmitted():
		return &finding.Run{}
	case unit.IsSkippedPaths():
		target.Notes = append(target.Notes, message.NotContacted.Reason())
		objects := seq.Map(unit.Unchanged, func(object model.Object) finding.Object {
			return sameAsBase(spec.Name, object)
		})
		return &finding.Run{Targets: []finding.Target{target}, Objects: objects}
	case needsCluster(spec):
		return nil
	}

	origin, manifests := spec.Origin, spec.Objects
	if spec.Chart != nil {
		declared := api.Source{File: origin.Unit.File, Line: origin.Unit.Line}
		manifests = []model.Object{{Manifest: spec.Resource, Source: declared}}
	}
	objects := seq.Map(manifests, func(object model.Object) finding.Object { return settled(spec, object) })
	target.Deployer = spec.Deployer
	older := verdict.SameAs(objects).Older(objects)
	return &finding.Run{Targets: []finding.Target{target}, Objects: objects, Older: older}
}

func needsCluster(spec model.Spec) bool {
	hasObjects := spec.Chart != nil || len(model.Manifests(spec.Objects)) > 0
	return !spec.IsDeclared() || (spec.Skip() == nil && hasObjects)
}

// settled is an object of a followed unit that is skipped, or that did not render.
func settled(spec model.Spec, object model.Object) finding.Object {
	place, problem := placeOf(spec.Name, object), cmp.Or(spec.Skip(), object.Problem)
	rule, number := (&model.Unit{Spec: spec}).Rule(api.ActionExclude, place.Key(), nil)
	if number > 0 && spec.Skip() == nil && place.Kind != "" {
		problem = message.Excluded.With(message.Evidence{Rule: rule})
	} else {
		number = 0
	}
	found := finding.Settled(place, problem)
	found.ExcludedBy, found.Untouched = number, spec.IsUnchanged()
	return found
}

// sameAsBase is an object that is not sent, since it equals the base's.
func sameAsBase(target string, object model.Object) finding.Object {
	found := finding.Settled(placeOf(target, object), message.SameAsBase.Problem())
	found.Untouched = true
	return found
}

// placeOf goes by the manifest alone, since no server has said whether its kind has a namespace.
func placeOf(target string, object model.Object) finding.Place {
	place := finding.Place{Target: target, File: object.Source.File, Line: object.Source.Line}
	if manifest := object.Manifest; manifest != nil {
		place.APIVersion, place.Kind = manifest.GetAPIVersion(), manifest.GetKind()
		place.Namespace, place.Name = manifest.GetNamespace(), manifest.GetName()
	}
	return place
}
