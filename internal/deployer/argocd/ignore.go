package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const respectIgnores = "RespectIgnoreDifferences=true"

type ignoreRule struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`

	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

func (application) Ignores(object deployer.Object, path fields.Path) (bool, message.Code) {
	settings, _ := deployer.SpecOf[spec](object.Unit)
	switch earlier := settings.Earlier; {
	case !settings.covers(object, path):
		return false, ""
	case isStatedAsText(object, path) && !settings.covers(object, fields.Named("stringData", fields.Name(path, 1))):
		return false, message.StringDataNotIgnored
	case !settings.spares(object):
		return false, message.OnlyHidesDiff
	case earlier == nil, earlier.covers(object, path) && earlier.spares(object):
	case earlier.covers(object, path) || !earlier.heals():
		// In the remaining case selfHeal is reverting the field already, and the new rule ends that.
		return false, message.RuleComesLate
	}
	return true, ""
}

func (s spec) covers(object deployer.Object, path fields.Path) bool {
	return slices.ContainsFunc(s.IgnoreDifferences, func(rule ignoreRule) bool { return rule.covers(object, path) })
}

// spares reports whether the object's ignored fields keep their live values.
func (s spec) spares(object deployer.Object) bool {
	return s.has(respectIgnores) || staysInSync(object, s)
}

// isStatedAsText is true of a Secret's key that the manifest has under stringData, which the server lays over data.
func isStatedAsText(object deployer.Object, path fields.Path) bool {
	return object.Key.GroupKind == kube.Secret && fields.Name(path, 0) == "data" && len(path) == 2 &&
		fields.Has(object.Manifest.Object, fields.Named("stringData", fields.Name(path, 1)))
}

// staysInSync reports whether nothing makes Argo CD apply an object whose only differences are ignored.
func staysInSync(object deployer.Object, settings spec) bool {
	u := object.Unit
	if !u.IsDeclared() {
		return false
	}
	isSame := func(before *unstructured.Unstructured) bool { return reflect.DeepEqual(before, object.Manifest) }
	onlyChanged := settings.has("ApplyOutOfSyncOnly=true") &&
		u.Base != nil && slices.ContainsFunc(model.Manifests(u.Base.Objects), isSame)
	return u.Drift || u.Origin.OnlyCorrects || onlyChanged
}

func checkExpressions(rules []ignoreRule) error {
	for _, expression := range seq.Flat(rules, func(rule ignoreRule) []string { return rule.JQPathExpressions }) {
		if _, err := gojq.Parse(expression); err != nil {
			return fmt.Errorf("the jq expression %q: %w", expression, err)
		}
	}
	return nil
}

func (rule ignoreRule) selects(key kube.Key) bool {
	fitsGroup := (rule.Group != "" || key.Group == "") && fields.MatchName(rule.Group, key.Group)
	fitsKind := rule.Kind != "" && fields.MatchName(rule.Kind, key.Kind)
	fitsName := cmp.Or(rule.Name, key.Name) == key.Name
	fitsNamespace := cmp.Or(rule.Namespace, key.Namespace) == key.Namespace
	return fitsGroup && fitsKind && fitsName && fitsNamespace
}

// positions are the places in an object that the rule's pointers and expressions select.
func (rule ignoreRule) positions(content map[string]any) []fields.Path {
	byPointer := seq.Map(rule.JSONPointers, func(pointer string) fields.Path {
		return fields.AtPointer(content, pointer)
	})
	byExpression := seq.Flat(rule.JQPathExpressions, func(expression string) []fields.Path {
		return jqPositions(expression, content)
	})
	return append(byPointer, byExpression...)
}

// rulesInForce are the rules whose fields the sync of the commit leaves as they are, each with one selector.
func (s spec) rulesInForce(object deployer.Object) []ignoreRule {
	if !s.spares(object) {
		return nil
	}
	rules, earlier := s.rulesFor(object.Key), s.Earlier
	if earlier == nil {
		return rules
	}
	standing := earlier.rulesFor(object.Key)
	return seq.Where(rules, func(rule ignoreRule) bool {
		if slices.ContainsFunc(standing, func(other ignoreRule) bool { return reflect.DeepEqual(other, rule) }) {
			return earlier.spares(object)
		}
		return earlier.heals() // selfHeal is reverting the field already, and the new rule ends that
	})
}

func (s spec) rulesFor(key kube.Key) (rules []ignoreRule) {
	for _, rule := range seq.Where(s.IgnoreDifferences, func(rule ignoreRule) bool { return rule.selects(key) }) {
		for pointer := range slices.Chunk(rule.JSONPointers, 1) {
			rules = append(rules, ignoreRule{JSONPointers: pointer})
		}
		for expression := range slices.Chunk(rule.JQPathExpressions, 1) {
			rules = append(rules, ignoreRule{JQPathExpressions: expression})
		}
		for manager := range slices.Chunk(rule.ManagedFieldsManagers, 1) {
			rules = append(rules, ignoreRule{ManagedFieldsManagers: manager})
		}
	}
	return rules
}

func (rule ignoreRule) covers(object deployer.Object, path fields.Path) bool {
	if !rule.selects(object.Key) {
		return false
	}
	content := cmp.Or(object.Live, object.Manifest).Object
	owners := object.Owners.Owning(path).Managers()
	// Argo CD finds a manager's fields by comparing values, so it misses one that the live object lacks.
	ownsField := func(manager string) bool { return slices.Contains(owners, manager) && fields.Has(content, path) }
	selectsField := func(expression string) bool {
		position := fields.Position(content, path)
		return slices.ContainsFunc(jqPositions(expression, content), func(selected fields.Path) bool {
			return fields.HasPrefix(position, selected)
		})
	}
	return object.Covered(path, rule.JSONPointers) ||
		slices.ContainsFunc(rule.ManagedFieldsManagers, ownsField) ||
		slices.ContainsFunc(rule.JQPathExpressions, selectsField)
}

// jqPositions gives an expression one second, as Argo CD does. It has no access to files or the environment.
func jqPositions(expression string, content map[string]any) (positions []fields.Path) {
	query, invalid := gojq.Parse("path(" + expression + ")")
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// gojq does not accept int64. A round trip through JSON turns every number into a float64, which it accepts.
	var input any
	if encoded, err := json.Marshal(content); cmp.Or(invalid, err, json.Unmarshal(encoded, &input)) != nil {
		return nil
	}
	for results := query.RunWithContext(ctx, input); ; {
		result, _ := results.Next()
		steps, isPath := result.([]any)
		if !isPath {
			return positions
		}
		if selected, err := fieldpath.MakePath(steps...); err == nil {
			positions = append(positions, selected)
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
			expression += "[] | select(" + strings.Join(tests, " and ") + ") | "
			keyed = true
		}
	}
	return strings.TrimSuffix(expression, " | "), keyed
}

func jqName(name string) string {
	isNonLetter := func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }
	if name != "" && !strings.ContainsFunc(name, isNonLetter) {
		return name
	}
	return strconv.Quote(name)
}

func (application) Cede(object deployer.Object, paths []fields.Path) []message.Remedy {
	var pointers, expressions string
	for _, path := range seq.Where(paths, func(path fields.Path) bool { return isStatedAsText(object, path) }) {
		paths = append(slices.Clip(paths), fields.Named("stringData", fields.Name(path, 1)))
	}
	for _, path := range paths {
		if expression, keyed := jqPath(path); keyed {
			expressions = cmp.Or(expressions, "      jqPathExpressions:\n")
			expressions += "        - " + escape.YAML(expression) + "\n"
		} else {
			pointers = cmp.Or(pointers, "      jsonPointers:\n")
			pointers += "        - " + escape.YAML(object.Pointer(path)) + "\n"
		}
	}
	snippet := fmt.Sprintf("spec:\n  ignoreDifferences:\n    - group: %s\n      kind: %s\n      name: %s\n",
		escape.YAML(object.Key.Group), escape.YAML(object.Key.Kind), escape.YAML(object.Key.Name))
	snippet += pointers + expressions + "  syncPolicy:\n    syncOptions:\n      - " + respectIgnores
	remedy := message.IgnoreDifferences
	if settings, _ := deployer.SpecOf[spec](object.Unit); settings.Earlier != nil && !settings.Earlier.heals() {
		remedy = message.IgnoreDifferencesEarly
	}
	return []message.Remedy{remedy.With(message.Evidence{Snippet: snippet, Unseen: object.Unit.Resource == nil})}
}
