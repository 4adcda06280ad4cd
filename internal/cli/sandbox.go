package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func (a *app) sandboxCommand() *cobra.Command {
	f, kubeconfig, auditLog := &flags{}, "", ""
	command := &cobra.Command{
		Use:   "sandbox --kubeconfig FILE",
		Short: "Run the embedded control plane until interrupted",
		Long: "Run a real API server, with no nodes and no controllers, to try things on with kubectl.\n" +
			"FILE appears once it is ready, and goes with everything else when it stops.",
		Example: `  ssa-preflight sandbox --kubeconfig /tmp/sandbox.yaml &
  ssa-preflight sandbox --kubeconfig /tmp/staging.yaml --state snapshot.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if err := a.sandbox(ctx, f, kubeconfig, auditLog); ctx.Err() == nil {
				return err
			}
			return nil // an interrupt is how it ends
		},
	}
	f.addState(command)
	command.Flags().StringVar(&kubeconfig, "kubeconfig", "", "file to write the sandbox's admin kubeconfig to")
	command.Flags().StringVar(&auditLog, "audit-log", "", "file to log each request to, as JSON lines")
	return command
}

func (a *app) sandbox(ctx context.Context, f *flags, kubeconfig, auditLog string) error {
	if kubeconfig == "" {
		return errors.New("sandbox needs --kubeconfig FILE, which it will write")
	}
	// Elsewhere this flag names a file to read, so a slip could cost the user their real one.
	if existing, _ := os.ReadFile(kubeconfig); len(existing) > 0 && !cluster.IsSandboxKubeconfig(existing) {
		return fmt.Errorf("%s exists and is no sandbox's kubeconfig; give a path that does not exist yet", kubeconfig)
	}
	seeds, err := f.ReadSeeds(render.Options{Stdin: a.stdin})
	if err != nil {
		return err
	}
	options := sandbox.StartOptions{Ordinary: true, Replays: f.State != "" || len(seeds) > 0, AuditLog: auditLog}
	running, err := sandbox.Start(ctx, a.startEmbedded, options)
	if err == nil {
		err = cluster.Populate(ctx, known.All{}, running, f.State, seeds)
	}
	if err != nil {
		return err
	}
	for key, flaw := range running.Flaws {
		a.warn("%s: %s", key, wording.Join(flaw.Reason))
	}

	content, err := cluster.Kubeconfig(running.Config)
	if err == nil {
		err = a.writeFile(kubeconfig, content, 0o600)
	}
	if err != nil {
		return err
	}
	a.cleanups.add(func() { _ = os.Remove(kubeconfig) })
	a.say("The sandbox is ready: kubectl --kubeconfig %s. Interrupt to stop it.", kubeconfig)
	<-ctx.Done()
	return nil
}
