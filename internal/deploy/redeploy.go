package deploy

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// Stage is the sandbox in which plans may really be run, and how many objects it takes at once.
// It is nil while the run is being stopped.
func (e *Engine) Stage() (sandbox *kube.Writer, atOnce int) {
	return e.server.Stage, cap(e.foundationSlots)
}

// Redeploy really deploys the object to a sandbox in which it is now live, without the omitted fields.
// It forces what it has to, and gives those claims.
func (p Probe) Redeploy(
	ctx context.Context, sandbox *kube.Writer, c *model.Change, live *unstructured.Unstructured, omitted []fields.Path,
) (answer kube.Answer, claims []Claim) {
	o := newObservation(p.batch, &entry{Object: &c.Object, ref: c.Ref, untouched: c.Untouched}, live)
	o.Sent, _ = fields.Without(c.Sent, omitted)
	if o.Treatment.ServerSide {
		answer = sandbox.Write(ctx, o.Ref, kube.Apply(p.manager, o.Sent, false))
		claims = ClaimsIn(answer.Err)
		if len(claims) > 0 {
			answer = sandbox.Write(ctx, o.Ref, kube.Apply(p.manager, o.Sent, true))
		}
		if !apierrors.IsInvalid(answer.Err) || !absorbsFirst(o) {
			return answer, claims
		}
	}
	write, err := clientSideWrite(o, nil)
	if err != nil {
		return kube.Answer{Read: kube.Read{Err: err}}, claims
	}
	return sandbox.Write(ctx, o.Ref, write), claims
}
