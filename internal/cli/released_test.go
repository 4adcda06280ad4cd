package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

// surface has a line for each command, flag, flag value, input and output, with all that a caller may rely on.
func surface(t *testing.T) []string {
	t.Helper()
	var lines []string
	for _, command := range (&app{}).rootCommand().Commands() {
		lines = append(lines, "command "+command.Name())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			name := command.Name() + " --" + flag.Name
			lines = append(lines, fmt.Sprintf("flag %s %s default=%q", name, flag.Value.Type(), flag.DefValue))
			if flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("shorthand %s -%s", name, flag.Shorthand))
			}
			if complete, isChoice := command.GetFlagCompletionFunc(flag.Name); isChoice {
				values, _ := complete(command, nil, "")
				for _, value := range values {
					if flag.Value.Set(value) == nil {
						lines = append(lines, fmt.Sprintf("value %s=%s", name, value))
					}
				}
			}
		})
	}
	var action struct {
		Inputs, Outputs map[string]struct {
			Default  string
			Required bool
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, "action.yml")), &action); err != nil {
		t.Fatal(err)
	}
	for name, input := range action.Inputs {
		lines = append(lines, fmt.Sprintf("input %s default=%q required=%t", name, input.Default, input.Required))
	}
	for name := range action.Outputs {
		lines = append(lines, "output "+name)
	}
	slices.Sort(lines)
	return lines
}

func TestReleasedInterfaceIsStillThere(t *testing.T) {
	current := surface(t)
	for line := range strings.Lines(read(t, "e2e/testdata/released/v1/interface.txt")) {
		if !slices.Contains(current, strings.TrimSpace(line)) {
			t.Errorf("this was released, and is gone or changed: %s", line)
		}
	}
}
