// Package atmos is Atmos's Helm and Kubernetes components.
package atmos

import (
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
)

// The deployers.
var (
	Helm       = release{helm.As(deployer.Plain{Name: "atmos", Title: "Atmos", Manager: "atmos", ForcesAll: true})}
	Kubernetes = deployer.Plain{Name: "atmos-kubernetes", Title: "Atmos", Manager: "atmos", Forces: true, Renderers: source.Files}
)

type release struct{ deployer.Deployer }

func (release) Force(deployer.Object) message.Evidence {
	return message.Evidence{Snippet: "atmos helm apply COMPONENT -s STACK --server-side-apply=true --force-conflicts", Placeholders: true}
}
