package flow

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/baseline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// changed is the part of a unit that is sent: all of it, or with --changed-only what differs from the base, or has a CRD that does.
func (r *Runner) changed(whole *model.Unit) (sent *model.Unit, positions []int) {
	skips := r.ChangedOnly && r.SameConfig && whole.Base != nil && reflect.DeepEqual(whole.Resource, whole.Base.Resource)
	redefined := map[schema.GroupKind]bool{}
	for index, object := range whole.Objects {
		if object.Manifest != nil && !whole.Untouched[index] {
			for _, resource := range kube.Defined(object.Manifest) {
				redefined[resource.GroupKind()] = true
			}
		}
	}
	for crd, changes := range whole.Redefined {
		for _, resource := range kube.Defined(crd) {
			redefined[resource.GroupKind()] = changes
		}
	}
	sent, positions = whole.Narrow(func(index int) bool {
		manifest := whole.Objects[index].Manifest
		return !skips || !whole.Untouched[index] || (manifest != nil && redefined[kube.KeyOf(manifest).GroupKind])
	})
	// Which failures are old, or accepted, is known only at the end, and so is where to halt.
	accepts := slices.ContainsFunc(whole.Rules, func(rule api.Rule) bool { return rule.Action == api.ActionAccept })
	sent.HaltOnError = whole.HaltOnError && whole.Base == nil && !accepts
	return sent, positions
}

func withSkipped(whole *model.Unit, sent []int, results []api.ObjectResult) []api.ObjectResult {
	all := seq.Map(whole.Objects, func(object model.Object) api.ObjectResult { return baseline.Skipped(whole.Name, object) })
	for index, position := range sent {
		all[position] = results[index]
	}
	return all
}

// secondPass checks, in a sandbox, the objects that need part of the same change to be really applied first.
// It returns the engine on which the unit's objects can be checked again.
func (t *task) secondPass(ctx context.Context, u *model.Unit, first *deploy.Engine) *deploy.Engine {
	results := t.result.Objects
	waits := func(index int) bool { return results[index].Cause.NeedsSandbox() }
	waiting, positions := u.Narrow(waits)
	if len(positions) == 0 {
		return first
	}
	foundations := foundationsFor(u, results, waits)
	waiting.Redefined = nil // the sandbox gets the new CRDs
	var second *api.Result
	var sequels []deploy.Sequel
	request := cluster.Request{Unit: u, Staged: true, Foundations: foundations}
	if t.connection.Mode == cluster.Live { // the other objects are checked on the cluster itself
		request.Unit = waiting
	}
	staged, err := t.engine(request)
	if err == nil {
		second, sequels, err = staged.Examine(ctx, waiting)
	}
	// Hazards that compare objects were complete after the first pass.
	compares := func(hazard api.Hazard) bool {
		return hazard.Code == api.HazardDuplicate || hazard.Code == api.HazardNeedlessForce
	}
	for index, position := range positions {
		switch result := &results[position]; {
		case err != nil:
			result.Message = wording.Text(message.SandboxFailed, message.Evidence{Detail: result.Message, Other: wording.Explain(err)})
		case second.Objects[index].Cause.NeedsSandbox():
			result.Message = wording.Text(message.SandboxRefused, message.Evidence{Detail: result.Message})
		default:
			hazards := append(slices.DeleteFunc(second.Objects[index].Hazards, compares), result.Hazards...)
			*result, t.sequels[position] = second.Objects[index], sequels[index]
			result.Hazards = hazards
		}
	}
	switch target := &t.result.Targets[0]; {
	case err != nil:
	case t.connection.Mode != cluster.Live:
		return staged // the sandbox is no longer as the first engine knew it
	case ctx.Err() == nil:
		target.Notes = append(target.Notes, wording.Text(message.UsedSandbox, message.Evidence{Count: len(positions)}))
		target.Notes, t.result.LeftOut = append(target.Notes, wording.Each(t.connection.VersionNotes()...)...), slices.Concat(t.result.LeftOut, seq.Map(t.connection.Unenforced(waiting), wording.Omission))
	}
	return first
}

// foundationsFor gives the change's Namespaces and CRDs that the chosen objects use, and that can be applied.
func foundationsFor(u *model.Unit, results []api.ObjectResult, chosen func(index int) bool) []*unstructured.Unstructured {
	using, _ := u.Narrow(chosen)
	usable, _ := u.Narrow(func(index int) bool { return !chosen(index) && results[index].Status != api.StatusRejected })
	return u.Foundations(using.Objects, slices.Concat(usable.Objects, u.Related))
}

// rehearse really runs, in a sandbox, the commands of the unit's plan and then its deploy. A unit without any costs nothing.
func (t *task) rehearse(ctx context.Context, u *model.Unit) {
	hasCommands := func(index int) bool { return t.sequels[index].Rehearsal != nil }
	staged, positions := u.Narrow(hasCommands)
	if len(positions) == 0 || ctx.Err() != nil {
		return
	}
	rehearsals := map[*api.ObjectResult]*deploy.Rehearsal{}
	for _, position := range positions {
		rehearsals[&t.result.Objects[position]] = t.sequels[position].Rehearsal
	}
	notes := &t.result.Targets[0].Notes
	stage, err := t.engine(cluster.Request{Unit: staged, Staged: true, Writes: true, Foundations: foundationsFor(u, t.result.Objects, hasCommands)})
	if err != nil {
		*notes = append(*notes, wording.Text(message.NoSandbox, message.Evidence{Err: err}))
	} else if untried := stage.Rehearse(ctx, rehearsals); len(untried) > 0 {
		*notes = append(*notes, wording.Text(message.PlanUntried, message.Evidence{Names: untried}))
	}
}

// ownApprovals checks again, under the base's rules, the objects that a rule new in this change lets through.
func (r *Runner) ownApprovals(ctx context.Context, u *model.Unit, results []api.ObjectResult, checker *deploy.Engine) (titles []string) {
	isNew := func(number int) bool {
		return number > 0 && r.BaseConfig != nil && !slices.Contains(r.BaseConfig.Rules, u.Rules[number-1])
	}
	approves := func(c api.Conflict) bool { return c.ApprovedUntil != "" && isNew(c.Rule) }
	doubtful, positions := u.Narrow(func(index int) bool {
		return isNew(results[index].Rule) || slices.ContainsFunc(results[index].Conflicts, approves)
	})
	if len(positions) == 0 {
		return nil
	}
	doubtful.Rules = r.BaseConfig.Rules
	without, err := checker.Check(ctx, doubtful)
	if err == nil {
		baseline.Check(ctx, doubtful, without.Objects, checker.Check).Mark(without.Objects)
		verdict.Accept(without, doubtful.Rules, r.Now)
		r.Gate.Judge(without)
	}
	for index, position := range positions {
		if err != nil || without.Objects[index].Fails {
			titles = append(titles, results[position].Title())
		}
	}
	return titles
}
