package render

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// renderers bounds the charts in memory when many units render at once.
var renderers = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

// Render renders the chart. The objects are shared, so nothing may modify one.
func (c *Chart) Render(ctx context.Context, installation model.Installation) model.Rendering {
	if known, found := c.renders[installation]; found {
		return known
	}
	c.renders[installation] = c.Preview(ctx, installation)
	return c.renders[installation]
}

// Preview is a Render that is not kept.
func (c *Chart) Preview(ctx context.Context, installation model.Installation) model.Rendering {
	renderers <- struct{}{}
	defer func() { <-renderers }()
	now, rolled, asked := time.Now(), dice{}, &lookups{finder: installation.Finder, guard: c.options.Guard}
	if installation.Later {
		now = now.Add(clockShift)
	}
	first := c.render(ctx, installation, now, rolled, asked)
	first.LooksUp, first.UsedSecret = asked.called, c.masked != nil || asked.askedForSecret
	questions := asked.asked
	if c.masked != nil || asked.sawSecret {
		hidden := &lookups{finder: installation.Finder, hides: true}
		masked := cmp.Or(c.masked, c).render(ctx, installation, now, rolled, hidden)
		public := func() redact.Words { return c.publicWords(installation) }
		first.Objects, questions = PairMasked(first.Objects, masked.Objects, public), asked.public(hidden)
	}
	first.Unanswered = seq.Where(questions, func(question model.Question) bool { return question.Problem != nil })
	asked.record(ctx, questions)
	unanswered := seq.First(first.Unanswered, func(model.Question) bool { return true })
	if asked.sawRedacted || unanswered.Problem != nil {
		doubt(first.Objects, unanswered)
	}
	if installation.ForDrift || unanswered.Problem != nil {
		second := c.render(ctx, installation, now.Add(clockShift), dice{}, asked)
		first.Objects = PairRerendered(first.Objects, second.Objects, installation.ForDrift)
	}
	for index, object := range first.Objects {
		if c.standsIn && object.Masked != nil {
			first.Objects[index].Rerendered = object.Masked
			first.Objects[index].Inexact = new(message.ValuesStandIn.Reason())
		}
	}
	return first
}

// clockShift makes every part of a date differ.
const clockShift = 400*24*time.Hour + time.Hour + time.Minute + time.Second

// doubt marks what may be due to a lookup that had no true answer: the question, or else a Secret without its values.
func doubt(objects []model.Object, unanswered model.Question) {
	evidence := message.Evidence{}
	if unanswered.Problem != nil {
		evidence.Name, evidence.Because = unanswered.String(), unanswered.Problem.Reasons()
	}
	for index, object := range objects {
		if object.Problem != nil && object.Problem.Status == api.StatusRejected {
			evidence.Then = object.Problem.Reasons()
			objects[index].Problem = message.FailsWithoutLookup.With(evidence)
		} else if unanswered.Problem == nil && object.Masked != nil {
			objects[index].Inexact = new(message.LookedUpRedacted.Reason())
		}
	}
}

func (c *Chart) render(
	ctx context.Context, installation model.Installation, now time.Time, rolled dice, asked *lookups,
) (result model.Rendering) {
	if c.postRender != nil {
		defer func() { result.Objects = c.postRender(result.Objects) }()
	}
	source := c.Source()
	fail := func(problem *message.Problem) model.Rendering {
		result.Objects = []model.Object{{Source: source, Problem: problem}}
		return result
	}
	memory := c.options.watchMemory("the chart " + c.Root)
	memory.allowFor(c.size)
	var files map[string]string
	var ranTooLong bool
	functions, madeTooMuch := generators()
	functions["lookup"], functions["now"] = asked.function(ctx), func() time.Time { return now }
	rolled.load(functions)
	loaded, values, err := c.prepare(installation, &result)
	if err == nil {
		finish := countSteps(loaded, functions)
		files, err = engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(ctx, loaded, values)
		ranTooLong = finish()
	}
	memory.stop()
	switch {
	case ranTooLong:
		return fail(message.ChartTooLarge.With(message.Evidence{Detail: errTooManySteps.Error()}))
	case madeTooMuch() || checkOutput(files) != nil:
		return fail(message.ChartTooLarge.With(message.Evidence{Detail: errTooMuchOutput.Error()}))
	case loaded != nil && failsOnSuffix(loaded.Metadata.KubeVersion, installation):
		version := capabilitiesOf(installation).KubeVersion.Version
		return fail(message.KubeVersionSuffix.With(message.Evidence{Name: loaded.Metadata.KubeVersion, Other: version}))
	case err != nil:
		kubeVersion := capabilitiesOf(installation).KubeVersion.Version
		names := redact.Words{}.Add("gotpl", installation.Release, installation.Namespace, kubeVersion)
		if loaded != nil {
			namesIn(loaded, c.values, names)
		}
		evidence := message.Evidence{Name: c.Root, Value: redact.RenderError(err, names, c.options.Guard)}
		return fail(message.HelmFails.With(evidence))
	}

	result.TooLargeToRecord = outgrowsRecord(loaded, c.values, files)
	var aliasGrowth atomic.Int64
	source.ChartCRD = true
	for _, crd := range loaded.CRDObjects() {
		objects := c.objectsOf(crd.Filename, string(crd.File.Data), source, installation, &aliasGrowth)
		if len(objects) == 0 {
			result.EmptyCRDs = append(result.EmptyCRDs, nameInChart(crd.Filename))
		}
		result.Objects = append(result.Objects, objects...)
	}
	source.ChartCRD = false
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			objects := c.objectsOf(name, files[name], source, installation, &aliasGrowth)
			result.Objects = append(result.Objects, objects...)
		}
	}
	return result
}

