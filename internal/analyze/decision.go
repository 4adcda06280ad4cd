package analyze

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// decision is whose a field should be, and why. The zero decision leaves that to the next test.
type decision struct {
	api.Decision
	reason message.Code
	// question is what to find out, for a review.
	question message.Action
	// isWholeObject is set when it is the object that should leave Git, and not only the field.
	isWholeObject bool
	// owner and class are set where the evidence says more than the table of managers.
	owner string
	class managedfields.Class
}

func cede(reason message.Code) decision { return decision{Decision: api.DecisionCede, reason: reason} }
func force(reason message.Code) decision {
	return decision{Decision: api.DecisionForce, reason: reason}
}

func review(reason message.Code, question message.Action) decision {
	return decision{Decision: api.DecisionReview, reason: reason, question: question}
}

// as corrects the class of the owner, and by its description.
func (d decision) as(class managedfields.Class) decision {
	d.class = class
	return d
}

func (d decision) by(owner string) decision {
	d.owner = owner
	return d
}

// These describe owners as the table of managers does, where the evidence says more than that table.
const (
	goneAutoscaler = "an autoscaler that is gone"
	sameDeployer   = "this same deployer, under another name or in an earlier mode"
	addOnManager   = "the platform's add-on manager"
)

func likelyPipeline(verb string) string { return "a likely pipeline (kubectl " + verb + ")" }

// decide goes by what ties the field to a controller, then by who can know its value,
// and only then by who the owner is.
func decide(c *model.Change, conflict model.Conflict, found clues) decision {
	return cmp.Or(byAutoscaler(c, conflict), byTie(conflict, found), byValue(c, conflict, found),
		byOwner(c, conflict, found))
}

func byAutoscaler(c *model.Change, conflict model.Conflict) decision {
	class := conflict.Manager.Class
	switch {
	case !conflict.Scales():
	case c.Autoscaler != "" && (class == managedfields.Unknown || class == managedfields.Controller):
		return cede(message.AutoscalerDecides).by(c.Autoscaler).as(managedfields.Controller)
	case c.Autoscaler != "":
		return cede(message.AutoscalerDecides)
	case conflict.Manager.Autoscales && c.StateIsPartial:
		return review(message.AutoscalerUnseen, message.FindAutoscaler)
	case conflict.Manager.Autoscales && !c.AutoscalersUnread:
		return force(message.AutoscalerGone).by(goneAutoscaler).as(managedfields.Predecessor)
	}
	return decision{}
}

func byTie(conflict model.Conflict, found clues) decision {
	const controller = managedfields.Controller
	switch {
	case found.Delegate != "" && conflict.Manager.Class == managedfields.Unknown:
		return cede(message.Delegated).by(found.Delegate).as(controller)
	case found.Delegate != "":
		return cede(message.Delegated)
	case fields.Covered(conflict.Path, conflict.Manager.Fields...):
		return cede(message.ManagesField).as(controller)
	case found.installs:
		whole := cede(message.PlatformInstalls).by(found.Rival).as(controller)
		whole.isWholeObject = true
		return whole
	case found.script != "" && (conflict.Scales() || found.generated || found.blank || found.standIn):
		return cede(message.ScriptSets).by(found.script).as(controller)
	case found.script != "":
		return review(message.ScriptWrites, message.ChooseSource).by(found.script).as(controller)
	}
	return decision{}
}

// byValue keeps a force away from a value that Git cannot know.
func byValue(c *model.Change, conflict model.Conflict, found clues) decision {
	class, name := conflict.Manager.Class, fields.Name(conflict.Path, -1)
	// Where bytes are left blank, someone is meant to fill them in.
	// Any other blank may mean "none", unless a program fills it.
	holdsPlace := found.standIn || (found.blank && (c.IsSecret() || found.generated))
	isHistory := class == managedfields.Predecessor || isEarlierSelf(c, conflict) || found.onlyCreates
	isProgram := class == managedfields.Controller || class == managedfields.Unknown
	mayBeScript := conflict.Manager.Verb != ""
	isSecretKey := c.IsSecret() && fields.Name(c.StoredPath(conflict.Path), 0) == "data" && !conflict.OwnershipOnly
	floatsInGit := found.pinned && floats(textOf(c, conflict.Path, fields.At(c.Manifest, conflict.Path)))
	switch {
	case class == managedfields.Deployer && !isHistory:
	case isHistory && (holdsPlace || floatsInGit):
		return review(message.OnlyLiveHasValue, message.SupplyValue)
	case isHistory && isSecretKey && !found.edited: // a write that took the deployer's only field erased its entry
		return review(message.MayBeRotated, message.SupplyValue)
	case isHistory:
	case holdsPlace && (isProgram || name != "image"), isProgram && (found.blank || found.zero) && !found.edited:
		return cede(message.FilledBlank)
	case found.generated && !found.edited && (isProgram || (mayBeScript && name == "caBundle")):
		return cede(message.GitCannotKnow)
	case isProgram:
	case mayBeScript && (found.pinned || holdsPlace):
		return review(message.PipelinePins, message.ChooseSource).by(likelyPipeline(conflict.Manager.Verb))
	case mayBeScript && found.ahead:
		return review(message.Downgrades, message.CatchUp)
	case (found.generated || (mayBeScript && isSecretKey)) && !found.edited:
		return review(message.MayBeRotated, message.SupplyValue)
	}
	return decision{}
}

