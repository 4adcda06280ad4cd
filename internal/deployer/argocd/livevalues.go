package argocd

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// withLiveValues is the body that a sync with RespectIgnoreDifferences sends:
// where the rules point, the body has the live object's values.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/controller/sync.go (normalizeTargetResources)
func (s syncRun) withLiveValues(item *deployer.Item, object deployer.Object, rules []ignoreRule) map[string]any {
	body, live := item.Body.Object, object.Live.Object
	for _, rule := range rules {
		ignored := slices.Concat(
			rule.positions(live), rule.positions(body), s.changedBy(item, object, rule.ManagedFieldsManagers),
		)
		for _, path := range seq.Where(ignored, func(path fields.Path) bool { return len(path) > 0 }) {
			value, isLive := fields.Get(live, path)
			switch isStated := fields.Has(body, path); {
			case kube.IsBookkeeping(path):
			case isLive && isStated:
				body = fields.With(body, fields.Position(body, path), value)
			case isLive && fields.MissingItem(body, path) == nil:
				body = fields.Graft(body, path, value)
			case isStated && fields.Name(path, -1) != "":
				body, _ = fields.Without(body, []fields.Path{path})
			}
		}
	}
	return body
}

// changedBy gives the managers' fields for which the body and the live object each have a value, and not the same one.
// So it has no key of stringData, and no zero that the server has dropped.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/util/argo/managedfields/managed_fields.go
func (s syncRun) changedBy(item *deployer.Item, object deployer.Object, managers []string) []fields.Path {
	owners := seq.Where(object.Owners, func(owner *managedfields.Entry) bool {
		return slices.Contains(managers, owner.Manager)
	})
	return seq.Where(seq.Flat(owners, (*managedfields.Entry).Leaves), func(path fields.Path) bool {
		stated, isStated := fields.Get(item.Body.Object, path)
		live, isLive := fields.Get(object.Live.Object, path)
		differs := isStated && isLive && !fields.Equal(stated, live)
		return differs && (!fields.IsMap(live) || s.isAtomic(item, object, path))
	})
}

// isAtomic tells a map that is one value, such as a node selector, from one that its owner has applied empty.
// Their owner's entry looks the same, so this asks the server whether the body's own keys would get an owner.
func (s syncRun) isAtomic(item *deployer.Item, object deployer.Object, path fields.Path) bool {
	ownsKeys := func(owner *managedfields.Entry) bool { return owner.OwnsBeneath(path) }
	if fields.IsEmpty(item.Body.Object, path) || slices.ContainsFunc(object.Owners, ownsKeys) {
		return false
	}
	options := kubectl.Options{Manager: s.Unit.FieldManager, ServerSide: true}
	applied := kubectl.Preview(s.Deploy, item, item.Body, options)
	return applied != nil && !slices.ContainsFunc(managedfields.EntriesOf(applied), ownsKeys)
}
