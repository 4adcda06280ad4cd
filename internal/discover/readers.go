package discover

import (
	"cmp"
	"context"
	"os"
	"slices"
	"syscall"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// FileID is one file, under whatever name or link it is reached.
type FileID struct{ device, inode uint64 }

// Identify gives the zero FileID for a file that does not exist.
func Identify(path string) (id FileID) {
	if info, err := os.Stat(path); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		id = FileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // macOS has a narrower type
	}
	return id
}

// Readers names the targets that read each file.
type Readers struct {
	All map[FileID][]string
	// Unasked are those for which no dry run can prove an edit: the renderers that read it, and the other targets.
	Unasked map[FileID][]string
}

// ReadersOf also asks the roots and the targets that the run does not check, since an edit must not break those.
func (r *Search) ReadersOf(ctx context.Context, specs []model.Spec) Readers {
	users, readDirectly := Readers{map[FileID][]string{}, map[FileID][]string{}}, map[FileID][]string{}
	record := func(target string, paths []string, into ...map[FileID][]string) {
		for _, id := range seq.Map(seq.Set(paths), Identify) {
			for _, byFile := range into {
				byFile[id] = append(byFile[id], target)
			}
		}
	}
	for _, spec := range slices.Concat(specs, r.OtherRoots(ctx)) {
		record(spec.Name, spec.FileUse.MayBeRendered(), users.Unasked)
		// A unit reads only its own document of the file that declares it.
		declaring := Identify(r.Roots[0].Reading.Resolve(cmp.Or(spec.Origin, &model.Origin{}).Source.File))
		isOtherFile := func(path string) bool { return Identify(path) != declaring }
		record(spec.Name, seq.Where(spec.FileUse.Used(), isOtherFile), users.All)
	}
	for _, root := range r.Roots {
		record(root.Name, root.SettingsFiles(), users.All)
	}
	others := map[FileID][]string{}
	for _, root := range r.OtherTargets {
		if !r.ProtectsOtherTargets {
			break
		}
		files := r.FilesOfTarget(ctx, root)
		record(root.Name, files.MayBeRendered(), users.Unasked, others)
		record(root.Name, files.Direct, readDirectly, others)
		record(root.Name, root.SettingsFiles(), others)
	}
	// A run with paths of its own may stand for one of the other targets.
	for _, each := range [][2]map[FileID][]string{{readDirectly, users.Unasked}, {others, users.All}} {
		for id, targets := range each[0] {
			if len(targets) > 1 || !r.AdHoc {
				each[1][id] = append(each[1][id], targets...)
			}
		}
	}
	return users
}

// FilesOfTarget gives what the units of one of the config file's other targets read. It asks no cluster and
// fetches nothing. A target that does not load has no deploy to break, and its own run reports the failure.
func (r *Search) FilesOfTarget(ctx context.Context, root Root) (files model.FileUse) {
	if slices.Contains(root.Paths, model.Stdin) {
		return files
	}
	alone := &Search{Query: r.Query, Clusters: &cluster.Pool{Options: r.Clusters.Options}, Roots: []Root{root}}
	alone.Following = Following{Fetcher: r.Fetcher.Offline(), Remote: r.Remote, Branch: r.Branch}
	alone.Purpose = deployer.Listing
	units, _ := alone.Find(ctx)
	for _, unit := range units {
		files.Direct = append(files.Direct, unit.Spec.FileUse.Direct...)
		files.Rendered = append(files.Rendered, unit.Spec.FileUse.Rendered...)
		files.Uncertain = append(files.Uncertain, unit.Spec.FileUse.Uncertain...)
	}
	return files
}
