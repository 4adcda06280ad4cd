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
	unquoted := regexp.MustCompile(`(?m)^> ?`).ReplaceAllString(readme, "")
	for _, each := range []struct {
		command, end, inTerminal string
		code                     int
	}{
		{"check examples/upgrade/after.yaml --base examples/upgrade/before.yaml --cluster embedded --deployer kubectl", "\n\n<details>", "+ data.BATCH_SIZE: 200", 0},
		{"check examples/shop/manifests --state examples/shop/state.yaml", "\n\n<sub>Kubernetes remembers", "CEDE  .spec.replicas", 1},
	} {
		contains(t, readme, "go run ./cmd/ssa-preflight "+each.command+"\n")
		w.run(strings.Fields(each.command)...).exits(each.code).says(each.inTerminal, "Kubernetes v1.37.")
		start, _, _ := strings.Cut(w.run(strings.Fields(each.command+" --format markdown")...).exits(each.code).stdout, each.end)
		contains(t, unquoted, start)
	}
}
