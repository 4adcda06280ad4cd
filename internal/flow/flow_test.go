package flow

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// The tests in e2e run units on a real server. This one lets the race detector watch them take turns.
func TestUnitsOfEachClusterShareItsFailure(t *testing.T) {
	var requests atomic.Int64
	refusing := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/api" { // which goes beside the version, unless that is refused first
			requests.Add(1)
		}
		response.WriteHeader(http.StatusForbidden)
	}))
	defer refusing.Close()
	r := &Run{Progress: func(int, int) {}}
	r.Clusters = &cluster.Pool{Targets: map[string]cluster.Address{}}
	r.Clusters.Status = func(string) {}
	for _, alias := range []string{"north", "south"} {
		kubeconfig, err := cluster.Kubeconfig(&rest.Config{Host: refusing.URL, BearerToken: alias})
		if err != nil {
			t.Fatal(err)
		}
		r.Clusters.Targets[alias] = cluster.Address{Mode: cluster.Live, Credentials: cluster.Credentials{Kubeconfig: string(kubeconfig)}}
	}
	file, cache := filepath.Join(t.TempDir(), "settings.yaml"), &render.Cache{}
	if err := os.WriteFile(file, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"), 0o644); err != nil {
		t.Fatal(err)
	}
	var want, got []string
	for index := range 20 {
		// Those that infer their deployer wait for a server twice, and the others once.
		target := config.Target{Name: fmt.Sprint("t", index), Cluster: []string{"north", "south"}[index%2]}
		target.Paths, target.FieldManager = []string{file}, strings.Repeat("m", index%3)
		r.Roots = append(r.Roots, discover.Root{Target: target, File: &config.File{}, Reading: render.Options{Cache: cache}})
		want = append(want, target.Name+" unchecked forbidden")
	}

	result, err := r.Check(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range result.Objects {
		got = append(got, fmt.Sprint(object.Target, " ", object.Status, " ", object.Cause))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) || result.Verdict != api.VerdictIncomplete || requests.Load() != 2 {
		t.Errorf("%s after %d requests: %q", result.Verdict, requests.Load(), got)
	}
}
