package snapshot

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/command/survey"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helm"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// provenances ties live objects to the units that deploy them, by their renders and by their deployers' labels.
type provenances struct {
	rendered map[kube.Key]redact.Provenance
	// releases are by the namespace of the record, and installed by the namespace that their objects' annotations name.
	releases, installed map[kube.Key]redact.Provenance
	// hasSecretInput is asked about a Kustomization or a HelmRelease.
	hasSecretInput func(declaration kube.Key) bool
}

func newProvenances(hasSecretInput func(kube.Key) bool) *provenances {
	return &provenances{
		rendered: map[kube.Key]redact.Provenance{}, hasSecretInput: hasSecretInput,
		releases: map[kube.Key]redact.Provenance{}, installed: map[kube.Key]redact.Provenance{},
	}
}

// provenancesOf also teaches the store the units' plain renders, and the names that they look up.
func provenancesOf(ctx context.Context, found survey.Survey, store *redact.Store) *provenances {
	inGit := map[kube.Key]bool{}
	var inCluster sync.Map
	p := newProvenances(func(key kube.Key) bool {
		return inGit[key] || seq.Once(&inCluster, key, func() bool {
			live, _ := found.Connection.Find(ctx, key) // without it, the repository's word stands
			if _, isOurs := inGit[key]; !isOurs && live != nil {
				// Another repository's Kustomization often brings the cluster's rules, and decrypts only Secrets.
				unstructured.RemoveNestedField(live.Object, "spec", "decryption")
			}
			return known.RootFinder.TakesSecrets(live)
		})
	})
	for _, key := range found.Connection.Reads().Consulted {
		store.LearnPlain([]any{key.Namespace, key.Name})
	}
	unselected := seq.Map(found.Followed, func(spec model.Spec) *model.Unit {
		return &model.Unit{Spec: spec, HasSecretInput: spec.Origin.ReadsSecret}
	})
	for _, u := range slices.Concat(unselected, found.Units) {
		if u.IsDeclared() {
			key := known.UnitKey(u.Origin.Unit)
			inGit[key] = inGit[key] || u.HasSecretInput
			store.LearnPlain([]any{key.Namespace, key.Name})
		} else if u.Resource != nil {
			inGit[kube.KeyOf(u.Resource)] = u.HasSecretInput
		}
		p.addRender(u, store)
		if record := u.Release.Record; record != nil {
			store.LearnPlain(seq.Map(record.PlainNames, func(name string) any { return name }))
		}
		if u.Release.Name != "" {
			storage := cmp.Or(u.Storage, u.Namespace)
			p.addRelease(storage, u.Namespace, u.Release.Name, redact.Provenance{HasSecretInput: u.HasSecretInput})
		}
	}
	return p
}

func (p *provenances) addRender(u *model.Unit, store *redact.Store) {
	store.LearnPlain([]any{u.Namespace, u.Storage, u.Release.Name})
	reusesValues := u.RenderedChart != u.Chart && u.Release.Record != nil && u.Release.Record.HasValues
	for _, object := range u.Related {
		if object.Manifest != nil {
			store.LearnPlain(cmp.Or(object.Masked, object.Manifest).Object)
		}
	}
	for _, object := range u.Objects {
		if object.Manifest == nil {
			continue
		}
		store.LearnPlain(cmp.Or(object.Masked, object.Manifest).Object)
		from := redact.Provenance{HasSecretInput: u.HasSecretInput}
		if object.Problem == nil {
			from.Manifest, from.Masked = object.Manifest, object.Masked
			from.InRepository = !u.TakesFlagValues && !reusesValues && object.Source.Renderer != api.RendererStdin
		}
		// The manifest's kind may have either scope.
		for _, key := range []kube.Key{kube.KeyIn(object.Manifest, u.Namespace), kube.KeyOf(object.Manifest)} {
			if earlier := p.rendered[key]; earlier.Masked == nil || from.Masked != nil {
				from.HasSecretInput = from.HasSecretInput || earlier.HasSecretInput
				p.rendered[key] = from
			}
		}
	}
}

func releaseKey(namespace, name string) kube.Key {
	return kube.Key{GroupKind: outline.Release, Namespace: namespace, Name: name}
}

func (p *provenances) addRelease(storage, namespace, name string, from redact.Provenance) {
	p.releases[releaseKey(storage, name)], p.installed[releaseKey(namespace, name)] = from, from
}

func (p *provenances) OfRelease(namespace, name string) redact.Provenance {
	return p.releases[releaseKey(namespace, name)]
}

func (p *provenances) Of(key kube.Key, object *unstructured.Unstructured) redact.Provenance {
	from, isRendered := p.rendered[key]
	if !isRendered {
		from = p.rendered[kube.Key{GroupKind: key.GroupKind, Name: key.Name}]
	}
	if release := p.installed[helm.Deployer.Tracker(object)]; release.HasSecretInput {
		from.HasSecretInput, from.Words = true, release.Words
	}
	if slices.ContainsFunc(known.RootFinder.DeployedBy(object), p.hasSecretInput) {
		from.HasSecretInput = true
	}
	from.IsDeclaration = known.Keeper(key.GroupKind) != nil
	if from.IsDeclaration {
		from.DeclaresSecretInput = p.hasSecretInput(key)
	}
	return from
}
