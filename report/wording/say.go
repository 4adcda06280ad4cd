// Package wording has every sentence of a report, and turns what a run has found into its Result.
// It is the last stage: no other package makes a sentence of a message.Code, or reads one.
package wording

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"strings"
	"sync"
	"text/template"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// text is how one code is said. Its parts are templates over a view of the evidence.
type text struct {
	sentence func() *template.Template
	// snippet is nil unless there is something to paste, in the language.
	snippet  func() *template.Template
	language string
}

type texts map[message.Code]text

func say(sentence string) text { return text{sentence: parsed(sentence)} }

func paste(sentence, language, snippet string) text {
	return text{sentence: parsed(sentence), snippet: parsed(snippet), language: language}
}

// parsed parses a template on its first use, since a run needs few of the several hundred.
func parsed(source string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(helpers).Parse(source))
	})
}

var catalog = merged(
	argocdTexts, auditTexts, cluesTexts, deletionsTexts, fightsTexts, followingTexts, helmTexts, obstaclesTexts,
	changesTexts, configTexts, deployTexts, projectTexts, readingTexts, reasonsTexts, remediesTexts,
	texts{message.Several: say("{{.Detail}}"), message.Verbatim: say("{{.Detail}}")},
)

func merged(tables ...texts) texts {
	all := texts{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

// article starts the descriptions that take a capital. A name, such as kubectl, keeps its case.
var article = regexp.MustCompile(`^(a |an|the |some )`)

var helpers = template.FuncMap{
	"code": escape.Code, "shell": escape.Shell, "yaml": escape.YAML,
	"codes": phrase.Codes, "list": phrase.List, "count": phrase.Count, "consequence": consequence,
	"brief":  func(text string) string { return escape.Code(phrase.Shorten(text, 300)) },
	"quoted": func(text string) string { return escape.Code(phrase.Abridge(text, 600)) },
	"indent": func(spaces int, text string) string {
		return strings.ReplaceAll("\n"+text, "\n", "\n"+strings.Repeat(" ", spaces))
	},
	"sentence":   func(text string) string { return strings.TrimRight(text, ". \n") + "." },
	"capital":    func(text string) string { return article.ReplaceAllStringFunc(text, phrase.UpperFirst) },
	"upperFirst": phrase.UpperFirst,
	"unquoted":   func(text string) string { return strings.ReplaceAll(text, "`", "") },
}

// view is the evidence as a template reads it.
type view struct {
	message.Evidence
	// Context is the kubeconfig's name for the cluster, if that is known.
	Context string
}

// Detail is the evidence's own, or else its error, or else the reasons that it rests on.
func (v view) Detail() string {
	if v.Err != nil {
		return cmp.Or(v.Evidence.Detail, Explain(v.Err))
	}
	return cmp.Or(v.Evidence.Detail, Join(v.Because...))
}

// Each gives those reasons one by one, and Then the one that follows.
func (v view) Each() []string { return Each(v.Because...) }
func (v view) Then() string   { return Join(v.Evidence.Then...) }

// Value is the value as text.
func (v view) Value() string { return v.Evidence.Value.String() }

// ValueAsJSON quotes a text too.
func (v view) ValueAsJSON() string { return fields.JSON(v.Evidence.Value.Content()) }

// RuleText is the rule as an item of the config file's list.
func (v view) RuleText() string {
	v.Rule.Reason = Join(v.Because...)
	return v.Rule.String()
}

// Who names the owner in a sentence.
func (v view) Who() string { return cmp.Or(v.Owner, escape.Code(v.Manager)) }

// Merge is the word for what sets the deploy off.
func (v view) Merge() string {
	if v.Audit {
		return "switch"
	}
	return "merge"
}

// Address names the object in a kubectl command.
func (v view) Address() string {
	address := escape.Shell(v.Resource + "/" + v.Name)
	if v.Namespace == "" {
		return address
	}
	return address + " -n " + escape.Shell(v.Namespace)
}

// On names the cluster at the end of a kubectl command.
func (v view) On() string {
	if v.Context == "" {
		return ""
	}
	return " --context " + escape.Shell(v.Context)
}

func (v view) fill(wording func() *template.Template) string {
	var filled strings.Builder
	if wording != nil {
		_ = wording().Execute(&filled, v) // a test runs every template
	}
	return filled.String()
}

// Say gives the sentence.
func Say(reason message.Reason) string {
	return view{Evidence: reason.Evidence}.fill(catalog[reason.Code].sentence)
}

// Each gives the reasons that say something, one by one.
func Each(reasons ...message.Reason) []string {
	return seq.Where(seq.Map(reasons, Say), func(sentence string) bool { return sentence != "" })
}

// Join gives the reasons as one paragraph.
func Join(reasons ...message.Reason) string { return strings.Join(Each(reasons...), " ") }

// Explain gives an error's text, with the sentence of any message.Error that it wraps.
func Explain(err error) string {
	if inner, wraps := errors.AsType[*message.Error](err); wraps {
		return strings.Replace(err.Error(), inner.Error(), Say(inner.Reason), 1)
	}
	return err.Error()
}

// Steps words the remedies, for the cluster with that context.
func Steps(context string, remedies ...message.Remedy) []api.Step {
	return seq.Map(remedies, func(remedy message.Remedy) api.Step {
		wording, facts := catalog[remedy.Action.Code], view{remedy.Evidence, context}
		step := api.Step{
			Text: facts.fill(wording.sentence), Language: wording.language, Code: facts.fill(wording.snippet),
			When: remedy.InPlan(), Trial: remedy.Trial,
		}
		if remedy.Alternative {
			step.Text = "Or " + strings.ToLower(step.Text[:1]) + step.Text[1:]
		}
		if step.When != "" && step.Language == "sh" {
			step.Trial = cmp.Or(step.Trial, api.TrialUntried)
		}
		return step
	})
}

// AsText gives the steps as plain text.
func AsText(steps []api.Step) string {
	paragraphs := seq.Map(steps, func(step api.Step) string { return strings.TrimSpace(step.Text + "\n" + step.Code) })
	return strings.Join(paragraphs, "\n\n")
}

// Settle gives the object the problem's status, cause and message.
func Settle(o *api.ObjectResult, problem *message.Problem) {
	o.Status, o.Cause, o.Message = problem.Status, problem.Cause, Say(problem.Reason)
}
