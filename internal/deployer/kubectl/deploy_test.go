package kubectl_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/kubectl"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func itemOf(t *testing.T, file, text string) *deployer.Item {
	t.Helper()
	manifest := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), manifest); err != nil {
		t.Fatal(err)
	}
	kind := manifest.GroupVersionKind()
	resource := kube.Resource{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Plural: strings.ToLower(kind.Kind) + "s"}
	ref := kube.Ref{Resource: resource, Namespace: manifest.GetNamespace(), Name: manifest.GetName()}
	return deployer.NewItem(model.Object{Manifest: manifest, Source: api.Source{File: file}}, ref)
}

// ordering notes the order of the items, and sends none.
type ordering struct {
	deployer.Session
	isNew, isUnserved bool
	names             []string
}

func (o *ordering) Serves(item *deployer.Item) bool {
	return item.Ref.Kind != "Widget" || !o.isUnserved
}

func (o *ordering) Live(item *deployer.Item) *unstructured.Unstructured {
	if o.isNew {
		return nil
	}
	return item.Manifest
}

func (o *ordering) Each(items []*deployer.Item, _ func(*deployer.Item)) {
	o.names = seq.Map(items, func(item *deployer.Item) string { return item.Ref.Name })
}

func TestOrder(t *testing.T) {
	manifests := map[string]string{
		"space":  `{apiVersion: v1, kind: Namespace, metadata: {name: space}}`,
		"inside": `{apiVersion: v1, kind: ConfigMap, metadata: {name: inside, namespace: space}}`,
		"apart":  `{apiVersion: v1, kind: ConfigMap, metadata: {name: apart, namespace: other}}`,
		"widget": `{apiVersion: example.com/v1, kind: Widget, metadata: {name: widget}}`,
		"crd": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd},
			spec: {group: example.com, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true}]}}`,
	}
	for _, each := range []struct {
		name, files, want string
		cluster           ordering
	}{
		{"one folder keeps its order", "a/inside a/space a/widget a/crd", "inside space widget crd", ordering{}},
		{"another folder has used it", "a/inside a/widget b/crd b/space", "space crd inside widget", ordering{}},
		{"its own folder and another have", "a/inside b/inside b/space", "space inside inside", ordering{}},
		{"nothing has used it", "a/apart b/space b/inside", "apart space inside", ordering{isNew: true}},
		{"it is new", "a/inside a/space", "space inside", ordering{isNew: true}},
		{"it brings a version", "a/widget a/crd", "crd widget", ordering{isUnserved: true}},
	} {
		items := seq.Map(strings.Fields(each.files), func(file string) *deployer.Item {
			_, name, _ := strings.Cut(file, "/")
			return itemOf(t, file, manifests[name])
		})
		kubectl.ServerSide.Deploy(t.Context(), deployer.Deploy{Unit: &model.Unit{}, Items: items, Session: &each.cluster})
		if got := each.cluster.names; !slices.Equal(got, strings.Fields(each.want)) {
			t.Errorf("%s: got %v, want %s", each.name, got, each.want)
		}
	}
}

// reading gives kubectl the live object. kubectl fails before it writes, so no server is needed.
type reading struct {
	deployer.Session
	live string
}

func (r reading) Transport(*deployer.Item) http.RoundTripper { return r }

func (r reading) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, http.ErrNotSupported
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader(r.live))}, nil
}

func TestErrorQuotesNoObject(t *testing.T) {
	const live = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "annotations": {"token": "hidden-live"}},
		"spec": {"containers": [{"name": "a"}]}}`
	item := itemOf(t, "a.yaml", `{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {token: "hidden-stated\nfor: hidden-too"}}, spec: {containers: [{image: a}]}}`)
	d := deployer.Deploy{Unit: &model.Unit{}, Session: reading{live: live}}
	err := kubectl.Apply(d, item, kubectl.Options{Manager: kubectl.ClientSideManager})
	if err == nil || !strings.Contains(err.Error(), "merge key") || strings.Contains(err.Error(), "hidden") {
		t.Errorf("got %v, want only the cause", err)
	}
}
