package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// CommentLimit is a size in bytes that every GitHub comment and issue can hold.
const CommentLimit = 65_000

// MarkdownOptions configure Markdown.
type MarkdownOptions struct {
	// FileURL is what a file's path is appended to for a link, such as https://github.com/o/r/blob/SHA/.
	// Empty gives no links.
	FileURL string
	// MaxBytes bounds the report. Zero means CommentLimit, and a negative number no limit.
	MaxBytes int
	// FullReport says where the rest is when blocks are dropped.
	FullReport string
	// Resolved marks a clean result as the end of earlier findings.
	Resolved bool
	// FindingsOnly leaves out what the deploy changes, but for its deletions.
	FindingsOnly bool
}

// roomForDropNote holds the longest note about what was left out.
const roomForDropNote = 700

type markdownWriter struct {
	MarkdownOptions
	result *api.Result
	plan   wording.Plan
	// changes are this change's own.
	changes changes
	// labels tell the result's files apart, and places its targets.
	labels, places map[string]string
}

// Markdown writes the result as a GitHub comment. If it is too long, the least important blocks go, and it says which.
func Markdown(output io.Writer, result *api.Result, options MarkdownOptions) error {
	w := markdownWriter{
		MarkdownOptions: options, result: result, plan: wording.ShownPlanOf(result),
		changes: changesOf(result, false), labels: labelsOf(result), places: placesIn(result),
	}
	top := w.firstLine()
	body, dropped := fit(w.sections(), w.limit()-len(top)-roomForDropNote-len(options.FullReport))
	if len(dropped) > 0 {
		body += w.dropNote(dropped)
	}
	_, err := io.WriteString(output, strings.TrimRight(top+body, "\n")+"\n")
	return err
}

func (w markdownWriter) limit() int {
	if w.MaxBytes < 0 {
		return math.MaxInt
	}
	return cmp.Or(w.MaxBytes, CommentLimit)
}

func (w markdownWriter) dropNote(dropped []string) string {
	what := strings.Join(dropped, ", ")
	return fmt.Sprintf("> [!NOTE]\n> Left out to fit the size limit: %s. %s\n", what, w.whereTheRestIs())
}

func (w markdownWriter) whereTheRestIs() string {
	return markdown.Prose(cmp.Or(w.FullReport, "`--format json` gives the full report."))
}

func (w markdownWriter) firstLine() string {
	headline, word, icon := Headline(w.result), verdict.WordOf(w.result), "⚠️"
	switch {
	case word == verdict.Failed:
		icon = "❌"
	case w.result.Ownership != nil && w.result.Fights == nil && w.result.Verdict == api.VerdictPass:
		// A listing of owners judges nothing, so it gets no icon.
		return heading(markdown.Prose(headline))
	case word.IsGreen():
		icon = "✅"
	}
	if w.Resolved && word.IsGreen() {
		headline = strings.Replace(headline, string(word), "Resolved", 1)
	}
	return fmt.Sprintf("### %s %s\n\n", icon, markdown.Prose(phrase.Shorten(headline, 1000)))
}

// sections are the findings, the changes and the plan, and then all that is folded away.
func (w markdownWriter) sections() []section {
	remarks := folded("notes", "Notes", 5)
	if len(w.result.Objects) == 0 { // they say why
		remarks = section{what: remarks.what, foot: "\n", few: 10, first: 1, later: 5}
	}
	for _, note := range notes(w.result) {
		remarks.add("- %s\n", markdown.Prose(note))
	}
	scope := section{what: "lines on what was checked", few: 5, first: 2, later: 9}
	for _, line := range scopes(w.result) {
		scope.add("<sub>%s</sub><br>\n", markdown.Prose(line))
	}
	scope.foot = "\n"
	if w.result.Audit != nil {
		return append(w.auditSections(), w.acceptance(), remarks, scope)
	} else if w.result.Ownership != nil {
		return append(w.ownersSections(), remarks)
	}
	drift, pending := w.driftTables()
	findings := w.findingSections()
	return slices.Concat(
		[]section{drift},
		findings,
		w.changeSections(len(findings[0].blocks) > 0),
		w.planned(),
		[]section{w.acceptance()},
		w.earlierSections(),
		w.details(),
		[]section{pending},
		w.background(),
		[]section{remarks, scope},
	)
}

func (s *section) add(format string, arguments ...any) {
	s.blocks = append(s.blocks, fmt.Sprintf(format, arguments...))
}

func heading(title string) string { return "#### " + title + "\n\n" }

func folded(what, summary string, rank int) section {
	head := "<details><summary>" + summary + "</summary>\n\n"
	return section{what: what, head: head, foot: "\n</details>\n\n", later: rank}
}

// labelsOf names each file by its folder and its name, and by as many more folders as tell it from the others.
func labelsOf(result *api.Result) map[string]string {
	files := seq.Set(seq.Flat(result.Objects, func(object api.ObjectResult) []string {
		return []string{object.File, object.PlaceOf(0).File}
	}))
	labels := map[string]string{}
	for length := 2; len(files) > 0; length++ {
		end := func(file string) string {
			names := strings.Split(file, "/")
			return strings.Join(names[max(len(names)-length, 0):], "/")
		}
		files = seq.Flat(seq.Group(files, end), func(alike []string) []string {
			if len(alike) > 1 {
				return alike
			}
			labels[alike[0]] = end(alike[0])
			return nil
		})
	}
	return labels
}

// link names the object and its file, and leads to its line where there is somewhere to lead.
func (w markdownWriter) link(object api.ObjectResult, line int) string {
	at := object.PlaceOf(line)
	object.File, line = at.File, at.Line
	file := markdown.Code(phrase.Abridge(place(w.labels[object.File], line), 200))
	if w.FileURL != "" && filepath.IsLocal(object.File) && !strings.HasPrefix(object.File, "<") {
		escaped := (&url.URL{Path: object.File}).EscapedPath()
		address := w.FileURL + strings.NewReplacer("(", "%28", ")", "%29", "&", "%26").Replace(escaped)
		if line > 0 {
			address += fmt.Sprintf("#L%d", line)
		}
		file = "[" + file + "](" + address + ")"
	}
	switch {
	case object.Kind == "":
		return w.in(object.Target) + file
	case object.File == "":
		return w.named(object.Target, object.Title())
	}
	return w.named(object.Target, object.Title()) + " <sub>" + file + "</sub>"
}

func (w markdownWriter) named(target, title string) string {
	return w.in(target) + markdown.Code(phrase.Shorten(title, 200))
}

func (w markdownWriter) in(target string) string {
	if w.places[target] == "" {
		return ""
	}
	return markdown.Code(w.places[target]) + " "
}

// placesIn gives what to call each target, where there are several.
// Among the units of one root and one cluster, an object's own name says enough.
func placesIn(result *api.Result) map[string]string {
	type home struct{ root, cluster string }
	homes := seq.Unique(result.Targets, func(target api.Target) home {
		return home{target.Root, cmp.Or(target.Unit, &api.Unit{}).Cluster}
	})
	places := map[string]string{}
	for _, target := range result.Targets {
		switch {
		case result.Command == api.CommandAudit, target.Unit == nil && len(result.Targets) > 1:
			places[target.Name] = target.Name
		case target.Unit != nil && len(homes) > 1:
			places[target.Name] = cmp.Or(target.Unit.Cluster, target.Root)
		}
	}
	return places
}
