package setup

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Config is the config file.
func (p Proposal) Config() string {
	text := "version: 1\n"
	if p.follows {
		text += "# With no paths, every Kustomization, HelmRelease and Application is found and followed.\n"
	}
	if len(p.plugins) > 0 {
		text += commented("", "plugins:\n  - "+strings.Join(p.plugins, "\n  - ")+"\n")
	}
	if len(p.targets) > 0 {
		text += "targets:\n" + strings.Join(seq.Map(p.targets, target.lines), "")
	}
	if len(p.copies) == 0 {
		return text
	}
	text += "  # These look like samples. To check one, take it out of its comment, and delete its rule.\n"
	text += commented("  ", strings.Join(seq.Map(p.copies, target.lines), "")) + "rules:\n"
	for _, name := range seq.Flat(p.copies, func(each target) []string { return each.paths }) {
		if path.Ext(name) != ".yaml" && path.Ext(name) != ".yml" {
			name += "/**"
		}
		text += "  - action: accept\n    code: unread\n    path: " + escape.YAML(name) + "\n"
		text += "    reason: A sample that this repository does not deploy\n"
	}
	return text
}

func commented(indent, text string) (comment string) {
	for line := range strings.Lines(text) {
		comment += indent + "# " + strings.TrimPrefix(line, indent)
	}
	return comment
}

// hints stand, as comments, for the keys that a target should have.
var hints = map[string]string{
	"deployer":  "kubectl # or kubectl-client-side; without it, the live objects tell",
	"release":   "NAME # without it, the chart's name",
	"namespace": "NAME # without it, the kubeconfig's",
}

func (t target) lines() string {
	text := "  - name: " + escape.YAML(t.name) + "\n"
	if t.hasNoCluster {
		text += "    cluster: " + config.NoCluster + " # checked against the base branch alone\n"
	}
	all := settings{"paths": t.paths}
	maps.Copy(all, t.settings)
	order := append([]string{"paths", "deployer", "release", "namespace"}, slices.Sorted(maps.Keys(all))...)
	for _, key := range seq.Unique(order, strings.Clone) {
		switch values := all[key]; {
		case len(values) == 0 && hints[key] != "" && !t.hasNoCluster && (key != "release" || t.isRelease()):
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
