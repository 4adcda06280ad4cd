package deploy

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

type advice struct {
	decision api.Decision
	reason   message.Code
	inquiry  message.Action
	// whole is set when it is the object that should leave Git, and not only the field.
	whole bool
	// owner and class are set where the evidence says more than the table of managers.
	owner string
	class managedfields.Class
}

func cede(reason message.Code) advice  { return advice{decision: api.DecisionCede, reason: reason} }
func force(reason message.Code) advice { return advice{decision: api.DecisionForce, reason: reason} }

func review(reason message.Code, inquiry message.Action) advice {
	return advice{decision: api.DecisionReview, reason: reason, inquiry: inquiry}
}

func (a advice) naming(holds bool, owner string, class managedfields.Class) advice {
	if holds {
		a.owner, a.class = owner, class
	}
	return a
}

func (c *conflict) follow(a advice, evidence message.Evidence) {
	c.Decision, c.reasons, c.whole = a.decision, []message.Reason{a.reason.With(evidence)}, a.whole
	c.Owner, c.OwnerClass = cmp.Or(a.owner, c.Owner), cmp.Or(string(a.class), c.OwnerClass)
	if a.decision == api.DecisionReview {
		evidence.Owner = c.Owner
		c.inquiry = a.inquiry.With(evidence)
	}
}

// adviceOn goes by what ties the field to a controller, then by who can know its value, and only then by who the owner is.
func adviceOn(o *observation, c *conflict, found clues) advice {
	return cmp.Or(adviceByTie(o, c, found), adviceByValue(o, c, found), adviceByOwner(o, c, found))
}

func adviceByTie(o *observation, c *conflict, found clues) advice {
	manager, class := c.manager, c.manager.Class
	switch {
	case c.scales() && o.autoscaler != "":
		return cede(message.AutoscalerDecides).naming(class == managedfields.Unknown || class == managedfields.Controller, o.autoscaler, managedfields.Controller)
	case c.scales() && manager.Autoscales && o.change.copy.Partial:
		return review(message.AutoscalerUnseen, message.FindAutoscaler)
	case c.scales() && manager.Autoscales && !slices.Contains(o.change.autoscalers.unread, o.Key.Namespace):
		return force(message.AutoscalerGone).naming(true, wording.Say(message.GoneAutoscaler.Reason()), managedfields.Predecessor)
	case found.Delegate != "":
		return cede(message.Delegated).naming(class == managedfields.Unknown, found.Delegate, managedfields.Controller)
	case fields.Covered(c.path, manager.Fields...):
		return cede(message.ManagesField).naming(true, "", managedfields.Controller)
	case found.installs:
		return advice{decision: api.DecisionCede, reason: message.PlatformInstalls, whole: true}.naming(true, found.Rival, managedfields.Controller)
	case found.script != "" && (c.scales() || found.generated || found.blank || found.standIn):
		return cede(message.ScriptSets).naming(true, found.script, managedfields.Controller)
	case found.script != "":
		return review(message.ScriptWrites, message.ChooseSource).naming(true, found.script, managedfields.Controller)
	}
	return advice{}
}

// adviceByValue keeps a force away from a value that Git cannot know.
func adviceByValue(o *observation, c *conflict, found clues) advice {
	class, isImage := c.manager.Class, fields.Name(c.path, -1) == "image"
	// Where bytes are left blank, someone is meant to fill them in. Any other blank may mean "none", unless a program fills it.
	holdsPlace := found.standIn || (found.blank && (o.redactor.secret || found.generated))
	isHistory := class == managedfields.Predecessor || isEarlierSelf(o, c) || found.onlyCreates
	isProgram, mayBeScript := class == managedfields.Controller || class == managedfields.Unknown, c.manager.Verb != ""
	switch {
	case class == managedfields.Deployer && !isHistory:
	case isHistory && (holdsPlace || (found.pinned && floats(textOf(o, c.path, fields.At(o.Manifest, c.path))))):
		return review(message.OnlyLiveHasValue, message.SupplyValue)
	case isHistory && holdsSecret(o, c) && !found.edited: // a write that took the deployer's only field has erased its entry
		return review(message.MayBeRotated, message.SupplyValue)
	case isHistory:
	case holdsPlace && (isProgram || !isImage), isProgram && (found.blank || found.zero) && !found.edited:
		return cede(message.FilledBlank)
	case found.generated && !found.edited && (isProgram || (mayBeScript && fields.Name(c.path, -1) == "caBundle")):
		return cede(message.GitCannotKnow)
	case isProgram:
	case mayBeScript && (found.pinned || holdsPlace):
		return review(message.PipelinePins, message.ChooseSource).naming(true, wording.Text(message.CommandOrScript, message.Evidence{Name: c.manager.Verb}), "")
	case mayBeScript && found.ahead:
		return review(message.Downgrades, message.CatchUp)
	case (found.generated || (mayBeScript && holdsSecret(o, c))) && !found.edited:
		return review(message.MayBeRotated, message.SupplyValue)
	}
	return advice{}
}

