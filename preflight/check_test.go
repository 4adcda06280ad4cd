package preflight

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// refusingCluster turns every credential down.
func refusingCluster(t *testing.T) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("got the request %s %s", r.Method, r.URL)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func secret() Object {
	return Object{Manifest: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret",
		"metadata":   map[string]any{"name": "web"},
		"stringData": map[string]any{"password": "correct-horse-battery"},
	}}}
}

func TestWrongOptionsAreErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	one, paths := []Object{secret()}, []string{"."}
	for name, test := range map[string]struct {
		objects []Object
		options Options
		want    string
	}{
		"no input":                    {nil, Options{}, "nothing to check"},
		"an empty slice":              {[]Object{}, Options{}, "nothing to check"},
		"objects and paths":           {one, Options{Paths: paths}, "give one of them"},
		"paths and the repository":    {nil, Options{Paths: paths, WholeRepository: true}, "give one of them"},
		"an object with no manifest":  {[]Object{secret(), {}}, Options{}, "objects[1] has no Manifest"},
		"the same in the base":        {one, Options{BaseObjects: []Object{{}}}, "BaseObjects[0] has no Manifest"},
		"two bases":                   {one, Options{Base: ".", BaseObjects: one}, "two bases"},
		"a base that does not exist":  {one, Options{Base: "absent"}, "--base"},
		"drift against an empty base": {one, Options{Drift: true, BaseObjects: []Object{}}, "has no base"},
		"an unknown gate":             {one, Options{FailOn: "everything-bad"}, "--fail-on"},
		"a negative concurrency":      {one, Options{Concurrency: -1}, "--concurrency"},
		"a config file that is gone":  {one, Options{Config: "absent.yaml"}, "absent.yaml"},
	} {
		test.options.CacheDir = t.TempDir()
		result, err := Check(t.Context(), refusingCluster(t), test.objects, test.options)
		if result != nil || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestAClusterThatRefusesUsIsInTheResult(t *testing.T) {
	t.Chdir(t.TempDir())
	// No config file is read unless it is named.
	if err := os.WriteFile(".ssa-preflight.yaml", []byte("not: [a config"), 0o600); err != nil {
		t.Fatal(err)
	}
	object := secret()
	result, err := Check(t.Context(), refusingCluster(t), []Object{object}, Options{CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	report := fields.JSON(result)
	if result.Verdict != api.VerdictIncomplete || len(result.Objects) != 1 || result.Objects[0].Cause != api.CauseUnauthorized {
		t.Errorf("got %s", report)
	}
	if strings.Contains(report, "correct-horse") {
		t.Errorf("the Secret's value is in %s", report)
	}
	if !reflect.DeepEqual(object, secret()) {
		t.Errorf("the manifest has become %v", object.Manifest)
	}
}
