package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

type setSpec struct {
	Generators        []map[string]any `json:"generators"`
	Template          map[string]any   `json:"template"`
	TemplatePatch     *string          `json:"templatePatch"`
	GoTemplate        bool             `json:"goTemplate"`
	GoTemplateOptions []string         `json:"goTemplateOptions"`
	SyncPolicy        struct {
		ApplicationsSync            string `json:"applicationsSync"`
		PreserveResourcesOnDeletion bool   `json:"preserveResourcesOnDeletion"`
	} `json:"syncPolicy"`
	IgnoreApplicationDifferences []ignoreRule `json:"ignoreApplicationDifferences"`
}

func (p *planner) planSet(ctx context.Context) *message.Problem {
	set, problem := decode[setSpec](p.declared.Manifest.Object["spec"], "spec")
	p.Inputs, p.Effort = []any{set}, deployer.Eager
	isUnknownOption := func(option string) bool { return !slices.Contains(goOptions, option) }
	if slices.ContainsFunc(set.GoTemplateOptions, isUnknownOption) {
		problem = cmp.Or(problem, invalid("goTemplateOptions has an option that Go's templates do not"))
	}
	policy := p.readSetPolicy(ctx)
	set.SyncPolicy.ApplicationsSync = applicationsSync(policy, set.SyncPolicy.ApplicationsSync)
	p.Render = func(ctx context.Context, fetcher *fetch.Fetcher) deployer.Rendered {
		rendered := p.renderSet(ctx, fetcher, set)
		rendered.Spec.SetPolicy = policy
		return rendered
	}
	return problem
}

func (p *planner) newGeneration(fetcher *fetch.Fetcher, live func() model.Found) *generation {
	return &generation{
		open: func(ctx context.Context, address, revision string) (*render.Tree, error) {
			quiet := *p // a generator's repository is no source of the set's own objects
			quiet.Plan = &deployer.Plan{}
			tree, problem := quiet.locate(appSource{RepoURL: address, TargetRevision: revision}).open(ctx, fetcher)
			if problem != nil {
				return nil, failure{problem}
			}
			return tree, nil
		},
		clusters: func(ctx context.Context) ([]cluster, error) {
			live() // a snapshot and a role need the live Applications, since neither has the clusters' Secrets
			known, problem := p.clusters(ctx)
			if problem != nil && p.world.Purpose() != deployer.Listing {
				return nil, unanswerable{"clusters", problem}
			}
			return known, nil
		},
	}
}

func (p *planner) renderSet(ctx context.Context, fetcher *fetch.Fetcher, set setSpec) (rendered deployer.Rendered) {
	live := sync.OnceValue(func() model.Found {
		return p.world.Look(ctx, applicationKind.WithVersion(""), p.key.Namespace, "", "")
	})
	g := p.newGeneration(fetcher, live)
	functions, done := p.repository.Limited("the ApplicationSet " + p.key.Name)
	defer done()
	if set.GoTemplate {
		g.syntax = goSyntax(functions, set.GoTemplateOptions)
	}
	var applications []*unstructured.Unstructured
	var unanswered []unanswerable
	for _, written := range set.Generators {
		more, err := p.applicationsOf(ctx, g, set, written)
		applications = append(applications, more...)
		if missing, is := errors.AsType[unanswerable](err); is {
			unanswered = append(unanswered, missing)
		} else if failed, is := errors.AsType[failure](err); is {
			rendered.Problem = cmp.Or(rendered.Problem, failed.Problem)
		} else if err != nil {
			rendered.Problem = cmp.Or(rendered.Problem, invalid("%s", p.repository.Guard.Quote(err.Error())))
		}
	}
	rendered.Problem = cmp.Or(rendered.Problem, p.checkMetadata(applications))
	rendered.Files = g.read
	if rendered.Problem != nil && rendered.Problem.Status == api.StatusRejected {
		applications = nil // the controller then writes none
	}
	if set.SyncPolicy.ApplicationsSync == "create-only" || set.SyncPolicy.ApplicationsSync == "create-delete" {
		// The controller does not update under these policies, so a live Application wins over the generated one.
		stillGenerated := seq.Where(p.ownedAmong(live()), func(existing *unstructured.Unstructured) bool {
			return findByName(applications, existing.GetName()) != nil
		})
		applications = seq.Unique(append(stillGenerated, applications...), kube.KeyOf)
	}
	for _, rule := range set.IgnoreApplicationDifferences {
		for _, existing := range p.ownedAmong(live()) {
			if own := findByName(applications, existing.GetName()); own != nil {
				keepOverrides(own, existing, rule)
			}
		}
	}
	if len(unanswered) > 0 {
		applications = seq.Unique(append(applications, p.ownedAmong(live())...), kube.KeyOf)
		p.reportFallback(&rendered, unanswered[0], live())
	}
	rendered.Spec.Deployer = Application.Name
	for _, application := range applications {
		object := model.Object{Manifest: application, Source: api.Source{File: p.place().File, Line: p.place().Line}}
		rendered.Preview = append(rendered.Preview, object)
		object.Problem = message.Generated.Problem()
		rendered.Spec.Objects = append(rendered.Spec.Objects, object)
	}
	return rendered
}

// findByName gives the first of the Applications that has the name, or nil.
func findByName(applications []*unstructured.Unstructured, name string) *unstructured.Unstructured {
	return seq.First(applications, func(each *unstructured.Unstructured) bool { return each.GetName() == name })
}

