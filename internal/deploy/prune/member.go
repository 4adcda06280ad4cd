package prune

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// member is a unit of the change, with its objects addressed.
type member struct {
	Unit
	id   kube.Key
	tool deployer.Deployer
	// has are its objects, and had the base's. had is nil unless the base has the unit.
	has, had contents
	// unknown and unknownBefore are what the change's render and the base's leave open.
	unknown, unknownBefore unknownNames
	// isDeployed is false of a unit none of whose objects exists, or that was not checked.
	isDeployed bool
}

// contents are a unit's rendered objects.
type contents map[kube.Key]model.Object

// holding is an object as one unit deploys it.
type holding struct {
	*member
	model.Object
}

func index(deploy Deploy) *run {
	r := &run{Deploy: deploy, holders: map[place][]holding{}}
	r.needs = sync.OnceValue(r.indexNeeds)
	inQuestion := sets.New(seq.Map(deploy.Removed, func(gone Removed) string { return gone.Cluster })...)
	for _, u := range seq.Where(deploy.Units, func(u Unit) bool { return u.Found != nil }) {
		inQuestion.Insert(u.Cluster)
	}
	mayMatter := func(u Unit) bool { return inQuestion.Has(u.Cluster) && deploy.Cluster(u.Cluster) != nil }
	for _, u := range seq.Where(deploy.Units, mayMatter) {
		m := &member{Unit: u, tool: known.Find(u.Deployer)}
		if u.IsDeclared() { // one that was not rendered has no deployer yet
			m.tool = cmp.Or(known.Keeper(kube.KeyOf(u.Declaration()).GroupKind), m.tool)
		}
		m.id, m.has = m.tool.Identify(u.Unit), r.contentsOf(u.Unit)
		m.unknown = unknownNamesIn(u.Unit)
		m.isDeployed = u.Found != nil && (len(m.has) == 0 || anyExists(u.Found.Objects))
		if u.Base != nil && len(u.Base.Objects) > 0 {
			m.had, m.unknownBefore = r.contentsOf(u.Base), unknownNamesIn(u.Base)
		}
		for key, object := range m.has {
			r.holders[place{u.Cluster, key}] = append(r.holders[place{u.Cluster, key}], holding{m, object})
		}
		r.members = append(r.members, m)
	}
	return r
}

// anyExists gives a unit that sends none of its objects the benefit of the doubt.
func anyExists(objects []finding.Object) bool {
	sent := seq.Where(objects, func(object finding.Object) bool { return object.Cause != api.CauseGenerated })
	return len(sent) == 0 || slices.ContainsFunc(sent, func(object finding.Object) bool { return object.InCluster })
}

// knowsBase is false where the base hides an object that the change does not hide too.
func (m *member) knowsBase() bool {
	before, now := m.unknownBefore, m.unknown
	return m.had != nil && before.unnamed <= now.unnamed && len(before.unfilled) <= len(now.unfilled)
}

func (r *run) contentsOf(u *model.Unit) contents {
	all := contents{}
	for _, object := range u.Objects {
		if object.Manifest != nil && !standsForUnit(u, object) {
			all[r.address(u.Cluster, object.Manifest, u.Namespace).Key()] = object
		}
	}
	return all
}

// standsForUnit is true of the entry that a unit has in place of objects that cannot be rendered.
func standsForUnit(u *model.Unit, object model.Object) bool {
	isOnlyEntry := object.Problem != nil && u.IsDeclared() && len(u.Objects) == 1
	return isOnlyEntry && kube.KeyOf(object.Manifest) == kube.KeyOf(u.Declaration())
}

// address guesses the resource of a kind that the cluster does not serve.
func (r *run) address(cluster string, object *unstructured.Unstructured, namespace string) kube.Ref {
	key := kube.KeyIn(object, namespace)
	resource, served := r.catalog(cluster).Find(key.WithVersion(""))
	if !served {
		plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		resource = kube.Resource{
			Group: key.Group, Version: plural.Version, Kind: key.Kind,
			Plural: plural.Resource, Namespaced: key.Namespace != "",
		}
	}
	return resource.Ref(key.Namespace, key.Name)
}

func (r *run) catalog(cluster string) *kube.Catalog {
	if reader := r.Cluster(cluster); reader != nil {
		return cmp.Or(reader.Capabilities(), &kube.Catalog{})
	}
	return &kube.Catalog{}
}

// areNeighbours is false of the units of two roots, which are meant for two clusters even where one stands in for both.
func areNeighbours(a, b *model.Spec) bool {
	return a.Cluster == b.Cluster && (a.HasOwnPaths() || b.HasOwnPaths() || a.Origin.Root == b.Origin.Root)
}

// holdersBeside are the units that deploy an object in the cluster of the given one.
func (r *run) holdersBeside(spec *model.Spec, key kube.Key) []holding {
	holders := r.holders[place{spec.Cluster, key}]
	return seq.Where(holders, func(each holding) bool { return areNeighbours(spec, &each.Spec) })
}

func (r *run) memberBeside(spec *model.Spec, id kube.Key) *member {
	return seq.First(r.members, func(m *member) bool {
		return deployer.IsSameUnit(m.id, id) && areNeighbours(spec, &m.Spec)
	})
}

// title is what a sentence calls the unit.
func (m *member) title() string {
	if m.IsDeclared() && m.id.Name != "" {
		return m.id.String()
	}
	return m.Name
}

// deploys is false of a unit that the merge does not set going.
func (m *member) deploys() bool {
	if m.Origin == nil {
		return true
	}
	isSuspension := func(gap message.Omission) bool { return gap.Cause == api.OmittedSuspended }
	return !m.Origin.SyncedByHand && !slices.ContainsFunc(slices.Concat(m.Origin.Gaps, m.Unapplied), isSuspension)
}

func (m *member) dependencies() []kube.Key { return cmp.Or(m.Origin, &model.Origin{}).DependsOn }

// leadsTo reports whether a unit with the dependencies is deployed only after the one with the id.
func (r *run) leadsTo(spec *model.Spec, dependencies []kube.Key, id kube.Key) bool {
	seen := sets.New[kube.Key]()
	for queue := slices.Clone(dependencies); len(queue) > 0; queue = queue[1:] {
		if next := r.memberBeside(spec, queue[0]); next != nil && !seen.Has(queue[0]) {
			queue = append(queue, next.dependencies()...)
		}
		seen.Insert(queue[0])
	}
	return seen.Has(id)
}
