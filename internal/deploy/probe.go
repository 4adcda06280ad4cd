package deploy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxReads bounds how often an object is read because it changed during its dry runs.
const maxReads = 4

// Probe asks the server about one object, as one field manager. It sends only reads and dry runs.
type Probe struct {
	server  *apiserver.Server
	ref     kube.Ref
	manager string
	batch   *batch
}

// Apply dry-runs a server-side apply.
func (p Probe) Apply(ctx context.Context, body map[string]any, force bool) kube.Answer {
	return p.server.DryRun(ctx, p.ref, kube.Apply(p.manager, body, force))
}

// Create validates a body as a new object. The server validates before it looks for the name,
// so "already exists" means that the body is fine.
func (p Probe) Create(ctx context.Context, c *model.Change, body map[string]any) kube.Answer {
	write := kube.Write{Manager: p.manager, Body: asSent(c, body), Lenient: c.Treatment.DropsUnknown}
	answer := p.server.DryRun(ctx, p.ref, write)
	if apierrors.IsAlreadyExists(answer.Err) {
		answer.Err = nil
	}
	return answer
}

// AsNew is what the server makes of the manifest where no object is in the way, or nil if it does not say.
func (p Probe) AsNew(ctx context.Context, c *model.Change) *unstructured.Unstructured {
	if c.AsNew != nil {
		return c.AsNew
	}
	body := (&unstructured.Unstructured{Object: c.Sent}).DeepCopy()
	name := body.GetName()
	body.SetName(fmt.Sprintf("%.40s-%.4x", name, sha256.Sum256([]byte(name))))
	created, _ := p.Create(ctx, c, body.Object).Object(p.ref) // without it, what stays is taken for a default
	return created
}

// Original is the live object as the user's cluster has it. A copy has another uid, and may lack an owner.
func (p Probe) Original(c *model.Change) *unstructured.Unstructured {
	if p.server != nil && p.server.Copy.Original != nil {
		return cmp.Or(p.server.Copy.Original(c.Key()), c.Before)
	}
	return c.Before
}

