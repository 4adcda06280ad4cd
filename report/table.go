package report

import (
	"strings"

	md "github.com/ssa-preflight/ssa-preflight/internal/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// These widths keep a row within a comment, where a wider table would scroll.
const (
	tableValueWidth = 28
	tableFieldWidth = 40
)

// fieldCell goes under the object's name. It drops the pod template's prefix, and breaks a long path after a list item.
func fieldCell(field string) string {
	field = strings.TrimPrefix(plain.Shorten(field, 300), ".spec.template.spec.")
	var cell, line string
	for _, part := range strings.SplitAfter(field, "].") {
		if line != "" && len(line)+len(part) > tableFieldWidth {
			cell, line = cell+"<br>"+md.Code(line), ""
		}
		line += part
	}
	return cell + "<br>" + md.Code(line)
}

func valueCell(values api.Values, ownershipOnly bool) string {
	cell := func(value shown) string {
		if value.literal {
			return md.Code(value.text)
		}
		return "_" + value.text + "_"
	}
	shownLive, shownProposed := showValues(values, ownershipOnly, tableValueWidth)
	if len(shownLive.text)+len(shownProposed.text) > tableValueWidth {
		return cell(shownLive) + "<br>→&nbsp;" + cell(shownProposed)
	}
	return cell(shownLive) + " → " + cell(shownProposed)
}

func ownerCell(owner, manager, detail string) string {
	name := md.Code(manager)
	detail = md.Prose(strings.NewReplacer("T", " ", "Z", " UTC").Replace(detail))
	if owner != "" && owner != manager {
		name, detail = md.Prose(owner), strings.TrimSpace(name+" "+detail)
	}
	if detail == "" {
		return name
	}
	return name + "<br><sub>" + detail + "</sub>"
}

func (w markdownWriter) conflictRow(object api.ObjectResult, conflict api.Conflict) string {
	decision := "**" + string(conflict.Decision) + "**"
	if conflict.ApprovedUntil != "" {
		decision += "<br><sub>approved</sub>"
	} else if conflict.Effect == api.EffectOverwrites {
		decision += "<br><sub>overwrites</sub>"
	}
	date, _, _ := strings.Cut(conflict.Time, "T")
	return md.Row(w.link(object, conflict.Line)+fieldCell(conflict.Field), ownerCell(conflict.Owner, conflict.Manager, date), valueCell(conflict.Values, conflict.OwnershipOnly), decision)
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
		next += "<br><sub>" + md.Prose(describeTrend(change)) + "</sub>"
	}
	return md.Row(w.link(object, change.Line)+field, who, values, next)
}
