package flow

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze"
	"github.com/ssa-preflight/ssa-preflight/internal/analyze/diff"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
)

// depth is how far a deploy is looked into. That of the base needs no advice.
type depth struct {
	advises, rehearses, compares bool
	observe                      func(*model.Change)
}

// examined is what was found in a unit. Its objects go with the unit's own, and after them come the refusals of the
// unit as a whole.
type examined struct {
	finding.Run
	unit     *model.Unit
	remedies []remedy.Remedies
	subjects []diff.Subject
	pruned   map[kube.Key]model.Pruning
	err      error
}

// examine deploys the units, and has each change analyzed as it comes.
func examine(ctx context.Context, engine *deploy.Engine, jobs []deploy.Job, depth depth) []examined {
	all := make([]examined, len(jobs))
	for index, job := range jobs {
		u, found := job.Unit, &all[index]
		found.unit, found.Run = u, finding.Join(u.Command())
		found.Objects, found.remedies = make([]finding.Object, len(u.Objects)), make([]remedy.Remedies, len(u.Objects))
		found.subjects = make([]diff.Subject, len(u.Objects))
		jobs[index].Visit = func(position int, change *model.Change, probe deploy.Probe) {
			object := analyze.Change(change)
			if depth.compares {
				object.Effects, found.subjects[position] = diff.Of(change)
			}
			found.Objects[position] = object
			if depth.observe != nil {
				depth.observe(change)
			}
			if depth.advises {
				tool := known.Find(u.Deployer)
				found.remedies[position] = remedy.For(ctx, tool, probe, change, object, depth.rehearses)
			}
		}
	}
	if len(jobs) > 0 {
		for index, outcome := range engine.Deploy(ctx, jobs) {
			all[index].complete(outcome)
		}
	}
	return all
}

// complete adds what only the whole deploy shows.
func (found *examined) complete(outcome deploy.Outcome) {
	u := found.unit
	found.pruned, found.err = outcome.Pruned, outcome.Err
	if outcome.Err != nil {
		return
	}
	for position, hazards := range analyze.Unit(u, found.Objects) {
		found.Objects[position] = found.Objects[position].With(hazards...)
	}
	found.Objects = append(found.Objects, seq.Map(outcome.Refusals, analyze.Change)...)
	found.LeftOut = seq.Map(slices.Concat(u.Unapplied, outcome.LeftOut), finding.OfOmission)

	var untried []string
	var noSandbox error
	for position, remedies := range found.remedies {
		maps.Copy(found.Advice, remedies.Advice)
		noSandbox = cmp.Or(noSandbox, remedies.NoSandbox)
		if remedies.Untried {
			untried = append(untried, found.Objects[position].Title())
		}
	}
	target := outcome.Target
	if noSandbox != nil {
		target.Notes = append(target.Notes, message.NoSandbox.With(message.Evidence{Err: noSandbox}))
	} else if len(untried) > 0 {
		target.Notes = append(target.Notes, message.PlanUntried.With(message.Evidence{Names: seq.Set(untried)}))
	}
	found.Targets = []finding.Target{target}

	maps.Copy(found.Advice, remedy.WarnOfWideForce(known.Find(u.Deployer), u, found.Run))
	if u.HaltOnError {
		found.Objects = verdict.Halt(found.Run, nil, u.Now)
	}
}

// markOlder deploys the units' bases in the same way, as far as their findings make that necessary.
func markOlder(ctx context.Context, engine *deploy.Engine, changed []examined) {
	var jobs []deploy.Job
	var inQuestion []*examined
	for index := range changed {
		if base := verdict.BaseToRun(changed[index].unit, changed[index].Objects); base != nil {
			jobs, inQuestion = append(jobs, deploy.Job{Unit: base}), append(inQuestion, &changed[index])
		}
	}
	for index, base := range examine(ctx, engine, jobs, depth{}) {
		if base.err == nil { // or else the cluster has failed, and every finding counts as new
			inQuestion[index].Older = verdict.BaseOf(base.Objects).Older(inQuestion[index].Objects)
		}
	}
}
