package verdict

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// finding is one thing in a result that could keep it from being a plain pass.
type finding struct {
	// code and subject are what an accept rule selects it by.
	code string
	subject
	// failsOn are the names in --fail-on that make it fail. With none, it only ever warns.
	failsOn []string
	// isLasting is set when a rule may accept it for good: it is neither harm nor a refusal.
	isLasting bool

	// isOlder is set when the base has it too, and it does not hold this change up.
	isOlder bool
	// isApproved is set under a force rule, and isPreview under --force-conflicts.
	isApproved, isPreview bool
	// isBreakdown is set when the run itself failed, which no gate and no rule passes over.
	isBreakdown bool
	// isAlone is set on an unchecked object beside which nothing was checked. No gate makes a pass of that.
	isAlone bool

	// acceptedBy and fails point into the result.
	acceptedBy *int
	fails      []*bool
}

// subject is what a finding is about.
type subject struct{ target, kind, namespace, name, file, field, manager string }

// isKnown is false of what could not be checked, which makes a verdict incomplete where the rest make it fail.
func (f finding) isKnown() bool { return !slices.Contains(f.failsOn, onUnchecked) }

func (f finding) mark(fails bool) {
	for _, flag := range f.fails {
		*flag = fails
	}
}

func findingsOf(result *api.Result) (all []finding) {
	targets, isChecked := map[string]api.Target{}, map[string]bool{}
	for _, target := range result.Targets {
		targets[target.Name] = target
	}
	for _, object := range seq.Where(result.Objects, api.ObjectResult.Examined) {
		isChecked[targets[object.Target].Group()] = true
	}
	for index := range result.Objects {
		object := &result.Objects[index]
		target := targets[object.Target]
		all = append(all, ofStatus(object, result.Command, isChecked[target.Group()])...)
		all = append(all, ofAdmissionChecks(object)...)
		if result.Command == api.CommandDrift {
			all = append(all, ofDrift(object)...)
		} else {
			all = append(all, ofConflicts(object, target)...)
			all = append(all, ofHazards(object)...)
		}
	}
	for index := range result.Deletions {
		all = append(all, ofDeletion(&result.Deletions[index], result.Command)...)
	}
	if result.Command == api.CommandCheck { // a scan and an audit judge no change
		for index := range result.LeftOut {
			all = append(all, ofOmission(&result.LeftOut[index])...)
		}
	}
	return all
}

// about starts a finding on an object.
func about(object *api.ObjectResult, code string, failsOn ...string) finding {
	return finding{
		code: code, failsOn: failsOn, acceptedBy: new(int), fails: []*bool{&object.Fails},
		subject: subject{target: object.Target, kind: object.Kind, namespace: object.Namespace, name: object.Name, file: object.File},
	}
}

// ofStatus gives an object's refusal, or the reason why it was not checked.
func ofStatus(object *api.ObjectResult, command api.Command, isBesideChecked bool) []finding {
	f := about(object, string(object.Cause))
	f.acceptedBy, f.isOlder = &object.AcceptedBy, object.IsOld(object.Existing)
	switch {
	case object.Status == "" || object.Cause.IsFault():
		f.failsOn, f.isBreakdown = []string{onUnchecked}, true
	case object.Status == api.StatusRejected:
		f.failsOn = []string{onRejected}
	case object.Cause == api.CauseForceRefused && command != api.CommandDrift:
		f.failsOn = []string{onRejected}
	case object.Status == api.StatusUnchecked && len(object.NotSentTo) == 0:
		f.failsOn, f.isLasting, f.isAlone = []string{onUnchecked}, true, !isBesideChecked && !f.isOlder
	case object.Cause == api.CauseExcluded && !object.Untouched && command == api.CommandCheck:
		f.isApproved, f.isLasting = true, true
	default:
		return nil
	}
	return []finding{f}
}

func ofAdmissionChecks(object *api.ObjectResult) (all []finding) {
	for index, check := range object.NotSentTo {
		f := about(object, string(check.Cause), onUnchecked)
		f.subject = subject{target: object.Target, name: check.Name}
		f.acceptedBy, f.isLasting = &object.NotSentTo[index].AcceptedBy, true
		all = append(all, f)
	}
	return all
}

func ofDrift(object *api.ObjectResult) []finding {
	if !slices.ContainsFunc(object.Changes, func(change api.Change) bool { return change.Type != api.ChangePending }) {
		return nil
	}
	return []finding{about(object, "", onDrift)}
}

