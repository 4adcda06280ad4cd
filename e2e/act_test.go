package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// underAct gives a pull request with a conflict, and a function that runs its workflow under nektos/act.
// E2E_ACT is the command, with the flags that this machine needs.
func underAct(t *testing.T) (*world, *hub, func(event string, flags ...string) outcome) {
	command := strings.Fields(os.Getenv("E2E_ACT"))
	if len(command) == 0 {
		t.Skip("set E2E_ACT")
	}
	w, h := conflictingPullRequest(t)
	kubeconfig, err := os.ReadFile(w.kubeconfig)
	w.ok(err)
	kubeconfig, err = yaml.YAMLToJSON(kubeconfig)
	w.ok(err)
	own, err := filepath.Abs(repository)
	w.ok(err)
	caches, home := t.TempDir(), t.TempDir()
	ofGo, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	w.ok(err)
	built, modules, _ := strings.Cut(strings.TrimSpace(string(ofGo)), "\n")
	return w, h, func(event string, flags ...string) outcome {
		t.Helper()
		const ofRepository = `"repo": {"id": 1, "full_name": "acme/shop"}`
		payload := filepath.Join(t.TempDir(), "event.json")
		w.ok(os.WriteFile(payload, fmt.Appendf(nil, `{"repository": {"private": true, "default_branch": "main"}, "number": 7, "pull_request": `+
			`{"number": 7, "head": {"sha": %q, %s}, "base": {"ref": "main", %[2]s}}}`, headSHA, ofRepository), 0o644))
		if event == "schedule" {
			w.ok(os.WriteFile(payload, []byte(`{"repository": {"private": true, "default_branch": "main"}}`), 0o644))
		}
		before := w.env
		defer func() { w.env = before }()
		w.env = append(os.Environ(), "KUBECONFIG=", "GOCACHE="+built, "GOMODCACHE="+modules, "HOME="+home)
		w.ok(errors.Join(os.RemoveAll(home), os.MkdirAll(home+"/.cache/ssa-preflight", 0o755))) // each job has a new runner
		// A cache is found only under the path that it was saved from. GitHub's runners keep that path, and act does not.
		workflow := filepath.Join(t.TempDir(), "workflow.yml")
		w.ok(os.WriteFile(workflow, []byte(strings.Replace(w.read(workflowPath), "/setup@main\n", "/setup@main\n        env: {RUNNER_TEMP: "+home+"}\n", 1)), 0o644))
		return w.exec("", command[0], slices.Concat(command[1:], flags, []string{
			event, "--workflows", workflow, "--eventpath", payload, "--local-repository", "ssa-preflight/ssa-preflight@main=" + own,
			"--cache-server-path", caches, "--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1",
			"--env", "GITHUB_REPOSITORY=acme/shop", "--env", "SHA_REF=" + mergeSHA,
			"--env", "GITHUB_API_URL=" + h.URL + "/api/v3", "--env", "GITHUB_GRAPHQL_URL=" + h.URL + "/api/graphql",
			"--secret", "GITHUB_TOKEN=" + hubToken, "--secret", "STAGING_KUBECONFIG=" + string(kubeconfig),
		})...)
	}
}

// The workflows are init's own.
func TestSetupActionUnderAct(t *testing.T) {
	w, h, act := underAct(t)
	const onHost = "--platform=ubuntu-latest=-self-hosted"
	w.write("deploy.sh", "kubectl apply --server-side --field-manager=deployer -n $NS -f k8s")
	w.run("init").exits(0)
	h.base[".ssa-preflight.yaml"] = w.read(".ssa-preflight.yaml")
	act("pull_request", onHost).exits(0).says("Build from source")
	contains(t, h.comment(w), "Validated", "restarts `Deployment")

	w.run("init", "--connect").exits(0)
	lacks(t, act("pull_request", onHost).exits(1).stdout, "Build from source")
	contains(t, h.comment(w), "Failed", "**cede**")

	w.setImage("kubectl-edit", "web", "web:hotfix")
	act("schedule", onHost).exits(1).says("kubectl-edit", "Cache saved with key: ssa-preflight-sources")
}

func TestContainerActionUnderAct(t *testing.T) {
	w, h, act := underAct(t)
	w.write(workflowPath, `on: pull_request
jobs:
  preflight:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: check
        uses: ssa-preflight/ssa-preflight@main
        with:
          paths: k8s
          field-manager: deployer
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
      - if: always()
        run: echo "The verdict is ${{ steps.check.outputs.verdict }}."`)
	act("pull_request").exits(1).says("The verdict is fail.", "Success - Post ssa-preflight")
	contains(t, h.comment(w), "the live cluster", "**cede**")
}
