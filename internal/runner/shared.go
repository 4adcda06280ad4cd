package runner

import (
	"context"
	"os"
	"slices"
	"syscall"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// fileID is one file, under whatever name or link it is reached.
type fileID struct{ device, inode uint64 }

func identify(path string) (id fileID) {
	if info, err := os.Stat(path); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		id = fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // macOS has a narrower type
	}
	return id
}

// markShared names, on each object that has edits, the targets that use the same text and may need it as it is.
func (r *Runner) markShared(ctx context.Context, tasks []*task, objects []api.ObjectResult) {
	if !slices.ContainsFunc(objects, func(object api.ObjectResult) bool { return len(object.Edits) > 0 }) {
		return
	}
	ids := map[string]fileID{}
	for _, object := range objects {
		if _, known := ids[object.File]; !known {
			ids[object.File] = identify(object.File)
		}
	}
	// Names may differ by target, and a List may have all its items on one line, so an object goes by its rank there.
	type line struct {
		target, file string
		number       int
	}
	type place struct {
		file       fileID
		line, rank int
	}
	ranks, versions := map[line]int{}, map[place][]*api.ObjectResult{}
	for index, object := range objects {
		at := line{object.Target, object.File, object.Line}
		where := place{ids[object.File], object.Line, ranks[at]}
		ranks[at]++
		versions[where] = append(versions[where], &objects[index])
	}

	unasked := r.unasked(ctx, tasks)
	for where, alike := range versions {
		for _, object := range seq.Where(alike, func(object *api.ObjectResult) bool { return len(object.Edits) > 0 }) {
			differing := seq.Pick(alike, func(other *api.ObjectResult) (string, bool) {
				return other.Target, !slices.Equal(other.Edits, object.Edits)
			})
			object.SharedWith = seq.Set(append(differing, unasked[where.file]...))
		}
	}
}

// unasked names each file's users for which no dry run can prove an edit: the renderers that read it, and the bystanders.
func (r *Runner) unasked(ctx context.Context, tasks []*task) map[fileID][]string {
	users, direct := map[fileID][]string{}, map[fileID][]string{}
	record := func(byFile map[fileID][]string, target string, paths []string) {
		for _, id := range seq.Map(seq.Set(paths), identify) {
			byFile[id] = append(byFile[id], target)
		}
	}
	for _, t := range tasks {
		record(users, t.spec.Name, t.spec.Account.Rendered)
	}
	for _, spec := range r.otherRoots(ctx) {
		record(users, spec.Name, spec.Account.Rendered)
	}
	for _, root := range r.Bystanders {
		if slices.Contains(root.Paths, source.Stdin) {
			continue
		}
		if sources, err := source.Load(root.Paths, root.Reading); err == nil { // one that does not load has no deploy to break
			record(users, root.Name, sources.Account.Rendered)
			record(direct, root.Name, sources.Account.Direct)
		}
	}
	for id, targets := range direct {
		if len(targets) > 1 || !r.AdHoc {
			users[id] = append(users[id], targets...)
		}
	}
	return users
}
