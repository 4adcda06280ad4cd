package prune

import (
	"context"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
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
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role", Plural: "roles", Namespaced: true},
	{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true},
	{Group: "apps", Version: "v1", Kind: "StatefulSet", Plural: "statefulsets", Namespaced: true},
	{Group: "example.com", Version: "v1", Kind: "Database", Plural: "databases", Namespaced: true},
	{Group: "example.com", Version: "v1", Kind: "Tenant", Plural: "tenants"},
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
		decoded, err := render.Decode("case", "{apiVersion: "+ref.APIVersion()+", kind: "+ref.Kind+", metadata: {name: "+ref.Name+", "+metadata+"}, "+rest+"}", false)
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
		return outline.Answer{Of: key, Stored: message.Stored{Cause: api.CauseForbidden, Message: "A right is missing."}}
	case key.GroupKind == outline.Release:
		return outline.Answer{Of: key, Outlines: []outline.Outline{{Object: key.Stub("v1"), Members: s.recorded}}}
	}
	return outline.Answer{Of: key, Outlines: seq.Pick(s.live, func(object *unstructured.Unstructured) (outline.Outline, bool) {
		own := kube.KeyOf(object)
		isListed := key.Name == "" && own.GroupKind == key.GroupKind && !outline.IsByproduct(object)
		return known.Outline(object), own == key || isListed
	})}
}

func release(manifests []*unstructured.Unstructured, more ...model.Object) *model.Unit {
	u := &model.Unit{Spec: model.Spec{Deployer: "helm", Namespace: "shop", Release: model.Release{Name: "web"}}}
	u.Objects = append(seq.Map(manifests, func(manifest *unstructured.Unstructured) model.Object { return model.Object{Manifest: manifest} }), more...)
	return u
}

func judge(t *testing.T, cluster state, u *model.Unit, objects ...finding.Object) Findings {
	return Judge(t.Context(), Deploy{
		Units:   []Unit{{Unit: u, Found: &finding.Run{Objects: objects}}},
		Cluster: func(string) outline.Reader { return cluster }, Context: strings.Clone,
	})
}

func codes(found Findings) (words []string) {
	for _, deletion := range found.Own.Deletions {
		for _, hazard := range deletion.Hazards {
			word := hazard.Code
			if found.Own.Older.Has(hazard) {
				word += " existing"
			}
			words = append(words, word)
		}
	}
	return append(words, seq.Map(found.Own.LeftOut, func(gap *finding.Finding) string { return "left out: " + gap.Code })...)
}

func TestHarmOfADeletion(t *testing.T) {
	const (
		bound, unbound = "PersistentVolumeClaim data spec: {volumeName: disk}", "PersistentVolumeClaim data spec: {storageClassName: safe}"
		retained       = "PersistentVolume disk spec: {persistentVolumeReclaimPolicy: Retain}"
		ownedByDB      = "ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db}] | "
		ownedByTenant  = "ownerReferences: [{apiVersion: example.com/v1, kind: Tenant, name: acme}] | "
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
		"a claim":                             {removed: bound, others: "PersistentVolume disk", want: "data-loss"},
		"one whose volume is retained":        {removed: bound, others: retained},
		"one whose volume cannot be read":     {removed: bound, others: retained, forbidden: "PersistentVolume", want: "data-loss, left out: deletion"},
		"one whose class would retain it":     {removed: unbound, others: "StorageClass safe reclaimPolicy: Retain"},
		"a bound one, whatever its class is":  {removed: "PersistentVolumeClaim data spec: {volumeName: disk, storageClassName: safe}", others: "PersistentVolume disk; StorageClass safe reclaimPolicy: Retain", want: "data-loss"},
		"one whose volume the change lets go": {removed: bound, kept: "PersistentVolume disk spec: {persistentVolumeReclaimPolicy: Delete}", others: retained, want: "data-loss"},
		"a retained volume":                   {removed: retained},
		"a volume":                            {removed: "PersistentVolume disk spec: {persistentVolumeReclaimPolicy: Delete}", want: "data-loss"},

		"a StatefulSet that keeps its claims":  {removed: "StatefulSet db spec: {" + templates + "}", others: "PersistentVolumeClaim data-db-0"},
		"one that deletes them":                {removed: collecting, others: "PersistentVolumeClaim data-db-0", want: "data-loss"},
		"a claim with a like name":             {removed: collecting, others: "PersistentVolumeClaim data-db-old-0"},
		"an operator's object with claims":     {removed: "Database db", others: "PersistentVolumeClaim data " + ownedByDB, want: "data-loss"},
		"one whose StatefulSet has them":       {removed: "Database db", others: strings.Replace(collecting, "db ", "db "+ownedByDB, 1) + "; PersistentVolumeClaim data-db-1", want: "data-loss"},
		"one whose claims cannot be listed":    {removed: "Database db", forbidden: "PersistentVolumeClaim", want: "left out: deletion"},
		"one that owns their owner":            {removed: "Database db", others: "Database pool " + ownedByDB + "; PersistentVolumeClaim data " + strings.Replace(ownedByDB, "db}", "pool}", 1), want: "data-loss"},
		"owners in a cycle":                    {removed: "Database other", others: "Database db " + ownedByDB + "; PersistentVolumeClaim data " + ownedByDB},
		"one whose claim has a marker to stay": {removed: "Database db; PersistentVolumeClaim data annotations: {helm.sh/resource-policy: keep}, " + ownedByDB, want: "data-loss"},
		"a tenant that owns a claim":           {removed: "Tenant acme", others: "PersistentVolumeClaim data " + ownedByTenant, want: "data-loss"},
		"one that owns its Namespace":          {removed: "Tenant acme", others: "PersistentVolumeClaim data; Namespace shop " + ownedByTenant, want: "data-loss"},
		"one that owns another":                {removed: "Tenant acme", others: "PersistentVolumeClaim data; Namespace lab " + ownedByTenant},
		"one with none":                        {removed: "Database db", others: "PersistentVolumeClaim data"},

		"a Namespace with another's object":     {removed: "Namespace shop", others: "ConfigMap theirs", want: "data-loss"},
		"one with only what goes anyway":        {removed: "Namespace shop; ConfigMap ours", others: "ConfigMap kube-root-ca.crt; Event a; Role ssa-preflight-read-1"},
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
			found := judge(t, cluster, release(objects(t, each.kept)))
			words := codes(found)
			if got := strings.Join(words, ", "); got != each.want {
				t.Errorf("got %q, want %q, in %+v", got, each.want, found)
			}
			deleted := seq.Where(found.Own.Deletions, func(d finding.Deletion) bool { return d.Fate == api.FateDeleted })
			if len(deleted) != len(removed)-strings.Count(each.removed, "resource-policy: keep}, ") && each.forbidden != outline.Release.Kind {
				t.Errorf("%d are deleted, of %d", len(deleted), len(removed))
			}
		})
	}
}

