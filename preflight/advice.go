package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// advise decides each open dispute from the rules, the evidence and the table, in that order.
func (i *inspection) advise() {
	byField := map[string][]*dispute{}
	for _, d := range i.disputes {
		d.Owner, d.OwnerClass = d.manager.Description, string(d.manager.Class)
		if d.Effect == EffectHandled {
			continue
		}
		i.decide(d)
		if number, rule := i.findRule(ActionCede, i.ref.Key(), d.path, d.Manager); number > 0 {
			d.Rule = number
			d.decide(DecisionCede, "A rule in the config file cedes this field: %s", because(rule))
		} else if number, rule := i.findRule(ActionForce, i.ref.Key(), d.path, d.Manager); number > 0 {
			d.Rule, d.ApprovedUntil = number, rule.Expires
			d.decide(DecisionForce, "A rule in the config file approves this takeover until %s: %s", rule.Expires, because(rule))
		}
		byField[d.Field] = append(byField[d.Field], d)
	}
	for _, coOwners := range byField {
		reconcile(coOwners)
	}
}

// reconcile gives a field one decision, since it cannot be taken from one owner and left to another.
func reconcile(coOwners []*dispute) {
	with := func(test func(*dispute) bool) *dispute {
		if index := slices.IndexFunc(coOwners, test); index >= 0 {
			return coOwners[index]
		}
		return nil
	}
	// Leaving the field satisfies every owner, so a cede goes first.
	leading := cmp.Or(with(func(d *dispute) bool { return d.Decision == DecisionCede }), with(func(d *dispute) bool { return d.Decision == DecisionReview }))
	for _, d := range coOwners {
		if leading != nil && d.Decision != leading.Decision && d.ApprovedUntil == "" {
			d.decide(leading.Decision, "It shares the field with %s, which decides the matter.", plain.Code(leading.Manager))
			d.inquiry = leading.inquiry
		}
	}
}

func (d *dispute) decide(decision Decision, format string, arguments ...any) {
	d.Decision, d.Reason = decision, fmt.Sprintf(format, arguments...)
}

// who names the owner in a sentence.
func (d *dispute) who() string { return cmp.Or(d.Owner, plain.Code(d.Manager)) }

