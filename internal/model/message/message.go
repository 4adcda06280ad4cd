// Package message has a code for each thing that a report can say, and the evidence that goes with a code.
// It has no sentence: package report/wording has those, under the same names.
package message

import (
	"fmt"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Code identifies one thing that can be said. The empty Code says nothing.
type Code string

// The codes that only pass on other text.
const (
	// Several stands for the reasons in Because, one after another.
	Several Code = "Several"
	// Verbatim stands for a sentence in Detail that was worded elsewhere, as in a snapshot.
	Verbatim Code = "Verbatim"
)

// Evidence is the facts behind a code. Each code uses a few.
// Its texts are names. A value of an object, or text that may quote one, goes in Value.
type Evidence struct {
	// Deployer is a tool's title, Manager a field manager's name, and Owner who stands behind that name.
	Deployer, Manager, Owner string
	// These are tied to the object: its controlling owner, its autoscaler, and another tool that deploys it.
	Controller, Autoscaler, Rival string
	// Script is a job that writes to it.
	Script string
	// Delegate is the controller that the manifest asks to fill a field, by Annotation or else by an aggregationRule.
	Delegate, Annotation string

	Kind, Resource, Namespace, Name string
	Field, File                     string
	// Other is a second name: a version, a time, a uid or a deployer's option.
	Other string
	Names []string
	Count int
	Value redact.Value
	// Stale are the managers whose entries a command drops.
	Stale []string
	Rule  api.Rule
	// Detail is a further name, or a few words from a library. Err is the Go error behind the reason.
	Detail string
	Err    error
	// Because are the reasons that this one rests on, and Then is one that follows from it.
	Because, Then []Reason
	// Snippet is text to paste. It may have Placeholders in capitals, read Piped manifests,
	// or go in a resource that is Unseen by us.
	Snippet                     string
	Placeholders, Piped, Unseen bool
	// Fixable is set when `fix` makes the edit.
	Fixable bool
	// Might is set when the harm is not certain.
	Might bool
	// Audit is set when the deploy follows a switch to server-side apply, and no merge.
	Audit bool
}

// Reason is a code with its evidence.
type Reason struct {
	Code     Code
	Evidence Evidence
}

// With gives the code its evidence.
func (c Code) With(evidence Evidence) Reason { return Reason{c, evidence} }

// Reason is With for a code that needs no evidence.
func (c Code) Reason() Reason { return Reason{Code: c} }

// Given keeps the reasons that say something.
func Given(reasons ...Reason) []Reason {
	return seq.Where(reasons, func(reason Reason) bool { return reason.Code != "" })
}

// All gives the reasons as one, or nil if none says anything.
func All(reasons ...Reason) *Reason {
	reasons = Given(reasons...)
	if len(reasons) == 0 {
		return nil
	}
	return new(Several.With(Evidence{Because: reasons}))
}

// Identity is equal for two reasons with the same code and the same evidence.
func (r Reason) Identity() string { return fmt.Sprintf("%v", r) }
