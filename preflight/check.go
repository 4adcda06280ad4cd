// Package preflight predicts what a deploy will do to a cluster, and advises on each conflict and hazard.
//
// Check runs the same flow as `ssa-preflight check`. Every conflict comes from a dry run on a real API server.
// Check never writes: its transport refuses any request that is neither a read nor a dry run.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Result is the outcome of a check. Package api has its parts.
type Result = api.Result

// Object is one manifest to check.
type Object struct {
	// Manifest is never modified.
	Manifest *unstructured.Unstructured
	// Source may be left empty. With it, findings have files and lines.
	Source api.Source
}

// Check dry-runs the objects, or else the files that the options name, and judges the outcome.
//
// Whatever goes wrong with an object or with the cluster is in the Result.
// An error means that the options are wrong, or that there is nothing that could be checked.
func Check(ctx context.Context, config *rest.Config, objects []Object, options Options) (*Result, error) {
	guard := &redact.Guard{}
	result, err := check(ctx, config, objects, options, guard)
	if err != nil {
		return nil, errors.New(guard.Text(wording.Explain(err)))
	}
	return result, nil
}

func check(
	ctx context.Context, config *rest.Config, objects []Object, options Options, guard *redact.Guard,
) (*Result, error) {
	if config == nil {
		return nil, errors.New("the config is nil; pass the *rest.Config of the cluster to check against")
	}
	paths, err := options.paths(objects)
	if err != nil {
		return nil, err
	}
	base, err := options.base()
	if err != nil {
		return nil, err
	}
	request := options.request()
	request.Credentials.Config = config
	if request.Objects, err = objectsOf("objects", objects); err != nil {
		return nil, err
	}

	var cleanups []func()
	defer func() {
		for _, step := range cleanups {
			step()
		}
	}()
	host := job.Host{
		Stdin: strings.NewReader(""), Guard: guard,
		OnExit: func(step func()) { cleanups = append(cleanups, step) },
		Status: func(string) {}, Progress: options.Progress,
		StartEmbedded: noSandbox,
		LacksSandbox:  true,
		Commit:        func() string { return "" },
		OwnFiles:      []string{options.Base},
	}
	run, err := job.ForManifests(request, host, paths, base)
	if err != nil {
		return nil, err
	}
	run.Drift = options.Drift
	run.Now = cmp.Or(options.Now, run.Now)
	return run.Check(ctx)
}

// noSandbox keeps the API server's code out of the programs that import this package.
func noSandbox(context.Context, sandbox.StartOptions) (*sandbox.ControlPlane, error) {
	return nil, errors.New("the Go API has no embedded server; run `ssa-preflight check`")
}

// objectsOf gives nil for nil, and else a slice even if it is empty.
func objectsOf(what string, given []Object) ([]model.Object, error) {
	if given == nil {
		return nil, nil
	}
	objects := make([]model.Object, len(given))
	for index, object := range given {
		if object.Manifest == nil {
			return nil, fmt.Errorf("%s[%d] has no Manifest; set it, or leave the object out", what, index)
		}
		objects[index] = model.Object{Manifest: object.Manifest, Source: object.Source}
	}
	return objects, nil
}
