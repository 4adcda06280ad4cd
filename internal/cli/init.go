package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/atomicfile"
	"github.com/ssa-preflight/ssa-preflight/internal/command/setup"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
)

const usualAction = "ssa-preflight/ssa-preflight@main"

func (a *app) initCommand() *cobra.Command {
	var force bool
	action := usualAction
	command := &cobra.Command{
		Use:   "init",
		Short: "Look at the repository, and write a config file and a workflow",
		Long: "Say what the repository deploys, write " + config.DefaultPath + " and " + setup.WorkflowPath + ",\n" +
			"and print the steps that are left. It needs no cluster, and runs and fetches nothing.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.setUp(command.Context(), action, force) },
	}
	command.Flags().BoolVar(&force, "force", false, "replace those files if they exist")
	isAction := regexp.MustCompile(`^[\w.-]+/[\w./-]+@[\w./-]+$`).MatchString
	command.Flags().Var(checked{&action, isAction, "write it as OWNER/REPOSITORY@REF"}, "action",
		"where the workflow takes the action from")
	return command
}

func (a *app) setUp(ctx context.Context, action string, force bool) error {
	repository, err := job.Reading(job.Request{}, a.host(&flags{}), nil).Open(".")
	if err != nil {
		return err
	} else if repository.NameOf(".") != "." {
		return fmt.Errorf("a workflow runs at the top of its repository, so run init there: %s", repository.Top)
	}
	proposal, err := setup.Propose(ctx, repository)
	if err != nil {
		return err
	}
	report := "Found:\n" + bulleted(proposal.Found) + "\n"
	files := [][2]string{{config.DefaultPath, proposal.Config()}, {setup.WorkflowPath, proposal.Workflow(action)}}
	for _, file := range files {
		outcome, err := a.writeNew(file[0], file[1], force)
		if err != nil {
			return errors.Join(a.deliver("", []byte(escape.Log(report))), err)
		}
		report += outcome + "\n"
	}
	if action == usualAction {
		proposal.Doubts = append(proposal.Doubts, "No release of the action is published. "+
			"Point the workflow's `uses:` at the repository where you keep its code.")
	}
	if len(proposal.Doubts) > 0 {
		report += "\nLook at:\n" + bulleted(proposal.Doubts)
	}
	return a.deliver("", []byte(escape.Log(a.guard.Text(report)+stepsLeft(proposal.Flags))))
}

func bulleted(items []string) (text string) {
	for _, item := range items {
		text += "  - " + escape.Line(item) + "\n"
	}
	return text
}

// writeNew says what it did.
func (a *app) writeNew(path, content string, force bool) (string, error) {
	existing, _ := os.ReadFile(path)
	switch _, err := os.Lstat(path); {
	case string(existing) == content:
		return path + " is up to date.", nil
	case err == nil && !force:
		return "Kept " + path + ", which exists and differs. --force replaces it.", nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", atomicfile.Explain(path, err)
	}
	return "Wrote " + path + ".", a.writeFile(path, []byte(content), 0o644)
}

func stepsLeft(flags string) string {
	return strings.NewReplacer("<flags>", flags, "<secret>", setup.Secret).Replace(`
Steps that are left:

1. Try it, with your own kubeconfig on the cluster to check against. It only reads.

   ssa-preflight drift<flags> --cluster mirror

2. Make an identity that can only read. Its role covers the kinds that you add later, and of the
   Secrets only today's. The top of the file says what it can read; --all-secrets widens that.
   Checks then run on a copy of the cluster, which calls no webhook. To have the cluster itself
   answer, leave out --broad: the identity may then dry-run, and the workflow follows its rights.

   ssa-preflight rbac<flags> --broad --output rights.yaml
   kubectl apply -f rights.yaml && rm rights.yaml

3. Give GitHub its kubeconfig. The token lasts 30 days, or less if the cluster says so.

   kubectl config view --minify --flatten >ci.kubeconfig
   kubectl --kubeconfig ci.kubeconfig config unset users
   kubectl --kubeconfig ci.kubeconfig config set-credentials ci ` +
		`--token "$(kubectl create token ssa-preflight -n default --duration 720h)"
   kubectl --kubeconfig ci.kubeconfig config set-context --current --user ci
   gh secret set <secret> <ci.kubeconfig && rm ci.kubeconfig

4. Commit the two files, open a pull request, and require the job "preflight" in the branch's rules.
`)
}
