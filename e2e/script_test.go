package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// TestScripts runs testdata/scripts. Each has an empty namespace as its kubeconfig's default, and these commands:
//
//	exits CODE ARGS...       run the binary
//	apply|patch MANAGER FILE really write to the cluster
//
// UPDATE_SCRIPTS=1 rewrites the expected files.
func TestScripts(t *testing.T) {
	t.Parallel()
	worldOf := func(ts *testscript.TestScript) *world { return ts.Value("world").(*world) }
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts", UpdateScripts: os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			w := worldOn(t, live)
			env.Values["world"] = w
			startScript(t, env)
			for name, value := range map[string]string{"KUBECONFIG": w.kubeconfig, "NS": w.namespace, "TMPDIR": w.tmp, "EXAMPLES": filepath.Join(repository, "examples")} {
				env.Setenv(name, value)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, arguments []string) {
				got := "0"
				if err := ts.Exec(binary, arguments[1:]...); err != nil {
					got = strings.TrimPrefix(err.Error(), "exit status ")
				}
				if got != arguments[0] {
					ts.Fatalf("exit code %s, want %s", got, arguments[0])
				}
				recordScript(ts, arguments[1:], got)
			},
			"apply": func(ts *testscript.TestScript, _ bool, arguments []string) {
				ts.Check(worldOf(ts).send(kube.Apply(arguments[0], nil, true), ts.ReadFile(arguments[1])))
			},
			"patch": func(ts *testscript.TestScript, _ bool, arguments []string) {
				ts.Check(worldOf(ts).send(kube.Write{Manager: arguments[0], Patch: types.StrategicMergePatchType}, ts.ReadFile(arguments[1])))
			},
		},
	})
}

func TestReadmeShowsTheRealReport(t *testing.T) {
	w := newWorld(t)
	w.dir, w.kubeconfig = repository, ""
	readme := w.read("README.md")
	const command = "check examples/shop/manifests --state examples/shop/state.yaml"
	contains(t, readme, "go run ./cmd/ssa-preflight "+command+"\n")
	w.run(strings.Fields(command)...).exits(1).says("CEDE  .spec.replicas", "FORCE", "Kubernetes v1.37.")

	unfolded, _, _ := strings.Cut(w.run(strings.Fields(command+" --format markdown")...).exits(1).stdout, "\n\n<details>")
	contains(t, regexp.MustCompile(`(?m)^> ?`).ReplaceAllString(readme, ""), unfolded)
}
