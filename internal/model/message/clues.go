package message

// What was found out about an owner.
const (
	RecordedAs    Code = "RecordedAs"
	SawAutoscaler Code = "SawAutoscaler"
	SawController Code = "SawController"
	SawRival      Code = "SawRival"
	SawScript     Code = "SawScript"
	SawStatus     Code = "SawStatus"
	SawClaim      Code = "SawClaim"
	SawFollowUp   Code = "SawFollowUp"
	SawDormancy   Code = "SawDormancy"
	SawSiblings   Code = "SawSiblings"
)

// What ties a program to a field.
const (
	RunsInside     Code = "RunsInside"
	Invited        Code = "Invited"
	PointedAt      Code = "PointedAt"
	OwnMark        Code = "OwnMark"
	NamedForField  Code = "NamedForField"
	WritesAsStatus Code = "WritesAsStatus"
	SizesSiblings  Code = "SizesSiblings"
)

// What was found out about a value.
const (
	SawPlaceholder Code = "SawPlaceholder"
	SawGenerated   Code = "SawGenerated"
	SawPinned      Code = "SawPinned"
	SawAhead       Code = "SawAhead"
	SawAgreement   Code = "SawAgreement"
	SawEdit        Code = "SawEdit"
)
