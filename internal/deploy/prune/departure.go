package prune

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// departure is the objects that leave one unit, and what becomes of them.
type departure struct {
	deployer.Departure
	tool deployer.Deployer
	// spec has the unit's cluster and rules.
	spec *model.Spec
	// member is nil for a unit that goes. cause is then the deletion of the unit's own object, if there is one.
	member *member
	cause  *deletion
	target finding.Target
	// had is the base's objects, or nil.
	had contents
	// hasSecretNames is set when a Secret's value may be in the name of an object that had lacks.
	hasSecretNames bool
	deletions      []*deletion
	gaps           []message.Omission
}

// departures gives each unit's, followed by those of the units that go with it.
func (r *run) departures(ctx context.Context) []*departure {
	checked := seq.Where(r.members, func(m *member) bool { return m.Found != nil })
	groups := make([][]*departure, len(checked))
	seq.Parallel(checked, readsAtOnce, func(index int, m *member) {
		groups[index] = r.withCascades(ctx, r.depart(ctx, m))
	})
	for _, gone := range seq.Where(r.Removed, func(gone Removed) bool { return gone.Removal != model.FromParent }) {
		groups = append(groups, r.withCascades(ctx, r.drop(ctx, gone)))
	}
	return slices.Concat(groups...)
}

// homeOf is the alias of the cluster that has a unit's record.
func homeOf(spec *model.Spec, id kube.Key) string {
	if spec.IsDeclared() && id == kube.KeyOf(spec.Declaration()) {
		return spec.Origin.Home
	}
	return spec.Cluster
}

// inventory asks the deployer that knows units by such an id.
func (r *run) inventory(ctx context.Context, home string, id kube.Key, next *model.Unit) deployer.Inventory {
	keeper, cluster := known.Keeper(id.GroupKind), r.Cluster(home)
	if keeper == nil || cluster == nil {
		return deployer.Inventory{}
	}
	return keeper.Inventory(ctx, cluster, id, next)
}

// listing is another unit's inventory, which many objects may ask about.
type listing struct {
	deployer.Inventory
	keys sets.Set[kube.Key]
}

// listingOf addresses the entries in the given cluster.
func (r *run) listingOf(ctx context.Context, home string, id kube.Key, cluster string) listing {
	return seq.Once(&r.listings, [2]place{{home, id}, {cluster: cluster}}, func() listing {
		inventory := r.inventory(ctx, home, id, nil)
		return listing{inventory, sets.New(seq.Map(inventory.Entries, func(entry *unstructured.Unstructured) kube.Key {
			return r.address(cluster, entry, inventory.Namespace).Key()
		})...)}
	})
}

func (d *departure) leave(gap message.Omission) {
	gap.Target, gap.Kind, gap.Namespace, gap.Name = d.target.Name, d.ID.Kind, d.ID.Namespace, d.ID.Name
	if d.ID.Name == "" && d.member != nil && len(d.member.Objects) > 0 {
		gap.File = cmp.Or(d.member.Objects[0].Source.Root, d.member.Objects[0].Source.File)
	}
	gap.Changed = d.member == nil && (d.cause == nil || !d.cause.existing)
	d.gaps = append(d.gaps, gap)
}

func (d *departure) keepsList() bool { return len(d.tool.Describe().Keeps) > 0 }

