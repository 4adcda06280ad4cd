package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/command/rbac"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

type rbacFlags struct {
	mode, account, user, name string
	broad, allSecrets         bool
}

func (a *app) rbacCommand() *cobra.Command {
	f, own := &flags{}, &rbacFlags{}
	command := &cobra.Command{
		Use: "rbac [PATH...]",
		Short: "Print the rights that a check, an audit or owners needs: the least, " +
			"or a broad read-only role that lasts",
		Long: "Print the roles for --cluster mirror, which only read, or for --cluster live,\n" +
			"with the admission policy that confines the identity to dry runs.",
		Example: `  ssa-preflight rbac --broad --output rights.yaml
  ssa-preflight rbac k8s/ --cluster mirror | kubectl apply -f -
  ssa-preflight rbac k8s/ --cluster live --user ci@example.com
  ssa-preflight rbac --for audit -A --cluster mirror
  ssa-preflight rbac --for owners -n shop --user dev@example.com`,
		RunE: func(command *cobra.Command, paths []string) error { return a.rbac(command.Context(), f, paths, own) },
	}
	f.addSources(command)
	f.addConnections(command)
	f.addAllNamespaces(command)
	addChoice(command, &f.purpose, "for",
		"command that the rights are for (default check, or audit with -A)", "check", "audit", "owners")
	addChoice(command, &own.mode, "cluster",
		"mode that the rights are for (default live, or mirror with --broad)", "live", "mirror")
	command.Flags().StringVar(&own.account, "service-account", "",
		"grant to this NAMESPACE/NAME, and create it (default default/ssa-preflight)")
	command.Flags().StringVar(&own.user, "user", "", "grant to this user name, in place of a ServiceAccount")
	command.Flags().BoolVar(&own.broad, "broad", false,
		"read every kind but Secrets in every namespace, so that a new kind needs no new role")
	command.Flags().BoolVar(&own.allSecrets, "all-secrets", false,
		"also read every Secret: new ones, Helm's records and Argo CD's clusters")
	command.Flags().StringVar(&own.name, "name", "",
		"what tells these roles from another deploy's; the same name replaces them (default the folder and the paths)")
	command.Flags().StringVarP(&f.output, "output", "o", "", "write the objects to this file")
	command.MarkFlagsMutuallyExclusive("service-account", "user")
	return command
}

func (a *app) rbac(ctx context.Context, f *flags, paths []string, own *rbacFlags) error {
	subject := rbacv1.Subject{Kind: rbacv1.UserKind, APIGroup: rbacv1.GroupName, Name: own.user}
	if own.user == "" {
		subject = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind}
		subject.Namespace, subject.Name, _ = strings.Cut(cmp.Or(own.account, "default/ssa-preflight"), "/")
		if subject.Namespace == "" || subject.Name == "" {
			return errors.New("--service-account must be NAMESPACE/NAME")
		}
	}
	if own.broad && own.mode == "live" {
		return errors.New("--broad only reads, so it is for --cluster mirror; leave one of them out")
	}
	rights := a.rightsToCheck
	if f.isForAudit() || f.purpose == "owners" {
		rights = a.rightsToSweep
	}
	request, err := rights(ctx, f, paths, own)
	if err != nil {
		return err
	}
	request.Subject, request.AllSecrets, request.Deploy = subject, own.allSecrets, cmp.Or(own.name, request.Deploy)
	request.DryRuns = own.mode != "mirror" && !own.broad && f.purpose != "owners"
	if !a.terminal.stdout || f.output != "" { // else it is at the top of the screen's output
		a.say("%s", strings.Join(request.Reach(), "\n"))
	}
	return a.deliver(f.output, rbac.Manifests(request))
}

func (a *app) rightsToSweep(ctx context.Context, f *flags, paths []string, own *rbacFlags) (rbac.Request, error) {
	if own.broad {
		return rbac.Request{}, errors.New("--broad is for checks, and these roles cover every kind already; " +
			"leave it out, and pass --cluster mirror for one that only reads")
	}
	j, _, err := a.auditJob(f, paths)
	if err != nil {
		return rbac.Request{}, err
	}
	ctx, done := a.limited(ctx, f)
	request, sawCluster, err := rbac.RightsToSweep(ctx, &j.Search, f.scope(), f.purpose == "owners")
	done()
	if err != nil {
		return request, err
	} else if !sawCluster {
		a.warn("There is no kubeconfig, so the roles have only the built-in kinds. " +
			"Run this against the cluster to cover its custom resources.")
	}
	request.Deploy = fmt.Sprint(*request.Sweep)
	return request, nil
}

func (a *app) rightsToCheck(ctx context.Context, f *flags, paths []string, own *rbacFlags) (rbac.Request, error) {
	j, err := a.oneCluster(f, paths)
	if err != nil {
		return rbac.Request{}, err
	}
	ctx, done := a.limited(ctx, f)
	request, guessed, unrendered, err := rbac.Rights(ctx, &j.Search)
	done()
	if err != nil {
		return rbac.Request{}, err
	}
	if len(request.Absent) > 0 {
		a.warn("No Role for %s, which does not exist yet. A check works without one; "+
			"run this again once it is deployed.", phrase.List(request.Absent))
	}
	a.warnOfUnrendered(unrendered)
	if len(guessed) > 0 {
		a.warn("Guessed the resource name of %s, whose CRD was not found. Compare it with `kubectl api-resources`.",
			phrase.List(guessed))
	}
	request.Broad, request.Deploy = own.broad, deployOf(j, request)
	return request, nil
}

// deployOf is the same for two runs on one deploy, whatever it renders today. Of a pipe, nothing else is known.
func deployOf(j *job.Job, request rbac.Request) string {
	folder, _ := os.Getwd() // without it, the paths are enough
	return fmt.Sprint(filepath.Base(folder), j.Listing, seq.Map(j.Roots, func(root discover.Root) any {
		if slices.Contains(root.Paths, model.Stdin) {
			return request.Checked
		}
		paths := seq.Map(root.Paths, filepath.Clean)
		return []any{root.Name, paths, root.Release, root.Namespace, root.Values, root.Units}
	}))
}
