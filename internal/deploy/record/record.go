package record

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Subject is an object that a deploy may read, write or delete, and how its requests are made.
type Subject struct {
	Ref kube.Ref
	// Manifest is nil for an object that the deployer has no manifest for.
	Manifest *unstructured.Unstructured
	Bearing  admission.Bearing
	Guards   admission.Guards
	// Account is the service account that makes the requests, or empty.
	Account string
	// Known, if set, is the live object, which is then not read.
	Known *kube.Read
	// SandboxOnly keeps the writes from the user's cluster, even as dry runs.
	SandboxOnly bool
	// NeverCreated passes over the writes if the object does not exist.
	NeverCreated bool
	// NeverDeleted asks for a delete, and leaves the object to the units that come later.
	NeverDeleted bool
}

// Record is what a deployer has done to one object. It is for one goroutine at a time.
type Record struct {
	Subject
	// Before is the object when the deployer first asked for it, and After when it last wrote it.
	Before, After kube.Read
	// Claims are the conflicts of its first apply that had any, which was then forced.
	Claims []managedfields.Claim
	// Refusal is the last one, even if a later request was accepted.
	Refusal  error
	Warnings []string
	// Written is set once a write was accepted, Created if it made the object, and Deleted once a delete was.
	Written, Created, Deleted bool
	// Recreated is set when it wrote the object after deleting it, and AfterRefusal if a refusal led to that.
	Recreated, AfterRefusal bool
	// Absorbed are the owners whose entries the deployer took out of managedFields with a patch.
	Absorbed []managedfields.Owner
	// AllowedBy are the policies that a sandbox has applied to its delete, and that let it pass.
	AllowedBy []string
	// GivenUp is set when the deployer was not told of a refusal. None of its later writes was sent.
	GivenUp bool

	// These are about a run on the user's own cluster. Staged is set when a sandbox has answered for the object,
	// and Consulted when the cluster has accepted the write too.
	Staged, Consulted bool
	// NoSandbox is why the cluster's answer was taken, although it could not know of an earlier write.
	NoSandbox error
	// KeptChanging is set when someone wrote the object between each read and its dry run.
	KeptChanging bool

	journal *Journal
	hasRead bool
	// asked has the cluster's answers, since a deployer may dry-run a write before it makes it.
	asked map[question]outcome
}

// Open starts the record of an object.
func (j *Journal) Open(subject Subject) *Record { return &Record{Subject: subject, journal: j} }

// Close frees what only further requests would need.
func (r *Record) Close() { r.asked = nil }

// Forget frees the answer, once it has been read.
func (r *Record) Forget() { r.After = kube.Read{} }

// InSandbox reads the sandbox's own copy of the object, once all that bears on it is there.
func (r *Record) InSandbox(ctx context.Context) (kube.Read, error) {
	stage, err := r.journal.prepare(ctx, r.journal.bearersOf(r.Ref.Key(), r.Bearing))
	if err != nil {
		return kube.Read{}, err
	}
	return stage.Server.Read(ctx, r.Ref), nil
}

// Read gives the object as the run has left it so far. The ref may have another version than the Subject's.
func (r *Record) Read(ctx context.Context, ref kube.Ref) kube.Read {
	if !r.hasRead {
		// Under a version that the run is yet to add, an object that exists looks absent.
		r.Before, r.hasRead = r.current(ctx, r.Ref), r.journal.Serves(r.Ref.Resource)
	}
	if ref == r.Ref && !r.journal.Has(ref.Key()) {
		return r.Before
	}
	return r.current(ctx, ref)
}

// MayRead gives the refusal of a get, or with no name of a list, by the account's roles.
func (r *Record) MayRead(ctx context.Context, ref kube.Ref) error {
	if r.Account == "" {
		return nil
	}
	stage, err := r.journal.prepare(ctx, r.journal.bearersOf(r.Ref.Key(), r.Bearing))
	if err != nil {
		return nil // the write reports it
	}
	if err := stage.MayRead(ctx, ref, r.Account); err != nil {
		r.Refusal = Forbidden{err}
		return r.Refusal
	}
	return nil
}

