package follow

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// compare works out which units the change touches.
func (r *run) compare() {
	r.touched, r.edited, r.fed, r.awaited, r.shifted = map[id]bool{}, map[id]bool{}, map[id]bool{}, map[id]bool{}, nil
	editedFiles, mayDeploy := map[string]bool{}, true
	if change := r.root.Change; change != nil {
		mayDeploy = change.MayDeploy()
		for _, edit := range change.Edits {
			editedFiles[edit.Path] = true
		}
	}
	for _, n := range r.head.nodes {
		before := r.base.node(n.id)
		// A unit that cannot be rendered cannot show that an edit of its files changes nothing.
		hidesEdit := n.problem() != nil && slices.ContainsFunc(slices.Concat(n.plan.Files, n.rendered.Files), func(file model.File) bool {
			return editedFiles[file.Path] && !render.IsProse(file.Path)
		})
		r.fed[n.id] = r.takesFlagValues(n)
		r.edited[n.id] = n.differs(before) || hidesEdit || r.fed[n.id]
		lacksDeclaration := n.paths != nil && (n.blocked != nil || r.root.BaseIsOutput)
		isUnknown := (n.plan.Unknown || n.rendered.Unknown || lacksDeclaration) && mayDeploy
		r.touched[n.id] = r.edited[n.id] || isUnknown || n.isAlwaysChecked()
		if r.base != nil && r.touched[n.id] {
			r.shifted = append(r.shifted, n.changedNeighbours(before)...)
		}
	}
	for _, n := range r.head.nodes {
		r.touched[n.id] = r.touched[n.id] || slices.ContainsFunc(r.shifted, n.isGovernedBy)
		if r.base != nil && r.edited[n.id] && !n.elsewhere {
			r.await(n)
		}
	}
}

func (n *node) changedNeighbours(before *node) (changed []*unstructured.Unstructured) {
	neighbours := n.neighbours()
	for index, same := range model.Untouched(neighbours, cmp.Or(before, &node{}).neighbours()) {
		if !same {
			changed = append(changed, neighbours[index].Manifest)
		}
	}
	return changed
}

// takesFlagValues is true of a unit whose files use a variable of --substitute, or whose declaration may.
func (r *run) takesFlagValues(n *node) bool {
	flags := r.root.Flags
	if n.given != nil {
		return n.given.TakesFlagValues
	}
	if n.paths != nil && n.paths.TakesFlagValues {
		return true
	}
	if text := n.declared.Source.Text; n.parent != nil && r.fed[n.parent.id] {
		if n.parent.given != nil || text == "" || flags.UsedIn(text) {
			return true
		}
	}
	return slices.ContainsFunc(n.rendered.Written, func(file render.Written) bool { return flags.UsedIn(file.Text) })
}

// dependencies are the units that can hold this one up although the change leaves them alone: those that are
// applied again and again from the repository's own files. A release that nothing changes is not upgraded.
func (r *run) dependencies(n *node) []*node {
	return seq.Pick(n.plan.DependsOn, func(key kube.Key) (*node, bool) {
		dependency := r.head.node(id{n.cluster, key})
		return dependency, dependency != nil && dependency.plan.Effort == deployer.Always
	})
}

func (r *run) await(n *node) {
	for _, dependency := range r.dependencies(n) {
		if !r.awaited[dependency.id] {
			r.awaited[dependency.id] = true
			r.await(dependency)
		}
	}
}
