package record

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file decides which server answers a write.

// request is a write on its way to a server.
type request struct {
	ref    kube.Ref
	write  kube.Write
	dryRun bool
	// live is the object as the sender has been shown it.
	live kube.Read
	// forces sends an apply unforced, and again with force after a conflict.
	forces bool
}

// outcome is a server's answer.
type outcome struct {
	kube.Answer
	claims []managedfields.Claim
	// isStaged is set if a sandbox has made the write, and isDeferred if it has only tried it.
	isStaged, isDeferred bool
}

// through makes the request with a function that sends one write.
func (q request) through(send func(kube.Write) kube.Answer) outcome {
	write := q.write
	if !q.forces || write.Patch != types.ApplyYAMLPatchType {
		return outcome{Answer: send(write)}
	}
	write.Force = false
	answer := send(write)
	claims := claimsIn(answer.Err)
	if len(claims) > 0 { // ownership is checked before validation and admission, so a conflict can hide a refusal
		write.Force = true
		answer = send(write)
	}
	return outcome{Answer: answer, claims: claims}
}

func (r *Record) exchange(ctx context.Context, q request) outcome {
	j := r.journal
	earlier := j.bearersOf(q.ref.Key(), r.Bearing)
	isAlone := len(earlier.all()) == 0
	asksCluster := j.isLive && !r.SandboxOnly && !lacksPlace(j, q.ref, earlier)

	var opinion outcome
	if asksCluster {
		opinion = r.askCluster(ctx, q, earlier)
		needsSandbox := !isAlone || r.Account != "" || r.Bearing.Allocates || needsPrivilege(q.ref, opinion.Err)
		if !needsSandbox || isFinal(q.ref, opinion.Err, earlier) {
			return opinion
		}
	}

	staged, err := r.askSandbox(ctx, q, earlier)
	switch {
	case err != nil && asksCluster:
		return r.withoutSandbox(q, opinion, earlier, err)
	case err != nil:
		return outcome{Answer: kube.Answer{Read: kube.Read{Err: unanswered(earlier, nil, err)}}}
	case !j.isLive:
		return staged
	}
	r.Staged = true
	if asksCluster && opinion.Err == nil && q.write.Patch != types.JSONPatchType {
		r.Consulted = true
		staged.Warnings = slices.Concat(opinion.Warnings, staged.Warnings)
		if j.Stage().MayMutate && len(earlier.rules) == 0 {
			staged.Read = withMutations(q, r.Before, staged.Read, opinion.Read)
		}
	}
	return staged
}

// lacksPlace reports whether the cluster has no kind or no namespace for the object, since only the run has made it.
func lacksPlace(j *Journal, ref kube.Ref, earlier bearers) bool {
	isNewNamespace := func(e *entry) bool {
		return e.ref.Key() == kube.NamespaceKey(ref.Namespace) && e.before.Body == nil && e.before.Err == nil
	}
	return !j.origin.Catalog.Serves(ref.Resource) || slices.ContainsFunc(earlier.rules, isNewNamespace)
}

func (r *Record) askSandbox(ctx context.Context, q request, earlier bearers) (outcome, error) {
	stage, err := r.journal.prepare(ctx, earlier)
	if err != nil {
		return outcome{}, err
	}
	if r.journal.isLive && r.Manifest != nil { // other runs have asked this before they began
		if problem, _ := stage.Limits(r.Manifest, q.ref.Key(), true); problem != nil {
			return outcome{}, problem.Err()
		}
	}
	q.write = withVersionOf(ctx, stage, q.ref, q.write, q.live)
	// A CRD is large, so one whose kind the deploy does not use is stored only if a later write depends on it.
	isDeferred := stage.IsUnusedDefinition(q.ref)
	sender := sandbox.Sender{Account: r.Account, DryRun: q.dryRun || isDeferred}
	result := q.through(func(write kube.Write) kube.Answer { return stage.Send(ctx, q.ref, write, sender) })
	result.Err, result.isStaged, result.isDeferred = r.blame(result.Err), !isDeferred, isDeferred
	return result, nil
}

// blame marks a sandbox's refusal that is about the account's rights.
func (r *Record) blame(err error) error {
	isAboutRights := kube.LacksRight(err) || kube.LacksRole(err) || kube.IsEscalation(kube.StatusOf(err).Message)
	if r.Account != "" && isAboutRights {
		return Forbidden{err}
	}
	return err
}

// withoutSandbox takes the cluster's word for what it is worth. It may refuse only for want of an earlier write,
// and it cannot judge an object by a CRD that it does not have yet.
func (r *Record) withoutSandbox(q request, opinion outcome, earlier bearers, err error) outcome {
	isDefinition := func(e *entry) bool { return e.ref.GroupKind() == kube.CRD }
	if opinion.Err != nil || slices.ContainsFunc(earlier.rules, isDefinition) {
		opinion.Read = kube.Read{Err: unanswered(earlier, opinion.Err, err)}
		return opinion
	}
	if len(earlier.own) > 0 {
		owners := ownersIn(q.ref, q.live)
		stands := func(claim managedfields.Claim) bool { return owners.Find(claim.Owner) != nil }
		opinion.claims = seq.Where(opinion.claims, stands)
	}
	isTakeover := len(r.Absorbed) > 0 && q.write.Patch == types.ApplyYAMLPatchType
	if isTakeover {
		opinion.Read = withTakeover(q, opinion.Read)
	}
	isAllowedFor := isTakeover || r.Recreated
	if !isAllowedFor || len(earlier.rules)+len(earlier.rivals) > 0 {
		r.NoSandbox = err
	}
	return opinion
}

func unanswered(earlier bearers, refusal, err error) error {
	if _, isBlocked := errors.AsType[Blocked](err); isBlocked {
		return err
	}
	all := slices.Concat(earlier.rules, earlier.rivals, earlier.own)
	if len(all) == 0 {
		return Unanswered{Refusal: refusal, Err: err}
	}
	return Unanswered{After: all[0].ref.Key(), Err: err}
}
