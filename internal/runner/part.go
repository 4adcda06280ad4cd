package runner

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	sandboxes "github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/preflight"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// part is one deploy of one target, and the unit that the engine checks.
type part struct {
	*Runner
	name       string
	cluster    Cluster
	head, base *deploy
	notes      []string

	site *site
	// sandbox takes the first pass's dry runs. It is nil when they go to the user's cluster.
	sandbox *sandboxes.Sandbox

	summary api.Target
	results []api.ObjectResult
	// approvedByOwnRule names the objects that pass only through a rule that the base lacks.
	approvedByOwnRule []string
}

func (p *part) blame(parts int, err error) error {
	if parts > 1 {
		return fmt.Errorf("target %s: %w", p.name, err)
	}
	return err
}

func (p *part) check(ctx context.Context) error {
	if objects, same := p.sameAsBase(ctx); same {
		p.summary = api.Target{Notes: append(p.notes, "Every rendered object and the config file equal the base's, so the cluster was not contacted.")}
		for _, object := range objects {
			p.results = append(p.results, sameAsBase(object))
		}
	} else if err := p.checkInCluster(ctx); err != nil {
		return err
	}
	p.summary.Name = p.name
	for index := range p.results {
		p.results[index].Target = p.name
	}
	return nil
}

func (p *part) checkInCluster(ctx context.Context) (err error) {
	if p.site, err = p.open(ctx, p.cluster); err != nil {
		return err
	}
	defer p.site.close()
	if p.cluster.Mode != Live {
		p.site.start(ctx)
	}
	notes, err := p.head.prepare(ctx, p.site)
	if err != nil {
		return err
	}
	if p.base != nil {
		if _, err := p.base.prepare(ctx, p.site); err != nil {
			p.base = nil
		}
	}

	untouched := p.untouched()
	options := p.head.options
	// With a base, only the runner knows which failures are old, so it does the halting.
	options.HaltOnError = options.HaltOnError && p.base == nil
	var sent []api.Object
	var positions []int
	p.results = make([]api.ObjectResult, len(p.head.objects))
	for index, object := range p.head.objects {
		if p.ChangedOnly && p.SameConfig && untouched[index] && p.sameDeployerObject() {
			p.results[index], options.Related = sameAsBase(object), append(options.Related, object)
		} else {
			sent, positions = append(sent, object), append(positions, index)
		}
	}

	result, err := p.firstPass(ctx, sent, options)
	if err != nil {
		return err
	}
	for index, position := range positions {
		result.Objects[index].Untouched = untouched[position]
	}
	p.summary = result.Targets[0]
	p.flagUnfilledVariables(sent, result.Objects)
	// The base goes before the second pass, which really applies this change's Namespaces and CRDs.
	inBase := p.checkBase(ctx, result.Objects)
	p.secondPass(ctx, sent, result.Objects, options)
	markExisting(result.Objects, inBase)
	p.findOwnApprovals(ctx, sent, result.Objects, options)

	for index, position := range positions {
		p.results[position] = result.Objects[index]
	}
	p.summary.Notes = slices.Concat(p.notes, notes, p.summary.Notes)
	p.site.describe(&p.summary)
	return nil
}

func (p *part) firstPass(ctx context.Context, objects []api.Object, options preflight.Options) (*api.Result, error) {
	if p.cluster.Mode == Live || !p.site.reachable() {
		return p.ask(ctx, objects, options)
	}
	seeds, seeded, err := readSeeds(ctx, p.cluster.Seeds, options.Release.Name, options.Namespace)
	if err != nil {
		return nil, err
	}
	manifests := slices.Concat(manifestsOf(objects), foundations(objects, options.Related, options.Namespace), seeded)
	if p.sandbox, err = p.site.fill(ctx, manifests, options.Namespace); err == nil {
		err = plant(ctx, p.sandbox, seeds, options.Namespace)
	}
	switch {
	case ctx.Err() != nil: // the engine sends nothing now, and marks every object
		return preflight.Check(ctx, &rest.Config{}, objects, options)
	case err != nil:
		return nil, err
	}
	return p.ask(ctx, objects, options)
}

// ask runs the engine wherever the first pass goes.
func (p *part) ask(ctx context.Context, objects []api.Object, options preflight.Options) (*api.Result, error) {
	switch {
	case p.sandbox != nil:
		return p.site.checkInSandbox(ctx, p.sandbox, objects, options)
	case p.site.live == nil:
		return nil, ctx.Err()
	}
	p.Status("checking")
	return preflight.Check(ctx, p.site.live.Config, objects, options)
}

// pinned keeps a later pass, which sees fewer objects, to the deploy that the first one inferred.
func (p *part) pinned(options preflight.Options) preflight.Options {
	options.Deployer, options.FieldManager = p.summary.Deployer, p.summary.FieldManager
	options.Release.Name = p.summary.Release
	options.HaltOnError, options.Progress = false, nil
	return options
}

