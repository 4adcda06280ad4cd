package message

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Say drops a template's error, so a misspelt fact would cut a sentence short without this test.
func TestEveryWordingRuns(t *testing.T) {
	full := Evidence{Owner: "o", Namespace: "n", Kind: "k", Annotation: "a", Names: []string{"a", "b"}, Placeholders: true}
	wordings := 0
	names, _ := filepath.Glob("*.go") // the count below shows a failure
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			literal, _ := node.(*ast.BasicLit)
			if literal == nil || !strings.Contains(literal.Value, "{{") {
				continue
			}
			wordings++
			text, _ := strconv.Unquote(literal.Value)
			for _, evidence := range []Evidence{full, {Names: full.Names, Piped: true}} {
				if err := say(text).wording.Execute(io.Discard, evidence); err != nil {
					t.Errorf("%s: %v", text, err)
				}
			}
		}
	}
	if wordings < 90 {
		t.Errorf("found only %d wordings", wordings)
	}
}

func TestWording(t *testing.T) {
	for want, got := range map[string]string{
		"A manual kubectl edit manages":                  ManagesField.Say(Evidence{Owner: "a manual kubectl edit"}),
		"kapp manages":                                   ManagesField.Say(Evidence{Owner: "kapp"}),
		"`\"a\\x60b\"` manages":                          ManagesField.Say(Evidence{Manager: "a`b"}),
		"cedes this field: {{.Who}} is text.":            RuleCedes.Say(Evidence{Rule: api.Rule{Reason: "{{.Who}} is text. \n"}}),
		"`v9 Pod`. Use `v1 Pod` or `v2 Pod`.":            UnknownKind.With(Evidence{Kind: "v9 Pod", Names: []string{"v1 Pod", "v2 Pod"}}).Message,
		"`v9 Pod`. Check the spelling, or install":       UnknownKind.With(Evidence{Kind: "v9 Pod"}).Message,
		"`list` `pods` at the cluster scope is missing.": MayNotRead.With(Evidence{Name: "list", Resource: "pods"}).Message,
		"kubectl get 'roles/a b' -n shop --show":         Steps("", ShowOwners.With(Evidence{Resource: "roles", Name: "a b", Namespace: "shop"}))[0].Code,
		" --context 'my prod'":                           Steps("my prod", DeleteOrphan.With(Evidence{}))[0].Code,
		"stays the same, and Flux does not fail on ownership. But the conflict": Join(
			SameValue.With(Evidence{Deployer: "Flux"}), Reason{}, Reason{Code: ConflictRemains}),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestSteps(t *testing.T) {
	steps := Steps("", []Remedy{
		ForceOnce.With(Evidence{Snippet: "deploy -f -", Piped: true}),
		{Action: RemoveFromSource, Evidence: Evidence{Names: []string{".a"}}, Alternative: true},
	}...)
	text := AsText(steps)
	const want = "Deploy once with the force flag, then go back to deploying without it. Pipe the rendered manifests into this:\n" +
		"deploy -f -\n\nOr remove `.a` from the source that renders this object."
	if text != want || steps[0].Language != "sh" || steps[0].Code != "deploy -f -" || steps[1].Code != "" || steps[0].When != api.WhenAtDeploy || steps[1].When != "" {
		t.Errorf("got %+v as\n%s", steps, text)
	}
}
