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
		p.Doubts = append(p.Doubts, chosen+" is taken to include "+phrase.List(all[1:])+". "+
			"Pass any other as --other-helmfile.")
		all = all[:1]
	}
	p.Found = seq.Map(all, func(name string) string { return "the helmfile " + name })
	deploys := seq.Flat(all, func(name string) []string { return deploysOf(repository, name) })
	file, environment, _ := strings.Cut(deploys[0], ":")
	if p.Flags = " --helmfile " + escape.Shell(file); environment != "" {
		p.Flags += " --helmfile-environment " + environment
	}
	for _, other := range deploys[1:] {
		p.Flags += " --other-helmfile " + escape.Shell(other)
	}
	if len(deploys) > 1 {
		p.Doubts = append(p.Doubts, "The cluster that you connect is taken to be that of "+deploys[0]+". "+
			"If it is another's, swap the two in the workflow. The others are checked with no cluster.")
	}
}

// deploysOf gives FILE, or else FILE:ENVIRONMENT for each environment, with the safest first.
func deploysOf(repository *render.Repository, name string) []string {
	text, _ := repository.Text(name) // a folder has none
	listed := strings.Join(environmentsKey.FindAllString(text, -1), "")
	environments := seq.Pick(environmentEntry.FindAllStringSubmatch(listed, -1), func(match []string) (string, bool) {
		return match[1], match[1] != "default"
	})
	slices.SortStableFunc(environments, safestFirst)
	if len(environments) == 0 {
		return []string{name}
	}
	return seq.Unique(seq.Map(environments, func(each string) string { return name + ":" + each }), strings.Clone)
}

func safestFirst(a, b string) int { return bySafety(environmentIn(a), environmentIn(b)) }
