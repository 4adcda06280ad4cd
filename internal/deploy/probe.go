package deploy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// Probe asks about one object once the deploy is over. Each question meets the object as it was before the deploy,
// and all else as the deploy has left it.
type Probe struct {
	batch *batch
	entry *entry
}

// ask dry-runs a write, as the unit's manager.
func (p Probe) ask(ctx context.Context, write kube.Write) kube.Answer {
	b := p.batch
	if err := b.journal.Undo(ctx, p.entry.ref.Key()); err != nil {
		return kube.Answer{Read: kube.Read{Err: err}}
	}
	write.Manager = b.unit.FieldManager
	return b.journal.Open(b.subjectOf(p.entry)).Ask(ctx, write)
}

// readAs reads the object in another API version. It is nil if that fails.
func (p Probe) readAs(ctx context.Context, version string) *unstructured.Unstructured {
	ref := p.entry.ref
	ref.Version = version
	if p.batch.journal.Undo(ctx, ref.Key()) != nil {
		return nil
	}
	object, _ := p.batch.server.Read(ctx, ref).Object(ref)
	return object
}

// Create validates a body as a new object. The server validates before it looks for the name,
// so "already exists" means that the body is fine.
func (p Probe) Create(ctx context.Context, body map[string]any) kube.Answer {
	answer := p.ask(ctx, kube.Write{Body: body, Lenient: true})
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
	body := deployer.ShallowCopy(&unstructured.Unstructured{Object: c.Sent})
	name := body.GetName()
	body.SetName(fmt.Sprintf("%.40s-%.4x", name, sha256.Sum256([]byte(name))))
	created, _ := p.Create(ctx, body.Object).Object(c.Ref) // without it, what stays is taken for a default
	return created
}

// Original is the live object as the user's cluster has it. A copy has another resourceVersion, and may lack an owner.
func (p Probe) Original(c *model.Change) *unstructured.Unstructured {
	if p.batch != nil && p.batch.server.Copy.Original != nil {
		return cmp.Or(p.batch.server.Copy.Original(c.Key()), c.Before)
	}
	return c.Before
}
