package state

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// Release is Helm's record of one release. A snapshot has it without its values and its chart.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	model.ReleaseRecord
	// Audited is what an audit applies, in a snapshot for one, where that is more or other than the Manifests.
	Audited []*unstructured.Unstructured `json:"audited,omitempty"`
}

// key is the release under the namespace of its record.
func (r Release) key() kube.Key {
	return kube.Key{GroupKind: outline.Release, Namespace: r.Namespace, Name: r.Name}
}

// home is the namespace of the manifests that name none.
func (r Release) home() string { return cmp.Or(r.TargetNamespace, r.Namespace) }

// ReleaseHeldBy names the release of which the object is a record, going by its metadata alone.
// It is empty for any other object.
func ReleaseHeldBy(object *unstructured.Unstructured) string {
	kind, labels := kube.KeyOf(object).GroupKind, object.GetLabels()
	if (kind != kube.Secret && kind != kube.ConfigMap) || labels["owner"] != "helm" || labels["version"] == "" {
		return ""
	}
	return labels["name"]
}

// IsReleaseRecord is true of what Helm stores a revision in: a Secret, or under another driver a ConfigMap.
// Both hold the release's values.
func IsReleaseRecord(object *unstructured.Unstructured) bool {
	labels := object.GetLabels()
	hasHelmLabel := labels["owner"] == "helm" || labels["OWNER"] == "TILLER"
	byHelm := hasHelmLabel || strings.HasPrefix(object.GetName(), "sh.helm.release.v1.")
	hasHelmType := object.Object["type"] == "helm.sh/release.v1"
	return hasHelmType || (byHelm && fields.Has(object.Object, fields.Named("data", "release")))
}

// ReadRelease returns nil if the record may not be read, or cannot be understood.
func ReadRelease(ctx context.Context, server *apiserver.Server, namespace, name string) *model.ReleaseRecord {
	list := func(kind, plural string) ([]*unstructured.Unstructured, error) {
		resource := kube.Resource{Version: "v1", Kind: kind, Plural: plural, Namespaced: true}
		return server.Client.List(ctx, resource.Ref(namespace, ""), "owner=helm,status!=superseded,name="+name)
	}
	records, err := list("Secret", "secrets")
	if len(records) == 0 {
		records, _ = list("ConfigMap", "configmaps") // few keep them there, so a refusal does not count
	}
	if len(records) == 0 && err == nil {
		return &model.ReleaseRecord{}
	}
	return (&State{Releases: releasesIn(records)}).Release(namespace, name)
}

// Release returns nil if the state does not know the release.
func (s *State) Release(namespace, name string) *model.ReleaseRecord {
	if index := indexOfRelease(s.Releases, namespace, name); index >= 0 {
		return &s.Releases[index].ReleaseRecord
	}
	return nil
}

func indexOfRelease(releases []Release, namespace, name string) int {
	return slices.IndexFunc(releases, func(r Release) bool { return r.Namespace == namespace && r.Name == name })
}

// releasesIn reads Helm's records. As in Helm, the last revision gives the apply method,
// and the last one that was deployed gives the manifests and the values.
func releasesIn(objects []*unstructured.Unstructured) (releases []Release) {
	revision := func(holder *unstructured.Unstructured) int {
		number, _ := strconv.Atoi(holder.GetLabels()["version"])
		return number
	}
	holders := seq.Where(objects, IsReleaseRecord)
	slices.SortFunc(holders, func(a, b *unstructured.Unstructured) int { return revision(b) - revision(a) })

	hasDeployed := map[int]bool{}
	for _, holder := range holders {
		name, status := holder.GetLabels()["name"], holder.GetLabels()["status"]
		index := indexOfRelease(releases, holder.GetNamespace(), name)
		if index >= 0 && (hasDeployed[index] || status != "deployed") {
			continue
		}
		record, understood := decodeRelease(holder)
		switch {
		case !understood:
		case index >= 0:
			last := &releases[index]
			last.LastFailed = last.Unfinished == ""
			last.MoveFailed = record.ClientSide && !last.ClientSide
			last.Hooks = record.Hooks
			last.PlainNames = record.PlainNames
			last.ReadsSecret = last.ReadsSecret || record.ReadsSecret
			if last.Words == nil {
				last.Words = record.Words
			} else {
				maps.Copy(last.Words, record.Words)
			}
			last.Manifests = record.Manifests
			last.Values = record.Values
			last.Defaults = record.Defaults
			last.HasValues = record.HasValues
			hasDeployed[index] = true
		default:
			record.Revision, record.Latest = revision(holder), new(record)
			if status == "uninstalled" {
				record = model.ReleaseRecord{}
			} else if strings.HasPrefix(status, "pending-") || status == "uninstalling" {
				record.Unfinished = status
			}
			hasDeployed[len(releases)] = status == "deployed" || status == "uninstalled"
			releases = append(releases, Release{Namespace: holder.GetNamespace(), Name: name, ReleaseRecord: record})
		}
	}
	return releases
}

func decodeRelease(holder *unstructured.Unstructured) (record model.ReleaseRecord, understood bool) {
	encoded, _, _ := unstructured.NestedString(holder.Object, "data", "release")
	inner := base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))
	if kube.KeyOf(holder).GroupKind == kube.Secret { // whose own base64 lies around Helm's
		inner = base64.NewDecoder(base64.StdEncoding, inner)
	}
	unzipped, err := gzip.NewReader(inner)
	var stored struct {
		Namespace   string                      `json:"namespace"`
		Manifest    string                      `json:"manifest"`
		ApplyMethod string                      `json:"apply_method"`
		Hooks       []struct{ Manifest string } `json:"hooks"`
		Config      map[string]any              `json:"config"`
		Chart       storedChart                 `json:"chart"`
	}
	stored.Config = map[string]any{}
	if err != nil || json.NewDecoder(io.LimitReader(unzipped, yamledit.MaxFileSize)).Decode(&stored) != nil {
		return record, false
	}
	record.ClientSide = stored.ApplyMethod != "ssa"
	record.Values = stored.Config
	record.Defaults = stored.Chart.Values
	record.HasValues = len(stored.Config) > 0
	record.ReadsSecret = stored.Chart.looksUpSecret()
	if record.ReadsSecret || len(redact.Credentials(stored.Config)) > 0 {
		record.Words = stored.Chart.words(stored.Config, holder.GetLabels()["name"], stored.Namespace)
	}
	if stored.Namespace != holder.GetNamespace() {
		record.TargetNamespace = stored.Namespace
	}
	for _, hook := range stored.Hooks {
		// A hook that cannot be decoded is skipped. The only loss is that its removal goes unreported.
		decoded, _ := render.Decode("hook", hook.Manifest, true)
		record.Hooks = append(record.Hooks, decoded...)
	}
	record.Manifests, err = render.Decode("release", stored.Manifest, true)
	names := seq.Map(slices.Concat(record.Manifests, record.Hooks), (*unstructured.Unstructured).GetName)
	record.PlainNames = stored.Chart.spelled(names, holder.GetLabels()["name"], stored.Namespace)
	return record, err == nil
}
