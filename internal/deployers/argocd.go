package deployers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

var (
	argoMarks       = []Mark{{annotations, "argocd.argoproj.io/tracking-id"}, {labels, "app.kubernetes.io/instance"}}
	argoHook        = Mark{annotations, "argocd.argoproj.io/hook"}
	argoSyncOptions = Mark{annotations, "argocd.argoproj.io/sync-options"}
	argoMigrates    = Mark{annotations, "argocd.argoproj.io/client-side-apply-migration-manager"}
)

const respectIgnores = "RespectIgnoreDifferences=true"

// Application is the part of an Argo CD Application's spec that bears on ownership.
type Application struct {
	Destination struct {
		Namespace string `json:"namespace"`
	} `json:"destination"`
	Source struct {
		Helm struct {
			ReleaseName string `json:"releaseName"`
		} `json:"helm"`
	} `json:"source"`
	IgnoreDifferences []argoIgnore `json:"ignoreDifferences"`
	SyncPolicy        struct {
		SyncOptions []string `json:"syncOptions"`
	} `json:"syncPolicy"`
}

type argoIgnore struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`

	JSONPointers          []string `json:"jsonPointers"`
	JQPathExpressions     []string `json:"jqPathExpressions"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers"`
}

// SpecOf decodes the spec of an Application or a Kustomization. A nil object gives the zero spec.
func SpecOf[Spec Application | Kustomization](object *unstructured.Unstructured) (Spec, error) {
	var spec Spec
	if object == nil {
		return spec, nil
	}
	content, _ := object.Object["spec"].(map[string]any)
	return spec, runtime.DefaultUnstructuredConverter.FromUnstructured(content, &spec)
}

// ServerSide reports whether the Application turns server-side apply on.
func (a Application) ServerSide() bool {
	return slices.Contains(a.SyncPolicy.SyncOptions, "ServerSideApply=true")
}

// Validate finds a jq expression that Argo CD could not use either.
func (a Application) Validate() error {
	for _, rule := range a.IgnoreDifferences {
		for _, expression := range rule.JQPathExpressions {
			if _, err := gojq.Parse(expression); err != nil {
				return fmt.Errorf("the jq expression %q: %w", expression, err)
			}
		}
	}
	return nil
}

func treatArgo(run Run, object Subject, treatment *Treatment) {
	application, _ := SpecOf[Application](run.Settings)
	events := words(cmp.Or(argoHook.On(object.Manifest), helmHook.On(object.Manifest)))
	syncHooks := []string{"presync", "sync", "postsync", "pre-install", "pre-upgrade", "post-install", "post-upgrade"}
	if slices.ContainsFunc(events, func(event string) bool { return slices.Contains(syncHooks, event) }) {
		treatment.Recreate = true
	} else if len(events) > 0 && !slices.Contains(events, "crd-install") {
		treatment.Skip = &Verdict{"hook", "Argo CD does not apply this hook in an ordinary sync."}
	}

	own := words(argoSyncOptions.On(object.Manifest))
	has := func(option string) bool {
		return slices.Contains(own, strings.ToLower(option)) || slices.Contains(application.SyncPolicy.SyncOptions, option)
	}
	treatment.Replace = has("Replace=true")
	treatment.Recreate = treatment.Recreate || (treatment.Replace && has("Force=true"))
	switch {
	case treatment.Replace, slices.Contains(own, "serversideapply=false"):
		treatment.ServerSide = false
	case slices.Contains(own, "serversideapply=true"):
		treatment.ServerSide = true
	}
	if !slices.Contains(application.SyncPolicy.SyncOptions, "ClientSideApplyMigration=false") {
		treatment.Absorbs = append(treatment.Absorbs, updateBy(cmp.Or(argoMigrates.On(run.Settings), clientSideKubectl)))
	}
}

func argoIgnores(run Run, object Subject, field Field) (bool, string) {
	application, _ := SpecOf[Application](run.Settings)
	covered := slices.ContainsFunc(application.IgnoreDifferences, func(rule argoIgnore) bool { return rule.covers(object, field) })
	if covered && !slices.Contains(application.SyncPolicy.SyncOptions, respectIgnores) {
		return false, "The Application lists this field under `ignoreDifferences`, but without the sync option `" + respectIgnores +
			"` that only hides the diff, and the next sync still overwrites it."
	}
	return covered, ""
}

func (rule argoIgnore) covers(object Subject, field Field) bool {
	key := object.Key
	if (rule.Group == "" && key.Group != "") || !fields.MatchName(rule.Group, key.Group) || rule.Kind == "" || !fields.MatchName(rule.Kind, key.Kind) ||
		(rule.Name != "" && rule.Name != key.Name) || (rule.Namespace != "" && rule.Namespace != key.Namespace) {
		return false
	}
	content := cmp.Or(object.Live, object.Manifest).Object
	return pointersCover(rule.JSONPointers, object, field.Path) ||
		slices.ContainsFunc(rule.ManagedFieldsManagers, func(manager string) bool { return slices.Contains(field.Owners, manager) }) ||
		slices.ContainsFunc(rule.JQPathExpressions, func(expression string) bool {
			return jqSelects(expression, content, fields.Position(content, field.Path))
		})
}

func pointersCover(pointers []string, object Subject, path fields.Path) bool {
	pointer := pointerTo(object, path)
	return pointer != "" && slices.ContainsFunc(pointers, func(prefix string) bool {
		return strings.HasPrefix(pointer+"/", strings.TrimSuffix(prefix, "/")+"/")
	})
}

func pointerTo(object Subject, path fields.Path) string {
	return cmp.Or(fields.Pointer(object.Manifest.Object, path), fields.Pointer(cmp.Or(object.Live, object.Manifest).Object, path))
}

// jqSelects gives an expression one second, as Argo CD does. It has no access to files or the environment.
func jqSelects(expression string, content map[string]any, position fields.Path) bool {
	query, err := gojq.Parse("path(" + expression + ")")
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for results := query.RunWithContext(ctx, forJQ(content)); ; {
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

// forJQ copies a value with its integers as int, the only width that gojq takes.
func forJQ(node any) any {
	switch node := node.(type) {
	case int64:
		return int(node)
	case []any:
		items := make([]any, len(node))
		for index, item := range node {
			items[index] = forJQ(item)
		}
		return items
	case map[string]any:
		entries := make(map[string]any, len(node))
		for name, entry := range node {
			entries[name] = forJQ(entry)
		}
		return entries
	}
	return node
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

func argoCede(run Run, object Subject, paths []fields.Path) []Step {
	var pointers, expressions strings.Builder
	for _, path := range paths {
		if expression, keyed := jqPath(path); keyed {
			fmt.Fprintf(&expressions, "        - %s\n", plain.YAML(expression))
		} else {
			fmt.Fprintf(&pointers, "        - %s\n", plain.YAML(pointerTo(object, path)))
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
	return []Step{{"Add this to the Argo CD Application; both halves are needed." + settingsHint(run), "yaml", snippet}}
}

func settingsHint(run Run) string {
	if run.Settings != nil {
		return ""
	}
	return " Then pass it with `--" + strings.ToLower(run.SettingsKind) + "`, so that this check sees it."
}
