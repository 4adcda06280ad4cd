package baseline

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Skipped is the result of an object that is not sent, since it equals the base's.
func Skipped(target string, object model.Object) api.ObjectResult {
	result := api.ObjectResult{Target: target, File: object.Source.File, Line: object.Source.Line, Untouched: true}
	wording.Settle(&result, message.SameAsBase.Problem())
	if manifest := object.Manifest; manifest != nil {
		result.APIVersion, result.Kind, result.Namespace, result.Name = manifest.GetAPIVersion(), manifest.GetKind(), manifest.GetNamespace(), manifest.GetName()
	}
	return result
}

// Gaps notes where a unit's base fails to render, unless the change has the very same fault.
// It names only the files: the renderer's own words may quote a value, and are no longer this change's to act on.
func Gaps(u *model.Unit) message.Reason {
	base := cmp.Or(u.Base, &model.Unit{}).Objects
	broken := seq.Where(base, func(o model.Object) bool {
		return o.Problem != nil && (o.Problem.Cause == api.CauseParse || o.Problem.Cause == api.CauseRender)
	})
	var files []string
	for index, shared := range model.Untouched(broken, u.Objects) {
		if !shared {
			files = append(files, broken[index].Source.File)
		}
	}
	switch {
	case len(files) == 0:
		return message.Reason{}
	case len(broken) == len(base):
		return message.BaseFails.With(message.Evidence{Names: seq.Set(files)})
	}
	return message.BasePartFails.With(message.Evidence{Names: seq.Set(files)})
}

type finding struct{ object, sort, field, detail string }

// eachFinding visits an object's findings, with the flag that marks each as existing.
func eachFinding(result *api.ObjectResult, visit func(id finding, existing *bool)) {
	object := result.Title()
	if result.Status == api.StatusRejected || result.Status == api.StatusUnchecked || result.Cause == api.CauseForceRefused {
		visit(finding{object, string(result.Status), "", string(result.Cause)}, new(bool))
	}
	for index, conflict := range result.Conflicts {
		visit(finding{object, string(conflict.Effect), conflict.Field, conflict.Manager}, &result.Conflicts[index].Existing)
	}
	for index, hazard := range result.Hazards {
		visit(finding{object, "hazard", hazard.Field, string(hazard.Code)}, &result.Hazards[index].Existing)
	}
}

func hasFindings(result api.ObjectResult) bool {
	return result.Status == api.StatusRejected || result.Status == api.StatusUnchecked || len(result.Conflicts)+len(result.Hazards) > 0
}

// Findings are what the base would hit.
type Findings map[finding]bool

// Check checks the base's form of the objects that have findings now. An untouched
// object is checked too, since a change elsewhere, such as a new autoscaler, may be the cause.
func Check(ctx context.Context, u *model.Unit, results []api.ObjectResult, check func(context.Context, *model.Unit) (*api.Result, error)) Findings {
	troubled := map[[2]string]bool{}
	for _, result := range seq.Where(results, hasFindings) {
		troubled[[2]string{result.Kind, result.Name}] = true
	}
	if u.Base == nil || len(troubled) == 0 {
		return nil
	}
	base, _ := u.Base.Narrow(func(index int) bool {
		manifest := u.Base.Objects[index].Manifest
		return manifest == nil || troubled[[2]string{manifest.GetKind(), manifest.GetName()}]
	})
	result, err := check(ctx, base)
	if err != nil {
		return nil // the cluster has failed, which the change's own objects say
	}
	found, now, then := Findings{}, foundationsOf(u), foundationsOf(base)
	for index := range result.Objects {
		if before := &result.Objects[index]; before.Cause.NeedsSandbox() {
			object := base.Objects[index : index+1]
			found[finding{object: before.Title()}] = reflect.DeepEqual(base.Foundations(object, now), base.Foundations(object, then))
		} else if !before.Cause.IsFault() {
			eachFinding(before, func(id finding, _ *bool) { found[id] = true })
		}
	}
	return found
}

// foundationsOf gives a unit's Namespaces and CRDs, in an order that narrowing does not change.
func foundationsOf(u *model.Unit) []model.Object {
	objects := model.FoundationsIn(slices.Concat(u.Objects, u.Related))
	slices.SortStableFunc(objects, func(a, b model.Object) int { return cmp.Compare(a.Manifest.GetName(), b.Manifest.GetName()) })
	return objects
}

// Mark flags the findings that the base has too.
func (f Findings) Mark(results []api.ObjectResult) {
	for index := range results {
		result := &results[index]
		// The base gets no second pass. An untouched object that waited there for the same Namespace and CRD has nothing new.
		waitedInBase := result.Untouched && f[finding{object: result.Title()}]
		result.Existing = hasFindings(*result)
		eachFinding(result, func(id finding, existing *bool) {
			*existing = f[id] || (waitedInBase && !result.Cause.IsFault())
			result.Existing = result.Existing && *existing
		})
	}
}
