package deploy

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func readConflicts(o *observation, claims []managedfields.Claim) (conflicts []model.Conflict) {
	// The server's order changes between identical requests.
	order := func(c managedfields.Claim) []string {
		return []string{c.Field, c.Owner.Manager, c.Owner.Subresource, c.Owner.APIVersion}
	}
	slices.SortFunc(claims, func(a, b managedfields.Claim) int { return slices.Compare(order(a), order(b)) })
	agrees := func(path fields.Path) bool {
		wanted, stated := fields.Get(o.Sent, path)
		return !stated || (o.Before != nil && fields.Equal(wanted, fields.At(o.Before, path)))
	}
	repeats := map[managedfields.Claim]int{}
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

// setValues takes the proposed value from After if it was written, since the manifest's is neither normalised nor
// defaulted. live is the object in the owner's API version.
func setValues(o *observation, c *model.Conflict, live *unstructured.Unstructured) {
	path := o.StoredPath(c.Path)
	if live == nil && fields.At(o.Before, path) != nil {
		live = o.Before
	}
	if live == nil || o.Before == nil || c.Path == nil {
		return
	}
	current, proposed := fields.At(live, path), fields.At(o.After, path)
	if isLeft := o.IsIgnored(c.Path) || o.PatchPassesOver(c.Path); o.After == nil || (isLeft && o.Keeps(c.Path)) {
		proposed = fields.At(o.Manifest, c.Path)
	}
	if sent, _ := fields.Get(o.Sent, c.Path); proposed == nil && o.After == nil {
		proposed = sent
	}
	c.Values = o.Sensitive.Values(path, current, proposed)
	c.ProposedUnknown = c.IsOtherVersion && proposed == nil && !fields.Has(o.Sent, c.Path)
	isKnown := c.Values.Live.State() != api.ValueUnknown && !c.ProposedUnknown
	c.OwnershipOnly = isKnown && (fields.Equal(current, proposed) || o.IsDroppedZero(current, proposed))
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
		case ignored && isKept(o, *c):
			c.Handling, c.LeftAlone = message.LeftAlone, true
		case (c.Silent || forces) && isTakenOver(o, *c):
			c.Handling = message.TakenOver
		case o.PatchPassesOver(c.Path) && isKept(o, *c):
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

// isKept is false where the deploy has changed a field although a setting should leave it alone.
// Correcting drift is no deploy, and goes by the setting.
func isKept(o *observation, c model.Conflict) bool {
	onlyCorrects := o.Unit.Drift || (o.Unit.Origin != nil && o.Unit.Origin.OnlyCorrects)
	return o.After == nil || o.Keeps(c.Path) || onlyCorrects
}

// isTakenOver reports whether the deployer makes the field its own, and no hot-fix is lost by that.
func isTakenOver(o *observation, c model.Conflict) bool {
	stillOurs := o.AppliedBefore().Fields().Has(c.Path)
	return o.Treatment.Absorbed(c.Owner) && (stillOurs || !o.IsHotFix(c.Owner))
}

// readValues gives each conflict its values. An owner's field is spelled in the API version that it wrote under.
func (p Probe) readValues(ctx context.Context, o *observation) {
	versions := map[string]*unstructured.Unstructured{}
	for index, c := range o.Conflicts {
		live := o.Before
		if version := c.Owner.APIVersion; c.IsOtherVersion {
			if _, fetched := versions[version]; !fetched {
				versions[version] = p.readAs(ctx, schema.FromAPIVersionAndKind(version, o.Ref.Kind).Version)
			}
			live = versions[version]
		}
		setValues(o, &o.Conflicts[index], live)
	}
}

// forces reports whether the deploy takes the fields of other owners.
func (o *observation) forces() bool {
	yields := func(c model.Conflict) bool {
		return fields.MatchName(o.Treatment.YieldsTo, c.Owner.Manager) && !o.IsIgnored(c.Path)
	}
	return o.Treatment.Force || (o.Treatment.ForcesBack && !slices.ContainsFunc(o.Conflicts, yields))
}
