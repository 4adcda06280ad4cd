package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	sandboxes "github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	states "github.com/ssa-preflight/ssa-preflight/internal/state"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Seed is manifests that are really applied to the sandbox, under a manager's name, before the check.
type Seed struct {
	Manager, Path string
	Reading       source.Options
}

// sown is a seed that has been read.
type sown struct {
	Seed
	objects []api.Object
}

func readSeeds(ctx context.Context, seeds []Seed, release, namespace string) (read []sown, manifests []*unstructured.Unstructured, err error) {
	for _, seed := range seeds {
		sources, err := source.Load([]string{seed.Path}, seed.Reading)
		if err != nil {
			return nil, nil, fmt.Errorf("--seed %s: %w", seed.Manager, err)
		}
		objects := sources.Objects
		for _, chart := range sources.Charts {
			installation := source.Installation{Release: cmp.Or(release, chart.Name), Namespace: namespace}
			rendered := slices.Clone(chart.Render(ctx, installation).Objects)
			objects = append(objects, asReleased(rendered, installation)...)
		}
		for _, object := range objects {
			if object.Problem != nil {
				return nil, nil, fmt.Errorf("--seed %s: %s:%d: %s", seed.Manager, object.Source.File, object.Source.Line, object.Problem.Message)
			}
		}
		read, manifests = append(read, sown{seed, objects}), append(manifests, manifestsOf(objects)...)
	}
	return read, manifests, nil
}

// asReleased adds what Helm adds on an install, without which it would refuse to upgrade the objects.
func asReleased(objects []api.Object, installation source.Installation) []api.Object {
	helm, _ := deployers.Find("helm")
	run := deployers.Run{Deployer: helm, ServerSide: true, Release: deployers.Release{Name: installation.Release, Namespace: installation.Namespace}}
	for index, object := range objects {
		if object.Manifest != nil {
			subject := deployers.Subject{Key: kube.KeyOf(object.Manifest), Manifest: object.Manifest, ChartCRD: object.Source.ChartCRD}
			objects[index].Manifest = &unstructured.Unstructured{Object: run.Treatment(subject).Body(subject)}
		}
	}
	return objects
}

// plant applies the seeds in order, forced, as their own deployers would have had to.
func plant(ctx context.Context, sandbox *sandboxes.Sandbox, seeds []sown, namespace string) error {
	for _, seed := range seeds {
		failures := sandbox.Apply(ctx, seed.Manager, namespace, manifestsOf(seed.objects))
		for _, object := range seed.objects {
			if failures[object.Manifest] != nil {
				// The server's own text may quote a Secret; a check gives it without the values.
				return fmt.Errorf("--seed %s: the sandbox refuses %s (%s:%d); `ssa-preflight check --cluster embedded %s` says why",
					seed.Manager, kube.KeyOf(object.Manifest), object.Source.File, object.Source.Line, seed.Path)
			}
		}
	}
	return nil
}

// Populate loads a whole state file, if any, and then the seeds. It returns what did not arrive intact.
func Populate(ctx context.Context, plane *sandboxes.ControlPlane, statePath string, seeds []Seed, namespace string) (map[kube.Key]sandboxes.Flaw, error) {
	read, _, err := readSeeds(ctx, seeds, "", namespace)
	if err != nil {
		return nil, err
	}
	sandbox, err := sandboxes.New(ctx, plane)
	if err != nil {
		return nil, err
	}
	if statePath != "" {
		state, err := states.Read(statePath)
		if err != nil {
			return nil, err
		}
		if err := sandbox.Replay(ctx, state.Objects, nil); err != nil {
			return nil, err
		}
	}
	return sandbox.Flaws(), plant(ctx, sandbox, read, namespace)
}