func sentence(text string) string {
	if strings.HasPrefix(text, "a ") || strings.HasPrefix(text, "an") || strings.HasPrefix(text, "the ") || strings.HasPrefix(text, "some ") {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

func (i *inspection) decide(d *dispute) {
	if i.decideByField(d) {
		return
	}
	class := d.manager.Class
	earlierSelf := ownership.IsEarlierSelf(i.run.FieldManager, d.owner)
	controller, controlledByOwner := i.controllerOf(d)
	rival := i.rivalDeployer()
	// A program that is no deployer may well fill what the manifest leaves blank on purpose.
	fillsBlank := (i.isSecret() || fields.Name(d.path, -1) == "caBundle") && class != ownership.Deployer && class != ownership.Predecessor &&
		!earlierSelf && fields.Has(i.body, d.path) && i.isBlank(d.path) && !d.OwnershipOnly

	switch {
	case fields.Covered(d.path, d.manager.Fields...):
		d.OwnerClass = string(ownership.Controller)
		d.decide(DecisionCede, "%s manages this field on purpose, and would write it again after a force.", sentence(d.who()))
	case fillsBlank:
		d.decide(DecisionCede, "The manifest has only a blank here, and %s filled in the real value. A force would wipe it.", d.who())
	case rival != "":
		if class == ownership.Deployer && d.manager.Reconciles {
			d.Owner = rival
		}
		i.review(d, "Agree on which tool deploys this object.", "%s also deploys this object, and would undo a force. It must be reconfigured first.", sentence(rival))
	case earlierSelf:
		d.Owner, d.OwnerClass = "this same deployer, under another name or in an earlier mode", string(ownership.Predecessor)
		d.decide(DecisionForce, "The owner is this same deployer, under another name or without server-side apply. Take the field over once.")
	case class == ownership.Predecessor:
		d.decide(DecisionForce, "The owner is %s, which will not write again. Take the field over once.", d.who())
	case controlledByOwner && class != ownership.Deployer && (class != ownership.Person || d.manager.Creates):
		d.Owner, d.OwnerClass = "the controller of "+controller, string(ownership.Controller)
		d.decide(DecisionCede, "This object belongs to %s, whose controller writes this field and would write it again.", plain.Code(controller))
	case class == ownership.Person && controller == "":
		d.decide(DecisionForce, "It was set by %s, a one-off that may be an emergency fix.", d.who())
	case class == ownership.Deployer:
		i.review(d, "Find out whether that pipeline still runs. If it does, remove the field or the object from one side; if not, force once.",
			"%s also sets this field, to something else. If it still deploys, it must be reconfigured before any force, or the two will take turns.", sentence(d.who()))
	case class == ownership.Controller:
		i.review(d, "Find out why it writes the field, and whether it can be told not to.",
			"%s would write this again after a force, but the field is not known to be its own. It must be reconfigured before any force.", sentence(d.who()))
	case controller != "":
		i.review(d, "Find out whether that controller manages this field.", "This object belongs to %s, whose controller may undo a force.", plain.Code(controller))
	default:
		i.review(d, "Find out what runs under that name; the time and the other fields that it owns are the clues. If it keeps writing, it must be reconfigured before any force.",
			"%s is not a manager that this check knows, so it is unknown whether it will write again. Describe it under `managers` in the config file once you know.", plain.Code(d.Manager))
	}
}

// decideByField handles the fields that evidence ties to a controller, whatever the owner is called.
func (i *inspection) decideByField(d *dispute) (decided bool) {
	scales := d.path.Equals(fields.Replicas) || d.Subresource == "scale"
	controller, sign := i.delegation(d.path)
	partial := i.options.Copy != nil && i.options.Copy.Partial
	switch autoscaler := i.autoscaler(); {
	case scales && autoscaler != "":
		if d.manager.Class == ownership.Unknown || d.manager.Class == ownership.Controller {
			d.Owner, d.OwnerClass = autoscaler, string(ownership.Controller)
		}
		d.decide(DecisionCede, "%s decides the replica count. A force would reset it, and the conflict would return when it next scales.", autoscaler)
	case scales && d.manager.Autoscales && partial:
		i.review(d, "See whether an autoscaler still targets it. If one does, remove the field from the manifest; if not, force once.",
			"%s set this, but neither the state nor the manifests hold one for this workload.", sentence(d.who()))
		d.inquiry[0].Code = "kubectl get hpa -n " + plain.Shell(i.ref.Namespace)
	case scales && d.manager.Autoscales && !i.autoscalers.unread[i.ref.Namespace]:
		d.Owner, d.OwnerClass = "an autoscaler that is gone", string(ownership.Predecessor)
		d.decide(DecisionForce, "An autoscaler set this, but none targets the workload any more. Settle on a count and take the field back once.")
	case controller != "":
		if d.manager.Class == ownership.Unknown {
			d.Owner, d.OwnerClass = controller, string(ownership.Controller)
		}
		d.decide(DecisionCede, "The manifest has %s, so %s fills this field. A force would put the manifest's value back until it does so again.", sign, controller)
	default:
		return false
	}
	return true
}

func (i *inspection) review(d *dispute, question, format string, arguments ...any) {
	d.decide(DecisionReview, format, arguments...)
	d.inquiry = []Step{{Text: question + " This shows every owner:", Language: "sh", Code: i.kubectl("get") + " --show-managed-fields -o jsonpath='{.metadata.managedFields}'"}}
}

// kubectl starts a command about the object.
func (i *inspection) kubectl(verb string) string {
	command := "kubectl " + verb + " " + plain.Shell(i.ref.FullName()+"/"+i.ref.Name)
	if i.ref.Namespace != "" {
		command += " -n " + plain.Shell(i.ref.Namespace)
	}
	return command
}
