package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxRepeats is how many cedes of one object each get steps. Past it they share the first one's, or the cost would grow by their square.
const maxRepeats = 50

// remedy is a step, with what its command does, so that a sandbox can do the same.
type remedy struct {
	message.Remedy
	write   *kube.Write
	deletes bool
}

func told(what message.Remedy) remedy { return remedy{Remedy: what} }

func (r remedy) acts() bool { return r.write != nil || r.deletes }

func stepsOf(o *observation, remedies []remedy) []api.Step {
	return message.Steps(o.Unit.Context, seq.Map(remedies, func(r remedy) message.Remedy { return r.Remedy })...)
}

// plan gives each open conflict its remedies, of which release is the object's. It returns the edits that make all the cedes, if there are such.
func plan(o *observation, conflicts []*conflict, release []remedy) []api.Edit {
	cedes, reviews, forces := decided(conflicts, api.DecisionCede), decided(conflicts, api.DecisionReview), decided(conflicts, api.DecisionForce)
	ceding, edits := planCedes(o, cedes)
	questions := inquiries(reviews)
	for _, c := range seq.Where(conflicts, (*conflict).open) {
		c.SuggestedRule = suggestedRule(o, c)
		switch {
		case c.Decision == api.DecisionCede && len(cedes) > maxRepeats && c != cedes[0]:
			c.remedies = coveredBy(cedes[0].path)
		case c.Decision == api.DecisionCede:
			c.remedies = ceding
		case c.Decision == api.DecisionReview:
			c.remedies = slices.Concat(questions[c.inquiry.Action], keepLiveValue(o, c), []remedy{told(message.ShowOwners.With(o.evidence()))})
		case len(forces) > maxRepeats && c != forces[0] && len(release) > 0:
			c.remedies = []remedy{told(message.ForcedTogether.With(message.Evidence{Field: forces[0].Field}))}
		default:
			c.remedies = append(keepLiveValue(o, c), waysToForce(o, c, release, len(cedes) > 0, len(reviews) > 0)...)
		}
		c.reasons = append(c.reasons, c.caveat.With(o.evidence()), message.ManagersOwnWayOut.With(message.Evidence{Detail: c.manager.Remedy}))
	}
	return edits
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
		remedies = []remedy{told(message.SetOnlyAtFirst.With(message.Evidence{Names: labelsOf(pathsOf(seq.Where(cedes, isAmended)))}))}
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

func suggestedRule(o *observation, c *conflict) string {
	rule := api.Rule{Kind: o.Key.Kind, Namespace: o.Key.Namespace, Name: o.Key.Name, Field: c.Field}
	switch {
	case c.Rule > 0 || c.Decision == api.DecisionReview:
		return ""
	case c.Decision == api.DecisionCede:
		rule.Action, rule.Reason = api.ActionCede, message.CedeRuleReason.Say(evidenceOn(o, c))
	default:
		rule = forceRule(o, c)
	}
	return rule.String()
}

func forceRule(o *observation, c *conflict) api.Rule {
	return api.Rule{
		Action: api.ActionForce, Kind: o.Key.Kind, Namespace: o.Key.Namespace, Name: o.Key.Name, Field: c.Field, Manager: c.Manager,
		Reason: message.TakeoverReason.Say(evidenceOn(o, c)), Expires: o.Unit.Now.UTC().AddDate(0, 0, api.ApprovalDays).Format(time.DateOnly),
	}
}

// inquiries asks each question once, about all the fields that raise it.
func inquiries(reviews []*conflict) map[message.Action][]remedy {
	questions := map[message.Action][]remedy{}
	for _, alike := range seq.Group(reviews, func(c *conflict) message.Action { return c.inquiry.Action }) {
		question := alike[0].inquiry
		question.Evidence.Names = seq.Set(seq.Map(alike, func(c *conflict) string { return cmp.Or(fields.Label(c.path), c.Field) }))
		question.Evidence.Might = !slices.ContainsFunc(alike, func(c *conflict) bool { return c.ValueState != api.ValueKnown || c.OwnershipOnly || c.Live == nil })
		if question.Action != (message.Action{}) {
			questions[question.Action] = []remedy{told(question)}
		}
	}
	return questions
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

func maskFor(o *observation, paths []fields.Path) source.Mask {
	if slices.ContainsFunc(paths, func(path fields.Path) bool { return !o.redactor.mayShow(path, fields.At(o.Manifest, path)) }) {
		return source.MaskValues
	}
	if o.redactor.secret || o.redactor.onlySafe || len(o.Source.Items) > 0 || o.Source.InList { // a List's next item may be a Secret
		return source.MaskNeighbours
	}
	return source.MaskNothing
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
	evidence.Names, evidence.Snippet = labelsOf(paths), fields.JSON(patch)
	annotated := map[string]any{"metadata": map[string]any{"annotations": map[string]any{kube.LastApplied: fields.JSON(reduced)}}}
	return remedy{Remedy: message.EditLastApplied.With(evidence), write: &kube.Write{Manager: "kubectl", Patch: types.MergePatchType, Body: annotated}}
}

// mayBeWanted is true of a live value that a person chose, and that Git does not have.
func mayBeWanted(o *observation, c *conflict) bool {
	return !c.OwnershipOnly && !c.agreed && c.ApprovedUntil == "" && (c.manager.Class == ownership.Person || c.Manager == o.Unit.FieldManager)
}

// keepLiveValue offers to copy a manual change into Git, which makes the force unnecessary.
func keepLiveValue(o *observation, c *conflict) []remedy {
	block, _ := yaml.Marshal(c.Live)
	evidence := message.Evidence{Field: c.Field, Value: fields.JSON(c.Live), Snippet: plain.Shorten(strings.TrimSpace(string(block)), 2000)}
	switch {
	case !mayBeWanted(o, c):
		return nil
	case c.ValueState != api.ValueKnown || c.Live == nil:
		return []remedy{told(message.CopyIntoGit.With(evidence))}
	case len(evidence.Value) <= 120:
		return []remedy{told(message.SetInGit.With(evidence))}
	}
	return []remedy{told(message.PasteIntoGit.With(evidence))}
}

// waysToForce puts the release first, since the deployer's own flag takes every field that it deploys.
func waysToForce(o *observation, c *conflict, release []remedy, hasCedes, hasReviews bool) []remedy {
	command, flag := o.change.tool.Force(o.Object), message.ForceOnce
	if hasCedes {
		flag = message.CedeThenForce
	} else if hasReviews {
		flag = message.ReviewThenForce
	}
	byFlag, evidence := told(flag.With(command)), o.evidence()
	evidence.Names, evidence.Snippet, evidence.Might = []string{cmp.Or(fields.Label(c.path), c.Field)}, forceRule(o, c).String(), mayBeWanted(o, c)
	switch isReleased := isReleasable(o, c) && len(release) > 0; {
	case isReleased && command.Snippet == "":
		return release
	case isReleased:
		byFlag.Alternative = true
		return append(slices.Clip(release), byFlag)
	case command.Snippet != "" && !c.silent && (c.Effect == api.EffectBlocks || o.Unit.ForcePreview):
		return []remedy{byFlag}
	case c.ApprovedUntil != "":
		return []remedy{told(message.TakenAsApproved.With(evidence))}
	}
	return []remedy{told(message.AcceptTakeover.With(evidence))}
}

// warnOfWideForce puts a warning before each force command that would also hit another object's contested fields.
func warnOfWideForce(c *change) {
	scope := func(e *entry) string {
		if c.tool.Describe().ForcesAll {
			return ""
		}
		return cmp.Or(e.Source.Root, e.Source.File)
	}
	contested := map[string][]*entry{}
	for _, e := range c.checked {
		if slices.ContainsFunc(e.conflicts, func(c *conflict) bool { return c.open() && c.Decision != api.DecisionForce }) {
			contested[scope(e)] = append(contested[scope(e)], e)
		}
	}
	for _, e := range c.checked {
		if len(decided(e.conflicts, api.DecisionForce)) == 0 {
			continue
		}
		others := seq.Pick(contested[scope(e)], func(other *entry) (string, bool) { return other.result.Title(), other != e })
		for index, each := range e.conflicts {
			last := len(each.remedies) - 1
			if len(others) > 0 && each.open() && each.Decision == api.DecisionForce && each.hasForceFlag() && len(e.result.Conflicts[index].Steps) > 0 {
				worded := &e.result.Conflicts[index]
				warning := api.Step{Text: message.MindOtherForces.Say(message.Evidence{Names: others}), When: worded.Steps[last].When}
				worded.Steps = slices.Insert(worded.Steps, last, warning)
				worded.Fix = message.AsText(worded.Steps)
			}
		}
	}
}