func ofConflicts(object *api.ObjectResult, target api.Target) (all []finding) {
	// A force that the server refused, or never answered, is neither a preview nor approved.
	isAnswered := object.Cause == ""
	for index, conflict := range object.Conflicts {
		if conflict.Effect == api.EffectHandled {
			continue
		}
		f := about(object, string(conflict.Effect), string(conflict.Effect))
		f.field, f.manager = conflict.Field, conflict.Manager
		f.acceptedBy, f.isOlder = &object.Conflicts[index].AcceptedBy, object.IsOld(conflict.Existing)
		f.isApproved = isAnswered && conflict.ApprovedUntil != ""
		f.isPreview = isAnswered && target.ForcePreview && conflict.Effect == api.EffectOverwrites
		all = append(all, f)
	}
	return all
}

func ofHazards(object *api.ObjectResult) (all []finding) {
	for index, hazard := range object.Hazards {
		f := about(object, "").withHazard(&object.Hazards[index], doesHarm(hazard, *object))
		f.isOlder = object.IsOld(hazard.Existing)
		all = append(all, f)
	}
	return all
}

// doesHarm has the cases in which a code that stands for harm does none.
func doesHarm(hazard api.Hazard, object api.ObjectResult) bool {
	switch hazard.Code {
	case api.HazardRecreated: // a Job can only be run again that way, and the team has set that up
		return object.Kind != "Job"
	case api.HazardShared: // two units that have long shared an object lose nothing more, and a Namespace has no settings to lose
		return !hazard.Existing && object.Kind != "Namespace"
	case api.HazardFight: // a rule that lets the deploy overwrite the field is about this very fight
		return !slices.ContainsFunc(object.Conflicts, func(conflict api.Conflict) bool {
			return conflict.Field == hazard.Field && conflict.ApprovedUntil != ""
		})
	}
	return slices.Contains(api.HarmCodes, hazard.Code)
}

func (f finding) withHazard(hazard *api.Hazard, isHarm bool) finding {
	f.code, f.field, f.manager = string(hazard.Code), hazard.Field, hazard.Manager
	f.failsOn = []string{f.code, onHazards}
	if isHarm {
		f.failsOn = append(f.failsOn, onHarm)
	}
	f.isLasting = !slices.Contains(api.HarmCodes, hazard.Code)
	f.acceptedBy, f.fails = &hazard.AcceptedBy, append(f.fails, &hazard.Fails)
	return f
}

func ofDeletion(deletion *api.Deletion, command api.Command) (all []finding) {
	gone := finding{
		subject:    subject{target: deletion.Target, kind: deletion.Kind, namespace: deletion.Namespace, name: deletion.Name, file: deletion.File},
		acceptedBy: new(int), fails: []*bool{&deletion.Fails},
	}
	for index, hazard := range deletion.Hazards {
		// A scan lists what a later deploy may delete. It has not drifted, and no merge is in question.
		isHarm := slices.Contains(api.HarmCodes, hazard.Code) && command != api.CommandDrift
		f := gone.withHazard(&deletion.Hazards[index], isHarm)
		f.isOlder = hazard.Existing
		all = append(all, f)
	}
	if deletion.Rule > 0 && deletion.Fate == api.FateDeleted && !deletion.Existing {
		gone.isApproved = true
		all = append(all, gone)
	}
	return all
}

// ofOmission gives nothing for what the change does not touch. Without a base, it may touch anything that deploys.
func ofOmission(omission *api.Omission) []finding {
	f := finding{
		code: string(omission.Cause), isLasting: true,
		subject:    subject{target: omission.Target, kind: omission.Kind, namespace: omission.Namespace, name: omission.Name, file: omission.File},
		acceptedBy: &omission.AcceptedBy, fails: []*bool{&omission.Fails},
	}
	mayBeChanged := !omission.Untouched
	var counts, isUnknown bool
	switch omission.Cause {
	case api.OmittedManualSync: // it was checked
	case api.OmittedSuspended, api.OmittedNotDeployed: // the merge deploys nothing of it
		counts = omission.Changed
	case api.OmittedNotSelected: // another run answers for it
		counts = omission.Changed
	case api.OmittedOtherEnvironment: // the edit itself was checked, in the environments that the team has chosen
		counts = omission.Changed
	case api.OmittedAssumed, api.OmittedPartialState: // it was checked, with what is at hand
		counts = mayBeChanged
	case api.OmittedUnread, api.OmittedEncrypted, api.OmittedNotManifest: // a repository may well have these, so only an edit counts
		counts, isUnknown = omission.Changed, true
	default:
		counts, isUnknown = mayBeChanged, omission.Changed || !omission.OnRequest
	}
	if isUnknown {
		f.failsOn = []string{onUnchecked}
	}
	if !counts {
		return nil
	}
	return []finding{f}
}
