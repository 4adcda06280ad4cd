package deploy

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Claim is an owner's hold on a field, as the server prints it, that a write would break.
type Claim struct {
	Field string
	Owner managedfields.Owner
}

// ClaimsIn is empty for the other 409s, such as a stale resourceVersion. The causes are made in
// https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/managedfields/internal/conflict.go
func ClaimsIn(err error) []Claim {
	return seq.Pick(kube.CausesOf(err), func(cause metav1.StatusCause) (Claim, bool) {
		claim := Claim{cause.Field, managedfields.ParseCause(cause.Message)}
		return claim, cause.Type == metav1.CauseTypeFieldManagerConflict
	})
}

func readConflicts(o *observation, claims []Claim) (conflicts []model.Conflict) {
	// The server's order changes between identical requests.
	order := func(c Claim) []string {
		return []string{c.Field, c.Owner.Manager, c.Owner.Subresource, c.Owner.APIVersion}
	}
	slices.SortFunc(claims, func(a, b Claim) int { return slices.Compare(order(a), order(b)) })
	agrees := func(path fields.Path) bool {
		wanted, stated := fields.Get(o.Sent, path)
		return !stated || (o.Before != nil && fields.Equal(wanted, fields.At(o.Before, path)))
	}
	repeats := map[Claim]int{}
	for _, claim := range claims {
		c := model.Conflict{Printed: claim.Field, Owner: claim.Owner, Manager: o.Identify(claim.Owner)}
		var paths []fields.Path
		if entry := o.Owners.Find(claim.Owner); entry != nil {
			paths, c.Time, c.Owner.APIVersion = entry.PrintedAs(claim.Field), entry.Time, entry.APIVersion
		}
		if len(paths) == 0 { // before-first-apply has no entry
			paths = fields.Locate(claim.Field, o.Sent)
		}
		// Two fields can print alike, as the keys "a.b" and "a": {"b"} do. Those in dispute come first.
		if changed := slices.DeleteFunc(slices.Clone(paths), agrees); len(changed) > repeats[claim] {
			paths = changed
		}
		if len(paths) > 0 {
			c.Path = paths[min(repeats[claim], len(paths)-1)]
		}
		repeats[claim]++
		c.IsOtherVersion = c.Owner.APIVersion != "" && c.Owner.APIVersion != o.Ref.APIVersion()
		conflicts = append(conflicts, c)
	}
	return conflicts
}

// setValues takes the proposed value from the forced dry run, since the manifest's is neither normalised nor defaulted.
// live is the object in the owner's API version.
func setValues(o *observation, c *model.Conflict, live *unstructured.Unstructured) {
	path := o.StoredPath(c.Path)
	if live == nil && fields.At(o.Before, path) != nil {
		live = o.Before
	}
	if live == nil || o.Before == nil || c.Path == nil {
		return
	}
	current, proposed := fields.At(live, path), fields.At(o.After, path)
	if o.After == nil {
		proposed, _ = fields.Get(o.Sent, c.Path)
	}
	c.Values = o.Sensitive.Values(path, current, proposed)
	c.ProposedUnknown = c.IsOtherVersion && proposed == nil && !fields.Has(o.Sent, c.Path)
	isKnown := c.Values.Live.State() != api.ValueUnknown && !c.ProposedUnknown
	c.OwnershipOnly = isKnown && fields.Equal(current, proposed)
}

// settleEffects says what the real deployer does with each conflict, and if it handles it, how.
func settleEffects(o *observation) {
	treatment, forces := o.Treatment, o.forces()
	neverFails := treatment.AlwaysForces || treatment.ForcesBack || !treatment.ServerSide
	for index := range o.Conflicts {
		c := &o.Conflicts[index]
		ignored, caveat := o.Ignores(c.Path)
		c.Effect, c.Caveat = api.EffectHandled, cmp.Or(caveat, c.Caveat)
		switch {
		case ignored:
			c.Handling, c.LeftAlone = message.LeftAlone, true
		case isTakenOver(o, *c):
			c.Handling = message.TakenOver
		case o.PatchPassesOver(c.Path):
			c.Handling, c.LeftAlone = message.PatchKeepsDrift, true
		case c.OwnershipOnly && (neverFails || c.Silent):
			c.Handling = message.SameValue
		case c.Silent || forces:
			c.Effect = api.EffectOverwrites
		default:
			c.Effect = api.EffectBlocks
		}
	}
}

// forces reports whether the deploy takes the fields of other owners.
func (o *observation) forces() bool {
	yields := func(c model.Conflict) bool {
		return fields.MatchName(o.Treatment.YieldsTo, c.Owner.Manager) && !o.IsIgnored(c.Path)
	}
	return o.Treatment.Force || (o.Treatment.ForcesBack && !slices.ContainsFunc(o.Conflicts, yields))
}
