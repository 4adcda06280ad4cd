package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file writes changed fields as lines that start with "+", "-", "!" or a space, as a diff's do.

const (
	diffValueWidth = 160
	// contextLines stand before and after the changed lines of a long text.
	contextLines = 2
)

// objectDiff is some of one object's changed fields.
type objectDiff struct {
	subject
	diff []api.FieldDiff
}

// diffGroup is the changes that some objects have in common.
type diffGroup struct {
	of   subjects
	diff []api.FieldDiff
}

var containerName = regexp.MustCompile(`(?i)(containers\[)name="[^"]*"]`)

// groupDiffs lists each change once, under all the objects that have it. The names of their containers may differ.
func groupDiffs(objects []objectDiff) []diffGroup {
	type occurrence struct {
		subject
		api.FieldDiff
	}
	all := seq.Flat(objects, func(object objectDiff) []occurrence {
		return seq.Map(withoutKeys(object.diff), func(each api.FieldDiff) occurrence {
			return occurrence{object.subject, each}
		})
	})
	anyContainer := func(field string) string { return containerName.ReplaceAllString(field, "$1*]") }
	alike := seq.Group(all, func(each occurrence) string {
		return fields.JSON([]any{anyContainer(each.Field), each.Type, each.Before, each.After})
	})
	rows := seq.Flat(alike, func(same []occurrence) []diffGroup {
		of := seq.Unique(seq.Map(same, func(each occurrence) subject { return each.subject }), func(s subject) subject {
			return s
		})
		// Within one object, or a few, a reader wants to know which container it is.
		if byField := seq.Group(same, func(each occurrence) string { return each.Field }); len(byField) > 1 {
			if len(of) < len(same) || len(byField) < phrase.LongestList {
				return seq.Map(byField, func(exact []occurrence) diffGroup {
					of := seq.Map(exact, func(each occurrence) subject { return each.subject })
					return diffGroup{of, []api.FieldDiff{exact[0].FieldDiff}}
				})
			}
			same[0].Field = anyContainer(same[0].Field)
		}
		return []diffGroup{{of, []api.FieldDiff{same[0].FieldDiff}}}
	})
	byObjects := seq.Group(rows, func(row diffGroup) string { return fmt.Sprintf("%q", []subject(row.of)) })
	return seq.Map(byObjects, func(same []diffGroup) diffGroup {
		return diffGroup{same[0].of, seq.Flat(same, func(row diffGroup) []api.FieldDiff { return row.diff })}
	})
}

var itemAndField = regexp.MustCompile(`^(.*\[([^\[]*=[^\[]*)])\.(\w+)$`)

// withoutKeys drops a line such as `env[name="A"].name`, where another line shows that the item comes or goes.
func withoutKeys(diff []api.FieldDiff) []api.FieldDiff {
	itemOf := func(each api.FieldDiff) string {
		match := itemAndField.FindStringSubmatch(each.Field)
		if match == nil || !strings.Contains(","+match[2], ","+match[3]+"=") {
			return ""
		}
		return match[1]
	}
	others := seq.Where(diff, func(each api.FieldDiff) bool { return itemOf(each) == "" })
	return seq.Where(diff, func(each api.FieldDiff) bool {
		item := itemOf(each)
		isInItem := func(other api.FieldDiff) bool { return strings.HasPrefix(other.Field, item) }
		return item == "" || !slices.ContainsFunc(others, isInItem)
	})
}

// withoutImages drops the changes that the table of images has.
func withoutImages(objects []objectDiff, images []api.Image) []objectDiff {
	inTable := map[[3]string]bool{}
	for _, image := range images {
		inTable[[3]string{image.Title(), image.Before, image.After}] = true
	}
	return seq.Map(objects, func(object objectDiff) objectDiff {
		return objectDiff{object.subject, seq.Where(object.diff, func(each api.FieldDiff) bool {
			before, _ := each.Before.(string)
			after, _ := each.After.(string)
			return each.Type != api.DiffChanged || !inTable[[3]string{object.title, before, after}]
		})}
	})
}

var (
	podSpecPrefix = regexp.MustCompile(`^\.spec\.(jobTemplate\.spec\.)?template\.spec\.|^\.`)
	namedItem     = regexp.MustCompile(`\[name="([\w.-]+)"]`)
)

