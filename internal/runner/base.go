package runner

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/preflight"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// sameAsBase decides, without a cluster, whether the change leaves this deploy as it was.
func (p *part) sameAsBase(ctx context.Context) (objects []api.Object, same bool) {
	head, base := p.head, p.base
	if base == nil || !p.SameConfig || !p.sameDeployerObject() {
		return nil, false
	}
	objects, before := head.objects, base.objects
	if head.chart != nil {
		installation := source.Installation{Release: cmp.Or(head.Settings.Release, head.chart.Name), Namespace: cmp.Or(head.Settings.Namespace, "default")}
		objects = head.chart.Render(ctx, installation).Objects
		if head.chart.Digest == base.chart.Digest {
			return objects, true
		}
		// A render without the cluster could skip the very branch that changed.
		if head.chart.AsksCluster || base.chart.AsksCluster {
			return nil, false
		}
		before = base.chart.Render(ctx, installation).Objects
	}
	return objects, len(objects) == len(before) && !slices.Contains(compare(objects, before), false)
}

func (p *part) sameDeployerObject() bool {
	return reflect.DeepEqual(p.head.options.DeployerObject, p.base.options.DeployerObject)
}

// untouched says, for each object, whether the base has it exactly as it is.
func (p *part) untouched() []bool {
	if p.base == nil {
		return make([]bool, len(p.head.objects))
	}
	return compare(p.head.objects, p.base.objects)
}

func compare(objects, before []api.Object) []bool {
	// A document that does not parse has no identity but its text.
	identify := func(object api.Object) kube.Key {
		if object.Manifest == nil {
			return kube.Key{Namespace: object.Source.File, Name: object.Source.Text}
		}
		return kube.KeyOf(object.Manifest)
	}
	unmatched := map[kube.Key][]api.Object{}
	for _, object := range before {
		unmatched[identify(object)] = append(unmatched[identify(object)], object)
	}
	same := make([]bool, len(objects))
	for index, object := range objects {
		key := identify(object)
		twin := slices.IndexFunc(unmatched[key], func(old api.Object) bool { return reflect.DeepEqual(old.Manifest, object.Manifest) })
		if same[index] = twin >= 0 && (object.Manifest != nil || object.Source.Text != ""); same[index] {
			unmatched[key] = slices.Delete(unmatched[key], twin, twin+1)
		}
	}
	return same
}

func sameAsBase(object api.Object) api.ObjectResult {
	result := api.ObjectResult{
		File: object.Source.File, Line: object.Source.Line, Untouched: true,
		Status: api.StatusSkipped, Cause: api.CauseSameAsBase, Message: "It is the same as in the base.",
	}
	if manifest := object.Manifest; manifest != nil {
		result.APIVersion, result.Kind, result.Namespace, result.Name = manifest.GetAPIVersion(), manifest.GetKind(), manifest.GetNamespace(), manifest.GetName()
	}
	return result
}

func hasFindings(result api.ObjectResult) bool {
	return result.Status == api.StatusRejected || result.Status == api.StatusUnchecked || len(result.Conflicts)+len(result.Hazards) > 0
}

// finding identifies one finding across two versions of the manifests.
type finding struct{ object, sort, field, detail string }

// eachFinding visits an object's findings, with the flag that marks each as existing.
func eachFinding(result *api.ObjectResult, visit func(id finding, existing *bool)) {
	object := result.Title()
	if result.Status == api.StatusRejected || result.Status == api.StatusUnchecked || result.Cause == api.CauseForceRefused {
		visit(finding{object, string(result.Status), "", string(result.Cause)}, new(bool))
	}
	for index := range result.Conflicts {
		conflict := &result.Conflicts[index]
		visit(finding{object, string(conflict.Effect), conflict.Field, conflict.Manager}, &conflict.Existing)
	}
	for index := range result.Hazards {
		hazard := &result.Hazards[index]
		visit(finding{object, "hazard", hazard.Field, string(hazard.Code)}, &hazard.Existing)
	}
}

