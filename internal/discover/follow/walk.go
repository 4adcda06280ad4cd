package follow

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/skip"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const (
	maxDepth, maxUnits = 32, 5000
	// maxPasses bounds how often units are read again because what they refer to has been rendered since.
	maxPasses = 25
	// rendersAtOnce is more than the cores, since most wait for a fetch.
	rendersAtOnce = 8
)

// walk finds one commit's units. A unit may refer to what any other renders,
// so the walk goes over them until nothing changes.
type walk struct {
	*run
	repository *render.Repository
	before     *walk
	tops       []*node
	// nodes and byID are the last pass's, and index the objects that units may refer to.
	nodes []*node
	byID  map[id]*node
	index map[id]indexed
	// asksLive is set once everything has been rendered that needs no cluster,
	// so that only the objects that the repository really lacks are read from the cluster.
	asksLive bool
	// isShallow is set when it stops at the tops.
	isShallow bool
	// brokenGuesses says of each chart that was rendered under its own values whether that led to a failure.
	brokenGuesses map[string]bool
}

type indexed struct {
	model.Object
	by *node
}

func (r *run) newWalk(ctx context.Context, repository *render.Repository, before *walk) *walk {
	w := &walk{run: r, repository: repository, before: before, byID: map[id]*node{}, index: map[id]indexed{}}
	isBase := repository != r.root.Head
	for _, given := range r.root.Given {
		top := &node{
			id:    id{r.root.Cluster, kube.Key{Name: given.Name}},
			name:  given.Name,
			given: &given,
			plan:  &deployer.Plan{},
		}
		given := given.Unit
		if isBase {
			given = cmp.Or(given.Base, &model.Unit{})
		}
		top.rendered.Preview = seq.Map(given.Objects, func(object model.Object) model.Object {
			lacksNamespace := object.Manifest != nil && object.Manifest.GetNamespace() == ""
			if lacksNamespace && r.Follower.Consults(kube.KeyOf(object.Manifest).GroupKind) {
				object.Manifest = object.Manifest.DeepCopy()
				object.Manifest.SetNamespace(given.Namespace)
			}
			return object
		})
		w.tops = append(w.tops, top)
	}
	folder, standalone, named := r.root.Folder, r.root.Standalone, r.root.Named
	if isBase {
		folder, standalone, named = r.root.FolderBefore, r.root.StandaloneBefore, r.root.NamedBefore
	}
	w.isShallow = r.root.Shallow || (isBase && r.root.BaseIsOutput)
	if named != nil {
		// The paths make it one unit in both commits, even if the change renames its declaration.
		key := kube.KeyOf(cmp.Or(r.root.Named, named).Manifest)
		top := w.newNode(id{r.root.Cluster, key}, named.Object, nil)
		top.name, top.paths = named.Paths.Name, named.Paths
		w.tops = append(w.tops, top)
	}
	if len(standalone) > 0 {
		w.startAt(ctx, standalone)
	}
	if folder != "" {
		world := &view{walk: w, cluster: r.root.Cluster, elsewhere: r.root.Elsewhere, mayAsk: true}
		declared := r.RootFinder.Root(ctx, world, folder)
		r.root.IsCommitted = r.root.IsCommitted && !world.hasReadCluster.Load()
		top := w.newNode(id{r.root.Cluster, kube.KeyOf(declared.Manifest)}, declared, nil)
		if r.root.Shallow { // it is the target's only unit
			top.name = r.root.Name
		}
		w.tops = append(w.tops, top)
	}
	return w
}

func (w *walk) node(which id) *node {
	if w == nil {
		return nil
	}
	return w.byID[which]
}

func (w *walk) newNode(which id, declared model.Object, parent *node) *node {
	n := &node{id: which, declared: declared, parent: parent, elsewhere: w.root.Elsewhere}
	n.name = which.Kind + strings.TrimSuffix("/"+which.Namespace, "/") + "/" + which.Name
	if w.root.Name != api.DefaultTarget {
		n.name = w.root.Name + "/" + n.name
	}
	if which.cluster != w.root.Cluster {
		n.name += "@" + which.cluster
	}
	if parent != nil {
		n.depth, n.blocked, n.elsewhere = parent.depth+1, parent.blocked, parent.elsewhere
	}
	if parent == nil && declared.Problem != nil {
		n.blocked = declared.Problem
	} else if n.blocked == nil && (declared.Problem != nil || declared.Encrypted) {
		because := cmp.Or(declared.Problem, message.Encrypted.Problem()).Reasons()
		n.blocked = message.DeclarerUnknown.With(message.Evidence{Name: n.title(), Because: because})
	}
	return n
}

func (w *walk) settle(ctx context.Context) {
	for passes := 0; passes < maxPasses; passes++ {
		if w.pass(ctx) {
			continue
		} else if w.asksLive {
			break
		}
		w.asksLive = true
	}
	for _, n := range w.nodes {
		if n.seen != nil && !n.seen.holds() {
			n.faults = append(n.faults, message.TooManyPasses.Problem())
		}
	}
	w.findDependencyCycles()
	w.findMissingDependencies(ctx)
}

