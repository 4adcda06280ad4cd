package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// TestImage starts a built image as the runner does. The container needs the host's network to reach the test's servers.
func TestImage(t *testing.T) {
	image, run := os.Getenv("E2E_IMAGE"), strings.Fields(os.Getenv("E2E_CONTAINER_RUN"))
	if image == "" || len(run) == 0 {
		t.Skip("set E2E_IMAGE and E2E_CONTAINER_RUN")
	}
	w, h := conflictingPullRequest(t)
	files := t.TempDir()
	kubeconfig, err := os.ReadFile(w.kubeconfig)
	w.ok(err)
	w.dump("state.yaml", deployment("web", "", 0), hpa("web", 2))
	if os.Getuid() == 0 {
		w.ok(os.Chown(w.dir, 1001, 1001)) // as on a hosted runner
	}
	w.env = []string{"HOME=" + os.Getenv("HOME")}
	container := func(options []string, settings ...string) outcome {
		t.Helper()
		arguments := slices.Concat(run[1:], options, []string{"--rm", "--workdir", "/github/workspace", "-e", "HOME=/github/home"})
		for host, inside := range map[string]string{w.dir: "workspace", w.home: "home", w.tmp: "runner_temp", t.TempDir(): "workflow", files: "file_commands"} {
			arguments = append(arguments, "-v", host+":/github/"+inside)
		}
		translate := strings.NewReplacer(w.dir, "/github/workspace", files, "/github/file_commands")
		for _, variable := range w.runnerEnv(h, "pull_request", files, settings) {
			arguments = append(arguments, "-e", translate.Replace(variable))
		}
		return w.exec("", run[0], append(arguments, image)...)
	}

	container(nil, "kubeconfig="+string(kubeconfig)).exits(1).says("::error file=k8s/web.yaml,line=6")
	contains(t, h.comment(w), "the live cluster", "**cede**")
	container(nil, "state=state.yaml", "namespace=$NS").exits(1)
	contains(t, h.comment(w), "the embedded cluster", "**cede**")
	equal(t, "the edits", h.edits, 1)

	h.readOnly = true
	container(nil, "kubeconfig="+string(kubeconfig)).exits(1).says("::warning::The token may not post the comment")
	container([]string{"--entrypoint", "/usr/local/bin/ssa-preflight-post"}).exits(0)

	outputs, err := os.ReadFile(filepath.Join(files, "output"))
	w.ok(err)
	contains(t, string(outputs), "verdict=fail\n", "report-json=.ssa-preflight-report/check-default.json\n")
	owner := func(name string) uint32 {
		info, err := os.Stat(filepath.Join(w.dir, name))
		w.ok(err)
		return info.Sys().(*syscall.Stat_t).Uid
	}
	equal(t, "the report's owner", owner(".ssa-preflight-report/check-default.json"), owner("."))
}
