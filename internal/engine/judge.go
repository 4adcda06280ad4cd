package engine

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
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
		evidence := gatherEvidence(o, c)
		c.follow(adviceOn(o, c, evidence), evidence)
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

type advice struct {
	decision api.Decision
	reason   message.Code
	inquiry  message.Action
	// owner and class are set where the evidence says more than the table of managers.
	owner string
	class ownership.Class
}

func cede(reason message.Code) advice  { return advice{decision: api.DecisionCede, reason: reason} }
func force(reason message.Code) advice { return advice{decision: api.DecisionForce, reason: reason} }

func review(reason message.Code, inquiry message.Action) advice {
	return advice{decision: api.DecisionReview, reason: reason, inquiry: inquiry}
}

func (a advice) naming(holds bool, owner string, class ownership.Class) advice {
	if holds {
		a.owner, a.class = owner, class
	}
	return a
}

func (c *conflict) follow(a advice, evidence message.Evidence) {
	c.Decision, c.reasons = a.decision, []message.Reason{a.reason.With(evidence)}
	c.Owner, c.OwnerClass = cmp.Or(a.owner, c.Owner), cmp.Or(string(a.class), c.OwnerClass)
	if a.decision == api.DecisionReview {
		c.inquiry = []message.Remedy{a.inquiry.With(evidence)}
	}
}

// adviceOn goes by what ties the field to a controller, whatever the owner is called, and then by who the owner is.
func adviceOn(o *observation, c *conflict, evidence message.Evidence) advice {
	manager, class := c.manager, c.manager.Class
	scales := c.path.Equals(fields.Replicas) || c.Subresource == "scale"
	earlierSelf := isEarlierSelf(o, c)
	// A program that is no deployer may well fill what the manifest leaves blank on purpose.
	mayFill := class != ownership.Deployer && class != ownership.Predecessor && !earlierSelf && !c.OwnershipOnly
	holdsPlace := (o.redactor.secret || fields.Name(c.path, -1) == "caBundle") && fields.Has(o.body, c.path) && isBlank(o, c.path)
	controls := evidence.Controller != "" && o.Owners.Find(c.owner).Touches(fields.Named("metadata", "ownerReferences"))

	switch {
	case scales && o.autoscaler != "":
		return cede(message.AutoscalerDecides).naming(class == ownership.Unknown || class == ownership.Controller, o.autoscaler, ownership.Controller)
	case scales && manager.Autoscales && o.change.copy.Partial:
		return review(message.AutoscalerUnseen, message.FindAutoscaler)
	case scales && manager.Autoscales && !slices.Contains(o.change.autoscalers.unread, o.Key.Namespace):
		return force(message.AutoscalerGone).naming(true, message.GoneAutoscaler.String(), ownership.Predecessor)
	case evidence.Delegate != "":
		return cede(message.Delegated).naming(class == ownership.Unknown, evidence.Delegate, ownership.Controller)
	case fields.Covered(c.path, manager.Fields...):
		return cede(message.ManagesField).naming(true, "", ownership.Controller)
	case mayFill && holdsPlace:
		return cede(message.FilledBlank)
	case evidence.Rival != "":
		return review(message.RivalDeploys, message.AgreeOnDeployer).naming(class == ownership.Deployer && manager.Reconciles, evidence.Rival, "")
	case earlierSelf:
		return force(message.EarlierSelf).naming(true, message.SameDeployer.String(), ownership.Predecessor)
	case class == ownership.Predecessor:
		return force(message.Predecessor)
	case controls && class != ownership.Deployer && (class != ownership.Person || manager.Creates):
		return cede(message.ControllerWrites).naming(true, message.ControllerOf.Say(evidence), ownership.Controller)
	case class == ownership.Person && evidence.Controller == "":
		return force(message.OneOff)
	case class == ownership.Deployer:
		return review(message.OtherPipeline, message.FindPipeline)
	case class == ownership.Controller:
		return review(message.NotControllersOwn, message.FindPurpose)
	case evidence.Controller != "":
		return review(message.ControllerMayWrite, message.FindController)
	}
	return review(message.UnknownManager, message.FindWriter)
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
