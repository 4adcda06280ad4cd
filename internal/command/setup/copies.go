package setup

import (
	"regexp"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// imageName finds an image's name without its tag, in a manifest or in a chart's values.
var imageName = regexp.MustCompile(`(?m)^[ -]*(?:image|repository): *["']?([\w.-]+(?::\d+)?(?:/[\w.-]+)+)`)

// splitCopies sets apart the targets that a project offers to others, beside its own overlays. No pipeline deploys such
// a target, it is a chart or is for no environment, and at least half its images are those that the environments run.
func splitCopies(repository *render.Repository, all []target) (copies, deployed []target) {
	imagesOf := func(each target) (images []string) {
		for name := range repository.Reach(repository.Tree, each.paths) {
			if repository.ChartAround(name) != "" { // a template spells out only the images of its tests and hooks
				continue
			}
			text, _ := repository.Text(name) // a folder has none
			for _, match := range imageName.FindAllStringSubmatch(text, -1) {
				images = append(images, match[1])
			}
		}
		return seq.Set(images)
	}
	isEnvironment := func(each target) bool { return each.environment != "" && (each.hasCommand || !each.isRelease()) }
	inEnvironments := sets.New(seq.Flat(seq.Where(all, isEnvironment), imagesOf)...)
	return seq.Split(all, func(each target) bool {
		if isEnvironment(each) || each.hasCommand {
			return false
		}
		images := imagesOf(each)
		shared := seq.Where(images, inEnvironments.Has)
		return len(shared) > 0 && 2*len(shared) >= len(images)
	})
}
