package setup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// The workflow's place, and the secret that it reads.
const (
	WorkflowPath = ".github/workflows/ssa-preflight.yml"
	Secret       = "STAGING_KUBECONFIG"
)

// Config is the config file.
func (p Proposal) Config() string {
	text := "version: 1\n"
	switch {
	case p.follows:
		return text + "# With no paths, every Kustomization, HelmRelease and Application is found and followed.\n"
	case p.program != nil:
		return text
	}
	text += "targets:\n" + strings.Join(seq.Map(p.targets, func(each target) string { return each.lines(false) }), "")
	if len(p.later) > 0 {
		text += "  # To check one of these, take it out of its comment, " +
			"and give the workflow `cluster-context: ALIAS=CONTEXT`.\n"
	}
	for _, each := range p.later {
		for line := range strings.Lines(each.lines(true)) {
			text += "  # " + strings.TrimPrefix(line, "  ")
		}
	}
	return text
}

// hints stand, as comments, for the keys that a target should have.
var hints = map[string]string{
	"deployer":  "kubectl # or kubectl-client-side; without it, the live objects tell",
	"release":   "NAME # without it, the chart's name",
	"namespace": "NAME # without it, the kubeconfig's",
}

func (t target) lines(withCluster bool) string {
	text := "  - name: " + escape.YAML(t.name) + "\n"
	if withCluster {
		text += "    cluster: " + escape.YAML(t.environment) + "\n"
	}
	all := settings{"paths": t.paths}
	maps.Copy(all, t.settings)
	order := append([]string{"paths", "deployer", "release", "namespace"}, slices.Sorted(maps.Keys(all))...)
	for _, key := range seq.Unique(order, strings.Clone) {
		switch values := all[key]; {
		case len(values) == 0 && hints[key] != "" && !withCluster && (key != "release" || t.isRelease()):
			text += fmt.Sprintf("    # %s: %s\n", key, hints[key])
		case len(values) == 0:
		case key == "paths" || slices.Contains(slices.Collect(maps.Values(helmKeys.lists)), key):
			text += "    " + key + ":\n"
			for _, value := range values {
				text += "      - " + escape.YAML(value) + "\n"
			}
		case slices.Contains(slices.Collect(maps.Values(helmKeys.switches)), key):
			text += fmt.Sprintf("    %s: %t\n", key, values[len(values)-1] != "false")
		default:
			text += fmt.Sprintf("    %s: %s\n", key, escape.YAML(values[len(values)-1]))
		}
	}
	return text
}

// Workflow checks pull requests, and scans for drift each night. The action is OWNER/REPOSITORY@REF.
func (p Proposal) Workflow(action string) string {
	var step, input string
	if p.program != nil {
		command := fmt.Sprintf(`%s >"$RUNNER_TEMP/%s"`, p.program.command, p.program.file)
		step = fmt.Sprintf("      - run: %s\n", escape.YAML(command))
		input = fmt.Sprintf("          %s: ${{ runner.temp }}/%s\n", p.program.input, p.program.file)
	}
	return `# Checks what each pull request would deploy, and scans the cluster for drift each night.
name: ssa-preflight
on:
  pull_request:
  merge_group:
  schedule:
    - cron: "29 2 * * *"
permissions:
  contents: read
  pull-requests: write
  issues: write
concurrency:
  group: ssa-preflight-${{ github.ref }}
  cancel-in-progress: true

jobs:
  preflight:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
` + step + `      # The nightly run saves the charts for every pull request to start from.
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/charts
          key: ssa-preflight-${{ github.run_id }}
          restore-keys: ssa-preflight-
      - uses: ` + action + `
        with:
          command: ${{ github.event_name == 'schedule' && 'drift' || 'check' }}
          kubeconfig: ${{ secrets.` + Secret + ` }}
          cache-dir: ${{ runner.temp }}/charts
` + input
}
