// Package atmos makes a unit of each Helm and Kubernetes component of an Atmos stack, and models how Atmos applies it.
package atmos

import (
	"cmp"
	"context"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// The deployers.
var (
	Helm = release{helm.As(deployer.Plain{
		Name: "atmos", Title: "Atmos", Manager: "atmos",
		ForcesAll: true, Switch: message.SwitchAtmos,
	}, nil)}
	Kubernetes = deployer.Plain{
		Name: "atmos-kubernetes", Title: "Atmos", Manager: "atmos",
		Forces: true, Renderers: render.Files,
	}
)

type release struct{ deployer.Deployer }

func (r release) Render(ctx context.Context, u *model.Unit, cluster deployer.Cluster) {
	r.Deployer.Render(ctx, u, cluster)
	// Unlike `helm install`, Atmos creates the namespace of a new release unless it is told not to.
	if record := u.Release.Record; record == nil || record.Revision == 0 {
		u.CreateNamespace = cmp.Or(u.CreateNamespace, new(true))
	}
}

func forceCommand(component, stack string) string {
	return "atmos helm apply " + component + " -s " + stack + " --server-side-apply=true --force-conflicts"
}

func (release) Force(object deployer.Object) message.Evidence {
	known := object.Unit.Helm.ForceCommand
	return message.Evidence{Snippet: cmp.Or(known, forceCommand("COMPONENT", "STACK")), Placeholders: known == ""}
}
