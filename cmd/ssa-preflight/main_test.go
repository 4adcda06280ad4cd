package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// asProgram makes the test binary run main, which never returns.
const asProgram = "SSA_PREFLIGHT_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestProgramHasItsOwnServerAndExitsWithTheVerdict(t *testing.T) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), program, "check", "-", "--cluster=embedded")
	command.Dir, command.Env = t.TempDir(), []string{asProgram + "=1", "HOME=" + t.TempDir()}
	command.Stdin = strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}")

	output, _ := command.CombinedOutput() // the exit code is checked below
	if code := command.ProcessState.ExitCode(); code != 1 || !strings.Contains(string(output), "RFC 1123") {
		t.Errorf("exit code %d, want 1 and the server's refusal:\n%s", code, output)
	}
}
