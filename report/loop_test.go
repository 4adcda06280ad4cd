package report

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

// calls gives the arguments with which a shell calls kubectl, each on a line of its own.
func calls(t *testing.T, script string) string {
	t.Helper()
	const kubectl = `kubectl() { printf '<%s>\n' "$@"; echo; }` + "\n"
	output, err := exec.CommandContext(t.Context(), "sh", "-ec", kubectl+script).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\n%s", err, output, script)
	}
	return string(output)
}

func TestLoopRunsTheSameCommands(t *testing.T) {
	shapes := []string{
		"kubectl delete configmaps/%[1]s -n shop",
		`kubectl patch %[1]s -p '[{"value":"it'\''s %[2]s $HOME"}]'`,
		`kubectl annotate %[1]s "note=%[2]s_x 'y'" plain=%[2]s*`,
		"kubectl get %[1]s\nkubectl label %[1]s a=%[2]s",
		`kubectl get "$(echo %[1]s)" \%[2]s`,
	}
	random := rand.New(rand.NewPCG(20_270_104, 0))
	for range 40 {
		var commands []string
		for range 1 + random.IntN(3) {
			shape := shapes[random.IntN(len(shapes))]
			for range 1 + random.IntN(9) {
				values := []any{fmt.Sprint("map-", random.IntN(50)), fmt.Sprint("v1.", random.IntN(3))}
				commands = append(commands, fmt.Sprintf(shape, values...))
			}
		}
		script := strings.Join(commands, "\n")
		if loops := asLoops(script); calls(t, loops) != calls(t, script) {
			t.Fatalf("these differ:\n%s\n\n%s", script, loops)
		}
	}
}

func TestOnlyManyLikeCommandsMakeALoop(t *testing.T) {
	const three = "kubectl delete pods/a\nkubectl delete pods/b\nkubectl delete pods/c"
	for script, want := range map[string]string{
		three:                             three,
		three + "\nkubectl delete pods/d": "for v1 in a b c d; do\n  kubectl delete pods/\"$v1\"\ndone",
	} {
		if got := asLoops(script); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
