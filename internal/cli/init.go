package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/atomicfile"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/command/setup"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/flow"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

const usualAction = "ssa-preflight/ssa-preflight@main"

type initFlags struct {
	flags
	action         string
	force, connect bool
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

var errNothingRenders = errors.New("the workflow was not written, since no unit renders; " +
	"mend what is listed, or edit " + config.DefaultPath + ", and run init again; " +
	"if only your cluster has what is missing, pass --connect")

// startFromCluster lets the roots that only the cluster has take the place of the targets.
func (f *initFlags) startFromCluster(proposal *setup.Proposal, connected *setup.Cluster) {
	guessed := proposal.Config()
	if !proposal.StartFromCluster(connected.Roots) {
		return
	}
	f.Mode = string(cluster.Live) // rendering only reads it
	existing, err := os.ReadFile(config.DefaultPath)
	f.replacesConfig = strings.ReplaceAll(string(existing), "\r\n", "\n") == guessed
	if err == nil && !f.replacesConfig && !f.force && string(existing) != proposal.Config() {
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

// tryRendering renders with the config file that the repository will have, and says how that went.
func (a *app) tryRendering(
	ctx context.Context, f *initFlags, repository *render.Repository, proposal *setup.Proposal,
) (string, error) {
	if proposal.Program != "" {
		return "Nothing was rendered, since that takes " + proposal.Program + ". The first step below runs it.\n\n", nil
	}
	request := f.Request
	request.Concurrency, request.Mode, request.KindName = 1, cmp.Or(f.Mode, string(cluster.Embedded)), ""
	if _, err := os.Lstat(config.DefaultPath); err != nil || f.force || f.replacesConfig {
		request.ConfigText = proposal.Config()
	}
	j, err := job.ForManifests(request, a.host(&f.flags), nil, job.Base{})
	if err != nil {
		return "", err
	}
	all, err := j.Render(ctx)
	if err != nil {
		return "", fmt.Errorf("nothing was written, since what was found does not render: %w", err)
	}
	failed := seq.Where(all, func(each flow.Rendered) bool {
		return each.Problem != nil && each.Problem.Status != api.StatusSkipped
	})
	plugins := seq.Pick(failed, func(each flow.Rendered) (string, bool) {
		return each.Problem.Reason.Evidence.Name, each.Problem.Is(message.NeedsPlugin)
	})
	for _, name := range seq.Set(plugins) {
		proposal.ProposePlugin(repository, name)
	}
	if len(failed) == len(all) && len(plugins) == 0 && !f.connect { // the cluster may have what is missing
		return renderSummary(all, failed), errNothingRenders
	}
	return renderSummary(all, failed), nil
}

// maxReasons is how many of the reasons for a failure are listed. `render` lists them all.
const maxReasons = 5

func renderSummary(all, failed []flow.Rendered) string {
	unitsOf := func(objects []flow.Rendered) []string {
		return seq.Set(seq.Map(objects, func(each flow.Rendered) string { return each.Target }))
	}
	text := fmt.Sprintf("Rendered %s of %s.",
		phrase.Count(len(all)-len(failed), "object"), phrase.Count(len(unitsOf(all)), "unit"))
	if len(failed) == 0 {
		return text + "\n\n"
	}
	groups := seq.Group(failed, func(each flow.Rendered) message.Code { return each.Problem.Reason.Code })
	reasons := seq.Map(groups[:min(len(groups), maxReasons)], func(alike []flow.Rendered) string {
		who := alike[0].Target
		if others := len(unitsOf(alike)) - 1; others > 0 {
			who += fmt.Sprintf(", and %d more like it", others)
		}
		return who + ": " + wording.Say(alike[0].Problem.Reason)
	})
	return fmt.Sprintf("%s Of those, %d did not render in full, and `ssa-preflight render` lists each:\n%s\n",
		text, len(unitsOf(failed)), bulleted(reasons))
}

// writeSetUp says what it did. The workflow that an earlier init wrote with no cluster needs no --force.
func (a *app) writeSetUp(f *initFlags, proposal *setup.Proposal, connected *setup.Cluster) (string, error) {
	ofConfig, err := a.writeNew(config.DefaultPath, proposal.Config(), f.force || f.replacesConfig)
	if err != nil {
		return "", err
	}
	existing, _ := os.ReadFile(setup.WorkflowPath)
	if used := setupAction.FindSubmatch(existing); used != nil && f.action == usualAction {
		f.action = string(used[1]) + string(used[2])
	}
	if f.action == usualAction {
		proposal.Doubts = append(proposal.Doubts, "No release of the action is published. "+
			"Point the workflow's `uses:` at the repository where you keep its code, or pass --action.")
	}
	isOurs := strings.ReplaceAll(string(existing), "\r\n", "\n") == proposal.Workflow(f.action, nil)
	ofWorkflow, err := a.writeNew(setup.WorkflowPath, proposal.Workflow(f.action, connected), f.force || isOurs)
	if err != nil {
		return ofConfig + "\n", err
	}
	return ofConfig + "\n" + ofWorkflow + "\n", nil
}

var setupAction = regexp.MustCompile(`uses: ([\w./-]+)/setup(@[\w./-]+)`)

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
