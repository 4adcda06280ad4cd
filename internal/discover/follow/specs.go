package follow

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// shared is what all the units of one commit that deploy to one cluster have in their Origin.
func (w *walk) shared(order map[*node]*model.Provider) map[string]model.Origin {
	origins := map[string]model.Origin{}
	if w == nil {
		return origins
	}
	for _, n := range w.nodes {
		for _, cluster := range []string{n.cluster, n.target()} {
			if origins[cluster].Followed == nil {
				origins[cluster] = model.Origin{Root: w.root.Name, Followed: map[kube.Key]bool{}}
			}
		}
		origin := origins[n.target()]
		for _, neighbour := range n.neighbours() {
			neighbour.From = order[n]
			origin.Neighbours = append(origin.Neighbours, neighbour)
		}
		if n.given == nil && w.head.node(n.id) != nil && w.isTouched(n) && (!n.isRendered || n.problem() != nil) {
			origin.Unseen = append(origin.Unseen, n.title())
		}
		origins[n.target()], origins[n.cluster].Followed[n.Key] = origin, true
	}
	return origins
}

func (r *run) specs() (specs []model.Spec) {
	order := r.head.order(r.base)
	now, then := r.head.shared(order), r.base.shared(r.base.order(nil))
	// What lies below a unit on an unmapped cluster is left out with it.
	changedBelow := map[*node]bool{}
	for _, n := range r.head.nodes {
		for above := n; r.isEdited(n) && r.isLeftOut(n) && above != nil; above = above.parent {
			changedBelow[above] = true
		}
	}
	for _, n := range r.head.nodes {
		spec := r.spec(n, now[n.target()])
		spec.Origin.Order = order[n]
		if n.given == nil && r.base != nil {
			r.addBase(&spec, n, then[n.target()])
		} else if spec.Before != nil {
			spec.Before = new(*spec.Before)
			spec.Before.Origin = new(then[n.target()])
		}
		r.decide(&spec, n, changedBelow[n])
		if !spec.Origin.Omitted && !r.selects(n) {
			spec.Origin.Omitted, spec.Origin.Unselected = true, true
		}
		if n.given == nil {
			spec.FileUse, spec.TakesFlagValues = r.account(n, spec), r.digested[n.id].TakesFlagValues
		}
		specs = append(specs, spec)
	}
	if len(specs) > 0 && !r.root.Elsewhere {
		specs[0].FileUse.Unused = slices.Concat(specs[0].FileUse.Unused, r.unread(specs))
	}
	if len(specs) > 0 && r.base != nil {
		inBase := seq.Map(seq.Flat(r.base.nodes, (*node).files), func(file model.File) string { return file.Path })
		if named := r.root.NamedBefore; named != nil {
			inBase = append(inBase, named.Paths.FileUse.Used()...)
		}
		specs[0].FileUse.InBase = slices.Concat(specs[0].FileUse.InBase, inBase)
	}
	return append(specs, r.removed(then)...)
}

func (r *run) spec(n *node, origin model.Origin) model.Spec {
	if n.given != nil {
		spec := *n.given.From
		spec.Origin = &origin
		return spec
	}
	spec, shared := n.rendered.Spec, r.root.Spec
	if problem := cmp.Or(r.refusal(n), n.problem()); problem != nil || !n.isRendered {
		entry := n.entry(cmp.Or(problem, message.SameAsBase.Problem()))
		spec = model.Spec{Rendering: model.Rendering{Objects: []model.Object{entry}}}
	}
	if len(n.faults) > 0 {
		spec = model.Spec{Rendering: model.Rendering{Objects: []model.Object{n.entry(n.faults[0])}}}
	}
	origin.HasPaths = n.paths != nil
	if origin.HasPaths {
		spec = withSettings(spec, n.paths.Spec)
	}
	origin.Unit = &api.Unit{
		Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, Parent: cmp.Or(n.parent, &node{}).name,
		File: n.declared.Source.File, Line: n.declared.Source.Line,
		Suspended: n.plan.Suspended || r.rests(n),
	}
	origin.Unit.DependsOn = seq.Map(r.dependencies(n), func(dependency *node) string { return dependency.name })
	if n.target() != r.root.Cluster {
		origin.Unit.Cluster = n.target()
	}
	origin.Declared, origin.Source = n.declared.Manifest, n.declared.Source
	origin.Home = n.cluster
	origin.DependsOn = n.plan.DependsOn
	origin.Preview, origin.Locate = n.rendered.Preview, n.rendered.Locate
	origin.ReadsSecret = n.plan.ReadsSecret || n.blocked != nil
	spec.Query, spec.Rules, spec.Managers = shared.Query, shared.Rules, shared.Managers
	spec.IsCommitted = spec.IsCommitted && !n.readsCluster()
	spec.Name, spec.Cluster = n.name, n.target()
	spec.Origin = &origin
	if n.parent == nil {
		spec.Notes = slices.Concat(shared.Notes, spec.Notes)
	}
	return spec
}

