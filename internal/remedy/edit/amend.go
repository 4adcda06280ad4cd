// Package edit finds where a person would make a cede that is no plain deletion: in an overlay, in a chart's values,
// or in the deployer's own object. It proves each edit by building again, and changes no file.
package edit

import (
	"cmp"
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Need is one object's cedes.
type Need struct {
	*deploy.Cede
	Unit *model.Unit
	// Result gets the edits, and the step that shows them.
	Result *api.ObjectResult
	// chart says which values keep its chart from rendering the fields. It is nil if none were looked for.
	chart *model.Omitting
}

func (n *Need) values() map[string]any { return cmp.Or(n.chart, &model.Omitting{}).Values }

// FindValues renders the unit's chart under other values. Its cluster must still be open, since a chart may look things up.
func FindValues(ctx context.Context, u *model.Unit, needs []*Need) {
	charted := seq.Where(needs, func(n *Need) bool { return n.Source.Renderer == api.RendererHelm && n.Omittable && n.Setting == "" })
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
	// Users names the targets that read a file, in this run or another.
	Users func(file string) []string
}

// mostInUnit bounds the objects of one unit that get an edit in one run, since each patch slows every build. The next run takes the next.
const mostInUnit = 50

// Amend gives each need the first of its ways that holds up.
func (r Repository) Amend(ctx context.Context, needs []*Need) {
	d := &draft{Repository: r, originals: map[string]string{}}
	needs = seq.Where(needs, func(n *Need) bool { return len(n.Result.Edits) == 0 || len(n.Result.SharedWith) > 0 })
	ways, wasPatched := map[*Need][]way{}, map[*Need]bool{}
	for _, ofUnit := range seq.Group(needs, func(n *Need) *model.Unit { return n.Unit }) {
		for _, n := range ofUnit[:min(len(ofUnit), mostInUnit)] {
			ways[n] = d.waysFor(n)
			wasPatched[n] = len(ways[n]) > 0 && ways[n][0][0].means == message.ByOverlay && len(d.built(n.Source.Root)) > 0
		}
	}
	if !d.settle(ctx, needs, ways) {
		return
	}
	amended := map[*model.Unit]bool{}
	for _, n := range needs {
		_, isInTurn := ways[n]
		evidence := message.Evidence{Names: seq.Map(n.Paths, fields.Path.String), File: n.Result.File, Detail: phrase.Codes(n.Result.SharedWith)}
		switch {
		case len(ways[n]) > 0:
			d.record(n, ways[n][0])
			amended[n.Unit] = true
		case amended[n.Unit] && !isInTurn:
			n.lead(message.InNextFix.With(message.Evidence{Count: mostInUnit}))
		case n.values() != nil:
			evidence.Snippet = asYAML(n.values())
			n.lead(message.SetValues.With(evidence))
		case n.chart != nil && known.Find(n.Unit.Deployer).Describe().Values == "":
			n.lead(withoutValue(n))
		case wasPatched[n] && n.Setting == "" && len(n.Result.SharedWith) == 0:
			evidence.File = n.Source.Root
			n.lead(message.RemoveWhereSet.With(evidence))
		case len(n.Result.SharedWith) > 0:
			n.lead(message.CedeApart.With(evidence))
		}
	}
}

func withoutValue(n *Need) message.Remedy {
	evidence := message.Evidence{Names: seq.Map(n.Paths, fields.Path.String), Snippet: render.TextOf(n.Object).Patch(n.Paths)}
	if !n.Source.Fetched {
		evidence.File = n.Source.File
	}
	evidence.Other, evidence.Detail = n.chart.NearMiss, phrase.Codes(n.chart.AlsoChanged)
	return message.NoValueOmits.With(evidence)
}

// lead makes the remedies the plan's way to cede. The others stay as alternatives.
func (n *Need) lead(remedies ...message.Remedy) {
	for index := range remedies {
		remedies[index].Trial = api.TrialDryRun
	}
	leading := wording.Steps("", remedies...)
	for index, conflict := range n.Result.Conflicts {
		if conflict.Decision == api.DecisionCede && slices.ContainsFunc(conflict.Steps, func(step api.Step) bool { return step.When != "" }) {
			conflict.Steps = append(seq.Map(conflict.Steps, func(step api.Step) api.Step {
				return api.Step{Text: step.Text, Language: step.Language, Code: step.Code}
			}), leading...)
			conflict.Fix = wording.AsText(conflict.Steps)
			n.Result.Conflicts[index] = conflict
		}
	}
}
