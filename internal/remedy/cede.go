package remedy

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy/edit"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// provenCede is nil unless an edit of the repository can make all the object's cedes.
func (a *advisor) provenCede() *edit.Cede {
	cedes := a.decided(api.DecisionCede)
	isUnfit := func(d *dispute) bool { return !d.proven || d.found.Field.IsHidden() }
	if len(cedes) == 0 || slices.ContainsFunc(cedes, isUnfit) || a.tool.Describe().Generates {
		return nil
	}
	cede := &edit.Cede{Object: a.Object, Paths: pathsOf(cedes), Omittable: areOmittable(cedes)}
	isHidden := slices.ContainsFunc(cedes, func(d *dispute) bool { return !d.Values.Live.IsShown() })
	for _, setting := range a.settingToCede(cede.Paths) {
		comesLate := setting.Action == message.IgnoreDifferencesEarly
		if comesLate && isHidden { // Git would need the live values
			continue
		}
		cede.Setting = setting.Evidence.Snippet
		if comesLate {
			cede.LiveValues = seq.Map(cede.Paths, func(path fields.Path) redact.Value {
				return a.Sensitive.Value(path, fields.At(a.Before, path))
			})
		}
	}
	return cede
}

func areOmittable(cedes []*dispute) bool {
	return !slices.ContainsFunc(cedes, func(d *dispute) bool { return !d.omittable })
}

func (a *advisor) planCedes(cedes []*dispute) (steps []step, edits []api.Edit) {
	amended, plain := seq.Split(cedes, func(d *dispute) bool { return d.caveat == message.NeededAtFirst })
	switch {
	case len(cedes) == 0:
		return nil, nil
	case slices.ContainsFunc(cedes, func(d *dispute) bool { return d.found.Conflict.IsWholeObject }):
		return []step{manual(message.StopDeploying.With(message.Evidence{File: a.Source.File}))}, nil
	case len(amended) > 0:
		names := a.Sensitive.Names(pathsOf(amended))
		steps = []step{manual(message.SetOnlyAtFirst.With(message.Evidence{Names: names}))}
		if len(plain) > 0 {
			steps = append(steps, a.waysToCede(pathsOf(plain), false)...)
		}
	default:
		steps = a.waysToCede(pathsOf(cedes), areOmittable(cedes))
	}
	if slices.ContainsFunc(cedes, func(d *dispute) bool { return !d.proven }) {
		return steps, nil
	}
	if areOmittable(cedes) && !a.tool.Describe().Generates {
		edits = a.text().Edits(pathsOf(cedes))
	}
	for index := range steps {
		steps[index].Trial, steps[index].Evidence.Fixable = api.TrialDryRun, len(edits) > 0
	}
	return steps, edits
}

// settingToCede is the tool's own way to leave fields to others, unless it would still fail on their values.
func (a *advisor) settingToCede(paths []fields.Path) []message.Remedy {
	if a.Treatment.DryRunsFirst && a.Refusal != nil {
		return nil
	}
	return a.tool.Cede(deployer.ObjectOf(a.Change), paths)
}

// waysToCede says how to leave the fields to their other owners without losing the live values.
func (a *advisor) waysToCede(paths []fields.Path, omittable bool) []step {
	profile := a.tool.Describe()
	setting := seq.Map(a.settingToCede(paths), manual)
	removal := manual(a.text().Removal(paths, a.maskFor(paths)))
	if removal.Action == message.UnsetInValues && profile.Values == "" {
		removal.Action = message.PostRender
	}
	lost := seq.Where(paths, a.IsLostIfOmitted)
	switch {
	case len(setting) > 0 && (!omittable || profile.Generates):
		return setting
	case len(setting) > 0 && a.Source.Renderer == "":
		setting[0].Aside = true
		return append(setting, removal)
	case len(setting) > 0:
		removal.Alternative = true
		return append(setting, removal)
	case len(lost) > 0:
		return append(a.keepLiveValues(lost), removal)
	}
	return []step{removal}
}

func cededWith(first redact.Field) []step {
	return []step{manual(message.CededTogether.With(message.Evidence{Field: first.String()}))}
}

// maskFor says how much of the manifest's text a diff may show.
func (a *advisor) maskFor(paths []fields.Path) render.Mask {
	isHidden := func(path fields.Path) bool { return !a.Sensitive.Value(path, fields.At(a.Manifest, path)).IsShown() }
	isInList := len(a.Source.Items) > 0 || a.Source.InList // a List's next item may be a Secret
	switch {
	case slices.ContainsFunc(paths, isHidden):
		return render.MaskValues
	case a.IsSecret() || a.Unit.SafeValues || isInList:
		return render.MaskNeighbours
	}
	return render.MaskNothing
}

// keepLiveValues makes it safe to drop fields that the next deploy would otherwise reset.
func (a *advisor) keepLiveValues(paths []fields.Path) (steps []step) {
	switch setting := a.settingToCede(paths); {
	case a.Treatment.ServerSide:
	case a.Treatment.FromRecord:
		steps = []step{manual(message.Remedy{Action: message.UpgradeServerSide})}
	case len(setting) > 0:
		return seq.Map(setting, manual)
	default:
		return []step{a.editLastApplied(paths)}
	}
	if !slices.ContainsFunc(paths, func(path fields.Path) bool { return len(a.Others.Owning(path)) == 0 }) {
		return steps
	}
	count := a.Sensitive.Value(fields.Replicas, fields.At(a.Before, fields.Replicas))
	if len(paths) > 1 || !paths[0].Equals(fields.Replicas) || !count.IsShown() {
		return append(steps, manual(message.Remedy{Action: message.AwaitNewOwner}))
	}
	// This is the way of https://kubernetes.io/docs/reference/using-api/server-side-apply/#transferring-ownership
	holder := a.Key().Stub(a.Ref.Version).Object
	holder["spec"] = map[string]any{"replicas": count.Content()}
	evidence := a.Evidence()
	evidence.Manager, evidence.Snippet = "handover-to-autoscaler", fields.JSON(holder)
	write := kube.Apply(evidence.Manager, holder, false)
	return append(steps, step{Remedy: message.HandOverReplicas.With(evidence), write: &write})
}

// editLastApplied takes the fields out of the last-applied annotation, so that a client-side apply keeps them.
func (a *advisor) editLastApplied(paths []fields.Path) step {
	previous := a.Treatment.Previous
	reduced, positions := fields.Without(previous, paths)
	patch := seq.Flat(paths, func(path fields.Path) []fields.Operation { return fields.KeyTests(previous, path) })
	for _, position := range slices.Backward(positions) {
		patch = append(patch, fields.Remove(fields.Pointer(previous, position)))
	}
	evidence := a.Evidence()
	evidence.Names, evidence.Snippet = a.Sensitive.Names(paths), fields.JSON(patch)
	annotated := fields.Nested([]string{"metadata", "annotations", kube.LastApplied}, fields.JSON(reduced))
	write := &kube.Write{Manager: "kubectl", Patch: types.MergePatchType, Body: annotated}
	return step{Remedy: message.EditLastApplied.With(evidence), write: write}
}
