package argocd

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// current gives the settings that Argo CD has when the commit arrives:
// the live Application's, else the base's, else nil.
func (p *planner) current(ctx context.Context) *spec {
	found := p.live(ctx)
	if before := p.world.Before(); len(found) == 0 && before != nil && before.Rendered(p.key).Manifest != nil {
		found = append(found, before.Rendered(p.key).Manifest)
	}
	if len(found) == 0 || p.world.Purpose() != deployer.Checking {
		return nil
	}
	settings, _ := decode[spec](found[0].Object["spec"], "spec")
	return &settings
}

// live has the cluster's Application, or nothing.
func (p *planner) live(ctx context.Context) []*unstructured.Unstructured {
	return p.world.Look(ctx, applicationKind.WithVersion(""), p.key.Namespace, p.key.Name, "").Objects
}

// isDeployed is false of an Application that a person applies.
func (p *planner) isDeployed() bool { return p.world.Rendered(p.key).Manifest != nil }

// isPaused reports whether the Application does less by itself than Git says, as during an incident.
func (r *renderer) isPaused() bool {
	if r.current == nil {
		return false
	}
	syncIsPaused := r.app.isAutomated() && !r.current.isAutomated()
	healingIsPaused := r.app.heals() && !r.current.heals()
	return syncIsPaused || healingIsPaused
}

// Resembles compares what is deployed and where, since a person may have changed how.
func (Follower) Resembles(declared, live *unstructured.Unstructured) bool {
	deploys := func(object *unstructured.Unstructured) any {
		settings, _ := decode[spec](object.Object["spec"], "spec")
		return []any{settings.Destination, seq.Map(settings.sources(), func(from appSource) appSource {
			from.RepoURL = render.Normalized(from.RepoURL)
			return from
		})}
	}
	return kube.KeyOf(declared).GroupKind == applicationKind && reflect.DeepEqual(deploys(declared), deploys(live))
}
