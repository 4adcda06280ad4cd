package deploy

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// trial is the server's answers about the manifest without the fields to cede.
type trial struct {
	// outcome is nil if the server refused it, and failure then says why.
	outcome   *unstructured.Unstructured
	failure   message.Reason
	remaining []claim
	// cannotCreate is its objection to the manifest as a new object, if the cedes are the reason.
	cannotCreate string
}

// try puts each piece of advice to the server, and turns what does not hold up into a review.
func (p probe) try(ctx context.Context, o *observation, conflicts []*conflict) {
	if slices.ContainsFunc(conflicts, func(c *conflict) bool { return c.whole }) {
		return // without the object, there is no deploy to try
	}
	for _, c := range decided(conflicts, api.DecisionCede) {
		if c.path == nil || !fields.Has(o.body, c.path) {
			withdraw(o, c, message.NothingToRemove.Reason())
		}
	}
	ceded := seq.Map(decided(conflicts, api.DecisionCede), func(c *conflict) fields.Path { return fields.Position(o.body, c.path) })
	if len(o.counterparts) > 0 && len(fields.Outermost(slices.Concat(ceded, o.counterparts))) == len(fields.Outermost(ceded)) {
		o.blockers, o.counterparts = nil, nil // the cedes end the clash
	}
	// Each round withdraws at least one cede or proves the rest.
	var tried []*conflict
	cedes := decided(conflicts, api.DecisionCede)
	for ; len(cedes) > 0 && len(cedes) != len(tried); cedes = decided(conflicts, api.DecisionCede) {
		tried = cedes
		weighCedes(o, cedes, p.tryWithout(ctx, o, pathsOf(cedes)))
	}

	forcePasses := o.outcome != nil || (len(cedes) > 0 && len(o.blockers) == 0)
	if forcePasses && o.status.Status == api.StatusRejected {
		o.status.Reason, o.cededAway = message.CedeAvoidsRefusal.With(message.Evidence{Detail: o.redactor.quote(o.refusal)}), true
	}
	for _, c := range decided(conflicts, api.DecisionForce) {
		c.Proven = forcePasses
		if !forcePasses && !isClearable(o) { // else the plan clears them, which only a sandbox can try
			c.reasons = nil
			withdraw(o, c, message.ForceFails.With(message.Evidence{Because: o.status.Reasons()}))
			c.inquiry = message.Remedy{} // the refusal has the steps
			if o.status.Cause == api.CauseInvalid && slices.ContainsFunc(faultsIn(o.refusal), func(fault string) bool { return strings.HasPrefix("."+fault, c.Field+" ") }) {
				c.inquiry.Action = message.AgreeWithLive
			}
		}
	}
}

func (p probe) tryWithout(ctx context.Context, o *observation, paths []fields.Path) (t trial) {
	reduced, _ := fields.Without(o.body, paths)
	sent, _ := fields.Without(o.body, slices.Concat(paths, o.counterparts)) // a clash has a remedy of its own
	answer := p.apply(ctx, sent, false)
	t.remaining = claimsIn(answer.Err)
	if len(t.remaining) > 0 {
		answer = p.apply(ctx, sent, true)
	}
	t.outcome, _ = answer.Object(p.ref)
	t.failure.Code = message.TrialUnanswered
	if answer.Err != nil {
		problem, _ := classify(ctx, o, answer.Err)
		t.failure = message.FailsWithoutField.With(message.Evidence{Because: problem.Reasons()})
	}
	// The built-in workloads default their replicas, which spares the commonest cede a request.
	if t.outcome == nil || (o.Key.Group == "apps" && len(paths) == 1 && paths[0].Equals(fields.Replicas)) {
		return t
	}
	if err := p.create(ctx, o, reduced).Err; apierrors.IsInvalid(err) {
		// A Service's own ports are "already allocated" with or without the fields.
		anyway := kube.CausesOf(p.create(ctx, o, o.body).Err)
		if slices.ContainsFunc(kube.CausesOf(err), func(cause metav1.StatusCause) bool { return !slices.Contains(anyway, cause) }) {
			t.cannotCreate = o.redactor.quote(err)
		}
	}
	return t
}

func weighCedes(o *observation, cedes []*conflict, t trial) {
	hasSetting := len(o.settingToCede(pathsOf(cedes))) > 0
	for _, c := range cedes {
		switch {
		case t.outcome == nil:
			withdraw(o, c, t.failure)
		case slices.ContainsFunc(t.remaining, func(left claim) bool { return left.field == c.Field }):
			withdraw(o, c, message.ConflictRemains.Reason())
		case o.Live != nil && !o.keeps(t.outcome, c.path):
			withdraw(o, c, message.ValueLost.Reason())
		case t.cannotCreate != "" && !hasSetting:
			withdraw(o, c, message.CannotCreate.With(message.Evidence{Detail: t.cannotCreate}))
		case holdsOwnContent(o, c) && !hasSetting && !extends(fields.At(o.Live, c.path), fields.At(o.Manifest, c.path)):
			withdraw(o, c, message.HoldsOwnContent.Reason())
		default:
			lost := lostIfOmitted(o, c.path)
			c.omittable = t.cannotCreate == "" && !lost && !holdsOwnContent(o, c)
			c.Proven = o.Live != nil && (!lost || hasSetting)
			if holdsOwnContent(o, c) && !hasSetting {
				c.caveat = message.NeededAtFirst
			}
		}
	}
}

func withdraw(o *observation, c *conflict, why message.Reason) {
	c.Decision, c.ApprovedUntil, c.Proven = api.DecisionReview, "", false
	c.reasons, c.inquiry = append(c.reasons, why), message.SettleWithOwner.With(evidenceOn(o, c))
}

// holdsOwnContent is true of an atomic list or map that a controller amends, such as a Service's selector.
// The server would create the object without it, but not the one that the author means.
func holdsOwnContent(o *observation, c *conflict) bool {
	switch value, _ := fields.Get(o.body, c.path); value.(type) {
	case map[string]any, []any:
		return !isDelegated(o, c.path) && c.Rule == 0 && !c.manager.Custom && !isEmpty(o.body, c.path)
	}
	return false
}
