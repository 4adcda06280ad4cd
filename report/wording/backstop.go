package wording

import (
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// backstop takes the known values out of finished text, in case one has got past redact.Sensitive.
type backstop struct{ *redact.Guard }

// result passes every sentence and value of a result through the guard. Each report is written from what is left.
func (g backstop) result(result *api.Result) {
	for _, object := range result.Objects {
		g.LearnNames(object.Target, object.File)
		for _, conflict := range object.Conflicts {
			g.LearnNames(conflict.Manager, conflict.Field)
		}
	}
	g.LearnNames(seq.Map(result.LeftOut, func(omission api.Omission) string { return omission.File })...)
	g.Show(seq.Map(result.Objects, func(object api.ObjectResult) string { return object.Name })...)
	g.Show(seq.Pick(result.Deletions, func(d api.Deletion) (string, bool) { return d.Name, d.File != "" })...)
	for index, target := range result.Targets {
		g.each(target.Notes)
		result.Targets[index].Charts = slices.DeleteFunc(target.Charts, func(chart api.Chart) bool {
			return g.HoldsLongSecret([]any{chart.Name, chart.Before, chart.After})
		})
	}
	g.each(result.Notes)
	g.each(result.SuggestedRules)
	for index, omission := range result.LeftOut {
		result.LeftOut[index].Message = g.Text(omission.Message)
		if omission.Cause == api.OmittedDeletion {
			result.LeftOut[index].Name = g.Text(omission.Name)
		}
	}
	for index := range result.Deletions {
		deletion := &result.Deletions[index]
		// A name that no file has comes from the cluster alone.
		// Nothing there shows whether a Secret's value went into the name.
		if g.HoldsLongSecret(deletion.Name) {
			isBroken := func(step api.Step) bool { return strings.Contains(step.Code, deletion.Name) }
			deletion.Steps = slices.DeleteFunc(deletion.Steps, isBroken)
			for index, hazard := range deletion.Hazards {
				deletion.Hazards[index].Steps = slices.DeleteFunc(hazard.Steps, isBroken)
			}
		}
		deletion.Name, deletion.Reason = g.Text(deletion.Name), g.Text(deletion.Reason)
		g.steps(deletion.Steps)
		g.hazards(deletion.Hazards)
		g.marks(deletion.Marks)
		deletion.Body = g.body(deletion.Body)
	}
	result.Images = slices.DeleteFunc(result.Images, func(image api.Image) bool {
		return g.HoldsLongSecret([]any{image.Container, image.Before, image.After})
	})
	for index := range result.Objects {
		object := &result.Objects[index]
		object.Message, object.InexactReason = g.Text(object.Message), g.Text(object.InexactReason)
		g.each(object.Warnings)
		g.steps(object.Steps)
		if slices.ContainsFunc(object.Rewrites, func(each api.Rewrite) bool { return g.HoldsLongSecret(each.Text) }) {
			object.Rewrites = nil
		}
		for index, blocker := range object.Blockers {
			object.Blockers[index].Field = g.Text(blocker.Field)
		}
		for index := range object.Conflicts {
			conflict := &object.Conflicts[index]
			conflict.Reason, conflict.Fix = g.Text(conflict.Reason), g.Text(conflict.Fix)
			g.each(conflict.Evidence)
			g.values(&conflict.Values)
			g.steps(conflict.Steps)
		}
		g.hazards(object.Hazards)
		g.effects(&object.Effects)
		for index := range object.Changes {
			g.values(&object.Changes[index].Values)
		}
	}
}

func (g backstop) effects(effects *api.Effects) {
	effects.Body, effects.Replaces = g.body(effects.Body), g.Text(effects.Replaces)
	for index := range effects.Diff {
		each := &effects.Diff[index]
		each.Field = g.Text(each.Field)
		if g.HoldsLongSecret([]any{each.Before, each.After}) {
			each.Before, each.After, each.Hidden = nil, nil, true
		}
	}
	for index, restart := range effects.Restarts {
		effects.Restarts[index].Name, effects.Restarts[index].Reason = g.Text(restart.Name), g.Text(restart.Reason)
	}
	g.marks(effects.Marks)
}

func (g backstop) marks(marks []api.Mark) {
	for index, mark := range marks {
		marks[index].Message = g.Text(mark.Message)
	}
}

func (g backstop) body(body map[string]any) map[string]any {
	kept, _ := g.Tree(body).(map[string]any)
	return kept
}

func (g backstop) hazards(hazards []api.Hazard) {
	for index, hazard := range hazards {
		hazards[index].Message = g.Text(hazard.Message)
		g.steps(hazard.Steps)
	}
}

func (g backstop) each(texts []string) {
	for index, text := range texts {
		texts[index] = g.Text(text)
	}
}

func (g backstop) steps(steps []api.Step) {
	for index, step := range steps {
		steps[index].Text, steps[index].Code = g.Text(step.Text), g.Text(step.Code)
		if step.Language == "sh" && steps[index].Code != step.Code { // with a part cut out, it would be another command
			text := steps[index].Text + " " + Say(message.CommandWithheld.Reason())
			steps[index] = api.Step{Text: text, When: step.When}
		}
	}
}

func (g backstop) values(values *api.Values) {
	if g.HoldsLongSecret(values.Live) || g.HoldsLongSecret(values.Proposed) {
		*values = api.Values{ValueState: api.ValueRedacted}
	}
}
