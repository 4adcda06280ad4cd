package prune

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// deletion is an api.Deletion whose reasons and remedies are still data.
type deletion struct {
	place
	deployer.Verdict
	from   *departure
	leaver deployer.Leaver
	live   outline.Outline
	// heir is the unit of the run that has it afterwards, and to names one outside the run.
	heir *member
	to   string
	// comesBack is set when its own unit creates it again, and hidden when only a race takes that unit down.
	comesBack, hidden bool
	// wasSpared is set when its deployer leaves it, and it goes with its Namespace or its CRD.
	wasSpared bool
	existing  bool
	// isRetained is set when the storage outlasts it.
	isRetained bool
	hazards    []hazard
	doubts     []doubt
}

type hazard struct {
	code     api.HazardCode
	with     kube.Key
	reason   message.Reason
	remedies []message.Remedy
}

// doubt is an answer that was not whole, and what that leaves open.
type doubt struct {
	gap message.Gap
	outline.Answer
}

func (d *deletion) isAtRisk() bool { return d.Fate == api.FateDeleted || d.Might }

func (d *deletion) warn(code api.HazardCode, reason message.Reason, remedies ...message.Remedy) {
	d.hazards = append(d.hazards, hazard{code: code, reason: reason, remedies: remedies})
}

func (d *deletion) warnOfUnit(other kube.Key, reason message.Reason) {
	d.hazards = append(d.hazards, hazard{api.HazardShared, other, reason, []message.Remedy{d.Remedy}})
}

func (d *deletion) doubt(gap message.Gap, unread ...outline.Answer) {
	if len(unread) > 0 {
		first := cmp.Or(seq.First(unread, func(answer outline.Answer) bool { return answer.Cause.IsFault() }).Cause, unread[0].Cause)
		d.doubts = append(d.doubts, doubt{gap, seq.First(unread, func(answer outline.Answer) bool { return answer.Cause == first })})
	}
}

// rule is the number of the exclude rule that accepts the deletion, or 0.
func (d *deletion) rule() int {
	_, number := (&model.Unit{Spec: *d.from.spec}).Rule(api.ActionExclude, d.Key, nil)
	return number
}

// isListed is false of an object that stays in its unit, unless a race could cost its data.
func (d *deletion) isListed() bool {
	losesData := slices.ContainsFunc(d.hazards, func(h hazard) bool { return h.code == api.HazardDataLoss })
	return !d.comesBack && (!d.hidden || losesData)
}

func (h hazard) worded(context string, existing bool) api.Hazard {
	steps := wording.Steps(context, seq.Where(h.remedies, func(remedy message.Remedy) bool { return remedy.Action != message.Action{} })...)
	return api.Hazard{Code: h.code, Message: wording.Join(h.reason), Steps: steps, With: unitOf(h.with), Existing: existing}
}

func unitOf(id kube.Key) *api.Unit {
	if id.Name == "" {
		return nil
	}
	return &api.Unit{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
}

func (d *deletion) worded(context string) api.Deletion {
	worded := api.Deletion{
		Target: d.from.target.Name, APIVersion: d.leaver.APIVersion(), Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, File: d.leaver.Before.Source.File,
		Fate: d.Fate, Reason: wording.Join(d.Reason), To: d.to, Rule: d.rule(), Existing: d.existing,
	}
	if d.heir != nil {
		worded.To = d.heir.Name
	}
	if d.isRetained {
		worded.Reason = wording.Join(d.Reason, message.Retained.Reason())
	}
	if remedy := d.Remedy; !d.isAtRisk() && remedy.Action != (message.Action{}) {
		if remedy.Action == message.DeleteOrphan && (kube.HoldsData(d.GroupKind) || known.Keeper(d.GroupKind) != nil) {
			remedy.Action = message.DeleteWithData
		}
		worded.Steps = wording.Steps(context, remedy)
	}
	if worded.Rule == 0 {
		worded.Hazards = seq.Map(d.hazards, func(h hazard) api.Hazard { return h.worded(context, d.existing) })
	}
	if d.isNameSecret() {
		worded.Namespace, worded.Name, worded.Steps = d.shownNamespace(), redact.Mark, nil
		for index, hazard := range worded.Hazards {
			// What the object owns is named after it, as a StatefulSet's claims are.
			worded.Hazards[index].Message = strings.ReplaceAll(hazard.Message, d.Name, redact.Mark)
			worded.Hazards[index].Steps = seq.Where(hazard.Steps, func(step api.Step) bool { return step.Code == "" })
		}
	}
	return worded
}

func (d *deletion) isNameSecret() bool {
	if record := d.from.spec.Release.Record; record != nil && slices.Contains(record.PlainNames, d.Name) {
		return false
	}
	return d.from.hasSecretNames && d.leaver.Before.Manifest == nil && !d.comesBack
}

// shownNamespace is for an object whose name is secret, as its namespace may be unless the base states it.
func (d *deletion) shownNamespace() string {
	isStated := func(key kube.Key) bool { return key.Namespace == d.Namespace }
	if d.Namespace == "" || d.Namespace == d.from.spec.Namespace || slices.ContainsFunc(slices.Collect(maps.Keys(d.from.had)), isStated) {
		return d.Namespace
	}
	return redact.Mark
}

func (d *deletion) gaps() []message.Omission {
	if d.rule() > 0 || d.existing {
		return nil
	}
	// One reason is enough, where the same lack is behind all.
	return seq.Map(seq.Unique(d.doubts, func(each doubt) string { return each.Problem().Reason.Identity() }), func(each doubt) message.Omission {
		gap := each.gap.With(message.Evidence{Because: each.Problem().Reasons()})
		gap.Target, gap.Kind, gap.Namespace, gap.Name, gap.Changed = d.from.target.Name, d.Kind, d.Namespace, d.Name, d.leaver.Before.Manifest != nil
		if d.isNameSecret() {
			gap.Namespace, gap.Name = d.shownNamespace(), redact.Mark
		}
		return gap
	})
}

// faults turn a breakdown into an unchecked entry, since no gate may pass over one.
func (d *departure) faults(doubts ...doubt) []api.ObjectResult {
	return seq.Pick(doubts, func(each doubt) (api.ObjectResult, bool) {
		isSaid := d.member != nil && slices.ContainsFunc(d.member.Result.Objects, func(object api.ObjectResult) bool { return object.Cause.IsFault() })
		fault := api.ObjectResult{Target: d.target.Name, Kind: each.Of.Kind, Namespace: each.Of.Namespace, Name: each.Of.Name}
		if each.Cause != "" {
			wording.Settle(&fault, each.Problem())
		}
		return fault, each.Cause.IsFault() && !isSaid
	})
}
