package prune

import (
	"context"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var catalog = &kube.Catalog{Resources: []kube.Resource{
	{Version: "v1", Kind: "Namespace", Plural: "namespaces"},
	{Version: "v1", Kind: "PersistentVolume", Plural: "persistentvolumes"},
	{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass", Plural: "storageclasses"},
	{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Plural: "customresourcedefinitions"},
	{Version: "v1", Kind: "PersistentVolumeClaim", Plural: "persistentvolumeclaims", Namespaced: true},
	{Version: "v1", Kind: "ConfigMap", Plural: "configmaps", Namespaced: true},
	{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true},
	{Version: "v1", Kind: "Event", Plural: "events", Namespaced: true},
	{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true},
	{Group: "apps", Version: "v1", Kind: "StatefulSet", Plural: "statefulsets", Namespaced: true},
	{Group: "example.com", Version: "v1", Kind: "Database", Plural: "databases", Namespaced: true},
	{Group: "external-secrets.io", Version: "v1", Kind: "ExternalSecret", Plural: "externalsecrets", Namespaced: true},
}}

// objects reads "KIND NAME [REST]; ...", in which REST may go on with the metadata up to a "|".
func objects(t *testing.T, list string) []*unstructured.Unstructured {
	t.Helper()
	return seq.Pick(strings.Split(list, "; "), func(text string) (*unstructured.Unstructured, bool) {
		if text == "" {
			return nil, false
		}
		words := strings.SplitN(text+" ", " ", 3)
		metadata, rest, hasMetadata := strings.Cut(words[2], "|")
		if !hasMetadata {
			metadata, rest = "", metadata
		}
		ref := seq.First(catalog.Resources, func(r kube.Resource) bool { return r.Kind == words[0] }).Ref("shop", words[1])
		decoded, err := source.Decode("case", "{apiVersion: "+ref.APIVersion()+", kind: "+ref.Kind+", metadata: {name: "+ref.Name+", "+metadata+"}, "+rest+"}", false)
		if err != nil {
			t.Fatal(err)
		}
		decoded[0].SetNamespace(ref.Namespace)
		return decoded[0], true
	})
}

// state gives outlines as a snapshot does. Its one release has the recorded objects.
type state struct {
	live, recorded []*unstructured.Unstructured
	forbidden      string
}

func (s state) Capabilities() *kube.Catalog { return catalog }

func (s state) Outline(_ context.Context, key kube.Key) outline.Answer {
	switch {
	case key.Kind == s.forbidden:
		return outline.Answer{Of: key, Cause: api.CauseForbidden, Message: "A right is missing."}
	case key.GroupKind == outline.Release:
		return outline.Answer{Of: key, Outlines: []outline.Outline{{Object: key.Stub("v1"), Members: s.recorded}}}
	}
	return outline.Answer{Of: key, Outlines: seq.Pick(s.live, func(object *unstructured.Unstructured) (outline.Outline, bool) {
		own := kube.KeyOf(object)
		isListed := key.Name == "" && own.GroupKind == key.GroupKind && !outline.IsByproduct(object)
		return known.Outline(object), own == key || isListed
	})}
}

func TestHarmOfADeletion(t *testing.T) {
	const (
		bound, unbound = "PersistentVolumeClaim data spec: {volumeName: disk}", "PersistentVolumeClaim data spec: {storageClassName: safe}"
		retained       = "PersistentVolume disk spec: {persistentVolumeReclaimPolicy: Retain}"
		ownedByDB      = "ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db}] | "
		templates      = "volumeClaimTemplates: [{metadata: {name: data}}]"
		collecting     = "StatefulSet db spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, " + templates + "}"
		needing        = "spec: {template: {spec: {containers: [], imagePullSecrets: [{name: key}]}}}"
		definition     = "CustomResourceDefinition databases.example.com"
	)
	for name, each := range map[string]struct {
		// The release loses the first, and has the second afterwards. The cluster has the first and the third.
		removed, kept, others string
		forbidden, want       string
	}{
		"a claim":                            {removed: bound, others: "PersistentVolume disk", want: "data-loss"},
		"one whose volume is retained":       {removed: bound, others: retained},
		"one whose volume cannot be read":    {removed: bound, others: retained, forbidden: "PersistentVolume", want: "data-loss, left out: deletion"},
		"one whose class would retain it":    {removed: unbound, others: "StorageClass safe reclaimPolicy: Retain"},
		"a bound one, whatever its class is": {removed: "PersistentVolumeClaim data spec: {volumeName: disk, storageClassName: safe}", others: "PersistentVolume disk; StorageClass safe reclaimPolicy: Retain", want: "data-loss"},
		"a retained volume":                  {removed: retained},
		"a volume":                           {removed: "PersistentVolume disk spec: {persistentVolumeReclaimPolicy: Delete}", want: "data-loss"},

		"a StatefulSet that keeps its claims": {removed: "StatefulSet db spec: {" + templates + "}", others: "PersistentVolumeClaim data-db-0"},
		"one that deletes them":               {removed: collecting, others: "PersistentVolumeClaim data-db-0", want: "data-loss"},
		"a claim with a like name":            {removed: collecting, others: "PersistentVolumeClaim data-db-old-0"},
		"an operator's object with claims":    {removed: "Database db", others: "PersistentVolumeClaim data " + ownedByDB, want: "data-loss"},
		"one whose StatefulSet has them":      {removed: "Database db", others: strings.Replace(collecting, "db ", "db "+ownedByDB, 1) + "; PersistentVolumeClaim data-db-1", want: "data-loss"},
		"one with none":                       {removed: "Database db", others: "PersistentVolumeClaim data"},

		"a Namespace with another's object":     {removed: "Namespace shop", others: "ConfigMap theirs", want: "data-loss"},
		"one with only what goes anyway":        {removed: "Namespace shop; ConfigMap ours", others: "ConfigMap kube-root-ca.crt; Event a"},
		"one with an object that Git keeps":     {removed: "Namespace shop", kept: "ConfigMap ours", others: "ConfigMap ours", want: "data-loss"},
		"one whose Secrets cannot be listed":    {removed: "Namespace shop", forbidden: "Secret", want: "left out: deletion"},
		"one whose claims cannot":               {removed: "Namespace shop", forbidden: "PersistentVolumeClaim", want: "data-loss, left out: deletion"},
		"a CRD with an object":                  {removed: definition, others: "Database db", want: "data-loss"},
		"one whose objects the change removes":  {removed: definition + "; Database db"},
		"one whose object has a marker to stay": {removed: definition + "; Database db annotations: {helm.sh/resource-policy: keep} |", want: "data-loss"},

		"a Secret that the release still needs":     {removed: "Secret key", kept: "Deployment web " + needing, want: "in-use"},
		"one that a stranger needs":                 {removed: "Secret key", others: "Deployment web " + needing, want: "in-use"},
		"one whose user is changed":                 {removed: "Secret key", kept: "Deployment web", others: "Deployment web " + needing},
		"one whose user goes too":                   {removed: "Secret key; Deployment web " + needing},
		"one that a controller writes now":          {removed: "Secret key", kept: "ExternalSecret key; Deployment web " + needing},
		"one whose user an operator rewrites":       {removed: "Secret key", kept: "Database db spec: {secret: new}", others: "Deployment web " + ownedByDB + needing},
		"one that the operator's object names":      {removed: "Secret key", kept: "Database db spec: {secret: key}", others: "Deployment web " + ownedByDB + needing, want: "in-use"},
		"one whose users cannot be listed":          {removed: "Secret key", forbidden: "Deployment", want: "left out: deletion"},
		"a record that cannot be read, and no base": {removed: "Secret key", forbidden: outline.Release.Kind, want: "left out: inventory"},
	} {
		t.Run(name, func(t *testing.T) {
			removed := objects(t, each.removed)
			cluster := state{slices.Concat(removed, objects(t, each.others)), removed, each.forbidden}
			u := &unit.Unit{Spec: unit.Spec{Deployer: "helm", Namespace: "shop", Release: api.Release{Name: "web"}}}
			u.Objects = seq.Map(objects(t, each.kept), func(manifest *unstructured.Unstructured) api.Object { return api.Object{Manifest: manifest} })
			found := Judge(t.Context(), Deploy{Units: []Unit{{u, &api.Result{Targets: []api.Target{{}}}}}, Cluster: func(string) outline.Reader { return cluster }})

			words := seq.Flat(found.Deletions, func(d api.Deletion) []string {
				return seq.Map(d.Hazards, func(h api.Hazard) string { return string(h.Code) })
			})
			words = append(words, seq.Map(found.LeftOut, func(gap api.Omission) string { return "left out: " + string(gap.Cause) })...)
			if got := strings.Join(words, ", "); got != each.want {
				t.Errorf("got %q, want %q, in %+v", got, each.want, found)
			}
			deleted := seq.Where(found.Deletions, func(d api.Deletion) bool { return d.Fate == api.FateDeleted })
			if len(deleted) != len(removed) && each.forbidden != outline.Release.Kind {
				t.Errorf("%d are deleted, of %d", len(deleted), len(removed))
			}
		})
	}
}
