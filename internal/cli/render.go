package cli

import (
	"bytes"
	"context"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/flow"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func (a *app) renderCommand() *cobra.Command {
	f := &flags{}
	command := &cobra.Command{
		Use:   "render [PATH...]",
		Short: "Print every unit's objects as YAML, with no cluster",
		Long: "Print the objects of every unit as YAML, with Secret values and credentials hidden.\n" +
			"If a unit does not render, it says why, prints the others, and exits 2.",
		Example: "  ssa-preflight render | kubeconform -ignore-missing-schemas\n" +
			"  ssa-preflight render charts/web --values prod.yaml --output rendered.yaml",
		RunE: func(command *cobra.Command, paths []string) error { return a.render(command.Context(), f, paths) },
	}
	f.addSources(command)
	f.addTimeout(command)
	command.Flags().StringVarP(&f.output, "output", "o", "", "write the objects to this file")
	return command
}

func (a *app) render(ctx context.Context, f *flags, paths []string) error {
	f.Concurrency, f.Mode = 1, string(cluster.Embedded)
	j, err := a.newJob(f, paths, job.Base{})
	if err != nil {
		return err
	}
	ctx, done := a.limited(ctx, f)
	all, err := j.Render(ctx)
	done()
	if err != nil {
		return err
	}

	failed, objects := seq.Split(all, func(each flow.Rendered) bool { return each.Problem != nil })
	documents := make([][]byte, len(objects))
	seq.Parallel(objects, runtime.GOMAXPROCS(0), func(index int, each flow.Rendered) {
		manifest, _ := yaml.Marshal(a.guard.Tree(each.Manifest.Content())) // it was JSON before
		source := escape.Line(a.guard.Text(each.Target + ", " + each.File))
		documents[index] = fmt.Appendf(nil, "---\n# %s\n%s", source, manifest)
	})
	for _, each := range failed {
		a.say("%s: %s was not rendered: %s", each.Target, each.Title(), wording.Say(each.Problem.Reason))
		if each.Problem.IsFailure() {
			a.exitCode = exitIncomplete
		}
	}
	return a.deliver(f.output, bytes.Join(documents, nil))
}
