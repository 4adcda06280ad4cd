package flux

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxchart "github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (p *planner) releaseOf(manifest *unstructured.Unstructured) (helmv2.HelmRelease, *message.Problem) {
	spec, problem := specOf[helmv2.HelmReleaseSpec](manifest)
	metadata := metav1.ObjectMeta{Namespace: p.key.Namespace, Name: p.key.Name}
	return helmv2.HelmRelease{ObjectMeta: metadata, Spec: spec}, problem
}

func (p *planner) planRelease(ctx context.Context) *message.Problem {
	p.Effort = deployer.IfChecked
	release, problem := p.releaseOf(p.declared.Manifest)
	if problem != nil {
		p.Unknown = true
		return problem
	}
	p.Inputs = append(p.Inputs, p.forcedAt())
	for _, reference := range release.Spec.ValuesFrom {
		p.Inputs = append(p.Inputs, p.heldIn(p.holderKey(reference.Kind, reference.Name)))
	}
	load, problem := p.planChart(ctx, release.Spec)
	if problem != nil {
		return problem
	}
	p.Render = func(ctx context.Context, fetcher *fetch.Fetcher) deployer.Rendered {
		c, problem := load(ctx, fetcher.AsFlux())
		if problem == nil {
			c.ChartFiles, problem = p.repository.Complete(ctx, fetcher.AsFlux(), c.ChartFiles)
		}
		if problem != nil {
			return deployer.Rendered{Problem: problem}
		}
		return p.renderRelease(ctx, release, c)
	}
	return nil
}

func (p *planner) renderRelease(ctx context.Context, release helmv2.HelmRelease, c chart) (rendered deployer.Rendered) {
	spec := specFor(release)
	settings := render.ChartSettings{Version: c.version, PostRender: p.postRenderer(release)}
	if c.suffix != (versionSuffix{}) {
		settings.Version = c.suffix.addTo(c.Version, deployedVersion(p.world.Live(ctx, p.key).Object))
	}
	client, problem := p.valueHolders(ctx, release)
	if problem == nil {
		settings.Values, problem = valuesOf(ctx, client, release)
	}
	if problem != nil {
		return deployer.Rendered{Problem: problem}
	}
	masked, _ := p.releaseOf(cmp.Or(p.declared.Masked, p.declared.Manifest))
	client.mask = p.maskValues(release, c)
	maskedValues, _ := valuesOf(ctx, client, masked)
	if p.declared.Masked != nil || !reflect.DeepEqual(maskedValues, settings.Values) {
		settings.Masked = &render.ChartSettings{Values: maskedValues, PostRender: p.postRenderer(masked)}
	}

	loaded, err := p.repository.ChartOf(c.ChartFiles, settings)
	if err != nil {
		return deployer.Rendered{Problem: message.ChartInvalid.With(message.Evidence{Name: c.Name, Err: err})}
	}
	spec.Chart, spec.Resource = loaded.ForUnit(), p.declared.Manifest
	installation := model.Installation{Release: spec.Release.Name, Namespace: spec.Namespace}
	installation.SkipSchema = spec.Helm.MaySkipSchema()
	rendered.Spec, rendered.Locate = spec, p.locateInValues(loaded, installation, settings.Values, release, c)
	rendered.Preview = helm.Preview(ctx, spec)
	if p.EveryCommit {
		rendered.Spec.Note(message.UpgradedByEveryCommit, message.Evidence{})
	}
	rendered.Trigger = []any{
		spec.Release.Name, spec.Namespace, spec.Storage,
		spec.Chart.Digest, c.version, c.suffix,
		release.Spec.PostRenderers, release.Spec.CommonMetadata,
		p.forcedAt(),
	}
	rendered.DriftCorrection = upkeepOf(release.GetDriftDetection())
	return rendered
}

// forcedAt is the token that asks for an upgrade with no other change.
func (p *planner) forcedAt() string {
	return kube.Annotation(helmv2.ForceRequestAnnotation).On(p.declared.Manifest)
}

func upkeepOf(detection helmv2.DriftDetection) *deployer.DriftCorrection {
	if detection.GetMode() != helmv2.DriftDetectionEnabled {
		return nil
	}
	return &deployer.DriftCorrection{
		Covers: func(manifest *unstructured.Unstructured) bool {
			label := kube.Label(helmv2.DriftDetectionMetadataKey).On(manifest)
			annotation := kube.Annotation(helmv2.DriftDetectionMetadataKey).On(manifest)
			return label != helmv2.DriftDetectionDisabledValue && annotation != helmv2.DriftDetectionDisabledValue
		},
		Exceptions: seq.Flat(detection.Ignore, func(rule helmv2.IgnoreRule) []string {
			return seq.Map(rule.Paths, func(path string) string { return fmt.Sprint(path, rule.Target) })
		}),
	}
}

