package deploy

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// judge gives each conflict its effect, and advice on those that the deployer does not handle.
func judge(o *observation) []*conflict {
	conflicts := seq.Map(o.conflicts, func(observed *conflict) *conflict { return new(*observed) })
	coOwners := map[string][]*conflict{}
	for _, c := range conflicts {
		var handling advice
		var caveat message.Code
		c.Effect, handling, caveat = effectOf(o, c)
		c.caveat = cmp.Or(caveat, c.caveat)
		if !c.open() {
			c.leftAlone = handling.decision == api.DecisionCede
			c.follow(handling, evidenceOn(o, c))
			continue
		}
		found := gatherClues(o, c)
		c.follow(adviceOn(o, c, found), found.Evidence)
		c.Evidence, c.agreed = wording.Each(found.shown(o, c)...), found.agreed
		followRules(o, c)
		coOwners[c.Field] = append(coOwners[c.Field], c)
	}
	for _, sharing := range coOwners {
		reconcile(sharing)
	}
	return conflicts
}

// effectOf says what the real deployer does with a conflict, and if it handles it, how.
func effectOf(o *observation, c *conflict) (effect api.Effect, handling advice, caveat message.Code) {
	ignored, caveat := o.ignores(c.path)
	switch {
	case ignored:
		return api.EffectHandled, cede(message.LeftAlone), caveat
	case isTakenOver(o, c):
		return api.EffectHandled, force(message.TakenOver), caveat
	case patchPassesOver(o, c.path):
		return api.EffectHandled, cede(message.PatchKeepsDrift), caveat
	case c.OwnershipOnly && (o.change.tool.Describe().Forces || o.treatment.ForcesBack || !o.treatment.ServerSide || c.silent):
		return api.EffectHandled, force(message.SameValue), caveat
	case c.silent || o.forces():
		return api.EffectOverwrites, advice{}, caveat
	}
	return api.EffectBlocks, advice{}, caveat
}

// patchPassesOver reports whether the deploy patches only what changed in Git, and the field did not.
func patchPassesOver(o *observation, path fields.Path) bool {
	previous, wasStated := fields.Get(o.treatment.Previous, path)
	wanted, _ := fields.Get(o.body, path)
	return o.treatment.KeepsDrift && wasStated && fields.Equal(previous, wanted)
}

// followRules lets the config file overrule the advice. A cede rule goes first.
func followRules(o *observation, c *conflict) {
	if rule, number := o.Unit.Rule(api.ActionCede, o.Key, c.path, c.Manager); number > 0 {
		c.Rule = number
		c.follow(cede(message.RuleCedes), message.Evidence{Rule: rule})
	} else if rule, number := o.Unit.Rule(api.ActionForce, o.Key, c.path, c.Manager); number > 0 {
		c.Rule, c.ApprovedUntil = number, rule.Expires
		c.follow(force(message.RuleApproves), message.Evidence{Rule: rule})
	}
}

// reconcile gives a field one decision, since it cannot be taken from one owner and left to another.
func reconcile(coOwners []*conflict) {
	// Leaving the field satisfies every owner, so a cede goes first.
	caution := []api.Decision{api.DecisionCede, api.DecisionReview, api.DecisionForce}
	leading := slices.MinFunc(coOwners, func(a, b *conflict) int { return slices.Index(caution, a.Decision) - slices.Index(caution, b.Decision) })
	for _, c := range coOwners {
		if c.Decision != leading.Decision && c.ApprovedUntil == "" {
			c.Decision, c.inquiry = leading.Decision, leading.inquiry
			c.reasons = []message.Reason{message.CoOwnerDecides.With(message.Evidence{Manager: leading.Manager})}
		}
	}
}