// depart finds what leaves a unit that is deployed again.
func (r *run) depart(ctx context.Context, m *member) *departure {
	d := &departure{tool: m.tool, spec: &m.Spec, member: m, had: m.had}
	d.target = finding.Target{Target: api.Target{Name: m.Name}}
	d.ID, d.Unit, d.Next = m.id, m.Unit.Unit, m.Declaration()
	d.hasSecretNames = m.HasSecretInput || readsSecret(&m.Spec) || (m.Base != nil && readsSecret(&m.Base.Spec))
	if m.unknown.broken { // the unit's own status reports the broken render
		return d
	}
	d.Inventory = r.inventory(ctx, homeOf(d.spec, d.ID), d.ID, d.Unit)
	if d.ID.Name == "" {
		d.Next = nil
	} else {
		d.Current = d.Resource
		if d.Current == nil && m.Base != nil {
			d.Current = m.Base.Declaration()
		}
	}
	d.Current = cmp.Or(d.Current, d.Next)
	if d.Replaced.Code != "" {
		d.Ending = deployer.Uninstalled
	}
	isNoHook := func(manifest *unstructured.Unstructured) bool { return !known.IsHook(manifest) }
	d.Remaining = len(seq.Where(model.Manifests(m.Objects), isNoHook))

	isPart, mayBePart := m.IsPart && d.ID.GroupKind != outline.Release, m.mayBePart()
	mayBeRenamed := m.IsDeclared() && m.HasOwnPaths() && slices.ContainsFunc(m.Origin.Gaps, isSetting)
	isWhole := !isPart && !mayBePart && !mayBeRenamed
	if !isWhole {
		d.Remaining++
	}
	trustsList := isWhole && m.unknown.unnamed == 0
	candidates := r.candidates(ctx, d, trustsList && (m.Drift || (d.ByMarks && !d.Known)))
	d.Candidates = seq.Where(candidates, func(candidate deployer.PruneCandidate) bool {
		kind := candidate.GroupKind()
		byBase := candidate.Before.Manifest != nil && !m.mayBeRespelled(kind)
		byList := trustsList && !m.unknown.kinds.Has(kind)
		return (byBase || byList) && !r.stays(ctx, d, candidate)
	})
	switch evidence := d.evidence(); {
	case !d.keepsList() || d.Absent || (d.Known && trustsList):
	case m.knowsBase():
		if !d.Known {
			d.target.Notes = message.Given(message.InventoryFromBase.With(evidence))
		}
		if !d.Known && m.TakesFlagValues && isWhole {
			r.lookForStrays(ctx, d)
		}
	case d.had != nil:
		d.leave(message.BaseIsVague.With(evidence))
	case m.isDeployed && (isPart || m.tool.Describe().LeavesOrphans):
		d.target.Notes = message.Given(message.RemovalsUnknown.Reason())
	case isPart || m.tool.Describe().LeavesOrphans || r.isNew(ctx, d):
	default:
		evidence.Might, evidence.Unseen = mayBeRenamed || m.unknown.unnamed > 0, mayBePart
		d.leave(message.InventoryUnknown.With(evidence))
	}
	r.decide(ctx, d)
	return d
}

// isNew reports whether the deployer has yet to deploy the unit, so that it has nothing to delete. With none of its
// objects there, it is either new or renames them all, and only its list or a base tells which.
func (r *run) isNew(ctx context.Context, d *departure) bool {
	m := d.member
	if d.Unread.Cause == api.CauseForbidden {
		return !m.isDeployed && m.Base != nil
	}
	if !m.isDeployed {
		return true
	}
	// A deployer marks all that it deploys, and deletes only what it has deployed.
	mayBeItsOwn := func(key kube.Key) bool {
		answer := r.Cluster(m.Cluster).Outline(ctx, key)
		live := answer.One().Object
		if live == nil {
			return answer.Cause == api.CauseForbidden
		}
		isOnLive := func(mark kube.MetadataKey) bool { return mark.On(live) != "" }
		return slices.ContainsFunc(m.tool.Describe().Marks, isOnLive)
	}
	return len(m.has) > 0 && !slices.ContainsFunc(slices.SortedFunc(maps.Keys(m.has), kube.CompareKeys), mayBeItsOwn)
}

// lookForStrays is for a unit whose flags may have dropped objects, which a base under the same flags does not have.
// Their marks show whether there are any.
func (r *run) lookForStrays(ctx context.Context, d *departure) {
	m := d.member
	marked, unread := r.sweep(ctx, m)
	strays := seq.Pick(marked, func(each outline.Outline) (string, bool) {
		_, has := m.has[each.Key()]
		_, had := m.had[each.Key()]
		if d.hasSecretNames {
			return each.Key().Kind + " " + redact.Mark, !has && !had
		}
		return each.Key().String(), !has && !had
	})
	isForbidden := slices.ContainsFunc(unread, func(answer outline.Answer) bool {
		return answer.Cause == api.CauseForbidden
	})
	if len(strays) > 0 || (isForbidden && m.isDeployed) {
		evidence := d.evidence()
		evidence.Names = seq.Set(strays)
		d.leave(message.FlagsMayDelete.With(evidence))
	}
}

func readsSecret(spec *model.Spec) bool { return spec.Origin != nil && spec.Origin.ReadsSecret }

func isSetting(gap message.Omission) bool { return gap.Cause == api.OmittedSetting }

func (d *departure) evidence() message.Evidence {
	evidence := message.Evidence{Deployer: d.tool.Describe().Title}
	if !d.Known {
		evidence.Because = d.Unread.Problem().Reasons()
	}
	return evidence
}

// stays reports whether the unit, or another part of the same unit, still has the object.
// An object that turns into a hook does not stay, since it leaves its deployer's inventory.
func (r *run) stays(ctx context.Context, d *departure, candidate deployer.PruneCandidate) bool {
	if d.Ending != deployer.Continues {
		return false
	}
	return slices.ContainsFunc(r.holdersBeside(d.spec, candidate.Key()), func(each holding) bool {
		isSame := each.member == d.member || (each.Resource != nil && each.HasOwnPaths() && each.id == d.ID)
		return isSame && (d.tool.Records(each.Object) || d.ByMarks || !r.wasRecorded(ctx, d, candidate))
	})
}

