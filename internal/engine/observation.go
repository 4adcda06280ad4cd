package engine

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// observation is all that is known about one object, as plain data. Effects, advice, hazards and drift are functions of it.
type observation struct {
	deployer.Object
	change    *change
	ref       kube.Ref
	text      *source.Text
	redactor  redactor
	treatment deployer.Treatment
	// body is the manifest as the deployer sends it.
	body map[string]any
	// others are the owners whose fields the deployer does not treat as its own.
	others ownership.Entries
	// autoscaler describes what scales the object, or is empty.
	autoscaler string

	// outcome is the object after a deploy that takes what it needs. It is nil if the server refused that.
	outcome     *unstructured.Unstructured
	refusal     error
	refusedLine int
	// conflicts hold only what the server says of each.
	conflicts []*conflict
	status    api.Problem
	inCluster bool
	inexact   string
	warnings  []string
}

// newObservation works out what the deployer would send, before any dry run.
func newObservation(change *change, e *entry, live *unstructured.Unstructured) *observation {
	u, key := change.unit, e.ref.Key()
	o := &observation{
		Object: deployer.Object{Object: *e.Object, Unit: u, Key: key, Live: live, Owners: ownership.EntriesOf(live)},
		change: change, ref: e.ref, text: source.TextOf(*e.Object), autoscaler: change.autoscalers.of(e.ref), inCluster: live != nil, inexact: e.inexact,
	}
	secret := key.GroupKind == kube.Secret
	o.redactor = redactor{secret: secret, onlySafe: u.SafeValues, placeholders: secret && live != nil && change.copy.SecretsRedacted}
	o.treatment = deployer.Treat(change.tool, o.Object)
	o.body = o.treatment.Body(o.Object)
	o.others = seq.Where(o.Owners, func(owner *ownership.Entry) bool {
		return owner != o.Owners.Applied(u.FieldManager) && !o.treatment.Absorbed(owner.Owner) && !migrated(o, owner)
	})
	if o.redactor.placeholders {
		o.markInexact(message.SecretRedacted)
	}
	if o.treatment.Replace && !o.treatment.Recreate && live != nil && !u.Drift {
		o.markInexact(message.ReplaceDeletes)
	}
	return o
}

// withheld says why the deploy would not send the object, or why a dry run could not answer for it. It is nil if neither.
func withheld(o *observation) *api.Problem {
	switch {
	case !o.Unit.Drift || o.treatment.Skip != nil:
		return cmp.Or(o.treatment.Skip, o.treatment.Refuse, o.treatment.Misuse, o.change.blockedBy(o.Key))
	case known.IsHook(o.Manifest):
		return message.HookNeverDrifts.Problem()
	case o.Live == nil:
		return &api.Problem{Status: api.StatusMissing}
	}
	return o.treatment.Misuse
}

func (o *observation) markInexact(reason message.Code) {
	o.inexact = cmp.Or(o.inexact, reason.String())
}

// evidence starts the evidence for anything said about the object.
func (o *observation) evidence() message.Evidence {
	return message.Evidence{
		Deployer: o.change.tool.Describe().Title, Autoscaler: o.autoscaler,
		Resource: o.ref.FullName(), Namespace: o.Key.Namespace, Name: o.Key.Name,
	}
}

// ignores reports whether a setting of the deployer leaves the field to others.
func (o *observation) ignores(path fields.Path) (ignored bool, caveat message.Code) {
	if path == nil {
		return false, caveat
	}
	return o.change.tool.Ignores(o.Object, path)
}

// cededByRule reports whether the config file leaves the field to others.
func (o *observation) cededByRule(path fields.Path) bool {
	_, number := o.Unit.Rule(api.ActionCede, o.Key, path)
	return number > 0
}

// leftToOthers reports whether a setting, a rule or an autoscaler makes the field someone else's.
func (o *observation) leftToOthers(path fields.Path) bool {
	ignored, _ := o.ignores(path)
	return ignored || o.cededByRule(path) || (path.Equals(fields.Replicas) && o.autoscaler != "")
}

// keeps reports whether the field has the same value in the live object and in another form of it.
func (o *observation) keeps(after *unstructured.Unstructured, path fields.Path) bool {
	stored := o.redactor.storedPath(path)
	return fields.Equal(fields.At(o.Live, stored), fields.At(after, stored))
}

// changesNothing reports whether the deploy leaves an object that exists as it is.
func changesNothing(o *observation) bool {
	return fields.Equal(withoutNoise(o.Live), withoutNoise(o.outcome)) && !removesUnseen(o)
}

// bookkeeping are the annotations that change with any write.
var bookkeeping = []string{kube.LastApplied, "deprecated.daemonset.template.generation"}

func withoutNoise(object *unstructured.Unstructured) map[string]any {
	content := maps.Clone(object.Object)
	delete(content, "status")
	metadata, _ := content["metadata"].(map[string]any)
	metadata, annotations := maps.Clone(metadata), object.GetAnnotations()
	for _, name := range []string{"managedFields", "generation", "resourceVersion", "annotations"} {
		delete(metadata, name)
	}
	for name, value := range annotations {
		if !slices.Contains(bookkeeping, name) {
			metadata["annotations/"+name] = value
		}
	}
	content["metadata"] = metadata
	return content
}
