package argocd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// permission is what a project says of a source or a destination.
type permission int

const (
	permitted permission = iota
	forbidden
	// forbiddenUnlessScoped is for what a Secret that names the project could still permit, if those cannot be read.
	forbiddenUnlessScoped
	// undecided is for a destination whose entry goes by a name or a server that is not known.
	undecided
)

func (p permission) forbids() bool { return p == forbidden || p == forbiddenUnlessScoped }

// applyProject gives the plan the reasons for which the project lets the Application sync nothing at all.
// See ValidatePermissions in https://github.com/argoproj/argo-cd/blob/v3.5.1/util/argo/argo.go
func (r *renderer) applyProject(ctx context.Context) {
	r.project = r.readProject(ctx)
	r.Inputs = append(r.Inputs, r.project, r.projectIsAbsent)
	if r.project == nil {
		return
	}
	refuse := func(code message.Code, evidence message.Evidence) {
		evidence.Name = r.project.name
		r.Refusals = append(r.Refusals, code.With(evidence))
	}
	if r.key.Namespace != r.settings.Namespace && !r.project.permitsApplicationsIn(r.key.Namespace) {
		refuse(message.ProjectForbidsApplication, message.Evidence{Namespace: r.key.Namespace})
	}
	for _, address := range r.app.addresses() {
		if answer := r.sourcePermission(ctx, address); answer.forbids() {
			// The address goes without the password that it may carry.
			evidence := message.Evidence{Other: render.Normalized(address), Might: answer == forbiddenUnlessScoped}
			refuse(message.ProjectForbidsSource, evidence)
		}
	}
	to := r.app.Destination
	alias := cmp.Or(to.Name, hostOf(to.Server))
	evidence := message.Evidence{Name: r.project.name, Namespace: to.Namespace, Other: alias}
	switch answer := r.destinationPermission(ctx, to.Namespace); {
	case answer.forbids():
		evidence.Might = answer == forbiddenUnlessScoped
		refuse(message.ProjectForbidsDestination, evidence)
	case answer == undecided:
		r.Gaps = append(r.Gaps, message.DestinationUndecided.With(evidence))
	}
	r.chooseAccount(ctx)
	r.forbidden = r.forbiddenLive(ctx)
	r.Inputs = append(r.Inputs, r.Refusals)
}

// addresses are those of all the repositories that the Application uses.
func (s spec) addresses() []string {
	addresses := seq.Map(s.sources(), func(from appSource) string { return from.RepoURL })
	if s.SourceHydrator != nil {
		addresses = append(addresses, s.SourceHydrator.SyncSource.RepoURL)
	}
	return seq.Where(seq.Set(addresses), func(address string) bool { return address != "" })
}

// sourcePermission reads Argo CD's Secrets only for a source that the project's own list does not permit.
func (r *renderer) sourcePermission(ctx context.Context, address string) permission {
	if r.project.permitsSource(address) {
		return permitted
	}
	scoped, problem := r.scopedRepositories(ctx)
	switch {
	case r.project.with(limits{SourceRepos: scoped}).permitsSource(address):
		return permitted
	case problem != nil && r.project.with(limits{SourceRepos: []string{"*"}}).permitsSource(address):
		return forbiddenUnlessScoped
	}
	return forbidden
}

// destinationPermission is about a namespace of the Application's cluster.
// It reads Argo CD's Secrets only if the project's own list does not settle that.
func (r *renderer) destinationPermission(ctx context.Context, namespace string) permission {
	to := destination{Name: r.app.Destination.Name, Server: strings.TrimRight(r.app.Destination.Server, "/")}
	if to == (destination{}) { // the file that a user names may leave it out
		return permitted
	} else if to.Name == inCluster.name || to.Server == inCluster.server {
		to.Name, to.Server = inCluster.name, inCluster.server
	}
	to.Namespace = namespace
	if r.project.permitsDestination(to, false) && !r.project.OnlyOwnClusters {
		return permitted
	}
	clusters, problem := r.clusters(ctx)
	target := seq.First(clusters, func(each cluster) bool { return each.name == to.Name || each.server == to.Server })
	to.Name, to.Server = cmp.Or(target.name, to.Name), cmp.Or(target.server, to.Server)
	all := r.project.with(limits{Destinations: r.project.scopedDestinations(clusters)})
	isUnread := problem != nil && target.server == ""
	isForeign := r.project.OnlyOwnClusters && target.project != r.project.name
	switch {
	case !all.permitsDestination(to, true) && isUnread:
		return forbiddenUnlessScoped
	case !all.permitsDestination(to, true), isForeign && !isUnread:
		return forbidden
	case !all.permitsDestination(to, false), isForeign:
		return undecided
	}
	return permitted
}

