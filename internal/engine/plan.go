package engine

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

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

// plan gives each open conflict its remedies. It returns the edits that make all the cedes, if there are such.
func plan(o *observation, conflicts []*conflict) (edits []api.Edit) {
	cedes, reviews := decided(conflicts, api.DecisionCede), decided(conflicts, api.DecisionReview)
	var ceding []message.Remedy
	if len(cedes) > 0 {
		omittable := !slices.ContainsFunc(cedes, func(c *conflict) bool { return !c.omittable })
		proven := !slices.ContainsFunc(cedes, func(c *conflict) bool { return !c.Proven })
		ceding = waysToCede(o, pathsOf(cedes), omittable)
		if omittable && proven && !o.change.tool.Describe().Generates {
			edits = o.text.Edits(pathsOf(cedes))
		}
	}
	for _, c := range conflicts {
		rule := api.Rule{Kind: o.Key.Kind, Namespace: o.Key.Namespace, Name: o.Key.Name, Field: c.Field}
		switch {
		case !c.open():
			continue
		case c.Decision == api.DecisionCede:
			c.remedies, rule.Action, rule.Reason = ceding, api.ActionCede, message.CedeRuleReason.Say(evidenceOn(o, c))
			if len(cedes) > maxRepeats && c != cedes[0] {
				c.remedies = cededWith(cedes[0].path)
			}
		case c.Decision == api.DecisionForce:
			c.remedies = append(keepLiveValue(o, c), wayToForce(o, c, len(cedes) > 0, len(reviews) > 0))
			rule.Action, rule.Manager, rule.Reason = api.ActionForce, c.Manager, message.TakeoverReason.Say(evidenceOn(o, c))
			rule.Expires = o.Unit.Now.UTC().AddDate(0, 0, api.ApprovalDays).Format(time.DateOnly)
		default:
			c.remedies = c.inquiry
		}
		if c.Rule == 0 && rule.Action != "" {
			c.SuggestedRule = rule.String()
		}
		c.reasons = append(c.reasons, c.caveat.With(o.evidence()), message.ManagersOwnWayOut.With(message.Evidence{Detail: c.manager.Remedy}))
	}
	return edits
}

// waysToCede says how to leave the fields to their other owners without losing the live values.
func waysToCede(o *observation, paths []fields.Path, omittable bool) []message.Remedy {
	setting, removal := o.settingToCede(paths), o.text.Removal(paths, maskFor(o, paths))
	lost := slices.DeleteFunc(slices.Clone(paths), func(path fields.Path) bool { return !lostIfOmitted(o, path) })
	switch {
	case len(setting) > 0 && (!omittable || o.change.tool.Describe().Generates):
		return setting
	case len(setting) > 0:
		removal.Alternative = true
		return append(setting, removal)
	case len(lost) > 0:
		return append(handOver(o, lost), removal)
	}
	return []message.Remedy{removal}
}

func cededWith(first fields.Path) []message.Remedy {
	return []message.Remedy{message.CededTogether.With(message.Evidence{Field: first.String()})}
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
func handOver(o *observation, paths []fields.Path) (remedies []message.Remedy) {
	switch setting := o.settingToCede(paths); {
	case o.treatment.ServerSide:
	case o.treatment.FromRecord:
		remedies = []message.Remedy{{Action: message.UpgradeServerSide}}
	case len(setting) > 0:
		return setting
	default:
		return []message.Remedy{message.EditLastApplied.With(o.evidence())}
	}
	switch {
	case !slices.ContainsFunc(paths, func(path fields.Path) bool { return len(o.others.Owning(path)) == 0 }):
		return remedies
	case len(paths) > 1 || !paths[0].Equals(fields.Replicas):
		return append(remedies, message.Remedy{Action: message.AwaitNewOwner})
	}
	holder, _ := yaml.Marshal(map[string]any{
		"apiVersion": o.ref.APIVersion(), "kind": o.Key.Kind, "metadata": map[string]string{"name": o.Key.Name, "namespace": o.Key.Namespace},
		"spec": map[string]any{"replicas": fields.At(o.Live, fields.Replicas)},
	})
	return append(remedies, message.HandOverReplicas.With(message.Evidence{Snippet: string(holder)}))
}

// keepLiveValue offers to copy a manual change into Git, which makes the force unnecessary.
func keepLiveValue(o *observation, c *conflict) []message.Remedy {
	inline, _ := json.Marshal(c.Live)
	block, _ := yaml.Marshal(c.Live)
	evidence := message.Evidence{Field: c.Field, Value: string(inline), Snippet: plain.Shorten(strings.TrimSpace(string(block)), 2000)}
	switch {
	case c.OwnershipOnly || c.ApprovedUntil != "" || (c.manager.Class != ownership.Person && c.Manager != o.Unit.FieldManager):
		return nil
	case c.ValueState != api.ValueKnown || c.Live == nil:
		return []message.Remedy{message.CopyIntoGit.With(evidence)}
	case len(inline) <= 120:
		return []message.Remedy{message.SetInGit.With(evidence)}
	}
	return []message.Remedy{message.PasteIntoGit.With(evidence)}
}

func wayToForce(o *observation, c *conflict, hasCedes, hasReviews bool) message.Remedy {
	switch command := o.change.tool.Force(o.Object); {
	case command.Snippet == "" || c.silent || (c.Effect == api.EffectOverwrites && !o.Unit.ForcePreview):
		return message.AcceptTakeover.With(o.evidence())
	case hasCedes:
		return message.CedeThenForce.With(command)
	case hasReviews:
		return message.ReviewThenForce.With(command)
	default:
		return message.ForceOnce.With(command)
	}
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
			if len(others) > 0 && each.open() && each.Decision == api.DecisionForce && each.remedies[last].Evidence.Snippet != "" {
				each.remedies = slices.Insert(each.remedies, last, message.MindOtherForces.With(message.Evidence{Names: others}))
				e.result.Conflicts[index] = each.worded()
			}
		}
	}
}
