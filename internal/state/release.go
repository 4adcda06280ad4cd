package state

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Release is Helm's record of one release, without its values and its chart.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	api.ReleaseRecord
}

const releaseSecretType = "helm.sh/release.v1"

// ReadRelease returns nil if the record may not be read, or cannot be understood.
func ReadRelease(ctx context.Context, server *kube.Server, namespace, name string) *api.ReleaseRecord {
	secrets := kube.Resource{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true}
	records, err := server.List(ctx, secrets.Ref(namespace, ""), "owner=helm,status!=superseded,name="+name)
	if err != nil {
		return nil
	} else if len(records) == 0 {
		return &api.ReleaseRecord{}
	}
	return (&State{Releases: releasesIn(records)}).Release(namespace, name)
}

// Release returns nil if the state does not know the release.
func (s *State) Release(namespace, name string) *api.ReleaseRecord {
	if index := slices.IndexFunc(s.Releases, func(r Release) bool { return r.Namespace == namespace && r.Name == name }); index >= 0 {
		return &s.Releases[index].ReleaseRecord
	}
	return nil
}

// releasesIn reads Helm's storage Secrets. As in Helm, the last revision gives the apply method,
// and the last one that was deployed gives the manifests.
func releasesIn(objects []*unstructured.Unstructured) (releases []Release) {
	revision := func(secret *unstructured.Unstructured) int {
		number, _ := strconv.Atoi(secret.GetLabels()["version"])
		return number
	}
	secrets := seq.Where(objects, func(o *unstructured.Unstructured) bool { return o.Object["type"] == releaseSecretType })
	slices.SortFunc(secrets, func(a, b *unstructured.Unstructured) int { return revision(b) - revision(a) })

	hasDeployed := map[int]bool{}
	for _, secret := range secrets {
		name, status := secret.GetLabels()["name"], secret.GetLabels()["status"]
		index := slices.IndexFunc(releases, func(r Release) bool { return r.Namespace == secret.GetNamespace() && r.Name == name })
		if index >= 0 && (hasDeployed[index] || status != "deployed") {
			continue
		}
		record, understood := decodeRelease(secret)
		switch {
		case !understood:
		case index >= 0:
			releases[index].Manifests, hasDeployed[index] = record.Manifests, true
		default:
			if record.Revision = revision(secret); status == "uninstalled" {
				record = api.ReleaseRecord{}
			}
			hasDeployed[len(releases)] = status == "deployed" || status == "uninstalled"
			releases = append(releases, Release{secret.GetNamespace(), name, record})
		}
	}
	return releases
}

func decodeRelease(secret *unstructured.Unstructured) (record api.ReleaseRecord, understood bool) {
	encoded, _, _ := unstructured.NestedString(secret.Object, "data", "release")
	// The Secret's own base64 lies around Helm's.
	inner := base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, bytes.NewBufferString(encoded)))
	unzipped, err := gzip.NewReader(inner)
	var stored struct {
		Manifest    string `json:"manifest"`
		ApplyMethod string `json:"apply_method"`
	}
	if err != nil || json.NewDecoder(io.LimitReader(unzipped, document.MaxFileSize)).Decode(&stored) != nil {
		return record, false
	}
	record.ClientSide = stored.ApplyMethod != "ssa"
	record.Manifests, err = source.Decode("release", stored.Manifest, true)
	return record, err == nil
}
