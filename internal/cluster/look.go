package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// LookUp is Find that tells an object which does not exist from one that cannot be had.
func (c *Connection) LookUp(ctx context.Context, key kube.Key) model.Lookup {
	c.record(ctx, key)
	if !c.Reachable() {
		return model.Lookup{Problem: c.Live.Failure}
	}
	found, err := c.Find(ctx, key)
	for _, seeded := range c.seeded(key) {
		found = seeded
	}
	switch {
	case err != nil:
		return model.Lookup{Problem: apiserver.Explain(ctx, err)}
	case found != nil:
		isRedacted := c.state.SecretsRedacted && key.GroupKind == kube.Secret && found == c.state.Find(key)
		return model.Lookup{Object: found, Redacted: isRedacted}
	case c.StateFile == "" || c.LacksKind(key.WithVersion("")):
		return model.Lookup{}
	}
	return model.Lookup{Problem: c.state.Gap(key)}
}

// Look answers as a get or a list would.
func (c *Connection) Look(
	ctx context.Context, kind schema.GroupVersionKind, namespace, name, selector string,
) model.Found {
	// A list of Secrets by label is not recorded, or a role or a snapshot would take all the namespace's Secrets.
	if kind.GroupKind() != kube.Secret || selector == "" {
		c.record(ctx, kube.Key{GroupKind: kind.GroupKind(), Namespace: namespace, Name: name})
	}
	catalog := c.known()
	if catalog == nil {
		return model.Found{Problem: cmp.Or(cmp.Or(c.Live, &apiserver.Server{}).Failure, message.NoCluster.Problem())}
	}
	resource, served := catalog.Find(kind)
	ref := resource.Ref(namespace, name)
	switch {
	case slices.Contains(catalog.Unavailable, kind.GroupVersion().String()):
		return model.Found{Problem: message.APIUnavailable.With(message.Evidence{Name: kind.GroupVersion().String()})}
	case !served:
		hasVersion := slices.ContainsFunc(catalog.Resources, func(other kube.Resource) bool {
			return other.APIVersion() == kind.GroupVersion().String()
		})
		return model.Found{Unserved: !hasVersion && c.LacksKind(kind)}
	case name != "" && resource.Namespaced && namespace == "":
		return model.Found{}
	case c.Live == nil:
		return c.lookInState(ref.Key(), selector)
	case name == "":
		objects, err := c.Live.List(ctx, ref, selector)
		if err != nil {
			return model.Found{Problem: apiserver.Explain(ctx, err)}
		}
		return model.Found{Objects: objects}
	}
	switch object, err := c.Live.ReadAll(ctx, []kube.Ref{ref})[0].Object(ref); {
	case err != nil:
		return model.Found{Problem: apiserver.Explain(ctx, err)}
	case object != nil:
		return model.Found{Objects: []*unstructured.Unstructured{object}}
	}
	return model.Found{}
}

// fits takes an empty name or namespace in the key for any.
func fits(key, object kube.Key) bool {
	nameFits := key.Name == "" || key.Name == object.Name
	namespaceFits := key.Namespace == "" || key.Namespace == object.Namespace
	return object.GroupKind == key.GroupKind && nameFits && namespaceFits
}

func (c *Connection) lookInState(key kube.Key, selector string) (found model.Found) {
	wanted, _ := labels.Parse(selector) // we wrote the selector, so it is valid
	seeded := c.seeded(key)
	slices.Reverse(seeded)
	stored := seq.Where(c.state.Objects, func(object *unstructured.Unstructured) bool {
		return fits(key, kube.KeyOf(object))
	})
	candidates := seq.Unique(slices.Concat(seeded, stored), kube.KeyOf)
	found.Objects = seq.Where(candidates, func(object *unstructured.Unstructured) bool {
		return wanted.Matches(labels.Set(object.GetLabels()))
	})
	found.Redacted = c.state.SecretsRedacted && key.GroupKind == kube.Secret && len(stored) > 0
	if c.StateFile != "" && (key.Name == "" || len(found.Objects) == 0) {
		found.Problem = c.state.Gap(key)
	}
	return found
}

// seeded gives the seeds' manifests, and the assumed ones, that fit the key, as the server will store them.
func (c *Connection) seeded(key kube.Key) []*unstructured.Unstructured {
	manifests := seq.Flat(c.Seeds, func(seed Seed) []*unstructured.Unstructured {
		return model.Manifests(seed.Objects)
	})
	manifests = append(manifests, c.learned.assumed...)
	return seq.Pick(manifests, func(manifest *unstructured.Unstructured) (*unstructured.Unstructured, bool) {
		if !fits(key, kube.KeyIn(manifest, key.Namespace)) {
			return nil, false
		}
		stored := manifest.DeepCopy()
		stored.SetNamespace(cmp.Or(manifest.GetNamespace(), key.Namespace))
		for name, value := range fields.Or[map[string]any](manifest.Object, nil, "stringData") {
			encoded := base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
			_ = unstructured.SetNestedField(stored.Object, encoded, "data", name) // applying the seed reports it
		}
		delete(stored.Object, "stringData")
		return stored, true
	})
}
