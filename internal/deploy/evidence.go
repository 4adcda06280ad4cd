package deploy

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// clues are all that the advice on a conflict rests on, beside the owner's name.
type clues struct {
	message.Evidence
	valueClues
	writerClues
}

func gatherClues(o *observation, c *conflict) clues {
	found := clues{tiesOfObject(o, c), cluesInValues(o, c), cluesToWriter(o, c)}
	found.Script, found.Detail = found.script, wording.Join(found.ties[:min(len(found.ties), 1)]...)
	return found
}

// shown gives each clue that was found as a sentence, whether or not it decided.
func (found clues) shown(o *observation, c *conflict) []message.Reason {
	found.Count, found.Other = found.siblings, c.Time
	type clue struct {
		holds bool
		code  message.Code
	}
	return append(seq.Pick([]clue{
		{true, message.RecordedAs},
		{c.scales() && o.autoscaler != "", message.SawAutoscaler},
		{found.Controller != "", message.SawController},
		{found.Rival != "", message.SawRival},
		{found.script != "", message.SawScript},
		{found.reports, message.SawStatus},
		{found.claimsAll, message.SawClaim},
		{found.followsDeploy, message.SawFollowUp},
		{found.dormant, message.SawDormancy},
		{found.siblings > 0, message.SawSiblings},
		{found.blank || found.standIn || found.zero, message.SawPlaceholder},
		{found.generated, message.SawGenerated},
		{found.pinned, message.SawPinned},
		{found.ahead, message.SawAhead},
		{found.agreed, message.SawAgreement},
		{found.edited && !found.agreed, message.SawEdit},
	}, func(each clue) (message.Reason, bool) { return each.code.With(found.Evidence), each.holds }), found.ties...)
}

// tiesOfObject finds who else has a say in the whole object, or is asked to fill the field.
func tiesOfObject(o *observation, c *conflict) message.Evidence {
	evidence := evidenceOn(o, c)
	evidence.Delegate, evidence.Annotation = delegateOf(o, c.path)
	if o.Live == nil {
		return evidence
	}
	if reference := metav1.GetControllerOfNoCopy(o.Live); reference != nil {
		evidence.Controller = reference.Kind + " " + reference.Name
	}
	// A rival keeps the whole object in line with a source of its own.
	tracker, mark := known.Tracker(o.Live, o.Owners)
	if fields.At(o.Live, addOnMode) == "Reconcile" {
		evidence.Rival = wording.Say(message.AddOnManager.Reason())
	} else if mark != "" && !managedfields.SameTool(o.Unit.FieldManager, managedfields.Owner{Manager: tracker.Manager}) {
		evidence.Rival = fmt.Sprintf("%s (%s)", tracker.Title, mark)
	}
	return evidence
}

// injectors are the annotations that ask a controller to fill in an object's CA bundles.
var injectors = []struct{ annotation, controller string }{
	{"cert-manager.io/inject-ca-from", "cert-manager's CA injector"},
	{"cert-manager.io/inject-ca-from-secret", "cert-manager's CA injector"},
	{"cert-manager.io/inject-apiserver-ca", "cert-manager's CA injector"},
	{"service.beta.openshift.io/inject-cabundle", "OpenShift's service CA"},
}

// delegateOf finds the manifest's own word that a controller fills the field.
func delegateOf(o *observation, path fields.Path) (controller, annotation string) {
	if _, aggregated := o.body["aggregationRule"]; aggregated && fields.Name(path, 0) == "rules" {
		return "the ClusterRole aggregation controller", ""
	}
	if fields.Name(path, -1) == "caBundle" || fields.Name(path, -1) == "service-ca.crt" {
		for _, injector := range injectors {
			if value := o.Manifest.GetAnnotations()[injector.annotation]; value != "" && value != "false" {
				return injector.controller, injector.annotation
			}
		}
	}
	return "", ""
}

func isDelegated(o *observation, path fields.Path) bool {
	controller, _ := delegateOf(o, path)
	return controller != ""
}
