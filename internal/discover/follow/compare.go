package follow

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/skip"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// compare gathers what the rule for skipping asks about each unit.
func (r *run) compare() {
	r.digested, r.shifted, r.editedConfig = map[id]*skip.Unit{}, nil, nil
	editedFiles, mayDeploy := map[string]bool{}, true
	if change := r.root.Change; change != nil {
		mayDeploy = change.MayDeploy()
		for _, edit := range change.Edits {
			editedFiles[edit.Path] = true
		}
	}
	for _, n := range r.head.nodes {
		unit := r.digest(n, editedFiles)
		unit.MayReadMore = unit.MayReadMore && mayDeploy
		unit.ConfigEdited = r.ConfigEdited
		r.digested[n.id] = &unit
		if r.base != nil && r.isTouched(n) {
			r.shifted = append(r.shifted, n.changedNeighbours(r.base.node(n.id))...)
			r.editedConfig = append(r.editedConfig, n.editedConfig(r.base.node(n.id))...)
		}
	}
	for _, n := range r.head.nodes {
		if slices.ContainsFunc(r.shifted, n.isGovernedBy) {
			r.digested[n.id].Governed = true
		}
		if r.isEdited(n) && !n.elsewhere {
			r.await(n)
		}
	}
}

// compared is the rule's answer. A unit that only the base has gets none.
func (r *run) compared(n *node) model.Comparison {
	return cmp.Or(r.digested[n.id], &skip.Unit{}).Compare()
}

func (r *run) isEdited(n *node) bool { return r.compared(n).Status == model.Edited }

// isTouched reports whether the merge makes the unit's deployer apply it, or may.
func (r *run) isTouched(n *node) bool { return r.compared(n).Status != model.Unchanged }

// digest describes a unit by itself, without what the other units mean for it.
func (r *run) digest(n *node, editedFiles map[string]bool) skip.Unit {
	if n.given != nil {
		return n.given.Digested
	}
	lacksDeclaration := n.paths != nil && (n.blocked != nil || r.root.BaseIsOutput)
	unit := skip.Unit{
		HasBase: r.base != nil, TakesFlagValues: r.takesFlagValues(n), Reapplied: n.isAlwaysChecked(),
		MayReadMore: n.plan.Unknown || n.rendered.Unknown || lacksDeclaration,
	}
	before := r.base.node(n.id)
	if before == nil {
		return unit
	}
	if n.paths != nil {
		unit.Governed = skip.IsGovernedByPaths(n.paths.Spec, before.paths.Spec)
	}
	areRendered := n.isRendered && before.isRendered
	unit.Head, unit.Base = n.digests(areRendered), before.digests(areRendered)
	// A unit that cannot be rendered cannot show that an edit of its files changes nothing.
	isEdited := func(file model.File) bool { return editedFiles[file.Path] && !render.IsProse(file.Path) }
	if n.problem() != nil && slices.ContainsFunc(slices.Concat(n.plan.Files, n.rendered.Files), isEdited) {
		unit.Head.Inputs = skip.Digest{}
	}
	return unit
}

// digests stand for the unit. One that is rendered only if it is checked has all that it would read in its plan,
// so it is compared with nothing fetched.
func (n *node) digests(isRendered bool) skip.Digests {
	declaration := []any{n.plan.Inputs, n.plan.Problem, n.blocked, n.faults, n.rivals}
	for above := n; above.blocked != nil && above.parent != nil; above = above.parent {
		declaration = append(declaration, above.parent.plan.Variables)
	}
	if n.paths != nil { // the config file's settings complete the declaration
		declaration = append(declaration, n.paths.Namespace, n.paths.Variables)
	}
	none := skip.DigestOf()
	digests := skip.Digests{Declaration: skip.DigestOf(declaration...), Inputs: none, Output: none}
	if isRendered {
		chart, count := cmp.Or(n.rendered.Spec.Chart, &model.Chart{}), len(n.rendered.Spec.Objects)
		digests.Inputs = skip.DigestOf(n.rendered.Inputs, n.rendered.Problem, count, chart.Digest)
	}
	switch {
	case n.paths != nil && n.problem() != nil: // only what the paths hold can show an edit of them
		digests.Output = skip.DigestOfObjects(n.paths.Objects)
	case isRendered && n.rendered.Problem == nil:
		digests.Output = n.output
	}
	return digests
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

// editedConfig are the ConfigMaps and Secrets of the unit that differ from the base's.
func (n *node) editedConfig(before *node) (edited []kube.Key) {
	configOf := func(of *node) []model.Object {
		return seq.Where(of.rendered.Preview, func(object model.Object) bool {
			return object.Manifest != nil && kube.IsConfig(kube.KeyOf(object.Manifest).GroupKind)
		})
	}
	config := configOf(n)
	for index, same := range model.Untouched(config, configOf(cmp.Or(before, &node{}))) {
		if !same && before != nil {
			edited = append(edited, kube.KeyOf(config[index].Manifest))
		}
	}
	return edited
}

// takesFlagValues is true of a unit whose files use a variable of --substitute, or whose declaration may.
func (r *run) takesFlagValues(n *node) bool {
	flags := r.root.Flags
	if n.paths != nil && (n.paths.TakesFlagValues || flags.UsedIn(fields.JSON(n.declared.Manifest.Object))) {
		return true
	}
	if text := n.declared.Source.Text; n.parent != nil && r.digested[n.parent.id].TakesFlagValues {
		if n.parent.given != nil || n.parent.paths != nil || text == "" || flags.UsedIn(text) {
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
		if unit := r.digested[dependency.id]; !unit.Awaited {
			unit.Awaited = true
			r.await(dependency)
		}
	}
}
