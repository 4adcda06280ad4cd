package deploy

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// mayBeWanted is true of a live value that a person chose, and that Git does not have.
func mayBeWanted(o *observation, c *conflict) bool {
	return !c.OwnershipOnly && !c.agreed && c.ApprovedUntil == "" && (c.manager.Class == managedfields.Person || c.Manager == o.Unit.FieldManager)
}

// keepLiveValue offers to copy a manual change into Git, which makes the force unnecessary.
func keepLiveValue(o *observation, c *conflict) []remedy {
	block, _ := yaml.Marshal(c.Live)
	evidence := message.Evidence{Field: c.Field, Other: fields.JSON(c.Live), Snippet: phrase.Shorten(strings.TrimSpace(string(block)), 2000)}
	switch {
	case !mayBeWanted(o, c):
		return nil
	case c.ValueState != api.ValueKnown || c.Live == nil:
		return []remedy{told(message.CopyIntoGit.With(evidence))}
	case len(evidence.Other) <= 120:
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
				warning := api.Step{Text: wording.Text(message.MindOtherForces, message.Evidence{Names: others}), When: worded.Steps[last].When}
				worded.Steps = slices.Insert(worded.Steps, last, warning)
				worded.Fix = wording.AsText(worded.Steps)
			}
		}
	}
}
