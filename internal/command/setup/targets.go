package setup

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// target is one entry under `targets` in the config file.
type target struct {
	name, what, environment string
	paths                   []string
	settings                settings
	// lost are the keys of which its pipeline fills in some value.
	lost []string
	// hasCommand is set when a pipeline deploys it, and hasNoCluster when it is not for the kubeconfig's cluster.
	hasCommand, hasNoCluster bool
}

// settings have the values of each of a target's further keys.
type settings map[string][]string

func (t target) isRelease() bool { return slices.Contains(t.settings["deployer"], "helm") }

// environments are the usual names, the safest to start with first.
var environments = []string{
	"staging", "stage", "stg", "preprod",
	"uat", "qa", "test",
	"dev", "development", "local",
	"prod", "production", "prd", "live",
}

var (
	environmentFolder = regexp.MustCompile(`(?:^|/)(?:overlays|envs|environments|clusters)/([^/]+)`)
	separators        = regexp.MustCompile(`[^a-z0-9]+`)
)

// environmentIn finds the environment that some names are for, or none.
func environmentIn(names ...string) string {
	isEnvironment := func(word string) bool { return slices.Contains(environments, word) }
	for _, name := range names {
		words := separators.Split(strings.ToLower(name), -1)
		if found := seq.First(words, isEnvironment); found != "" {
			return found
		}
		if match := environmentFolder.FindStringSubmatch(name); match != nil && !strings.Contains(match[1], ".") {
			return match[1]
		}
	}
	return ""
}

func bySafety(a, b string) int {
	rank := func(environment string) int {
		return slices.Index(append(slices.Clone(environments), environment), environment)
	}
	return rank(a) - rank(b)
}

func (p *Proposal) findTargets(repository *render.Repository, names []string) {
	commands := commandsIn(repository)
	charts, overlays := chartsIn(repository, names, commands), overlaysIn(repository, names)
	applied := append(overlays, manifestsIn(repository, names)...)
	for index := range applied {
		commands.describe(&applied[index])
	}
	isRemote := func(each target) bool { return !repository.IsFolder(each.paths[0]) || each.settings["repo"] != nil }
	all := slices.Concat(charts, seq.Where(commands.upgrades, isRemote), applied)
	if len(commands.unread) > 0 {
		p.Doubts = append(p.Doubts, fmt.Sprintf(
			"The chart of a helm upgrade in %s is not known. See that a target has it.",
			phrase.List(seq.Set(commands.unread)),
		))
	}
	p.copies, all = splitCopies(repository, all)
	if len(p.copies) > 0 {
		p.Doubts = append(p.Doubts, fmt.Sprintf(
			"Passed over %s. No pipeline deploys them, and they run the images that the environments run.",
			phrase.List(seq.Flat(p.copies, func(each target) []string { return each.paths })),
		))
	}
	named := seq.Set(seq.Map(all, func(each target) string { return each.environment }))
	named = slices.DeleteFunc(named, func(name string) bool { return name == "" })
	slices.SortStableFunc(named, bySafety)
	taken := map[string]int{}
	for _, each := range all {
		taken[each.name]++
		if taken[each.name] > 1 {
			each.name = fmt.Sprint(each.name, "-", taken[each.name])
		}
		p.Found = seq.Unique(append(p.Found, each.what), strings.Clone)
		each.hasNoCluster = each.environment != "" && each.environment != named[0]
		p.targets = append(p.targets, each)
		if !each.hasNoCluster {
			p.doubt(each)
		}
	}
	if len(named) > 1 {
		p.Doubts = append(p.Doubts, fmt.Sprintf(
			"The cluster that you connect is taken to be %s. If it is not, move `cluster: none` to that target. "+
				"The targets for %s stay without one, until you give each an alias under `cluster`.",
			named[0], phrase.List(named[1:]),
		))
	}
}

// doubt says what would make the target's first check wrong.
func (p *Proposal) doubt(each target) {
	if len(each.lost) > 0 {
		p.Doubts = append(p.Doubts, fmt.Sprintf(
			"The deploy of %s has more under %s, which only its pipeline knows. "+
				"Add that to the target, or as flags to the workflow's command.",
			each.name, phrase.List(each.lost),
		))
	}
	if each.isRelease() && each.settings["release"] == nil && len(each.lost) == 0 {
		p.Doubts = append(p.Doubts, fmt.Sprintf(
			"Give the target %s the release, the namespace and the values of your helm upgrade.", each.name,
		))
	}
}

func nameFor(parts ...string) string {
	text := strings.ToLower(strings.Join(parts, " "))
	words := seq.Unique(separators.Split(text, -1), func(word string) string { return word })
	return cmp.Or(strings.Join(slices.DeleteFunc(words, func(word string) bool {
		return slices.Contains([]string{"", "overlays", "envs", "environments"}, word)
	}), "-"), "default")
}

