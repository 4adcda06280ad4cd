package survey

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

func TestConnectForKindsFallsBackOnlyWithoutAKubeconfig(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer refusing.Close()
	for name, test := range map[string]struct {
		config          *rest.Config
		mayLack, starts bool
		want            string
	}{
		"no kubeconfig":             {want: "no kubeconfig"},
		"none, where none will do":  {mayLack: true, starts: true, want: "embedded cluster"},
		"a cluster that refuses us": {config: &rest.Config{Host: refusing.URL}, mayLack: true, want: "Unauthorized"},
	} {
		started := false
		pool := &cluster.Pool{Options: cluster.Options{
			Concurrency: 1, Status: func(string) {},
			StartEmbedded: func(context.Context, sandbox.StartOptions) (*sandbox.ControlPlane, error) {
				started = true
				return nil, errors.New("there is none in a test")
			},
		}}
		address := cluster.Address{Mode: cluster.Live, Credentials: cluster.Credentials{Config: test.config}}
		_, err := ConnectForKinds(t.Context(), &discover.Search{Clusters: pool}, address, test.mayLack)
		pool.Close()
		if started != test.starts || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %q; the embedded cluster was started: %t", name, err, test.want, started)
		}
	}
}

func TestRefsCoverWhatEachUnitRestsOn(t *testing.T) {
	object := func(version, kind, namespace, name string) model.Object {
		return model.Object{Manifest: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": version, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name},
		}}}
	}
	web, db := &model.Unit{}, &model.Unit{}
	web.Namespace, db.Namespace = "shop", "data"
	web.Objects = []model.Object{
		object("v1", "ConfigMap", "", "web"), object("v1", "ConfigMap", "other", "web"),
		object("example.com/v1", "Unserved", "", "web"), {Problem: message.NoKind.Problem()},
	}
	db.Objects = []model.Object{object("v1", "ConfigMap", "", "db")}
	db.Related = []model.Object{object("v1", "Namespace", "", "data")}
	configMaps := kube.Resource{Version: "v1", Kind: "ConfigMap", Plural: "configmaps", Namespaced: true}
	namespaces := kube.Resource{Version: "v1", Kind: "Namespace", Plural: "namespaces"}

	got := Survey{Units: []*model.Unit{web, db}}.Refs(&kube.Catalog{Resources: []kube.Resource{configMaps, namespaces}})
	want := sets.New(configMaps.Ref("shop", "web"), configMaps.Ref("other", "web"), configMaps.Ref("data", "db"), namespaces.Ref("", "data"))
	if !sets.New(got...).Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
