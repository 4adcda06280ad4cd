package render

import (
	"slices"
	"testing"
)

func TestSettingsInsideAText(t *testing.T) {
	for name, test := range map[string]struct {
		text string
		line int
	}{
		"a block":             {"patch: |\n  spec:\n    replicas: 3", 4},
		"quoted":              {`patch: "spec:\n  replicas: 3\n"`, 2},
		"quoted and wrapped":  {"patch: \"spec:\\n\\\n  \\  replicas: 3\\n\"", 2},
		"folded":              {"patch: >\n  spec:\n    replicas: 3", 2},
		"JSON on one line":    {`patch: '[{"op": "replace", "path": "/spec/replicas", "value": 3}]'`, 2},
		"a ConfigMap's value": {`values.yaml: "spec:\n  replicas: 3\n"`, 2},
	} {
		settings := Written{Shown: "a.yaml", Text: "kind: Any\n" + test.text + "\n"}.Settings()
		if !slices.ContainsFunc(settings, func(s Setting) bool {
			return s.EndsIn([]string{"spec", "replicas"}) == 2 && s.Value == "3" && s.Line == test.line
		}) {
			t.Errorf("%s: want spec.replicas on line %d, got %+v", name, test.line, settings)
		}
	}
}
