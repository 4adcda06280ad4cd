package message

// What was found out about an owner.
var (
	RecordedAs    = say("Kubernetes records the writer as {{code .Manager}}{{with .Value}}, last active on this object at {{.}}{{end}}.")
	SawAutoscaler = say("{{.Autoscaler}} targets this workload.")
	SawController = say("The object belongs to {{code .Controller}}.")
	SawRival      = say("The object bears the marks of {{.Rival}}.")
	SawScript     = say("{{code .Script}} runs that command on this object.")
	SawStatus     = say("It also writes the object's status, as a controller does.")
	SawClaim      = say("It has set the object's `managed-by` label.")
	SawFollowUp   = say("It wrote within seconds of the last deploy.")
	SawDormancy   = say("It last wrote two months or more before the last deploy.")
	SawSiblings   = say("It holds the same field in at least {{count .Count `other object`}} of this deploy.")
)

// What ties a program to a field.
var (
	RunsInside     = say("It is the program of this workload's own container {{code .Name}}.")
	Invited        = say("The manifest addresses it with {{code .Name}}.")
	PointedAt      = say("{{code .Name}} points at this object.")
	OwnMark        = say("The key bears its name.")
	NamedForField  = say("Its name says that it tunes such a field.")
	WritesAsStatus = say("It writes the field together with the object's status.")
	SizesSiblings  = say("It sets the resources of other workloads too.")
)

// What was found out about a value.
var (
	SawPlaceholder = say("Git has a blank, a zero or a placeholder here.")
	SawGenerated   = say("The value is a certificate, a key or a digest.")
	SawPinned      = say("The live image names one build.")
	SawAhead       = say("The live image is a later version than Git's.")
	SawAgreement   = say("The live value is what Git had before this change.")
	SawEdit        = say("This change edits the field.")
)
