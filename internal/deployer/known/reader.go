package known

import (
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// ReaderOf says how the deployer with the name reads files. Give it only a name that the user gave:
// the live objects show who applies them, and not which steps of a pipeline read the files before.
func ReaderOf(name string) render.Reader {
	switch name {
	case kubectl.ServerSide.Name, kubectl.ClientSide.Name:
		return render.KubectlReader
	case flux.Kustomization.Name:
		return render.KustomizeReader
	}
	return render.AnyReader
}
