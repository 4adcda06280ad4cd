package report

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// These are what a reader takes in at a glance. The rest is folded.
const (
	shownRemarks   = 8
	shownVersions  = 12
	shownWholes    = 10
	shownDiffLines = 50
	// shownOfOneDiff keeps one long diff from taking all the room.
	shownOfOneDiff = 30
	// mostBodies bounds the work on a comment, which could not hold more.
	mostBodies = 200
)

// changeSections are what this change does. Only its deletions are given with FindingsOnly.
// They need a heading only below findings.
func (w markdownWriter) changeSections(followsFindings bool) (sections []section) {
	c := w.changes
	if w.FindingsOnly {
		c = changes{deleted: c.deleted}
	}
	if c.isEmpty() {
		return nil
	}
	sections = w.overview(c)
	if text := c.noRestart(w.result); text != "" && !w.FindingsOnly {
		sections = append(sections, paragraph("notes on restarts", markdown.Prose(text)))
	}
	sections = append(sections, w.diffSections(c.diffs)...)
	sections = append(sections, w.wholeSections("new", "➕ New", c.added)...)
	sections = append(sections, w.wholeSections("deleted", "🗑️ Deleted", c.deleted)...)

	noise := folded("groups of noise", "", 10)
	if len(c.noise) > 0 {
		noise = folded(noise.what, "Noise: "+noiseTally(c.noise), 10)
		noise.blocks, noise.few, noise.first = seq.Map(c.noise, w.wholeDiff), 1, 3
	}
	sections = append(sections, noise)
	// The findings may have shown every field that changes.
	if followsFindings && slices.ContainsFunc(sections, func(s section) bool { return len(s.blocks) > 0 }) {
		return slices.Insert(sections, 0, paragraph("headings", "#### "+changesTitle(w.result)))
	}
	return sections
}

func paragraph(what, text string) section {
	return section{what: what, blocks: []string{text + "\n\n"}, few: 1, first: 1}
}

// overview is the marks, the table of versions and the restarts.
func (w markdownWriter) overview(c changes) []section {
	marks := seq.Map(c.marks, func(r remark) string {
		return fmt.Sprintf("- 🔎 **Review %s:** %s. %s\n", r.markTitle(), prose(r.of), markdown.Prose(r.message))
	})
	restarts := seq.Map(c.restarts, func(r remark) string {
		return fmt.Sprintf("- 🔄 **Restarts** %s. %s\n", prose(r.of), markdown.Prose(r.message))
	})
	if len(c.operated) > 0 {
		restarts = append(restarts, fmt.Sprintf("- 🔄 **Likely restarts** %s. %s\n", prose(c.operated), operatorDecides))
	}
	for _, r := range c.stale {
		line := fmt.Sprintf("- 💤 **Does not restart** %s. %s\n", prose(r.of), markdown.Prose(r.message))
		restarts = append(restarts, line)
	}
	if len(c.hooks) > 0 {
		restarts = append(restarts, fmt.Sprintf("- ▶️ **Runs** %s during the deploy.\n", prose(c.hooks)))
	}
	head := markdown.Row("Image or chart", "Before", "After", "In") + "|---|---|---|---|\n"
	return seq.Flat([][]section{
		firstFew("mark", "", marks, shownRemarks),
		firstFew("version", head, seq.Map(c.versions, versionRow), shownVersions),
		firstFew("note on restarts", "", restarts, shownRemarks),
	}, func(sections []section) []section { return sections })
}

func prose(of subjects) string { return markdown.Prose(of.String()) }

// firstFew shows some of the blocks, and folds the rest.
func firstFew(noun, head string, blocks []string, few int) []section {
	few = min(few, len(blocks))
	plural := strings.TrimPrefix(phrase.Count(2, noun), "2 ")
	top := section{what: plural, head: head, foot: "\n", blocks: blocks[:few], few: few, first: 2}
	rest := folded("further "+plural, fmt.Sprintf("%d more", len(blocks)-few), 5)
	rest.head, rest.blocks = rest.head+head, blocks[few:]
	return []section{top, rest}
}

