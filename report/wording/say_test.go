package wording

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"text/template"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// declaredCodes reads package message, in which each code is a string that spells its own name.
func declaredCodes(t *testing.T) sets.Set[message.Code] {
	t.Helper()
	codes := sets.New[message.Code]()
	names, _ := filepath.Glob("../../internal/model/message/*.go") // with none, the comparison fails
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, isSpec := node.(*ast.ValueSpec)
			if !isSpec || !spec.Names[0].IsExported() {
				continue
			}
			codes.Insert(message.Code(spec.Names[0].Name))
			if !strings.Contains(types.ExprString(spec.Values[0]), strconv.Quote(spec.Names[0].Name)) {
				t.Errorf("the code %s does not spell its own name", spec.Names[0].Name)
			}
		}
	}
	return codes
}

func TestEveryCodeHasItsWording(t *testing.T) {
	declared, worded := declaredCodes(t), sets.KeySet(catalog)
	if odd := declared.SymmetricDifference(worded); len(odd) > 0 {
		t.Errorf("these are only in package message, or only here: %v", sets.List(odd))
	}
}

// Say drops a template's error, so a misspelt fact would cut a sentence short without this test.
func TestEveryTemplateRuns(t *testing.T) {
	names := []string{"a", "b"}
	full := message.Evidence{
		Owner: "o", Namespace: "n", Kind: "k", Annotation: "a", Names: names, Placeholders: true,
		File: "f", Detail: "d", Other: "o", Might: true, Unseen: true,
	}
	for code, wording := range catalog {
		for _, part := range []func() *template.Template{wording.sentence, wording.snippet} {
			for _, evidence := range []message.Evidence{full, {Names: names, Piped: true}} {
				if part == nil {
					continue
				}
				if err := part().Execute(io.Discard, view{Evidence: evidence}); err != nil {
					t.Errorf("%s: %v", code, err)
				}
			}
		}
	}
}

func TestWording(t *testing.T) {
	type facts = message.Evidence
	unknownKind := func(names ...string) message.Reason {
		return message.UnknownKind.With(facts{Kind: "v9 Pod", Names: names}).Reason
	}
	for want, reason := range map[string]message.Reason{
		"A manual kubectl edit manages": message.ManagesField.With(facts{Owner: "a manual kubectl edit"}),
		"kapp manages":                  message.ManagesField.With(facts{Owner: "kapp"}),
		"`\"a\\x60b\"` manages":         message.ManagesField.With(facts{Manager: "a`b"}),

		"field: {{.Who}} is text.": message.RuleCedes.With(facts{Rule: api.Rule{Reason: "{{.Who}} is text. \n"}}),

		"`v9 Pod`. Use `v1 Pod` or `v2 Pod`.":      unknownKind("v1 Pod", "v2 Pod"),
		"`v9 Pod`. Check the spelling, or install": unknownKind(),

		"`list` `pods` at the cluster scope": message.MayNotRead.With(facts{Name: "list", Resource: "pods"}).Reason,

		"Flux does not fail on ownership. But the conflict": *message.All(
			message.SameValue.With(facts{Deployer: "Flux"}), message.Reason{}, message.ConflictRemains.Reason()),
	} {
		if got := Say(reason); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestExplainWordsAWrappedProblem(t *testing.T) {
	problem := message.UnknownKind.With(message.Evidence{Kind: "v9 Pod"})
	got := Explain(fmt.Errorf("target web: %w; try again", problem.Err()))
	if want := "target web: " + Say(problem.Reason) + "; try again"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandsNameTheObjectAndTheCluster(t *testing.T) {
	role := message.Evidence{Resource: "roles", Name: "a b", Namespace: "shop"}
	got := Steps("my prod", message.ShowOwners.With(role))[0].Code
	if !strings.HasPrefix(got, "kubectl get 'roles/a b' -n shop ") || !strings.HasSuffix(got, " --context 'my prod'") {
		t.Errorf("got %s", got)
	}
}

func TestSteps(t *testing.T) {
	removal := message.RemoveFromSource.With(message.Evidence{Names: []string{".a"}})
	removal.Alternative = true
	steps := Steps("", message.ForceOnce.With(message.Evidence{Snippet: "deploy -f -", Piped: true}), removal)
	const want = "Deploy once with the force flag, then go back to deploying without it. " +
		"Pipe the rendered manifests into this:\ndeploy -f -\n\nOr remove `.a` from the source that renders this object."
	if got := AsText(steps); got != want {
		t.Errorf("got\n%s", got)
	}
	if steps[0].Language != "sh" || steps[0].When != api.WhenAtDeploy || steps[1].When != "" {
		t.Errorf("got %+v", steps)
	}
}
