// Package flux is Flux's kustomize-controller and helm-controller. It follows Kustomizations and HelmReleases to their
// sources, renders them, and deploys them with the libraries that the controllers use.
package flux

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const prefix = "kustomize.toolkit.fluxcd.io/"

// Kustomization is kustomize-controller.
var Kustomization = kustomization{prefix: prefix, labelGroup: kustomizationKind.Group, Plain: deployer.Plain{
	Name: "flux", Title: "Flux", Manager: "kustomize-controller",
	Forces: true, Substitutes: true, Unrestricted: true, ReadsWholeFolders: true,
	Renderers: render.Files, ForCharts: HelmRelease,
	Marks: []kube.MetadataKey{kube.Label(prefix + "name"), kube.Label(prefix + "namespace")},
	Signals: []string{
		fluxmeta.ReconcileRequestAnnotation, fluxmeta.ForceRequestAnnotation, helmv2.ResetRequestAnnotation,
	},
	Resource: kustomizationKind, Folder: "spec.path",
	Overrides: []string{
		"spec.namePrefix", "spec.nameSuffix", "spec.images", "spec.patches", "spec.components",
		"spec.postBuild.substituteFrom",
	},
	Keeps: []schema.GroupKind{kustomizationKind}, Markers: markerMarks(prefix),
	Recorded: map[schema.GroupKind][]string{
		kustomizationKind: {
			"spec.prune", "spec.deletionPolicy", "spec.suspend", "spec.path", "spec.dependsOn", "spec.kubeConfig",
			"status.inventory",
		},
	},
}}

type kustomization struct {
	deployer.Plain
	// prefix starts the names of the options that an object can have.
	prefix string
	// labelGroup starts the labels that name the unit.
	labelGroup string
}