// chartsIn gives a target for each command that deploys a chart.
// A chart with no command gets a target for each environment that it has values for.
func chartsIn(repository *render.Repository, names []string, commands commands) (targets []target) {
	folders := seq.Pick(names, func(name string) (string, bool) {
		return path.Dir(name), path.Base(name) == "Chart.yaml" && repository.ChartAround(name) == ""
	})
	charts, parts := map[string]*render.ChartFiles{}, map[string]bool{}
	for _, folder := range folders {
		charts[folder], _ = repository.ChartAt(folder)
		if charts[folder] != nil {
			for _, dependency := range charts[folder].Dependencies {
				address := cmp.Or(dependency, &helmchart.Dependency{}).Repository
				if location, isLocal := strings.CutPrefix(address, "file://"); isLocal {
					parts[path.Join(folder, location)] = true
				}
			}
		}
	}
	for _, folder := range folders {
		deployed := seq.Where(commands.upgrades, func(each target) bool {
			return each.paths[0] == folder && each.settings["repo"] == nil
		})
		targets = append(targets, deployed...)
		isLibrary := charts[folder] != nil && charts[folder].Type == "library"
		if len(deployed) > 0 || parts[folder] || isLibrary {
			continue
		}
		name := cmp.Or(cmp.Or(charts[folder], &render.ChartFiles{}).Name, path.Base(folder))
		files := seq.Where(names, func(file string) bool {
			inChart, isInside := strings.CutPrefix(file, strings.TrimPrefix(folder+"/", "./"))
			return isInside && valuesFile.MatchString(inChart) && environmentIn(inChart) != ""
		})
		for _, file := range files {
			environment := environmentIn(strings.TrimPrefix(file, folder+"/"))
			targets = append(targets, target{
				name:        nameFor(name, environment),
				what:        fmt.Sprintf("the chart %s, with %s", folder, file),
				environment: environment,
				paths:       []string{folder},
				settings:    settings{"deployer": {"helm"}, "values": {file}},
			})
		}
		if len(files) == 0 {
			targets = append(targets, target{
				name:     nameFor(name),
				what:     "the chart " + folder,
				paths:    []string{folder},
				settings: settings{"deployer": {"helm"}},
			})
		}
	}
	return targets
}

var valuesFile = regexp.MustCompile(`^(values[-._/][^/]+|[^/]+[-._]values|(envs|environments)/.+)\.ya?ml$`)

// overlaysIn gives the kustomizations that no other includes.
func overlaysIn(repository *render.Repository, names []string) []target {
	outermost := repository.Outermost()
	return seq.Pick(names, func(name string) (target, bool) {
		if !render.IsKustomization(name) || !slices.Contains(outermost(name), name) {
			return target{}, false
		}
		text, _ := repository.Text(name)
		folder := path.Dir(name)
		overlay := target{
			name:        nameFor(folder),
			what:        "the kustomization " + folder,
			environment: environmentIn(folder),
			paths:       []string{folder},
		}
		return overlay, !isComponent.MatchString(text)
	})
}

var isComponent = regexp.MustCompile(`(?m)^kind: *["']?Component`)

// manifestsIn gives a target for each environment's plain manifests, with the fewest paths that hold nothing else.
func manifestsIn(repository *render.Repository, names []string) []target {
	isRendered := func(name string) bool { return render.IsKustomization(name) || path.Base(name) == "Chart.yaml" }
	rendered := seq.Map(seq.Where(names, isRendered), path.Dir)
	outermost := repository.Outermost()
	files := seq.Where(names, func(name string) bool {
		isInside := slices.ContainsFunc(rendered, func(folder string) bool {
			return folder == "." || strings.HasPrefix(name, folder+"/")
		})
		if isInside || !repository.HoldsManifest(name) || outermost(name)[0] != name {
			return false
		}
		text, _ := repository.Text(name)
		return !repository.IsForeign(text)
	})
	environmentOf := func(file string) string { return environmentIn(path.Dir(file)) }
	return seq.Map(seq.Group(files, environmentOf), func(alike []string) target {
		environment := environmentOf(alike[0])
		belongsElsewhere := func(name string) bool {
			return isRendered(name) || (!repository.MayHoldRoot(name) && !render.IsHidden(name)) ||
				(environmentOf(name) != environment && repository.HoldsManifest(name))
		}
		paths := seq.Set(seq.Map(alike, func(widest string) string {
			for folder := path.Dir(widest); folder != "."; folder = path.Dir(folder) {
				if slices.ContainsFunc(repository.Under(folder), belongsElsewhere) {
					break
				}
				widest = folder
			}
			return widest
		}))
		return target{
			name:        cmp.Or(environment, "manifests"),
			what:        fmt.Sprintf("%s in %s", phrase.Count(len(alike), "manifest file"), phrase.List(paths)),
			environment: environment,
			paths:       paths,
		}
	})
}
