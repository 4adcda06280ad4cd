package flux

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// The Flux Operator's ResourceSet, as its documentation describes it:
// https://fluxoperator.dev/docs/crd/resourceset/

const (
	operatorGroup  = "fluxcd.controlplane.io"
	operatorPrefix = operatorGroup + "/"
	// setGroup starts the labels of the objects that a ResourceSet deploys.
	setGroup = "resourceset." + operatorGroup
)

var (
	setKind      = schema.GroupKind{Group: operatorGroup, Kind: "ResourceSet"}
	providerKind = schema.GroupKind{Group: operatorGroup, Kind: "ResourceSetInputProvider"}
)

// ResourceSet is the Flux Operator. It applies and prunes as kustomize-controller does, under names of its own.
var ResourceSet = resourceSet{kustomization{prefix: operatorPrefix, labelGroup: setGroup, Plain: deployer.Plain{
	Name: "flux-operator", Title: "The Flux Operator", Manager: "flux-operator",
	Forces: true, OnlyDeclared: true,
	Marks:    []kube.MetadataKey{kube.Label(setGroup + "/name"), kube.Label(setGroup + "/namespace")},
	Resource: setKind, Keeps: []schema.GroupKind{setKind}, Markers: markerMarks(operatorPrefix),
	Recorded: map[schema.GroupKind][]string{setKind: {"status.inventory"}},
}}}

type resourceSet struct{ kustomization }

// Cede has no setting to offer.
func (resourceSet) Cede(deployer.Object, []fields.Path) []message.Remedy { return nil }

type setSpec struct {
	Inputs     []inputSet
	InputsFrom []struct {
		Name     string
		Selector *metav1.LabelSelector
	}
	InputStrategy     struct{ Name string }
	Resources         []map[string]any
	ResourcesTemplate string
	DependsOn         []struct {
		APIVersion, Kind, Namespace, Name string
		Ready                             bool
	}
}

func (p *planner) planSet() *message.Problem {
	set, problem := specOf[setSpec](p.declared.Manifest)
	if problem != nil {
		p.Unknown = true
		return problem
	}
	p.Suspended = ResourceSet.option(p.declared.Manifest, "reconcile") == "disabled"
	p.Suspension, p.DependsOn = nil, nil
	for _, each := range set.DependsOn {
		kind := schema.FromAPIVersionAndKind(each.APIVersion, each.Kind).GroupKind()
		key := kube.Key{GroupKind: kind, Namespace: cmp.Or(each.Namespace, p.key.Namespace), Name: each.Name}
		switch {
		case !(Follower{}).Declares(kind):
		case each.Ready:
			p.DependsOn = append(p.DependsOn, key)
		default:
			p.Needs = append(p.Needs, key)
		}
	}
	p.Render = func(ctx context.Context, _ *fetch.Fetcher) deployer.Rendered { return p.renderSet(ctx, set) }
	return nil
}

func (p *planner) renderSet(ctx context.Context, set setSpec) (rendered deployer.Rendered) {
	rendered.Spec = model.Spec{Deployer: ResourceSet.Name, Resource: p.declared.Manifest}
	inputs, areKnown := p.inputsOf(set)
	if !areKnown {
		providers, _ := p.providersOf(set)
		rendered.Inputs = []any{seq.Map(model.Manifests(providers), effective)} // so that their change is the set's
		p.standInForSet(ctx, &rendered)
		return rendered
	}
	objects, problem := p.generateSet(set, inputs)
	if p.declared.Masked != nil {
		maskedSet, _ := specOf[setSpec](p.declared.Masked) // it differs only in texts
		maskedInputs, _ := p.inputsOf(maskedSet)
		masked, maskedProblem := p.generateSet(maskedSet, maskedInputs)
		if problem != nil { // its words may quote the Secret's value
			problem = cmp.Or(maskedProblem, message.SetFails.Problem())
		}
		objects = render.PairMasked(objects, masked, func() redact.Words { return nil })
	}
	if problem != nil {
		return deployer.Rendered{Problem: problem}
	}
	for _, object := range objects {
		if object.Problem == nil && ResourceSet.option(object.Manifest, "copyFrom") != "" {
			object.Problem = message.CopiedByOperator.Problem() // other units then read the live one
		} else {
			rendered.Preview = append(rendered.Preview, object)
		}
		rendered.Spec.Objects = append(rendered.Spec.Objects, object)
	}
	return rendered
}

