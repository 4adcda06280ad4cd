package deploy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxCorrections bounds the dry runs for one manifest, since the server names only one unknown field at a time.
const maxCorrections = 25

// misfits are what the schema refuses and a client-side deploy let pass: the earlier of two list items with one key, and unknown fields.
func misfits(refusal error, manifest map[string]any) []fields.Path {
	text := kube.StatusOf(refusal).Message
	printed := append(
		seq.Map(repeatedItem.FindAllStringSubmatch(text, -1), func(match []string) string { return match[1] + match[2] }),
		seq.Map(undeclared.FindAllStringSubmatch(text, -1), func(match []string) string { return match[1] })...,
	)
	return seq.Flat(printed, func(field string) []fields.Path { return fields.Locate(field, manifest) })
}

// corrected is the manifest without its misfits, and the refusals that named them. It is nil if it has none.
func (p probe) corrected(ctx context.Context, o *observation) (manifest *unstructured.Unstructured, refusals []error) {
	object, refusal := o.Object, o.refusal
	for range maxCorrections {
		reduced, removed := fields.Without(object.Manifest.Object, misfits(refusal, object.Manifest.Object))
		if len(removed) == 0 {
			break
		}
		manifest, refusals = &unstructured.Unstructured{Object: reduced}, append(refusals, refusal)
		object.Manifest = manifest
		body, _ := deployer.Body(o.treatment, object)
		refusal = p.apply(ctx, body, true).Err
	}
	return manifest, refusals
}

// lookPastMisfits adds what the deploy meets once they are corrected. The server refuses them before it compares owners,
// and an audit cannot be run again on the corrected manifest, so its plan must have both.
func lookPastMisfits(ctx context.Context, p probe, o *observation, e *entry) {
	manifest, refusals := p.corrected(ctx, o)
	if manifest == nil {
		return
	}
	first := e.result
	first.Blockers, first.Steps = nil, nil
	for _, o.refusal = range refusals {
		blockers, remedies := wayOut(o, nil)
		first.Blockers, first.Steps = append(first.Blockers, blockers...), append(first.Steps, stepsOf(o, append(remedies, dropUnknown(o)...))...)
	}
	e.Object = &model.Object{Manifest: manifest, Source: e.Source, Inexact: e.Inexact}
	examineAsGiven(ctx, p, o.change, e)
	refuseFirst(&e.result, first)
}

// refuseFirst puts a refusal before what the corrected manifest meets.
func refuseFirst(result *api.ObjectResult, first api.ObjectResult) {
	result.Blockers, result.Steps = slices.Concat(first.Blockers, result.Blockers), slices.Concat(seq.Unique(first.Steps, func(step api.Step) api.Step { return step }), result.Steps)
	switch {
	case result.Status == api.StatusUnchecked:
	case result.Cause != "":
		result.Status, result.Message = api.StatusRejected, first.Message+" "+result.Message
	default:
		result.Status, result.Cause, result.Message = first.Status, first.Cause, first.Message
	}
}

func dropUnknown(o *observation) []remedy {
	return seq.Map(undeclared.FindAllStringSubmatch(kube.StatusOf(o.refusal).Message, -1), func(match []string) remedy {
		return told(message.DropUnknownField.With(message.Evidence{Field: match[1]}))
	})
}
