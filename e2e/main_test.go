// Package e2e drives the built binary against real API servers.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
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
	if binary, err = lab.Build(dir); err != nil {
		return 0, err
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
	stop                 func()
}

func startServer(dir string, flags ...string) (*server, error) {
	auditLog := filepath.Join(dir, "audit.log")
	started, err := lab.StartServer(binary, dir, append([]string{"--audit-log", auditLog}, flags...)...)
	if err != nil {
		return nil, err
	}
	return &server{config: started.Config, kubeconfig: started.Kubeconfig, auditLog: auditLog, stop: started.Stop}, nil
}

var need, needKubectl, needHelm = lab.Need, lab.NeedKubectl, lab.NeedHelm
