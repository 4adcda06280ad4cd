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

// findHelmfile takes the outermost helmfile, and of those the one for the safest environment.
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
	if named := seq.Where(all, func(name string) bool { return strings.HasPrefix(path.Base(name), "helmfile") }); named != nil {
		all = named // the others are most likely its parts
	}
	slices.SortStableFunc(all, func(a, b string) int { return bySafety(environmentIn(a), environmentIn(b)) })
	chosen := shallowest(all)
	p.Program, p.Found, p.Flags = "helmfile", []string{"the helmfile " + chosen}, " --helmfile "+escape.Shell(chosen)
	p.Doubts = []string{"The workflow runs helmfile, and so whatever a pull request puts in the helmfile."}

	text, _ := repository.Text(chosen) // a folder has none
	listed := strings.Join(environmentsKey.FindAllString(text, -1), "")
	environments := seq.Map(environmentEntry.FindAllStringSubmatch(listed, -1), func(match []string) string { return match[1] })
	environments = seq.Where(environments, func(name string) bool { return name != "default" })
	slices.SortStableFunc(environments, func(a, b string) int { return bySafety(environmentIn(a), environmentIn(b)) })
	if len(environments) > 0 {
		p.Flags += " --helmfile-environment " + environments[0]
	}
	if len(environments) > 1 {
		p.Doubts = append(p.Doubts, "Only its environment "+environments[0]+" is checked. Each other needs a step of its own.")
	}
	if others := all[1:]; len(others) > 0 {
		p.Doubts = append(p.Doubts, "Each of "+phrase.List(others)+" needs a step of its own, unless that helmfile includes it.")
	}
}
