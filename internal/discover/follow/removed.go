package follow

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// gone are the base's units that the change does not have.
func (r *run) gone() []*node {
	if r.base == nil {
		return nil
	}
	return seq.Where(r.base.nodes, func(n *node) bool { return n.given == nil && r.head.node(n.id) == nil })
}

// isDropped reports whether the change really removes a unit of the base.
// It is false of a unit that is missing only because the one above it cannot be rendered.
func (r *run) isDropped(n *node) bool {
	if n.parent == nil {
		return true
	}
	world := &view{walk: r.head, cluster: n.cluster}
	if world.Removed(n.Key) {
		return true
	}
	return r.head.node(n.parent.id) == nil && r.isDropped(n.parent)
}

// removed gives the units that have left Git. They are never checked, and only say what was deployed.
func (r *run) removed(origins map[string]model.Origin) (specs []model.Spec) {
	isRetired := func(n *node) bool {
		return slices.ContainsFunc(r.root.Retired, func(each deployer.Standalone) bool {
			return kube.KeyOf(each.Manifest) == n.Key
		})
	}
	for _, n := range r.gone() {
		spec := r.spec(n, origins[n.target()])
		switch {
		case n.parent != nil:
			spec.Removal = model.FromParent
		case n.paths != nil:
			spec.Removal = model.Unlisted
		case n.standalone == nil || (n.elsewhere && n.cluster != r.root.Cluster):
			continue
		case !r.root.Listed:
			spec.Removal = model.ByHand
		case isRetired(n):
			spec.Removal = model.Retired
		default:
			spec.Removal = model.Unlisted
		}
		spec.Origin.Unselected = n.parent == nil && !r.selects(n)
		// With the release's name, its release Secret can be read even though the chart was not rendered.
		if spec.Chart == nil && n.parent == nil && r.root.Listed && n.standalone.Release != "" {
			spec.Release.Name, spec.Namespace = n.standalone.Release, n.Namespace
		}
		specs = append(specs, spec)
	}
	if r.base != nil || r.lists() || r.Purpose == deployer.Copying {
		return specs
	}
	for _, each := range r.root.Retired {
		n := r.head.newNode(id{cmp.Or(each.Cluster, r.root.Cluster), kube.KeyOf(each.Manifest)}, each.Object, nil)
		n.plan = &deployer.Plan{}
		n.isRendered = true
		n.rendered.Spec = model.Spec{Release: model.Release{Name: each.Release}, Namespace: n.Namespace}
		spec := r.spec(n, model.Origin{Root: r.root.Name, Unselected: !r.selects(n)})
		spec.Removal = model.Retired
		specs = append(specs, spec)
	}
	return specs
}
