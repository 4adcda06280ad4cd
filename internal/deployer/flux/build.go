package flux

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (p *planner) planKustomization(ctx context.Context) *message.Problem {
	spec, problem := specOf[kustomizev1.KustomizationSpec](p.declared.Manifest)
	if problem != nil {
		p.Unknown = true
		return problem
	}
	p.Assumed = deployer.IsAssumed(p.declared.Manifest)
	if reason := p.declared.Inexact; p.Assumed && reason != nil {
		p.Gaps = append(p.Gaps, message.RootUnread.With(message.Evidence{Because: message.Given(*reason)}))
	}
	postBuild := cmp.Or(spec.PostBuild, &kustomizev1.PostBuild{})
	p.Variables = []any{postBuild}
	for _, reference := range postBuild.SubstituteFrom {
		p.Variables = append(p.Variables, p.heldIn(p.holderKey(reference.Kind, reference.Name)))
	}
	var build builder
	if paths := p.world.Paths(); paths != nil {
		build = p.buildPaths(paths)
	} else if build, problem = p.buildSource(ctx, spec); problem != nil {
		return problem
	}
	p.Render = func(ctx context.Context, fetcher *fetch.Fetcher) deployer.Rendered {
		rendered := build(ctx, fetcher)
		if rendered.Problem == nil && !p.isGivenOutput() {
			p.postBuild(&rendered, p.variables(ctx, postBuild), spec.Decryption != nil || p.Assumed)
		}
		return rendered
	}
	return nil
}

// builder gives a Kustomization's objects before their variables are filled.
type builder func(ctx context.Context, fetcher *fetch.Fetcher) deployer.Rendered

// buildSource builds the folder that the Kustomization names in its source.
func (p *planner) buildSource(ctx context.Context, spec kustomizev1.KustomizationSpec) (builder, *message.Problem) {
	folder, ref := render.Clean(spec.Path), spec.SourceRef
	open, problem := p.artifact(ctx, sourceKey(ref.Kind, cmp.Or(ref.Namespace, p.key.Namespace), ref.Name), 0)
	if problem != nil {
		p.cover(p.repository.Tree, folder)
		return nil, problem
	}
	p.reportPins(folder)
	if p.fetches {
		p.Effort = deployer.IfCached
		p.Inputs = append(p.Inputs, p.Variables)
	}
	return func(ctx context.Context, fetcher *fetch.Fetcher) deployer.Rendered {
		tree, problem := open(ctx, fetcher)
		if problem == nil {
			problem = p.repository.LackingSubmodule(tree, folder, true)
		}
		if problem == nil && !tree.IsFolder(folder) {
			problem = message.PathMissing.With(message.Evidence{Kind: "folder", File: folder})
		}
		if problem != nil {
			return deployer.Rendered{Problem: problem}
		}
		return p.build(tree, folder)
	}, nil
}

const buildCommand = "flux build kustomization"

var buildSettings = render.BuildSettings{WithSchema: fluxkustomize.Build, Command: buildCommand}

// build runs Kustomize on what Flux would give it.
func (p *planner) build(tree *render.Tree, folder string) (rendered deployer.Rendered) {
	below := seq.Pick(tree.Under(folder), tree.File)
	run := func(kustomization *unstructured.Unstructured) (*render.Built, *message.Problem) {
		name, text, foreign, err := generate(p.repository, tree, folder, kustomization)
		rendered.Foreign = seq.Pick(foreign, tree.File)
		if err != nil {
			failure := redact.RenderError(err, redact.Words{}.Add(tree.Under(folder)...), p.repository.Guard)
			return nil, message.BuildFails.With(message.Evidence{Snippet: buildCommand, Value: failure})
		} else if added := p.addedAmong(rendered.Foreign); added != "" {
			return nil, message.ForeignFile.With(message.Evidence{File: added})
		}
		return p.repository.Build(tree, name, text, buildSettings), nil
	}
	built, problem := run(p.declared.Manifest)
	var masked []model.Object
	if p.declared.Masked != nil {
		second, failure := run(p.declared.Masked)
		masked = []model.Object{{Problem: failure}}
		if failure == nil {
			masked = second.Objects
		}
		defer func() {
			if rendered.Problem != nil {
				maskedFailure := seq.First(masked, func(object model.Object) bool { return object.Problem != nil })
				rendered.Problem = render.MaskFailure(rendered.Problem, maskedFailure.Problem)
			}
		}()
	}
	if problem != nil {
		text, _ := tree.Text(tree.KustomizationIn(folder))
		rendered.Problem = problem
		rendered.Inputs = []any{text}
		rendered.Files = below
		return rendered
	}
	rendered.Spec = model.Spec{Deployer: Kustomization.Name, Rendering: model.Rendering{Objects: built.Objects}}
	rendered.Written = built.Read
	rendered.Files = built.Files(tree)
	rendered.Around = below
	rendered.Locate = p.locateInBuild(built)
	// An assumed Kustomization is not passed on, so that the objects keep the labels of the real one.
	if !p.Assumed {
		rendered.Spec.Resource = p.declared.Manifest
	}
	if built.Failed {
		// The files that the build would have read after the failure count too, since Flux may get that far.
		reached := p.repository.Reach(tree, append(componentFolders(p.declared.Manifest, folder), folder))
		rendered.Problem = built.Objects[0].Problem
		rendered.Inputs = []any{built.Digest, reached, p.Variables}
		rendered.Files = append(rendered.Files, tree.FilesIn(reached)...)
		return rendered
	}
	if p.declared.Masked != nil {
		rendered.Spec.Objects = render.PairMasked(built.Objects, masked, func() redact.Words { return nil })
	}
	return rendered
}

