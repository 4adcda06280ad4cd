package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/command/snapshot"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func (a *app) snapshotCommand() *cobra.Command {
	f, scope := &flags{}, ""
	command := &cobra.Command{
		Use:   "snapshot [PATH...] --output FILE",
		Short: "Save what a check of these paths, or an audit, needs from a cluster",
		Long: "Copy, with get and list alone, what checks of these paths need, for use with --state.\n" +
			"Secret values are removed. ConfigMaps and env values are not, so treat the file as you treat them.",
		Example: "  ssa-preflight snapshot k8s/ --context staging --output staging.json\n" +
			"  ssa-preflight snapshot --for audit -A --output cluster.json",
		RunE: func(command *cobra.Command, paths []string) error {
			return a.snapshot(command.Context(), f, paths, scope)
		},
	}
	f.addSources(command)
	f.addConnections(command)
	f.addAllNamespaces(command)
	addChoice(command, &f.purpose, "for",
		"command that the snapshot is for (default check, or audit with -A)", "check", "audit")
	command.Flags().StringVarP(&f.output, "output", "o", "", "file to write the snapshot to")
	addChoice(command, &scope, "scope",
		"what to cover (default namespaces: every object of the manifests' kinds in their namespaces)",
		"namespaces", "objects")
	return command
}

func (a *app) oneCluster(f *flags, paths []string) (*job.Job, error) {
	if f.allNamespaces {
		return nil, errors.New("a check covers its manifests, and not all namespaces; " +
			"leave out -A, or pass --for audit")
	}
	j, err := a.newJob(f, paths, job.Base{})
	if err == nil && len(slices.Compact(slices.Collect(maps.Values(j.Clusters.Targets)))) > 1 {
		return nil, errors.New("the targets are on different clusters; choose those of one with --target")
	}
	return j, err
}

func (a *app) snapshot(ctx context.Context, f *flags, paths []string, scope string) error {
	if f.output == "" {
		return errors.New("snapshot needs --output FILE")
	}
	copied, unrendered, err := a.copyCluster(ctx, f, paths, state.Scope(scope))
	if err != nil {
		return err
	}
	content, err := copied.Snapshot(wording.Say)
	if err == nil {
		err = a.deliver(f.output, content)
	}
	if err != nil {
		return err
	}

	a.say("Saved %s to %s.", phrase.Count(len(copied.Objects), "object"), f.output)
	gaps := seq.Pick(copied.Covers, func(c state.Coverage) (string, bool) {
		return wording.Join(c.Problem().Reasons()...), c.Cause != ""
	})
	for _, unread := range cmp.Or(copied.Census, &state.Census{}).Unchecked {
		gaps = append(gaps, unread.Message)
	}
	for _, gap := range seq.Set(gaps) {
		a.warn("Not everything is covered. %s", gap)
	}
	// No role may list Secrets, and a check that needs them says so.
	unread := seq.Where(copied.Outlines, func(answer outline.Answer) bool {
		mayNotListReleases := answer.Of.GroupKind == outline.Release && answer.Cause == api.CauseForbidden
		return answer.Cause != "" && answer.Of.GroupKind != kube.Secret && !mayNotListReleases
	})
	if len(unread) > 0 {
		a.warn("Some deletions cannot be judged in full from it. %s", wording.Say(unread[0].Problem().Reason))
	}
	mayNotList := func(c state.Coverage) bool { return c.Cause == api.CauseForbidden && c.Name == "" }
	if state.Scope(scope) != state.Objects && !f.isForAudit() && slices.ContainsFunc(copied.Covers, mayNotList) {
		a.warn("An identity that was made for checks may not list every kind. " +
			"`--scope objects` needs no more than a check does.")
	}
	a.warnOfUnrendered(unrendered)
	a.warn("Secret values are removed, but ConfigMaps and env values remain in the file. " +
		"Share it only with those who may read them.")
	return nil
}

func (a *app) copyCluster(
	ctx context.Context, f *flags, paths []string, scope state.Scope,
) (copied *state.State, unrendered []string, err error) {
	if f.isForAudit() {
		j, settings, err := a.auditJob(f, paths)
		if err != nil {
			return nil, nil, err
		}
		ctx, done := a.limited(ctx, f)
		defer done()
		copied, err = snapshot.ForAudit(ctx, &j.Search, f.scope(), settings)
		return copied, nil, err
	}
	j, err := a.oneCluster(f, paths)
	if err != nil {
		return nil, nil, err
	}
	ctx, done := a.limited(ctx, f)
	defer done()
	return snapshot.ForCheck(ctx, &j.Search, scope)
}

func (a *app) warnOfUnrendered(units []string) {
	if len(units) > 0 {
		a.warn("Not every object of %s could be rendered, so some are not covered. `ssa-preflight check` says why.",
			phrase.List(units))
	}
}
