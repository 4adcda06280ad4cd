package report

import (
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// These widths keep a row within a comment, where a wider table would scroll.
const (
	tableValueWidth = 28
	tableFieldWidth = 40
)

// fieldCell goes under the object's name. It drops the pod template's prefix, and breaks a long path after a list item.
func fieldCell(field string) string {
	field = strings.TrimPrefix(phrase.Shorten(field, 300), ".spec.template.spec.")
	var cell, line string
	for _, part := range strings.SplitAfter(field, "].") {
		if line != "" && len(line)+len(part) > tableFieldWidth {
			cell, line = cell+"<br>"+markdown.Code(line), ""
		}
		line += part
	}
	return cell + "<br>" + markdown.Code(line)
}

func valueCell(values api.Values, ownershipOnly bool) string {
	shownLive, shownProposed := showValues(values, ownershipOnly, tableValueWidth)
	if len(shownLive.text)+len(shownProposed.text) > tableValueWidth {
		return shownLive.markdown() + "<br>→&nbsp;" + shownProposed.markdown()
	}
	return shownLive.markdown() + " → " + shownProposed.markdown()
}

func ownerCell(owner, manager, detail string) string {
	name := markdown.Code(manager)
	detail = markdown.Prose(strings.NewReplacer("T", " ", "Z", " UTC").Replace(detail))
	if owner != "" && owner != manager {
		name, detail = markdown.Prose(owner), strings.TrimSpace(name+" "+detail)
	}
	if detail == "" {
		return name
	}
	return name + "<br><sub>" + detail + "</sub>"
}

func (w markdownWriter) driftTables() (drift, pending section) {
	head := markdown.Row("Object and field", "Changed by", "Live → in Git", "Next deploy") + "|---|---|---|---|\n"
	drift = section{what: "drift rows", head: head, foot: "\n", few: 100, first: 1, later: 6}
	pending = folded("pending rows", "Merged but not yet deployed", 8)
	pending.head += head
	for _, object := range failingFirst(w.result) {
		for _, change := range object.Changes {
			if change.Type == api.ChangePending {
				pending.add("%s", w.changeRow(object, change))
			} else {
				drift.add("%s", w.changeRow(object, change))
			}
		}
	}
	return drift, pending
}

func (w markdownWriter) changeRow(object api.ObjectResult, change api.Change) string {
	field, who, values := fieldCell(change.Field), "_"+describeChange(change)+"_", valueCell(change.Values, false)
	if change.Type == api.ChangeMissing {
		field, who, values = "", "_unknown_", "**missing**"
	} else if change.Manager != "" {
		who = ownerCell(change.Owner, change.Manager, change.Time)
	}
	next := describeNextDeploy(change)
	if change.NextDeploy == api.DeployFails {
		next = "**" + next + "**"
	}
	if change.Trend != "" {
		next += "<br><sub>" + markdown.Prose(describeTrend(change)) + "</sub>"
	}
	return markdown.Row(w.link(object, change.Line)+field, who, values, next)
}
