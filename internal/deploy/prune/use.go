package prune

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// usersAround are the collections that may have objects which need the given one.
func usersAround(catalog *kube.Catalog, key kube.Key) []kube.Key {
	kinds := outline.UsersOf(key.GroupKind)
	return seq.Pick(kinds, func(kind schema.GroupKind) (kube.Key, bool) {
		resource, served := catalog.Find(kind.WithVersion(""))
		return resource.Ref(key.Namespace, "").Key(), served
	})
}

// needs indexes what the change's own objects need, and what their controllers provide.
type needs struct {
	users    map[place][]holding
	provided sets.Set[place]
}

func (r *run) indexNeeds() needs {
	found := needs{map[place][]holding{}, sets.New[place]()}
	for at, holders := range r.holders {
		for _, each := range holders {
			for _, needed := range outline.NeedsOf(each.Manifest, at.Namespace) {
				neededAt := place{at.cluster, needed}
				user := holding{each.member, model.Object{Manifest: at.Stub("v1")}}
				found.users[neededAt] = append(found.users[neededAt], user)
			}
			found.provided.Insert(place{at.cluster, outline.Provides(each.Manifest, at.Namespace)})
		}
	}
	return found
}

// warnOfUse goes by the manifests for the objects that the change has, and by the cluster for the others.
func (r *run) warnOfUse(ctx context.Context, each *deletion) {
	isGoneForGood := each.Fate == api.FateDeleted && each.nextUnit == nil && !each.comesBack && !each.hidden
	if !isGoneForGood || r.isDeleted(each.cluster, kube.NamespaceKey(each.Namespace)) {
		return
	}
	if r.needs().provided.Has(each.place) || outline.IsByproduct(each.live.Object) {
		return
	}
	spec := each.from.spec
	users := seq.Pick(r.needs().users[each.place], func(user holding) (kube.Key, bool) {
		return kube.KeyOf(user.Manifest), areNeighbours(spec, &user.Spec)
	})
	found, unread := r.list(ctx, each.cluster, usersAround(r.catalog(each.cluster), each.Key))
	each.doubt(message.UsersUnread, unread...)
	isRedeployed := func(key kube.Key) bool { return len(r.holdersBeside(spec, key)) > 0 }
	// An operator's workload follows the object that it is made from.
	isRewritten := func(owner kube.Key) bool {
		return slices.ContainsFunc(r.holdersBeside(spec, owner), func(holder holding) bool {
			return !mentions(holder.Manifest.Object["spec"], each.Name)
		})
	}
	for _, user := range found {
		key := user.Key()
		goes := r.isDeleted(each.cluster, key) || r.goesWithOwners(each.cluster, user) || known.IsHook(user.Object)
		stillNeeds := slices.Contains(user.Needs, each.Key) && !goes
		if stillNeeds && !isRedeployed(key) && !slices.ContainsFunc(user.Owners(), isRewritten) {
			users = append(users, key)
		}
	}
	if titles := r.titles(each, users); len(titles) > 0 {
		evidence := message.Evidence{Names: titles, Count: len(titles), Kind: each.Kind}
		hasRemedy := each.Remedy.Action != message.Action{}
		stopUsing := message.Remedy{Action: message.StopUsing, Alternative: hasRemedy}
		each.warn(api.HazardInUse, message.StillNeeded.With(evidence), each.Remedy, stopUsing)
	}
}

func mentions(node any, name string) bool {
	switch node := node.(type) {
	case map[string]any:
		return mentions(slices.Collect(maps.Values(node)), name)
	case []any:
		return slices.ContainsFunc(node, func(item any) bool { return mentions(item, name) })
	}
	return node == name
}
