package flux

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var (
	kustomizationKind = kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind).GroupKind()
	releaseKind       = helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind).GroupKind()
	generatorKind     = schema.GroupKind{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator"}
)

// system is the name, and the namespace, of the source and the Kustomization that a bootstrap makes.
const system = "flux-system"

// Follower goes through Kustomizations, HelmReleases and ResourceSets.
type Follower struct{}

// Deployer is kustomize-controller.
func (Follower) Deployer() string { return Kustomization.Name }

// Declares is true of a Kustomization, a HelmRelease and a ResourceSet.
func (Follower) Declares(kind schema.GroupKind) bool {
	return kind == kustomizationKind || kind == releaseKind || kind == setKind
}

// Consults is true of the kinds that a unit may refer to: other units, sources, ConfigMaps and Secrets.
func (f Follower) Consults(kind schema.GroupKind) bool {
	holdsValues := kind == kube.ConfigMap || kind == kube.Secret || kind == providerKind
	isSource := kind == generatorKind || kind.Group == sourcev1.GroupVersion.Group
	return f.Declares(kind) || holdsValues || isSource
}

// Agree reports whether two declarations of one unit can coexist: they have the same effective spec,
// or Flux does not overwrite the live object with one of them.
func (Follower) Agree(first, second *unstructured.Unstructured) bool {
	return leavesLiveAlone(first) || leavesLiveAlone(second) || reflect.DeepEqual(effective(first), effective(second))
}

// planner makes one unit's plan.
type planner struct {
	*deployer.Plan
	world      deployer.World
	repository *render.Repository
	declared   model.Object
	key        kube.Key
	// local and fetches say where its files are, and merged that they come with this very merge.
	// pins are the gaps for sources that are this repository at another commit.
	local, fetches, merged bool
	pins                   []message.Omission
}

// mayHoldSecrets are the settings that only go into a unit's objects, where a Secret's value can be hidden.
var mayHoldSecrets = []string{
	"values", "postRenderers", "postBuild", "patches", "images", "inputs", "resources", "resourcesTemplate",
}

// Follow reads the object that declares a unit.
func (Follower) Follow(ctx context.Context, world deployer.World, declared model.Object) *deployer.Plan {
	p := &planner{
		Plan:       &deployer.Plan{},
		world:      world,
		repository: world.Repository(),
		declared:   declared,
		key:        kube.KeyOf(declared.Manifest),
	}
	settings := effective(declared.Manifest)
	p.Inputs = []any{settings}
	p.Suspended = settings["suspend"] == true
	p.Suspension = func(live *unstructured.Unstructured) deployer.Suspension {
		return suspensionOf(declared.Manifest, live)
	}
	p.ReadsSecret = p.readsSecret()
	p.DependsOn = dependenciesOf(declared.Manifest)
	if p.Suspended && world.Before() == nil && world.Purpose() == deployer.Checking {
		live := world.Live(ctx, p.key).Object
		p.StillRuns = live != nil && setting(live, "suspend") != true
	}
	if settings["kubeConfig"] != nil {
		secretName := fields.Or(settings, "", "kubeConfig", "secretRef", "name")
		configMapName := fields.Or(settings, "", "kubeConfig", "configMapRef", "name")
		p.Cluster = cmp.Or(secretName, configMapName, p.key.Name)
	}
	if world.Paths() != nil { // the run has only this unit, and names its cluster
		p.DependsOn, p.Cluster = nil, ""
	}
	switch secret := fromSecret(declared, mayHoldSecrets...); {
	case len(secret) > 0:
		p.Problem = message.SettingIsSecret.With(message.Evidence{Names: secret})
		p.Unknown = true
		p.Cluster, p.DependsOn = "", nil
	case p.key.GroupKind == releaseKind:
		p.Problem = p.planRelease(ctx)
	case p.key.GroupKind == setKind:
		p.Problem = p.planSet()
	default:
		p.Problem = p.planKustomization(ctx)
	}
	// Which of the repository's files go into a source that has fetched parts too is not known before the fetch.
	p.Unknown = p.Unknown || (p.local && p.fetches)
	return p.Plan
}

func dependenciesOf(object *unstructured.Unstructured) []kube.Key {
	own := kube.KeyOf(object)
	return seq.Map(fields.Or[[]any](object.Object, nil, "spec", "dependsOn"), func(dependency any) kube.Key {
		return kube.Key{
			GroupKind: own.GroupKind,
			Namespace: cmp.Or(fields.Or(dependency, "", "namespace"), own.Namespace),
			Name:      fields.Or(dependency, "", "name"),
		}
	})
}

// inert are the settings that decide when Flux acts, or what it waits for, and not what it applies.
var inert = []string{
	"interval", "retryInterval", "timeout",
	"wait", "waitStrategy", "healthChecks", "healthCheckExprs",
	"maxHistory", "test", "rollback", "uninstall",
}

// effective is an object's spec without the inert settings.
func effective(object *unstructured.Unstructured) map[string]any {
	return withoutInert(fields.Or[map[string]any](object.Object, nil, "spec"))
}

func withoutInert(settings map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range settings {
		section, isSection := value.(map[string]any)
		if isSection && slices.Contains([]string{"chart", "spec", "install", "upgrade"}, key) {
			value = withoutInert(section)
		}
		if !slices.Contains(inert, key) {
			kept[key] = value
		}
	}
	return kept
}

// specOf decodes a spec into Flux's own type. Its error names a field, and no value.
func specOf[Spec any](object *unstructured.Unstructured) (spec Spec, problem *message.Problem) {
	encoded, _ := json.Marshal(effective(object)) // it was JSON before
	if err := json.Unmarshal(encoded, &spec); err != nil {
		detail := "a setting of " + kube.KeyOf(object).String() + " is invalid"
		if mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err); isMismatch {
			detail = fmt.Sprintf("spec.%s of %s has the wrong type", mismatch.Field, kube.KeyOf(object))
		}
		return spec, message.InvalidDeclaration.With(message.Evidence{Detail: detail})
	}
	return spec, nil
}

// nameOf spells a key as --source takes it.
func nameOf(key kube.Key) string { return key.Kind + "/" + key.Namespace + "/" + key.Name }

// cover counts the repository's files below a name as the unit's, though none was read.
func (p *planner) cover(tree *render.Tree, name string) {
	p.Files = append(p.Files, tree.FilesUnder(name)...)
}

// reportPins says that the unit's files do not come from this merge, which matters if the change edits them.
func (p *planner) reportPins(name string) {
	for _, gap := range p.pins {
		before := p.world.Before()
		gap.Changed = before != nil && p.repository.Differs(before.Repository().Tree, name)
		p.Gaps = append(p.Gaps, gap)
		p.cover(p.repository.Tree, name)
	}
}

// consultLive finds what leaves no trace in Git: a Secret that the last deploy still read.
func consultLive(ctx context.Context, u *model.Unit, cluster deployer.Cluster) {
	declared := u.Origin.Unit
	u.HasSecretInput = u.HasSecretInput || u.Origin.ReadsSecret
	if u.Resource == nil || declared.Cluster != "" || !cluster.Reachable() {
		return
	}
	live, _ := cluster.Find(ctx, kube.KeyOf(u.Resource)) // the unit that deploys it reports a failure
	u.HasSecretInput = u.HasSecretInput || Follower{}.TakesSecrets(live)
}
