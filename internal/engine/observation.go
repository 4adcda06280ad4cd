package engine

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		change: change, ref: e.ref, text: source.TextOf(*e.Object), inCluster: live != nil, inexact: e.inexact,
	}
	if e.ref.Scalable {
		o.autoscaler = change.autoscalers.byWorkload[workload{key.Kind, key.Namespace, key.Name}]
	}
	secret := key.GroupKind == kube.Secret
	o.redactor = redactor{secret: secret, onlySafe: u.SafeValues, placeholders: secret && live != nil && change.copy.SecretsRedacted, guard: u.Guard}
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

func (o *observation) evidence() message.Evidence {
	return message.Evidence{
		Deployer: o.change.tool.Describe().Title, Autoscaler: o.autoscaler,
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
	ignored, _ := o.ignores(path)
	return ignored || o.cededByRule(path) || (path.Equals(fields.Replicas) && o.autoscaler != "")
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

// conflict is an api.Conflict whose reasons and remedies are still data.
type conflict struct {
	api.Conflict
	// path is nil when neither the owner's record nor the objects have the field.
	path    fields.Path
	owner   ownership.Owner
	manager ownership.Manager

	// leftAlone is set when the deployer will not touch the field, and caveat when a setting only seems to say so.
	leftAlone bool
	caveat    message.Code
	// omittable is set when the field can simply leave the manifest.
	omittable bool
	reasons   []message.Reason
	// inquiry is what to find out before a review can end.
	inquiry, remedies []message.Remedy
}

func (c *conflict) open() bool { return c.Effect != api.EffectHandled }

func (c *conflict) worded() api.Conflict {
	worded := c.Conflict
	worded.Reason = message.Join(c.reasons...)
	worded.Steps, worded.Fix = message.Steps(c.remedies)
	return worded
}

func evidenceOn(o *observation, c *conflict) message.Evidence {
	evidence := o.evidence()
	evidence.Field, evidence.Manager, evidence.Owner = c.Field, c.Manager, c.Owner
	return evidence
}

func decided(conflicts []*conflict, decision api.Decision) []*conflict {
	return seq.Where(conflicts, func(c *conflict) bool { return c.open() && c.Decision == decision })
}

func pathsOf(conflicts []*conflict) []fields.Path {
	return fields.Outermost(seq.Map(conflicts, func(c *conflict) fields.Path { return c.path }))
}

// claim is an owner's hold on a field, as the server prints it, that a write would break.
type claim struct {
	field string
	owner ownership.Owner
}

// claimsIn is empty for the other 409s, such as a stale resourceVersion.
func claimsIn(err error) []claim {
	return seq.Pick(kube.CausesOf(err), func(cause metav1.StatusCause) (claim, bool) {
		return claim{cause.Field, ownership.ParseCause(cause.Message)}, cause.Type == metav1.CauseTypeFieldManagerConflict
	})
}

func readConflicts(o *observation, claims []claim) (conflicts []*conflict) {
	// The server's order changes between identical requests.
	order := func(c claim) []string {
		return []string{c.field, c.owner.Manager, c.owner.Subresource, c.owner.APIVersion}
	}
	slices.SortFunc(claims, func(a, b claim) int { return slices.Compare(order(a), order(b)) })
	agrees := func(path fields.Path) bool {
		wanted, stated := fields.Get(o.body, path)
		return !stated || (o.Live != nil && fields.Equal(wanted, fields.At(o.Live, path)))
	}
	repeats := map[claim]int{}
	for _, claimed := range claims {
		owner := claimed.owner
		c := &conflict{owner: owner, manager: identify(o, owner)}
		c.Field, c.Manager, c.Operation, c.Subresource = claimed.field, owner.Manager, owner.Operation, owner.Subresource
		c.Owner, c.OwnerClass = c.manager.Description, string(c.manager.Class)

		var paths []fields.Path
		if entry := o.Owners.Find(owner); entry != nil {
			paths, c.Time, c.owner.APIVersion = entry.PrintedAs(claimed.field), entry.Time, entry.APIVersion
		}
		if len(paths) == 0 { // before-first-apply has no entry
			paths = fields.Locate(claimed.field, o.body)
		}
		// Two fields can print alike, as the keys "a.b" and "a": {"b"} do. Those in dispute come first.
		if changed := slices.DeleteFunc(slices.Clone(paths), agrees); len(changed) > repeats[claimed] {
			paths = changed
		}
		if len(paths) > 0 {
			c.path = paths[min(repeats[claimed], len(paths)-1)]
		}
		repeats[claimed]++
		if c.owner.APIVersion != o.ref.APIVersion() {
			c.OwnerAPIVersion = c.owner.APIVersion
		}
		c.Line = o.text.LineOrObject(c.path)
		conflicts = append(conflicts, c)
	}
	return conflicts
}

// identify says who is behind an owner, by the unit's own descriptions first.
func identify(o *observation, owner ownership.Owner) ownership.Manager {
	for _, own := range o.Unit.Managers {
		row := ownership.Manager{
			Name: own.Name, Operation: own.Operation, Subresource: own.Subresource,
			Class: ownership.Class(own.Class), Description: own.Description, Fields: own.Fields, Custom: true,
		}
		if row.Matches(owner) {
			return row
		}
	}
	return ownership.Identify(owner)
}

// valuesOf takes the proposed value from the forced dry run, since the manifest's is neither normalised nor defaulted.
// live is the object in the owner's API version.
func valuesOf(o *observation, c *conflict, live *unstructured.Unstructured) (values api.Values, ownershipOnly bool) {
	path := o.redactor.storedPath(c.path)
	if live == nil && fields.At(o.Live, path) != nil {
		live = o.Live
	}
	if live == nil || o.Live == nil || c.path == nil {
		return api.Values{ValueState: api.ValueUnknown}, false
	}
	current, proposed := fields.At(live, path), fields.At(o.outcome, path)
	if o.outcome == nil {
		proposed, _ = fields.Get(o.body, c.path)
	}
	values = o.redactor.values(path, current, proposed)
	values.ProposedUnknown = c.OwnerAPIVersion != "" && proposed == nil && !fields.Has(o.body, c.path)
	return values, values.ValueState != api.ValueUnknown && !values.ProposedUnknown && fields.Equal(current, proposed)
}
