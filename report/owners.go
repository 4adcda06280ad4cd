package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const (
	// A longer value is cut, and a longer line pushes its owners to the right.
	ownedValueWidth, ownerColumn = 70, 56

	ownersLegend = "A field with no owner is a default, or was filled in by the cluster. " +
		"A shared field stays until all its owners drop it."
)

func subjectOf(owned *api.Ownership) string {
	switch {
	case owned.Name != "":
		return escape.Code(api.ObjectResult{Kind: owned.Kind, Namespace: owned.Namespace, Name: owned.Name}.Title())
	case owned.Namespace != "":
		return phrase.Count(owned.Objects, "object") + " in " + escape.Code(owned.Namespace)
	}
	return phrase.Count(owned.Objects, "object") + " in the cluster"
}

func ownersHeadline(result *api.Result) string {
	owned := result.Ownership
	managers := len(seq.Unique(owned.Writers, func(writer api.Writer) string { return writer.Manager }))
	line := fmt.Sprintf("%s: %s", subjectOf(owned), phrase.Count(managers, "manager"))
	if result.Fights != nil {
		line = fightsHeadline(result)
	} else if owned.Untracked > 0 && owned.Name != "" {
		line = subjectOf(owned) + " records no owner, so its first server-side apply meets `before-first-apply`"
	} else if owned.Untracked > 0 {
		line += "; " + phrase.Count(owned.Untracked, "object") + " with no recorded owner"
	}
	if result.Verdict == api.VerdictIncomplete {
		line = "Incomplete: " + line
	}
	clauses := append([]string{line, leftOutClause(result)}, result.Remarks...)
	return strings.Join(seq.Where(clauses, func(clause string) bool { return clause != "" }), "; ")
}

var classWords = map[managedfields.Class]string{
	managedfields.Controller: "keeps writing", managedfields.Person: "a one-off", managedfields.Deployer: "deploys",
}

func howItWrites(writer api.Writer) string {
	switch {
	case writer.Subresource != "":
		return "through " + writer.Subresource
	case writer.Operation == managedfields.Apply:
		return "server-side apply"
	}
	return "update or patch"
}

func writerGrid(owned *api.Ownership) grid {
	g := grid{head: []string{"Manager", "What it is", "Writes by", "Last wrote", "Fields", "Shared"}}
	if owned.Name == "" {
		g.head = slices.Insert(g.head, 4, "Objects")
	}
	for _, writer := range owned.Writers {
		what := cmp.Or(writer.Owner, "not a known manager")
		if habit := classWords[managedfields.Class(writer.OwnerClass)]; habit != "" {
			what += " (" + habit + ")"
		}
		wrote, shared := "not recorded", "–"
		if writer.Age != "" {
			wrote = writer.Age + " ago, " + strings.NewReplacer("T", " ", "Z", " UTC").Replace(writer.Time)
		}
		if writer.Shared > 0 {
			shared = fmt.Sprintf("%d with %s", writer.Shared, phrase.Codes(writer.SharedWith))
		}
		row := []string{
			escape.Code(writer.Manager), what,
			howItWrites(writer), wrote,
			strconv.Itoa(writer.Fields), shared,
		}
		if owned.Name == "" {
			row = slices.Insert(row, 4, phrase.List(kindCounts(writer.Kinds)))
		}
		g.rows = append(g.rows, row)
	}
	return g
}

// beside names a field's owners. The table has the rest.
func beside(owned *api.Ownership, field api.OwnedField) string {
	names := seq.Map(field.Writers, func(index int) string {
		writer := owned.Writers[index]
		name := writer.Manager
		if writer.Owner != "" && !strings.EqualFold(writer.Owner, name) {
			name = writer.Owner + " (" + name + ")"
		}
		if writer.Age != "" && len(field.Writers) == 1 {
			name += ", " + writer.Age + " ago"
		}
		return name
	})
	if len(names) > 1 {
		return "shared: " + strings.Join(names, " and ")
	}
	return strings.Join(names, "")
}

func yamlValue(field api.OwnedField) string {
	text, isText := field.Value.(string)
	switch {
	case field.ValueState != api.ValueKnown:
		return "(hidden)"
	case field.Value == nil:
		return "null"
	case isText:
		return phrase.Shorten(yamlText(text), ownedValueWidth)
	}
	return showValue(field.Value).text
}

// yamlText leaves bare what reads as a text anyway, such as an image.
func yamlText(text string) string {
	bare := strings.NewReplacer(":", "", "@", "").Replace(text)
	if escape.YAML(bare) == bare && !strings.HasSuffix(text, ":") {
		return text
	}
	return escape.YAML(text)
}

// annotated gives the object as YAML, with each value's owners in a comment.
func annotated(owned *api.Ownership) (lines []string) {
	var previous []any
	for _, field := range owned.Fields {
		common := 0
		for common < min(len(previous), len(field.Path)-1) && previous[common] == field.Path[common] {
			common++
		}
		line := strings.Repeat("  ", common)
		for depth, step := range field.Path[common:] {
			key, isKey := step.(string)
			switch {
			case !isKey:
				line += "- "
			case common+depth == len(field.Path)-1:
				line += yamlText(key) + ": "
			default:
				lines, line = append(lines, line+yamlText(key)+":"), strings.Repeat("  ", common+depth+1)
			}
		}
		line, previous = line+yamlValue(field), field.Path
		if owners := beside(owned, field); owners != "" {
			line += strings.Repeat(" ", max(ownerColumn-utf8.RuneCountInString(line), 1)) + "# " + owners
		}
		lines = append(lines, line)
	}
	return lines
}

func absentLines(owned *api.Ownership) []string {
	return seq.Pick(owned.Writers, func(writer api.Writer) (string, bool) {
		owns := escape.Code(writer.Manager) + " also owns " + someOf(writer.Absent)
		return owns + ", unset here or of another API version.", len(writer.Absent) > 0
	})
}

func (w *textWriter) owners() {
	owned := w.result.Ownership
	w.grid("", writerGrid(owned))
	if len(owned.Fields) > 0 {
		w.WriteString("\n")
		for _, line := range annotated(owned) {
			w.line(0, unstyled, "%s", line)
		}
		w.WriteString("\n")
		for _, line := range append(absentLines(owned), ownersLegend) {
			w.line(0, faint, "%s", line)
		}
	}
	for _, fight := range w.result.Fights {
		w.fight(fight)
	}
}

func (w markdownWriter) ownersSections() []section {
	owned, object := w.result.Ownership, section{what: "listings of the object", later: 2}
	if len(owned.Fields) > 0 {
		notes := seq.Map(append(absentLines(owned), ownersLegend), markdown.Prose)
		listing := strings.Join(seq.Map(annotated(owned), escape.Line), "\n")
		object.add("%s\n\n%s\n\n", markdown.Fence("yaml", listing), strings.Join(notes, "\n\n"))
	}
	return []section{
		writerGrid(owned).markdown("managers", "", 0),
		object,
		{what: "fights", blocks: seq.Map(w.result.Fights, fightInMarkdown), later: 1},
		w.listed(folded("reasons for what was left out", "Left out", 5), leftOut(w.result)),
	}
}
