// Package argocd is Argo CD's sync of an Application.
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
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
)

// Application is the deployer.
var Application = application{deployer.Plain{
	Name: "argocd", Title: "Argo CD", Manager: "argocd-controller", ClientSide: true, Switchable: true, Forces: true,
	Marks:    []deployer.Mark{deployer.Annotation("argocd.argoproj.io/tracking-id"), deployer.Label("app.kubernetes.io/instance")},
	Hook:     deployer.Annotation("argocd.argoproj.io/hook"),
	Resource: schema.GroupKind{Group: "argoproj.io", Kind: "Application"},
	Unread: []string{
		"spec.sources", "spec.source.kustomize", "spec.source.plugin",
		"spec.source.helm.valueFiles", "spec.source.helm.values", "spec.source.helm.valuesObject", "spec.source.helm.parameters",
	},
}}

var (
	syncOptions = deployer.Annotation("argocd.argoproj.io/sync-options")
	migrates    = deployer.Annotation("argocd.argoproj.io/client-side-apply-migration-manager")
	syncHooks   = []string{"presync", "sync", "postsync", "pre-install", "pre-upgrade", "post-install", "post-upgrade"}
)

type application struct{ deployer.Plain }

type spec struct {
	Destination struct {
		Namespace string `json:"namespace"`
	} `json:"destination"`
	Source struct {
		Helm struct {
			ReleaseName string `json:"releaseName"`
		} `json:"helm"`
	} `json:"source"`
	IgnoreDifferences []ignoreRule `json:"ignoreDifferences"`
	SyncPolicy        struct {
		SyncOptions []string `json:"syncOptions"`
	} `json:"syncPolicy"`
}

func (s spec) has(option string) bool { return slices.Contains(s.SyncPolicy.SyncOptions, option) }

func (application) Configure(u *unit.Unit) error {
	settings, err := deployer.SpecOf[spec](u)
	u.Namespace = cmp.Or(u.Namespace, settings.Destination.Namespace)
	if settings.has("CreateNamespace=true") {
		u.CreateNamespace = new(true)
	}
	u.Release.Name = cmp.Or(u.Release.Name, settings.Source.Helm.ReleaseName)
	if u.Resource != nil {
		u.AssumeRelease(u.Resource.GetName())
	}
	for _, rule := range settings.IgnoreDifferences {
		for _, expression := range rule.JQPathExpressions {
			if _, invalid := gojq.Parse(expression); invalid != nil && err == nil {
				return fmt.Errorf("the jq expression %q: %w", expression, invalid)
			}
		}
	}
	return err
}

func (application) Settle(u *unit.Unit, live func() deployer.Survey) error {
	settings, _ := deployer.SpecOf[spec](u)
	u.ServerSide = settings.has("ServerSideApply=true") || (u.Resource == nil && live().Wrote(u.FieldManager, ownership.Apply))
	return nil
}

func (a application) Treat(object deployer.Object, treatment *deployer.Treatment) {
	events := a.Hook.Words(object.Manifest)
	if len(events) == 0 {
		events = helm.Deployer.Describe().Hook.Words(object.Manifest)
	}
	if slices.ContainsFunc(events, func(event string) bool { return slices.Contains(syncHooks, event) }) {
		treatment.Recreate = true
	} else if len(events) > 0 && !slices.Contains(events, "crd-install") {
		treatment.Skip = message.HookNotSynced.Problem()
	}

	settings, _ := deployer.SpecOf[spec](object.Unit)
	inGit := func(option string) bool { return syncOptions.Lists(object.Manifest, option) }
	onObject := func(option string) bool { return inGit(option) || syncOptions.Lists(object.Live, option) }
	treatment.Replace = onObject("Replace=true") || settings.has("Replace=true")
	switch {
	case treatment.Replace, inGit("ServerSideApply=false"):
		treatment.ServerSide = false
	case inGit("ServerSideApply=true"):
		treatment.ServerSide = true
	}
	treatment.DropsUnknown = !treatment.ServerSide

	// This is kubectl's --force. Among the Application's own options it does nothing.
	switch force := onObject("Force=true"); {
	case treatment.Replace:
		treatment.Recreate = treatment.Recreate || (force && !kube.IsFoundation(object.Key.GroupKind))
	case treatment.ServerSide && force:
		treatment.Refuse = message.ForceServerSide.Problem()
	case !treatment.ServerSide:
		// `kubectl auth reconcile` runs first, and replaces a binding whose roleRef has changed.
		isBinding := object.Key.Group == rbacv1.GroupName && strings.HasSuffix(object.Key.Kind, "RoleBinding")
		treatment.RecreateIfRefused = force || isBinding
	}
	if !settings.has("ClientSideApplyMigration=false") {
		treatment.Absorb(cmp.Or(migrates.On(object.Unit.Resource), kubectl.ClientSideManager))
	}
}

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
	query, invalid := gojq.Parse("path(" + expression + ")")
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// gojq takes no int64, and a round trip gives the numbers as it does take them.
	var input any
	if encoded, err := json.Marshal(content); cmp.Or(invalid, err, json.Unmarshal(encoded, &input)) != nil {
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
	var pointers, expressions string
	for _, path := range paths {
		if expression, keyed := jqPath(path); keyed {
			expressions = cmp.Or(expressions, "      jqPathExpressions:\n") + "        - " + plain.YAML(expression) + "\n"
		} else {
			pointers = cmp.Or(pointers, "      jsonPointers:\n") + "        - " + plain.YAML(object.Pointer(path)) + "\n"
		}
	}
	snippet := fmt.Sprintf("spec:\n  ignoreDifferences:\n    - group: %s\n      kind: %s\n      name: %s\n",
		plain.YAML(object.Key.Group), plain.YAML(object.Key.Kind), plain.YAML(object.Key.Name))
	snippet += pointers + expressions + "  syncPolicy:\n    syncOptions:\n      - " + respectIgnores
	return []message.Remedy{message.IgnoreDifferences.With(message.Evidence{Snippet: snippet, Unseen: object.Unit.Resource == nil})}
}
