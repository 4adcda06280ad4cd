// Package flux is Flux's kustomize-controller and helm-controller.
package flux

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const prefix = "kustomize.toolkit.fluxcd.io/"

// The deployers.
var (
	Kustomization = kustomization{deployer.Plain{
		Name: "flux", Title: "Flux", Manager: "kustomize-controller", Forces: true, Substitutes: true,
		Renderers: source.Files, ForCharts: HelmRelease,
		Marks:    []deployer.Mark{deployer.Label(prefix + "name"), deployer.Label(prefix + "namespace")},
		Resource: schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"},
		Unread:   []string{"spec.namePrefix", "spec.nameSuffix", "spec.images", "spec.patches", "spec.components", "spec.postBuild.substituteFrom"},
	}}
	HelmRelease = helmRelease{helm.As(deployer.Plain{
		Name: "flux-helm", Title: "Flux", Manager: "helm-controller", Forces: true, Substitutes: true,
		Marks: []deployer.Mark{deployer.Label("helm.toolkit.fluxcd.io/name"), deployer.Label("helm.toolkit.fluxcd.io/namespace")},
	})}
)

type (
	kustomization struct{ deployer.Plain }
	// helmRelease also reads a Kustomization, which a user may give together with a chart.
	helmRelease struct{ deployer.Deployer }
)

type spec struct {
	TargetNamespace string `json:"targetNamespace"`
	Force           bool   `json:"force"`
	CommonMetadata  struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"commonMetadata"`
	Ignore []struct {
		Paths  []string       `json:"paths"`
		Target types.Selector `json:"target"`
	} `json:"ignore"`
	PostBuild *postBuildSpec `json:"postBuild"`
}

type postBuildSpec struct {
	Substitute map[string]string `json:"substitute"`
}

func (helmRelease) Configure(u *unit.Unit) error { return Kustomization.Configure(u) }

func (kustomization) Configure(u *unit.Unit) error {
	settings, err := deployer.SpecOf[spec](u)
	u.Namespace = cmp.Or(u.Namespace, settings.TargetNamespace)
	return err
}

func (r helmRelease) Render(ctx context.Context, u *unit.Unit, cluster deployer.Cluster) {
	r.Deployer.Render(ctx, u, cluster)
	postBuild(u, false)
}

func (kustomization) Render(_ context.Context, u *unit.Unit, _ deployer.Cluster) {
	// Flux leaves variables alone unless its Kustomization has a postBuild.
	settings, _ := deployer.SpecOf[spec](u)
	postBuild(u, u.Resource == nil || settings.PostBuild != nil)
}

func postBuild(u *unit.Unit, substitutes bool) {
	settings, _ := deployer.SpecOf[spec](u)
	u.Objects = slices.Clone(u.Objects)
	if substitutes || len(u.Variables) > 0 {
		u.Objects = Substitute(u.Objects, labels.Merge(cmp.Or(settings.PostBuild, &postBuildSpec{}).Substitute, u.Variables))
	}
	for index := range u.Objects {
		if object := &u.Objects[index]; object.Manifest != nil && settings.TargetNamespace != "" {
			object.Manifest = object.Manifest.DeepCopy()
			object.Manifest.SetNamespace(settings.TargetNamespace)
		}
	}
}

// option reads one of Flux's per-object options, which may be a label or an annotation in any case.
func option(object *unstructured.Unstructured, name string) string {
	return strings.ToLower(cmp.Or(deployer.Annotation(prefix+name).On(object), deployer.Label(prefix+name).On(object)))
}

func (k kustomization) Treat(object deployer.Object, treatment *deployer.Treatment) {
	says := func(name, value string) bool {
		return option(object.Manifest, name) == value || option(object.Live, name) == value
	}
	switch {
	case says("reconcile", "disabled"):
		treatment.Skip = message.FluxIgnores.With(message.Evidence{Annotation: prefix + "reconcile", Value: "disabled"})
	case says("ssa", "ignore"):
		treatment.Skip = message.FluxIgnores.With(message.Evidence{Annotation: prefix + "ssa", Value: "Ignore"})
	case object.Live != nil && option(object.Manifest, "ssa") == "ifnotpresent":
		treatment.Skip = message.FluxOnlyCreates.With(message.Evidence{Annotation: prefix + "ssa"})
	case !says("ssa", "merge"):
		// Flux cleans up kubectl-edit and its kin too, but a lost hot-fix is not harmless.
		treatment.Absorbs, treatment.Reverts = []ownership.Owner{{Manager: "kubectl", Operation: ownership.Apply}}, "kubectl*"
		treatment.Absorb(kubectl.ClientSideManager)
		treatment.Absorb("before-first-apply")
	}
	if strings.Contains(object.Source.Text, "${") {
		treatment.WrongType = message.WrongTypeFilled
	}
	settings, _ := deployer.SpecOf[spec](object.Unit)
	treatment.RecreateIfImmutable = settings.Force || says("force", "enabled")
	if resource := object.Unit.Resource; resource != nil {
		treatment.Metadata[k.Marks[0]] = resource.GetName()
		if resource.GetNamespace() != "" {
			treatment.Metadata[k.Marks[1]] = resource.GetNamespace()
		}
	}
	for key, value := range settings.CommonMetadata.Labels {
		treatment.Metadata[deployer.Label(key)] = value
	}
	for key, value := range settings.CommonMetadata.Annotations {
		treatment.Metadata[deployer.Annotation(key)] = value
	}
}

func (kustomization) Ignores(object deployer.Object, path fields.Path) (bool, message.Code) {
	settings, _ := deployer.SpecOf[spec](object.Unit)
	for _, rule := range settings.Ignore {
		if selects(rule.Target, object) && object.Covered(path, rule.Paths) {
			return true, message.Code{}
		}
	}
	return false, message.Code{}
}

func selects(target types.Selector, object deployer.Object) bool {
	has := func(expression string, set map[string]string) bool {
		selector, err := labels.Parse(expression)
		return err == nil && selector.Matches(labels.Set(set))
	}
	key, manifest := object.Key, object.Manifest
	pattern, err := types.NewSelectorRegex(&target)
	return err == nil && pattern.MatchGvk(resid.Gvk{Group: key.Group, Version: manifest.GroupVersionKind().Version, Kind: key.Kind}) &&
		pattern.MatchName(key.Name) && pattern.MatchNamespace(key.Namespace) &&
		has(target.LabelSelector, manifest.GetLabels()) && has(target.AnnotationSelector, manifest.GetAnnotations())
}

func (kustomization) Cede(object deployer.Object, paths []fields.Path) []message.Remedy {
	snippet := "spec:\n  ignore:\n    - paths:\n"
	for _, path := range paths {
		snippet += "        - " + plain.YAML(object.Pointer(path)) + "\n"
	}
	snippet += fmt.Sprintf("      target:\n        kind: %s\n        name: %s", plain.YAML(object.Key.Kind), plain.YAML(regexp.QuoteMeta(object.Key.Name)))
	return []message.Remedy{message.IgnoreInFlux.With(message.Evidence{Snippet: snippet, Unseen: object.Unit.Resource == nil})}
}

// variable matches the escape $${, or ${NAME} with whatever follows the name.
var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)([^}]*)\}`)

