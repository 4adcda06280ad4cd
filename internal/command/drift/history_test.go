package drift

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// trends plays one scan for each letter: d drifted, c clean, u unchecked.
func trends(scans string) string {
	var past []api.PastFinding
	var seen []string
	for day, scan := range scans {
		object := api.ObjectResult{Target: "t", Kind: "ConfigMap", Name: "a", Status: api.StatusUnchanged}
		switch scan {
		case 'd':
			object.Changes = []api.Change{{Type: api.ChangeChanged, Field: ".data.a"}, {Type: api.ChangePending, Field: ".data.b"}}
		case 'u':
			object.Status = api.StatusUnchecked
		}
		result := &api.Result{Targets: []api.Target{{Name: "t"}}, Objects: []api.ObjectResult{object}}
		Track(result, past, time.Date(2026, 1, day+1, 0, 0, 0, 0, time.UTC))
		for _, finding := range result.History.Findings {
			if finding.Trend != "" {
				seen = append(seen, fmt.Sprint(finding.Trend, finding.Since[7:]))
			}
		}
		past = result.History.Findings
	}
	return strings.Join(seen, " ")
}

func TestTrack(t *testing.T) {
	for scans, want := range map[string]string{
		"cddcc":                             "new-02 ongoing-02 resolved-02",
		"dud":                               "new-01 ongoing-01",
		"d" + strings.Repeat("c", 13) + "d": "new-01 resolved-01 recurring-15",
		"d" + strings.Repeat("c", 14) + "d": "new-01 resolved-01 new-16",
	} {
		if got := trends(scans); got != want {
			t.Errorf("%s gives %s, want %s", scans, got, want)
		}
	}
}
