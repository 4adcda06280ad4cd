// Package kubectl is `kubectl apply`, and any other plain server-side apply.
package kubectl

import (
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// ClientSideManager is the name that client-side apply writes under.
const ClientSideManager = "kubectl-client-side-apply"

// The deployers. Unnamed stands for any tool that applies server-side under a given manager name.
var (
	ServerSide = apply{deployer.Plain{
		Name: "kubectl", Title: "kubectl", Manager: "kubectl",
		InOrder: true, ContinuesOnError: true, ReadsWholeFolders: true,
		Renderers: render.Files,
		Switch:    message.SwitchKubectl,
	}}
	ClientSide = apply{deployer.Plain{
		Name: "kubectl-client-side", Title: "kubectl", Manager: ClientSideManager,
		ClientSide: true, InOrder: true, ContinuesOnError: true, ReadsWholeFolders: true, Renderers: render.Files,
	}}
	Unnamed = apply{deployer.Plain{Title: "the deploy", ContinuesOnError: true, ReadsWholeFolders: true}}
)

type apply struct{ deployer.Plain }

func (a apply) Treat(_ deployer.Object, treatment *model.Treatment) {
	treatment.Migrates = a.Name != "" && !a.ClientSide
}

func (a apply) Force(object deployer.Object) message.Evidence {
	if a.ClientSide {
		return message.Evidence{}
	}
	command := "kubectl apply --server-side --force-conflicts --field-manager=" + escape.Shell(object.Unit.FieldManager)
	// The flag is a default for the whole file, and kubectl refuses objects that name another namespace.
	if object.Key.Namespace != "" && object.Manifest.GetNamespace() == "" {
		command += " -n " + escape.Shell(object.Key.Namespace)
	}
	switch object.Source.Renderer {
	case api.RendererKustomize:
		return message.Evidence{Snippet: command + " -k " + escape.Shell(object.Source.Root)}
	case api.RendererHelm, api.RendererStdin:
		return message.Evidence{Snippet: command + " -f -", Piped: true}
	}
	return message.Evidence{Snippet: command + " -f " + escape.Shell(object.Source.File)}
}
