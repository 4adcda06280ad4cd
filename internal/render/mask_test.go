package render

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// maskingOf gives a word for each object, or the sentence of its problem.
func maskingOf(rendering model.Rendering) string {
	return strings.Join(seq.Map(rendering.Objects, func(object model.Object) string {
		switch {
		case object.Problem != nil:
			return wording.Say(object.Problem.Reason)
		case object.Masked != nil:
			return object.Manifest.GetName() + " masked"
		}
		return object.Manifest.GetName() + " plain"
	}), "; ")
}

func TestValuesFromFlagsAreMasked(t *testing.T) {
	const value, hiddenName = "invalid", "An object's name here depends on a Secret's value"
	uses := configMap("a") + "\ndata: {a: '{{ .Values.password | upper }}'}\n---\n" + configMap("b")
	named := configMap("x-{{ .Values.password }}")
	onlyReal := `{{ if ne (len .Values.password) 7 }}{{ fail "wrong" }}{{ end }}`
	for name, test := range map[string]struct {
		template   string
		isInConfig bool
		want       string
	}{
		"a flag":                   {template: uses, want: "a masked; b plain"},
		"the config file":          {template: uses, isInConfig: true, want: "a plain; b plain"},
		"a name":                   {template: named, want: hiddenName},
		"a name beside a fault":    {template: named + "\n---\na: [", want: hiddenName},
		"placeholders that fail":   {template: onlyReal + uses + "\n---\n" + named, want: "b masked; " + hiddenName},
		"an error that quotes one": {template: `{{ fail (print "weak: " .Values.password) }}`, want: "weak: …"},
	} {
		t.Run(name, func(t *testing.T) {
			options := Options{Dir: t.TempDir(), Assignments: Assignments{Set: []string{"password=" + value}}}
			if !test.isInConfig {
				options.FlagAssignments = options.Assignments.Set
			}
			for file, text := range map[string]string{"Chart.yaml": application, "templates/a.yaml": test.template} {
				file = filepath.Join(options.Dir, file)
				if os.MkdirAll(filepath.Dir(file), 0o755) != nil || os.WriteFile(file, []byte(text), 0o644) != nil {
					t.Fatal("cannot write ", file)
				}
			}
			sources, err := Load([]string{"."}, options)
			if err != nil {
				t.Fatal(err)
			}
			rendering := sources.Charts[0].Render(t.Context(), model.Installation{Release: "web"})
			if got := maskingOf(rendering); !strings.Contains(got, test.want) || strings.Contains(got, value) {
				t.Errorf("got %s, want %s", got, test.want)
			}
			if rendering.UsedSecret == test.isInConfig {
				t.Errorf("HasSecretInput is %t", rendering.UsedSecret)
			}
		})
	}
}
