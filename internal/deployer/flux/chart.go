package flux

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// chart is what source-controller would hand to helm-controller.
type chart struct {
	*render.ChartFiles
	// version replaces the chart's own.
	version string
	// suffix is what Flux adds to the version, and only the cluster knows.
	suffix versionSuffix
	// defaults are the files that replace values.yaml.
	defaults []render.Written
}

type chartLoader func(ctx context.Context, fetcher *fetch.Fetcher) (chart, *message.Problem)

func (p *planner) planChart(ctx context.Context, release helmv2.HelmReleaseSpec) (chartLoader, *message.Problem) {
	if (release.Chart == nil) == (release.ChartRef == nil) {
		const detail = "it needs exactly one of chart and chartRef"
		return nil, message.InvalidDeclaration.With(message.Evidence{Detail: detail})
	}
	if release.Chart != nil {
		spec := release.Chart.Spec
		source := sourcev1.LocalHelmChartSourceReference{Kind: spec.SourceRef.Kind, Name: spec.SourceRef.Name}
		return p.helmChart(ctx, p.key, cmp.Or(spec.SourceRef.Namespace, p.key.Namespace), sourcev1.HelmChartSpec{
			SourceRef:                source,
			Chart:                    spec.Chart,
			Version:                  spec.Version,
			ReconcileStrategy:        spec.ReconcileStrategy,
			ValuesFiles:              spec.ValuesFiles,
			IgnoreMissingValuesFiles: spec.IgnoreMissingValuesFiles,
		})
	}
	key := sourceKey(release.ChartRef.Kind, cmp.Or(release.ChartRef.Namespace, p.key.Namespace), release.ChartRef.Name)
	whole := sourcev1.HelmChartSpec{Chart: ".", ReconcileStrategy: sourcev1.ReconcileStrategyRevision}
	if key.Kind == sourcev1.ExternalArtifactKind {
		return p.inTree(ctx, key, whole, false)
	}
	at, problem := p.locate(ctx, key)
	switch {
	case problem != nil:
		p.Unknown = key.Kind == sourcev1.HelmChartKind
		return nil, problem
	case at.folder != nil:
		return p.loaded(fromTree(at.folder, whole))
	case key.Kind == sourcev1.HelmChartKind:
		spec, problem := specOf[sourcev1.HelmChartSpec](at.object)
		if problem != nil {
			return nil, problem
		}
		return p.helmChart(ctx, key, key.Namespace, spec)
	}
	return inRegistry(at)
}

// helmChart resolves a HelmChart's spec. The owner is the object that states it.
func (p *planner) helmChart(
	ctx context.Context, owner kube.Key, namespace string, spec sourcev1.HelmChartSpec,
) (chartLoader, *message.Problem) {
	key := sourceKey(spec.SourceRef.Kind, namespace, spec.SourceRef.Name)
	if key.Kind != sourcev1.HelmRepositoryKind {
		isPacked := spec.ReconcileStrategy != sourcev1.ReconcileStrategyRevision && p.keepsItsChart(owner)
		return p.inTree(ctx, key, spec, isPacked)
	}
	at, problem := p.locate(ctx, key)
	switch problem = cmp.Or(problem, typeMismatch(key, at.object)); {
	case problem != nil:
		return nil, problem
	case at.folder != nil:
		return p.loaded(withDefaults(asItIs(at.folder.ChartInRepository(spec.Chart, spec.Version)))(spec, nil))
	}
	return func(ctx context.Context, fetcher *fetch.Fetcher) (chart, *message.Problem) {
		artifact, err := fetcher.Chart(ctx, at.address, spec.Chart, spec.Version)
		return withDefaults(asItIs(render.FetchedChart(fetcher, at.address, artifact, err)))(spec, nil)
	}, nil
}

// typeMismatch refuses a HelmRepository whose type is not that of its address, as source-controller does.
// https://github.com/fluxcd/source-controller/blob/v1.9.1/internal/controller/helmrepository_controller.go
func typeMismatch(key kube.Key, repository *unstructured.Unstructured) *message.Problem {
	address := fields.Or(repository.Object, "", "spec", "url")
	isTyped := setting(repository, "type") == sourcev1.HelmRepositoryTypeOCI
	if address == "" || isTyped == strings.HasPrefix(address, "oci://") {
		return nil
	}
	evidence := message.Evidence{Name: nameOf(key)}
	if isTyped {
		evidence.Other = sourcev1.HelmRepositoryTypeOCI
	}
	return message.RepositoryType.With(evidence)
}

// keepsItsChart reports whether the base has the same chart spec, so that source-controller has packed the
// chart already.
func (p *planner) keepsItsChart(owner kube.Key) bool {
	if p.world.Before() == nil {
		return false
	}
	asked := func(world deployer.World) any {
		spec := effective(cmp.Or(world.Rendered(owner).Manifest, &unstructured.Unstructured{}))
		if owner.GroupKind == releaseKind {
			return spec["chart"]
		}
		return spec
	}
	return reflect.DeepEqual(asked(p.world), asked(p.world.Before()))
}

