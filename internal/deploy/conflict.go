package deploy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// conflict is an api.Conflict whose reasons and remedies are still data.
type conflict struct {
	api.Conflict
	// path is nil when neither the owner's record nor the objects have the field.
	path    fields.Path
	owner   managedfields.Owner
	manager managedfields.Manager

	// leftAlone is set when the deployer will not touch the field, and caveat when a setting only seems to say so.
	leftAlone bool
	caveat    message.Code
	// silent is set when the deploy takes or removes the field although the server raises no conflict.
	silent bool
	// omittable is set when the field can simply leave the manifest.
	omittable bool
	// whole is set when the cede is of the whole object.
	whole   bool
	reasons []message.Reason
	// agreed is set when Git had the live value until this change.
	agreed bool
	// inquiry is what to find out before a review can end.
	inquiry  message.Remedy
	remedies []remedy
}

func (c *conflict) open() bool { return c.Effect != api.EffectHandled }

func (c *conflict) scales() bool { return c.path.Equals(fields.Replicas) || c.Subresource == "scale" }

// hasForceFlag reports whether its last remedy is the deployer's own force.
func (c *conflict) hasForceFlag() bool {
	return slices.Contains([]message.Action{message.ForceOnce, message.CedeThenForce, message.ReviewThenForce}, c.remedies[len(c.remedies)-1].Action)
}

func (c *conflict) worded(o *observation) api.Conflict {
	worded := c.Conflict
	worded.Reason = wording.Join(c.reasons...)
	worded.Steps = stepsOf(o, c.remedies)
	worded.Fix = wording.AsText(worded.Steps)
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
	owner managedfields.Owner
}

// claimsIn is empty for the other 409s, such as a stale resourceVersion.
func claimsIn(err error) []claim {
	return seq.Pick(kube.CausesOf(err), func(cause metav1.StatusCause) (claim, bool) {
		return claim{cause.Field, managedfields.ParseCause(cause.Message)}, cause.Type == metav1.CauseTypeFieldManagerConflict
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

// identify says who is behind an owner of this object.
func identify(o *observation, owner managedfields.Owner) managedfields.Manager {
	manager := o.Unit.Managers.Identify(owner)
	if manager.Afterwards != "" && isHotFix(o, owner) {
		manager.Class, manager.Description = managedfields.Person, manager.Afterwards
	}
	return manager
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
