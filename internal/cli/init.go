package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/command/setup"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

const usualAction = "ssa-preflight/ssa-preflight@main"

type initFlags struct {
	flags
	action         string
	force, connect bool
	// startsFromCluster is set where only the cluster has the roots, so that rendering must read it.
	startsFromCluster bool
	// replacesConfig is set where the config file is an earlier init's guess, which the cluster has shown to be wrong.
	replacesConfig bool
}

func (a *app) initCommand() *cobra.Command {
	f := &initFlags{action: usualAction}
	command := &cobra.Command{
		Use:   "init",
		Short: "Look at the repository, and write a config file and a workflow",
		Long: "Find and render what the repository deploys, write " + config.DefaultPath + " and\n" +
			setup.WorkflowPath + ", and print the steps that are left. It needs no cluster, and runs no program.\n" +
			"Run it again with --connect to add your cluster to the workflow.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.setUp(command.Context(), f) },
	}
	command.Flags().BoolVar(&f.connect, "connect", false,
		"read the kubeconfig's cluster, and write a workflow that signs in to it")
	command.Flags().BoolVar(&f.force, "force", false, "replace those files if they exist")
	isAction := regexp.MustCompile(`^[\w.-]+/[\w./-]+@[\w./-]+$`).MatchString
	command.Flags().Var(checked{&f.action, isAction, "write it as OWNER/REPOSITORY@REF"}, "action",
		"where the workflow takes the action from")
	f.addFetching(command)
	f.addConnection(command)
	return command
}

func (a *app) setUp(ctx context.Context, f *initFlags) error {
	ctx, done := a.limited(ctx, &f.flags)
	defer done()
	repository, err := job.OpenCheckout(ctx, f.Request, a.host(&f.flags))
	if err != nil {
		return err
	} else if repository.NameOf(".") != "." {
		return fmt.Errorf("a workflow runs at the top of its repository, so run init there: %s", repository.Top)
	}
	proposal, err := setup.Propose(ctx, repository)
	if err != nil {
		return err
	}
	var connected *setup.Cluster
	if f.connect {
		if connected, err = a.describeCluster(ctx, f, repository); err != nil {
			return err
		}
		f.startFromCluster(&proposal, connected)
		proposal.Doubts = append(proposal.Doubts, connected.Doubts...)
	}
	for _, host := range f.AllowedHosts {
		proposal.Flags += " --allow-host " + escape.Shell(host)
	}

	rendered, err := a.tryRendering(ctx, f, repository, &proposal)
	var written string
	switch {
	case err == nil:
		written, err = a.writeSetUp(f, &proposal, connected)
	case errors.Is(err, errNothingRenders): // the config file is where a missing value goes
		ofConfig, failure := a.writeNew(config.DefaultPath, proposal.Config(), f.force)
		written, err = ofConfig+"\n", cmp.Or(failure, err)
	}
	report := "Found:\n" + bulleted(proposal.Found) + "\n" + rendered + written
	if len(proposal.Doubts) > 0 {
		report += "\nLook at:\n" + bulleted(proposal.Doubts)
	}
	report = a.guard.Text(report)
	if err == nil {
		report += proposal.Steps(connected)
	}
	a.progress.status("")
	return errors.Join(a.deliver("", []byte(escape.Log(report))), err)
}

// startFromCluster lets the roots that only the cluster has take the place of the targets.
func (f *initFlags) startFromCluster(proposal *setup.Proposal, connected *setup.Cluster) {
	guessed := proposal.Config()
	if !proposal.StartFromCluster(connected.Roots) {
		return
	}
	f.startsFromCluster = true
	f.replacesConfig = holds(config.DefaultPath, guessed)
	isKept := exists(config.DefaultPath) && !f.replacesConfig && !f.force
	if isKept && !holds(config.DefaultPath, proposal.Config()) {
		proposal.Doubts = append(proposal.Doubts, "Delete `paths` and `targets` from "+config.DefaultPath+". "+
			"While they are there, the check does not start from the cluster, and may pass a change that fails.")
	}
}

func (a *app) describeCluster(
	ctx context.Context, f *initFlags, repository *render.Repository,
) (*setup.Cluster, error) {
	request := job.Request{Credentials: f.Credentials, Mode: string(cluster.Live), Concurrency: 1, NoConfig: true}
	j, err := job.ForCluster(request, a.host(&f.flags))
	if err != nil {
		return nil, err
	}
	connection, err := j.Clusters.ConnectionOf(ctx, "")
	if errors.Is(err, cluster.ErrNoKubeconfig) {
		return nil, errors.New("--connect needs a kubeconfig; pass --kubeconfig, or leave --connect out")
	} else if err != nil {
		return nil, err
	}
	return setup.Describe(ctx, connection, repository)
}

func bulleted(items []string) (text string) {
	for _, item := range items {
		text += "  - " + escape.Line(item) + "\n"
	}
	return text
}
