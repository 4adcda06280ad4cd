package follow

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// startAt makes tops of the declarations that no other deploys.
func (w *walk) startAt(ctx context.Context, standalone []deployer.Standalone) {
	standalone = seq.Where(standalone, w.startsAsBase)
	top := func(each deployer.Standalone, cluster string) *node {
		n := w.newNode(id{cluster, kube.KeyOf(each.Manifest)}, each.Object, nil)
		n.standalone = &each
		n.elsewhere = n.elsewhere || (cluster != w.root.Cluster && !w.Clusters.Mapped(cluster))
		return n
	}
	w.tops = seq.Map(standalone, func(each deployer.Standalone) *node {
		return top(each, cmp.Or(each.Cluster, w.root.Cluster))
	})
	if w.root.Listed {
		return
	}
	w.pass(ctx)
	first := seq.Map(unreached(w.reaches(standalone)), func(index int) deployer.Standalone { return standalone[index] })
	first = w.withoutBrokenGuesses(first)
	w.tops, w.index = nil, map[id]indexed{}
	placed, unplaced := seq.Split(first, deployer.Standalone.HasCluster)
	for _, each := range placed {
		w.tops = append(w.tops, top(each, cmp.Or(each.Cluster, w.root.Cluster)))
	}
	for index, cluster := range w.place(ctx, unplaced) {
		w.tops = append(w.tops, top(unplaced[index], cluster))
	}
	w.tops = seq.Unique(w.tops, func(n *node) id { return n.id })
}

// startsAsBase is false of a live declaration that some unit of the base deploys. The change has then removed it.
func (w *walk) startsAsBase(each deployer.Standalone) bool {
	if each.Origin != deployer.InCluster || w.before == nil {
		return true
	}
	return slices.ContainsFunc(w.before.tops, func(n *node) bool { return n.declared.Manifest == each.Manifest })
}

// withoutBrokenGuesses drops the charts that lead to a failure under their own values, where a better start is known.
// Whatever installs such a chart gives it other values. The base decides for a chart that it has.
func (w *walk) withoutBrokenGuesses(tops []deployer.Standalone) []deployer.Standalone {
	if !slices.ContainsFunc(tops, deployer.Standalone.HasCluster) {
		return tops
	}
	w.brokenGuesses = map[string]bool{}
	for _, n := range w.nodes {
		if start := n.top().standalone; start.Origin == deployer.FromDefaults {
			isRejected := n.problem() != nil && n.problem().Status == api.StatusRejected
			w.brokenGuesses[start.Name] = w.brokenGuesses[start.Name] || isRejected
		}
	}
	if w.before != nil {
		maps.Copy(w.brokenGuesses, w.before.brokenGuesses)
	}
	return seq.Where(tops, func(top deployer.Standalone) bool { return !w.brokenGuesses[top.Name] })
}

// reaches says which declarations each one deploys, after a pass in which all of them were tops.
func (w *walk) reaches(standalone []deployer.Standalone) [][]int {
	byFile, byKey := map[string][]int{}, map[kube.Key][]int{}
	for index, each := range standalone {
		file, _ := w.repository.File(each.Name)
		key := kube.KeyOf(each.Manifest)
		byFile[file.Path] = append(byFile[file.Path], index)
		byKey[key] = append(byKey[key], index)
	}
	edges := make([][]int, len(standalone))
	for _, n := range w.nodes {
		top := n.top()
		from := slices.Index(w.nodes, top)
		if n.problem() == nil { // else its files are followed as they are
			declaredIn := func(file model.File) []int { return byFile[file.Path] }
			edges[from] = append(edges[from], seq.Flat(n.rendered.Files, declaredIn)...)
		}
		for _, manifest := range model.Manifests(n.rendered.Preview) {
			// A root that deploys its own declaration does not thereby deploy the others of the same name.
			isInItsCluster := func(index int) bool {
				return cmp.Or(standalone[index].Cluster, w.root.Cluster) == n.target()
			}
			if key := kube.KeyOf(manifest); key != top.Key {
				edges[from] = append(edges[from], seq.Where(byKey[key], isInItsCluster)...)
			}
		}
	}
	return edges
}

// unreached picks the fewest points from which the edges lead to all. Of a cycle, it takes the first.
func unreached(edges [][]int) (chosen []int) {
	closures := make([]map[int]bool, len(edges))
	for start := range edges {
		closures[start] = map[int]bool{start: true}
		for waiting := []int{start}; len(waiting) > 0; waiting = waiting[1:] {
			for _, next := range edges[waiting[0]] {
				if !closures[start][next] {
					closures[start][next] = true
					waiting = append(waiting, next)
				}
			}
		}
	}
	for point := range edges {
		isFirst := true
		for other := range edges {
			isReached := other != point && closures[other][point]
			isEarlierInCycle := closures[point][other] && point < other
			if isReached && !isEarlierInCycle {
				isFirst = false
			}
		}
		if isFirst {
			chosen = append(chosen, point)
		}
	}
	return chosen
}

// place gives each top's cluster. A repository may hold the declarations of several clusters. A top therefore stays
// in the run's cluster only if that has the top, or another from its folder, or none of the tops at all.
// The other tops get their folder as an alias, or their file where declarations in one folder share a name.
func (w *walk) place(ctx context.Context, tops []deployer.Standalone) (clusters []string) {
	hasRival := func(top deployer.Standalone) bool {
		return slices.ContainsFunc(tops, func(other deployer.Standalone) bool {
			isSameObject := kube.KeyOf(other.Manifest) == kube.KeyOf(top.Manifest)
			return isSameObject && !w.Follower.Agree(other.Manifest, top.Manifest)
		})
	}
	aliases := seq.Map(tops, func(top deployer.Standalone) string {
		folder := path.Dir(top.Name)
		isRivalElsewhere := func(other deployer.Standalone) bool {
			return path.Dir(other.Name) != folder && hasRival(other)
		}
		if folder == "." || (hasRival(top) && !slices.ContainsFunc(tops, isRivalElsewhere)) {
			return top.Name
		}
		return folder
	})
	isLive, isUnknown, isContested := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for index, top := range tops {
		key := kube.KeyOf(top.Manifest)
		live := w.Clusters.Look(ctx, w.root.Cluster, key.WithVersion(""), key.Namespace, key.Name, "")
		isIt := func(each deployer.Standalone) bool {
			return kube.KeyOf(each.Manifest) == key && w.Follower.Agree(each.Manifest, live.Objects[0])
		}
		isClosest := func() bool {
			return !slices.ContainsFunc(tops, isIt) && w.DeclarationFinder.Resembles(top.Manifest, live.Objects[0])
		}
		if len(live.Objects) > 0 && (!hasRival(top) || isIt(top) || isClosest()) {
			isLive[aliases[index]] = true
		}
		isUnknown[aliases[index]] = live.Problem != nil
		isContested[aliases[index]] = isContested[aliases[index]] || hasRival(top)
	}
	for _, alias := range aliases {
		var earlier *node
		if w.before != nil {
			earlier = seq.First(w.before.tops, func(n *node) bool {
				return n.cluster == alias || path.Dir(n.standalone.Name) == alias || n.standalone.Name == alias
			})
		}
		mayBeHere := len(isLive) == 0 || isUnknown[alias] || w.before != nil
		isHere := isLive[alias] || (!isContested[alias] && mayBeHere)
		switch {
		case w.Clusters.Mapped(alias) && !w.lists() && w.Purpose != deployer.Rendering:
		case earlier != nil:
			alias = earlier.cluster
		case isHere:
			alias = w.root.Cluster
		}
		clusters = append(clusters, alias)
	}
	return clusters
}
