package deploy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// maxReads bounds how often an object is read because it changed during its dry runs.
const maxReads = 4

// probe asks the server about one object, as one field manager.
type probe struct {
	server  *apiserver.Server
	ref     kube.Ref
	manager string
}

func (p probe) apply(ctx context.Context, body map[string]any, force bool) kube.Answer {
	return p.server.DryRun(ctx, p.ref, kube.Apply(p.manager, body, force))
}

// create validates a body as a new object. The server validates before it looks for the name,
// so "already exists" means that the body is fine.
func (p probe) create(ctx context.Context, o *observation, body map[string]any) kube.Answer {
	answer := p.server.DryRun(ctx, p.ref, kube.Write{Manager: p.manager, Body: asSent(o, body), Lenient: o.treatment.DropsUnknown})
	if apierrors.IsAlreadyExists(answer.Err) {
		answer.Err = nil
	}
	return answer
}

// observe reads the object and dry-runs it, until both saw the same version of it.
func (p probe) observe(ctx context.Context, change *change, e *entry) *observation {
	stored := p.server.ReadAll(ctx, []kube.Ref{p.ref})[0]
	for reads := 1; ; reads++ {
		live, err := stored.Object(p.ref)
		o := newObservation(change, e, live)
		if apierrors.IsForbidden(err) && !change.unit.Drift {
			o.inexact = wording.Say(message.Unreadable.Reason())
		} else if err != nil {
			o.status, o.refusedLine = classify(ctx, o, err)
			o.inexact = ""
			return o
		}
		if problem := withheld(o); problem != nil {
			o.status = *problem
			return o
		}
		p.dryRun(ctx, o)
		unchanged := o.outcome == nil || err != nil || (live != nil) == o.inCluster
		if unchanged && o.outcome != nil && live != nil {
			unchanged = live.GetResourceVersion() == o.outcome.GetResourceVersion()
		}
		if !unchanged && reads < maxReads {
			stored = p.server.Read(ctx, p.ref)
			continue
		} else if !unchanged {
			o.markInexact(message.KeptChanging)
		}
		p.readValues(ctx, o)
		return o
	}
}

func (p probe) dryRun(ctx context.Context, o *observation) {
	if o.treatment.Recreate && !o.Unit.Drift {
		p.recreate(ctx, o)
		return
	}
	answer := p.apply(ctx, o.body, false)
	if o.treatment.DropsUnknown && hasUnknownField(answer.Err) && p.dropUnknownFields(ctx, o) {
		answer = p.apply(ctx, o.body, false)
	}
	claims := claimsIn(answer.Err)
	if len(claims) > 0 {
		// Ownership is checked before validation and admission, so a conflict can hide a refusal.
		answer = p.apply(ctx, o.body, true)
	}
	refusedApply := answer.Err != nil
	if refusedApply {
		answer = p.patchInstead(ctx, o, answer)
	} else {
		answer = p.confirm(ctx, o, answer, nil)
	}
	o.warn(answer.Warnings)
	p.record(ctx, o, answer)
	switch {
	case o.refusal == nil && refusedApply && len(claims) == 0:
		claims = takenFields(o, o.others)
	case apierrors.IsInvalid(o.refusal) && o.status.Cause != api.CauseAdmission && o.treatment.RecreateIfRefused && !o.Unit.Drift:
		claims = nil
		p.recreate(ctx, o)
	}
	o.conflicts = slices.DeleteFunc(readConflicts(o, claims), func(c *conflict) bool { return fillsEmptyMap(o, c) })
	o.conflicts = append(o.conflicts, waivedHotFixes(o)...)
	o.conflicts = append(o.conflicts, lostToPatch(o)...)
	if o.refusal == nil {
		o.inCluster = !answer.Created
	} else {
		p.findBlockers(ctx, o)
	}
}

func (p probe) record(ctx context.Context, o *observation, answer kube.Answer) {
	if o.outcome, o.refusal = answer.Object(p.ref); o.outcome == nil {
		o.patched = nil
	} else if o.patched != nil { // the apply still tells which fields the manifest states
		owners := o.outcome.GetManagedFields()
		o.outcome = o.patched.DeepCopy()
		o.outcome.SetManagedFields(owners)
	}
	o.settle(ctx, o.refusal, answer.Created)
}

