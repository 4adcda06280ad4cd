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
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// id is an object in the cluster with an alias.
type id struct {
	cluster string
	kube.Key
}

// node is a unit as one commit has it.
type node struct {
	id
	name     string
	parent   *node
	depth    int
	declared model.Object
	plan     *deployer.Plan
	// rendered is zero unless isRendered. With isFetched, a request was allowed for it.
	rendered              deployer.Rendered
	isRendered, isFetched bool
	// output is the digest of what was rendered, in a run with a base.
	output skip.Digest
	// given is set in place of declared, for paths that the user names.
	given *Given
	// paths is set when the user names declared, and gives its source.
	paths *deployer.Paths
	// standalone is set for one that no other unit declares.
	standalone *deployer.Standalone
	// blocked is set when its own object, or that of a unit above it, is not known in full.
	blocked *message.Problem
	// elsewhere is set when no flag maps its cluster, or that of a unit above it.
	elsewhere bool
	// faults come from its relation to other units, such as a cycle or a missing dependency.
	faults []*message.Problem
	// rivals are its other declarations, where they differ.
	rivals []*unstructured.Unstructured
	seen   *view
}

// target is the alias of the cluster that its objects go to.
func (n *node) target() string { return cmp.Or(n.plan.Cluster, n.cluster) }

// top is the unit that it descends from.
func (n *node) top() *node {
	if n.parent == nil {
		return n
	}
	return n.parent.top()
}

// isBelow reports whether the other unit deploys this one, or one above it.
func (n *node) isBelow(other *node) bool {
	return n.parent != nil && (n.parent.id == other.id || n.parent.isBelow(other))
}

// problem is why the unit as a whole cannot be checked, or nil.
func (n *node) problem() *message.Problem {
	return cmp.Or(n.blocked, n.plan.Problem, n.rendered.Problem)
}

// readsCluster reports whether a live object has gone into the unit, or into one above it.
func (n *node) readsCluster() bool {
	if n == nil {
		return false
	}
	isDeclaredLive := (n.paths != nil || n.standalone != nil) && n.declared.Source.File == ""
	return isDeclaredLive || (n.seen != nil && n.seen.hasReadCluster.Load()) || n.parent.readsCluster()
}

// isAlwaysChecked is true of a unit that any commit makes its deployer apply.
func (n *node) isAlwaysChecked() bool {
	// One that cannot be checked anyway must not fail every change.
	isSettled := n.isFetched || n.plan.Effort == deployer.Always
	mayRender := n.problem() == nil || (!isSettled && n.plan.Problem == nil)
	return n.plan.EveryCommit || (n.plan.CorrectsOnCommit && !n.elsewhere && mayRender)
}

// files are those of the repository that go into the unit. A file that declares units with no parent may hold
// other things too, which nothing here deploys.
func (n *node) files() []model.File {
	declaring := seq.Map(cmp.Or(n.standalone, &deployer.Standalone{}).Files, func(file model.File) model.File {
		file.IsUncertain = file.IsUncertain || !n.standalone.IsAlone
		return file
	})
	return slices.Concat(declaring, n.plan.Files, n.rendered.Files)
}

// neighbours are those of its objects that decide the answers for other units'.
func (n *node) neighbours() []model.Object {
	manifests := model.Manifests(n.rendered.Preview)
	return seq.Pick(manifests, func(manifest *unstructured.Unstructured) (model.Object, bool) {
		kind := kube.KeyOf(manifest).GroupKind
		return model.Object{Manifest: manifest}, kube.IsFoundation(kind) || slices.Contains(kube.Autoscalers, kind)
	})
}

func governs(neighbour *unstructured.Unstructured) bool {
	return kube.KeyOf(neighbour).GroupKind != kube.Namespace
}

// isGovernedBy reports whether a CRD defines one of its objects, or an autoscaler scales one.
func (n *node) isGovernedBy(neighbour *unstructured.Unstructured) bool {
	defined := kube.Defined(neighbour)
	scaled := fields.Or(neighbour.Object, "", "spec", "scaleTargetRef", "name")
	return slices.ContainsFunc(model.Manifests(n.rendered.Preview), func(manifest *unstructured.Unstructured) bool {
		key := kube.KeyOf(manifest)
		isTarget := scaled != "" && key.Name == scaled && key.Namespace == neighbour.GetNamespace()
		isScaled := isTarget && fields.Has(manifest.Object, fields.Replicas)
		return isScaled || (len(defined) > 0 && defined[0].GroupKind() == key.GroupKind)
	})
}

// entry stands for the whole unit among the objects of a result.
func (n *node) entry(problem *message.Problem) model.Object {
	identity := n.Stub(n.declared.Manifest.GroupVersionKind().Version)
	source := api.Source{File: n.declared.Source.File, Line: n.declared.Source.Line}
	return model.Object{Manifest: identity, Source: source, Problem: problem}
}

func (n *node) title() string { return n.String() }
