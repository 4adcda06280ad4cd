package api

// When is a step's place in the plan.
type When string

// The places, in order.
const (
	WhenBeforeMerge  When = "before-merge"
	WhenInThisChange When = "in-this-change"
	WhenAtDeploy     When = "at-deploy"
	WhenAfterDeploy  When = "after-deploy"
)

// Trial is how a step was tried. A step that only asks a question has none.
type Trial string

// The trials. A step that fails one is not given, and its conflicts become reviews.
const (
	// TrialSandbox means that its commands and then the deploy really ran, on a copy of the objects.
	TrialSandbox Trial = "sandbox"
	// TrialDryRun means that a dry run of the deploy, as the step leaves it, kept the live values.
	TrialDryRun  Trial = "dry-run"
	TrialUntried Trial = "untried"
)

// PlanStep is one thing to do, for all the objects that need it.
type PlanStep struct {
	When When   `json:"when"`
	Text string `json:"text"`
	// Command runs under sh, and has one command on each line. It may be empty.
	Command string `json:"command"`
	// Code is text to put in a file, in a Language such as diff or yaml.
	Language string `json:"language,omitempty"`
	Code     string `json:"code,omitempty"`
	Trial    Trial  `json:"trial,omitempty"`
	// Existing is set when the step is for findings that the base has too.
	Existing bool `json:"existing,omitempty"`
	// Namespace is set in an audit, which has a plan for each. It is empty for the cluster scope.
	Namespace string `json:"namespace,omitempty"`
}

// Blocker is a field that an object's refusal is about: one that cannot change,
// or a live one that clashes with the manifest.
type Blocker struct {
	Field string `json:"field"`
	// Manager and Owner are empty if nobody else holds it, as with a default.
	Manager string `json:"manager,omitempty"`
	Owner   string `json:"owner,omitempty"`
}

// Rewrite puts a text in the place of a run of bytes in a file, which it counts as an Edit does.
type Rewrite struct {
	File   string `json:"file"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
	Text   string `json:"text"`
}
