package analyze

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// clues are all that the decision on a conflict rests on, beside the owner's name.
type clues struct {
	message.Evidence
	valueClues
	writerClues
}

// gatherClues adds to the evidence who else has a say in the whole object, or is asked to fill the field.
func gatherClues(c *model.Change, conflict model.Conflict, evidence message.Evidence) clues {
	found := clues{evidence, cluesInValues(c, conflict), cluesToWriter(c, conflict)}
	found.Delegate, found.Annotation = delegateOf(c, conflict.Path)
	found.Script, found.Because = found.script, found.ties[:min(len(found.ties), 1)]
	if c.Before == nil {
		return found
	}
	if reference := metav1.GetControllerOfNoCopy(c.Before); reference != nil {
		found.Controller = reference.Kind + " " + reference.Name
	}
	found.Rival = rivalOf(c)
	return found
}

// rivalOf describes another tool that keeps the whole object in line with a source of its own, or is empty.
func rivalOf(c *model.Change) string {
	if fields.At(c.Before, addOnMode) == "Reconcile" {
		return addOnManager
	}
	tool, label := known.Tracker(c.Before, c.Owners)
	if label == "" || managedfields.SameTool(c.Unit.FieldManager, managedfields.Owner{Manager: tool.Manager}) {
		return ""
	}
	return fmt.Sprintf("%s (%s)", tool.Title, label)
}

// reasons gives each clue that was found, whether or not it decided.
func (found clues) reasons(c *model.Change, conflict model.Conflict) (reasons []message.Reason) {
	found.Count, found.Other = found.siblings, conflict.Time
	saw := func(code message.Code, holds bool) {
		if holds {
			reasons = append(reasons, code.With(found.Evidence))
		}
	}
	saw(message.RecordedAs, true)
	saw(message.SawAutoscaler, conflict.Scales() && c.Autoscaler != "")
	saw(message.SawController, found.Controller != "")
	saw(message.SawRival, found.Rival != "")
	saw(message.SawScript, found.script != "")
	saw(message.SawStatus, found.reports)
	saw(message.SawClaim, found.claimsAll)
	saw(message.SawFollowUp, found.followsDeploy)
	saw(message.SawDormancy, found.dormant)
	saw(message.SawSiblings, found.siblings > 0)
	saw(message.SawPlaceholder, found.blank || found.standIn || found.zero)
	saw(message.SawGenerated, found.generated)
	saw(message.SawPinned, found.pinned)
	saw(message.SawAhead, found.ahead)
	saw(message.SawAgreement, found.wasInGit)
	saw(message.SawEdit, found.edited && !found.wasInGit)
	return append(reasons, found.ties...)
}

// injectors are the annotations that ask a controller to fill in an object's CA bundles.
var injectors = []struct{ annotation, controller string }{
	{"cert-manager.io/inject-ca-from", "cert-manager's CA injector"},
	{"cert-manager.io/inject-ca-from-secret", "cert-manager's CA injector"},
	{"cert-manager.io/inject-apiserver-ca", "cert-manager's CA injector"},
	{"service.beta.openshift.io/inject-cabundle", "OpenShift's service CA"},
}

// delegateOf finds the manifest's own word that a controller fills the field.
func delegateOf(c *model.Change, path fields.Path) (controller, annotation string) {
	if _, aggregated := c.Sent["aggregationRule"]; aggregated && fields.Name(path, 0) == "rules" {
		return "the ClusterRole aggregation controller", ""
	}
	if fields.Name(path, -1) == "caBundle" || fields.Name(path, -1) == "service-ca.crt" {
		for _, injector := range injectors {
			if value := c.Manifest.GetAnnotations()[injector.annotation]; value != "" && value != "false" {
				return injector.controller, injector.annotation
			}
		}
	}
	return "", ""
}

// IsDelegated reports whether the manifest itself asks a controller to fill the field.
func IsDelegated(c *model.Change, path fields.Path) bool {
	controller, _ := delegateOf(c, path)
	return controller != ""
}