// flagUnfilledVariables covers a deployer that was inferred, and so was not known when the manifests were read.
func (p *part) flagUnfilledVariables(objects []api.Object, results []api.ObjectResult) {
	if row, _ := deployers.Find(p.summary.Deployer); row == nil || !row.Substitutes || p.head.options.Deployer != "" || len(p.head.Settings.Substitute) > 0 {
		return
	}
	for index, object := range flux.Substitute(objects, nil) {
		if problem := object.Problem; problem != nil && problem.Cause == api.CauseUnfilledVariable && results[index].Status != api.StatusSkipped {
			results[index] = settled(results[index], problem)
		}
	}
}

// settled is a result with only the object's identity and the problem.
func settled(from api.ObjectResult, problem *api.Problem) api.ObjectResult {
	return api.ObjectResult{
		APIVersion: from.APIVersion, Kind: from.Kind, Namespace: from.Namespace, Name: from.Name, File: from.File, Line: from.Line,
		Untouched: from.Untouched, Status: problem.Status, Cause: problem.Cause, Message: problem.Message,
	}
}

// secondPass checks, in a sandbox, the objects that need part of the same change to be really applied first.
func (p *part) secondPass(ctx context.Context, objects []api.Object, results []api.ObjectResult, options preflight.Options) {
	var waiting, others, usable []api.Object
	var positions []int
	for index, result := range results {
		if result.Cause.NeedsSandbox() && result.Status == api.StatusUnchecked {
			waiting, positions = append(waiting, objects[index]), append(positions, index)
			continue
		}
		if others = append(others, objects[index]); result.Status != api.StatusRejected {
			usable = append(usable, objects[index])
		}
	}
	if len(waiting) == 0 {
		return
	}

	needed := foundations(waiting, slices.Concat(usable, options.Related), options.Namespace)
	options = p.pinned(options)
	options.Related = slices.Concat(others, options.Related)
	result, err := p.finish(ctx, waiting, needed, options)
	for index, position := range positions {
		first := results[position]
		switch {
		case ctx.Err() != nil && err != nil:
			results[position] = settled(first, kube.Explain(ctx, err))
		case err != nil:
			results[position].Message += " The sandbox could not finish the check: " + plain.Code(plain.Shorten(err.Error(), 300))
		case result.Objects[index].Cause.NeedsSandbox():
			results[position].Message += " The sandbox refused that object too; correct it first."
		default:
			// Hazards that compare objects were complete after the first pass.
			second := result.Objects[index]
			isComparison := func(hazard api.Hazard) bool {
				return hazard.Code == api.HazardDuplicate || hazard.Code == api.HazardNeedlessForce
			}
			second.Hazards, second.Untouched = append(slices.DeleteFunc(second.Hazards, isComparison), first.Hazards...), first.Untouched
			results[position] = second
		}
	}
	if p.sandbox == nil && err == nil {
		p.summary.Notes = append(p.summary.Notes, fmt.Sprintf(
			"%s needed more than a dry run can give, such as a Namespace or CRD of this change. They were checked in a sandbox, where the cluster's own admission rules were not consulted.",
			plain.Count(len(waiting), "object")))
	}
}

func (p *part) finish(ctx context.Context, waiting []api.Object, needed []*unstructured.Unstructured, options preflight.Options) (*api.Result, error) {
	sandbox, manifests := p.sandbox, slices.Concat(manifestsOf(waiting), needed)
	if sandbox == nil {
		var err error
		if sandbox, err = p.site.fill(ctx, manifests, options.Namespace); err != nil {
			return nil, err
		}
	}
	sandbox.Apply(ctx, options.FieldManager, options.Namespace, needed) // what fails leaves its dependants waiting
	// Live objects of a kind that the sandbox did not have can load only now.
	if err := p.site.replay(ctx, sandbox, manifests, options.Namespace); err != nil {
		return nil, err
	}
	return p.site.checkInSandbox(ctx, sandbox, waiting, options)
}

// foundations picks from the candidates the Namespaces and CRDs that the objects use.
func foundations(objects, candidates []api.Object, namespace string) []*unstructured.Unstructured {
	spaces, kinds := map[string]bool{}, map[schema.GroupKind]bool{}
	for _, manifest := range manifestsOf(objects) {
		key := keyIn(manifest, namespace)
		spaces[key.Namespace], kinds[key.GroupKind] = true, true
	}
	return slices.DeleteFunc(manifestsOf(candidates), func(manifest *unstructured.Unstructured) bool {
		key := kube.KeyOf(manifest)
		definesUsed := key.GroupKind == kube.CRD && slices.ContainsFunc(kube.Defined(manifest), func(r kube.Resource) bool { return kinds[r.GroupKind()] })
		return !definesUsed && (key.GroupKind != kube.Namespace || !spaces[key.Name])
	})
}