func specFor(release helmv2.HelmRelease) model.Spec {
	install, upgrade := release.GetInstall(), release.GetUpgrade()
	flags := model.HelmFlags{
		InstallSkipsSchema: install.DisableSchemaValidation,
		UpgradeSkipsSchema: upgrade.DisableSchemaValidation,
		Kustomized:         model.KustomizedWhole,
	}
	if release.GetPostRenderStrategy() == helmv2.PostRenderStrategyNoHooks {
		flags.Kustomized = model.KustomizedButHooks
	}
	if upgrade.PreserveValues {
		flags.Reuse = model.ReuseAll
	}
	name := release.GetReleaseName()
	if len(name) > 53 { // helm-controller shortens a name that passes Helm's limit, and adds a hash
		name = fmt.Sprintf("%s-%.6x", name[:40], sha256.Sum256([]byte(name)))
	}
	installsServerSide := *cmp.Or(install.ServerSideApply, new(true))
	upgradeModes := map[helmv2.ServerSideApplyMode]api.ApplyMode{
		helmv2.ServerSideApplyEnabled:  api.ApplyServerSide,
		helmv2.ServerSideApplyDisabled: api.ApplyClientSide,
	}
	return model.Spec{
		Deployer:         HelmRelease.Describe().Name,
		Namespace:        release.GetReleaseNamespace(),
		EnforceNamespace: true,
		Storage:          release.GetStorageNamespace(),
		CreateNamespace:  new(install.CreateNamespace && release.Spec.TargetNamespace != ""),
		Release:          model.Release{Name: name, TakeOwnership: true},
		Helm:             flags,
		Install:          &model.ApplySettings{ServerSide: api.ApplyMode(strconv.FormatBool(installsServerSide))},
		Apply:            model.ApplySettings{ServerSide: upgradeModes[upgrade.ServerSideApply]},
	}
}

func (p *planner) valueHolders(
	ctx context.Context, release helmv2.HelmRelease,
) (client holders, problem *message.Problem) {
	for _, reference := range release.Spec.ValuesFrom {
		h := p.read(ctx, p.holderKey(reference.Kind, reference.Name))
		if !h.exists && h.problem == nil && !reference.Optional {
			h.problem = h.absence()
		}
		valuesKey := reference.GetValuesKey()
		if reference.TargetPath == "" {
			values, err := render.ReadFirstValues("values", h.data[valuesKey]) // also enforces the limits on YAML
			if err != nil {
				const detail = "it is no map of values in YAML"
				evidence := message.Evidence{Name: h.key.String(), Field: valuesKey, Detail: detail}
				problem = cmp.Or(problem, message.ValuesInvalid.With(evidence))
			} else if h.isSecret() {
				p.repository.Guard.LearnSecrets(values)
			}
		}
		client.all = append(client.all, h)
		problem = cmp.Or(problem, h.problem, h.unknown[valuesKey])
	}
	return client, problem
}

func valuesOf(ctx context.Context, client holders, release helmv2.HelmRelease) (map[string]any, *message.Problem) {
	values, err := fluxchart.ChartValuesFromReferences(
		ctx, logr.Discard(), client, release.Namespace, release.GetValues(), release.Spec.ValuesFrom...)
	if failure, isPlaced := errors.AsType[*fluxchart.ErrValuesReference](err); isPlaced {
		// The error's own text is left out, since it may quote a value.
		evidence := message.Evidence{
			Name:   failure.Kind + " " + failure.Name.String(),
			Field:  failure.Key,
			Detail: failure.Reason.Error(),
		}
		return nil, message.ValuesInvalid.With(evidence)
	}
	return values, nil
}

// maskValues gives the function that replaces a Secret's values with placeholders.
// It keeps a text that the chart's templates quote, since they may branch on it.
func (p *planner) maskValues(release helmv2.HelmRelease, c chart) func(key kube.Key, name, value string) string {
	return func(key kube.Key, name, value string) string {
		isScalar := slices.ContainsFunc(release.Spec.ValuesFrom, func(reference helmv2.ValuesReference) bool {
			isThisValue := p.holderKey(reference.Kind, reference.Name) == key && reference.GetValuesKey() == name
			return isThisValue && reference.TargetPath != ""
		})
		values, err := render.ReadFirstValues("", value)
		if (isScalar || err != nil) && !slices.Contains([]string{"true", "false"}, value) {
			return redact.Placeholder(value)
		} else if isScalar || err != nil {
			return value
		}
		isQuotedByChart := func(_, text string) bool { return c.Mentions(` "` + text + `"`) }
		text, _ := json.Marshal(redact.Placeholders(values, "", isQuotedByChart))
		return string(text)
	}
}
