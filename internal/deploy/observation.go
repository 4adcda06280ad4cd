package deploy

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// observation is all that is known about one object, as plain data. Effects, advice, hazards and drift are functions of it.
type observation struct {
	deployer.Object
	change    *change
	ref       kube.Ref
	text      *render.Text
	redactor  redactor
	treatment model.Treatment
	// body is the manifest as the deployer sends it.
	body map[string]any
	// others are the owners whose fields the deployer does not treat as its own.
	others managedfields.Entries
	// autoscaler describes what scales the object, or is empty.
	autoscaler string
	// stranded is set when the object has no replicas, and nothing that would bring one back.
	stranded bool
	// witnesses are the objects behind its owners, and siblings counts the unit's other objects with the same claim.
	witnesses []witness.Witness
	siblings  map[claim]int

	// outcome is the object after a deploy that takes what it needs. It is nil if the server refused that.
	outcome *unstructured.Unstructured
	// patched is the answer to the very patch that a client-side deploy sends, or nil. The outcome then has its values.
	patched *unstructured.Unstructured
	// fresh is the manifest as a new object, where that was asked for. recreated is set when the deploy makes one.
	fresh       *unstructured.Unstructured
	recreated   bool
	refusal     error
	refusedLine int
	// cededAway is set when the refusal ends with the cedes.
	cededAway bool
	// blockers are the live fields that the refusal is due to, and counterparts the positions in the body that they clash with.
	blockers, counterparts []fields.Path
	// displaced are the live fields that would be blockers if the deploy did not remove them.
	displaced []fields.Path
	// conflicts hold only what the server says of each.
	conflicts []*conflict
	status    message.Problem
	inCluster bool
	inexact   string
	warnings  []string
}

// newObservation works out what the deployer would send, before any dry run.
func newObservation(change *change, e *entry, live *unstructured.Unstructured) *observation {
	u, key := change.unit, e.ref.Key()
	o := &observation{
		Object: deployer.Object{Object: *e.Object, Unit: u, Key: key, Live: live, Owners: managedfields.EntriesOf(live), Untouched: e.result.Untouched},
		change: change, ref: e.ref, text: render.TextOf(*e.Object), inCluster: live != nil, inexact: e.inexact,
	}
	if e.ref.Scalable {
		scaler := change.autoscalers.byWorkload[workload{key.Kind, key.Namespace, key.Name}]
		o.autoscaler, o.stranded = scaler.description, fields.Equal(fields.At(live, fields.Replicas), int64(0)) && !scaler.reachesZero
	}
	secret := key.GroupKind == kube.Secret
	o.redactor = redactor{secret: secret, onlySafe: u.SafeValues, placeholders: secret && live != nil && change.copy.SecretsRedacted, guard: u.Guard}
	o.redactor.manifest, o.redactor.masked, o.redactor.goesByName = e.Manifest, e.Masked, u.Audit
	if u.ReadsSecret {
		o.redactor.deployed = seq.Where(o.Owners, func(owner *managedfields.Entry) bool { return owner.Manager == u.FieldManager })
	}
	o.treatment = deployer.Treat(change.tool, o.Object)
	var dropped []string
	o.body, dropped = deployer.Body(o.treatment, o.Object)
	o.warn(seq.Map(dropped, func(field string) string {
		return wording.Text(message.DroppedField, message.Evidence{Deployer: change.tool.Describe().Title, Detail: field})
	}))
	o.others = seq.Where(o.Owners, func(owner *managedfields.Entry) bool {
		return owner != o.Owners.Applied(u.FieldManager) && (isHotFix(o, owner.Owner) || (!o.treatment.Absorbed(owner.Owner) && !migrated(o, owner)))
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
func withheld(o *observation) *message.Problem {
	switch {
	case !o.Unit.Drift || o.treatment.Skip != nil:
		return cmp.Or(o.treatment.Skip, o.treatment.Refuse, o.treatment.Misuse, o.change.blockedBy(o.Key))
	case known.IsHook(o.Manifest):
		return message.HookNeverDrifts.Problem()
	case o.Live == nil:
		return &message.Problem{Status: api.StatusMissing}
	}
	return o.treatment.Misuse
}

func (o *observation) markInexact(reason message.Code) {
	o.inexact = cmp.Or(o.inexact, wording.Say(reason.Reason()))
}

func (o *observation) warn(warnings []string) {
	o.warnings = seq.Set(append(o.warnings, o.redactor.warnings(warnings)...))
}

// forces reports whether the deploy takes the fields of other owners.
func (o *observation) forces() bool {
	yields := func(c *conflict) bool { return fields.MatchName(o.treatment.YieldsTo, c.Manager) && !o.ignored(c.path) }
	return o.treatment.Force || (o.treatment.ForcesBack && !slices.ContainsFunc(o.conflicts, yields))
}

func (o *observation) ignored(path fields.Path) bool {
	ignored, _ := o.ignores(path)
	return ignored
}

// settingToCede is the tool's own way to leave fields to others, unless it would still fail on their values.
func (o *observation) settingToCede(paths []fields.Path) []message.Remedy {
	if o.treatment.DryRunsFirst && o.refusal != nil {
		return nil
	}
	return o.change.tool.Cede(o.Object, paths)
}

func (o *observation) evidence() message.Evidence {
	return message.Evidence{
		Deployer: o.change.tool.Describe().Title, Autoscaler: o.autoscaler, Audit: o.Unit.Audit,
		Resource: o.ref.FullName(), Namespace: o.Key.Namespace, Name: o.Key.Name,
	}
}

func (o *observation) ignores(path fields.Path) (ignored bool, caveat message.Code) {
	if path == nil {
		return false, caveat
	}
	return o.change.tool.Ignores(o.Object, path)
}

func (o *observation) cededByRule(path fields.Path) bool {
	_, number := o.Unit.Rule(api.ActionCede, o.Key, path)
	return number > 0
}

// leftToOthers reports whether a setting, a rule or an autoscaler makes the field someone else's.
func (o *observation) leftToOthers(path fields.Path) bool {
	return o.ignored(path) || o.cededByRule(path) || (path.Equals(fields.Replicas) && o.autoscaler != "" && !o.stranded)
}

// keeps reports whether the field has the same value in the live object and in another form of it.
func (o *observation) keeps(after *unstructured.Unstructured, path fields.Path) bool {
	stored := o.redactor.storedPath(path)
	return fields.Equal(fields.At(o.Live, stored), fields.At(after, stored))
}

func changesNothing(o *observation) bool {
	return fields.Equal(withoutNoise(o.Live), withoutNoise(o.outcome)) && !removesUnseen(o)
}

// bookkeeping are the annotations that change with any write.
var bookkeeping = []string{kube.LastApplied, "deprecated.daemonset.template.generation"}

func withoutNoise(object *unstructured.Unstructured) []any {
	without := func(entries map[string]any, names ...string) map[string]any {
		entries = maps.Clone(entries)
		maps.DeleteFunc(entries, func(name string, _ any) bool { return slices.Contains(names, name) })
		return entries
	}
	metadata, _ := object.Object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	metadata = without(metadata, "managedFields", "generation", "resourceVersion", "annotations")
	return []any{without(object.Object, "status", "metadata"), metadata, without(annotations, bookkeeping...)}
}