// limitObjects rejects each object that the project forbids. A scan, a snapshot and a role need them all, and an
// Application that may sync nothing has been told so. See validateSyncPermissions in
// https://github.com/argoproj/argo-cd/blob/v3.5.1/controller/sync.go
func (r *renderer) limitObjects(ctx context.Context, rendered *deployer.Rendered) {
	if r.project == nil || len(r.Refusals) > 0 || r.world.Purpose() != deployer.Checking {
		return
	}
	served := cmp.Or(r.world.Capabilities(ctx, r.Cluster), &kube.Catalog{})
	catalog := served.With(model.Manifests(rendered.Spec.Objects))
	namespaces := map[string]permission{}
	inNamespace := func(namespace string) permission {
		if _, isKnown := namespaces[namespace]; !isKnown {
			namespaces[namespace] = r.destinationPermission(ctx, namespace)
		}
		return namespaces[namespace]
	}
	var unscoped []string
	objects := slices.Clone(rendered.Spec.Objects)
	for index, object := range objects {
		if object.Manifest == nil || object.Problem != nil || isPassedOver(object.Manifest) {
			continue
		}
		key := kube.KeyIn(object.Manifest, r.app.Destination.Namespace)
		resource, isServed := catalog.Find(key.WithVersion(""))
		isNamespaced := resource.Namespaced || !isServed
		problem := r.project.refusalOf(key, isNamespaced, inNamespace)
		if !isServed && (problem == nil) != r.project.permitsKind(key, false) {
			unscoped = append(unscoped, key.Kind)
		} else if problem != nil {
			objects[index].Problem = problem
			rendered.Inputs = append(rendered.Inputs, key, problem)
		}
	}
	rendered.Spec.Objects = objects
	if len(unscoped) > 0 {
		evidence := message.Evidence{Name: r.project.name, Names: seq.Set(unscoped)}
		rendered.Gaps = append(rendered.Gaps, message.ScopeUnknown.With(evidence))
	}
}

// refusalOf is nil if the project permits the object.
func (p *project) refusalOf(key kube.Key, isNamespaced bool, inNamespace func(string) permission) *message.Problem {
	evidence := message.Evidence{Name: p.name, Kind: key.GroupKind.String()}
	switch isPermitted := p.permitsKind(key, isNamespaced); {
	case !isPermitted && isNamespaced:
		return message.ProjectForbidsKind.With(evidence)
	case !isPermitted:
		return message.ProjectForbidsClusterKind.With(evidence)
	case isNamespaced && key.Namespace != "" && inNamespace(key.Namespace).forbids():
		evidence.Namespace, evidence.Might = key.Namespace, inNamespace(key.Namespace) == forbiddenUnlessScoped
		return message.ProjectForbidsNamespace.With(evidence)
	}
	return nil
}

// forbiddenLive gives the objects that Argo CD leaves out of its comparison, and so never prunes. The commit may be
// synced before the project changes, so the cluster's project must forbid them too. See IsLiveResourcePermitted in
// https://github.com/argoproj/argo-cd/blob/v3.5.1/controller/state.go
func (r *renderer) forbiddenLive(ctx context.Context) []kube.Key {
	live := r.live(ctx)
	if len(live) == 0 || r.current == nil {
		return nil
	}
	listed, _ := resourcesOf(live[0])
	keys := r.forbiddenAmong(ctx, seq.Map(listed, kube.KeyOf))
	if len(keys) == 0 {
		return nil
	}
	before := renderer{planner: r.planner, app: *r.current}
	before.project, _ = r.resolveProject(ctx, cmp.Or(before.app.Project, defaultProject), r.findLiveProject)
	if before.project == nil { // a project that cannot be read spares nothing
		return nil
	}
	return before.forbiddenAmong(ctx, keys)
}

// forbiddenAmong gives the live objects that the project forbids for certain.
func (r *renderer) forbiddenAmong(ctx context.Context, keys []kube.Key) []kube.Key {
	return seq.Where(keys, func(key kube.Key) bool {
		isNamespaced := key.Namespace != ""
		return !r.project.permitsKind(key, isNamespaced) ||
			(isNamespaced && r.destinationPermission(ctx, key.Namespace) == forbidden)
	})
}

// createsNamespace reports whether a sync makes its missing namespace, which the project must permit as any object.
// With managedNamespaceMetadata the Namespace is among the objects, and limitObjects judges it.
func (r *renderer) createsNamespace() bool {
	isLimited := r.project != nil && len(r.Refusals) == 0 && r.app.SyncPolicy.ManagedNamespaceMetadata == nil
	isForbidden := isLimited && !r.project.permitsKind(kube.NamespaceKey(r.app.Destination.Namespace), false)
	return r.app.has("CreateNamespace=true") && !isForbidden
}