func (r *run) wasRecorded(ctx context.Context, d *departure, candidate deployer.PruneCandidate) bool {
	if !d.StandsIn {
		stated := model.Object{Manifest: candidate.Stated, Source: candidate.Before.Source}
		return candidate.Listed && d.tool.Records(stated)
	} else if candidate.Before.Manifest != nil {
		return candidate.Listed && d.tool.Records(candidate.Before)
	}
	live := r.Cluster(d.spec.Cluster).Outline(ctx, candidate.Key()).One().Object
	return candidate.Listed && live != nil && known.Keeper(outline.Release).Tracker(live).Name != ""
}

// candidates are all that the unit has by its deployer's list or by the base, and with sweeps all that bears its marks.
func (r *run) candidates(ctx context.Context, d *departure, sweeps bool) []deployer.PruneCandidate {
	cluster, all := d.spec.Cluster, map[kube.Key]deployer.PruneCandidate{}
	if sweeps && d.ID.Name != "" {
		found, _ := r.sweep(ctx, d.member)
		for _, marked := range found {
			ref := r.address(cluster, marked.Object, "")
			all[marked.Key()] = deployer.PruneCandidate{Ref: ref, Stated: marked.Object}
		}
	}
	for key, object := range d.had {
		if isUnfilled(key) || known.IsTest(object.Manifest) {
			continue
		}
		all[key] = deployer.PruneCandidate{
			Ref:    r.address(cluster, object.Manifest, key.Namespace),
			Stated: object.Manifest,
			Listed: !d.Known && d.tool.Records(object),
			Before: object,
		}
	}
	for _, entry := range d.Entries {
		ref := r.address(cluster, entry, d.Namespace)
		if earlier := all[ref.Key()]; d.Known && (!earlier.Listed || !known.IsHook(entry)) {
			all[ref.Key()] = deployer.PruneCandidate{Ref: ref, Stated: entry, Listed: true, Before: d.had[ref.Key()]}
		}
	}
	keys := slices.SortedFunc(maps.Keys(all), kube.CompareKeys)
	return seq.Map(keys, func(key kube.Key) deployer.PruneCandidate { return all[key] })
}

// commonKinds are those that a sweep looks at even where the unit no longer has one.
var commonKinds = []schema.GroupKind{
	{Group: "apps", Kind: "Deployment"},
	{Group: "apps", Kind: "DaemonSet"},
	{Group: "batch", Kind: "CronJob"},
	{Group: "networking.k8s.io", Kind: "Ingress"},
	kube.StatefulSet, kube.Service, kube.ConfigMap, kube.Claim, kube.ServiceAccount,
}

// swept are the collections in which a unit's leftovers are looked for. No Secrets are, since few may list them.
func (m *member) swept() []kube.Key {
	collections := sets.New[kube.Key]()
	for key := range m.has {
		if key.GroupKind != kube.Secret && key.GroupKind != kube.CRD {
			collections.Insert(key.Collection())
		}
		for _, kind := range commonKinds {
			if key.Namespace != "" {
				collections.Insert(kube.Key{GroupKind: kind, Namespace: key.Namespace})
			}
		}
	}
	return collections.UnsortedList()
}

// sweep finds the objects that bear the unit's marks. One with an owner only has them copied from that.
func (r *run) sweep(ctx context.Context, m *member) (marked []outline.Outline, unread []outline.Answer) {
	found, unread := r.list(ctx, m.Cluster, m.swept())
	return seq.Where(found, func(each outline.Outline) bool {
		return len(each.Owners()) == 0 &&
			each.Object.GetDeletionTimestamp() == nil &&
			deployer.IsSameUnit(m.tool.Tracker(each.Object), m.id)
	}), unread
}

// list reads collections, and also gives the answers that are not whole.
func (r *run) list(
	ctx context.Context, cluster string, collections []kube.Key,
) (found []outline.Outline, unread []outline.Answer) {
	answers := make([]outline.Answer, len(collections))
	seq.Parallel(collections, readsAtOnce, func(index int, key kube.Key) {
		answers[index] = r.Cluster(cluster).Outline(ctx, key)
	})
	found = seq.Flat(answers, func(answer outline.Answer) []outline.Outline { return answer.Outlines })
	return found, seq.Where(answers, func(answer outline.Answer) bool { return answer.Cause != "" })
}
