// Package setup looks at a repository, and proposes a config file and a workflow for it.
// It runs nothing, and needs no cluster.
package setup

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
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

	follows bool
	// targets are on the cluster of the kubeconfig, and later on others.
	targets, later []target
	// program resolves the deploy in a step of its own.
	program *program
}

// program is a tool whose output the action reads.
type program struct{ command, input, file string }

var helmfileName = regexp.MustCompile(`(^|/)helmfile(\.ya?ml(\.gotmpl)?|\.d/[^/]+)$`)

// Propose prefers a tool that knows the whole deploy to the files that it deploys.
func Propose(ctx context.Context, repository *render.Repository) (p Proposal, err error) {
	roots := slices.DeleteFunc(known.RootFinder.Roots(repository, "."), isAside)
	declarations := known.DeclarationFinder.FindDeclarations(ctx, repository)
	loose := seq.Where(declarations, func(each deployer.Standalone) bool { return !isAside(each.Name) })
	if len(roots) > 0 {
		p.Found = append(p.Found, "a Flux repository, deployed from "+phrase.List(roots))
	}
	if len(roots) > 1 {
		p.Doubts = append(p.Doubts, "The cluster's own flux-system picks one of those folders. "+
			"To check the others too, map each with cluster-context.")
	}
	if len(loose) > 0 {
		count := phrase.Count(len(loose), "declaration")
		example := shallowest(seq.Map(loose, func(each deployer.Standalone) string { return each.Name }))
		p.Found = append(p.Found, fmt.Sprintf("%s for Argo CD, such as in %s", count, example))
	}
	names := slices.DeleteFunc(slices.Clone(repository.Under(".")), isAside)
	helmfile, others := helmfilesIn(names)
	p.follows = len(p.Found) > 0
	switch {
	case p.follows:
	case helmfile != "":
		p.Found, p.Flags = []string{"the helmfile " + helmfile}, " --helmfile "+escape.Shell(helmfile)
		p.program = &program{
			command: "helmfile --file " + escape.Shell(helmfile) + " build --embed-values",
			input:   "helmfile-output",
			file:    "helmfile.yaml",
		}
		p.Doubts = []string{"The workflow runs helmfile, and so whatever a pull request puts in the helmfile. " +
			"Add a step that installs it, and your --environment."}
		if len(others) > 0 {
			doubt := "Each of " + phrase.List(others) + " needs a job of its own, unless that helmfile includes it."
			p.Doubts = append(p.Doubts, doubt)
		}
	case slices.Contains(names, "atmos.yaml"):
		p.Found, p.Flags = []string{"an Atmos project"}, " --atmos STACK"
		p.program = &program{"atmos describe stacks --stack STACK --format json", "atmos-output", "stack.json"}
		p.Doubts = []string{"The workflow runs Atmos, and so whatever a pull request puts in a stack. " +
			"Add a step that installs it, and replace STACK."}
	default:
		p.findTargets(repository)
	}
	if len(p.Found) == 0 {
		return p, errors.New("found no manifest, kustomization, chart, helmfile, or Flux or Argo CD object here; " +
			"run it at the top of the repository that you deploy from")
	}
	return p, nil
}

// helmfilesIn picks the outermost one, and of those the one for the safest environment.
func helmfilesIn(names []string) (chosen string, others []string) {
	all := seq.Set(seq.Map(seq.Where(names, helmfileName.MatchString), func(name string) string {
		if path.Base(path.Dir(name)) == "helmfile.d" {
			return path.Dir(name)
		}
		return name
	}))
	slices.SortStableFunc(all, func(a, b string) int { return bySafety(environmentIn(a), environmentIn(b)) })
	chosen = shallowest(all)
	return chosen, slices.DeleteFunc(all, func(name string) bool { return name == chosen })
}

func shallowest(names []string) string {
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return append(names, "")[0]
}

var aside = regexp.MustCompile(`(^|/)(testdata|tests|e2e|fixtures|examples?|samples?|docs?|vendor|hack|` +
	`\.(github|gitlab|git|terraform|cache))(/|$)`)

// isAside is true of the places that hold what nobody deploys.
func isAside(name string) bool { return aside.MatchString(name) }
