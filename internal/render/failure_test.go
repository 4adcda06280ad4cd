package render

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

// Each failure must keep its place and its cause, and lose the value.
func TestRenderersErrors(t *testing.T) {
	const value = "Tr0ub4dor&3"
	secret := func(body string) string {
		return "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n" + body + "\n"
	}
	chart := func(template, values string) map[string]string {
		return map[string]string{"Chart.yaml": application, "templates/s.yaml": secret(template), "values.yaml": "password: " + value + "\n" + values}
	}
	for name, each := range map[string]struct {
		files map[string]string
		want  []string
	}{
		"tpl": {
			chart("{{ tpl (toYaml .Values) . }}", `url: "{{ .Values.db.host }}"`),
			[]string{"web/templates/s.yaml:6:3", "<.Values.db.host>", "nil pointer evaluating"},
		},
		"tpl that does not parse": {chart("{{ tpl (toYaml .Values) . }}", `url: "{{ if }}"`), []string{"web/templates/s.yaml:6:3", "missing value for if"}},
		"fail": {
			chart(`{{ fail (printf "refusing the weak password %s" (b64enc .Values.password | upper)) }}`, ""),
			[]string{"web/templates/s.yaml:6:3", "refusing the weak password …"},
		},
		"required":          {chart(`{{ required "db.host must be given" .Values.host }}`, ""), []string{"web/templates/s.yaml:6:3", "db.host must be given"}},
		"a range":           {chart("{{ range .Values.password }}{{ end }}", ""), []string{"s.yaml:6:16", "<.Values.password>", "range can't iterate over …"}},
		"a literal":         {chart("  a: {{ "+value+" }}", ""), []string{"parse error at (web/templates/s.yaml:6)"}},
		"values.yaml":       {chart("", "other: *"+value[:9]), []string{"values.yaml:2: a value starts with `*`"}},
		"a schema":          {map[string]string{"Chart.yaml": application, "values.yaml": "password: " + value, "values.schema.json": `{"properties": {"password": {"pattern": "^[a-z]+$"}}}`}, []string{"'/password'", "does not match pattern"}},
		"a missing file":    {map[string]string{"kustomization.yaml": "resources: [gone.yaml]"}, []string{"gone.yaml", "no such file or directory"}},
		"a misspelt key":    {map[string]string{"kustomization.yaml": "resorces: [a.yaml]"}, []string{`unknown field "resorces"`}},
		"a broken Secret":   {map[string]string{"kustomization.yaml": "resources: [s.yaml]", "s.yaml": secret("  a: *" + value[:9])}, []string{"`s.yaml:6`: a value starts with `*`"}},
		"a nameless Secret": {map[string]string{"kustomization.yaml": "resources: [s.yaml]", "s.yaml": "apiVersion: v1\nkind: Secret\nstringData: {a: " + value + "}"}, []string{"s.yaml", "missing metadata.name"}},
		"a literal source":  {map[string]string{"kustomization.yaml": "secretGenerator: [{name: a, literals: ['" + value + "']}]"}, []string{"invalid literal source …", "expected key=value"}},
		"a patch": {
			map[string]string{"kustomization.yaml": "resources: [s.yaml]\npatches: [{path: p.yaml}]", "s.yaml": configMap("a"), "p.yaml": secret("  a: " + value)},
			[]string{"no resource matches strategic merge patch", "login"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := outcomeOf(t, each.files)
			t.Log(got)
			lacks := func(text string) bool { return !strings.Contains(got, text) }
			if slices.ContainsFunc(each.want, lacks) || !lacks("ub4dor") || !lacks(strings.ToUpper(base64.StdEncoding.EncodeToString([]byte(value)))) {
				t.Errorf("got %s\nwant %q, and no value", got, each.want)
			}
		})
	}
}
