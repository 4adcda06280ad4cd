// Package report writes an api.Result as text, markdown or JSON. Equal results give equal reports.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Counts are a result's findings. Conflicts that the deployer handles are not among them.
type Counts struct {
	Objects, Blocks, Overwrites, Rejected, Unchecked, Inexact, Hazards, Drift, Pending int
	// These count the objects that leave their units, by their fates.
	Deleted, Orphaned, Moved int
	// Existing counts the findings that the base has too, on untouched objects. The other counts leave them out.
	Existing int
}

// Count tallies a result.
func Count(result *api.Result) Counts {
	counts := Counts{Objects: len(result.Objects)}
	for _, object := range result.Objects {
		add := func(counter *int, existing bool) {
			if object.IsOld(existing) {
				counter = &counts.Existing
			}
			*counter++
		}
		switch object.Status {
		case api.StatusRejected:
			add(&counts.Rejected, object.Existing)
		case api.StatusUnchecked:
			counts.Unchecked++
		}
		if object.Inexact {
			counts.Inexact++
		}
		for _, conflict := range openConflicts(result, object) {
			if conflict.Effect == api.EffectBlocks {
				add(&counts.Blocks, conflict.Existing)
			} else {
				add(&counts.Overwrites, conflict.Existing)
			}
		}
		for _, hazard := range object.Hazards {
			add(&counts.Hazards, hazard.Existing)
		}
		for _, change := range object.Changes {
			if change.Type == api.ChangePending {
				counts.Pending++
			} else {
				counts.Drift++
			}
		}
	}
	for _, deletion := range result.Deletions {
		counters := map[api.Fate]*int{api.FateDeleted: &counts.Deleted, api.FateOrphaned: &counts.Orphaned}
		counter := counters[deletion.Fate]
		switch {
		case !deletion.Existing:
			*cmp.Or(counter, &counts.Moved)++
			counts.Hazards += len(deletion.Hazards)
		case deletion.Fate == api.FateDeleted || len(deletion.Hazards) > 0:
			counts.Existing++
		}
	}
	return counts
}

// openConflicts leaves out what the deployer handles. A drift scan reports changes in their place.
func openConflicts(result *api.Result, object api.ObjectResult) []api.Conflict {
	return seq.Where(object.Conflicts, func(c api.Conflict) bool {
		return c.Effect != api.EffectHandled && result.Command != api.CommandDrift
	})
}

// counted are the phrases of a list, such as "2 hazards".
type counted []string

func (c *counted) add(number int, one, many string) {
	if number == 1 {
		*c = append(*c, "1 "+one)
	} else if number > 1 {
		*c = append(*c, fmt.Sprintf("%d %s", number, many))
	}
}

// against says what a target's objects were checked against, and as what.
func against(target api.Target, objects string, named bool) string {
	text := "Checked " + objects + " against "
	switch {
	case target.Cluster == "":
		text = "Nothing to check"
	case target.Cluster == "live":
		text += "the live cluster"
	case target.Cluster == "mirror":
		text += "a fresh copy of the live cluster"
	case target.StateTime != "":
		text += fmt.Sprintf("a snapshot that is %s old, from %s", target.StateAge, target.StateTime)
	case target.Copied:
		text += "saved state"
	case target.FromBase:
		text += "a sandbox with the base branch deployed to it"
	default:
		text += "an empty " + target.Cluster + " cluster"
	}
	switch {
	case target.ClusterVersion != "":
		text += " (Kubernetes " + target.ClusterVersion + ")"
	case target.ServerVersion != "" && target.Copied:
		text += " (the sandbox runs Kubernetes " + target.ServerVersion + ")"
	case target.ServerVersion != "":
		text += " (Kubernetes " + target.ServerVersion + ")"
	}
	switch {
	case target.Deployer != "":
		text += ", as deployed by " + escape.Code(target.Deployer)
	case target.FieldManager != "":
		text += ", as applied by " + escape.Code(target.FieldManager)
	}
	if named {
		text = escape.Code(target.Name) + ": " + text
	}
	return text + "."
}

// tally gives "2 configured, 1 conflict".
func tally(result *api.Result) string {
	counts := map[api.Status]int{}
	for _, object := range result.Objects {
		counts[object.Status]++
	}
	statuses := slices.Sorted(maps.Keys(counts))
	parts := seq.Map(statuses, func(status api.Status) string { return fmt.Sprint(counts[status], " ", status) })
	return phrase.Count(len(result.Objects), "object") + ": " + strings.Join(parts, ", ")
}
