// Package setup looks at a repository, and proposes a config file and a workflow for it.
// It runs nothing, and needs no cluster.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Proposal is how to check a repository.
type Proposal struct {
	// Found says what is there, and Doubts what only the team can settle.
	Found, Doubts []string
	// Flags are what a command needs on top of the config file.
	Flags string

	// Program is helmfile or atmos, if one must resolve the deploy.
	Program string
	// HasSubmodules is set where paths are read from the disk, and so need the submodules there.
	HasSubmodules bool
	// Repository is OWNER/NAME.
	Repository string

	follows bool
	// copies are the targets that look like samples.
	targets, copies []target
	// plugins are the declarations that the config file offers.
	plugins []string
}

var ownerAndName = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)

// Propose prefers a tool that knows the whole deploy to the files that it deploys.
func Propose(ctx context.Context, repository *render.Repository) (p Proposal, err error) {
	_, name, _ := strings.Cut(fetch.HostAndPath(append(slices.Clone(repository.Remotes), "")[0]), "/")
	p.Repository = cmp.Or(ownerAndName.FindString(name), "OWNER/REPOSITORY")
	roots := known.RootFinder.Roots(repository, ".")
	declarations := known.DeclarationFinder.FindDeclarations(ctx, repository)
	forEnvironments, loose := seq.Split(declarations, func(each deployer.Standalone) bool {
		return each.Origin == deployer.ForEnvironment
	})
	if len(roots) > 0 {
		p.Found = append(p.Found, "a Flux repository, deployed from "+phrase.List(roots))
	}
	if len(roots) > 1 {
		p.Doubts = append(p.Doubts, "Each of those folders is checked with no cluster, until you connect one. "+
			"That cluster then says which folder is its own.")
	}
	chartOf := func(each deployer.Standalone) string { return each.Manifest.GetName() }
	for _, ofOneChart := range seq.Group(forEnvironments, chartOf) {
		names := seq.Map(ofOneChart, func(each deployer.Standalone) string { return each.Cluster })
		p.Found = append(p.Found, fmt.Sprintf("a chart of Argo CD Applications, %s, with values for %s",
			ofOneChart[0].Manifest.GetName(), phrase.List(names)))
	}
	if len(forEnvironments) > 0 {
		loose = seq.Where(loose, func(each deployer.Standalone) bool { return each.Origin == deployer.InFile })
	}
	if len(loose) > 0 {
		count := phrase.Count(len(loose), "declaration")
		example := shallowest(seq.Map(loose, func(each deployer.Standalone) string { return each.Name }))
		p.Found = append(p.Found, fmt.Sprintf("%s for Argo CD, such as in %s", count, example))
	}
	names := seq.Where(repository.Under("."), repository.MayHoldRoot)
	p.follows = len(p.Found) > 0
	if !p.follows {
		_, p.HasSubmodules = repository.File(".gitmodules")
		p.findHelmfile(repository, names)
	}
	switch {
	case len(p.Found) > 0:
	case slices.Contains(names, "atmos.yaml"):
		p.Program, p.Found, p.Flags = "atmos", []string{"an Atmos project"}, " --atmos STACK"
		p.Doubts = []string{"The workflow runs Atmos, and so whatever a pull request puts in a stack. Replace STACK."}
	default:
		p.findTargets(repository, names)
	}
	if len(p.Found) == 0 {
		return p, errors.New("found no manifest, kustomization, chart, helmfile, or Flux or Argo CD object here; " +
			"run it at the top of the repository that you deploy from")
	}
	return p, nil
}

func shallowest(names []string) string {
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return append(names, "")[0]
}

// StartFromCluster drops the targets, which were a guess, where the cluster shows what really deploys the files.
// It reports whether it has.
func (p *Proposal) StartFromCluster(roots []string) bool {
	if len(roots) == 0 || p.follows || p.Program != "" {
		return false
	}
	*p = Proposal{
		Repository: p.Repository, follows: true,
		Found:  []string{"in the cluster, " + phrase.List(roots)},
		Doubts: []string{"Only the cluster says how these files are deployed, so a fork cannot be checked."},
	}
	return true
}
