package verdict

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// entry is one thing in a run that could keep it from being a plain pass.
type entry struct {
	// found is nil for what no accept rule can name, such as drift.
	found *finding.Finding
	// object or deletion has the position of what it is about. An omission has neither.
	object, deletion []int

	// code and subject are what an accept rule selects it by.
	code string
	subject
	// gateNames are the names in --fail-on that make it fail. With none, it only ever warns.
	gateNames []string
	// isLasting is set when a rule may accept it for good: it is neither harm nor a refusal.
	isLasting bool

	// isOlder is set when the base has it too, and it does not hold this change up.
	isOlder bool
	// isApproved is set under a force or an exclude rule, and isPreview under --force-conflicts.
	isApproved, isPreview bool
	// isBreakdown is set when the run itself failed, which no gate and no rule passes over.
	isBreakdown bool
	// isAlone is set on an unchecked object beside which nothing was checked. No gate makes a pass of that.
	isAlone bool
}

// subject is what an entry is about.
type subject struct {
	finding.Place
	field, manager string
}

// isKnown is false of what could not be checked, which makes a verdict incomplete where the rest make it fail.
func (e entry) isKnown() bool { return !slices.Contains(e.gateNames, onUnchecked) }

func entriesOf(run finding.Run, holdingUp sets.Set[int]) (all []entry) {
	targets, isChecked := targetsOf(run), map[string]bool{}
	for _, object := range seq.Where(run.Objects, finding.Object.Examined) {
		isChecked[targets[object.Target].Group()] = true
	}
	for index, object := range run.Objects {
		target := targets[object.Target]
		o := objectInRun{
			Object: object, run: run, index: index,
			isPassedOver: object.Untouched && !holdingUp.Has(index),
			isPreview:    target.ForcePreview, isBesideChecked: isChecked[target.Group()],
		}
		all = append(append(all, o.ofStatus()...), o.ofAdmissionChecks()...)
		if run.Command == api.CommandDrift {
			all = append(all, o.ofDrift()...)
		} else {
			all = append(append(all, o.ofConflicts()...), o.ofHazards()...)
		}
	}
	for index := range run.Deletions {
		all = append(all, ofDeletion(run, index)...)
	}
	if run.Command == api.CommandCheck { // a scan and an audit judge no change
		all = append(all, seq.Pick(run.LeftOut, ofOmission)...)
	}
	return all
}

func targetsOf(run finding.Run) map[string]api.Target {
	targets := map[string]api.Target{}
	for _, target := range run.Targets {
		targets[target.Name] = target.Target
	}
	return targets
}

// objectInRun is an object with what the rest of the run says about it.
type objectInRun struct {
	finding.Object
	run   finding.Run
	index int
	// isPassedOver is set when its older findings are not this change's to answer for.
	isPassedOver               bool
	isPreview, isBesideChecked bool
}

// entryFor starts an entry. found may be nil.
func (o objectInRun) entryFor(found *finding.Finding, failsOn ...string) entry {
	e := entry{found: found, object: []int{o.index}, subject: subject{Place: o.Place}, gateNames: failsOn}
	if found != nil {
		e.code, e.field, e.manager = found.Code, found.Field.String(), found.Owner.Manager
		e.isOlder = o.isPassedOver && o.run.Older.Has(found)
	}
	return e
}

// ofStatus gives an object's refusal, or the reason why it was not checked.
func (o objectInRun) ofStatus() []entry {
	e, command := o.entryFor(o.Problem()), o.run.Command
	e.isOlder = o.isPassedOver && HasOnlyOlder(o.run, o.Object)
	switch {
	case o.Status == "" || o.Cause.IsFault():
		e.gateNames, e.isBreakdown = []string{onUnchecked}, true
	case o.Status == api.StatusRejected, o.Cause == api.CauseForceRefused && command != api.CommandDrift:
		e.gateNames = []string{onRejected}
	case o.Status == api.StatusUnchecked && !o.Examined():
		e.gateNames, e.isLasting, e.isAlone = []string{onUnchecked}, true, !o.isBesideChecked && !e.isOlder
	case o.Cause == api.CauseExcluded && !o.Untouched && command == api.CommandCheck:
		e.isApproved, e.isLasting = true, true
	default:
		return nil
	}
	return []entry{e}
}

func (o objectInRun) ofAdmissionChecks() []entry {
	return seq.Map(o.Of(finding.SortAdmission), func(check *finding.Finding) entry {
		e := o.entryFor(check, onUnchecked)
		e.Place, e.isLasting = finding.Place{Target: o.Target, Name: check.Name}, true
		return e
	})
}