// withSettings lays the settings that flags and the config file have for some paths over what was rendered from them.
func withSettings(rendered, given model.Spec) model.Spec {
	spec := given
	spec.Rendering, spec.Chart, spec.Resource, spec.Before = rendered.Rendering, nil, rendered.Resource, nil
	spec.Namespace = cmp.Or(given.Namespace, rendered.Namespace)
	spec.EnforceNamespace = given.EnforceNamespace || rendered.EnforceNamespace
	spec.CreateNamespace = cmp.Or(rendered.CreateNamespace, given.CreateNamespace)
	spec.IsPart = given.IsPart || rendered.IsPart
	spec.Notes = slices.Concat(given.Notes, rendered.Notes)
	return spec
}

// addBase gives a new unit, and one that the base cannot render, a base with no objects.
func (r *run) addBase(spec *model.Spec, n *node, origin model.Origin) {
	before := r.base.node(n.id)
	spec.Before = &model.Spec{
		Query:    spec.Query,
		Name:     spec.Name,
		Cluster:  spec.Cluster,
		Deployer: spec.Deployer,
		Origin:   &model.Origin{},
	}
	switch {
	case before == nil || before.target() != n.target():
	case before.problem() != nil && n.problem() == nil && r.isTouched(n):
		spec.Note(message.BaseUnread, message.Evidence{Because: before.problem().Reasons()})
	case before.isRendered && before.problem() == nil && len(before.faults) == 0:
		spec.Before = new(r.spec(before, origin))
		spec.Origin.Resumes = r.resumesInGit(n) || (r.isSuspendedLive(n) && !r.staysSuspendedLive(n))
		markReapplied(spec.Origin, n, before)
	}
}

// markReapplied says which objects are applied because of this merge. With drift correction on, the deployer
// reverts a manual edit without this merge, so the objects that it covers do not count.
func markReapplied(origin *model.Origin, n, before *node) {
	now, then := n.rendered.DriftCorrection, before.rendered.DriftCorrection
	if then != nil && then.Lapsed {
		then = nil
	}
	switch triggered := n.plan.EveryCommit || !reflect.DeepEqual(n.rendered.Trigger, before.rendered.Trigger); {
	case origin.Resumes || (triggered && (then == nil || len(then.Exceptions) > 0)):
		origin.Reapplies = func(*unstructured.Unstructured) bool { return true }
	case triggered:
		origin.Reapplies = func(manifest *unstructured.Unstructured) bool { return !then.Covers(manifest) }
	case now != nil && (then == nil || !sets.New(now.Exceptions...).HasAll(then.Exceptions...)):
		origin.Reapplies, origin.OnlyCorrects = now.Covers, true
	case n.plan.CorrectsOnCommit:
		origin.Reapplies, origin.OnlyCorrects = func(*unstructured.Unstructured) bool { return true }, true
	}
}

