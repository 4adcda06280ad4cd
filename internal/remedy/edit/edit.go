// Package edit finds where a person would make a cede that is no plain deletion: in an overlay, in a chart's values,
// or in the deployer's own object. It proves each edit by building again, and changes no file.
package edit

import (
	"cmp"
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Cede is an object's proven cedes.
type Cede struct {
	model.Object
	Paths []fields.Path
	// Omittable is set when the fields can simply leave the manifest.
	Omittable bool
	// Setting is the YAML for the deployer's own object that leaves the fields alone, if it has such a setting.
	Setting string
	// LiveValues go with the Paths. They are set when the setting comes too late for this merge,
	// so that Git must have them too.
	LiveValues []redact.Value
}

// Need is a Cede on its way to an edit.
type Need struct {
	*Cede
	Unit *model.Unit
	// chart says which values keep its chart from rendering the fields. It is nil if none were looked for.
	chart *model.Omitting
}

func (n *Need) values() map[string]any { return cmp.Or(n.chart, &model.Omitting{}).Values }

// FindValues renders the unit's chart under other values.
// The unit's cluster must still be open, since a chart may look things up.
func FindValues(ctx context.Context, u *model.Unit, needs []*Need) {
	charted := seq.Where(needs, func(n *Need) bool {
		return n.Source.Renderer == api.RendererHelm && n.Omittable && n.Setting == ""
	})
	if len(charted) == 0 || u.RenderedChart == nil {
		return
	}
	unwanted := map[kube.Key][]fields.Path{}
	for _, n := range charted {
		unwanted[kube.KeyOf(n.Manifest)] = n.Paths
	}
	found := u.RenderedChart.ValuesWithout(ctx, u.Installation, unwanted)
	for _, n := range charted {
		n.chart = found[kube.KeyOf(n.Manifest)]
	}
}

// Repository is the checkout that is edited.
type Repository struct {
	render.Options
	// Readers names the targets that read each file, in this run or another.
	// It is called only if an edit is in question.
	Readers func() discover.Readers
}

// mostInUnit bounds the objects of one unit that get an edit in one run, since each patch slows every build.
// The next run takes the next objects.
const mostInUnit = 50

// Advise gives new advice for the run's cedes: which edit makes them, or why none is safe.
// The needs are by the position of their object.
func (r Repository) Advise(
	ctx context.Context, run finding.Run, needs map[int]*Need,
) map[*finding.Finding]finding.Advice {
	sharedWith := r.sharedWith(run)
	edits := map[int]finding.Edits{}
	var open []*request
	for index, object := range run.Objects {
		own := run.EditsOf(object).InOwnFile
		edits[index] = finding.Edits{InOwnFile: own, SharedWith: sharedWith[index]}
		isDone := len(own) > 0 && len(sharedWith[index]) == 0
		if needs[index] != nil && !isDone && len(run.Cedes(object)) > 0 { // a halt may have taken them back
			asked := &request{Need: needs[index], index: index, file: object.File, sharedWith: sharedWith[index]}
			open = append(open, asked)
		}
	}
	leading := map[int][]message.Remedy{}
	for _, each := range r.answer(ctx, open) {
		found := edits[each.index]
		found.Elsewhere = each.rewrites
		edits[each.index], leading[each.index] = found, each.steps
	}

	advice := map[*finding.Finding]finding.Advice{}
	for index, object := range run.Objects {
		for _, cede := range run.Cedes(object) {
			revised := ledBy(run.Advice[cede], leading[index])
			revised.Edits = edits[index]
			advice[cede] = revised
		}
	}
	return advice
}

// request is a need that no plain deletion meets, and then its answer.
type request struct {
	*Need
	index      int
	file       string
	sharedWith []string

	steps    []message.Remedy
	rewrites []api.Rewrite
}

// answer gives each request the first of its ways that holds up. It gives none back if the time runs out.
func (r Repository) answer(ctx context.Context, requests []*request) []*request {
	d := &draft{Repository: r, originals: map[string]string{}}
	ways, wasPatched := map[*Need][]way{}, map[*Need]bool{}
	needs := seq.Map(requests, func(each *request) *Need { return each.Need })
	for _, ofUnit := range seq.Group(needs, func(n *Need) *model.Unit { return n.Unit }) {
		for _, n := range ofUnit[:min(len(ofUnit), mostInUnit)] {
			ways[n] = d.waysFor(n)
			isInOverlay := len(ways[n]) > 0 && ways[n][0][0].means == message.ByOverlay
			wasPatched[n] = isInOverlay && len(d.built(n.Source.Root)) > 0
		}
	}
	if !d.settle(ctx, needs, ways) {
		return nil
	}
	edited := map[*model.Unit]bool{}
	for _, each := range requests {
		own, isInTurn := ways[each.Need]
		switch {
		case len(own) > 0:
			each.steps, each.rewrites = d.record(each.Need, own[0])
			edited[each.Unit] = true
		case edited[each.Unit] && !isInTurn:
			each.steps = []message.Remedy{message.InNextFix.With(message.Evidence{Count: mostInUnit})}
		default:
			each.steps = each.byHand(wasPatched[each.Need])
		}
	}
	return requests
}

// byHand says what to do where no edit holds up. wasPatched is set if a patch in the overlay was tried.
func (r *request) byHand(wasPatched bool) []message.Remedy {
	evidence := message.Evidence{
		Names: seq.Map(r.Paths, fields.Path.String), File: r.file, Detail: phrase.Codes(r.sharedWith),
	}
	switch {
	case r.values() != nil:
		evidence.Snippet = asYAML(r.values())
		return []message.Remedy{message.SetValues.With(evidence)}
	case r.chart != nil && known.Find(r.Unit.Deployer).Describe().Values == "":
		return []message.Remedy{withoutValue(r.Need)}
	case len(r.sharedWith) > 0:
		return []message.Remedy{message.CedeApart.With(evidence)}
	case wasPatched && r.Setting == "":
		evidence.File = r.Source.Root
		return []message.Remedy{message.RemoveWhereSet.With(evidence)}
	}
	return nil
}

func withoutValue(n *Need) message.Remedy {
	evidence := message.Evidence{
		Names:   seq.Map(n.Paths, fields.Path.String),
		Snippet: render.TextOf(n.Object).Patch(n.Paths),
	}
	if !n.Source.Fetched {
		evidence.File = n.Source.File
	}
	evidence.Other, evidence.Detail = n.chart.NearMiss, phrase.Codes(n.chart.AlsoChanged)
	return message.NoValueOmits.With(evidence)
}

// ledBy makes the remedies the plan's way to cede. The earlier steps stay as alternatives.
func ledBy(advice finding.Advice, remedies []message.Remedy) finding.Advice {
	isInPlan := slices.ContainsFunc(advice.Steps, func(step message.Remedy) bool { return step.InPlan() != "" })
	if len(remedies) == 0 || !isInPlan {
		return advice
	}
	advice.Steps = seq.Map(advice.Steps, func(step message.Remedy) message.Remedy {
		step.Aside, step.Trial = true, ""
		return step
	})
	for _, remedy := range remedies {
		remedy.Trial = api.TrialDryRun
		advice.Steps = append(advice.Steps, remedy)
	}
	return advice
}
