package deploy

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Cede is an object's proven cedes, for whoever knows the repository well enough to find the file to edit.
type Cede struct {
	model.Object
	Paths []fields.Path
	// Omittable is set when the fields can simply leave the manifest.
	Omittable bool
	// Setting is the YAML for the deployer's own object that leaves the fields alone, if it has such a setting.
	Setting string
	// LiveValues go with the Paths. They are set when the setting comes too late for this merge, so that Git must have them too.
	LiveValues []any
}

func cedeOf(o *observation, conflicts []*conflict) *Cede {
	cedes := decided(conflicts, api.DecisionCede)
	isUnfit := func(c *conflict) bool {
		return !c.Proven || (o.redactor.masked != nil && !fields.Has(o.redactor.masked.Object, c.path))
	}
	if len(cedes) == 0 || slices.ContainsFunc(cedes, isUnfit) || o.change.tool.Describe().Generates {
		return nil
	}
	found := &Cede{Object: o.Object.Object, Paths: pathsOf(cedes), Omittable: !slices.ContainsFunc(cedes, func(c *conflict) bool { return !c.omittable })}
	for _, setting := range o.settingToCede(found.Paths) {
		found.Setting = setting.Evidence.Snippet
		isShown := !slices.ContainsFunc(cedes, func(c *conflict) bool { return c.ValueState != api.ValueKnown })
		if setting.Action == message.IgnoreDifferencesEarly && !isShown {
			found.Setting = ""
		} else if setting.Action == message.IgnoreDifferencesEarly {
			found.LiveValues = seq.Map(found.Paths, func(path fields.Path) any { return fields.At(o.Live, path) })
		}
	}
	return found
}

func planCedes(o *observation, cedes []*conflict) (remedies []remedy, edits []api.Edit) {
	all := func(holds func(*conflict) bool) bool { return len(seq.Where(cedes, holds)) == len(cedes) }
	isAmended := func(c *conflict) bool { return c.caveat == message.NeededAtFirst }
	omittable := all(func(c *conflict) bool { return c.omittable })
	switch {
	case len(cedes) == 0:
		return nil, nil
	case slices.ContainsFunc(cedes, func(c *conflict) bool { return c.whole }):
		return []remedy{told(message.StopDeploying.With(message.Evidence{File: o.Source.File}))}, nil
	case slices.ContainsFunc(cedes, isAmended):
		remedies = []remedy{told(message.SetOnlyAtFirst.With(message.Evidence{Names: fields.Labels(pathsOf(seq.Where(cedes, isAmended)))}))}
		if rest := slices.DeleteFunc(slices.Clone(cedes), isAmended); len(rest) > 0 {
			remedies = append(remedies, waysToCede(o, pathsOf(rest), false)...)
		}
	default:
		remedies = waysToCede(o, pathsOf(cedes), omittable)
	}
	if !all(func(c *conflict) bool { return c.Proven }) {
		return remedies, nil
	}
	if omittable && !o.change.tool.Describe().Generates {
		edits = o.text.Edits(pathsOf(cedes))
	}
	for index := range remedies {
		remedies[index].Trial, remedies[index].Evidence.Fixable = api.TrialDryRun, len(edits) > 0
	}
	return remedies, edits
}

// waysToCede says how to leave the fields to their other owners without losing the live values.
func waysToCede(o *observation, paths []fields.Path, omittable bool) []remedy {
	setting, removal := seq.Map(o.settingToCede(paths), told), told(o.text.Removal(paths, maskFor(o, paths)))
	lost := slices.DeleteFunc(slices.Clone(paths), func(path fields.Path) bool { return !lostIfOmitted(o, path) })
	if removal.Action == message.UnsetInValues && o.change.tool.Describe().Values == "" {
		removal.Action = message.PostRender
	}
	switch {
	case len(setting) > 0 && (!omittable || o.change.tool.Describe().Generates):
		return setting
	case len(setting) > 0 && o.Source.Renderer == "":
		setting[0].Aside = true
		return append(setting, removal)
	case len(setting) > 0:
		removal.Alternative = true
		return append(setting, removal)
	case len(lost) > 0:
		return append(handOver(o, lost), removal)
	}
	return []remedy{removal}
}

func coveredBy(first fields.Path) []remedy {
	return []remedy{told(message.CededTogether.With(message.Evidence{Field: first.String()}))}
}

func maskFor(o *observation, paths []fields.Path) render.Mask {
	if slices.ContainsFunc(paths, func(path fields.Path) bool { return !o.redactor.mayShow(path, fields.At(o.Manifest, path)) }) {
		return render.MaskValues
	}
	if o.redactor.secret || o.redactor.onlySafe || len(o.Source.Items) > 0 || o.Source.InList { // a List's next item may be a Secret
		return render.MaskNeighbours
	}
	return render.MaskNothing
}

// handOver makes it safe to drop fields that the next deploy would otherwise reset.
func handOver(o *observation, paths []fields.Path) (remedies []remedy) {
	switch setting := o.settingToCede(paths); {
	case o.treatment.ServerSide:
	case o.treatment.FromRecord:
		remedies = []remedy{told(message.Remedy{Action: message.UpgradeServerSide})}
	case len(setting) > 0:
		return seq.Map(setting, told)
	default:
		return []remedy{forget(o, paths)}
	}
	switch {
	case !slices.ContainsFunc(paths, func(path fields.Path) bool { return len(o.others.Owning(path)) == 0 }):
		return remedies
	case len(paths) > 1 || !paths[0].Equals(fields.Replicas):
		return append(remedies, told(message.Remedy{Action: message.AwaitNewOwner}))
	}
	holder := o.Key.Stub(o.ref.Version).Object
	holder["spec"] = map[string]any{"replicas": fields.At(o.Live, fields.Replicas)}
	evidence := o.evidence()
	evidence.Manager, evidence.Snippet = "handover-to-autoscaler", fields.JSON(holder)
	return append(remedies, remedy{Remedy: message.HandOverReplicas.With(evidence), write: new(kube.Apply(evidence.Manager, holder, false))})
}

// forget takes the fields out of the last-applied annotation, so that a client-side apply does not delete them.
func forget(o *observation, paths []fields.Path) remedy {
	previous := o.treatment.Previous
	reduced, positions := fields.Without(previous, paths)
	patch := seq.Flat(paths, func(path fields.Path) []fields.Operation { return fields.KeyTests(previous, path) })
	for _, position := range slices.Backward(positions) {
		patch = append(patch, fields.Remove(fields.Pointer(previous, position)))
	}
	evidence := o.evidence()
	evidence.Names, evidence.Snippet = fields.Labels(paths), fields.JSON(patch)
	annotated := map[string]any{"metadata": map[string]any{"annotations": map[string]any{kube.LastApplied: fields.JSON(reduced)}}}
	return remedy{Remedy: message.EditLastApplied.With(evidence), write: &kube.Write{Manager: "kubectl", Patch: types.MergePatchType, Body: annotated}}
}