// shortField is a field as people say it: `containers[app].image`.
func shortField(field string) string {
	return phrase.Abridge(namedItem.ReplaceAllString(podSpecPrefix.ReplaceAllString(field, ""), "[$1]"), 300)
}

func (g diffGroup) lines() []string { return seq.Flat(g.diff, linesOf) }

func linesOf(d api.FieldDiff) []string {
	field := escape.Line(shortField(d.Field))
	signs := map[api.DiffType]string{api.DiffAdded: "+ ", api.DiffRemoved: "- "}
	switch {
	case d.Hidden && signs[d.Type] != "":
		return []string{signs[d.Type] + field + ": " + redact.Mark}
	case d.Hidden:
		return []string{"! " + field + ": changes " + redact.Mark}
	case d.Type == api.DiffReordered:
		field += " (the order changes)"
	}
	before, isBeforeLong := asLines(d.Before)
	after, isAfterLong := asLines(d.After)
	if isBeforeLong || isAfterLong {
		return append([]string{cmp.Or(signs[d.Type], "  ") + field + ":"}, hunks(before, after)...)
	}

	former, later := showValues(api.Values{Live: d.Before, Proposed: d.After}, false, diffValueWidth)
	if former == later { // as with the number 1 and the text "1"
		former.text, later.text = fields.JSON(d.Before), fields.JSON(d.After)
	}
	var lines []string
	if d.Type != api.DiffAdded {
		lines = append(lines, "- "+field+": "+former.text)
	}
	if d.Type != api.DiffRemoved {
		lines = append(lines, "+ "+field+": "+later.text)
	}
	return lines
}

// asLines gives a text's lines, or a list's items. isLong is set if the value does not read well on one line.
func asLines(value any) (lines []string, isLong bool) {
	switch value := value.(type) {
	case nil:
		return nil, false
	case string:
		return slices.Collect(strings.Lines(value)), redact.IsLong(value)
	case []any:
		item := func(item any) string { return "- " + showValue(item).text }
		return seq.Map(value, item), len(fields.JSON(value)) > 50
	}
	return []string{showValue(value).text}, false
}

// hunks are the lines that differ, each run with the lines around it.
func hunks(before, after []string) (lines []string) {
	add := func(sign string, run []string) {
		for _, line := range run {
			lines = append(lines, sign+"   "+phrase.Abridge(withoutEnd(line), 2*diffValueWidth))
		}
	}
	runs, shown := lcs.DiffLines(before, after), 0
	for index, run := range runs {
		start := max(shown, run.Start-contextLines)
		if start > shown {
			add(" ", []string{"…"})
		}
		add(" ", before[start:run.Start])
		gone, added := before[run.Start:run.End], after[run.ReplStart:run.ReplEnd]
		if slices.Equal(seq.Map(gone, withoutEnd), seq.Map(added, withoutEnd)) {
			gone, added = seq.Map(gone, withVisibleEnd), seq.Map(added, withVisibleEnd)
		}
		add("-", gone)
		add("+", added)

		shown = min(run.End+contextLines, len(before))
		if index+1 < len(runs) {
			shown = min(shown, runs[index+1].Start)
		}
		add(" ", before[run.End:shown])
	}
	return lines
}

func withoutEnd(line string) string { return strings.TrimRight(line, "\r\n") }

// withVisibleEnd is for lines that differ only in how they end.
var withVisibleEnd = strings.NewReplacer("\r", `\r`, "\n", `\n`).Replace

// noiseTally gives "96 version labels and 2 checksums on 48 objects".
func noiseTally(groups []diffGroup) string {
	counts := map[api.NoiseClass]int{}
	for _, group := range groups {
		for _, each := range group.diff {
			counts[each.NoiseClass] += len(group.of)
		}
	}
	var parts counted
	parts.add(counts[api.NoiseVersionLabel], "version label", "version labels")
	parts.add(counts[api.NoiseChecksum], "checksum", "checksums")
	parts.add(counts[api.NoiseDescription], "CRD description", "CRD descriptions")
	parts.add(counts[api.NoiseRule], "field that a rule folds", "fields that a rule folds")
	objects := subjects(seq.Flat(groups, func(group diffGroup) []subject { return group.of }))
	return phrase.List(parts) + " on " + phrase.Count(objects.count(), "object")
}
