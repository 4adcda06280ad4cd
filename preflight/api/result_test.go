package api

import (
	"testing"
)

func TestAgreedEdits(t *testing.T) {
	in := func(target string, edits ...Edit) ObjectResult {
		return ObjectResult{Target: target, File: "web.yaml", Line: 1, Kind: "Deployment", Name: "web", Edits: edits}
	}
	cut, other := Edit{Offset: 10, Length: 5}, Edit{Offset: 20, Length: 5}
	shared := in("staging", cut)
	shared.SharedWith = []string{"production"}
	for name, test := range map[string]struct {
		objects []ObjectResult
		want    int
	}{
		"one target":                    {[]ObjectResult{in("staging", cut)}, 1},
		"two that agree":                {[]ObjectResult{in("staging", cut), in("production", cut)}, 1},
		"two that differ":               {[]ObjectResult{in("staging", cut), in("production", other)}, 0},
		"one that needs the text as is": {[]ObjectResult{in("staging", cut), in("production")}, 0},
		"one outside the run":           {[]ObjectResult{shared}, 0},
	} {
		if got := (&Result{Objects: test.objects}).AgreedEdits(); len(got) != test.want {
			t.Errorf("%s: got %d objects, want %d", name, len(got), test.want)
		}
	}
}
