package flux

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// inputSet is what `inputs` stands for in one pass over a ResourceSet's templates.
type inputSet = map[string]any

// provided are the input sets of one object: the ResourceSet itself, or a provider.
type provided struct {
	by   *unstructured.Unstructured
	sets []inputSet
}

// maxPermutations is the operator's own limit.
const maxPermutations = 10_000

// usesID finds the built-in input `id`, whose value the operator does not document.
var usesID = regexp.MustCompile(`inputs(\.\w+)?\.id\b|inputs "id"`)

// inputsOf is false if only the operator can know the inputs.
func (p *planner) inputsOf(set setSpec) (inputs []inputSet, areKnown bool) {
	all, areKnown := p.staticProviders(set)
	if len(set.Inputs) > 0 {
		all = slices.Insert(all, 0, provided{p.declared.Manifest, set.Inputs})
	}
	switch {
	case len(set.Inputs)+len(set.InputsFrom) == 0:
		return []inputSet{{}}, true
	case set.InputStrategy.Name == "Permute":
		inputs = permuted(all)
	default:
		inputs = seq.Flat(all, provided.withBuiltIns)
	}
	lacksID := slices.ContainsFunc(inputs, func(each inputSet) bool { return each["id"] == nil })
	needsID := lacksID && slices.ContainsFunc(set.templates(), usesID.MatchString)
	return inputs, areKnown && !needsID && len(inputs) <= maxPermutations
}

// providersOf gives the set's providers that the repository has. It is false if a reference finds none.
func (p *planner) providersOf(set setSpec) (all []model.Object, areAll bool) {
	areAll = true
	for _, reference := range set.InputsFrom {
		selector, err := metav1.LabelSelectorAsSelector(reference.Selector)
		if err != nil {
			return nil, false
		}
		chosen := seq.Where(p.world.AllRendered(providerKind), func(provider model.Object) bool {
			manifest := provider.Manifest
			isMeant := manifest.GetName() == reference.Name || selector.Matches(labels.Set(manifest.GetLabels()))
			return isMeant && manifest.GetNamespace() == p.key.Namespace
		})
		all, areAll = append(all, chosen...), areAll && len(chosen) > 0
	}
	return seq.Unique(all, func(provider model.Object) string { return provider.Manifest.GetName() }), areAll
}

// staticProviders is false unless the repository has every provider of the set, each with the type Static.
func (p *planner) staticProviders(set setSpec) (all []provided, areAll bool) {
	providers, areAll := p.providersOf(set)
	isDynamic := func(provider model.Object) bool {
		return provider.Problem != nil || provider.Masked != nil || setting(provider.Manifest, "type") != "Static"
	}
	if !areAll || slices.ContainsFunc(providers, isDynamic) {
		return nil, false
	}
	return seq.Map(model.Manifests(providers), func(manifest *unstructured.Unstructured) provided {
		return provided{manifest, []inputSet{fields.Or(manifest.Object, inputSet{}, "spec", "defaultValues")}}
	}), true
}

// withBuiltIns gives copies, since a template may modify its inputs.
func (p provided) withBuiltIns() []inputSet {
	return seq.Map(p.sets, func(own inputSet) inputSet {
		whole := inputSet{}
		maps.Copy(whole, runtime.DeepCopyJSON(own))
		whole["provider"] = map[string]any{
			"apiVersion": p.by.GetAPIVersion(), "kind": p.by.GetKind(),
			"name": p.by.GetName(), "namespace": p.by.GetNamespace(),
		}
		return whole
	})
}

// permuted gives every choice of one set from each object, under that object's name with underscores.
func permuted(all []provided) []inputSet {
	choices := []inputSet{{}}
	for _, each := range all {
		words := strings.FieldsFunc(each.by.GetName(), func(r rune) bool { return r == '-' || r == '.' })
		choices = seq.Flat(choices[:min(len(choices), maxPermutations+1)], func(earlier inputSet) []inputSet {
			return seq.Map(each.withBuiltIns(), func(own inputSet) inputSet {
				choice := maps.Clone(earlier)
				choice[strings.Join(words, "_")] = own
				return choice
			})
		})
	}
	return choices
}