func TestRendersThatHideNames(t *testing.T) {
	unknown := &message.Problem{Status: api.StatusUnchecked, Cause: api.CauseValueUnknown}
	stays, data := objects(t, "ConfigMap stays"), objects(t, "PersistentVolumeClaim data")
	unnamed, unfilled := model.Object{Problem: unknown}, model.Object{Manifest: objects(t, "PersistentVolumeClaim '${NAME}'")[0], Problem: unknown}
	for name, each := range map[string]struct {
		base, next      *model.Unit
		forbidden, want string
	}{
		"a base that lacks it too":              {base: release(stays), next: release(stays), want: "data-loss existing"},
		"a base that is broken":                 {base: release(stays, unnamed), next: release(stays), want: "data-loss"},
		"that, and no list":                     {base: release(stays, unnamed), next: release(stays), forbidden: outline.Release.Kind, want: "left out: inventory"},
		"a base that names it by a variable":    {base: release(stays, unfilled), next: release(stays), want: "data-loss"},
		"a change that does":                    {base: release(data), next: release(stays, unfilled)},
		"another claim that both name that way": {base: release(data, unfilled), next: release(stays, unfilled), want: "data-loss"},
		"all new names, no list and no base":    {next: release(stays), forbidden: outline.Release.Kind, want: "left out: inventory"},
	} {
		each.next.Base = each.base
		found := judge(t, state{data, data, each.forbidden}, each.next, finding.Object{})
		if got := strings.Join(codes(found), ", "); got != each.want {
			t.Errorf("%s: got %q, want %q", name, got, each.want)
		}
	}
}

func TestScalingDown(t *testing.T) {
	set := func(policy, more string) string {
		return "StatefulSet db spec: {volumeClaimTemplates: [{metadata: {name: data}}], persistentVolumeClaimRetentionPolicy: {whenScaled: " + policy + "}, " + more + "}"
	}
	live := objects(t, set("Retain", "replicas: 2")+"; PersistentVolumeClaim data-db-0; PersistentVolumeClaim data-db-1; PersistentVolumeClaim data-db-2")
	for next, want := range map[string]string{
		set("Delete", "replicas: 1"): "deletes `PersistentVolumeClaim shop/data-db-1`.", set("Delete", "ordinals: {start: 1}"): "deletes `PersistentVolumeClaim shop/data-db-0`.",
		set("Retain", "replicas: 1"): "", set("Delete", "replicas: 2"): "", set("Delete", ""): "",
	} {
		place := finding.Place{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: "shop", Name: "db"}
		found := judge(t, state{live: live}, release(objects(t, next)), finding.Object{Place: place, InCluster: true})
		var got string
		for _, hazards := range found.Hazards {
			got += wording.Join(hazards[0].Reasons...)
		}
		if !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s gives %q, want %q", next, got, want)
		}
	}
}

func TestPathsBelowTheDeployersFolder(t *testing.T) {
	for folders, want := range map[string]bool{"apps/a": true, "apps/a apps/b": true, "apps": false, "rendered": false, "apps-old/a": false, "": false} {
		u := &model.Unit{Spec: model.Spec{Folders: strings.Split(folders, " ")}}
		u.Resource = &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"path": "./apps/"}}}
		if got := (&member{Unit: Unit{Unit: u}, tool: known.Find("flux")}).mayBePart(); got != want {
			t.Errorf("%q: got %t", folders, got)
		}
	}
}
