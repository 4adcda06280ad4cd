package coverage

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/edits"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Run is the search that has found the units.
type Run struct{ *discover.Search }

// UnreadEdits lists the change's files that can deploy, and that no unit of the run reads.
func (r Run) UnreadEdits(ctx context.Context, units []Unit) (omissions []message.Omission) {
	if r.Change == nil || len(units) == 0 {
		return nil
	}
	leave := func(gap message.Omission, file string) {
		gap.Target, gap.File, gap.Changed = units[0].Spec.Name, file, true
		omissions = append(omissions, gap)
	}
	read := filesOf(r.Roots, units, Unit.showsEdit)
	configured := sets.New(seq.Flat(r.OtherTargets, discover.Root.SettingsFiles)...)
	isKnown := func(file model.File) bool { return read.Has(file.Path) || configured.Has(file.Path) }
	otherTargets := sync.OnceValue(func() map[string]string { return r.filesOfOtherTargets(ctx) })
	for _, edit := range r.Change.Edits {
		if read.Has(edit.Path) || !r.canDeploy(edit, units, isKnown) || r.Change.IsCosmetic(edit) {
			continue
		}
		if target := otherTargets()[edit.Path]; target != "" {
			leave(message.EditOfOtherTarget.With(message.Evidence{Name: target}), edit.Shown)
		} else {
			leave(message.EditUnread.With(message.Evidence{}), edit.Shown)
		}
	}
	for _, file := range r.otherEnvironments(units, read) {
		if otherTargets()[file.Path] == "" {
			leave(message.OtherEnvironment.With(message.Evidence{}), file.Shown)
		}
	}
	for _, submodule := range r.Change.Submodules {
		if !submodule.IsFetched && !r.Change.IsSample(submodule.Name+"/", r.pathAround(submodule.Name)) {
			leave(message.SubmoduleUnread.With(message.Evidence{Might: !submodule.IsMoved}), submodule.Shown)
		}
	}
	fromDisk := filesOf(nil, seq.Where(units, func(t Unit) bool { return !t.Spec.IsDeclared() }), Unit.isEdited)
	for _, submodule := range r.Change.SubmodulesOnlyInHead(fromDisk) {
		leave(message.SubmoduleNotInBase.With(message.Evidence{}), submodule)
	}
	return omissions
}

// SpoilsFolder reports whether the change puts a file that is no manifest into a folder that is applied whole.
// If the folder had such a file before, the deploy must be passing over them somehow.
// With no base to show that, only a file that the named deployer is sure to read counts.
func (r Run) SpoilsFolder(t Unit, file model.UnusedFile) bool {
	if r.Change == nil && !t.HasBase() {
		return file.StopsDeploy && !t.Spec.Drift
	}
	if r.Change == nil || file.Cause != api.OmittedNotManifest {
		return false
	}
	if (t.Spec.IsDeclared() && !t.Spec.HasOwnPaths()) || !known.For(t.Spec).Describe().ReadsWholeFolders {
		return false
	}
	isEdited := slices.ContainsFunc(r.Change.Edits, func(edit edits.Edit) bool {
		return edit.Path == file.Path && !r.Change.IsStray(edit)
	})
	name := r.Change.NameOf(file.Path)
	unusedBefore := cmp.Or(t.Spec.Before, &model.Spec{}).FileUse.Unused
	hadOne := slices.ContainsFunc(unusedBefore, func(other model.UnusedFile) bool {
		return other.Cause == api.OmittedNotManifest && path.Dir(other.File) == path.Dir(file.File)
	})
	return isEdited && !hadOne && path.Dir(name) == r.pathAround(name)
}

// filesOf gives what the units read, in the change and in the base. What a unit only may have read counts if its
// render shows that it did.
func filesOf(roots []discover.Root, units []Unit, showsEdit func(Unit) bool) sets.Set[string] {
	read := sets.New[string]()
	// The units of a root's paths share one account.
	for _, sharing := range seq.Group(units, func(t Unit) string { return cmp.Or(t.Spec.Target, t.Spec.Name) }) {
		for _, unit := range sharing {
			account := unit.Spec.FileUse
			read.Insert(account.Direct...).Insert(account.Rendered...).Insert(account.InBase...)
			if len(account.Uncertain) > 0 && slices.ContainsFunc(sharing, showsEdit) {
				read.Insert(account.Uncertain...)
			}
		}
	}
	for _, root := range roots {
		read.Insert(root.SettingsFiles()...)
		if root.Base != nil {
			read.Insert(root.Base.SettingsFiles()...)
		}
	}
	return read
}

// canDeploy judges an edit that no unit reads. isKnown is true of a file that a unit reads, or that a target names.
func (r Run) canDeploy(edit edits.Edit, units []Unit, isKnown func(model.File) bool) bool {
	around := r.pathAround(edit.Name)
	// Without Git's index, a run that stands for the repository cannot tell a stray file from a new one.
	isOwn := around != "." || (r.StandsForRepository() && !r.Change.HasIndex())
	if r.Change.IsSample(edit.Name, around) || (!isOwn && r.Change.IsStray(edit)) {
		return false
	}
	role := r.Change.RoleOf(edit)
	if role == edits.DeploysNothing {
		if isKnown(edit.File) || slices.ContainsFunc(r.Change.Counterparts(edit.Name), isKnown) {
			role = edits.Settings
		}
	}
	if role == edits.Settings && r.Listing.Lister != nil { // only the program knows which values it has read
		return !slices.ContainsFunc(units, Unit.showsEdit)
	}
	return role != edits.DeploysNothing
}

// pathAround is the longest of the run's paths that holds a name of the tree, or else the top.
func (r Run) pathAround(name string) string {
	around := "."
	for _, root := range r.Roots {
		for _, folder := range seq.Map(root.Paths, r.Change.NameOf) {
			if folder != "" && len(folder) >= len(around) && strings.HasPrefix(name+"/", folder+"/") {
				around = folder
			}
		}
	}
	return around
}

// filesOfOtherTargets names, for each file that one of the config file's other targets reads, that target.
// It asks no cluster and fetches nothing.
func (r Run) filesOfOtherTargets(ctx context.Context) map[string]string {
	readers := map[string]string{}
	if r.AdHoc { // only --target says that the others have runs of their own
		return readers
	}
	for _, root := range r.OtherTargets {
		for _, path := range slices.Concat(r.FilesOfTarget(ctx, root).Used(), root.SettingsFiles()) {
			readers[path] = root.Name
		}
	}
	return readers
}

// EditedFor names the change's files that go into the units of a cluster which no flag maps.
func (r Run) EditedFor(units []Unit, cluster string) []string {
	if r.Change == nil {
		return nil
	}
	there := seq.Where(units, func(t Unit) bool { return t.Spec.Cluster == cluster })
	read := filesOf(nil, there, Unit.isEdited)
	return seq.Pick(r.Change.Edits, func(edit edits.Edit) (string, bool) { return edit.Shown, read.Has(edit.Path) })
}
