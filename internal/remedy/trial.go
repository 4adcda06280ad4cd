package remedy

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// trial is what a deploy makes of the manifest without the fields to cede.
type trial struct {
	// outcome is nil if the server refused it, and failure then says why.
	outcome   *unstructured.Unstructured
	failure   message.Reason
	remaining []managedfields.Claim
	// cannotCreate is the server's objection to the manifest as a new object, if the cedes are the reason.
	cannotCreate []message.Reason
}

// try puts each decision to the server, and turns what does not hold up into a review.
func (a *advisor) try(ctx context.Context) {
	if slices.ContainsFunc(a.disputes, func(d *dispute) bool { return d.found.Conflict.IsWholeObject }) {
		return // without the object, there is no deploy to try
	}
	for _, d := range a.decided(api.DecisionCede) {
		if d.Path == nil || !fields.Has(a.Sent, d.Path) {
			a.withdraw(d, message.NothingToRemove.Reason())
		}
	}
	counterparts := a.Counterparts
	if a.cedesEndClash() {
		a.blockers, counterparts = nil, nil
	}
	// Each round withdraws at least one cede or proves the rest.
	cedes, tried := a.decided(api.DecisionCede), 0
	for len(cedes) > 0 && len(cedes) != tried {
		a.weighCedes(cedes, a.tryWithout(ctx, pathsOf(cedes), counterparts))
		cedes, tried = a.decided(api.DecisionCede), len(cedes)
	}

	forcePasses := a.After != nil || (len(cedes) > 0 && len(a.blockers) == 0)
	a.cededAway = forcePasses && a.Status == api.StatusRejected
	for _, d := range a.decided(api.DecisionForce) {
		d.proven = forcePasses
		if !forcePasses && !a.isClearable() { // else the plan clears the blockers, which only a sandbox can try
			a.withdrawForce(d)
		}
	}
}

// cedesEndClash reports whether each field that clashes with the live object is among those to cede.
func (a *advisor) cedesEndClash() bool {
	positionOf := func(d *dispute) fields.Path { return fields.Position(a.Sent, d.Path) }
	ceded := seq.Map(a.decided(api.DecisionCede), positionOf)
	withCounterparts := fields.Outermost(slices.Concat(ceded, a.Counterparts))
	return len(a.Counterparts) > 0 && len(withCounterparts) == len(fields.Outermost(ceded))
}

// tryWithout leaves out the counterparts too, since a clash has a remedy of its own.
func (a *advisor) tryWithout(ctx context.Context, paths, counterparts []fields.Path) (t trial) {
	tried := a.probe.Try(ctx, a.Change, slices.Concat(paths, counterparts))
	t.outcome, t.remaining, t.failure.Code = tried.After, tried.Claims, message.TrialUnanswered
	if tried.Failure != nil {
		t.failure = message.FailsWithoutField.With(message.Evidence{Because: tried.Failure.Reasons()})
	}
	// The built-in workloads default their replicas, which spares the commonest cede a request.
	isDefaulted := a.Ref.Group == "apps" && len(paths) == 1 && paths[0].Equals(fields.Replicas)
	if t.outcome != nil && !isDefaulted {
		t.cannotCreate = a.objectionToCreate(ctx, paths)
	}
	return t
}

func (a *advisor) objectionToCreate(ctx context.Context, omitted []fields.Path) []message.Reason {
	reduced, _ := fields.Without(a.Sent, omitted)
	err := a.probe.Create(ctx, reduced).Err
	if !apierrors.IsInvalid(err) {
		return nil
	}
	// A Service's own ports are "already allocated" with or without the fields.
	anyway := sets.New(kube.CausesOf(a.probe.Create(ctx, a.Sent).Err)...)
	if anyway.HasAll(kube.CausesOf(err)...) {
		return nil
	}
	return message.Given(a.probe.Quote(ctx, a.Change, err))
}

func (a *advisor) weighCedes(cedes []*dispute, t trial) {
	hasSetting := len(a.settingToCede(pathsOf(cedes))) > 0
	for _, d := range cedes {
		isSameField := func(left managedfields.Claim) bool { return left.Field == d.Printed }
		remains := slices.ContainsFunc(t.remaining, isSameField)
		isAmended, isLost := a.holdsOwnContent(d), a.IsLostIfOmitted(d.Path)
		isKept := a.Before == nil || a.SameIn(t.outcome, d.Path)
		switch {
		case t.outcome == nil:
			a.withdraw(d, t.failure)
		case remains:
			a.withdraw(d, message.ConflictRemains.Reason())
		case !isKept && !isLost && !hasSetting: // there are steps that keep a value which is known to be lost
			a.withdraw(d, message.ValueLost.Reason())
		case t.cannotCreate != nil && !hasSetting:
			a.withdraw(d, message.CannotCreate.With(message.Evidence{Because: t.cannotCreate}))
		case isAmended && !hasSetting && !fields.Extends(fields.At(a.Before, d.Path), fields.At(a.Manifest, d.Path)):
			a.withdraw(d, message.HoldsOwnContent.Reason())
		default:
			isLost = isLost || !isKept
			d.omittable = t.cannotCreate == nil && !isLost && !isAmended
			d.proven = a.Before != nil && (!isLost || hasSetting)
			if isAmended && !hasSetting {
				d.caveat = message.NeededAtFirst
			}
		}
	}
}

func (a *advisor) withdraw(d *dispute, why message.Reason) {
	d.decision, d.approvedUntil, d.proven = api.DecisionReview, "", false
	d.reasons = append(d.reasons, why)
	d.question = message.SettleWithOwner.With(analyze.EvidenceOn(a.Change, d.found))
}

func (a *advisor) withdrawForce(d *dispute) {
	d.reasons = nil
	a.withdraw(d, message.ForceFails.With(message.Evidence{Because: a.Failure.Reasons()}))
	d.question = message.Remedy{} // the refusal has the steps
	isRefusedField := slices.ContainsFunc(kube.FaultsIn(a.Refusal), func(fault string) bool {
		return strings.HasPrefix("."+fault, d.Printed+" ")
	})
	if isRefusedField && a.Failure.Cause == api.CauseInvalid {
		d.question.Action = message.AgreeWithLive
	}
}

// holdsOwnContent is true of an atomic list or map that a controller amends, such as a Service's selector.
// The server would create the object without it, but not the one that the author means.
func (a *advisor) holdsOwnContent(d *dispute) bool {
	value, _ := fields.Get(a.Sent, d.Path)
	if fields.IsScalar(value) || fields.IsEmpty(a.Sent, d.Path) {
		return false
	}
	return !analyze.IsDelegated(a.Change, d.Path) && d.found.Conflict.Rule == 0 && !d.Manager.Custom
}

// reasonsAfterTrial is nil unless the trial has shown that the cedes end the object's refusal.
func (a *advisor) reasonsAfterTrial() []message.Reason {
	if !a.cededAway {
		return nil
	}
	avoided := *a.Failure
	avoided.Reason = message.CedeAvoidsRefusal.With(message.Evidence{Because: message.Given(a.Quote)})
	return analyze.ProblemOf(a.Change, &avoided).Reasons()
}
