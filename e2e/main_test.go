// Package e2e drives the built binary against real API servers.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	// The binary's own imports. They make `go test` compile it before the test's time limit
	// starts, and rerun these tests when it changes.
	_ "github.com/ssa-preflight/ssa-preflight/internal/cli"
	_ "github.com/ssa-preflight/ssa-preflight/internal/sandbox/embedded"
)

var (
	// binary is the built ssa-preflight, and repository the folder with go.mod.
	binary, repository string
	// live stands for a user's cluster. Each test has a namespace of its own in it.
	live *server
)

func TestMain(m *testing.M) {
	code, err := runAll(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runAll(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "e2e-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if repository, err = filepath.Abs(".."); err != nil {
		return 0, err
	}
	binary = filepath.Join(dir, "ssa-preflight")
	if output, err := exec.Command("go", "build", "-o", binary, "../cmd/ssa-preflight").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("go build: %w\n%s", err, output)
	}
	if live, err = startServer(dir); err != nil {
		return 0, err
	}
	defer live.stop()
	return m.Run(), nil
}

// server is a running `ssa-preflight sandbox`.
type server struct {
	config               *rest.Config
	kubeconfig, auditLog string
	process              *exec.Cmd
}

func startServer(dir string, flags ...string) (*server, error) {
	s := &server{kubeconfig: filepath.Join(dir, "admin.kubeconfig"), auditLog: filepath.Join(dir, "audit.log")}
	s.process = exec.Command(binary, append([]string{"sandbox", "--kubeconfig", s.kubeconfig, "--audit-log", s.auditLog}, flags...)...)
	var stderr strings.Builder
	s.process.Stderr = &stderr
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	for start := time.Now(); time.Since(start) < 2*time.Minute; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(s.kubeconfig); err == nil {
			s.config, err = clientcmd.BuildConfigFromFlags("", s.kubeconfig)
			return s, err
		}
	}
	s.stop()
	return nil, errors.New("the sandbox did not start: " + stderr.String())
}

func (s *server) stop() {
	_, _ = s.process.Process.Signal(os.Interrupt), s.process.Wait()
}

// need skips a test that compares us with a program that is not installed. .ci/run installs them all, and forbids the skip.
func need(t *testing.T, program, versionPattern string, versionArguments ...string) {
	t.Helper()
	output, err := exec.Command(program, versionArguments...).CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(output), versionPattern):
	case os.Getenv("E2E_REQUIRE_TOOLS") != "":
		t.Fatalf("%s %s is required: %v %s", program, versionPattern, err, output)
	default:
		t.Skipf("needs %s %s on the PATH", program, versionPattern)
	}
}

func needKubectl(t *testing.T) {
	t.Helper()
	if output, _ := exec.Command("kubectl", "version", "--client").Output(); strings.Contains(string(output), "dispatcher") {
		t.Skip("this kubectl is a wrapper that picks a version for each server")
	}
	need(t, "kubectl", "v1.", "version", "--client")
}

func needHelm(t *testing.T) { t.Helper(); need(t, "helm", "v4.", "version", "--short") }
