package report

import (
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestEveryHazardHasATitle(t *testing.T) {
	for _, code := range slices.Concat(api.HarmCodes, api.AdviceCodes) {
		if hazardTitles[code] == "" {
			t.Errorf("hazards.go has no title for %s", code)
		}
	}
}