func (r *Record) current(ctx context.Context, ref kube.Ref) kube.Read {
	j := r.journal
	last := j.last(ref.Key())
	switch {
	case last != nil && (last.ref == ref || last.after.Body == nil):
		return last.after
	case r.Known != nil:
		return *r.Known
	case last == nil && j.origin.Catalog.Serves(ref.Resource):
		return j.origin.ReadAll(ctx, []kube.Ref{ref})[0]
	case !j.Serves(ref.Resource):
		return kube.Read{}
	}
	// The run has added the version, or has written the object under another. Only a server can convert it.
	if _, isKnown := j.origin.Catalog.Find(ref.GroupKind().WithVersion("")); j.isLive && !isKnown && last == nil {
		return kube.Read{}
	}
	stage, err := j.prepare(ctx, j.bearersOf(ref.Key(), r.Bearing))
	if err != nil {
		return kube.Read{} // the write reports it
	}
	return stage.Server.Read(ctx, ref)
}

// Write sends a create, a patch, an apply or a replace. An apply goes unforced, and again with force if that is
// what it takes.
func (r *Record) Write(ctx context.Context, ref kube.Ref, write kube.Write, dryRun bool) kube.Answer {
	live := r.Read(ctx, ref)
	switch {
	case r.GivenUp || (r.NeverCreated && live.Body == nil):
		return echo(ref, live, write)
	case !r.journal.Serves(ref.Resource):
		r.Refusal = ErrUnserved
		return kube.Answer{Read: kube.Read{Err: ErrUnserved}}
	case r.Deleted && !r.Recreated:
		r.Recreated, r.AfterRefusal = true, r.Refusal != nil
	}

	result := r.exchange(ctx, request{ref: ref, write: write, dryRun: dryRun, live: live, forces: true})
	if len(r.Claims) == 0 {
		r.Claims = result.claims
	}
	if write.Patch != types.JSONPatchType {
		r.Warnings = seq.Unique(slices.Concat(r.Warnings, result.Warnings), strings.Clone)
	}
	if result.Err != nil {
		r.Refusal = result.Err
		return result.Answer
	}
	answer := result.Answer
	if answer.Body == nil { // the cluster has accepted the object, and could not say what it becomes
		answer = echo(ref, kube.Read{}, write)
	}
	if !dryRun {
		r.accept(ref, write, result, answer.Read)
	}
	return answer
}

func (r *Record) accept(ref kube.Ref, write kube.Write, result outcome, shown kube.Read) {
	before := r.Before
	if last := r.journal.last(ref.Key()); last != nil {
		before = last.after
	}
	if write.Patch == types.JSONPatchType {
		r.Absorbed = append(r.Absorbed, ownersLost(ref, before, result.Read)...)
	}
	r.After, r.Written, r.Created = result.Read, true, r.Created || result.Created

	written := &entry{ref: ref, defines: kube.Defined(r.Manifest), before: before, after: shown}
	if result.isDeferred {
		written.pending = func(ctx context.Context, stage *cluster.Stage) error {
			return stage.Restore(ctx, ref, shown)
		}
	} else if !result.isStaged {
		write.Force = write.Patch == types.ApplyYAMLPatchType
		written.pending = func(ctx context.Context, stage *cluster.Stage) error {
			err := stage.Send(ctx, ref, withVersionOf(ctx, stage, ref, write, before), sandbox.Sender{}).Err
			if err != nil && result.Body != nil { // the cluster has accepted it, and that answer wins
				return stage.Restore(ctx, ref, result.Read)
			}
			return err
		}
	}
	r.journal.add(written, r.Bearing)
}