// checkBase finds what the base would hit, on the objects that have findings now. An untouched
// object is checked too, since a change elsewhere, such as a new autoscaler, may be the cause.
func (p *part) checkBase(ctx context.Context, results []api.ObjectResult) map[finding]bool {
	if p.base == nil {
		return nil
	}
	troubled := map[[2]string]bool{}
	for _, result := range results {
		if hasFindings(result) {
			troubled[[2]string{result.Kind, result.Name}] = true
		}
	}
	options := p.pinned(p.base.options)
	var objects []api.Object
	for _, object := range p.base.objects {
		if object.Manifest == nil || troubled[[2]string{object.Manifest.GetKind(), object.Manifest.GetName()}] {
			objects = append(objects, object)
		} else {
			options.Related = append(options.Related, object)
		}
	}
	if len(troubled) == 0 || len(objects) == 0 {
		return nil
	}
	result, err := p.ask(ctx, objects, options)
	if err != nil {
		return nil // every finding then counts as new
	}
	found, headFoundations, baseFoundations := map[finding]bool{}, p.head.foundations(), p.base.foundations()
	for index := range result.Objects {
		if before := &result.Objects[index]; before.Cause.NeedsSandbox() {
			object := objects[index : index+1]
			found[finding{object: before.Title()}] = reflect.DeepEqual(
				foundations(object, headFoundations, options.Namespace), foundations(object, baseFoundations, options.Namespace))
		} else if !before.Cause.IsFault() {
			eachFinding(before, func(id finding, _ *bool) { found[id] = true })
		}
	}
	return found
}

// foundations are the deploy's Namespaces and CRDs.
func (d *deploy) foundations() []api.Object {
	return slices.DeleteFunc(slices.Concat(d.objects, d.options.Related), func(object api.Object) bool {
		return object.Manifest == nil || !slices.Contains([]schema.GroupKind{kube.Namespace, kube.CRD}, kube.KeyOf(object.Manifest).GroupKind)
	})
}

func markExisting(results []api.ObjectResult, inBase map[finding]bool) {
	for index := range results {
		result := &results[index]
		// The base gets no second pass. An untouched object that waited there for the same Namespace and CRD has nothing new.
		waitedInBase := result.Untouched && inBase[finding{object: result.Title()}]
		result.Existing = hasFindings(*result)
		eachFinding(result, func(id finding, existing *bool) {
			*existing = inBase[id] || (waitedInBase && !result.Cause.IsFault())
			result.Existing = result.Existing && *existing
		})
	}
}

// findOwnApprovals checks again, under the base's rules, the objects that a rule new in this change lets through.
func (p *part) findOwnApprovals(ctx context.Context, objects []api.Object, results []api.ObjectResult, options preflight.Options) {
	if p.BaseConfig == nil {
		return
	}
	isNew := func(number int) bool {
		return number > 0 && !slices.Contains(p.BaseConfig.Rules, options.Rules[number-1])
	}
	var doubtful, related []api.Object
	var positions []int
	for index, result := range results {
		if isNew(result.Rule) || slices.ContainsFunc(result.Conflicts, func(c api.Conflict) bool { return c.ApprovedUntil != "" && isNew(c.Rule) }) {
			doubtful, positions = append(doubtful, objects[index]), append(positions, index)
		} else {
			related = append(related, objects[index])
		}
	}
	if len(doubtful) == 0 {
		return
	}
	options = p.pinned(options)
	options.Rules, options.Related = p.BaseConfig.Rules, slices.Concat(options.Related, related)
	without, err := p.ask(ctx, doubtful, options)
	if err == nil {
		for index, position := range positions {
			without.Objects[index].Untouched = results[position].Untouched
		}
		markExisting(without.Objects, p.checkBase(ctx, without.Objects))
		p.Gate.Judge(without)
	}
	for index, position := range positions {
		if err != nil || without.Objects[index].Fails {
			p.approvedByOwnRule = append(p.approvedByOwnRule, plain.Code(results[position].Title()))
		}
	}
}
