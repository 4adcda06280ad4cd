package argocd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const settingsName = "argocd-cm"

// settings are Argo CD's own. Unless they are known, a build may use every option that it needs.
type settings struct {
	effective
	// note says where they were not found.
	note message.Reason
}

// effective are those of argocd-cm that decide what is deployed.
type effective struct {
	Known bool
	// Namespace is Argo CD's.
	Namespace string
	// BuildOptions are Kustomize's, by its version. The empty one is the default.
	BuildOptions           map[string]string
	Exclusions, Inclusions []filter
	Tracking               tracking
	IgnoreRules            []ignoreRule
	GlobalProjects         []globalProject
	// Impersonates has a sync use its project's service account, and NeedsAccount fails one that has none.
	Impersonates, NeedsAccount bool
}

func dataOf(object *unstructured.Unstructured) map[string]string {
	values, _ := fields.At(object, fields.Named("data")).(map[string]any)
	data := map[string]string{}
	for key, value := range values {
		data[key], _ = value.(string)
	}
	return data
}

// readSettings lays argocd-cm as the change renders it over the live one.
// If neither exists and the repository has exactly one argocd-cm, it reads that one.
func (p *planner) readSettings(ctx context.Context) settings {
	var unread *message.Problem
	for _, namespace := range slices.Compact([]string{p.key.Namespace, usualNamespace}) {
		key := kube.Key{GroupKind: kube.ConfigMap, Namespace: namespace, Name: settingsName}
		live := p.world.Look(ctx, key.WithVersion(""), namespace, settingsName, "")
		rendered := p.world.Rendered(key).Manifest
		if live.Problem != nil {
			unread = cmp.Or(unread, live.Problem)
		}
		if len(live.Objects) == 0 && rendered == nil {
			continue
		}
		data := dataOf(append(live.Objects, nil)[0])
		if before := p.world.Before(); before != nil && rendered != nil {
			for name := range dataOf(before.Rendered(key).Manifest) {
				delete(data, name)
			}
		}
		maps.Copy(data, dataOf(rendered))
		return settings{effective: parseSettings(namespace, data)}
	}
	if written := survey(p.repository).settings; len(written) == 1 {
		found := parseSettings(cmp.Or(written[0].Manifest.GetNamespace(), p.key.Namespace), dataOf(written[0].Manifest))
		evidence := message.Evidence{File: written[0].Source.File, Because: unread.Reasons()}
		return settings{effective: found, note: message.SettingsFromFile.With(evidence)}
	}
	return settings{
		effective: effective{Namespace: p.key.Namespace},
		note:      message.SettingsUnknown.With(message.Evidence{Because: unread.Reasons()}),
	}
}

// parseSettings passes over an entry that does not parse, which stops Argo CD itself whatever the change is.
func parseSettings(namespace string, data map[string]string) effective {
	found := effective{Known: true, Namespace: namespace, BuildOptions: map[string]string{}}
	found.Tracking = tracking{
		Method:       data["application.resourceTrackingMethod"],
		Label:        data["application.instanceLabelKey"],
		Installation: data["installationID"],
	}
	found.Impersonates = data["application.sync.impersonation.enabled"] == "true"
	found.NeedsAccount = data["application.sync.impersonation.enforced"] != "false"
	_ = yaml.Unmarshal([]byte(data["resource.exclusions"]), &found.Exclusions)
	_ = yaml.Unmarshal([]byte(data["resource.inclusions"]), &found.Inclusions)
	_ = yaml.Unmarshal([]byte(data["globalProjects"]), &found.GlobalProjects)
	var byKind map[string]struct{ IgnoreDifferences string }
	_ = yaml.Unmarshal([]byte(data["resource.customizations"]), &byKind)
	ignored := map[string]string{}
	for kind, customization := range byKind {
		ignored[kind] = customization.IgnoreDifferences
	}
	for key, value := range data {
		version, isBuildOption := strings.CutPrefix(key, "kustomize.buildOptions")
		kind, isIgnoreRule := strings.CutPrefix(key, "resource.customizations.ignoreDifferences.")
		switch {
		case isBuildOption:
			found.BuildOptions[strings.TrimPrefix(version, ".")] = value
		case isIgnoreRule && kind == "all":
			ignored["*/*"] = value
		case isIgnoreRule:
			ignored[strings.TrimPrefix(strings.Replace(kind, "_", "/", 1), "/")] = value
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(ignored)) {
		var rule ignoreRule
		if yaml.Unmarshal([]byte(ignored[kind]), &rule) == nil && ignored[kind] != "" {
			slash := strings.LastIndex(kind, "/")
			rule.Group, rule.Kind = kind[:max(slash, 0)], kind[slash+1:]
			found.IgnoreRules = append(found.IgnoreRules, rule)
		}
	}
	return found
}

// filter is an entry of resource.exclusions or resource.inclusions. An empty list stands for all.
type filter struct {
	APIGroups []string `json:"apiGroups"`
	Kinds     []string `json:"kinds"`
	Clusters  []string `json:"clusters"`
}

var alwaysExcluded = []filter{
	{APIGroups: []string{"events.k8s.io", "metrics.k8s.io"}},
	{APIGroups: []string{""}, Kinds: []string{"Event"}},
	{APIGroups: []string{"coordination.k8s.io"}, Kinds: []string{"Lease"}},
}

// matches has a `*` that crosses slashes, and alternatives in braces.
func matches(pattern, text string) bool {
	compiled, err := glob.Compile(pattern)
	return err == nil && compiled.Match(text)
}

func anyMatches(patterns []string, text string) bool {
	matchesText := func(pattern string) bool { return matches(pattern, text) }
	return len(patterns) == 0 || slices.ContainsFunc(patterns, matchesText)
}

// excludes reports whether Argo CD leaves a kind alone on the cluster at the address.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/util/settings/resources_filter.go
func (e effective) excludes(kind schema.GroupKind, server string) bool {
	forCluster := func(each filter) bool { return anyMatches(each.Clusters, server) }
	fits := func(each filter) bool {
		hasKind := len(each.Kinds) == 0 || slices.Contains(each.Kinds, "*") || slices.Contains(each.Kinds, kind.Kind)
		return hasKind && forCluster(each) && anyMatches(each.APIGroups, kind.Group)
	}
	included := seq.Where(e.Inclusions, forCluster)
	isExcluded := slices.ContainsFunc(slices.Concat(alwaysExcluded, e.Exclusions), fits)
	return isExcluded || (len(included) > 0 && !slices.ContainsFunc(included, fits))
}

// buildSettings reads the options of a version of Kustomize, and says whether plugins may run.
func (e effective) buildSettings(
	version string, inflater render.Inflater,
) (build render.BuildSettings, runsPlugins bool) {
	options := cmp.Or(e.BuildOptions[version], e.BuildOptions[""])
	has := func(option string) bool {
		return !e.Known || (strings.Contains(options, option) && !strings.Contains(options, option+"=false"))
	}
	build.Restricted = !has("LoadRestrictionsNone")
	if has("--enable-helm") {
		build.Inflater = inflater
	}
	build.Command = strings.TrimSpace("kustomize build " + options)
	return build, has("--enable-alpha-plugins")
}
