package github

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sethvargo/go-githubactions"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// SummaryLimit is just under the size past which the runner discards a job summary whole.
const SummaryLimit = 1_000_000

// maxAnnotations is how many of each level the runner shows for a step.
const maxAnnotations = 10

// Workflow talks to the runner: inputs in; annotations, outputs and the summary out.
type Workflow struct{ action *githubactions.Action }

// NewWorkflow writes its commands to the given stream, which nothing may filter.
func NewWorkflow(getenv func(string) string, commands io.Writer) *Workflow {
	action := githubactions.New(githubactions.WithGetenv(getenv), githubactions.WithWriter(bestEffort{commands}))
	return &Workflow{action}
}

// bestEffort keeps the library from panicking on a closed log.
type bestEffort struct{ io.Writer }

func (w bestEffort) Write(text []byte) (int, error) {
	_, _ = w.Writer.Write(text)
	return len(text), nil
}

// Input is an action input, or empty.
func (w *Workflow) Input(name string) string { return w.action.GetInput(name) }

// Mask hides a credential in the rest of the job's log.
func (w *Workflow) Mask(secret string) {
	if secret != "" {
		w.action.AddMask(secret)
	}
}

// Warn shows a warning on the run's page.
func (w *Workflow) Warn(message string) { w.action.Warningf("%s", escape.Log(message)) }

// Fail shows an error on the run's page.
func (w *Workflow) Fail(message string) { w.action.Errorf("%s", escape.Log(message)) }

// appendTo writes to one of the runner's files, if it has given us one.
// The library's own writers panic instead of failing.
func (w *Workflow) appendTo(variable, text string) error {
	path := w.action.Getenv(variable)
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return cmp.Or(err, file.Close())
}

// assign uses a random delimiter. With the library's constant one, a value could set further outputs.
func assign(name, value string) string {
	if !strings.ContainsAny(value, "\r\n") {
		return name + "=" + value + "\n"
	}
	delimiter := rand.Text()
	return fmt.Sprintf("%s<<%s\n%s\n%s\n", name, delimiter, value, delimiter)
}

// SetOutput sets a step output.
func (w *Workflow) SetOutput(name, value string) error {
	return w.appendTo("GITHUB_OUTPUT", assign(name, value))
}

// SaveState keeps a value for the post step, which reads it as STATE_<name>.
func (w *Workflow) SaveState(name, value string) error {
	return w.appendTo("GITHUB_STATE", assign(name, value))
}

// AddSummary adds markdown to the job's summary.
func (w *Workflow) AddSummary(markdown string) error {
	return w.appendTo("GITHUB_STEP_SUMMARY", markdown)
}

type annotation struct {
	fails          bool
	file           string
	line           int
	title, message string
}

// Annotate marks the findings on their lines. They need no token, so they work on forks too.
func (w *Workflow) Annotate(result *api.Result, diff Diff) {
	shown := map[bool]int{}
	for _, each := range annotationsOf(result) {
		shown[each.fails]++
		if shown[each.fails] > maxAnnotations {
			continue
		}
		properties := map[string]string{"title": escape.Log(escape.Line(phrase.Shorten(each.title, 200)))}
		if filepath.IsLocal(each.file) && !strings.HasPrefix(each.file, "<") {
			properties["file"] = escape.Log(escape.Line(diff.path(each.file)))
			if _, same := diff.headText(each.file); same && each.line > 0 {
				properties["line"] = strconv.Itoa(each.line)
			}
		}
		show := w.action.WithFieldsMap(properties).Warningf
		if each.fails {
			show = w.action.WithFieldsMap(properties).Errorf
		}
		show("%s", escape.Log(escape.Line(phrase.Shorten(each.message, 3000))))
	}
}

func annotationsOf(result *api.Result) []annotation {
	var findings, lesser []annotation
	for _, deletion := range seq.Where(result.Deletions, func(each api.Deletion) bool { return !each.Existing }) {
		for _, hazard := range deletion.Hazards { // no file is named, since the object's file may be gone
			findings = append(findings, annotation{
				fails: hazard.Fails,
				title: deletion.Title() + ": " + string(hazard.Code), message: hazard.Message,
			})
		}
	}
	for _, object := range result.Objects {
		first := len(findings)
		if object.Status == api.StatusRejected && !object.IsOld(object.Existing) {
			findings = append(findings, annotation{
				fails: object.Fails, file: object.File, line: cmp.Or(object.MessageLine, object.Line),
				title: object.Title() + " is rejected", message: object.Message,
			})
		} else if object.Status == api.StatusUnchecked {
			lesser = append(lesser, annotation{
				file: object.File, line: object.Line,
				title: object.Title() + " was not checked", message: object.Message,
			})
		}
		for _, conflict := range object.Conflicts {
			isNewAndUnhandled := conflict.Effect != api.EffectHandled && !object.IsOld(conflict.Existing)
			if isNewAndUnhandled && result.Command == api.CommandCheck {
				message := fmt.Sprintf("%s is owned by %s. %s", conflict.Field, conflict.Manager, conflict.Reason)
				findings = append(findings, annotation{
					fails: object.Fails, file: object.File, line: conflict.Line,
					title: object.Title() + ": " + string(conflict.Decision), message: message,
				})
			}
		}
		for _, hazard := range object.Hazards {
			if !object.IsOld(hazard.Existing) {
				findings = append(findings, annotation{
					fails: hazard.Fails, file: object.File, line: hazard.Line,
					title: object.Title() + ": " + string(hazard.Code), message: hazard.Message,
				})
			}
		}
		for _, change := range object.Changes {
			if change.Type != api.ChangePending {
				message := strings.TrimSpace(fmt.Sprintf("%s %s %s", change.Field, change.Type, change.Manager))
				findings = append(findings, annotation{
					fails: object.Fails, file: object.File, line: change.Line,
					title: object.Title() + " has drifted", message: message,
				})
			}
		}
		for index, each := range findings[first:] {
			at := object.PlaceOf(each.line)
			findings[first+index].file, findings[first+index].line = at.File, at.Line
		}
	}
	for _, omission := range seq.Where(result.LeftOut, func(omission api.Omission) bool { return omission.Fails }) {
		lesser = append(lesser, annotation{
			file: omission.File, line: omission.Line,
			title: omission.Title() + " was not checked", message: omission.Message,
		})
	}
	return slices.Concat(findings, lesser)
}
