package argocd

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

var (
	applicationKind = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}
	setKind         = schema.GroupKind{Group: applicationKind.Group, Kind: "ApplicationSet"}
)

// usualNamespace is where Argo CD runs unless something shows another.
const usualNamespace = "argocd"

// Follower goes through Applications and ApplicationSets.
type Follower struct{}

// Deployer is Argo CD.
func (Follower) Deployer() string { return Application.Name }

// Home is Argo CD's name for its own cluster.
func (Follower) Home() string { return inCluster.name }

// Declares is true of an Application and an ApplicationSet.
func (Follower) Declares(kind schema.GroupKind) bool {
	return kind == applicationKind || kind == setKind
}

// Consults adds what holds Argo CD's settings, projects and clusters.
func (f Follower) Consults(kind schema.GroupKind) bool {
	return f.Declares(kind) || kind == projectKind || kind == kube.ConfigMap || kind == kube.Secret
}

// Agree compares the settings that decide what is deployed, since a live object has others and their defaults.
func (Follower) Agree(first, second *unstructured.Unstructured) bool {
	effective := func(object *unstructured.Unstructured) any {
		if kube.KeyOf(object).GroupKind == setKind {
			return object.Object["spec"]
		}
		settings, _ := decode[spec](object.Object["spec"], "spec")
		return settings
	}
	return reflect.DeepEqual(effective(first), effective(second))
}

// planner makes one unit's plan.
type planner struct {
	*deployer.Plan
	world      deployer.World
	repository *render.Repository
	declared   model.Object
	key        kube.Key
	settings   settings
	// fetches is set when some files come from elsewhere, and merged when some come with this very merge.
	fetches, merged bool
}

// Follow reads an Application or an ApplicationSet.
func (Follower) Follow(ctx context.Context, world deployer.World, declared model.Object) *deployer.Plan {
	p := &planner{
		Plan:       &deployer.Plan{},
		world:      world,
		repository: world.Repository(),
		declared:   declared,
		key:        kube.KeyOf(declared.Manifest),
	}
	p.key.Namespace = cmp.Or(p.key.Namespace, usualNamespace)
	p.settings = p.readSettings(ctx)
	switch {
	case declared.Masked != nil && !reflect.DeepEqual(declared.Masked.Object["spec"], declared.Manifest.Object["spec"]):
		p.Problem = message.SettingIsSecret.With(message.Evidence{Names: []string{"spec"}})
		p.Unknown = true
	case p.key.GroupKind == setKind:
		p.Problem = p.planSet(ctx)
	default:
		p.Problem = p.planApplication(ctx)
	}
	return p.Plan
}

// place stands for the unit's own object, where what it deploys is in no file of the checkout.
func (p *planner) place() render.Place {
	return render.Place{File: p.declared.Source.File, Line: p.declared.Source.Line}
}

// instance is the name under which Argo CD tracks the Application.
func (p *planner) instance() string {
	if p.key.Namespace == p.settings.Namespace {
		return p.key.Name
	}
	return p.key.Namespace + "_" + p.key.Name
}

func (p *planner) planApplication(ctx context.Context) *message.Problem {
	app, problem := decode[spec](p.declared.Manifest.Object["spec"], "spec")
	p.Inputs = []any{app, p.settings.effective, migrates.On(p.declared.Manifest)}
	if problem != nil {
		return problem
	}
	r := &renderer{planner: p, app: app, current: p.current(ctx)}
	if paths := p.world.Paths(); paths != nil {
		r.usePaths(paths)
	} else if problem := r.useSources(ctx); problem != nil {
		return problem
	}
	if err := checkExpressions(app.IgnoreDifferences); err != nil {
		return invalid("%v", err)
	}
	p.Assumed = deployer.IsAssumed(p.declared.Manifest)
	if !p.Assumed {
		r.applyProject(ctx)
	}
	p.Render, p.Effort = r.render, r.effort()
	if p.Effort == deployer.IfChecked {
		inputs, files := r.reach()
		p.Inputs = append(p.Inputs, inputs)
		p.Files = append(p.Files, files...)
	}
	p.SyncedByHand = !app.isAutomated()
	syncsOnCommit := app.isAutomated() && p.merged
	usesMergeCommit := func(each located) bool { return each.isMerged && r.namesRevision(each) }
	p.EveryCommit = syncsOnCommit && slices.ContainsFunc(r.sources, usesMergeCommit)
	// Without selfHeal, drift stays until the next commit, whatever that commit changes.
	// The annotation manifest-generate-paths prevents that sync only while Argo CD's cache is warm.
	p.CorrectsOnCommit = syncsOnCommit && !app.heals()
	if r.isPaused() { // its parent's next sync ends the pause
		p.CorrectsOnCommit = p.isDeployed() || (p.merged && r.current.isAutomated())
	}
	return nil
}
