package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/command/audit"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (a *app) auditCommand() *cobra.Command {
	f := &flags{}
	command := &cobra.Command{
		Use:   "audit [-n NS | -A]",
		Short: "Say which namespaces can move to server-side apply, and what stands in the way of the others",
		Long: "Dry-run the first server-side apply of all that the cluster has on record: Helm's releases,\n" +
			"and the last-applied annotations of kubectl and Argo CD. It needs no manifests.",
		Example: `  ssa-preflight audit -A --cluster mirror
  ssa-preflight audit -n shop
  ssa-preflight snapshot --for audit -A --output cluster.json && ssa-preflight audit --state cluster.json`,
		RunE: func(command *cobra.Command, paths []string) error {
			return a.judge(command.Context(), f, paths, api.CommandAudit)
		},
	}
	f.addConfig(command)
	f.addScope(command, "audit")
	f.addConnection(command)
	f.addMode(command)
	f.addSavedState(command)
	f.addShowValues(command)
	f.addReport(command)
	command.Flags().StringVar(&f.Settings.FieldManager, "field-manager", "",
		"manager name that your kubectl apply will use, if it sets one")
	addChoice(command, &f.issue, "issue",
		"when to keep a GitHub issue (default auto: on schedule, and on workflow_dispatch of the default branch)",
		"auto", "always", "never")
	return command
}

// auditJob is a job with no manifests, and the settings that its units share.
func (a *app) auditJob(f *flags, paths []string) (*job.Job, model.Spec, error) {
	if len(paths) > 0 {
		return nil, model.Spec{}, errors.New("paths are only for a check, and this goes by what the cluster holds; " +
			"leave them out, and pass -n NAMESPACE or -A")
	}
	j, err := job.ForCluster(f.Request, a.host(f))
	if err != nil {
		return nil, model.Spec{}, err
	}
	settings := model.Spec{Rules: j.Config.Rules, Managers: j.Config.Managers, FieldManager: f.Settings.FieldManager}
	return j, settings, nil
}

func (a *app) audit(ctx context.Context, f *flags, paths []string) (*api.Result, error) {
	j, settings, err := a.auditJob(f, paths)
	if err != nil {
		return nil, err
	} else if mode := j.Clusters.Targets[""].Mode; mode != cluster.Live && mode != cluster.Mirror && f.State == "" {
		return nil, errors.New("an empty cluster has nothing to audit; " +
			"pass --state FILE, or use --cluster live or mirror")
	}
	ctx, done := a.limited(ctx, f)
	defer done()
	return audit.Run(ctx, j.Run, f.scope(), settings)
}

// scope follows kubectl, in which -A overrides -n.
func (f *flags) scope() audit.Scope {
	if f.allNamespaces {
		return audit.Scope{AllNamespaces: true}
	}
	return audit.Scope{Namespace: f.Settings.Namespace}
}

// isForAudit is true of a snapshot or a role that is asked for an audit. No check spans all namespaces.
func (f *flags) isForAudit() bool {
	return f.purpose == "audit" || (f.purpose == "" && f.scope().AllNamespaces)
}
