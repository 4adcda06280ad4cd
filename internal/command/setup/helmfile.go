package setup

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var (
	helmfileName = regexp.MustCompile(`(^|/)helmfile(\.ya?ml(\.gotmpl)?|\.d/[^/]+)$`)
	yamlName     = regexp.MustCompile(`\.ya?ml(\.gotmpl)?$`)
	// A helmfile is a template, so its keys are found with no parser.
	listsReleases    = regexp.MustCompile(`(?ms)^helmfiles:|^releases:.*^[ -]+(chart|inherit|<<):`)
	includesOthers   = regexp.MustCompile(`(?m)^helmfiles:`)
	environmentsKey  = regexp.MustCompile(`(?m)^environments:[ \t]*\r?\n((?:[ #].*\n|\r?\n)+)`)
	environmentEntry = regexp.MustCompile(`(?m)^  ([\w-]+):`)
)

func isHelmfile(repository *render.Repository, name string) bool {
	if helmfileName.MatchString(name) {
		return true
	}
	_, isBesideChart := repository.File(path.Join(path.Dir(name), "Chart.yaml"))
	if !yamlName.MatchString(name) || isBesideChart || repository.ChartAround(name) != "" {
		return false
	}
	text, _ := repository.Text(name) // one that cannot be read lists nothing
	return listsReleases.MatchString(text) && !strings.Contains("\n"+text, "\nkind:")
}

// findHelmfile puts the outermost helmfile first, and of those the one for the safest environment.
func (p *Proposal) findHelmfile(repository *render.Repository, names []string) {
	all := seq.Set(seq.Pick(names, func(name string) (string, bool) {
		if path.Base(path.Dir(name)) == "helmfile.d" {
			return path.Dir(name), true
		}
		return name, isHelmfile(repository, name)
	}))
	if len(all) == 0 {
		return
	}
	named := seq.Where(all, func(name string) bool { return strings.HasPrefix(path.Base(name), "helmfile") })
	if len(named) > 0 {
		all = named // the others are most likely its parts
	}
	slices.SortStableFunc(all, safestFirst)
	chosen := shallowest(all)
	p.Program, p.Doubts = "helmfile", []string{"The workflow runs helmfile, and so whatever a pull request puts in it."}
	if text, _ := repository.Text(chosen); includesOthers.MatchString(text) && len(all) > 1 {
		p.Doubts = append(p.Doubts, chosen+" is taken to include "+phrase.List(all[1:])+". Add a step for any other.")
		all = all[:1]
	}
	p.Found = seq.Map(all, func(name string) string { return "the helmfile " + name })
	deploys := seq.Flat(all, func(name string) []Deploy { return deploysOf(repository, name) })
	p.Flags, p.Others = deploys[0].Flags, deploys[1:]
	if len(p.Others) > 0 {
		p.Doubts = append(p.Doubts, "The cluster that you connect is taken to be that of "+deploys[0].Name+". "+
			"Each of the others has a step of its own, with no cluster.")
	}
}

// Deploy is one helmfile in one environment.
type Deploy struct{ Name, Flags string }

// deploysOf gives the safest environment first.
func deploysOf(repository *render.Repository, name string) []Deploy {
	text, _ := repository.Text(name) // a folder has none
	listed := strings.Join(environmentsKey.FindAllString(text, -1), "")
	environments := seq.Pick(environmentEntry.FindAllStringSubmatch(listed, -1), func(match []string) (string, bool) {
		return match[1], match[1] != "default"
	})
	slices.SortStableFunc(environments, safestFirst)
	flags := " --helmfile " + escape.Shell(name)
	if len(environments) == 0 {
		return []Deploy{{name, flags}}
	}
	return seq.Map(seq.Unique(environments, strings.Clone), func(environment string) Deploy {
		return Deploy{name + ":" + environment, flags + " --helmfile-environment " + environment}
	})
}

func safestFirst(a, b string) int { return bySafety(environmentIn(a), environmentIn(b)) }
