// Package drift tells new findings from those that the base, or an earlier scan, has too.
package drift

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// window is how many scans a finding is remembered for after it has gone.
const window = 14

// ReadScan opens an earlier scan's JSON report.
func ReadScan(path string) ([]api.PastFinding, error) {
	text, err := yamledit.ReadFile(path, 4*yamledit.MaxFileSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the previous scan; leave out --previous on the first one: %w", err)
	}
	var previous api.Result
	switch err := json.Unmarshal([]byte(text), &previous); {
	case previous.SchemaVersion > api.SchemaVersion:
		return nil, fmt.Errorf("%s has schema version %d, and this release reads up to %d; upgrade ssa-preflight",
			path, previous.SchemaVersion, api.SchemaVersion)
	case err != nil || previous.Command != api.CommandDrift || previous.History == nil:
		return nil, fmt.Errorf("%s is not a whole drift report; "+
			"pass a file written by `ssa-preflight drift --format json`", path)
	}
	return previous.History.Findings, nil
}

type identity struct{ target, object, field string }

// Track sets each change's Trend and Since, and the result's History.
func Track(result *api.Result, previous []api.PastFinding, now time.Time) {
	past := map[identity]api.PastFinding{}
	for _, finding := range previous {
		past[identity{finding.Target, finding.Object, finding.Field}] = finding
	}
	history := &api.History{}
	// What was not compared this time is neither resolved nor any older.
	scanned, unseen := map[string]bool{}, map[identity]bool{}
	for _, target := range result.Targets {
		scanned[target.Name] = true
	}

	for _, object := range result.Objects {
		if object.Status == api.StatusUnchecked || object.Status == api.StatusRejected {
			unseen[identity{object.Target, object.Title(), ""}] = true
			// A broken file could hold any object, and without discovery the namespaces are not certain.
			scanned[object.Target] = scanned[object.Target] && object.Kind != "" && !object.Cause.IsFault()
		}
		for index := range object.Changes {
			change := &object.Changes[index]
			if change.Type == api.ChangePending {
				continue
			}
			id := identity{object.Target, object.Title(), change.Field}
			earlier, known := past[id]
			delete(past, id)
			change.Trend, change.Since = api.TrendNew, now.UTC().Format(time.DateOnly)
			if known && earlier.ScansAgo == 0 {
				change.Trend, change.Since = api.TrendOngoing, earlier.Since
			} else if known {
				change.Trend = api.TrendRecurring
			}
			history.Findings = append(history.Findings, api.PastFinding{
				Target: id.target, Object: id.object, Field: id.field,
				Since: change.Since, Trend: change.Trend,
			})
		}
	}

	for id, finding := range past {
		finding.Trend = ""
		if scanned[id.target] && !unseen[identity{id.target, id.object, ""}] {
			finding.ScansAgo++
			if finding.ScansAgo == 1 {
				finding.Trend = api.TrendResolved
			}
		}
		if finding.ScansAgo < window {
			history.Findings = append(history.Findings, finding)
		}
	}
	SortHistory(history.Findings)
	result.History = history
}

// SortHistory puts the findings longest gone last.
func SortHistory(findings []api.PastFinding) {
	slices.SortFunc(findings, func(a, b api.PastFinding) int {
		return cmp.Or(
			cmp.Compare(a.ScansAgo, b.ScansAgo),
			cmp.Compare(a.Target, b.Target),
			cmp.Compare(a.Object, b.Object),
			cmp.Compare(a.Field, b.Field),
		)
	})
}
