package follow

import (
	"cmp"
	"reflect"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// order says which units each one is deployed after. The base may be nil.
func (w *walk) order(base *walk) map[*node]*model.Provider {
	order := map[*node]*model.Provider{}
	if w == nil {
		return order
	}
	var of func(n *node) *model.Provider
	of = func(n *node) *model.Provider {
		if known := order[n]; known != nil { // which ends a cycle too
			return known
		}
		p := &model.Provider{Name: n.name, After: sets.New[string](), Beneath: sets.New[string]()}
		order[n] = p
		inherit := func(from *node) {
			p.After, p.Beneath = p.After.Union(of(from).After), p.Beneath.Union(of(from).Beneath)
		}

		for _, key := range cmp.Or(n.plan, &deployer.Plan{}).DependsOn {
			if dependency := w.node(id{n.cluster, key}); dependency != nil {
				p.After.Insert(dependency.name)
				inherit(dependency)
			}
		}
		switch before := base.node(n.id); {
		case n.parent == nil:
		case base == nil:
			p.Parent, p.Declaration = n.parent.name, n.Key
		case before == nil || !reflect.DeepEqual(n.declared.Manifest, before.declared.Manifest):
			p.Beneath.Insert(n.parent.name)
			inherit(n.parent)
		}
		return p
	}
	for _, n := range w.nodes {
		of(n)
	}
	return order
}
