// Package lab starts what the end-to-end tests run against: the built binary, a real API server and real controllers.
package lab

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
)

// Build compiles ssa-preflight into the folder, and gives the binary's path.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "ssa-preflight")
	build := exec.Command("go", "build", "-o", binary, "github.com/ssa-preflight/ssa-preflight/cmd/ssa-preflight")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return binary, nil
}

// Server is a running `ssa-preflight sandbox`, which stands for a user's cluster.
type Server struct {
	Config     *rest.Config
	Kubeconfig string
	process    *exec.Cmd
}

// StartServer returns once the server is ready. Its kubeconfig is written to the folder.
func StartServer(binary, dir string, flags ...string) (*Server, error) {
	s := &Server{Kubeconfig: filepath.Join(dir, "admin.kubeconfig")}
	s.process = exec.Command(binary, append([]string{"sandbox", "--kubeconfig", s.Kubeconfig}, flags...)...)
	var stderr strings.Builder
	s.process.Stderr = &stderr
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	for start := time.Now(); time.Since(start) < 2*time.Minute; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(s.Kubeconfig); err == nil {
			s.Config, err = clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
			return s, err
		}
	}
	s.Stop()
	return nil, errors.New("the sandbox did not start: " + stderr.String())
}

// Stop interrupts the server, and waits until it has removed its files.
func (s *Server) Stop() {
	_ = s.process.Process.Signal(os.Interrupt)
	_ = s.process.Wait()
}

// Need skips a test that compares us with a program that is not installed.
// .ci/run installs them all, and forbids the skip with E2E_REQUIRE_TOOLS.
func Need(t testing.TB, program, versionPattern string, versionArguments ...string) {
	t.Helper()
	output, err := exec.Command(program, versionArguments...).CombinedOutput()
	if err != nil || !strings.Contains(string(output), versionPattern) {
		missing(t, program+" "+versionPattern, fmt.Sprint(err, " ", string(output)))
	}
}

// NeedProgram is Need for a program that cannot print its version.
func NeedProgram(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		missing(t, program, err.Error())
	}
}

func missing(t testing.TB, program, reason string) {
	t.Helper()
	if os.Getenv("E2E_REQUIRE_TOOLS") != "" {
		t.Fatalf("%s is required: %s", program, reason)
	}
	t.Skipf("needs %s on the PATH", program)
}

// NeedKubectl is Need for kubectl itself, as against a wrapper of that name.
func NeedKubectl(t testing.TB) {
	t.Helper()
	output, _ := exec.Command("kubectl", "version", "--client").Output()
	if strings.Contains(string(output), "dispatcher") {
		t.Skip("this kubectl is a wrapper that picks a version for each server")
	}
	Need(t, "kubectl", "v1.", "version", "--client")
}

// NeedHelm is Need for Helm 4.
func NeedHelm(t testing.TB) {
	t.Helper()
	Need(t, "helm", "v4.", "version", "--short")
}