// Ask dry-runs a write just as it is, and records nothing.
func (r *Record) Ask(ctx context.Context, write kube.Write) kube.Answer {
	if !r.journal.Serves(r.Ref.Resource) {
		return kube.Answer{Read: kube.Read{Err: ErrUnserved}}
	}
	scratch := r.journal.Open(r.Subject)
	scratch.Account = ""
	return scratch.exchange(ctx, request{ref: r.Ref, write: write, dryRun: true, live: scratch.Read(ctx, r.Ref)}).Answer
}

// Delete records the delete. The user's cluster is not asked, since our identity should have no right to it.
func (r *Record) Delete(ctx context.Context, ref kube.Ref) error {
	j, live := r.journal, r.Read(ctx, ref)
	if live.Body == nil && live.Err == nil {
		return apierrors.NewNotFound(ref.GroupResource(), ref.Name)
	}
	send := func(ctx context.Context, stage *cluster.Stage) error {
		// A sandbox does not know who the deployer is, so a policy that asks might refuse what the cluster allows.
		sender := sandbox.Sender{Account: r.Account, DryRun: r.NeverDeleted, ExemptFrom: r.Guards.AskingWho}
		return stage.Delete(ctx, ref, sender)
	}
	deleted := &entry{ref: ref, before: live, pending: send}
	if !j.isLive || r.Account != "" || r.SandboxOnly || r.Guards.CanBeTried() {
		stage, err := j.prepare(ctx, j.bearersOf(ref.Key(), r.Bearing))
		if err == nil {
			r.AllowedBy = r.policiesApplied(ctx, stage, ref)
			deleted.pending, err = nil, r.blame(send(ctx, stage))
		} else if j.isLive && !r.SandboxOnly {
			r.NoSandbox, err = err, nil
		}
		if err != nil {
			r.Refusal = err
			return err
		}
	}
	r.Deleted = true
	if !r.NeverDeleted {
		j.add(deleted, r.Bearing)
	}
	return nil
}

// policiesApplied are the guards that a delete in the sandbox meets. One of an object that it lacks meets none.
func (r *Record) policiesApplied(ctx context.Context, stage *cluster.Stage, ref kube.Ref) []string {
	if len(r.Guards.Policies) == 0 || stage.Server.Read(ctx, ref).Body == nil {
		return nil
	}
	return seq.Where(r.Guards.Policies, stage.Enforces)
}

// echo is an answer that lets a deployer go on, for a write that has no real one.
func echo(ref kube.Ref, live kube.Read, write kube.Write) kube.Answer {
	if live.Body != nil {
		return kube.Answer{Read: live}
	} else if write.Patch == types.JSONPatchType { // of an object that was deleted, and then refused
		write.Body = ref.Key().Stub(ref.Version).Object
	}
	body, _ := json.Marshal(write.Body) // it was JSON before
	return kube.Answer{Read: kube.Read{Body: body}}
}

func ownersIn(ref kube.Ref, read kube.Read) managedfields.Entries {
	object, _ := read.Object(ref) // what is no object has no owners
	return managedfields.EntriesOf(object)
}

func ownersLost(ref kube.Ref, before, after kube.Read) []managedfields.Owner {
	left := ownersIn(ref, after)
	return seq.Pick(ownersIn(ref, before), func(entry *managedfields.Entry) (managedfields.Owner, bool) {
		return entry.Owner, left.Find(entry.Owner) == nil
	})
}

// claimsIn is empty for the other 409s, such as a stale resourceVersion. The causes are made in
// https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/managedfields/internal/conflict.go
func claimsIn(err error) []managedfields.Claim {
	return seq.Pick(kube.CausesOf(err), func(cause metav1.StatusCause) (managedfields.Claim, bool) {
		claim := managedfields.Claim{Field: cause.Field, Owner: managedfields.ParseCause(cause.Message)}
		return claim, cause.Type == metav1.CauseTypeFieldManagerConflict
	})
}
