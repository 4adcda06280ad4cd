package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/github"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/kind"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const (
	postEntrypoint = "ssa-preflight-post"
	kindState      = "kind_clusters"
)

func (a *app) actionCommand() *cobra.Command {
	var post bool
	command := &cobra.Command{
		Use:   "action",
		Short: "Run as the GitHub Action, with flags taken from its inputs",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a.inAction, a.workflow = true, github.NewWorkflow(os.Getenv, a.stdout)
			if post {
				return a.deleteKindClusters()
			}
			chosen, paths, err := a.commandFromInputs()
			if err != nil {
				return errors.Join(err, a.workflow.SetOutput("verdict", "incomplete"))
			}
			chosen.SetContext(command.Context())
			return chosen.RunE(chosen, paths)
		},
	}
	command.Flags().BoolVar(&post, "post", false, "be the action's post step, which deletes its kind clusters")
	return command
}

func workspace() string { return cmp.Or(os.Getenv("GITHUB_WORKSPACE"), ".") }

// withWorkspacePaths finishes the runner's work, which translates a path of its host only on an input's first line.
func withWorkspacePaths(input string) string {
	parent := os.Getenv("RUNNER_WORKSPACE")
	if parent == "" {
		return input
	}
	folder := filepath.Join(parent, filepath.Base(parent))
	onHost := regexp.MustCompile(`(?m)(^[ \t]*|=)` + regexp.QuoteMeta(folder) + `(/|\r?$)`)
	return onHost.ReplaceAllString(input, "${1}"+strings.ReplaceAll(workspace(), "$", "$$")+"${2}")
}

func (a *app) actionCommands() []*cobra.Command {
	return []*cobra.Command{
		a.checkCommand(), a.driftCommand(), a.auditCommand(), a.snapshotCommand(), a.unitsCommand(), a.renderCommand(),
		a.reportCommand(),
	}
}

func (a *app) commandFromInputs() (chosen *cobra.Command, paths []string, err error) {
	input := func(name string) string { return withWorkspacePaths(a.workflow.Input(name)) }
	for _, secret := range (cluster.Credentials{Kubeconfig: input("kubeconfig"), Token: input("token")}).Secrets() {
		a.workflow.Mask(secret)
	}
	if strings.Contains(input("kubeconfig"), "\n") {
		a.say("The kubeconfig has several lines. If it is a secret, the runner hides each of them in the log, " +
			"even inside other words. Save it as one line: kubectl config view --raw -o json | tr -d '\\n'")
	}
	folder := cmp.Or(render.Within(workspace(), input("working-directory")), input("working-directory"))
	if err := os.Chdir(filepath.Join(workspace(), folder)); err != nil {
		return nil, nil, fmt.Errorf("the input working-directory: %w; give a folder of the workspace", err)
	}

	commands := a.actionCommands()
	chosen = seq.First(commands, func(c *cobra.Command) bool { return c.Name() == cmp.Or(input("command"), "check") })
	if chosen == nil {
		return nil, nil, fmt.Errorf("the input command is %q; "+
			"use check, drift, audit, snapshot, units, render or report",
			input("command"))
	}
	chosen.Flags().VisitAll(func(flag *pflag.Flag) {
		values := lines(input(flag.Name))
		if len(values) > 0 && flag.Value.Type() != "stringArray" {
			values = []string{input(flag.Name)}
		}
		for _, value := range values {
			if refusal := flag.Value.Set(value); refusal != nil {
				err = cmp.Or(err, fmt.Errorf("the input %s is %q: %w", flag.Name, value, refusal))
			}
		}
	})
	ignored := map[string]bool{}
	for _, other := range commands {
		other.Flags().VisitAll(func(flag *pflag.Flag) {
			if input(flag.Name) != "" && chosen.Flags().Lookup(flag.Name) == nil && !ignored[flag.Name] {
				ignored[flag.Name] = true
				a.warn("The input %s has no effect on %s. Remove it.", flag.Name, chosen.Name())
			}
		})
	}
	return chosen, splitPaths(input("paths")), err
}

func lines(text string) []string {
	trimmed := seq.Map(strings.Split(text, "\n"), strings.TrimSpace)
	return seq.Where(trimmed, func(line string) bool { return line != "" })
}

// splitPaths takes one path a line. Paths may hold spaces,
// so a line is split on them only when it is no path itself and each part is one.
func splitPaths(text string) []string {
	exists := func(path string) bool {
		matches, _ := doublestar.FilepathGlob(path)
		return len(matches) > 0
	}
	return seq.Flat(lines(text), func(line string) []string {
		if words := strings.Fields(line); !exists(line) && len(seq.Where(words, exists)) == len(words) {
			return words
		}
		return []string{line}
	})
}

// rememberKindCluster leaves the name for the post step, which runs even if this one is killed.
func (a *app) rememberKindCluster(name string) {
	a.kindClusters = append(a.kindClusters, name)
	if !a.inAction {
		return
	}
	if err := a.workflow.SaveState(kindState, strings.Join(a.kindClusters, ",")); err != nil {
		a.warn("If this step is killed, delete the kind cluster %s yourself: %v", name, err)
	}
}

func (a *app) deleteKindClusters() error {
	for _, name := range strings.FieldsFunc(os.Getenv("STATE_"+kindState), func(r rune) bool { return r == ',' }) {
		if err := kind.Delete(name); err != nil {
			a.warn("Could not delete the kind cluster; run `kind delete cluster --name %s`: %v", name, err)
		}
	}
	return nil
}
