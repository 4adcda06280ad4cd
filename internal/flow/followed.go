package flow

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/baseline"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func describe(spec model.Spec, target api.Target) api.Target {
	if spec.Origin != nil {
		target.Root, target.Unit = spec.Origin.Root, spec.Origin.Unit
	}
	return target
}

// wholeProblem is the first object's, if a declared unit has none that could be sent.
func wholeProblem(spec model.Spec) *message.Problem {
	if !spec.IsDeclared() || len(spec.Objects) == 0 || len(model.Manifests(spec.Objects)) > 0 {
		return nil
	}
	return spec.Objects[0].Problem
}

func needsCluster(spec model.Spec) bool {
	return !spec.IsDeclared() || (spec.Skip() == nil && (spec.Chart != nil || len(model.Manifests(spec.Objects)) > 0))
}

// withoutCluster gives the result of a followed unit that needs no request, or else nil.
func withoutCluster(spec model.Spec) *api.Result {
	origin := spec.Origin
	if origin.Omitted {
		return &api.Result{}
	} else if needsCluster(spec) {
		return nil
	}
	objects := spec.Objects
	if spec.Chart != nil {
		objects = []model.Object{{Manifest: spec.Resource, Source: api.Source{File: origin.Unit.File, Line: origin.Unit.Line}}}
	}
	return &api.Result{
		Targets: []api.Target{{Name: spec.Name, Deployer: spec.Deployer, Notes: wording.Each(spec.Notes...)}},
		Objects: seq.Map(objects, func(object model.Object) api.ObjectResult {
			result, problem := baseline.Skipped(spec.Name, object), cmp.Or(spec.Skip(), object.Problem)
			key := kube.Key{GroupKind: schema.GroupKind{Kind: result.Kind}, Namespace: result.Namespace, Name: result.Name}
			if rule, number := (&model.Unit{Spec: spec}).Rule(api.ActionExclude, key, nil); number > 0 && spec.Skip() == nil && result.Kind != "" {
				result.Rule, problem = number, message.Excluded.With(message.Evidence{Rule: rule})
			}
			wording.Settle(&result, problem)
			result.Untouched = spec.IsUnchanged()
			result.Existing = result.Untouched && result.Status != api.StatusSkipped
			return result
		}),
	}
}

// excuse takes back the refusals that a unit which could not be rendered may well prevent.
func excuse(u *model.Unit, results []api.ObjectResult) {
	for index, result := range results {
		group, _, _ := strings.Cut(result.APIVersion, "/")
		lacksKind := result.Cause == api.CauseUnknownKind && kube.MayBeCustom(group)
		lacksNamespace := result.Cause == api.CauseNamespaceMissing && u.Objects[index].Manifest != nil && u.Objects[index].Manifest.GetNamespace() != ""
		if len(u.Origin.Unseen) > 0 && (lacksKind || lacksNamespace) {
			wording.Settle(&results[index], message.MayBeBrought.With(message.Evidence{Detail: result.Message, Names: u.Origin.Unseen}))
		}
	}
}

// relocate points an object's findings at the file that a person would edit. A result has one file an object, so the first finding chooses it.
func relocate(ctx context.Context, u *model.Unit, results []api.ObjectResult) {
	for index := range results {
		result, object, chosen := &results[index], u.Objects[index], ""
		if u.Origin.Locate == nil || object.Manifest == nil || len(result.Edits) > 0 {
			continue
		}
		var unplaced []*int
		place := func(field string, line *int) {
			var file string
			var number int
			if paths := fields.Locate(field, object.Manifest.Object); field != "" && len(paths) > 0 {
				file, number = u.Origin.Locate(ctx, object, paths[0])
			}
			if chosen = cmp.Or(chosen, file); file != "" && file == chosen {
				*line = number
			} else {
				unplaced = append(unplaced, line)
			}
		}
		for index, conflict := range result.Conflicts {
			if conflict.Effect == api.EffectHandled || u.Drift {
				conflict.Field = ""
			}
			place(conflict.Field, &result.Conflicts[index].Line)
		}
		for index, change := range result.Changes {
			place(change.Field, &result.Changes[index].Line)
		}
		for index, hazard := range result.Hazards {
			place(hazard.Field, &result.Hazards[index].Line)
		}
		if chosen != "" && chosen != result.File {
			result.File, result.Line, result.MessageLine = chosen, 0, 0
			for _, line := range unplaced {
				*line = 0
			}
		}
	}
}