// recreate stands for a deployer that deletes the object first, so that its owners do not matter.
func (p probe) recreate(ctx context.Context, o *observation) {
	answer := p.create(ctx, o, o.body)
	if o.treatment.ServerSide && answer.Err == nil { // an apply also refuses a repeated list item, which a create accepts
		if applied := p.apply(ctx, o.body, true); repeatedItem.MatchString(kube.StatusOf(applied.Err).Message) {
			answer, o.refusal = applied, applied.Err
		}
	}
	o.recreated = true
	o.warn(answer.Warnings)
	o.settle(ctx, answer.Err, true)
}

func (o *observation) settle(ctx context.Context, refusal error, created bool) {
	o.status, o.refusedLine = message.Problem{Status: api.StatusConfigured}, 0
	if refusal != nil {
		o.status, o.refusedLine = classify(ctx, o, refusal)
	} else if created {
		o.status.Status = api.StatusCreated
	}
}

// readValues gives each conflict its values. An owner's field is spelled in the API version that it wrote under.
func (p probe) readValues(ctx context.Context, o *observation) {
	versions := map[string]*unstructured.Unstructured{"": o.Live}
	for _, c := range o.conflicts {
		if _, fetched := versions[c.OwnerAPIVersion]; !fetched {
			ref := p.ref
			groupVersion, _ := schema.ParseGroupVersion(c.OwnerAPIVersion)
			ref.Version = groupVersion.Version
			versions[c.OwnerAPIVersion], _ = p.server.Read(ctx, ref).Object(ref) // without it, the value is reported as unknown
		}
		c.Values, c.OwnershipOnly = valuesOf(o, c, versions[c.OwnerAPIVersion])
	}
}

// omit proves what the deployer handles, with a dry run that lacks the fields that it leaves alone.
func (p probe) omit(ctx context.Context, o *observation, conflicts []*conflict) {
	failsRegardless := o.treatment.DryRunsFirst && o.refusal != nil
	respects := false
	if o.treatment.Respects != nil && !o.treatment.Recreate && !o.Unit.Drift && (o.outcome != nil || o.refusal != nil) {
		stated := o.body
		o.body = o.treatment.Respects(stated)
		respects = !fields.Equal(stated, o.body)
	}
	if leftAlone := seq.Where(conflicts, func(c *conflict) bool { return c.leftAlone }); (len(leftAlone) > 0 || respects) && !failsRegardless {
		reduced, _ := fields.Without(o.body, pathsOf(leftAlone))
		answer := p.apply(ctx, reduced, true)
		if answer.Err == nil {
			answer = p.confirm(ctx, o, answer, pathsOf(leftAlone))
		}
		p.record(ctx, o, answer)
		if !o.Unit.Drift { // a scan still compares those fields with Git
			o.body = reduced
		}
	}
	for _, c := range conflicts {
		c.Proven = !c.open() && o.outcome != nil
	}
}

// withoutDefaults drops the additions that the server would put back. An edit owns the defaults that it brought about.
func (p probe) withoutDefaults(ctx context.Context, o *observation, additions []addition) []addition {
	return slices.DeleteFunc(additions, func(added addition) bool {
		if added.isItem || fields.Name(added.path, 0) != "spec" {
			return false
		}
		removal := []fields.Operation{fields.Remove(fields.Pointer(o.Live.Object, added.path))}
		without, _ := p.server.DryRun(ctx, p.ref, kube.Write{Manager: p.manager, Patch: types.JSONPatchType, Body: removal}).Object(p.ref)
		return o.keeps(without, added.path)
	})
}

// tryAsNew shows what the server makes of the manifest where no object is in the way.
func (p probe) tryAsNew(ctx context.Context, o *observation) {
	body := (&unstructured.Unstructured{Object: o.body}).DeepCopy()
	name := body.GetName()
	body.SetName(fmt.Sprintf("%.40s-%.4x", name, sha256.Sum256([]byte(name))))
	o.fresh, _ = p.create(ctx, o, body.Object).Object(p.ref) // without it, what stays is taken for a default
}