// componentFolders gives spec.components as names in the tree. The spec states them relative to the folder.
func componentFolders(kustomization *unstructured.Unstructured, folder string) []string {
	components, _, _ := unstructured.NestedStringSlice(kustomization.Object, "spec", "components")
	return seq.Map(components, func(component string) string { return render.Clean(path.Join(folder, component)) })
}

// addedAmong names the first of the foreign files that the base does not have.
// We assume that Flux ignores those that the base has, through a setting that we do not see.
func (p *planner) addedAmong(files []model.File) string {
	before := p.world.Before()
	return seq.First(files, func(file model.File) bool {
		if before == nil || p.repository.NameOf(file.Path) == "" {
			return false
		}
		text, err := before.Repository().Text(p.repository.NameOf(file.Path))
		return err != nil || !p.repository.IsForeign(text)
	}).Shown
}

func (p *planner) postBuild(rendered *deployer.Rendered, v variables, decrypts bool) {
	p.repository.Guard.LearnValues(v.values)
	objects := seq.Map(decrypted(rendered.Spec.Objects, decrypts), func(object model.Object) model.Object {
		if object.Source.File == "" {
			object.Source = p.fetchedSource(object.Source)
		}
		return v.fill(object, p.repository.Options)
	})
	rendered.Spec.Objects, rendered.Preview = objects, objects
	failure := v.failure
	needsUnreadVariable := func(object model.Object) bool { return object.Problem != nil && object.Problem == v.unread }
	if slices.ContainsFunc(objects, needsUnreadVariable) {
		failure = cmp.Or(failure, v.unread)
	}
	hasFailed := func(object model.Object) bool { return object.Problem != nil && !object.Encrypted }
	if slices.ContainsFunc(objects, hasFailed) || failure != nil {
		rendered.Inputs = p.Variables
	}
	switch {
	case failure != nil && failure.Status == api.StatusRejected:
		rendered.Problem = failure
		rendered.Inputs = append(slices.Clone(rendered.Inputs), model.Manifests(objects))
	case failure != nil: // the unit fails or waits as a whole
		rendered.Spec.Objects = seq.Map(objects, func(object model.Object) model.Object {
			object.Problem = failure
			return object
		})
	}
}

// fetchedSource points at the unit's own object, which is all of it that the repository has.
func (p *planner) fetchedSource(from api.Source) api.Source {
	return api.Source{
		File: p.declared.Source.File, Line: p.declared.Source.Line, Fetched: true,
		Renderer: cmp.Or(from.Renderer, api.RendererKustomize), ChartCRD: from.ChartCRD,
	}
}

// generate has Flux write the top kustomization. Its generator reads a disk, and needs only the names of most files.
// The foreign files are other tools' YAML, which the generator would take for manifests.
func generate(
	repository *render.Repository, tree *render.Tree, folder string, kustomization *unstructured.Unstructured,
) (name, text string, foreign []string, err error) {
	skeleton := map[string]string{}
	if own := tree.KustomizationIn(folder); own != "" {
		skeleton[own], err = tree.Text(own)
		if err == nil {
			_, err = render.ReadValues(own, skeleton[own]) // only to enforce the limits on YAML input
		}
		if err != nil {
			return own, skeleton[own], nil, nil // the build says what is wrong with it
		}
	} else {
		for _, name := range tree.Under(folder) {
			if render.IsKustomization(name) {
				skeleton[name] = ""
			} else if !hasYAMLExtension(name) || inKustomization(tree, folder, name) {
				continue
			} else if text, _ := tree.Text(name); repository.IsForeign(text) {
				foreign = append(foreign, name)
			} else {
				skeleton[name] = ""
			}
		}
	}
	folders := seq.Where(componentFolders(kustomization, folder), tree.IsFolder)
	type generating struct{ inputs string }
	inputs, _ := json.Marshal([]any{folder, folders, skeleton, kustomization.Object}) // it was JSON before
	made := render.Once(repository.Cache, generating{string(inputs)}, func() generated {
		return generateOnDisk(folder, folders, skeleton, kustomization)
	})
	return made.name, made.text, foreign, made.err
}

func hasYAMLExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, path.Ext(name))
}

type generated struct {
	name, text string
	err        error
}

func generateOnDisk(
	folder string, components []string, skeleton map[string]string, kustomization *unstructured.Unstructured,
) generated {
	top, err := os.MkdirTemp("", "ssa-preflight-build-")
	if err != nil {
		return generated{err: err}
	}
	defer func() { _ = os.RemoveAll(top) }()
	parents := seq.Map(slices.Collect(maps.Keys(skeleton)), path.Dir)
	for _, each := range slices.Concat([]string{folder}, components, parents) {
		err = cmp.Or(err, os.MkdirAll(filepath.Join(top, each), 0o700))
	}
	for name, text := range skeleton {
		err = cmp.Or(err, os.WriteFile(filepath.Join(top, name), []byte(text), 0o600))
	}
	if err != nil {
		return generated{err: err}
	}
	generator := fluxkustomize.NewGenerator(top, *kustomization)
	manifest, file, _, err := generator.GenerateManifest(filepath.Join(top, folder))
	return generated{path.Join(folder, filepath.Base(file)), string(manifest), err}
}

// inKustomization reports whether a folder between the top one and the file has a kustomization.
// Flux then lists that folder as a resource, and not the files in it.
func inKustomization(tree *render.Tree, top, name string) bool {
	for folder := path.Dir(name); folder != top; folder = path.Dir(folder) {
		if tree.KustomizationIn(folder) != "" {
			return true
		}
	}
	return false
}
