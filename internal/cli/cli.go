// Package cli is the commands, their flags, and the action, which is the same commands with flags taken from inputs.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/github"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Exit codes.
const (
	exitPass       = 0
	exitFindings   = 1
	exitIncomplete = 2
)

// gracePeriod is how long a command gets to stop by itself. A runner kills it soon after.
const gracePeriod = 4 * time.Second

// gcPercent keeps `mirror` under 1 GB at 10,000 objects, which Go's default of 100 would not.
// No memory limit is set, since a run whose live heap passes the limit collects without pause:
// https://go.dev/doc/gc-guide#Memory_limit
const gcPercent = 70

// version is set by the release build. Otherwise it is the module's.
var version string

type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// terminal says which of the two streams a person is watching.
	terminal struct{ stdout, stderr bool }
	workflow *github.Workflow
	progress progress
	// guard is passed by every result, and by every line of the log.
	guard redact.Guard
	// inAction is set inside the action's container.
	inAction bool
	// overrides are kubectl's further flags. They are nil unless this is its plugin.
	overrides *clientcmd.ConfigOverrides

	startEmbedded sandbox.Starter
	cleanups      cleanups
	kindClusters  []string
	// ended gets the command's outcome, or the reason to abandon it.
	ended    chan error
	exitCode int
}

// Main runs the program and returns its exit code.
func Main(arguments []string, startEmbedded sandbox.Starter) int {
	// Libraries log values, Helm's among them, and nothing that they say is for our reader.
	klog.SetLogger(logr.Discard())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	log.SetOutput(io.Discard)
	render.IsolateRenderers()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	a := &app{
		stdin: os.Stdin, stdout: os.Stdout, stderr: guardedLog{os.Stderr},
		workflow: github.NewWorkflow(os.Getenv, os.Stderr), ended: make(chan error),
	}
	a.terminal.stdout, a.terminal.stderr = isTerminal(os.Stdout), isTerminal(os.Stderr)
	a.progress.enabled, a.progress.redraw.Interval = a.terminal.stderr, 100*time.Millisecond
	a.startEmbedded = a.tracked(startEmbedded)
	defer a.cleanups.run()
	// The post step's entry point can only be a path, so a link to the binary selects it.
	if filepath.Base(arguments[0]) == postEntrypoint {
		arguments = []string{arguments[0], "action", "--post"}
	}

	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed pipe must be an error, so that clean-up runs
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	defer a.abandonAfter(ctx)()
	root := a.rootCommand()
	root.SetArgs(a.asPlugin(root, arguments[0], arguments[1:]))
	go func() { a.ended <- root.ExecuteContext(ctx) }()

	err := <-a.ended
	if err == nil {
		return a.exitCode
	}
	if a.inAction {
		a.workflow.Fail(a.guard.Text(wording.Explain(err)))
	} else {
		a.say("error: %s", wording.Explain(err))
	}
	return exitIncomplete
}

var errAbandoned = errors.New("stopped by a signal or --timeout while reading input or rendering; " +
	"check that whatever feeds `-` ends")

// abandon ends the program while its command is still running.
func (a *app) abandon(cause error) {
	if a.inAction {
		_ = a.workflow.SetOutput("verdict", string(api.VerdictIncomplete)) // the cause is the error to report
	}
	a.ended <- cause
}

// abandonAfter ends the program soon after ctx, even if it is stuck in something that takes no context.
func (a *app) abandonAfter(ctx context.Context) (cancel func()) {
	released := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(gracePeriod):
			a.abandon(errAbandoned)
		case <-released:
		}
	})
	return func() { stop(); close(released) }
}

func (a *app) rootCommand() *cobra.Command {
	// Cobra would otherwise adopt the API server's global flags.
	pflag.CommandLine = pflag.NewFlagSet("", pflag.ContinueOnError)
	if build, known := debug.ReadBuildInfo(); known {
		version = cmp.Or(version, build.Main.Version)
	}
	root := &cobra.Command{
		Use:   "ssa-preflight",
		Short: "Find server-side apply conflicts before the deploy does",
		Long: "ssa-preflight dry-runs Kubernetes manifests on a real API server and says whose fields the deploy\n" +
			"would collide with, and whether to cede or force each. It never writes to your cluster.\n\n" +
			"Exit codes: 0 the gate passes, 1 it fails on a finding, 2 the check could not run or finish.",
		Example: "  ssa-preflight init\n" +
			"  ssa-preflight check k8s/ --deployer kubectl\n" +
			"  ssa-preflight drift k8s/ --cluster mirror",
		Version:       cmp.Or(version, "(devel)"),
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if advice := helmsOwn[strings.TrimPrefix(err.Error(), "unknown flag: --")]; advice != "" {
			return fmt.Errorf("%w; %s", err, advice)
		}
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	root.AddCommand(
		a.initCommand(), a.checkCommand(), a.driftCommand(), a.auditCommand(), a.ownersCommand(), a.unitsCommand(),
		a.renderCommand(), a.reportCommand(), a.snapshotCommand(), a.fixCommand(), a.rbacCommand(), a.sandboxCommand(),
		a.actionCommand(),
	)
	return root
}

func (a *app) say(format string, arguments ...any) {
	for line := range strings.Lines(a.guard.Text(fmt.Sprintf(format, arguments...))) {
		_, _ = fmt.Fprintln(a.stderr, escape.Line(strings.TrimSuffix(line, "\n")))
	}
}

func (a *app) warn(format string, arguments ...any) {
	if os.Getenv("GITHUB_ACTIONS") == "true" || a.inAction {
		a.workflow.Warn(a.guard.Text(fmt.Sprintf(format, arguments...)))
	} else {
		a.say("warning: "+format, arguments...)
	}
}
