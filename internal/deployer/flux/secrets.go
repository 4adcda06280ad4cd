package flux

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// DeployedBy reads the labels that the controllers set.
func (Follower) DeployedBy(live *unstructured.Unstructured) []kube.Key {
	return seq.Where([]kube.Key{
		{
			GroupKind: kustomizationKind,
			Namespace: kube.Label(prefix + "namespace").On(live),
			Name:      kube.Label(prefix + "name").On(live),
		},
		ResourceSet.Tracker(live),
		{GroupKind: releaseKind, Namespace: releaseNamespace.On(live), Name: releaseName.On(live)},
	}, func(key kube.Key) bool { return key.Namespace != "" && key.Name != "" })
}

// TakesSecrets reports whether a Kustomization or a HelmRelease, which may be nil, reads a Secret's values or decrypts.
func (Follower) TakesSecrets(resource *unstructured.Unstructured) bool {
	decrypts := fields.At(resource, fields.Named("spec", "decryption")) != nil
	return decrypts || len(holdersOf(resource, kube.Secret.Kind)) > 0
}

func holdersOf(resource *unstructured.Unstructured, kind string) []string {
	variables, _ := fields.At(resource, fields.Named("spec", "postBuild", "substituteFrom")).([]any)
	values, _ := fields.At(resource, fields.Named("spec", "valuesFrom")).([]any)
	return seq.Pick(slices.Concat(variables, values), func(reference any) (string, bool) {
		return fields.Or(reference, "", "name"), fields.Or(reference, "", "kind") == kind
	})
}

// readsSecret also counts a value that reaches the unit through its own spec, or through a ConfigMap.
func (p *planner) readsSecret() bool {
	mayHoldOne := func(object model.Object) bool {
		return object.Masked != nil || object.Encrypted || object.Problem != nil
	}
	substitutes := fields.At(p.declared.Manifest, fields.Named("spec", "postBuild")) != nil
	if substitutes && len(p.world.MaskedVariables()) > 0 {
		return true
	}
	return mayHoldOne(p.declared) || Follower{}.TakesSecrets(p.declared.Manifest) ||
		slices.ContainsFunc(holdersOf(p.declared.Manifest, kube.ConfigMap.Kind), func(name string) bool {
			return mayHoldOne(p.world.Rendered(p.holderKey(kube.ConfigMap.Kind, name)))
		})
}

// fromSecret names the settings that a Secret's value went into, other than the allowed ones.
func fromSecret(object model.Object, allowed ...string) (settings []string) {
	if object.Masked == nil {
		return nil
	}
	differs := func(path ...string) bool {
		field := fields.Named(path...)
		return !reflect.DeepEqual(fields.At(object.Manifest, field), fields.At(object.Masked, field))
	}
	actual, masked := effective(object.Manifest), effective(object.Masked)
	for _, key := range slices.Sorted(maps.Keys(actual)) {
		if _, isPublic := masked[key]; !isPublic {
			settings = append(settings, "spec")
		} else if !slices.Contains(allowed, key) && !reflect.DeepEqual(actual[key], masked[key]) {
			settings = append(settings, "spec."+key)
		}
	}
	if differs("spec", "postBuild", "substituteFrom") {
		settings = append(settings, "spec.postBuild.substituteFrom")
	}
	return settings
}
