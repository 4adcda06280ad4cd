package deploy

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxCorrections bounds the deploys for one manifest, since the server names only one unknown field at a time.
const maxCorrections = 25

// misfits are the fields that the schema refuses and that a client-side deploy let pass:
// the earlier of two list items with one key, and unknown fields.
func misfits(refusal error, manifest map[string]any) []fields.Path {
	text := kube.StatusOf(refusal).Message
	repeated := kube.RepeatedItem.FindAllStringSubmatch(text, -1)
	undeclared := kube.UndeclaredField.FindAllStringSubmatch(text, -1)
	printed := append(
		seq.Map(repeated, func(match []string) string { return match[1] + match[2] }),
		seq.Map(undeclared, func(match []string) string { return match[1] })...,
	)
	return seq.Flat(printed, func(field string) []fields.Path { return fields.Locate(field, manifest) })
}

// lookPastMisfits gives what the deploy meets once they are corrected. The server refuses them before it compares
// owners, and an audit cannot be run again on the corrected manifest, so its plan must have both.
func (p Probe) lookPastMisfits(ctx context.Context, o *observation) *observation {
	var refusals []error
	var mended *entry
	var last *attempt
	manifest, refusal := o.Manifest.Object, o.Refusal
	for o.Status == api.StatusRejected && len(refusals) < maxCorrections {
		reduced, removed := fields.Without(manifest, misfits(refusal, manifest))
		if len(removed) == 0 || p.batch.journal.Undo(ctx, o.Key()) != nil {
			break
		}
		manifest, refusals = reduced, append(refusals, refusal)
		mended, last = p.redeploy(ctx, &unstructured.Unstructured{Object: reduced}, false)
		refusal = last.failure()
	}
	if last == nil {
		return o
	}
	next := p.examine(ctx, mended, last)
	next.Corrected = []model.Correction{{Problem: o.Failure, Errors: refusals}}
	return next
}