func versionRow(row version) string {
	cell := func(text string) string {
		if text == "" {
			return "–"
		}
		return markdown.Code(phrase.Abridge(text, 200))
	}
	name := cell(row.name)
	if row.isChart {
		name = "chart " + name
	}
	return markdown.Row(name, cell(row.before), cell(row.after), prose(row.of))
}

// diffSections show the first lines of the first groups. The fold has the other groups, and the rest of a long one.
func (w markdownWriter) diffSections(groups []diffGroup) []section {
	top := section{what: "diffs", few: len(groups), first: 3}
	var rest []string
	room, foldedLines := shownDiffLines, 0
	for _, group := range groups {
		lines, title := group.lines(), prose(group.of)
		shown := 0
		if len(lines) <= min(room, shownOfOneDiff) || room >= shownOfOneDiff {
			shown = min(len(lines), shownOfOneDiff)
			room -= shown + 2 // its title takes room too
			if shown < len(lines) {
				title += fmt.Sprintf(", the first %d of %d lines", shown, len(lines))
			}
			top.add("%s", diffBlock(title, lines[:shown]))
			title = prose(group.of) + ", continued"
		}
		if shown < len(lines) {
			rest, foldedLines = append(rest, diffBlock(title, w.cut(lines[shown:]))), foldedLines+len(lines)-shown
		}
	}
	further := folded("further diffs", phrase.Count(foldedLines, "more line")+" of diff", 6)
	further.blocks = rest
	return []section{top, further}
}

func diffBlock(title string, lines []string) string {
	return title + "\n" + markdown.Fence("diff", strings.Join(lines, "\n")) + "\n\n"
}

func (w markdownWriter) wholeDiff(group diffGroup) string {
	return diffBlock(prose(group.of), w.cut(group.lines()))
}

// cut keeps one block from being too large to fit at all.
func (w markdownWriter) cut(lines []string) []string {
	size := 0
	for index, line := range lines {
		if size += len(line); size > w.limit()/8 {
			note := fmt.Sprintf("… and %s, which the full report has", phrase.Count(len(lines)-index, "more line"))
			return append(lines[:index:index], note)
		}
	}
	return lines
}

// wholeSections give a new or a deleted object one line, which opens on its manifest.
// Where the size is limited, the manifests are the first to go.
func (w markdownWriter) wholeSections(what, label string, wholes []whole) []section {
	few := min(len(wholes), shownWholes)
	top := section{what: what + " objects", foot: "\n", few: few, first: 2}
	rest := folded("further "+what+" objects", fmt.Sprintf("%s: %d more", label, len(wholes)-few), 7)
	room := w.limit() / 4
	for index, each := range wholes {
		var content string
		if each.note != "" {
			content = markdown.Prose(each.note) + "\n\n"
		}
		if each.body != nil && (w.MaxBytes < 0 || index < mostBodies) {
			manifest, _ := yaml.Marshal(each.body) // it was JSON before
			lines := w.cut(strings.Split(strings.TrimSpace(string(manifest)), "\n"))
			body := markdown.Fence("yaml", strings.Join(lines, "\n"))
			if room -= len(body); room >= 0 {
				content += body + "\n\n"
			}
		}
		if !strings.HasSuffix(content, "`\n\n") && each.body != nil {
			content += w.whereTheRestIs() + "\n\n"
		}
		list := &top
		if index >= few {
			list = &rest
		}
		title := label + ": " + markdown.HTML(each.of.String())
		list.add("<details><summary>%s</summary>\n\n%s</details>\n", title, content)
	}
	return []section{top, rest}
}

// earlierSections are what the deploy does besides this change.
func (w markdownWriter) earlierSections() []section {
	c := changesOf(w.result, true)
	if w.FindingsOnly || c.isEmpty() {
		return nil
	}
	earlier := folded("changes that are not from this change", markdown.HTML(c.earlierTitle()), 8)
	earlier.head += earlierGloss + "\n\n"
	earlier.few, earlier.first = 1, 3
	overview, _ := fit(w.overview(c), w.limit()/8)
	if overview != "" {
		earlier.add("%s", overview)
	}
	earlier.blocks = append(earlier.blocks, seq.Map(append(c.diffs, c.noise...), w.wholeDiff)...)
	for _, each := range c.added {
		earlier.add("New: %s\n\n", prose(each.of))
	}
	return []section{earlier}
}
