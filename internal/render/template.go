package render

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Templating is a run of `helm template`, which knows no release and looks nothing up.
type Templating struct {
	model.Installation
	Settings                       ChartSettings
	SkipCRDs, SkipTests, SkipHooks bool
}

// Template renders a chart once in a run, so that the base gets the same random values. The result is shared.
func (o Options) Template(ctx context.Context, files *ChartFiles, run Templating) model.Rendering {
	type question struct {
		model.Installation
		inputs [sha256.Size]byte
	}
	digest := sha256.New()
	settings := []any{run.Settings.Values, run.Settings.SkipSchema, run.Settings.Place}
	_ = json.NewEncoder(digest).Encode(settings) // loading the chart reports values that do not encode
	for _, file := range files.files {
		_, _ = fmt.Fprintf(digest, "%q %q %d %s", file.Name, files.Origins[file.Name].Shown, len(file.Data), file.Data)
	}
	run.AsTemplate = true
	rendering := Once(o.Cache, question{run.Installation, [sha256.Size]byte(digest.Sum(nil))}, func() model.Rendering {
		chart, err := o.ChartOf(files, run.Settings)
		if err != nil {
			problem := message.ChartInvalid.With(message.Evidence{Name: files.Name, Err: err})
			source := api.Source{File: run.Settings.Place.File, Line: run.Settings.Place.Line}
			return model.Rendering{Objects: []model.Object{{Source: source, Problem: problem}}}
		}
		return chart.Preview(ctx, run.Installation)
	})
	rendering.TooLargeToRecord = false
	rendering.Objects = seq.Where(rendering.Objects, func(object model.Object) bool {
		events, _ := fields.At(object.Manifest, fields.Named("metadata", "annotations", "helm.sh/hook")).(string)
		skipped := (run.SkipCRDs && object.Source.ChartCRD) ||
			(run.SkipHooks && events != "") ||
			(run.SkipTests && strings.Contains(events, "test"))
		return !skipped
	})
	return rendering
}

// Names lists the chart's files.
func (c *ChartFiles) Names() []string {
	names := make([]string, len(c.files))
	for index, file := range c.files {
		names[index] = file.Name
	}
	return names
}

// PairRerendered ties each object to its form in a second render. A drift scan gives up on an object that the second
// render lacks.
func PairRerendered(objects, second []model.Object, forDrift bool) []model.Object {
	byKey := map[kube.Key]*unstructured.Unstructured{}
	for _, manifest := range model.Manifests(second) {
		byKey[kube.KeyOf(manifest)] = manifest
	}
	return seq.Map(objects, func(object model.Object) model.Object {
		if object.Problem == nil {
			object.Rerendered = byKey[kube.KeyOf(object.Manifest)]
			if object.Rerendered == nil && forDrift {
				object.Problem = message.VolatileName.Problem()
			}
		}
		return object
	})
}
