package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

type described map[string]struct{ Description string }

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func readAction(t *testing.T) (inputs, outputs described) {
	t.Helper()
	var action struct{ Inputs, Outputs described }
	if err := yaml.Unmarshal([]byte(read(t, "action.yml")), &action); err != nil {
		t.Fatal(err)
	}
	return action.Inputs, action.Outputs
}

func sameNames(t *testing.T, what string, declared described, want []string) {
	t.Helper()
	if got, want := slices.Sorted(maps.Keys(declared)), slices.Compact(slices.Sorted(slices.Values(want))); !slices.Equal(got, want) {
		t.Errorf("action.yml has the %s\n%v, and the code\n%v", what, got, want)
	}
}

func TestActionDeclaresWhatTheCodeUses(t *testing.T) {
	inputs, outputs := readAction(t)
	names := []string{"command", "paths", "github-token", "working-directory"}
	for _, command := range (&app{}).actionCommands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	}
	sameNames(t, "inputs", inputs, slices.DeleteFunc(names, func(name string) bool { return name == "github" }))
	sameNames(t, "outputs", outputs, slices.AppendSeq([]string{"report-json", "report-markdown", "comment-url", "issue-url", "matrix"}, maps.Keys(outputsOf(&api.Result{}))))
	for name, input := range inputs {
		if strings.Contains(input.Description, "${{") {
			t.Errorf("an expression in the description of %s stops the action from loading", name)
		}
	}
}

func TestWorkflowsUseDeclaredInputs(t *testing.T) {
	inputs, outputs := readAction(t)
	files, _ := filepath.Glob("../../examples/workflows/*.yml")
	var workflows []string
	for _, file := range files {
		workflows = append(workflows, read(t, strings.TrimPrefix(file, "../../")))
	}
	uses := 0
	for _, text := range workflows {
		var workflow struct {
			Jobs map[string]struct {
				Steps []struct {
					Uses string
					With map[string]string
				}
			}
		}
		if err := yaml.Unmarshal([]byte(text), &workflow); err != nil {
			t.Fatal(err)
		}
		for _, job := range workflow.Jobs {
			for _, step := range job.Steps {
				for name := range step.With {
					if _, declared := inputs[name]; strings.Contains(step.Uses, "ssa-preflight") {
						if uses++; !declared {
							t.Errorf("%s is not an input:\n%s", name, text)
						}
					}
				}
			}
		}
		for _, used := range regexp.MustCompile(`\.outputs\.([\w-]+)`).FindAllStringSubmatch(text, -1) {
			if _, declared := outputs[used[1]]; !declared {
				t.Errorf("%s is not an output", used[1])
			}
		}
	}
	if uses == 0 {
		t.Error("no workflow uses the action")
	}
}

// UPDATE_DOCS=1 rewrites the tables.
func TestReferenceIsCurrent(t *testing.T) {
	const path, divider = "docs/reference.md", "<!-- The rest is generated: UPDATE_DOCS=1 go test ./internal/cli -->\n"
	inputs, outputs := readAction(t)
	tables := "\n## Commands\n\n| Command | Job |\n|---|---|\n"
	takers, rows := map[string][]string{}, []string{}
	commands := slices.DeleteFunc((&app{}).rootCommand().Commands(), func(c *cobra.Command) bool { return c.Hidden })
	for _, command := range commands {
		tables += fmt.Sprintf("| `%s` | %s |\n", command.Use, command.Short)
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			usage := flag.Usage
			if !slices.Contains([]string{"", "[]", "false", "0s"}, flag.DefValue) {
				usage += " (default " + flag.DefValue + ")"
			}
			row := fmt.Sprintf("| `--%s` | %s |", flag.Name, strings.ReplaceAll(usage, "$", `\$`))
			rows, takers[row] = append(rows, row), append(takers[row], command.Name())
		})
	}
	tables += "\n## Flags\n\n| Flag | Meaning | Commands |\n|---|---|---|\n"
	for _, row := range slices.Compact(slices.Sorted(slices.Values(rows))) {
		tables += row + " " + strings.Join(takers[row], ", ") + " |\n"
	}
	tables += "\n## Action inputs\n\nEach flag of `check`, `drift`, `audit`, `snapshot`, `units`, `render` and `report` but `--github` is an input of the same name. A repeatable one takes a value a line. There are also:\n\n| Input | Meaning |\n|---|---|\n"
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if !slices.ContainsFunc(commands, func(c *cobra.Command) bool { return c.Flags().Lookup(name) != nil }) {
			tables += fmt.Sprintf("| `%s` | %s |\n", name, inputs[name].Description)
		}
	}
	tables += "\n## Action outputs\n\n| Output | Meaning |\n|---|---|\n"
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		tables += fmt.Sprintf("| `%s` | %s |\n", name, outputs[name].Description)
	}

	written, current, _ := strings.Cut(read(t, path), divider)
	if os.Getenv("UPDATE_DOCS") != "" {
		if err := os.WriteFile("../../"+path, []byte(written+divider+tables), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if current != tables {
		t.Errorf("%s is out of date; run UPDATE_DOCS=1 go test ./internal/cli", path)
	}
}

func TestManualListsEveryCode(t *testing.T) {
	sources := read(t, "preflight/api/result.go") + read(t, "preflight/api/finding.go")
	sources += read(t, "internal/model/message/obstacles.go")
	codes := regexp.MustCompile(`(?:Cause = |HazardCode = |(?:skipped|rejected|unchecked)\()"([\w-]+)"`).FindAllStringSubmatch(sources, -1)
	for _, code := range codes {
		if !strings.Contains(read(t, "docs/findings.md"), "`"+code[1]+"`") {
			t.Errorf("docs/findings.md lacks %s", code[1])
		}
	}
	if len(codes) < 30 {
		t.Errorf("found only %d codes in the source", len(codes))
	}
	for _, name := range known.Names {
		if !strings.Contains(read(t, "docs/deployers.md"), "| `"+name+"` |") {
			t.Errorf("docs/deployers.md lacks %s", name)
		}
	}
}

func TestEveryHazardCanBeNamedInAGate(t *testing.T) {
	listed := slices.Concat(api.HarmCodes, api.AdviceCodes)
	declaration := regexp.MustCompile(`HazardCode = "([\w-]+)"`)
	declared := declaration.FindAllStringSubmatch(read(t, "preflight/api/finding.go"), -1)
	for _, match := range declared {
		if !slices.Contains(listed, api.HazardCode(match[1])) {
			t.Errorf("%s is in neither api.HarmCodes nor api.AdviceCodes", match[1])
		}
		if !strings.Contains(read(t, "docs/config.schema.json"), `"`+match[1]+`"`) {
			t.Errorf("the values of failOn in docs/config.schema.json lack %s", match[1])
		}
	}
	if len(declared) != len(listed) {
		t.Errorf("%d hazards are declared, and %d are listed", len(declared), len(listed))
	}
}