// standInForSet follows the units that the cluster has for a set whose inputs only the operator can find.
func (p *planner) standInForSet(ctx context.Context, rendered *deployer.Rendered) {
	owned := labels.Set{setGroup + "/name": p.key.Name, setGroup + "/namespace": p.key.Namespace}.String()
	var unread *message.Problem
	for _, kind := range []schema.GroupKind{kustomizationKind, releaseKind, setKind} {
		live := p.world.Look(ctx, kind.WithVersion(""), "", "", owned)
		unread = cmp.Or(unread, live.Problem)
		for _, each := range live.Objects {
			object := model.Object{Manifest: deployer.AsDeclared(each), Source: p.fetchedSource(api.Source{})}
			rendered.Preview = append(rendered.Preview, object)
			object.Problem = message.GeneratedByOperator.Problem()
			rendered.Spec.Objects = append(rendered.Spec.Objects, object)
		}
	}
	rendered.Spec.IsPart = true
	gap := message.InputsFromLive.With(message.Evidence{Count: len(rendered.Preview), Because: unread.Reasons()})
	rendered.Gaps = append(rendered.Gaps, gap)
}

// generateSet fills each template with each input set. Of two objects with one name, the first counts.
func (p *planner) generateSet(set setSpec, inputs []inputSet) (objects []model.Object, _ *message.Problem) {
	functions, done := p.repository.Limited("the ResourceSet " + p.key.Name)
	defer done()
	var current inputSet
	functions["inputs"] = func() inputSet { return current }
	functions["slugify"] = slugify
	functions["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	fails := func(err error) *message.Problem {
		return message.SetFails.With(message.Evidence{Other: p.repository.Guard.Quote(err.Error())})
	}
	for _, text := range set.templates() {
		parsed, err := template.New("").Delims("<<", ">>").Funcs(functions).Option("missingkey=error").Parse(text)
		if err != nil {
			return nil, fails(err)
		}
		for _, current = range inputs {
			var filled strings.Builder
			if err := parsed.Execute(&filled, nil); err != nil {
				return nil, fails(err)
			}
			objects = append(objects, p.repository.Documents(render.Written{Text: filled.String()})...)
		}
	}
	broken := seq.First(objects, func(object model.Object) bool { return object.Problem != nil })
	if broken.Problem != nil {
		return nil, message.SetFails.With(message.Evidence{Because: broken.Problem.Reasons()})
	}
	objects = seq.Pick(objects, func(object model.Object) (model.Object, bool) {
		object.Source = p.fetchedSource(api.Source{})
		p.repository.Guard.LearnObject(object.Manifest)
		return object, ResourceSet.option(object.Manifest, "reconcile") != "disabled"
	})
	return seq.Unique(objects, func(object model.Object) kube.Key { return kube.KeyOf(object.Manifest) }), nil
}

func (s setSpec) templates() []string {
	texts := seq.Map(s.Resources, func(resource map[string]any) string {
		text, _ := yaml.Marshal(resource) // it was JSON before
		return string(text)
	})
	return append(texts, s.ResourcesTemplate)
}

var notInLabel = regexp.MustCompile(`[^a-z0-9_]+`)

// slugify makes a label's value of a text.
func slugify(text string) string {
	slug := notInLabel.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(slug[:min(len(slug), validation.DNS1123LabelMaxLength)], "-_")
}