func (o objectInRun) ofDrift() []entry {
	isDrift := func(found *finding.Finding) bool { return found.Code != string(api.ChangePending) }
	if !slices.ContainsFunc(o.Of(finding.SortDrift), isDrift) {
		return nil
	}
	return []entry{o.entryFor(nil, onDrift)}
}

func (o objectInRun) ofConflicts() []entry {
	// A force that the server refused, or never answered, is neither a preview nor approved.
	isAnswered := o.Cause == ""
	return seq.Map(seq.Where(o.Findings, (*finding.Finding).IsOpen), func(conflict *finding.Finding) entry {
		e := o.entryFor(conflict, conflict.Code)
		e.isApproved = isAnswered && o.run.Advice[conflict].ApprovedUntil != ""
		e.isPreview = isAnswered && o.isPreview && conflict.Code == onOverwrites
		return e
	})
}

func (o objectInRun) ofHazards() []entry {
	return seq.Map(o.Of(finding.SortHazard), func(hazard *finding.Finding) entry {
		return o.entryFor(hazard).asHazard(o.doesHarm(hazard))
	})
}

// doesHarm has the cases in which a code that stands for harm does none.
func (o objectInRun) doesHarm(hazard *finding.Finding) bool {
	switch api.HazardCode(hazard.Code) {
	case api.HazardRecreated: // a Job can only be run again that way, and the team has set that up
		return o.Kind != "Job"
	case api.HazardShared: // two units that have long shared an object lose nothing more, and a Namespace never does
		return !o.run.Older.Has(hazard) && o.Kind != "Namespace"
	case api.HazardFight: // a rule that lets the deploy overwrite the field is about this very fight
		return !slices.ContainsFunc(o.Of(finding.SortConflict), func(conflict *finding.Finding) bool {
			return conflict.Field.String() == hazard.Field.String() && o.run.Advice[conflict].ApprovedUntil != ""
		})
	}
	return isHarm(hazard.Code)
}

func isHarm(code string) bool { return slices.Contains(api.HarmCodes, api.HazardCode(code)) }

func (e entry) asHazard(doesHarm bool) entry {
	e.gateNames, e.isLasting = []string{e.code, onHazards}, !isHarm(e.code)
	if doesHarm {
		e.gateNames = append(e.gateNames, onHarm)
	}
	return e
}

func ofDeletion(run finding.Run, index int) (all []entry) {
	deletion := run.Deletions[index]
	gone := entry{deletion: []int{index}, subject: subject{Place: deletion.Place}}
	for _, hazard := range deletion.Hazards {
		e := gone
		e.found, e.code, e.isOlder = hazard, hazard.Code, run.Older.Has(hazard)
		// A scan lists what a later deploy may delete. It has not drifted, and no merge is in question.
		all = append(all, e.asHazard(isHarm(hazard.Code) && run.Command != api.CommandDrift))
	}
	if deletion.ExcludedBy > 0 && deletion.Fate == api.FateDeleted && !deletion.IsOlder {
		gone.isApproved = true
		all = append(all, gone)
	}
	return all
}

// ofOmission does not count what the change does not touch. Without a base, it may touch anything that deploys.
func ofOmission(found *finding.Finding) (e entry, counts bool) {
	omission := found.Omission
	e = entry{found: found, code: found.Code, isLasting: true}
	e.Place = finding.Place{
		Target: omission.Target, Kind: omission.Kind, Namespace: omission.Namespace, Name: omission.Name,
		File: omission.File,
	}
	mayBeChanged := !omission.Untouched
	var isUnknown bool
	switch omission.Cause {
	case api.OmittedManualSync: // it was checked
	case api.OmittedSuspended: // the merge deploys nothing of it, and it may not have been checked
		counts = mayBeChanged
	case api.OmittedNotDeployed: // the merge deploys nothing of it
		counts = omission.Changed
	case api.OmittedNotSelected: // another run answers for it
		counts = omission.Changed
	case api.OmittedOtherEnvironment: // the edit itself was checked, in the environments that the team has chosen
		counts = omission.Changed
	case api.OmittedAssumed, api.OmittedPartialState: // it was checked, with what is at hand
		counts = mayBeChanged
	case api.OmittedDeleteUntried: // no mode can ask a webhook, and a refusal would only leave the object
		counts = true
	case api.OmittedUnread, api.OmittedEncrypted, api.OmittedNotManifest: // a repository may well have these
		counts, isUnknown = omission.Changed, true
	default:
		counts, isUnknown = mayBeChanged, omission.Changed || !omission.OnRequest
	}
	if isUnknown {
		e.gateNames = []string{onUnchecked}
	}
	return e, counts
}