func holdsSecret(o *observation, c *conflict) bool {
	return o.redactor.secret && fields.Name(o.redactor.storedPath(c.path), 0) == "data" && !c.OwnershipOnly
}

func adviceByOwner(o *observation, c *conflict, found clues) advice {
	manager, class := c.manager, c.manager.Class
	controls := found.Controller != "" && o.Owners.Find(c.owner).Touches(fields.Named("metadata", "ownerReferences"))
	mayHaveLeft := (class == managedfields.Deployer && !manager.Reconciles) || (class == managedfields.Unknown && !found.reports && found.Controller == "")
	wasShared := found.agreed || c.OwnershipOnly || o.Owners.Applied(o.Unit.FieldManager).Fields().Has(c.path)
	switch {
	case found.Rival != "":
		return review(message.RivalDeploys, message.AgreeOnDeployer).naming(class == managedfields.Deployer && manager.Reconciles, found.Rival, "")
	case isEarlierSelf(o, c):
		return force(message.EarlierSelf).naming(true, wording.Say(message.SameDeployer.Reason()), managedfields.Predecessor)
	case class == managedfields.Predecessor:
		return force(message.Predecessor)
	case found.onlyCreates && !found.reports:
		return force(message.OnlyCreated).naming(true, "", managedfields.Predecessor)
	case controls && class != managedfields.Deployer && (class != managedfields.Person || manager.Creates):
		return cede(message.ControllerWrites).naming(true, wording.Text(message.ControllerOf, found.Evidence), managedfields.Controller)
	case len(found.ties) > 0 && (found.edited || found.claimsAll):
		return review(message.BothWantIt, message.ChooseSource).naming(true, "", managedfields.Controller)
	case len(found.ties) > 0:
		return cede(message.TiedToField).naming(true, "", managedfields.Controller)
	case manager.Verb != "" && found.followsDeploy && !found.agreed:
		return review(message.FollowsDeploy, message.ChooseSource).naming(true, wording.Text(message.CommandOrScript, message.Evidence{Name: manager.Verb}), "")
	case class == managedfields.Person && found.Controller == "" && (found.agreed || c.OwnershipOnly):
		return force(message.NothingLost)
	case class == managedfields.Person && found.Controller == "":
		return force(message.OneOff)
	case mayHaveLeft && found.dormant && wasShared && !manager.Custom:
		return force(message.LeftOver).naming(true, "", managedfields.Predecessor)
	case mayHaveLeft && c.OwnershipOnly && class == managedfields.Deployer && c.Operation == managedfields.Update:
		return force(message.OnlyRecordMoves)
	case mayHaveLeft && class == managedfields.Deployer && isAdopted(o):
		return force(message.ChangesHands)
	case class == managedfields.Deployer:
		return review(message.OtherPipeline, message.FindPipeline)
	case class == managedfields.Controller:
		return review(message.NotControllersOwn, message.FindPurpose)
	case class == managedfields.Unknown && found.reports:
		return review(message.NotControllersOwn, message.FindPurpose).naming(true, "", managedfields.Controller)
	case found.Controller != "":
		return review(message.ControllerMayWrite, message.FindController)
	case found.ahead:
		return review(message.Downgrades, message.CatchUp)
	}
	return review(message.UnknownManager, message.FindWriter)
}

// isAdopted is true of an object that this deployer has never written, and in which only the labels that name its installer are in dispute.
func isAdopted(o *observation) bool {
	isSubstance := func(c *conflict) bool {
		return !c.OwnershipOnly && !fields.Covered(c.path, ".metadata.labels.app.kubernetes.io/*", ".metadata.labels.helm.sh/chart")
	}
	return !slices.Contains(o.Owners.Managers(), o.Unit.FieldManager) && !slices.ContainsFunc(o.conflicts, isSubstance)
}
