package argocd

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// A plugin is never run. One that the config file declares is rendered as the tool that it stands for.

// withPluginReplaced gives a source the settings that its declared plugin amounts to.
func (p *planner) withPluginReplaced(from located) located {
	if from.Plugin == nil || from.Helm != nil || from.Kustomize != nil || from.Directory != nil {
		return from
	}
	declared := seq.First(p.repository.Plugins, func(each model.Plugin) bool { return each.Name == from.Plugin.Name })
	switch {
	case declared.Helm != nil:
		from.Helm, from.Plugin = helmSourceOf(*declared.Helm, from.Plugin.Env), nil
	case declared.Kustomize != nil && from.Chart == "":
		from.pluginBuild, from.Plugin = declared.Kustomize, nil
	}
	return from
}

var pluginVariable = regexp.MustCompile(`\$ARGOCD_ENV_(\w+)|\$\{ARGOCD_ENV_(\w+)\}`)

// helmSourceOf fills in the Application's `env`, which Argo CD gives a plugin under the prefix ARGOCD_ENV_.
// https://argo-cd.readthedocs.io/en/release-3.2/operator-manual/config-management-plugins/
func helmSourceOf(declared model.HelmPlugin, env []pluginEnv) *helmSource {
	fill := func(text string) string {
		return pluginVariable.ReplaceAllStringFunc(text, func(variable string) string {
			name := pluginVariable.ReplaceAllString(variable, "$1$2")
			return seq.First(env, func(each pluginEnv) bool { return each.Name == name }).Value
		})
	}
	parameters := func(assignments []string, asText bool) []helmParameter {
		return seq.Map(assignments, func(assignment string) helmParameter {
			name, value, _ := strings.Cut(fill(assignment), "=")
			return helmParameter{Name: name, Value: value, ForceString: asText}
		})
	}
	return &helmSource{
		ReleaseName: fill(declared.Release),
		ValueFiles:  seq.Map(declared.Values, fill),
		Parameters:  slices.Concat(parameters(declared.Set, false), parameters(declared.SetString, true)),
		SkipCRDs:    !declared.IncludeCRDs,
		SkipTests:   declared.SkipTests,
	}
}

// asRunBy gives the settings under which a declared plugin runs Kustomize. argocd-cm's build options do not reach it.
func asRunBy(plugin model.KustomizePlugin) effective {
	var options []string
	if plugin.EnableHelm {
		options = append(options, "--enable-helm")
	}
	if plugin.LoadRestrictionsNone {
		options = append(options, "--load-restrictor LoadRestrictionsNone")
	}
	return effective{Known: true, BuildOptions: map[string]string{"": strings.Join(options, " ")}}
}
