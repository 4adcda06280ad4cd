package wording

import "github.com/ssa-preflight/ssa-preflight/internal/model/message"

var cluesTexts = texts{
	// What was found out about an owner.
	message.RecordedAs: say(
		"Kubernetes records the writer as {{code .Manager}}{{with .Other}}, last active on this object at {{.}}" +
			"{{end}}."),
	message.SawAutoscaler: say(
		"{{.Autoscaler}} targets this workload."),
	message.SawController: say(
		"The object belongs to {{code .Controller}}."),
	message.SawRival: say(
		"The object bears the marks of {{.Rival}}."),
	message.SawScript: say(
		"{{code .Script}} runs that command on this object."),
	message.SawStatus: say(
		"It also writes the object's status, as a controller does."),
	message.SawClaim: say(
		"It has set the object's `managed-by` label."),
	message.SawFollowUp: say(
		"It wrote within seconds of the last deploy."),
	message.SawDormancy: say(
		"It last wrote two months or more before the last deploy."),
	message.SawSiblings: say(
		"It holds the same field in at least {{count .Count `other object`}} of this deploy."),

	// What ties a program to a field.
	message.RunsInside: say(
		"It is the program of this workload's own container {{code .Name}}."),
	message.Invited: say(
		"The manifest addresses it with {{code .Name}}."),
	message.PointedAt: say(
		"{{code .Name}} points at this object."),
	message.OwnMark: say(
		"The key bears its name."),
	message.NamedForField: say(
		"Its name says that it tunes such a field."),
	message.WritesAsStatus: say(
		"It writes the field together with the object's status."),
	message.SizesSiblings: say(
		"It sets the resources of other workloads too."),

	// What was found out about a value.
	message.SawPlaceholder: say(
		"Git has a blank, a zero or a placeholder here."),
	message.SawGenerated: say(
		"The value is a certificate, a key or a digest."),
	message.SawPinned: say(
		"The live image names one build."),
	message.SawAhead: say(
		"The live image is a later version than Git's."),
	message.SawAgreement: say(
		"The live value is what Git had before this change."),
	message.SawEdit: say(
		"This change edits the field."),
}
