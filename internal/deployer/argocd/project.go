package argocd

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

var projectKind = schema.GroupKind{Group: applicationKind.Group, Kind: "AppProject"}

// defaultProject is the one that Argo CD's server creates if it is missing, with no limits.
const defaultProject = "default"

// project is an Application's AppProject, with what it inherits from the global projects.
type project struct {
	name string
	limits
}

// globalProject is an entry of globalProjects in argocd-cm.
type globalProject struct {
	ProjectName   string               `json:"projectName"`
	LabelSelector metav1.LabelSelector `json:"labelSelector"`
}

// projectFinder looks for an AppProject by its name.
type projectFinder func(ctx context.Context, name string) model.Lookup

// findProject gives an AppProject as a unit renders it, or else as the cluster has it.
func (p *planner) findProject(ctx context.Context, name string) model.Lookup {
	key := kube.Key{GroupKind: projectKind, Namespace: p.settings.Namespace, Name: name}
	if rendered := p.world.Rendered(key); rendered.Manifest != nil && rendered.Problem == nil && !rendered.Encrypted {
		return model.Lookup{Object: rendered.Manifest}
	}
	return p.findLiveProject(ctx, name)
}

func (p *planner) findLiveProject(ctx context.Context, name string) model.Lookup {
	live := p.world.Look(ctx, projectKind.WithVersion(""), p.settings.Namespace, name, "")
	if len(live.Objects) == 0 {
		return model.Lookup{Problem: live.Problem}
	}
	return model.Lookup{Object: live.Objects[0]}
}

// readProject is nil if the limits are not known in full, and then the plan says that they were left out.
func (r *renderer) readProject(ctx context.Context) *project {
	name := cmp.Or(r.app.Project, defaultProject)
	found, problem := r.resolveProject(ctx, name, r.findProject)
	switch {
	case problem.Is(message.NoCluster): // the verdict says that there is none
	case problem != nil:
		r.Gaps = append(r.Gaps, message.ProjectUnread.With(message.Evidence{Name: name, Because: problem.Reasons()}))
	case found == nil && name != defaultProject:
		r.projectIsAbsent = true
	}
	if found == nil && name != defaultProject && (problem == nil || problem.Is(message.NoCluster)) {
		r.Unconfirmed = append(r.Unconfirmed, message.ProjectUnconfirmed.With(message.Evidence{Name: name}))
	}
	return found
}

// resolveProject joins a project with the global ones. It is nil with no problem if the project does not exist.
// See GetAppProjectByName in https://github.com/argoproj/argo-cd/blob/v3.5.1/util/argo/argo.go
func (p *planner) resolveProject(ctx context.Context, name string, find projectFinder) (*project, *message.Problem) {
	own := find(ctx, name)
	found, problem := limitsOf(own)
	if own.Object == nil || problem != nil {
		return nil, problem
	}
	for _, global := range p.settings.GlobalProjects {
		if !global.appliesTo(own.Object) {
			continue
		}
		inherited := find(ctx, global.ProjectName)
		more, problem := limitsOf(inherited)
		if problem != nil {
			return nil, problem
		}
		found = found.with(more)
		if inherited.Object == nil { // Argo CD passes over the entries that follow a missing project
			break
		}
	}
	return &project{name: name, limits: found}, nil
}

func limitsOf(found model.Lookup) (limits, *message.Problem) {
	if found.Object == nil {
		return limits{}, found.Problem
	}
	return decode[limits](found.Object.Object["spec"], "the AppProject's spec")
}

func (g globalProject) appliesTo(project *unstructured.Unstructured) bool {
	selector, err := metav1.LabelSelectorAsSelector(&g.LabelSelector)
	return err == nil && g.ProjectName != project.GetName() && selector.Matches(labels.Set(project.GetLabels()))
}

// reportMissingProject rejects an Application whose AppProject does not exist.
// It trusts that absence only where the cluster has the default project, which shows that Argo CD runs there.
// An Application that a person applies only gets a note, since the person may apply its project with it.
func (r *renderer) reportMissingProject(ctx context.Context, rendered *deployer.Rendered) {
	if r.app.Project == "" || r.app.Project == defaultProject {
		return
	}
	// The read comes first, so that a role and a snapshot have it for the change that misspells a project.
	usual := r.world.Look(ctx, projectKind.WithVersion(""), r.settings.Namespace, defaultProject, "")
	if !r.projectIsAbsent {
		return
	}
	key := kube.Key{GroupKind: projectKind, Namespace: r.settings.Namespace, Name: r.app.Project}
	evidence := message.Evidence{Name: r.app.Project}
	if len(usual.Objects) > 0 && r.isDeployed() && r.world.Rendered(key).Manifest == nil {
		rendered.Problem = cmp.Or(rendered.Problem, message.NoProject.With(evidence))
	} else {
		rendered.Spec.Note(message.ProjectNotFound, evidence)
	}
}

// scopedRepositories are the addresses of the repository Secrets that name the project, which adds them to its sources.
func (r *renderer) scopedRepositories(ctx context.Context) (addresses []string, problem *message.Problem) {
	secrets, problem := r.secretsOfType(ctx, ofRepository)
	for _, secret := range secrets {
		if valueIn(secret, "project") == r.project.name {
			addresses = append(addresses, valueIn(secret, "url"))
		}
	}
	return addresses, problem
}

// scopedDestinations are those that the clusters whose Secrets name the project add to it.
func (p *project) scopedDestinations(clusters []cluster) (scoped []destination) {
	for _, each := range clusters {
		if each.project != p.name {
			continue
		}
		namespaces := each.namespaces
		if len(namespaces) == 0 {
			namespaces = []string{"*"}
		}
		for _, namespace := range namespaces {
			scoped = append(scoped, destination{Server: each.server, Namespace: namespace})
		}
	}
	return scoped
}
