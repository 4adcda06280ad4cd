package helm

import (
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"

	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

func itemOf(t *testing.T, text string) *deployer.Item {
	t.Helper()
	manifest := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), manifest); err != nil {
		t.Fatal(err)
	}
	resource := kube.Resource{Version: "v1", Kind: manifest.GetKind()}
	return deployer.NewItem(model.Object{Manifest: manifest}, resource.Ref("", manifest.GetName()))
}

// offline is a session that takes no request, and lacks the kind Widget.
type offline struct {
	deployer.Session
	unserved []*deployer.Item
}

func (*offline) Transport(*deployer.Item) http.RoundTripper { return http.NewFileTransport(nil) }
func (*offline) Serves(item *deployer.Item) bool            { return item.Ref.Kind != "Widget" }
func (o *offline) Unserved(item *deployer.Item)             { o.unserved = append(o.unserved, item) }

func TestStubHasOnlyWhatHelmReads(t *testing.T) {
	for _, each := range []struct {
		annotations, want string
		isListItem        bool
	}{
		{annotations: `{note: hidden, count: 1, empty: null}`, want: `"kind":"Secret","metadata":{"name":"a"}`},
		{annotations: `{note: hidden, helm.sh/hook: pre-install}`, want: `"annotations":{"helm.sh/hook":"pre-install"}`},
		{annotations: `{nested: {a: b}}`, want: `"annotations":{"nested":{"a":"b"}}`},
		{annotations: `{helm.sh/hook: pre-install}`, isListItem: true, want: `"kind":"List","metadata":{"name":"a"}`},
	} {
		item := itemOf(t, `{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: `+each.annotations+`}, stringData: {key: hidden}}`)
		item.IsListItem = each.isListItem
		text := newClient(deployer.Deploy{}).textOf([]stub{{item: item}})
		if !strings.Contains(text, each.want) || strings.Contains(text, "hidden") {
			t.Errorf("%s gives %s, want %s", each.annotations, text, each.want)
		}
	}
}

func TestStubsBuildWholeObjects(t *testing.T) {
	served := itemOf(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {helm.sh/note: "a\n---\n{b"}}, data: {key: "{{ value }}"}}`)
	unserved := itemOf(t, `{apiVersion: v1, kind: Widget, metadata: {name: a}}`)
	session := &offline{}
	client := newClient(deployer.Deploy{Unit: &model.Unit{}, Session: session})
	built, err := client.Build(strings.NewReader(client.textOf([]stub{{item: unserved}, {item: served}})), false)
	if err != nil || len(built) != 1 || !reflect.DeepEqual(built[0].Object, served.Body) {
		t.Errorf("got %v and %v", built, err)
	}
	if len(session.unserved) != 1 || session.unserved[0] != unserved {
		t.Errorf("the unserved items are %v", session.unserved)
	}
}

func TestWriteAs(t *testing.T) {
	original := helmkube.ManagedFieldsManager
	first, second := writeAs("helm"), writeAs("helm") // one name does not wait for itself
	first()

	var deploys sync.WaitGroup
	for _, name := range []string{"helm-controller", "helm", "other", "helm-controller"} {
		deploys.Go(func() {
			for range 100 {
				release := writeAs(name)
				if got := helmkube.ManagedFieldsManager; got != name {
					t.Errorf("%s writes as %s", name, got)
				}
				release()
			}
		})
	}
	if got := helmkube.ManagedFieldsManager; got != "helm" {
		t.Errorf("a deploy that is under way writes as %q", got)
	}
	second()
	deploys.Wait()
	if got := helmkube.ManagedFieldsManager; got != original {
		t.Errorf("the name stays %q", got)
	}
}
