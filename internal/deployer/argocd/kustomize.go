package argocd

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func (p pass) build(ctx context.Context, from located, tree *render.Tree) (result part) {
	overrides := cmp.Or(from.Kustomize, &kustomizeSource{})
	name := tree.KustomizationIn(from.folder())
	top, problem := tree.Read("file", cmp.Or(name, path.Join(from.folder(), "kustomization.yaml")))
	var kustomization types.Kustomization
	_, fault := render.ReadValues(name, top.Text)
	needsEdit := problem == nil && from.Kustomize != nil
	// A kustomization that does not parse stays as it is, so that the build reports the fault.
	if needsEdit && fault == nil && kustomization.Unmarshal([]byte(top.Text)) == nil {
		exists := func(component string) bool {
			return tree.IsFolder(render.Clean(path.Join(from.folder(), component)))
		}
		expand := func(text string) string { return p.expand(from.appSource, text) }
		problem = overrides.edit(&kustomization, expand, exists)
		edited, _ := yaml.Marshal(kustomization) // it was YAML before
		top.Text = string(edited)
	}
	if problem != nil {
		return part{problem: problem}
	}
	installation := func() model.Installation { return p.installation(ctx, overrides.capabilities) }
	inflater := p.repository.Inflater(ctx, p.fetcher, installation)
	options := p.settings.effective
	if from.pluginBuild != nil {
		options = asRunBy(*from.pluginBuild)
	}
	settings, runsPlugins := options.buildSettings(overrides.Version, inflater)
	built := p.repository.Build(tree, name, top.Text, settings)
	result = part{
		written: built.Read,
		files:   built.Files(tree),
		around:  tree.FilesUnder(from.folder()),
		varies:  built.HasCharts,
	}
	switch {
	case built.NeedsPlugin && runsPlugins:
		result.problem = message.NeedsKustomizePlugin.With(message.Evidence{File: from.folder()})
	case built.Failed:
		result.problem = built.Objects[0].Problem
	default:
		result.objects = built.Objects
	}
	if built.HasCharts && !options.Known {
		result.gaps = append(result.gaps, message.AssumedHelmEnabled.With(message.Evidence{}))
	}
	result.locate = func(_ context.Context, object model.Object, path fields.Path) (string, int) {
		own := p.world.Written(p.key)
		value := render.Spelled(fields.At(object.Manifest, path))
		image := render.Search(slices.Concat(own, result.written), "images", func(setting render.Setting) bool {
			setsImage := setting.EndsIn([]string{"kustomize", "images"}) == 2 && strings.HasSuffix(setting.Value, value)
			return setsImage && (setting.Name == "" || render.IsAbout(setting, p.declared.Manifest))
		})
		if image.File != "" {
			return image.File, image.Line
		}
		return render.LocateInBuild(object, path, slices.Concat(built.Read, own))
	}
	return result
}

// edit makes the changes that Argo CD makes with `kustomize edit`.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/util/kustomize/kustomize.go
func (k *kustomizeSource) edit(
	top *types.Kustomization, expand func(string) string, exists func(component string) bool,
) *message.Problem {
	top.NamePrefix = cmp.Or(k.NamePrefix, top.NamePrefix)
	top.NameSuffix = cmp.Or(k.NameSuffix, top.NameSuffix)
	top.Namespace = cmp.Or(k.Namespace, top.Namespace)
	for _, text := range k.Images {
		image, isValid := parseImage(expand(text))
		if !isValid {
			return invalid("an entry of kustomize.images has none of a new name, a tag and a digest")
		}
		top.Images = setImage(top.Images, image)
	}
	for _, each := range k.Replicas {
		hasSameName := func(earlier types.Replica) bool { return earlier.Name == each.Name }
		top.Replicas = slices.DeleteFunc(top.Replicas, hasSameName)
		top.Replicas = append(top.Replicas, types.Replica{Name: each.Name, Count: int64(each.Count.IntValue())})
	}
	labels := &top.CommonLabels //nolint:staticcheck // it is where `kustomize edit` writes
	if k.LabelWithoutSelector {
		index := slices.IndexFunc(top.Labels, func(each types.Label) bool {
			return !each.IncludeSelectors && each.IncludeTemplates == k.LabelIncludeTemplates
		})
		if index < 0 {
			index = len(top.Labels)
			top.Labels = append(top.Labels, types.Label{IncludeTemplates: k.LabelIncludeTemplates})
		}
		labels = &top.Labels[index].Pairs
	} else if k.LabelIncludeTemplates && len(k.CommonLabels) > 0 {
		return invalid("kustomize.labelIncludeTemplates needs labelWithoutSelector")
	} else if len(*labels) == 0 {
		// An entry of `labels` with selectors does the same as commonLabels, without a warning on standard error.
		top.Labels = append(top.Labels, types.Label{IncludeSelectors: true})
		labels = &top.Labels[len(top.Labels)-1].Pairs
	}
	inAnnotations := func(text string) string { return text }
	if k.CommonAnnotationsEnvsubst {
		inAnnotations = expand
	}
	top.Patches = append(top.Patches, k.Patches...)
	top.Components = append(top.Components, seq.Where(k.Components, func(name string) bool {
		return !slices.Contains(top.Components, name) && (!k.IgnoreMissingComponents || exists(name))
	})...)
	labelProblem := addPairs(labels, k.CommonLabels, expand, k.ForceCommonLabels, "forceCommonLabels")
	annotationProblem := addPairs(
		&top.CommonAnnotations, k.CommonAnnotations, inAnnotations, k.ForceCommonAnnotations, "forceCommonAnnotations",
	)
	return cmp.Or(labelProblem, annotationProblem)
}

func addPairs(
	into *map[string]string, added map[string]string, expand func(string) string, force bool, option string,
) *message.Problem {
	for _, key := range slices.Sorted(maps.Keys(added)) {
		if _, isThere := (*into)[key]; isThere && !force {
			return invalid("the kustomization sets %s already, and kustomize.%s is off", key, option)
		} else if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = expand(added[key])
	}
	return nil
}

var taggedImage = regexp.MustCompile(`^(.*):([\w.-]*|\*)$`)

// parseImage reads NAME:TAG, NAME@DIGEST, or NAME=NEW with either.
func parseImage(text string) (image types.Image, isValid bool) {
	name, replacement, renames := strings.Cut(text, "=")
	if !renames {
		replacement = text
	}
	replacement, image.Digest, _ = strings.Cut(replacement, "@")
	if match := taggedImage.FindStringSubmatch(replacement); match != nil {
		replacement, image.NewTag = match[1], match[2]
	}
	image.Name = replacement
	if renames {
		image.Name, image.NewName = name, replacement
	}
	return image, renames || image.NewTag+image.Digest != ""
}

// setImage replaces the entry for a name. A `*` keeps that part of it.
func setImage(images []types.Image, image types.Image) []types.Image {
	isSame := func(each types.Image) bool { return each.Name == image.Name }
	earlier := seq.First(images, isSame)
	earlierParts := map[*string]string{
		&image.NewName: earlier.NewName,
		&image.NewTag:  earlier.NewTag,
		&image.Digest:  earlier.Digest,
	}
	for part, kept := range earlierParts {
		if *part == "*" {
			*part = kept
		}
	}
	images = append(slices.DeleteFunc(images, isSame), image)
	slices.SortFunc(images, func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) })
	return images
}