// observe reads the object and dry-runs it, until both saw the same version of it.
func (p Probe) observe(ctx context.Context, e *entry) *observation {
	stored := p.server.ReadAll(ctx, []kube.Ref{p.ref})[0]
	for reads := 1; ; reads++ {
		live, err := stored.Object(p.ref)
		o := newObservation(p.batch, e, live)
		if apierrors.IsForbidden(err) && !o.Unit.Drift {
			o.Doubt = new(message.Unreadable.Reason())
		} else if err != nil {
			p.settle(ctx, o, err, false)
			o.Doubt = nil
			return o
		}
		if problem := o.withheld(); problem != nil {
			o.fail(problem)
			return o
		}
		p.dryRun(ctx, o)
		unchanged := o.After == nil || err != nil || (live != nil) == o.InCluster
		if unchanged && o.After != nil && live != nil {
			unchanged = live.GetResourceVersion() == o.After.GetResourceVersion()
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

func (p Probe) dryRun(ctx context.Context, o *observation) {
	if o.Treatment.Recreate && !o.Unit.Drift {
		p.recreate(ctx, o)
		return
	}
	answer := p.Apply(ctx, o.Sent, false)
	if o.Treatment.DropsUnknown && hasUnknownField(answer.Err) && p.dropUnknownFields(ctx, o) {
		answer = p.Apply(ctx, o.Sent, false)
	}
	claims := ClaimsIn(answer.Err)
	if len(claims) > 0 {
		// Ownership is checked before validation and admission, so a conflict can hide a refusal.
		answer = p.Apply(ctx, o.Sent, true)
	}
	refusedApply := answer.Err != nil
	if refusedApply {
		answer = p.patchInstead(ctx, o, answer)
	} else {
		answer = p.confirm(ctx, o, answer, nil)
	}
	p.warn(ctx, o, answer.Warnings)
	p.record(ctx, o, answer)
	mayRecreate := o.Treatment.RecreateIfRefused && !o.Unit.Drift
	switch {
	case o.Refusal == nil && refusedApply && len(claims) == 0:
		claims = takenFields(o, o.Others)
	case apierrors.IsInvalid(o.Refusal) && o.cause() != api.CauseAdmission && mayRecreate:
		claims = nil
		p.recreate(ctx, o)
	}
	isHarmless := func(c model.Conflict) bool { return fillsEmptyMap(o, c) }
	o.Conflicts = slices.DeleteFunc(readConflicts(o, claims), isHarmless)
	o.Conflicts = append(o.Conflicts, waivedHotFixes(o)...)
	o.Conflicts = append(o.Conflicts, lostToPatch(o)...)
	if o.Refusal == nil {
		o.InCluster = !answer.Created
	} else {
		p.findBlockers(ctx, o)
	}
}

func (p Probe) record(ctx context.Context, o *observation, answer kube.Answer) {
	o.After, o.Refusal = answer.Object(p.ref)
	if o.After == nil {
		o.patched = nil
	} else if o.patched != nil { // the apply still tells which fields the manifest states
		owners := o.After.GetManagedFields()
		o.After = o.patched.DeepCopy()
		o.After.SetManagedFields(owners)
	}
	p.settle(ctx, o, o.Refusal, answer.Created)
}

// recreate stands for a deployer that deletes the object first, so that its owners do not matter.
func (p Probe) recreate(ctx context.Context, o *observation) {
	answer := p.Create(ctx, &o.Change, o.Sent)
	// An apply also refuses a repeated list item, which a create accepts.
	if o.Treatment.ServerSide && answer.Err == nil {
		if applied := p.Apply(ctx, o.Sent, true); kube.RepeatedItem.MatchString(kube.StatusOf(applied.Err).Message) {
			answer, o.Refusal = applied, applied.Err
		}
	}
	o.Recreated = true
	p.warn(ctx, o, answer.Warnings)
	p.settle(ctx, o, answer.Err, true)
}

func (p Probe) settle(ctx context.Context, o *observation, refusal error, created bool) {
	o.Status, o.Failure, o.RefusedLine = api.StatusConfigured, nil, 0
	if created {
		o.Status = api.StatusCreated
	}
	if refusal == nil {
		return
	}
	o.Quote = p.Quote(ctx, &o.Change, refusal)
	o.fail(p.Classify(ctx, &o.Change, refusal))
	if o.Status == api.StatusRejected && o.cause() != api.CauseNamespaceMissing {
		o.RefusedLine = refusedLine(o, refusal)
	}
}

// readValues gives each conflict its values. An owner's field is spelled in the API version that it wrote under.
func (p Probe) readValues(ctx context.Context, o *observation) {
	versions := map[string]*unstructured.Unstructured{}
	for index, c := range o.Conflicts {
		live := o.Before
		if version := c.Owner.APIVersion; c.IsOtherVersion {
			if _, fetched := versions[version]; !fetched {
				ref := p.ref
				ref.Version = schema.FromAPIVersionAndKind(version, ref.Kind).Version
				versions[version], _ = p.server.Read(ctx, ref).Object(ref) // without it, the value is unknown
			}
			live = versions[version]
		}
		setValues(o, &o.Conflicts[index], live)
	}
}

// omit proves what the deployer handles, with a dry run that lacks the fields that it leaves alone.
func (p Probe) omit(ctx context.Context, o *observation) {
	failsRegardless := o.Treatment.DryRunsFirst && o.Refusal != nil
	wasSent := o.After != nil || o.Refusal != nil
	respects := false
	if o.Treatment.Respects != nil && !o.Treatment.Recreate && !o.Unit.Drift && wasSent {
		stated := o.Sent
		o.Sent = o.Treatment.Respects(stated)
		respects = !fields.Equal(stated, o.Sent)
	}
	leftAlone := seq.Pick(o.Conflicts, func(c model.Conflict) (fields.Path, bool) { return c.Path, c.LeftAlone })
	if (len(leftAlone) == 0 && !respects) || failsRegardless {
		return
	}
	leftAlone = fields.Outermost(leftAlone)
	reduced, _ := fields.Without(o.Sent, leftAlone)
	answer := p.Apply(ctx, reduced, true)
	if answer.Err == nil {
		answer = p.confirm(ctx, o, answer, leftAlone)
	}
	p.record(ctx, o, answer)
	if !o.Unit.Drift { // a scan still compares those fields with Git
		o.Sent = reduced
	}
}
