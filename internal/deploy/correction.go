package deploy

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxCorrections bounds the dry runs for one manifest, since the server names only one unknown field at a time.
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

// corrected is the manifest without its misfits, and the refusals that named them. It is nil if it has none.
func (p Probe) corrected(ctx context.Context, o *observation) (manifest *unstructured.Unstructured, refusals []error) {
	object, refusal := deployer.ObjectOf(&o.Change), o.Refusal
	for range maxCorrections {
		reduced, removed := fields.Without(object.Manifest.Object, misfits(refusal, object.Manifest.Object))
		if len(removed) == 0 {
			break
		}
		manifest, refusals = &unstructured.Unstructured{Object: reduced}, append(refusals, refusal)
		object.Manifest = manifest
		body, _ := deployer.Body(o.Treatment, object)
		refusal = p.Apply(ctx, body, true).Err
	}
	return manifest, refusals
}

// lookPastMisfits gives what the deploy meets once they are corrected. The server refuses them before it compares
// owners, and an audit cannot be run again on the corrected manifest, so its plan must have both.
func (p Probe) lookPastMisfits(ctx context.Context, o *observation, e *entry) *observation {
	if o.Status != api.StatusRejected {
		return o
	}
	manifest, refusals := p.corrected(ctx, o)
	if manifest == nil {
		return o
	}
	mended := *e
	mended.Object = &model.Object{Manifest: manifest, Source: e.Source, Inexact: e.Inexact}
	next := p.examine(ctx, &mended)
	next.Corrected = []model.Correction{{Problem: o.Failure, Errors: refusals}}
	return next
}