// Substitute fills ${VAR} as Flux does: in the YAML text, so that `replicas: ${COUNT}` becomes a number.
// An object with a variable that it cannot fill gets a Problem.
func Substitute(objects []api.Object, values map[string]string) []api.Object {
	objects = slices.Clone(objects)
	for index := range objects {
		object := &objects[index]
		mayHaveVariables := object.Source.Text == "" || object.Source.Renderer != "" || strings.Contains(object.Source.Text, "${")
		if object.Problem == nil && mayHaveVariables && option(object.Manifest, "substitute") != "disabled" {
			substitute(object, values)
		}
	}
	return objects
}

func substitute(object *api.Object, values map[string]string) {
	text, err := yaml.Marshal(object.Manifest.Object)
	if err != nil || !variable.Match(text) {
		return
	}
	var unfilled []string
	filled := variable.ReplaceAllStringFunc(string(text), func(match string) string {
		parts := variable.FindStringSubmatch(match)
		name, rest := parts[1], parts[2]
		value, given := values[name]
		switch {
		case name == "":
			return "${"
		case strings.HasPrefix(rest, ":=") || strings.HasPrefix(rest, ":-"):
			return cmp.Or(value, rest[2:])
		case given && (rest == "" || rest[0] == '='):
			return value
		case strings.HasPrefix(rest, "="):
			return rest[1:]
		}
		unfilled = append(unfilled, "${"+name+"}")
		return match
	})

	decoded, _ := document.Document{Text: filled}.Decode()
	content, isObject := decoded.(map[string]any)
	switch {
	case len(unfilled) > 0 && kube.KeyOf(object.Manifest).GroupKind == kube.Secret:
		object.Problem = message.UnfilledVariable.Problem() // the name may be part of a password
	case len(unfilled) > 0:
		object.Problem = message.UnfilledVariable.With(message.Evidence{Names: seq.Set(unfilled)})
	case !isObject:
		object.Problem = message.BrokenByVariable.Problem()
	default:
		object.Manifest = &unstructured.Unstructured{Object: content}
	}
}
