package deploy

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/record"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// Trial is the outcome of deploying one object again, with its deployer's driver.
type Trial struct {
	// After is nil if the deploy fails. Failure then says why, and Refusal is the error behind it.
	After   *unstructured.Unstructured
	Failure *message.Problem
	Refusal error
	// Claims are the conflicts that the server raised, which were then forced.
	Claims []managedfields.Claim
}

// Try deploys the object again without the omitted fields.
func (p Probe) Try(ctx context.Context, c *model.Change, omitted []fields.Path) Trial {
	if err := p.batch.journal.Undo(ctx, c.Key()); err != nil {
		return Trial{Failure: apiserver.Explain(ctx, err)}
	}
	return p.try(ctx, c, omitted, false)
}

func (p Probe) try(ctx context.Context, c *model.Change, omitted []fields.Path, sandboxOnly bool) Trial {
	reduced, _ := fields.Without(c.Sent, omitted)
	e, a := p.redeploy(ctx, &unstructured.Unstructured{Object: reduced}, sandboxOnly)
	o := p.observe(ctx, e, a)
	return Trial{After: o.After, Failure: o.Failure, Refusal: o.Refusal, Claims: a.Claims}
}

// redeploy runs the driver on another manifest of the object, and on nothing else.
func (p Probe) redeploy(ctx context.Context, manifest *unstructured.Unstructured, sandboxOnly bool) (*entry, *attempt) {
	b, e := p.batch, new(*p.entry)
	e.Object = new(*e.Object)
	e.Manifest = manifest
	subject := b.subjectOf(e)
	subject.Account, subject.SandboxOnly = "", sandboxOnly

	s := b.newSession(ctx)
	a := s.open(e, subject)
	s.drive(deployer.Deploy{Unit: b.unit, Items: []*deployer.Item{a.item}})
	return e, a
}

// Copy is the object in a sandbox, in which a plan's commands may really be run.
type Copy struct {
	// Object is as it was before the deploy. It is nil if the sandbox does not have it.
	Object *unstructured.Unstructured

	probe  Probe
	change *model.Change
	record *record.Record
}

// Copy starts a sandbox if the run has none so far.
func (p Probe) Copy(ctx context.Context, c *model.Change) (*Copy, error) {
	b := p.batch
	if err := b.journal.Undo(ctx, c.Key()); err != nil {
		return nil, err
	}
	subject := b.subjectOf(p.entry)
	subject.Account, subject.SandboxOnly = "", true
	copied := &Copy{probe: p, change: c, record: b.journal.Open(subject)}
	stored, err := copied.record.InSandbox(ctx)
	copied.Object, _ = stored.Object(c.Ref) // without it, nothing is tried
	return copied, err
}

// Write runs a command that writes the object.
func (c *Copy) Write(ctx context.Context, write kube.Write) error {
	return c.record.Write(ctx, c.change.Ref, write, false).Err
}

// Delete runs a command that deletes it.
func (c *Copy) Delete(ctx context.Context) error { return c.record.Delete(ctx, c.change.Ref) }

// Deploy deploys the object on top of the commands, without the omitted fields.
func (c *Copy) Deploy(ctx context.Context, omitted []fields.Path) Trial {
	return c.probe.try(ctx, c.change, omitted, true)
}