func (p *planner) inTree(
	ctx context.Context, key kube.Key, spec sourcev1.HelmChartSpec, isPacked bool,
) (chartLoader, *message.Problem) {
	load := func(open opener) chartLoader {
		return func(ctx context.Context, fetcher *fetch.Fetcher) (chart, *message.Problem) {
			tree, problem := open(ctx, fetcher)
			if problem == nil {
				problem = p.repository.LackingSubmodule(tree, render.Clean(spec.Chart), true)
			}
			if problem != nil {
				return chart{}, problem
			}
			return fromTree(tree, spec)
		}
	}
	open, problem := p.artifact(ctx, key, 0)
	p.reportPins(render.Clean(spec.Chart))
	if problem != nil || p.fetches {
		return load(open), problem
	}
	// With the strategy Revision, the chart's version has the commit in it, so every commit upgrades the release.
	byRevision := spec.ReconcileStrategy == sourcev1.ReconcileStrategyRevision
	p.EveryCommit = p.merged && key.Kind == sourcev1.GitRepositoryKind && byRevision
	now, problem := load(open)(ctx, nil)
	if problem != nil || !isPacked {
		return p.loaded(now, problem)
	}
	// source-controller packs a chart again only for a new version.
	earlier := &planner{Plan: &deployer.Plan{}, world: p.world, repository: p.world.Before().Repository(), key: p.key}
	open, problem = earlier.artifact(ctx, key, 0)
	if problem == nil && !earlier.fetches {
		then, problem := load(open)(ctx, nil)
		isSameVersion := problem == nil && then.Name == now.Name && then.Version == now.Version
		if isSameVersion && !reflect.DeepEqual(then.content(), now.content()) {
			gap := message.SameVersion.With(message.Evidence{File: render.Clean(spec.Chart), Other: now.Version})
			gap.Changed = true
			p.Gaps = append(p.Gaps, gap)
			p.Files = append(p.Files, now.InTree()...)
			now = then
		}
	}
	return p.loaded(now, nil)
}

func (c chart) content() any { return []any{c.Digest, c.defaults} }

// loaded plans for a chart that needed no fetch.
func (p *planner) loaded(c chart, problem *message.Problem) (chartLoader, *message.Problem) {
	if problem != nil {
		return nil, problem
	}
	inRepository := func(file render.Written) (model.File, bool) { return p.repository.File(file.Name) }
	p.Inputs = append(p.Inputs, c.content())
	p.Files = append(p.Files, c.InTree()...)
	p.Files = append(p.Files, seq.Pick(c.defaults, inRepository)...)
	if c.Mentions("toolkit.fluxcd.io/v") {
		p.Effort = deployer.IfCached
	}
	return func(context.Context, *fetch.Fetcher) (chart, *message.Problem) { return c, nil }, nil
}

func fromTree(tree *render.Tree, spec sourcev1.HelmChartSpec) (chart, *message.Problem) {
	files, problem := tree.ChartAt(render.Clean(spec.Chart))
	if _, isPackaged := tree.File(render.Clean(spec.Chart)); isPackaged {
		tree = nil
	}
	byRevision := spec.ReconcileStrategy == sourcev1.ReconcileStrategyRevision
	return withDefaults(chart{ChartFiles: files, suffix: versionSuffix{hasRevision: byRevision}}, problem)(spec, tree)
}

func asItIs(files *render.ChartFiles, problem *message.Problem) (chart, *message.Problem) {
	return chart{ChartFiles: files}, problem
}

// withDefaults applies valuesFiles. Their paths start at the top of the tree, or at the chart if the tree is nil.
func withDefaults(
	c chart, problem *message.Problem,
) func(sourcev1.HelmChartSpec, *render.Tree) (chart, *message.Problem) {
	return func(spec sourcev1.HelmChartSpec, tree *render.Tree) (chart, *message.Problem) {
		names := seq.Map(spec.ValuesFiles, render.Clean)
		if problem != nil || len(names) == 0 || slices.Equal(names, []string{"values.yaml"}) {
			return c, problem
		}
		for _, name := range names {
			file := render.Written{Name: name}
			text, exists := c.Text(name)
			if tree != nil {
				var found model.File
				found, exists = tree.File(name)
				text, _ = tree.Text(name)
				file.Shown = found.Shown
			}
			file.Text = text
			if exists {
				c.defaults = append(c.defaults, file)
			} else if !spec.IgnoreMissingValuesFiles {
				return c, message.PathMissing.With(message.Evidence{Kind: "values file", File: name})
			}
		}
		files, err := c.WithDefaults(c.defaults)
		if err != nil {
			return c, message.ChartInvalid.With(message.Evidence{Name: c.Name, Err: err})
		}
		c.ChartFiles, c.suffix.hasGeneration = files, true
		return c, nil
	}
}

// inRegistry loads an OCIRepository's chart, whose version helm-controller stamps with the artifact's digest.
func inRegistry(at located) (chartLoader, *message.Problem) {
	reference, problem := ociReference(at.object)
	return func(ctx context.Context, fetcher *fetch.Fetcher) (chart, *message.Problem) {
		artifact, err := fetcher.OCI(ctx, at.address, reference)
		c, problem := asItIs(render.FetchedChart(fetcher, at.address, artifact, err))
		if problem != nil {
			return c, problem
		}
		own, err := semver.NewVersion(c.Version)
		if err != nil {
			evidence := message.Evidence{Name: c.Name, Detail: "its version is no semantic version"}
			return c, message.ChartInvalid.With(evidence)
		}
		tag, err := semver.NewVersion(strings.ReplaceAll(artifact.Version, "_", "+"))
		if err == nil && !tag.Equal(own) {
			return c, message.TagMismatch.With(message.Evidence{Other: artifact.Version, Name: c.Version})
		}
		_, digits, _ := strings.Cut(artifact.Revision, ":")
		stamped, _ := own.SetMetadata(digits[:min(len(digits), 12)]) // hex digits are always valid metadata
		c.version = stamped.String()
		return c, nil
	}, problem
}
