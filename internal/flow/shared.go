package flow

import (
	"cmp"
	"context"
	"os"
	"slices"
	"syscall"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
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
func markShared(objects []api.ObjectResult, users func() fileUsers) {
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

	unasked := users().unasked
	for where, alike := range versions {
		for _, object := range seq.Where(alike, func(object *api.ObjectResult) bool { return len(object.Edits) > 0 }) {
			differing := seq.Pick(alike, func(other *api.ObjectResult) (string, bool) {
				return other.Target, !slices.Equal(other.Edits, object.Edits)
			})
			object.SharedWith = seq.Set(append(differing, unasked[where.file]...))
		}
	}
}

// fileUsers names the targets that read each file.
type fileUsers struct {
	all map[fileID][]string
	// unasked are those for which no dry run can prove an edit: the renderers that read it, and the bystanders.
	unasked map[fileID][]string
}

func (r *Runner) usersOfFiles(ctx context.Context, tasks []*task) fileUsers {
	users, bystanding := fileUsers{map[fileID][]string{}, map[fileID][]string{}}, map[fileID][]string{}
	record := func(target string, paths []string, into ...map[fileID][]string) {
		for _, id := range seq.Map(seq.Set(paths), identify) {
			for _, byFile := range into {
				byFile[id] = append(byFile[id], target)
			}
		}
	}
	for _, spec := range append(seq.Map(tasks, func(t *task) model.Spec { return t.Spec }), r.OtherRoots(ctx)...) {
		record(spec.Name, spec.FileUse.MayBeRendered(), users.unasked)
		// A unit reads only its own document of the file that declares it.
		declaring := identify(r.Roots[0].Reading.Resolve(cmp.Or(spec.Origin, &model.Origin{}).Source.File))
		record(spec.Name, seq.Where(spec.FileUse.Used(), func(path string) bool { return identify(path) != declaring }), users.all)
	}
	for _, root := range r.Roots {
		record(root.Name, root.SettingsFiles(), users.all)
	}
	others := map[fileID][]string{}
	for _, root := range r.Bystanders {
		if !r.MindsBystanders || slices.Contains(root.Paths, model.Stdin) {
			continue
		}
		if sources, err := render.Load(root.Paths, root.Reading); err == nil { // one that does not load has no deploy to break
			record(root.Name, sources.FileUse.MayBeRendered(), users.unasked, others)
			record(root.Name, sources.FileUse.Direct, bystanding, others)
			record(root.Name, root.SettingsFiles(), others)
		}
	}
	// A run with paths of its own may stand for one bystander.
	for _, each := range [][2]map[fileID][]string{{bystanding, users.unasked}, {others, users.all}} {
		for id, targets := range each[0] {
			if len(targets) > 1 || !r.AdHoc {
				each[1][id] = append(each[1][id], targets...)
			}
		}
	}
	return users
}
