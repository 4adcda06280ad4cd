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
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// deletion is a finding.Deletion while its fate and its harm are being worked out.
type deletion struct {
	place
	deployer.Verdict
	from      *departure
	candidate deployer.PruneCandidate
	live      outline.Outline
	// nextUnit is the unit of the run that has it afterwards, and to names one outside the run.
	nextUnit *member
	to       string
	// comesBack is set when its own unit creates it again, and hidden when only a race takes that unit down.
	comesBack, hidden bool
	// wasSpared is set when its deployer leaves it, and it goes with its Namespace or its CRD.
	wasSpared bool
	existing  bool
	// isRetained is set when the storage outlasts it.
	isRetained bool
	hazards    []hazard
	doubts     []doubt
	// unasked are the admission checks that may refuse the delete, and that have not seen it.
	unasked []api.AdmissionCheck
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
		fault := seq.First(unread, func(answer outline.Answer) bool { return answer.Cause.IsFault() })
		cause := cmp.Or(fault.Cause, unread[0].Cause)
		first := seq.First(unread, func(answer outline.Answer) bool { return answer.Cause == cause })
		d.doubts = append(d.doubts, doubt{gap, first})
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

// finding records the hazard's advice, and whether it is older, in the run that it goes to.
func (h hazard) finding(in *finding.Run, line int, isOlder bool) *finding.Finding {
	found := &finding.Finding{
		Sort: finding.SortHazard, Code: string(h.code), Line: line, Unit: h.with, Reasons: message.Given(h.reason),
	}
	in.Advice[found] = finding.Advice{
		Steps: seq.Where(h.remedies, func(remedy message.Remedy) bool { return remedy.Action.Code != "" }),
	}
	if isOlder {
		in.Older.Insert(found)
	}
	return found
}

func (d *deletion) finding(in *finding.Run, context string) finding.Deletion {
	found := finding.Deletion{
		Place: finding.Place{
			Target: d.from.target.Name, APIVersion: d.candidate.APIVersion(),
			Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, File: d.candidate.Before.Source.File,
		},
		Fate: d.Fate, Reasons: message.Given(d.Reason), To: d.to, ExcludedBy: d.rule(), IsOlder: d.existing,
		Context: context,
	}
	if former := d.candidate.Before; former.Manifest != nil && former.Problem == nil && d.Fate == api.FateDeleted {
		u := model.Unit{Spec: *d.from.spec, HasSecretInput: d.from.hasSecretNames}
		found.Body = redact.SensitiveIn(u.Secrecy(former)).Body()
	}
	if d.nextUnit != nil {
		found.To = d.nextUnit.Name
	}
	if d.isRetained {
		found.Reasons = append(found.Reasons, message.Retained.Reason())
	}
	if found.ExcludedBy == 0 {
		found.Hazards = seq.Map(d.hazards, func(h hazard) *finding.Finding { return h.finding(in, 0, d.existing) })
	}
	if d.isNameSecret() {
		found.Namespace, found.Name, found.IsNameHidden = d.shownNamespace(), redact.Mark, true
	} else if remedy := d.Remedy; !d.isAtRisk() && remedy.Action.Code != "" {
		if remedy.Action == message.DeleteOrphan && (kube.HoldsData(d.GroupKind) || known.Keeper(d.GroupKind) != nil) {
			remedy.Action = message.DeleteWithData
		}
		found.Steps = []message.Remedy{remedy}
	}
	return found
}

func (d *deletion) isNameSecret() bool {
	if record := d.from.spec.Release.Record; record != nil && slices.Contains(record.PlainNames, d.Name) {
		return false
	}
	return d.from.hasSecretNames && d.candidate.Before.Manifest == nil && !d.comesBack
}

// titles names the objects that a deletion harms, each once. It hides a name that is secret itself,
// and one that is made from the deleted object's secret name, as a StatefulSet's claims are.
func (r *run) titles(of *deletion, keys []kube.Key) []string {
	keys = seq.Unique(keys, kube.Key.String)
	slices.SortFunc(keys, func(a, b kube.Key) int { return cmp.Compare(a.String(), b.String()) })
	return seq.Map(keys, func(key kube.Key) string {
		leaves := r.leaving[place{of.cluster, key}]
		if (leaves != nil && leaves.isNameSecret()) || (of.isNameSecret() && strings.Contains(key.String(), of.Name)) {
			return key.Kind + " " + redact.Mark
		}
		return key.String()
	})
}

// shownNamespace is for an object whose name is secret, as its namespace may be unless the base states it.
func (d *deletion) shownNamespace() string {
	if d.Namespace == "" || d.Namespace == d.from.spec.Namespace {
		return d.Namespace
	}
	isStated := func(key kube.Key) bool { return key.Namespace == d.Namespace }
	if slices.ContainsFunc(slices.Collect(maps.Keys(d.from.had)), isStated) {
		return d.Namespace
	}
	return redact.Mark
}

func (d *deletion) gaps() []message.Omission {
	if d.rule() > 0 || d.existing {
		return nil
	}
	// Reads that failed for the same reason are reported once.
	distinct := seq.Unique(d.doubts, func(each doubt) string { return each.Problem().Reason.Identity() })
	gaps := seq.Map(distinct, func(each doubt) message.Omission {
		return each.gap.With(message.Evidence{Because: each.Problem().Reasons()})
	})
	if d.isAtRisk() && d.isListed() && known.DeletesUnseen(d.GroupKind) {
		gaps = append(gaps, message.DeletesUnseen.With(message.Evidence{}))
	}
	return seq.Map(gaps, func(gap message.Omission) message.Omission {
		gap.Target = d.from.target.Name
		gap.Kind, gap.Namespace, gap.Name = d.Kind, d.Namespace, d.Name
		gap.Changed = d.candidate.Before.Manifest != nil
		if d.isNameSecret() {
			gap.Namespace, gap.Name = d.shownNamespace(), redact.Mark
		}
		return gap
	})
}

// faults turn a breakdown into an unchecked entry, since no gate may pass over one.
func (d *departure) faults(doubts ...doubt) (faults []finding.Object) {
	isFault := func(object finding.Object) bool { return object.Cause.IsFault() }
	for _, each := range seq.Where(doubts, func(each doubt) bool { return each.Cause.IsFault() }) {
		// A unit whose own objects report a fault needs no second entry.
		if d.member == nil || !slices.ContainsFunc(d.member.Found.Objects, isFault) {
			key := each.Of
			place := finding.Place{Target: d.target.Name, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
			faults = append(faults, finding.Settled(place, each.Problem()))
		}
	}
	return faults
}
