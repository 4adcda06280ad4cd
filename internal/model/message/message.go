// Package message has the wording of every reason, problem, remedy and note.
// Other packages choose a code and give its evidence, and never read a sentence.
package message

import (
	"cmp"
	"regexp"
	"strings"
	"text/template"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Evidence is the facts behind a code. Each code uses a few. None may hold a Secret's value.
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
	Field, File, Value              string
	Names                           []string
	Count                           int
	// Stale are the managers whose entries a command drops.
	Stale []string
	Rule  api.Rule
	// Detail is quoted from the server, from an error or from an earlier problem.
	Detail string
	// Snippet is text to paste. It may have Placeholders in capitals, read Piped manifests, or go in a resource Unseen by us.
	Snippet                     string
	Placeholders, Piped, Unseen bool
	// Fixable is set when `fix` makes the edit.
	Fixable bool
	// Might is set when the harm is not certain.
	Might bool
	// Audit is set when the deploy follows a switch to server-side apply, and no merge.
	Audit bool
	// Context is the kubeconfig's name for the cluster, if that is known.
	Context string
}

// Who names the owner in a sentence.
func (e Evidence) Who() string { return cmp.Or(e.Owner, escape.Code(e.Manager)) }

// Merge is the word for what sets the deploy off.
func (e Evidence) Merge() string {
	if e.Audit {
		return "switch"
	}
	return "merge"
}

// Address names the object in a kubectl command.
func (e Evidence) Address() string {
	if e.Namespace == "" {
		return escape.Shell(e.Resource + "/" + e.Name)
	}
	return escape.Shell(e.Resource+"/"+e.Name) + " -n " + escape.Shell(e.Namespace)
}

// On names the cluster at the end of a kubectl command.
func (e Evidence) On() string {
	if e.Context == "" {
		return ""
	}
	return " --context " + escape.Shell(e.Context)
}

// article starts the descriptions that take a capital. A name, such as kubectl, keeps its case.
var article = regexp.MustCompile(`^(a |an|the |some )`)

var helpers = template.FuncMap{
	"code": escape.Code, "codes": phrase.Codes, "list": phrase.List, "count": phrase.Count, "shell": escape.Shell, "yaml": escape.YAML,
	"brief":  func(text string) string { return escape.Code(phrase.Shorten(text, 300)) },
	"quoted": func(text string) string { return escape.Code(phrase.Abridge(text, 600)) },
	"indent": func(spaces int, text string) string {
		return strings.ReplaceAll("\n"+text, "\n", "\n"+strings.Repeat(" ", spaces))
	},
	"sentence": func(text string) string { return strings.TrimRight(text, ". \n") + "." },
	"capital": func(text string) string {
		return article.ReplaceAllStringFunc(text, func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	},
}

// Code identifies one thing that can be said. The zero Code says nothing.
type Code struct{ wording *template.Template }

func say(wording string) Code {
	return Code{template.Must(template.New("").Funcs(helpers).Parse(wording))}
}

// Say gives the sentence.
func (c Code) Say(evidence Evidence) string {
	var text strings.Builder
	if c.wording != nil {
		_ = c.wording.Execute(&text, evidence) // a test runs every wording
	}
	return text.String()
}

// String is Say for a code that needs no evidence.
func (c Code) String() string { return c.Say(Evidence{}) }

// Reason is a code with its evidence.
type Reason struct {
	Code     Code
	Evidence Evidence
}

// With gives the code its evidence.
func (c Code) With(evidence Evidence) Reason { return Reason{c, evidence} }

// Reason is With for a code that needs no evidence.
func (c Code) Reason() Reason { return Reason{Code: c} }

// Join gives the reasons as one paragraph.
func Join(reasons ...Reason) string { return strings.Join(Each(reasons...), " ") }

// Each gives the reasons that say something, one by one.
func Each(reasons ...Reason) []string {
	sentences := seq.Map(reasons, func(reason Reason) string { return reason.Code.Say(reason.Evidence) })
	return seq.Where(sentences, func(sentence string) bool { return sentence != "" })
}

// Obstacle is a code for why an object is rejected, skipped or unchecked.
type Obstacle struct {
	status api.Status
	cause  api.Cause
	code   Code
}

var rejected, skipped, unchecked = obstacle(api.StatusRejected), obstacle(api.StatusSkipped), obstacle(api.StatusUnchecked)

func obstacle(status api.Status) func(api.Cause, string) Obstacle {
	return func(cause api.Cause, text string) Obstacle { return Obstacle{status, cause, say(text)} }
}

// With gives the problem that the obstacle is, with this evidence.
func (o Obstacle) With(evidence Evidence) *Problem {
	return &Problem{Status: o.status, Cause: o.cause, Message: o.code.Say(evidence)}
}

// Problem is With for an obstacle that needs no evidence.
func (o Obstacle) Problem() *Problem { return o.With(Evidence{}) }

// Gap is a code for something that a check leaves out.
type Gap struct {
	cause api.OmissionCause
	code  Code
}

func omitted(cause api.OmissionCause, text string) Gap { return Gap{cause, say(text)} }

// With gives the omission, which its caller still has to place.
func (g Gap) With(evidence Evidence) api.Omission {
	return api.Omission{Cause: g.cause, Message: g.code.Say(evidence)}
}

// Action is a code for something that the reader can do.
type Action struct {
	text, snippet Code
	language      string
	// when is empty for an action that is only ever an aside to the plan.
	when api.When
}

func do(text string) Action { return Action{text: say(text)} }
func paste(text, language, snippet string) Action {
	return Action{text: say(text), snippet: say(snippet), language: language}
}

func planned(when api.When) func(Action) Action {
	return func(action Action) Action {
		action.when = when
		return action
	}
}

var (
	beforeMerge, inChange = planned(api.WhenBeforeMerge), planned(api.WhenInThisChange)
	atDeploy, afterDeploy = planned(api.WhenAtDeploy), planned(api.WhenAfterDeploy)
)

// Remedy is an action with its evidence.
type Remedy struct {
	Action   Action
	Evidence Evidence
	// Alternative is set when the remedy can replace those before it, and Aside when one after it is the plan's.
	Alternative, Aside bool
	// When, if set, replaces the action's own.
	When api.When
	// Trial is empty for one that was not tried.
	Trial api.Trial
}

// With gives the action its evidence.
func (a Action) With(evidence Evidence) Remedy { return Remedy{Action: a, Evidence: evidence} }

// Steps words the remedies, for the cluster with that context.
func Steps(context string, remedies ...Remedy) (steps []api.Step) {
	for _, remedy := range remedies {
		action := remedy.Action
		remedy.Evidence.Context = context
		step := api.Step{Text: action.text.Say(remedy.Evidence), Language: action.language, Code: action.snippet.Say(remedy.Evidence)}
		if remedy.Alternative {
			step.Text = "Or " + strings.ToLower(step.Text[:1]) + step.Text[1:]
		} else if !remedy.Aside {
			step.When = cmp.Or(remedy.When, action.when)
		}
		if step.When != "" && step.Language == "sh" {
			step.Trial = api.TrialUntried
		}
		step.Trial = cmp.Or(remedy.Trial, step.Trial)
		steps = append(steps, step)
	}
	return steps
}

// AsText gives the steps as plain text.
func AsText(steps []api.Step) string {
	return strings.Join(seq.Map(steps, func(step api.Step) string { return strings.TrimSpace(step.Text + "\n" + step.Code) }), "\n\n")
}
