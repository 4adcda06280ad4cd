package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/flow"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func (a *app) unitsCommand() *cobra.Command {
	f, shares := &flags{}, 0
	command := &cobra.Command{
		Use:     "units [PATH...]",
		Short:   "Print the tree of Kustomizations, Applications and releases, with no cluster",
		Example: "  ssa-preflight units\n  ssa-preflight units clusters/staging --offline --format json --shares 8",
		RunE: func(command *cobra.Command, paths []string) error {
			return a.units(command.Context(), f, paths, shares)
		},
	}
	f.addSources(command)
	f.addTimeout(command)
	addChoice(command, &f.format, "format", "format of the list (default text)", "text", "json")
	command.Flags().StringVarP(&f.output, "output", "o", "", "write the list to this file")
	command.Flags().IntVar(&shares, "shares", 4, "most jobs in the matrix that the JSON has")
	return command
}

func (a *app) units(ctx context.Context, f *flags, paths []string, shares int) error {
	if shares < 1 || shares > maxMatrix {
		return fmt.Errorf("--shares is %d; give from 1 to %d, the most jobs that a matrix may have", shares, maxMatrix)
	}
	f.Settings.Follow = cmp.Or(f.Settings.Follow, new(true))
	f.Concurrency, f.Mode = 1, string(cluster.Embedded) // which is never started
	j, err := a.newJob(f, paths, job.Base{})
	if err != nil {
		return err
	}
	ctx, done := a.limited(ctx, f)
	targets, unselected, err := j.Units(ctx)
	done()
	if errors.Is(err, flow.ErrNothingRenders) {
		a.say("%s", treeOf(targets))
	}
	if err != nil {
		return err
	}
	selection := model.Selection(f.Settings.Units)
	if len(selection) == 0 { // a share's --unit replaces the config file's
		selection = seq.Map(unselected, func(name string) string { return "!" + name })
	}
	jobs := matrixOf(targets, selection, shares)
	if a.inAction {
		if err := a.workflow.SetOutput("matrix", fields.JSON(jobs)); err != nil {
			return err
		}
	}
	if f.format == "json" || (f.format == "" && filepath.Ext(f.output) == ".json") {
		content, _ := json.MarshalIndent(struct { // it is only strings and numbers
			SchemaVersion int          `json:"schemaVersion"`
			Targets       []api.Target `json:"targets"`
			Matrix        matrix       `json:"matrix"`
		}{api.SchemaVersion, targets, jobs}, "", "  ")
		return a.deliver(f.output, append(content, '\n'))
	}
	return a.deliver(f.output, []byte(escape.Log(treeOf(targets))))
}

const maxMatrix = 256

// matrix is a strategy.matrix for GitHub. A job's Unit has one value of --unit a line, as the action takes them.
type matrix struct {
	Include []matrixJob `json:"include"`
}

type matrixJob struct {
	Share int    `json:"share"`
	Unit  string `json:"unit"`
}

func matrixOf(targets []api.Target, selected model.Selection, shares int) (jobs matrix) {
	names := seq.Map(targets, func(target api.Target) string { return target.Name })
	for index, share := range selected.Split(names, shares) {
		jobs.Include = append(jobs.Include, matrixJob{index + 1, strings.Join(share, "\n")})
	}
	return jobs
}

// treeOf puts each unit below the one that declares it. A unit whose parent is not listed stands at the top.
func treeOf(targets []api.Target) string {
	listed, children := map[string]bool{}, map[string][]api.Target{}
	for _, target := range targets {
		parent := cmp.Or(target.Unit, &api.Unit{}).Parent
		if listed[target.Name] = true; !listed[parent] {
			parent = ""
		}
		children[parent] = append(children[parent], target)
	}
	var text strings.Builder
	var write func(parent, indent string)
	write = func(parent, indent string) {
		for _, target := range children[parent] {
			line, declared := indent+target.Name, cmp.Or(target.Unit, &api.Unit{})
			if declared.File != "" {
				line += "  " + strings.TrimSuffix(fmt.Sprintf("%s:%d", declared.File, declared.Line), ":0")
			}
			if declared.Cluster != "" {
				line += "  (to the cluster " + declared.Cluster + ")"
			}
			if declared.Suspended {
				line += "  (suspended)"
			}
			text.WriteString(escape.Line(line) + "\n")
			for _, note := range target.Notes {
				text.WriteString(indent + "  ! " + escape.Line(note) + "\n")
			}
			write(target.Name, indent+"  ")
		}
	}
	write("", "")
	return text.String()
}
