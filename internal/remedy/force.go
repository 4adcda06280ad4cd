package remedy

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const (
	// longestInline is the longest value that fits in a sentence, and longestPasted the longest that is given at all.
	longestInline = 120
	longestPasted = 2000
)

// mayBeWanted is true of a live value that a person chose, and that Git does not have.
func (a *advisor) mayBeWanted(d *dispute) bool {
	isByHand := d.Manager.Class == managedfields.Person || d.Owner.Manager == a.Unit.FieldManager
	return isByHand && !d.OwnershipOnly && !d.found.Conflict.WasInGit && d.approvedUntil == ""
}

// keepLiveValue offers to copy a manual change into Git, which makes the force unnecessary.
func (a *advisor) keepLiveValue(d *dispute) []step {
	live := d.Values.Live
	evidence := message.Evidence{Field: d.found.Field.String(), Value: live}
	switch {
	case !a.mayBeWanted(d):
		return nil
	case live.Content() == nil:
		return []step{manual(message.CopyIntoGit.With(evidence))}
	case len(fields.JSON(live.Content())) <= longestInline:
		return []step{manual(message.SetInGit.With(evidence))}
	}
	block, _ := yaml.Marshal(live.Content()) // it was JSON before
	evidence.Snippet = phrase.Shorten(strings.TrimSpace(string(block)), longestPasted)
	return []step{manual(message.PasteIntoGit.With(evidence))}
}

// waysToForce puts the handover first, since the deployer's own flag takes every field that it deploys.
func (a *advisor) waysToForce(d *dispute, handover []step, hasCedes, hasReviews bool) []step {
	command, flag := a.tool.Force(deployer.ObjectOf(a.Change)), message.ForceOnce
	if hasCedes {
		flag = message.CedeThenForce
	} else if hasReviews {
		flag = message.ReviewThenForce
	}
	byFlag, evidence := manual(flag.With(command)), a.forceRule(d)
	evidence.Names, evidence.Might = []string{d.found.Field.Label()}, a.mayBeWanted(d)
	switch isHandedOver := a.isReleasable(d) && len(handover) > 0; {
	case isHandedOver && command.Snippet == "":
		return handover
	case isHandedOver:
		byFlag.Alternative = true
		return append(slices.Clip(handover), byFlag)
	case command.Snippet != "" && !d.Silent && (d.Effect == api.EffectBlocks || a.Unit.ForcePreview):
		return []step{byFlag}
	case d.approvedUntil != "":
		return []step{manual(message.TakenAsApproved.With(evidence))}
	}
	return []step{manual(message.AcceptTakeover.With(evidence))}
}

var forceFlags = []message.Action{message.ForceOnce, message.CedeThenForce, message.ReviewThenForce}

// WarnOfWideForce gives new advice for each force flag that would also take another object's contested fields.
// The run's objects go with the unit's own.
func WarnOfWideForce(tool deployer.Deployer, u *model.Unit, run finding.Run) map[*finding.Finding]finding.Advice {
	// scopeOf is equal for the objects that one command deploys.
	scopeOf := func(index int) string {
		if tool.Describe().ForcesAll {
			return ""
		}
		return cmp.Or(u.Objects[index].Source.Root, u.Objects[index].Source.File)
	}
	isContested := func(found *finding.Finding) bool {
		return found.IsOpen() && run.Advice[found].Decision != api.DecisionForce
	}
	contested := map[string][]int{}
	for index, object := range run.Objects {
		if slices.ContainsFunc(object.Findings, isContested) {
			contested[scopeOf(index)] = append(contested[scopeOf(index)], index)
		}
	}
	warned := map[*finding.Finding]finding.Advice{}
	for index, object := range run.Objects {
		others := sync.OnceValue(func() []string {
			return seq.Pick(contested[scopeOf(index)], func(other int) (string, bool) {
				return run.Objects[other].Title(), other != index
			})
		})
		for _, found := range object.Findings {
			advice := run.Advice[found]
			last := len(advice.Steps) - 1
			if last < 0 || !slices.Contains(forceFlags, advice.Steps[last].Action) || len(others()) == 0 {
				continue
			}
			warning := message.MindOtherForces.With(message.Evidence{Names: others()})
			warning.When = advice.Steps[last].InPlan()
			advice.Steps = slices.Insert(slices.Clone(advice.Steps), last, warning)
			warned[found] = advice
		}
	}
	return warned
}
