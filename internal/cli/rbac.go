package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/rbac"
)

type rbacFlags struct{ mode, account, user string }

func (a *app) rbacCommand() *cobra.Command {
	f, own := &flags{}, &rbacFlags{}
	command := &cobra.Command{
		Use:   "rbac [PATH...]",
		Short: "Print the least rights that a check of these paths needs",
		Long:  "Print the roles for --cluster mirror, which only read, or for --cluster live,\nwith the admission policy that confines the identity to dry runs.",
		Example: `  ssa-preflight rbac k8s/ --cluster mirror | kubectl apply -f -
  ssa-preflight rbac k8s/ --cluster live --user ci@example.com`,
		RunE: func(command *cobra.Command, paths []string) error { return a.rbac(command.Context(), f, paths, own) },
	}
	f.addSources(command)
	f.addConnection(command)
	addChoice(command, &own.mode, "cluster", "mode that the rights are for (default live)", "live", "mirror")
	command.Flags().StringVar(&own.account, "service-account", "", "grant to this NAMESPACE/NAME, and create it (default default/ssa-preflight)")
	command.Flags().StringVar(&own.user, "user", "", "grant to this user name, in place of a ServiceAccount")
	command.Flags().StringVarP(&f.output, "output", "o", "", "write the objects to this file")
	command.MarkFlagsMutuallyExclusive("service-account", "user")
	return command
}

func (a *app) rbac(ctx context.Context, f *flags, paths []string, own *rbacFlags) error {
	subject := rbacv1.Subject{Kind: rbacv1.UserKind, APIGroup: rbacv1.GroupName, Name: own.user}
	if own.user == "" {
		subject = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind}
		if subject.Namespace, subject.Name, _ = strings.Cut(cmp.Or(own.account, "default/ssa-preflight"), "/"); subject.Namespace == "" || subject.Name == "" {
			return errors.New("--service-account must be NAMESPACE/NAME")
		}
	}
	j, err := a.oneCluster(f, paths)
	if err != nil {
		return err
	}
	ctx, done := a.limited(ctx, f, j)
	request, guessed, unrendered, err := j.Rights(ctx)
	done()
	if err != nil {
		return err
	}
	if len(request.Absent) > 0 {
		a.warn("No Role for %s, which does not exist yet. A check works without one; run this again once it is deployed.", plain.List(request.Absent))
	}
	a.warnOfUnrendered(unrendered)
	if len(guessed) > 0 {
		a.warn("Guessed the resource name of %s, whose CRD was not found. Compare it with `kubectl api-resources`.", plain.List(guessed))
	}
	request.Subject, request.DryRuns = subject, own.mode != "mirror"
	return a.deliver(f.output, rbac.Manifests(request))
}
