// Package kix models how Kix, which builds manifests from Nix, applies and prunes them.
package kix

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Kix writes as kix/CLUSTER. Its older versions write as plain kix, and never force by themselves.
const olderManager, managers = "kix", "kix/*"

// Deployer is `kix deploy`.
var Deployer = kix{deployer.Plain{
	Name: "kix", Title: "Kix", Manager: olderManager, Managers: managers,
	ForcesAll: true, Generates: true, LeavesOrphans: true,
	Renderers: []api.Renderer{""},
	Keeps:     []schema.GroupKind{clusterKind},
	Recorded: map[schema.GroupKind][]string{
		activationKind: {"status.revisions"},
		revisionKind:   {"spec.cluster", "spec.objects"},
	},
}}

type kix struct{ deployer.Plain }

func (kix) Settle(u *model.Unit, live func() deployer.Survey) error {
	if u.ManagerGiven {
		return nil
	}
	switch names := live().Writers(managers, managedfields.Apply); {
	case len(names) > 1:
		return fmt.Errorf("several Kix clusters own these objects (%s); "+
			"say which one this deploy is with --field-manager", strings.Join(names, ", "))
	case len(names) == 1:
		u.FieldManager = names[0]
		u.Note(message.AssumedManager, message.Evidence{Deployer: "Kix", Manager: names[0]})
	}
	return nil
}

func (kix) Treat(object deployer.Object, treatment *model.Treatment) {
	u := object.Unit
	if !fields.MatchName(managers, u.FieldManager) {
		return
	}
	// Before its first apply, Kix renames the managedFields entry of its older manager.
	// If that entry is still there beside the new one, it belongs to another Kix cluster.
	treatment.Absorb(olderManager)
	if object.Owners.Applied(u.FieldManager) == nil {
		older := managedfields.Owner{Manager: olderManager, Operation: managedfields.Apply}
		treatment.Absorbs = append(treatment.Absorbs, older)
	}
	deployed := object.Owners.Applied(u.FieldManager) != nil || object.Owners.Applied(olderManager) != nil
	treatment.ForcesBack = deployed && (object.Untouched || u.Drift)
	treatment.YieldsTo = managers
}

// Deploy is a model of Kix's apply, which is written in Rust:
// https://github.com/kix-run/kix/blob/00ea76b/cli/kix/src/cluster/apply/ssa.rs
func (k kix) Deploy(_ context.Context, d deployer.Deploy) {
	d.Each(deployer.FoundationsFirst(d.Items, nil), func(item *deployer.Item) {
		object := d.Object(item)
		if object.Key.GroupKind == kube.Secret {
			foldStringData(item.Body.Object)
		}
		if fields.MatchName(managers, d.Unit.FieldManager) {
			if object.LacksNamespace() {
				d.Settle(item, message.NoDefaultNamespace.With(message.Evidence{Deployer: k.Title}))
				return
			}
			d.Done(item, renameOlder(d, item, object))
		}
		item.Body.Object, _ = fields.Without(item.Body.Object, k.leftToOthers(object, item.Body))
		d.Done(item, d.Apply(item))
	})
}

// renameOlder gives the entry of Kix's older manager its present name, unless that has an entry already.
func renameOlder(d deployer.Deploy, item *deployer.Item, object deployer.Object) error {
	older := slices.Index(object.Owners, object.Owners.Applied(olderManager))
	if older < 0 || object.Owners.Applied(d.Unit.FieldManager) != nil {
		return nil
	}
	at := fmt.Sprintf("%s/%d/manager", managedfields.EntriesPointer, older)
	patch := []fields.Operation{fields.Test(at, olderManager), fields.Add(at, d.Unit.FieldManager)}
	return d.Patch(item, types.JSONPatchType, []byte(fields.JSON(patch)))
}

// leftToOthers are the ceded fields in which another manager holds a different value.
func (k kix) leftToOthers(object deployer.Object, body *unstructured.Unstructured) []fields.Path {
	own := object.Owners.Applied(object.Unit.FieldManager)
	others := seq.Where(object.Owners, func(owner *managedfields.Entry) bool {
		return owner != own && (own != nil || owner.Manager != olderManager)
	})
	return fields.Outermost(seq.Where(seq.Flat(others, (*managedfields.Entry).Leaves), func(path fields.Path) bool {
		isCeded, _ := k.Ignores(object, path)
		differs := !fields.Equal(fields.At(body, path), fields.At(object.Live, path))
		return isCeded && fields.Has(body.Object, path) && differs
	}))
}

func foldStringData(secret map[string]any) {
	texts, isText, _ := unstructured.NestedStringMap(secret, "stringData")
	data, isMap := secret["data"].(map[string]any)
	if !isText || (!isMap && secret["data"] != nil) {
		return // the server refuses it either way
	}
	folded := map[string]any{}
	maps.Copy(folded, data)
	for key, text := range texts {
		folded[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret["data"] = folded
	delete(secret, "stringData")
}

func (kix) Force(deployer.Object) message.Evidence {
	return message.Evidence{Snippet: "kix deploy --force-conflicts"}
}
