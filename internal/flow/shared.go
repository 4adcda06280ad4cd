package flow

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// markShared names, on each object that has edits, the targets that use the same text and may need it as it is.
func markShared(objects []api.ObjectResult, users func() discover.Readers) {
	if !slices.ContainsFunc(objects, func(object api.ObjectResult) bool { return len(object.Edits) > 0 }) {
		return
	}
	ids := map[string]discover.FileID{}
	for _, object := range objects {
		if _, known := ids[object.File]; !known {
			ids[object.File] = discover.Identify(object.File)
		}
	}
	// Names may differ by target, and a List may have all its items on one line, so an object goes by its rank there.
	type line struct {
		target, file string
		number       int
	}
	type place struct {
		file       discover.FileID
		line, rank int
	}
	ranks, versions := map[line]int{}, map[place][]*api.ObjectResult{}
	for index, object := range objects {
		at := line{object.Target, object.File, object.Line}
		where := place{ids[object.File], object.Line, ranks[at]}
		ranks[at]++
		versions[where] = append(versions[where], &objects[index])
	}

	unasked := users().Unasked
	for where, alike := range versions {
		for _, object := range seq.Where(alike, func(object *api.ObjectResult) bool { return len(object.Edits) > 0 }) {
			differing := seq.Pick(alike, func(other *api.ObjectResult) (string, bool) {
				return other.Target, !slices.Equal(other.Edits, object.Edits)
			})
			object.SharedWith = seq.Set(append(differing, unasked[where.file]...))
		}
	}
}
