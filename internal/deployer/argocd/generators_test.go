package argocd

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func TestGenerators(t *testing.T) {
	tree := render.NewTree(map[string]model.File{"apps/a/x.yaml": {}, "apps/b_B/deep/x.yaml": {}, "apps/.c/x.yaml": {}})
	known := []cluster{{name: "Far", server: "https://far", labels: map[string]string{"tier": "edge"}}}
	const goTemplate, plain = true, false
	for _, each := range []struct {
		isGo                      bool
		generator, template, want string
	}{
		{plain, "{list: {elements: [{a: x, values: {b: z}}]}}", "{{ a }}{{values.b}}{{c}}", "xz{{c}}"},
		{plain, "{list: {elements: [{a: 1}]}}", "", "a in an element of a list is not text"},
		{goTemplate, "{list: {elements: [{a: 1}], elementsYaml: '[{a: {b: 2}}]'}}", "{{ .a | toJson }}", `1 {"b":2}`},
		{goTemplate, "{list: {elements: [{a: {b: 'https://x'}}, {a: {b: z}}]}, selector: {matchLabels: {a.b: 'https://x'}}}", "{{ .a.b }}", "https://x"},
		{plain, "{git: {directories: [{path: apps/*}]}}", "{{path[1]}}:{{path.basenameNormalized}}", "a:a b_B:b-b"},
		{plain, "{git: {pathParamPrefix: p, directories: [{path: apps/a, exclude: true}, {path: 'apps/*'}]}}", "{{p.path}}", "apps/b_B"},
		{goTemplate, "{git: {directories: [{path: '*/*/*'}], values: {v: '{{ .path.basename }}'}}}", "{{ .values.v }}", "deep"},
		{plain, "{git: {}}", "", "needs directories or files"},
		{plain, "{clusters: {}}", "{{nameNormalized}}/{{metadata.labels.tier}}", "far/edge in-cluster/{{metadata.labels.tier}}"},
		{goTemplate, "{clusters: {selector: {matchExpressions: [{key: tier, operator: Exists}]}}}", `{{ index .metadata.labels "absent" }}{{ .server }}`, "https://far"},
		{goTemplate, "{clusters: {flatList: true}}", "{{ range .clusters }}{{ .name }},{{ end }}", "Far,in-cluster,"},
		{goTemplate, "{matrix: {generators: [{list: {elements: [{a: {b: 1}}]}}, {list: {elements: [{a: {b: 2, c: '{{ .a.b }}'}}]}}]}}", "{{ .a.b }}{{ .a.c }}", "11"},
		{plain, "{matrix: {generators: [{list: {elements: [{a: x}]}}, {list: {elements: [{a: z}]}}]}}", "", "give a, with different values"},
		{plain, "{matrix: {generators: [{list: {elements: [{a: x}]}}, {pullRequest: {}}]}}", "", "pullRequest"},
		{plain, "{matrix: {generators: [{clusters: {}}]}}", "", "needs exactly two"},
		{plain, "{merge: {mergeKeys: [a], generators: [{list: {elements: [{a: x, b: '1'}, {a: z, b: '1'}]}}, {list: {elements: [{a: z, b: '2'}, {a: w}]}}]}}", "{{a}}{{b}}", "x1 z2"},
		{plain, "{merge: {mergeKeys: [a], generators: [{clusters: {}}, {clusters: {}}]}}", "", "the same mergeKeys twice"},
		{goTemplate, "{list: {elements: [{}]}}", `{{ env "HOME" }}`, `function "env" not defined`},
		{goTemplate, "{list: {elements: [{}]}}", `{{ repeat 99999999 "a" }}`, "more than the limit"},
		{plain, "{list: {}, git: {}}", "", "needs exactly one"},
	} {
		g := &generation{
			open:     func(context.Context, string, string) (*render.Tree, error) { return tree, nil },
			clusters: func(context.Context) ([]cluster, error) { return known, nil },
		}
		functions, done := render.Options{}.Limited("")
		if each.isGo {
			g.syntax = goSyntax(functions, nil)
		}
		var written map[string]any
		if err := yaml.Unmarshal([]byte(each.generator), &written); err != nil {
			t.Fatal(err)
		}
		all, err := g.generate(t.Context(), written)
		got := strings.Join(seq.Map(all, func(one parameters) (text string) { text, err = g.fill(each.template, one); return text }), " ")
		if done(); (err == nil && got != each.want) || (err != nil && !strings.Contains(err.Error(), each.want)) {
			t.Errorf("%s with %s gives %q and %v, want %q", each.generator, each.template, got, err, each.want)
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, each := range []struct {
		pattern, name           string
		asPathspec, inDirectory bool
	}{
		{"*.yaml", "a/b.yaml", true, true},
		{"a/**/b.yaml", "a/b.yaml", false, true},
		{"{a,b}.yaml", "a.yaml", false, true},
		{"a", "a/b.yaml", true, false},
		{"a", "ab/c.yaml", false, false},
		{"./a/?.yaml", "a/b.yaml", true, false},
	} {
		if got := asPathspec(each.pattern)(each.name); got != each.asPathspec {
			t.Errorf("a generator's %s on %s gives %v", each.pattern, each.name, got)
		}
		if got := (directorySource{Recurse: true, Include: each.pattern}).takes(each.name); got != each.inDirectory {
			t.Errorf("a directory's %s on %s gives %v", each.pattern, each.name, got)
		}
	}
}

func TestImageOverrides(t *testing.T) {
	for text, want := range map[string]string{
		"web:2": "{web   2 }", "web=host:5000/web": "{web host:5000/web   }", "web=*:2": "{web old  2 }", "web=new:*": "{web new  1 }",
		"web@sha256:a": "{web    sha256:a}", "web=new:2@sha256:a": "{web new  2 sha256:a}", "web": "",
	} {
		image, isValid := parseImage(text)
		if got := fmt.Sprint(setImage([]types.Image{{Name: "web", NewName: "old", NewTag: "1"}}, image)[0]); isValid != (want != "") || (isValid && got != want) {
			t.Errorf("%s gives %s and %v, want %s", text, got, isValid, want)
		}
	}
}

func TestIgnoreRulesOfTheSettings(t *testing.T) {
	const prefix = "resource.customizations.ignoreDifferences."
	found := parseSettings("argocd", map[string]string{
		prefix + "all": "managedFieldsManagers: [a]", prefix + "apps_Deployment": "jsonPointers: [/b]", prefix + "_Service": "jsonPointers: [/c]", prefix + "Secret": "jsonPointers: [/d]",
		prefix + "Pod": "[", "resource.customizations": "batch/Job: {ignoreDifferences: 'jsonPointers: [/e]'}\nbatch/CronJob: {health.lua: x}",
	})
	got := seq.Map(found.IgnoreRules, func(rule ignoreRule) string {
		return fmt.Sprint(rule.Group, "/", rule.Kind, rule.JSONPointers, rule.ManagedFieldsManagers)
	})
	if want := "*/*[] [a], /Secret[/d] [], /Service[/c] [], apps/Deployment[/b] [], batch/Job[/e] []"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
