package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const earlierGloss = "These were merged earlier and are not yet deployed, or someone has changed them in the cluster."

func changesTitle(result *api.Result) string {
	if len(failuresOf(result)) > 0 {
		return "What changes once the deploy works"
	}
	return "What changes"
}

// earlierTitle is for the changes that are not this change's own.
func (c *changes) earlierTitle() string {
	objects := len(c.updated) + len(c.noisy) + len(subjectsOf(c.added))
	title := "Not from this change: the deploy also changes " + phrase.Count(objects, "object")
	if restarted := c.restarted(); len(restarted) > 0 {
		title += " and restarts " + restarted.briefly("workload")
	}
	return title
}

// briefly names one object, and counts more.
func (s subjects) briefly(noun string) string {
	if titles := s.titles(); len(titles) == 1 {
		return phrase.Codes(titles)
	}
	return phrase.Count(s.count(), noun)
}

var diffStyles = map[byte]string{'+': added, '-': removed, '!': altered}

// changes leaves out the deletions, which the terminal lists with their reasons.
func (w *textWriter) changes() {
	if own := changesOf(w.result, false); !own.isEmpty() {
		w.WriteString("\n")
		w.line(0, bold, "%s", changesTitle(w.result))
		w.overview(own)
		if text := own.noRestart(w.result); text != "" {
			w.line(2, unstyled, "%s", text)
		}
		w.diffs(own)
	}
	if earlier := changesOf(w.result, true); !earlier.isEmpty() {
		w.WriteString("\n")
		w.line(0, bold, "%s", earlier.earlierTitle())
		w.line(2, faint, earlierGloss)
		w.overview(earlier)
		w.diffs(earlier)
	}
}

func (w *textWriter) overview(c changes) {
	for _, r := range c.marks {
		w.line(2, yellow, "LOOK  %s in %s. %s", phrase.UpperFirst(r.markTitle()), r.of, r.message)
	}
	for _, row := range c.versions {
		label := "IMAGE"
		if row.isChart {
			label = "CHART"
		}
		change := fmt.Sprintf("%s → %s", cmp.Or(row.before, "(none)"), cmp.Or(row.after, "(none)"))
		w.line(2, unstyled, "%s  %s  %s  in %s", label, row.name, change, row.of)
	}
	for _, r := range c.restarts {
		w.line(2, unstyled, "RESTARTS  %s. %s", r.of, r.message)
	}
	if len(c.operated) > 0 {
		w.line(2, unstyled, "LIKELY RESTARTS  %s. %s", c.operated, operatorDecides)
	}
	for _, r := range c.stale {
		w.line(2, yellow, "DOES NOT RESTART  %s. %s", r.of, r.message)
	}
	if len(c.hooks) > 0 {
		w.line(2, unstyled, "RUNS  %s during the deploy.", c.hooks)
	}
}

func (w *textWriter) diffs(c changes) {
	for _, group := range c.diffs {
		w.line(2, bold, "%s", strings.ReplaceAll(group.of.String(), "`", ""))
		for _, line := range group.lines() {
			w.line(4, cmp.Or(diffStyles[line[0]], faint), "%s", line)
		}
	}
	for _, of := range seq.Map(c.added, func(each whole) subjects { return each.of }) {
		w.line(2, added, "NEW  %s", strings.ReplaceAll(of.String(), "`", ""))
	}
	if len(c.noise) > 0 {
		w.line(2, faint, "Noise: %s, which `--format json` lists.", noiseTally(c.noise))
	}
}