// decide says whether the unit is checked, and what is left out with it.
func (r *run) decide(spec *model.Spec, n *node, changedBelow bool) {
	origin, changed, before := spec.Origin, r.isEdited(n), r.base.node(n.id)
	spec.Comparison = r.compared(n)
	spec.Comparison.Redeclared = before == nil || !reflect.DeepEqual(n.declared.Manifest, before.declared.Manifest)
	leave := func(gap message.Omission, changed bool) {
		gap.Target, gap.Changed = spec.Name, changed
		origin.Gaps = append(origin.Gaps, origin.Placed(gap))
	}
	switch {
	case r.lists():
		return
	case r.isLeftOut(n):
		origin.Omitted = true
		if n.standalone != nil && r.standsIn() && !changedBelow {
			return // whatever the change touches below it is checked against the base
		}
		isFoundInRepository := n.standalone != nil && !r.root.Listed && !n.standalone.HasCluster()
		if isFoundInRepository && n.cluster != r.root.Cluster && !r.Clusters.Mapped(n.cluster) {
			leave(message.NotOfThisCluster.With(message.Evidence{Name: n.cluster}), changedBelow)
		} else if n.parent == nil || !n.parent.elsewhere {
			leave(message.OtherCluster.With(message.Evidence{Name: n.target()}), changedBelow)
		}
		return
	case n.given != nil:
		return
	case r.rests(n) && n.plan.Suspended:
		origin.Suspended = true
		leave(message.SuspendedInGit.With(message.Evidence{}), changed)
	case r.rests(n):
		origin.Suspended = true
		leave(message.SuspendedLive.With(message.Evidence{}), changed)
	case n.plan.Suspended && r.Purpose != deployer.Checking:
		spec.Note(message.IsSuspended, message.Evidence{})
	case n.plan.Suspended:
		leave(message.SuspendedNow.With(message.Evidence{}), true)
	case r.resumesInGit(n) && r.staysSuspendedLive(n):
		leave(message.StillSuspended.With(message.Evidence{}), true)
	}
	if len(n.plan.Refusals) > 0 && r.refusal(n) == nil {
		leave(message.SyncAlreadyRefused.With(message.Evidence{Because: n.plan.Refusals}), changed)
	}
	if spec.Comparison.Skipped {
		switch unfetched := n.rendered.Problem != nil && n.rendered.Problem.Cause == api.CauseSourceUnavailable; {
		case !unfetched || n.plan.Effort == deployer.Always:
		case n.plan.Effort != deployer.IfChecked && !n.plan.OnlyCharts:
			leave(message.NotFetched.With(message.Evidence{}), false)
		case r.opensAll:
			leave(message.NotOpened.With(message.Evidence{}), false)
		}
	}
	for _, gap := range slices.Concat(n.plan.Gaps, n.rendered.Gaps, r.newlyUnconfirmed(n)) {
		leave(gap, gap.Changed || (changed && gap.Cause != api.OmittedNotDeployed))
	}
	origin.SyncedByHand = n.plan.SyncedByHand && !spec.IsUnchanged() && r.Purpose == deployer.Checking
	if origin.SyncedByHand {
		spec.Note(message.SyncedByHand, message.Evidence{})
	}
	if n.standalone != nil && !r.root.Listed && changed && !n.standalone.HasCluster() {
		if before == nil || !r.Follower.Agree(n.declared.Manifest, before.declared.Manifest) {
			spec.Note(message.AppliedByHand, message.Evidence{Kind: n.Kind})
		}
	}
	foreign := seq.Pick(n.rendered.Foreign, func(file model.File) (string, bool) {
		return file.Shown, file.Shown != ""
	})
	if len(foreign) > 0 {
		spec.Note(message.PassedOver, message.Evidence{Count: len(foreign), Names: foreign})
	}
}

// account says how the unit uses each of its files. A file is Direct if the unit is checked and passes the file's
// objects on unchanged, so that a dry run can prove an edit of the file.
func (r *run) account(n *node, spec model.Spec) model.FileUse {
	account := spec.FileUse // of the user's paths, if it has any
	isPlain := map[string]bool{}
	for _, object := range spec.Objects {
		was, seen := isPlain[object.Source.File]
		isPlain[object.Source.File] = object.Source.Renderer == "" && object.Source.Text != "" && (was || !seen)
	}
	for _, file := range n.files() {
		if isPlain[file.Shown] && !spec.Origin.Omitted {
			account.Direct = append(account.Direct, file.Path)
		} else {
			account.AddRendered(file)
		}
	}
	for _, file := range n.rendered.Foreign {
		if gap := message.NotManifest.With(message.Evidence{}); file.Shown != "" && !spec.Origin.Omitted {
			gap.File = file.Shown
			account.Unused = append(account.Unused, model.UnusedFile{Omission: gap, Path: file.Path})
		}
	}
	return account
}

// unread lists the manifests that lie in a unit's folder, and that no unit reads.
func (r *run) unread(specs []model.Spec) (files []model.UnusedFile) {
	used := sets.New(seq.Flat(specs, func(spec model.Spec) []string { return spec.FileUse.Used() })...)
	around := sets.New[string]()
	for _, file := range seq.Flat(r.head.nodes, func(n *node) []model.File { return n.rendered.Around }) {
		around.Insert(file.Path)
	}
	head := r.root.Head
	for _, name := range head.Under(".") {
		file, _ := head.File(name)
		if used.Has(file.Path) || !around.Has(file.Path) || render.IsHidden(name) || !head.HoldsManifest(name) {
			continue
		}
		if text, _ := head.Text(name); !head.IsForeign(text) {
			gap := message.NotInAnyUnit.With(message.Evidence{})
			gap.File = file.Shown
			files = append(files, model.UnusedFile{Omission: gap, Path: file.Path})
		}
	}
	return files
}
