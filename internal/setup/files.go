package setup

import (
	"fmt"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// The workflow's place, and the secret that it reads.
const (
	WorkflowPath = ".github/workflows/ssa-preflight.yml"
	Secret       = "STAGING_KUBECONFIG"
)

// Config is the config file.
func (p Proposal) Config() string {
	text := "version: 1\n# `reset` also fails a change that sets an autoscaled workload back to one replica.\nfailOn: [blocks, overwrites, rejected, unchecked, drift, reset]\n"
	switch {
	case p.follows:
		return text + "# With no paths, every Kustomization, HelmRelease and Application is found and followed.\nfollow: true\n"
	case p.program != nil:
		return text
	}
	text += "targets:\n" + strings.Join(seq.Map(p.targets, func(each target) string { return each.lines(false) }), "")
	if len(p.later) > 0 {
		text += "  # To check one of these, take it out of its comment, and give the workflow `cluster-context: ALIAS=CONTEXT`.\n"
	}
	for _, each := range p.later {
		for line := range strings.Lines(each.lines(true)) {
			text += "  # " + strings.TrimPrefix(line, "  ")
		}
	}
	return text
}

func (t target) lines(withCluster bool) string {
	text := "  - name: " + plain.YAML(t.name) + "\n"
	add := func(key, value, hint string) {
		if value != "" {
			text += fmt.Sprintf("    %s: %s\n", key, plain.YAML(value))
		} else if hint != "" && !withCluster {
			text += fmt.Sprintf("    # %s: %s\n", key, hint)
		}
	}
	addList := func(key string, values []string) {
		if len(values) > 0 {
			text += "    " + key + ":\n" + strings.Join(seq.Map(values, func(value string) string { return "      - " + plain.YAML(value) + "\n" }), "")
		}
	}
	if withCluster {
		add("cluster", t.environment, "")
	}
	addList("paths", t.paths)
	add("deployer", t.deployer, "kubectl # or kubectl-client-side; without it, the live objects tell")
	if t.deployer == "helm" {
		add("release", t.release, "NAME # without it, the chart's name")
	}
	add("namespace", t.namespace, "NAME # without it, the kubeconfig's")
	if t.createsNamespace {
		text += "    createNamespace: true\n"
	}
	addList("values", t.values)
	addList("set", t.set)
	return text
}

// Workflow checks pull requests, and scans for drift each night. The action is OWNER/REPOSITORY@REF.
func (p Proposal) Workflow(action string) string {
	var step, input string
	if p.program != nil {
		step = fmt.Sprintf("      - run: %s\n", plain.YAML(fmt.Sprintf(`%s >"$RUNNER_TEMP/%s"`, p.program.command, p.program.file)))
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
          cluster: mirror
          kubeconfig: ${{ secrets.` + Secret + ` }}
          cache-dir: ${{ runner.temp }}/charts
` + input
}