// prepare loads the chart again, since processing its dependencies changes it.
func (c *Chart) prepare(
	installation model.Installation, result *model.Rendering,
) (*helmchart.Chart, common.Values, error) {
	loaded, err := c.load()
	if err != nil {
		return nil, nil, err
	}
	if c.defaults != nil {
		loaded.Values = copyOf(c.defaults)
	}
	capabilities := capabilitiesOf(installation)
	wanted := loaded.Metadata.KubeVersion
	if wanted != "" && (installation.Blind || !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String())) {
		return loaded, nil, fmt.Errorf("chart requires kubeVersion %s which is incompatible with Kubernetes %s",
			wanted, capabilities.KubeVersion.Version)
	}
	if err := chartutil.ProcessDependencies(loaded, c.values); err != nil {
		return loaded, nil, err
	}
	release := common.ReleaseOptions{
		Name: installation.Release, Namespace: installation.Namespace, Revision: installation.Revision + 1,
		IsInstall: installation.Revision == 0, IsUpgrade: installation.Revision > 0,
	}
	values, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, c.values, release, capabilities, true)
	if err == nil && !c.skipSchema && !installation.SkipSchema {
		merged, _ := values["Values"].(common.Values)
		faults, unread := c.options.validateValues(loaded, merged)
		if unread != nil {
			result.UnreadSchema = unread.Error()
		}
		if len(faults) > 0 {
			const lead = "values don't meet the specifications of the schema(s) in the following chart(s):\n"
			err = errors.New(lead + strings.Join(faults, "\n"))
		}
	}
	if installation.Blind {
		values["Capabilities"], values["Release"] = unknowable{}, blindRelease(installation)
	}
	return loaded, values, err
}

// unknowable has no field for a template to read. It spells itself anew each time, so two renders that dump it differ.
type unknowable struct{}

func (unknowable) String() string               { return rand.Text() }
func (unknowable) MarshalText() ([]byte, error) { return []byte(rand.Text()), nil }

func blindRelease(installation model.Installation) fmt.Stringer {
	type named struct {
		unknowable
		Name, Service string
	}
	release := named{Name: installation.Release, Service: "Helm"}
	if installation.Namespace == "" {
		return release
	}
	return struct {
		named
		Namespace string
	}{release, installation.Namespace}
}

// nameInChart drops the chart's own name, with which Helm starts the name of each file.
func nameInChart(name string) string {
	_, inChart, _ := strings.Cut(filepath.ToSlash(name), "/")
	return inChart
}

// objectsOf points at the template. Its lines are certain only where the template holds the document as it is.
func (c *Chart) objectsOf(
	name, rendered string, source api.Source, installation model.Installation, aliasGrowth *atomic.Int64,
) (objects []model.Object) {
	inChart := nameInChart(name)
	shown, written := c.template(inChart)
	if shown != "" {
		source.File, source.Line, source.Fetched = shown, 0, false
	}
	rendered = strings.TrimPrefix(rendered, "\ufeff")
	if !source.ChartCRD {
		rendered = withSeparatorsApart(rendered)
	}
	documents, err := decodeAll(rendered, true, aliasGrowth)
	if err != nil {
		return []model.Object{{Source: source, Problem: message.ChartTooLarge.With(message.Evidence{Err: err})}}
	}
	for _, each := range documents {
		before, _, _ := strings.Cut(written, each.Text)
		verbatim := strings.Count(written, each.Text) == 1
		if verbatim && each.err == nil {
			each.Line, each.Offset = strings.Count(before, "\n")+1, len(before)
		}
		for _, object := range c.options.read(each, source, readerOf(installation, each, source)) {
			// A renderer's error stays at the top of its problem, where MaskFailure looks for it.
			if object.Problem != nil && !quotesRenderer(object) {
				placed := *object.Problem
				placed.Reason = message.InRender.With(message.Evidence{
					Count: object.Source.Line, File: cmp.Or(inChart, name), Because: object.Problem.Reasons(),
				})
				object.Problem = &placed
			}
			// Kustomize flattens a List before Helm looks for hooks.
			object.IsListItem = object.IsListItem && installation.Kustomized == 0
			if !verbatim || object.Problem != nil {
				object.Source = source
			}
			objects = append(objects, object)
		}
	}
	return objects
}

// withSeparatorsApart moves what follows a `---` to the next line. Helm splits a template's output there, so many
// charts that trim too much space render `---apiVersion: v1`.
// See SplitManifests in https://github.com/helm/helm/blob/v4.3.2/pkg/release/v1/util/manifest.go
func withSeparatorsApart(rendered string) string {
	var apart strings.Builder
	apart.Grow(len(rendered))
	for line := range strings.Lines(rendered) {
		after, separates := strings.CutPrefix(line, "---")
		content := strings.TrimSpace(after)
		if separates && content != "" && !strings.HasPrefix(content, "#") {
			line = "---\n" + strings.TrimLeft(after, " \t")
		}
		apart.WriteString(line)
	}
	return apart.String()
}
