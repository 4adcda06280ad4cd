package apiserver

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

func TestEachReadIsMadeOnce(t *testing.T) {
	var lock sync.Mutex
	requests := map[string]int{}
	echo := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		name := path.Base(request.URL.Path)
		requests[name+request.URL.Query().Get("labelSelector")]++
		response.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(response, `{"kind": "PodList", "metadata": {"name": %[1]q}, "items": [{"metadata": {"name": %[1]q}}]}`, name)
	}))
	defer echo.Close()
	client, err := kube.NewClient(&rest.Config{Host: echo.URL}, 2)
	if err != nil {
		t.Fatal(err)
	}
	server, pods := &Server{Client: client}, kube.Resource{Version: "v1", Kind: "Pod", Plural: "pods"}

	var units sync.WaitGroup
	for index := range 20 {
		units.Go(func() {
			refs := []kube.Ref{pods.Ref("", "shared"), pods.Ref("", fmt.Sprint("own-", index%3)), pods.Ref("", "shared")}
			for position, read := range server.ReadAll(t.Context(), refs) {
				if object, err := read.Object(refs[position]); err != nil || object.GetName() != refs[position].Name {
					t.Errorf("%s gives %v and %v", refs[position].Name, object, err)
				}
			}
			if items, err := server.List(t.Context(), pods.Ref("", ""), fmt.Sprint("-", index%2)); err != nil || len(items) != 1 {
				t.Errorf("the list gives %v and %v", items, err)
			}
		})
	}
	units.Wait()
	if got := fmt.Sprint(requests); got != "map[own-0:1 own-1:1 own-2:1 pods-0:1 pods-1:1 shared:1]" {
		t.Errorf("the requests were %s", got)
	}
}
