package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

// Seed is manifests that are really applied to the sandbox, under a manager's name, before the check.
type Seed struct {
	Manager, Path string
	*render.Sources
}

// renderSeeds gives the seeds with their charts rendered into their objects. variant names the release and the
// namespace where the result depends on them, so units with equal variants can share a sandbox.
func renderSeeds(
	ctx context.Context, tools Deployers, seeds []Seed, release, namespace string,
) (rendered []Seed, variant string, err error) {
	for _, seed := range seeds {
		objects := slices.Clone(seed.Objects)
		for _, chart := range seed.Charts {
			installation := model.Installation{Release: cmp.Or(release, chart.Name), Namespace: namespace}
			for _, object := range chart.Render(ctx, installation).Objects {
				if object.Manifest != nil {
					object.Manifest = tools.AsInstalled(object, installation.Release, namespace)
				}
				objects = append(objects, object)
			}
			variant += " " + installation.Release
		}
		if err := render.FirstProblem(objects); err != nil {
			return nil, "", fmt.Errorf("--seed %s: %w", seed.Manager, err)
		}
		lacksNamespace := func(object model.Object) bool { return object.Manifest.GetNamespace() == "" }
		if len(seed.Charts) > 0 || slices.ContainsFunc(objects, lacksNamespace) {
			variant += " in " + namespace
		}
		seed.Sources = &render.Sources{Objects: objects}
		rendered = append(rendered, seed)
		variant += ";"
	}
	return rendered, variant, nil
}

// applySeeds applies them in order, forced, as their own deployers would have had to.
func applySeeds(ctx context.Context, running *sandbox.Sandbox, seeds []Seed, namespace string) error {
	for _, seed := range seeds {
		failures := running.Apply(ctx, seed.Manager, namespace, model.Manifests(seed.Objects))
		for _, object := range seed.Objects {
			if failures[object.Manifest] != nil {
				// The server's own text may quote a Secret; a check gives it without the values.
				return fmt.Errorf("--seed %s: the sandbox refuses %s (%s:%d); "+
					"`ssa-preflight check --cluster embedded %s` says why",
					seed.Manager, kube.KeyOf(object.Manifest), object.Source.File, object.Source.Line, seed.Path)
			}
		}
	}
	return nil
}

// Populate loads a whole state file, if any, and then the seeds.
func Populate(ctx context.Context, tools Deployers, running *sandbox.Sandbox, stateFile string, seeds []Seed) error {
	seeds, _, err := renderSeeds(ctx, tools, seeds, "", "default")
	if err == nil && stateFile != "" {
		var saved *state.State
		saved, err = state.Read(stateFile, 0)
		if err == nil {
			err = running.Replay(ctx, saved.Objects, nil)
		}
	}
	if err != nil {
		return err
	}
	return applySeeds(ctx, running, seeds, "default")
}
