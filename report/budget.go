package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// section is a run of blocks. Its head and foot appear only if one of the blocks does.
type section struct {
	// what names the blocks in the note about those left out.
	what       string
	head, foot string
	blocks     []string
	// The first few blocks have the rank first, and the others the rank later. Lower ranks are kept longer.
	few, first, later int
}

// fit joins the sections within the limit. It drops whole blocks, so that no table or fence is left open.
func fit(sections []section, limit int) (text string, dropped []string) {
	type candidate struct{ section, block, rank int }
	var candidates []candidate
	for s, each := range sections {
		for b := range each.blocks {
			rank := each.first
			if b >= each.few {
				rank = each.later
			}
			candidates = append(candidates, candidate{s, b, rank})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })

	kept := make([][]string, len(sections))
	for _, next := range candidates {
		each := sections[next.section]
		cost := len(each.blocks[next.block])
		if len(kept[next.section]) == 0 {
			cost += len(each.head) + len(each.foot)
		}
		if cost <= limit {
			limit -= cost
			kept[next.section] = append(kept[next.section], each.blocks[next.block])
		}
	}

	var joined strings.Builder
	for s, each := range sections {
		if len(kept[s]) > 0 {
			joined.WriteString(each.head + strings.Join(kept[s], "") + each.foot)
		}
		if missing := len(each.blocks) - len(kept[s]); missing > 0 {
			dropped = append(dropped, fmt.Sprintf("%d of %d %s", missing, len(each.blocks), each.what))
		}
	}
	return joined.String(), dropped
}
