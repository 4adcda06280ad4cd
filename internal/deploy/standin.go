package deploy

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// An apply only stands in for a deploy that patches, or that absorbs earlier owners: it cannot remove what they wrote.
// So it can be wrong in both ways, and the requests here decide.

// confirm looks for the refusal that a passing apply has missed, as when a volume goes and its mount stays.
func (p Probe) confirm(ctx context.Context, o *observation, passed kube.Answer, leftAlone []fields.Path) kube.Answer {
	removes := o.Before != nil && !o.Unit.Drift && !o.Treatment.Replace
	isExact := o.Treatment.KeepsLastApplied && o.Before != nil
	o.patched = nil
	if !o.Treatment.ServerSide && (removes || isExact || mayOutgrowAnnotations(o)) {
		if patched, sent := p.patch(ctx, o, leftAlone); sent && patched.Err != nil {
			return patched
		} else if sent && isExact {
			o.patched, _ = patched.Object(p.ref) // without it, the apply stands in
		}
	}
	if removes && o.Treatment.ServerSide {
		if pruned := p.prune(ctx, o, leftAlone); apierrors.IsInvalid(pruned.Err) {
			return pruned
		}
	}
	return passed
}

// prune dry-runs the deploy together with the removal of what only an absorbed owner has set.
func (p Probe) prune(ctx context.Context, o *observation, leftAlone []fields.Path) (answer kube.Answer) {
	predecessor := seq.First(o.Owners, func(owner *managedfields.Entry) bool {
		return o.Treatment.Absorbed(owner.Owner) && (owner.Manager != p.manager || o.Treatment.FromRecord)
	})
	switch {
	case predecessor == nil:
	case predecessor.Operation == managedfields.Apply:
		reduced, _ := fields.Without(o.Sent, leftAlone)
		answer = Probe{p.server, p.ref, predecessor.Manager, p.batch}.Apply(ctx, reduced, true)
	case o.Unit.Audit && fields.Equal(o.Treatment.Previous, o.Manifest.Object): // nothing leaves it
	case o.Treatment.Previous != nil:
		ofOthers := seq.Flat(o.Others, (*managedfields.Entry).Leaves)
		staying := seq.Where(ofOthers, func(path fields.Path) bool { return !fields.Has(o.Sent, path) })
		answer, _ = p.patch(ctx, o, slices.Concat(leftAlone, staying))
	}
	return answer
}

// patchInstead looks for the pass that a refused apply has missed. Swapping one probe handler for
// another looks invalid to an apply, and it refuses repeated list keys that a patch accepts.
func (p Probe) patchInstead(ctx context.Context, o *observation, refusal kube.Answer) kube.Answer {
	invalid := apierrors.IsInvalid(refusal.Err)
	mayPass := invalid && absorbsFirst(o)
	if !o.Treatment.ServerSide {
		mayPass = invalid || kube.IsSchemaMismatch(refusal.Err.Error())
	}
	if !mayPass {
		return refusal
	} else if answer, sent := p.patch(ctx, o, nil); sent && answer.Err == nil && !p.clearsOthers(o, answer) {
		if o.Treatment.KeepsLastApplied && o.Before != nil {
			o.patched, _ = answer.Object(p.ref) // recording the answer reports it
		}
		return answer
	}
	return refusal
}

// clearsOthers is true of a patch that passes only by removing another owner's field.
// The apply that the patch stands in for would leave that field.
func (p Probe) clearsOthers(o *observation, patched kube.Answer) bool {
	after, _ := patched.Object(p.ref) // recording the answer reports it
	if !o.Treatment.ServerSide || after == nil {
		return false
	}
	isCleared := func(path fields.Path) bool {
		isGone := fields.Has(o.Before.Object, path) && !fields.Has(after.Object, path)
		return isGone && fields.MissingItem(after.Object, path) == nil
	}
	return slices.ContainsFunc(o.Others, func(owner *managedfields.Entry) bool {
		return slices.ContainsFunc(owner.Leaves(), isCleared)
	})
}

// absorbsFirst reports whether the deployer makes an owner's fields its own before the server sees its manifest.
func absorbsFirst(o *observation) bool {
	isAbsorbed := func(owner *managedfields.Entry) bool { return o.Treatment.Absorbed(owner.Owner) }
	return !o.Treatment.DryRunsFirst && slices.ContainsFunc(o.Owners, isAbsorbed)
}

// patch sends what a client-side deployer would. It is false if the deployer could not work that out either.
func (p Probe) patch(ctx context.Context, o *observation, leftAlone []fields.Path) (answer kube.Answer, sent bool) {
	write, err := clientSideWrite(o, leftAlone)
	if err != nil {
		return answer, false
	}
	return p.server.DryRun(ctx, p.ref, write), true
}

// dropUnknownFields takes out of the body what the server drops from a patch, and an apply would fail on.
func (p Probe) dropUnknownFields(ctx context.Context, o *observation) (dropped bool) {
	if _, err := clientSideWrite(o, nil); err != nil {
		return false
	}
	warnings := p.Create(ctx, &o.Change, o.Sent).Warnings
	unknown := unknownFields(o.Sent, warnings)
	p.warn(ctx, o, warnings)
	o.Sent, _ = fields.Without(o.Sent, unknown)
	return len(unknown) > 0
}