func byOwner(c *model.Change, conflict model.Conflict, found clues) decision {
	manager := conflict.Manager
	isDeployer, isPerson := manager.Class == managedfields.Deployer, manager.Class == managedfields.Person
	isUnknown, hasController := manager.Class == managedfields.Unknown, found.Controller != ""
	controls := hasController && c.Owners.Find(conflict.Owner).Touches(fields.Named("metadata", "ownerReferences"))
	mayHaveLeft := (isDeployer && !manager.Reconciles) || (isUnknown && !found.reports && !hasController)
	losesNothing := found.wasInGit || conflict.OwnershipOnly
	wasShared := losesNothing || c.AppliedBefore().Fields().Has(conflict.Path)
	switch {
	case found.Rival != "" && isDeployer && manager.Reconciles:
		return review(message.RivalDeploys, message.AgreeOnDeployer).by(found.Rival)
	case found.Rival != "":
		return review(message.RivalDeploys, message.AgreeOnDeployer)
	case isEarlierSelf(c, conflict):
		return force(message.EarlierSelf).by(sameDeployer).as(managedfields.Predecessor)
	case manager.Class == managedfields.Predecessor:
		return force(message.Predecessor)
	case found.onlyCreates && !found.reports:
		return force(message.OnlyCreated).as(managedfields.Predecessor)
	case controls && !isDeployer && (!isPerson || manager.Creates):
		return cede(message.ControllerWrites).by("the controller of " + found.Controller).as(managedfields.Controller)
	case len(found.ties) > 0 && (found.edited || found.claimsAll):
		return review(message.BothWantIt, message.ChooseSource).as(managedfields.Controller)
	case len(found.ties) > 0:
		return cede(message.TiedToField).as(managedfields.Controller)
	case manager.Verb != "" && found.followsDeploy && !found.wasInGit:
		return review(message.FollowsDeploy, message.ChooseSource).by(likelyPipeline(manager.Verb))
	case isPerson && !hasController && losesNothing:
		return force(message.NothingLost)
	case isPerson && !hasController:
		return force(message.OneOff)
	case mayHaveLeft && found.dormant && wasShared && !manager.Custom:
		return force(message.LeftOver).as(managedfields.Predecessor)
	case mayHaveLeft && isDeployer && conflict.OwnershipOnly && conflict.Owner.Operation == managedfields.Update:
		return force(message.OnlyRecordMoves)
	case mayHaveLeft && isDeployer && isAdopted(c):
		return force(message.ChangesHands)
	case isDeployer:
		return review(message.OtherPipeline, message.FindPipeline)
	case manager.Class == managedfields.Controller, isUnknown && found.reports:
		return review(message.NotControllersOwn, message.FindPurpose).as(managedfields.Controller)
	case hasController:
		return review(message.ControllerMayWrite, message.FindController)
	case found.ahead:
		return review(message.Downgrades, message.CatchUp)
	}
	return review(message.UnknownManager, message.FindWriter)
}

// isEarlierSelf needs more than the name, since a person's command may write under the deployer's.
func isEarlierSelf(c *model.Change, conflict model.Conflict) bool {
	hasLastApplied := c.Owners.Find(conflict.Owner).Fields().Has(kube.LastAppliedPath)
	wasDeploy := conflict.Manager.Class != managedfields.Person || hasLastApplied
	return wasDeploy && managedfields.IsEarlierSelf(c.Unit.FieldManager, conflict.Owner)
}

// installerLabels name the tool that installed an object.
var installerLabels = []string{".metadata.labels.app.kubernetes.io/*", ".metadata.labels.helm.sh/chart"}

// isAdopted is true of an object that this deployer has never written,
// and in which only the labels that name its installer are in dispute.
func isAdopted(c *model.Change) bool {
	isSubstance := func(conflict model.Conflict) bool {
		return !conflict.OwnershipOnly && !fields.Covered(conflict.Path, installerLabels...)
	}
	return !slices.Contains(c.Owners.Managers(), c.Unit.FieldManager) && !slices.ContainsFunc(c.Conflicts, isSubstance)
}
