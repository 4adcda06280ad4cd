package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

const respectIgnores = "RespectIgnoreDifferences=true"

type ignoreRule struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`

	JSONPointers          []string `json:"jsonPointers"`
	JQPathExpressions     []string `json:"jqPathExpressions"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers"`
}

func (application) Ignores(object deployer.Object, path fields.Path) (bool, message.Code) {
	settings, _ := deployer.SpecOf[spec](object.Unit)
	covered := slices.ContainsFunc(settings.IgnoreDifferences, func(rule ignoreRule) bool { return rule.covers(object, path) })
	if covered && !settings.has(respectIgnores) {
		return false, message.OnlyHidesDiff
	}
	return covered, message.Code{}
}

func (rule ignoreRule) covers(object deployer.Object, path fields.Path) bool {
	key := object.Key
	if (rule.Group == "" && key.Group != "") || !fields.MatchName(rule.Group, key.Group) || rule.Kind == "" || !fields.MatchName(rule.Kind, key.Kind) ||
		(rule.Name != "" && rule.Name != key.Name) || (rule.Namespace != "" && rule.Namespace != key.Namespace) {
		return false
	}
	content, owners := cmp.Or(object.Live, object.Manifest).Object, object.Owners.Owning(path).Managers()
	return object.Covered(path, rule.JSONPointers) ||
		slices.ContainsFunc(rule.ManagedFieldsManagers, func(manager string) bool { return slices.Contains(owners, manager) }) ||
		slices.ContainsFunc(rule.JQPathExpressions, func(expression string) bool {
			return jqSelects(expression, content, fields.Position(content, path))
		})
}

// jqSelects gives an expression one second, as Argo CD does. It has no access to files or the environment.
func jqSelects(expression string, content map[string]any, position fields.Path) bool {
	query, err := gojq.Parse("path(" + expression + ")")
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// gojq takes no int64, and a round trip gives the numbers as it does take them.
	var input any
	if encoded, err := json.Marshal(content); err != nil || json.Unmarshal(encoded, &input) != nil {
		return false
	}
	for results := query.RunWithContext(ctx, input); ; {
		result, _ := results.Next()
		steps, isPath := result.([]any)
		if !isPath {
			return false
		}
		if selected, err := fieldpath.MakePath(steps...); err == nil && fields.HasPrefix(position, selected) {
			return true
		}
	}
}

// jqPath selects list items by key, which keeps working when the list is reordered.
func jqPath(path fields.Path) (expression string, keyed bool) {
	for _, element := range path {
		if element.FieldName != nil {
			expression += "." + jqName(*element.FieldName)
		} else if element.Key != nil {
			var tests []string
			for _, key := range *element.Key {
				test := "." + jqName(key.Name)
				if key.Name == "protocol" {
					test = `(.protocol // "TCP")`
				}
				tests = append(tests, test+" == "+value.ToString(key.Value))
			}
			expression, keyed = expression+"[] | select("+strings.Join(tests, " and ")+") | ", true
		}
	}
	return strings.TrimSuffix(expression, " | "), keyed
}

func jqName(name string) string {
	if name != "" && !strings.ContainsFunc(name, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }) {
		return name
	}
	return strconv.Quote(name)
}

func (application) Cede(object deployer.Object, paths []fields.Path) []message.Remedy {
	var pointers, expressions strings.Builder
	for _, path := range paths {
		if expression, keyed := jqPath(path); keyed {
			fmt.Fprintf(&expressions, "        - %s\n", plain.YAML(expression))
		} else {
			fmt.Fprintf(&pointers, "        - %s\n", plain.YAML(object.Pointer(path)))
		}
	}
	snippet := fmt.Sprintf("spec:\n  ignoreDifferences:\n    - group: %s\n      kind: %s\n      name: %s\n",
		plain.YAML(object.Key.Group), plain.YAML(object.Key.Kind), plain.YAML(object.Key.Name))
	if pointers.Len() > 0 {
		snippet += "      jsonPointers:\n" + pointers.String()
	}
	if expressions.Len() > 0 {
		snippet += "      jqPathExpressions:\n" + expressions.String()
	}
	snippet += "  syncPolicy:\n    syncOptions:\n      - " + respectIgnores
	return []message.Remedy{message.IgnoreDifferences.With(message.Evidence{Snippet: snippet, Unseen: object.Unit.Resource == nil})}
}
