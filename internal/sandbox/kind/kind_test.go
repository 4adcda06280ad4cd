package kind

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

// withDocker leaves only a script of that name on the PATH. It gives the calls that the script has had.
func withDocker(t *testing.T, script string) (calls func() string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	text := "#!/bin/sh\necho \"$*\" >>\"$0.log\"\n" + script
	if err := os.WriteFile(filepath.Join(dir, "docker"), []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return func() string {
		log, _ := os.ReadFile(filepath.Join(dir, "docker.log")) // there is none before the first call
		return string(log)
	}
}

func TestDeleteTakesOnlyOurOwnClusters(t *testing.T) {
	calls := withDocker(t, "")
	for _, name := range []string{"", "kind", "ssa-preflight", "my-ssa-preflight-1"} {
		if err := Delete(name); err == nil || calls() != "" {
			t.Errorf("%q: got %v, after the calls %q", name, err, calls())
		}
	}
	if err := Delete("ssa-preflight-gone"); err != nil || !strings.Contains(calls(), "ssa-preflight-gone") {
		t.Errorf("one that is gone: got %v, after the calls %q", err, calls())
	}
}

func TestStartWithoutDockerOffersTheEmbeddedCluster(t *testing.T) {
	withDocker(t, "exit 1")
	options := Options{Announce: func(name string) { t.Errorf("%s was announced", name) }}
	_, err := options.Start(t.Context(), sandbox.StartOptions{})
	if !strings.Contains(fmt.Sprint(err), "--cluster embedded") {
		t.Errorf("got %v", err)
	}
}

func TestAttachNamesTheClustersThatExist(t *testing.T) {
	withDocker(t, "echo staging")
	_, err := Attach(t.Context(), "stagign", false)
	if text := fmt.Sprint(err); !strings.Contains(text, `"staging"`) || !strings.Contains(text, "--kind-name") {
		t.Errorf("got %v", err)
	}
}

// kubeadm has a map of arguments in v1beta3, and a list in v1beta4.
func TestPatchesFitEachVersionOfKubeadm(t *testing.T) {
	empty := map[string]string{"v1beta3": "{}", "v1beta4": "[]"}
	ports := map[string]string{
		"v1beta3": `"service-node-port-range":"1-65535"`,
		"v1beta4": `{"name":"service-node-port-range","value":"1-65535"}`,
	}
	for _, each := range configuration().KubeadmConfigPatchesJSON6902 {
		patch, err := jsonpatch.DecodePatch([]byte(each.Patch))
		if err != nil {
			t.Fatal(err)
		}
		const document = `{"apiServer": {"extraArgs": %s}, "controllerManager": {"extraArgs": %[1]s}}`
		got, err := patch.Apply(fmt.Appendf(nil, document, empty[each.Version]))
		if err != nil || !strings.Contains(string(got), ports[each.Version]) || !strings.Contains(string(got), `"dataDir":"/tmp/`) {
			t.Errorf("%s: got %s and %v", each.Version, got, err)
		}
		delete(empty, each.Version)
	}
	if len(empty) > 0 {
		t.Errorf("there is no patch for %v", empty)
	}
}
