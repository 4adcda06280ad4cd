package render

import (
	"fmt"
	"strings"
	"testing"
	"text/template"
)

func TestStepsAreCountedAndChangeNothing(t *testing.T) {
	for name, each := range map[string]struct {
		text  string
		steps int // with one for the file
	}{
		"no loop":                    {"a: {{ . }}\n", 1},
		"a loop":                     {"{{range .}}{{.}}{{end}}", 4},
		"an empty loop":              {"{{ range 5 }}{{ end }}", 6},
		"a header that trims":        {"a\n{{- range $i, $v := . -}} \n {{ $v }}\n{{ end -}}\n", 4},
		"a body that trims":          {"{{ range . }}\n  {{- . }}\n{{- end }}", 4},
		"a header of two lines":      {"{{ range .\n-}}\n x {{ end }}", 4},
		"a comment first":            {"{{ range . }}\n{{- /* }} */ -}}\n x{{ end }}", 4},
		"braces around the header":   {`{{ range len "}}"}}}{{ end }}`, 3},
		"loops in each branch":       {"{{ if . }}{{ range . }}{{ with 0 }}{{ else }}{{ range 2 }}x{{ end }}{{ end }}{{ end }}{{ end }}", 10},
		"a loop's else":              {"{{ range 0 }}{{ else }}{{ range 2 }}x{{ break }}{{ end }}{{ end }}", 2},
		"a named template":           {`{{ define "a" -}} x {{ range 1 }}y{{ end }}{{ end }}{{ template "a" }}{{ template "a" }}`, 5},
		"a block":                    {`{{ block "a" . }} x{{ end }}`, 2},
		"an empty definition":        {`{{ define "earlier" }} {{ end }}{{ template "earlier" }}`, 1},
		"a brace at the end":         {"# {", 0},
		"an error on a later line":   {"{{ range . }}\n{{ .Missing }}{{ end }}", 1},
		"a template that is not one": {"{{ range . }}\n{{ if }}", 0},
	} {
		t.Run(name, func(t *testing.T) {
			steps := 0
			execute := func(text string) string {
				var out strings.Builder
				functions := template.FuncMap{stepFunction: func() string { steps++; return "" }}
				parsed, err := template.Must(template.New("file").Funcs(functions).Parse(`{{ define "earlier" }}kept{{ end }}`)).Parse(text)
				if err == nil {
					err = parsed.Execute(&out, []int{1, 2, 3})
				}
				return fmt.Sprintf("%q %v", out.String(), err)
			}
			if got, want := execute(withSteps(each.text)), execute(each.text); got != want || steps != each.steps {
				t.Errorf("got %s in %d steps, want %s in %d", got, steps, want, each.steps)
			}
		})
	}
}