// pass goes down from the top, a level at a time, and reports whether anything is not as in the last pass.
func (w *walk) pass(ctx context.Context) (changed bool) {
	var nodes []*node
	var redone atomic.Bool
	byID, index := map[id]*node{}, map[id]indexed{}
	level := seq.Map(w.tops, func(top *node) *node { return new(*top) })
	for _, n := range level {
		byID[n.id] = n
	}
	for len(level) > 0 {
		seq.Parallel(level, rendersAtOnce, func(_ int, n *node) {
			if n.given == nil && w.visit(ctx, n) {
				redone.Store(true)
			}
		})
		nodes = append(nodes, level...)
		var next []*node
		for _, n := range level {
			for _, object := range n.rendered.Preview {
				if object.Manifest == nil || !w.Follower.Consults(kube.KeyOf(object.Manifest).GroupKind) {
					continue
				}
				which := id{n.target(), kube.KeyOf(object.Manifest)}
				if _, isTaken := index[which]; !isTaken {
					index[which], w.index[which] = indexed{object, n}, indexed{object, n}
				}
				switch {
				case w.isShallow || !w.Follower.Declares(which.GroupKind) || which.Namespace == "":
				case w.admit(n, which, byID):
					byID[which] = w.newNode(which, object, n)
					next = append(next, byID[which])
				case byID[which] != nil:
					w.redeclare(byID[which], object, n)
				}
			}
		}
		level = next
	}
	changed = redone.Load() || len(nodes) != len(w.nodes)
	w.nodes, w.byID, w.index = nodes, byID, index
	return changed
}

// admit reports whether an object is a further unit. One that includes itself is normal.
func (w *walk) admit(parent *node, which id, known map[id]*node) bool {
	if known[which] == nil && (parent.depth >= maxDepth || len(known) >= maxUnits) {
		limits := message.Evidence{Count: maxDepth, Other: strconv.Itoa(maxUnits)}
		parent.faults = []*message.Problem{message.TooManyUnits.With(limits)}
		return false
	}
	chain := []string{which.String()}
	for above := parent; above != nil && above.given == nil; above = above.parent {
		chain = append(chain, above.title())
		// A cycle through the root is no fault, since a root is often deployed by one of its own units.
		if above.id == which && above != parent && above.parent != nil {
			slices.Reverse(chain)
			cycle := strings.Join(seq.Map(chain, escape.Code), " → ")
			parent.faults = append(parent.faults, message.InclusionCycle.With(message.Evidence{Detail: cycle}))
		}
	}
	return known[which] == nil
}

// redeclare faults a unit that two parents declare with different settings, since they would overwrite each other.
// A root is exempt, since its Kustomization is also deployed from outside the repository.
func (w *walk) redeclare(n *node, again model.Object, by *node) {
	if n.parent == nil || n.parent.plan.Suspended || by.plan.Suspended {
		return
	}
	if w.Follower.Agree(n.declared.Manifest, again.Manifest) {
		return
	}
	n.rivals = append(n.rivals, again.Manifest)
	parents := []string{n.parent.title(), by.title()}
	n.faults = append(n.faults, message.DeclaredTwice.With(message.Evidence{Names: parents}))
}

// visit plans and renders a unit, unless nothing that it saw in the last pass has changed.
func (w *walk) visit(ctx context.Context, n *node) (redone bool) {
	if last := w.byID[n.id]; last != nil && reflect.DeepEqual(last.declared, n.declared) && last.seen.holds() {
		n.plan, n.seen = last.plan, last.seen
		n.rendered, n.output = last.rendered, last.output
		n.isRendered, n.isFetched = last.isRendered, last.isFetched
	} else {
		n.seen = &view{walk: w, of: n.id, cluster: n.cluster, elsewhere: n.elsewhere, paths: n.paths}
		n.plan, redone = w.Follower.Follow(ctx, n.seen, n.declared), true
	}
	n.elsewhere = n.elsewhere || (n.plan.Cluster != "" && !w.Clusters.Mapped(n.plan.Cluster))
	fetcher, fetches := w.Fetcher.Offline(), w.wanted[n.id]
	isUpToDate := n.isRendered && n.isFetched == fetches
	isUnneeded := n.plan.Effort == deployer.IfChecked && !fetches && !w.opensAll
	switch {
	case n.plan.Problem != nil || isUpToDate || isUnneeded:
		return redone
	case fetches:
		fetcher = w.Fetcher
	}
	n.rendered = n.plan.Render(ctx, fetcher)
	n.isRendered, n.isFetched = true, fetches
	if w.root.Base != nil {
		n.output = skip.DigestOfObjects(n.rendered.Spec.Objects)
	}
	return true
}
