// Package kix models how Kix, which builds manifests from Nix, applies and prunes them.
package kix

import (
	"encoding/base64"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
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
	if object.Key.GroupKind == kube.Secret {
		treatment.Normalize = func(body map[string]any) []string { foldStringData(body); return nil }
	}
	if !fields.MatchName(managers, u.FieldManager) {
		return
	}
	if object.LacksNamespace() {
		treatment.Misuse = message.NoDefaultNamespace.With(message.Evidence{Deployer: "Kix"})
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
