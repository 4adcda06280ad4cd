package deployers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

const fluxPrefix = "kustomize.toolkit.fluxcd.io/"

var (
	fluxMarks     = []Mark{{labels, fluxPrefix + "name"}, {labels, fluxPrefix + "namespace"}}
	fluxHelmMarks = []Mark{{labels, "helm.toolkit.fluxcd.io/name"}, {labels, "helm.toolkit.fluxcd.io/namespace"}}
)

// Kustomization is the part of a Flux Kustomization's spec that bears on what is applied.
type Kustomization struct {
	TargetNamespace string `json:"targetNamespace"`
	Force           bool   `json:"force"`
	CommonMetadata  struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"commonMetadata"`
	Ignore []struct {
		Paths  []string   `json:"paths"`
		Target fluxTarget `json:"target"`
	} `json:"ignore"`
	PostBuild *struct {
		Substitute map[string]string `json:"substitute"`
	} `json:"postBuild"`
}

type fluxTarget struct {
	Group              string `json:"group"`
	Version            string `json:"version"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	Namespace          string `json:"namespace"`
	LabelSelector      string `json:"labelSelector"`
	AnnotationSelector string `json:"annotationSelector"`
}

// FluxOption reads one of Flux's per-object options, which may be a label or an annotation in any case.
func FluxOption(object *unstructured.Unstructured, name string) string {
	return strings.ToLower(cmp.Or(Mark{annotations, fluxPrefix + name}.On(object), Mark{labels, fluxPrefix + name}.On(object)))
}

func treatFlux(run Run, object Subject, treatment *Treatment) {
	says := func(name, value string) bool {
		return FluxOption(object.Manifest, name) == value || FluxOption(object.Live, name) == value
	}
	switch {
	case says("reconcile", "disabled"):
		treatment.Skip = &Verdict{"flux-ignored", "Flux does not apply it: `" + fluxPrefix + "reconcile` is `disabled`."}
	case says("ssa", "ignore"):
		treatment.Skip = &Verdict{"flux-ignored", "Flux does not apply it: `" + fluxPrefix + "ssa` is `Ignore`."}
	case object.Live != nil && FluxOption(object.Manifest, "ssa") == "ifnotpresent":
		treatment.Skip = &Verdict{"flux-ignored", "It exists, and Flux only creates it: `" + fluxPrefix + "ssa` is `IfNotPresent`."}
	case !says("ssa", "merge"):
		// Flux cleans up kubectl-edit and its kin too, but a lost hot-fix is not harmless.
		treatment.Absorbs = []ownership.Owner{updateBy(clientSideKubectl), updateBy("before-first-apply"), {Manager: "kubectl", Operation: ownership.Apply}}
		treatment.Reverts = "kubectl*"
	}
	kustomization, _ := SpecOf[Kustomization](run.Settings)
	treatment.RecreateIfImmutable = kustomization.Force || says("force", "enabled")
	if run.Settings == nil {
		return
	}
	treatment.Metadata[fluxMarks[0]] = run.Settings.GetName()
	if namespace := run.Settings.GetNamespace(); namespace != "" {
		treatment.Metadata[fluxMarks[1]] = namespace
	}
	for key, value := range kustomization.CommonMetadata.Labels {
		treatment.Metadata[Mark{labels, key}] = value
	}
	for key, value := range kustomization.CommonMetadata.Annotations {
		treatment.Metadata[Mark{annotations, key}] = value
	}
}

func treatFluxHelm(run Run, object Subject, treatment *Treatment) {
	run.Release.TakeOwnership = true
	treatHelm(run, object, treatment)
}

func fluxIgnores(run Run, object Subject, field Field) (bool, string) {
	kustomization, _ := SpecOf[Kustomization](run.Settings)
	for _, rule := range kustomization.Ignore {
		if rule.Target.selects(object) && pointersCover(rule.Paths, object, field.Path) {
			return true, ""
		}
	}
	return false, ""
}

func (t fluxTarget) selects(object Subject) bool {
	matches := func(expression, text string) bool {
		matched, _ := regexp.MatchString("^(?:"+expression+")$", text)
		return expression == "" || matched
	}
	selects := func(expression string, set map[string]string) bool {
		selector, err := k8slabels.Parse(expression)
		return err == nil && selector.Matches(k8slabels.Set(set))
	}
	return !slices.Contains([]bool{
		matches(t.Group, object.Key.Group), matches(t.Version, object.Manifest.GroupVersionKind().Version),
		matches(t.Kind, object.Key.Kind), matches(t.Name, object.Key.Name), matches(t.Namespace, object.Key.Namespace),
		selects(t.LabelSelector, object.Manifest.GetLabels()), selects(t.AnnotationSelector, object.Manifest.GetAnnotations()),
	}, false)
}

func fluxCede(run Run, object Subject, paths []fields.Path) []Step {
	snippet := "spec:\n  ignore:\n    - paths:\n"
	for _, path := range paths {
		snippet += "        - " + plain.YAML(pointerTo(object, path)) + "\n"
	}
	snippet += fmt.Sprintf("      target:\n        kind: %s\n        name: %s", plain.YAML(object.Key.Kind), plain.YAML(regexp.QuoteMeta(object.Key.Name)))
	return []Step{{"Add this to the Flux Kustomization (kustomize-controller 1.9 or later)." + settingsHint(run), "yaml", snippet}}
}
