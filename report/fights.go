package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func fightsHeadline(result *api.Result) string {
	found := "No fight"
	if len(result.Fights) > 0 {
		found = phrase.Count(len(result.Fights), "fight")
	}
	return fmt.Sprintf("%s in %g s, over %s", found, result.Ownership.WatchedSeconds, subjectOf(result.Ownership))
}

func fightTitle(fight api.Fight) string {
	object, field := escape.Code(fight.Title()), escape.Code(fight.Field)
	writes := phrase.Count(fight.Writes, "write")
	return fmt.Sprintf("%s %s: %s, %.2f a second", object, field, writes, fight.WritesPerSecond)
}

func sideGrid(fight api.Fight) grid {
	return grid{[]string{"Side", "Writes", "Sets it to"}, seq.Map(fight.Sides, func(side api.Side) []string {
		name := side.Owner
		if side.Manager != "" {
			name = who(side.Manager, side.Owner)
		}
		if side.Unit != "" {
			name += ", for " + escape.Code(side.Unit)
		}
		values := seq.Map(side.Values, func(value any) string {
			if shown := showValue(value); shown.literal {
				return escape.Code(phrase.Shorten(shown.text, ownedValueWidth))
			}
			return "(removed)"
		})
		if side.ValueState != api.ValueKnown {
			values = []string{"(hidden)"}
		}
		return []string{name, strconv.Itoa(side.Writes), strings.Join(values, " or ")}
	})}
}

func (w *textWriter) fight(fight api.Fight) {
	w.grid(fightTitle(fight), sideGrid(fight))
	w.line(2, yellow, "%s", fight.Reason)
	for _, step := range fight.Steps {
		w.line(2, unstyled, "%s", step.Text)
		w.code(step.Code)
	}
}

func fightInMarkdown(fight api.Fight) string {
	sides := sideGrid(fight).markdown("", heading(markdown.Prose(fightTitle(fight))), 0)
	table := sides.head + strings.Join(sides.blocks, "") + sides.foot
	return table + markdown.Prose(fight.Reason) + "\n\n" + steps(fight.Steps)
}