type spec struct {
	Force          bool `json:"force"`
	CommonMetadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"commonMetadata"`
	Ignore []ignoreRule `json:"ignore"`
}

type ignoreRule struct {
	Paths  []string       `json:"paths"`
	Target types.Selector `json:"target"`
}

func (kustomization) Validate(resource *unstructured.Unstructured) error {
	_, err := deployer.SettingsIn[spec](resource)
	return err
}

func (kustomization) Render(ctx context.Context, u *model.Unit, cluster deployer.Cluster) {
	u.Account = accountOf(u)
	if u.IsDeclared() { // it was built when it was followed
		consultLive(ctx, u, cluster)
		return
	}
	// With no variable, Flux leaves every $ alone. Without its Kustomization, we cannot tell whether it has one.
	u.Objects = refuseTwins(u.Objects)
	u.Objects = SubstituteIn(u, u.Variables, len(u.Variables) > 0)
}

// Settle infers a targetNamespace when the Kustomization is not given. The sign of one is that Flux has deployed
// into the unit's namespace a manifest that names no namespace.
func (kustomization) Settle(u *model.Unit, live func() deployer.Survey) error {
	if u.Resource != nil || u.EnforceNamespace {
		return nil
	}
	nameless := map[string]bool{}
	for _, manifest := range model.Manifests(cmp.Or(u.Base, u).Objects) {
		nameless[manifest.GetName()] = manifest.GetNamespace() == ""
	}
	placed := seq.Where(live(), func(object deployer.Metadata) bool {
		return object.Namespace == u.Namespace && nameless[object.Name]
	})
	if placed.Wrote(u.FieldManager, managedfields.Apply) {
		assumption := message.AssumedTarget.With(message.Evidence{Namespace: u.Namespace})
		assumption.Target, assumption.Kind, assumption.Name = u.Name, "Namespace", u.Namespace
		u.EnforceNamespace = true
		u.Unapplied = append(u.Unapplied, assumption)
	}
	return nil
}

// option reads one of Flux's per-object options, which may be a label or an annotation in any case.
func (k kustomization) option(object *unstructured.Unstructured, name string) string {
	return strings.ToLower(cmp.Or(kube.Annotation(k.prefix+name).On(object), kube.Label(k.prefix+name).On(object)))
}

// accountOf is the service account that a controller impersonates for the unit, or empty:
// https://github.com/fluxcd/pkg/blob/runtime/v0.88.0/runtime/client/impersonator.go
func accountOf(u *model.Unit) string {
	name, _ := setting(u.Resource, "serviceAccountName").(string)
	if name == "" || u.Command() != api.CommandCheck {
		return ""
	}
	return serviceaccount.MakeUsername(cmp.Or(u.Resource.GetNamespace(), system), name)
}

func (k kustomization) Treat(object deployer.Object, treatment *model.Treatment) {
	says := func(name, value string) bool {
		return k.option(object.Manifest, name) == value || k.option(object.Live, name) == value
	}
	treatment.LeavesAlone = says("reconcile", "disabled") || says("ssa", "ignore") || says("ssa", "ifnotpresent")
	if !says("ssa", "merge") {
		// Flux takes over the fields of every manager whose name starts with kubectl. Those such as kubectl-edit are
		// manual changes and not earlier deployers, so they count as reverted and not as absorbed.
		treatment.Absorbs = []managedfields.Owner{{Manager: "kubectl", Operation: managedfields.Apply}}
		treatment.Reverts = "kubectl*"
		treatment.Absorb(kubectl.ClientSideManager)
		treatment.Absorb("before-first-apply")
	}
	if strings.Contains(object.Source.Text, "${") {
		treatment.WrongType = message.WrongTypeFilled
	}
	treatment.DryRunsFirst, treatment.RecreatesBy = true, "spec.force"
	if says("force", "enabled") {
		treatment.RecreatesBy = k.prefix + "force"
	}
}

// Stalls is always true, since Flux dry-runs all of a stage before it applies any of it.
func (kustomization) Stalls(*model.Unit, *unstructured.Unstructured, schema.GroupKind) bool {
	return true
}

func (kustomization) Ignores(object deployer.Object, path fields.Path) (bool, message.Code) {
	settings, _ := deployer.SpecOf[spec](object.Unit)
	return covers(settings.Ignore, object, path), ""
}

func covers(rules []ignoreRule, object deployer.Object, path fields.Path) bool {
	return slices.ContainsFunc(rules, func(rule ignoreRule) bool {
		return selects(rule.Target, object) && object.Covered(path, rule.Paths)
	})
}

func selects(target types.Selector, object deployer.Object) bool {
	has := func(expression string, set map[string]string) bool {
		selector, err := labels.Parse(expression)
		return err == nil && selector.Matches(labels.Set(set))
	}
	key, manifest := object.Key, object.Manifest
	pattern, err := types.NewSelectorRegex(&target)
	if err != nil {
		return false
	}
	gvk := resid.Gvk{Group: key.Group, Version: manifest.GroupVersionKind().Version, Kind: key.Kind}
	return pattern.MatchGvk(gvk) &&
		pattern.MatchName(key.Name) && pattern.MatchNamespace(key.Namespace) &&
		has(target.LabelSelector, manifest.GetLabels()) && has(target.AnnotationSelector, manifest.GetAnnotations())
}

func (kustomization) Cede(object deployer.Object, paths []fields.Path) []message.Remedy {
	snippet := "spec:\n  ignore:\n    - paths:\n"
	for _, path := range paths {
		snippet += "        - " + escape.YAML(object.Pointer(path)) + "\n"
	}
	kind := escape.YAML(object.Key.Kind)
	namePattern := escape.YAML(regexp.QuoteMeta(object.Key.Name))
	snippet += fmt.Sprintf("      target:\n        kind: %s\n        name: %s", kind, namePattern)
	evidence := message.Evidence{Snippet: snippet, Unseen: object.Unit.Resource == nil}
	return []message.Remedy{message.IgnoreInFlux.With(evidence)}
}