// keepOverrides leaves an Application as the live one is, where the set's rule points.
func keepOverrides(application, live *unstructured.Unstructured, rule ignoreRule) {
	if cmp.Or(rule.Name, live.GetName()) != live.GetName() {
		return
	}
	for _, position := range slices.Concat(rule.positions(application.Object), rule.positions(live.Object)) {
		if fields.Name(position, 0) != "spec" {
			continue
		}
		value, exists := fields.Get(live.Object, position)
		if !exists {
			application.Object, _ = fields.Without(application.Object, []fields.Path{position})
			continue
		}
		parent, _ := fields.Get(application.Object, position[:len(position)-1])
		isKeyOfMap := isMap(parent) && fields.Name(position, -1) != ""
		if fields.Has(application.Object, position) || isKeyOfMap {
			application.Object = fields.With(application.Object, position, value)
		}
	}
}

func isMap(node any) bool {
	_, is := node.(map[string]any)
	return is
}

// reportFallback says that the live Applications stand in for those of a generator that cannot be run.
// If they cannot be read, it makes the unit unchecked for every change.
func (p *planner) reportFallback(rendered *deployer.Rendered, missing unanswerable, live model.Found) {
	evidence := message.Evidence{Name: missing.name, Because: missing.problem.Reasons()}
	if live.Problem != nil {
		evidence.Then = live.Problem.Reasons()
		rendered.Problem = cmp.Or(rendered.Problem, message.GeneratorUnknown.With(evidence))
		rendered.Unknown = true
		return
	}
	evidence.Count = len(p.ownedAmong(live))
	gap := message.GeneratorFromLive.With(evidence)
	if before := p.world.Before(); before != nil {
		specBefore := fields.At(before.Rendered(p.key).Manifest, fields.Named("spec"))
		specAfter := fields.At(p.world.Rendered(p.key).Manifest, fields.Named("spec"))
		gap.Changed = !reflect.DeepEqual(specBefore, specAfter)
	}
	rendered.Gaps = append(rendered.Gaps, gap)
}

// ownedAmong gives the set's own live Applications, as manifests.
func (p *planner) ownedAmong(live model.Found) []*unstructured.Unstructured {
	return seq.Pick(live.Objects, func(existing *unstructured.Unstructured) (*unstructured.Unstructured, bool) {
		manifest := p.newApplication(map[string]any{"spec": existing.Object["spec"]})
		manifest.SetName(existing.GetName())
		manifest.SetAnnotations(existing.GetAnnotations())
		return manifest, slices.ContainsFunc(existing.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return owner.Kind == setKind.Kind && owner.Name == p.key.Name
		})
	})
}

func (p *planner) newApplication(content map[string]any) *unstructured.Unstructured {
	application := &unstructured.Unstructured{Object: content}
	application.SetGroupVersionKind(applicationKind.WithVersion("v1alpha1"))
	application.SetNamespace(p.key.Namespace)
	return application
}

func (p *planner) applicationsOf(
	ctx context.Context, g *generation, set setSpec, written map[string]any,
) (applications []*unstructured.Unstructured, err error) {
	all, err := g.generate(ctx, written)
	if err != nil {
		return nil, err
	}
	kind, _ := kindOf(written) // it has generated
	own, _ := withoutEmpty(fields.Or[map[string]any](written, nil, kind, "template")).(map[string]any)
	template := loader.MergeMaps(set.Template, own)
	for _, each := range all {
		content, err := g.application(template, set.TemplatePatch, each)
		if err != nil {
			return nil, err
		}
		application := p.newApplication(content)
		if len(application.GetFinalizers()) == 0 && !set.SyncPolicy.PreserveResourcesOnDeletion {
			application.SetFinalizers([]string{finalizer})
		}
		applications = append(applications, application)
	}
	return applications, nil
}

// withoutEmpty drops what a generator's template states only because its schema asks for it.
func withoutEmpty(node any) any {
	entries, isMap := node.(map[string]any)
	if !isMap {
		return node
	}
	kept := map[string]any{}
	for key, value := range entries {
		if value != nil && value != "" {
			kept[key] = withoutEmpty(value)
		}
	}
	return kept
}

// application fills the template, and then its patch, which cannot change the project.
func (g *generation) application(
	template map[string]any, patch *string, with parameters,
) (content map[string]any, err error) {
	filled, err := g.fillAll(template, with, func([]string) bool { return false })
	if err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(filled) // it was JSON before
	if patch != nil {
		text, err := g.fill(*patch, with)
		if err != nil {
			return nil, fmt.Errorf("templatePatch: %w", err)
		}
		changes, err := render.ReadValues("the filled templatePatch", text)
		if err != nil {
			return nil, err
		}
		unstructured.RemoveNestedField(changes, "spec", "project")
		spelled, _ := json.Marshal(changes)
		encoded, _ = jsonpatch.MergePatch(encoded, spelled) // both are objects
	}
	err = utiljson.Unmarshal(encoded, &content)
	return content, err
}

func (p *planner) checkMetadata(applications []*unstructured.Unstructured) *message.Problem {
	for _, alike := range seq.Group(applications, kube.KeyOf) {
		name := alike[0].GetName()
		if len(alike) > 1 {
			return invalid("it gives %d Applications the name %s", len(alike), name)
		}
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return invalid("it gives an Application the name %q, "+
				"and a name has only lower-case letters, digits, dashes and dots", name)
		}
		metadata, problem := decode[metav1.ObjectMeta](alike[0].Object["metadata"], "template.metadata")
		if problem != nil {
			return problem
		}
		metadataPath := field.NewPath("metadata")
		faults := apivalidation.ValidateObjectMeta(&metadata, true, apivalidation.NameIsDNSSubdomain, metadataPath)
		if len(faults) > 0 {
			fault := p.repository.Guard.Quote(faults[0].Error())
			return invalid("the server refuses its Application %s: %s", name, fault)
		}
	}
	return nil
}
