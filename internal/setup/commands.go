package setup

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
)

// commands are the deploys that the repository's own pipelines and scripts spell out.
type commands struct {
	// upgrades are whole targets. applies have only paths, a deployer and a namespace.
	upgrades, applies []target
}

var (
	pipelineFile = regexp.MustCompile(`(^|/)(\.github/workflows/[^/]+|\.gitlab-ci\.yml|\.circleci/config\.yml|Jenkinsfile|Makefile|[jJ]ustfile|Taskfile\.ya?ml|[^/]+\.sh)$`)
	deployLine   = regexp.MustCompile(`(?m)^[^#\n]*?\b(helm +upgrade|kubectl +apply)\b([^\n|;&>]*)`)
	continuation = regexp.MustCompile(`\\\r?\n`)
	expression   = regexp.MustCompile(`\$\{\{.*?\}\}|\$\(.*?\)|\{\{.*?\}\}`)
)

func commandsIn(repository *source.Repository) (found commands) {
	for _, name := range seq.Where(repository.Under("."), pipelineFile.MatchString) {
		text, _ := repository.Text(name) // one that cannot be read has no command
		for _, match := range deployLine.FindAllStringSubmatch(expression.ReplaceAllLiteralString(continuation.ReplaceAllString(text, " "), "$"), -1) {
			words := seq.Map(strings.Fields(match[2]), strings.NewReplacer(`"`, "", "'", "").Replace)
			if !strings.HasPrefix(match[1], "helm") {
				found.applies = append(found.applies, readApply(words))
			} else if upgrade, isKnown := readUpgrade(repository, name, words); isKnown {
				found.upgrades = append(found.upgrades, upgrade)
			}
		}
	}
	found.upgrades = seq.Unique(found.upgrades, func(each target) string { return fmt.Sprint(each.paths, each.release, each.namespace, each.values) })
	return found
}

// literal is empty for a word that only the pipeline can fill in.
func literal(word string) string {
	if strings.Contains(word, "$") {
		return ""
	}
	return word
}

func literals(words []string) []string {
	return seq.Where(words, func(word string) bool { return literal(word) != "" })
}

// flagsWith knows the switches, so that it can take every other flag to have a value.
func flagsWith(switches ...string) *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.ParseErrorsAllowlist.UnknownFlags = true
	for _, name := range switches {
		set.Bool(name, false, "")
	}
	return set
}

func readUpgrade(repository *source.Repository, file string, words []string) (upgrade target, isKnown bool) {
	set := flagsWith("wait", "wait-for-jobs", "atomic", "rollback-on-failure", "cleanup-on-fail", "debug", "force", "force-conflicts", "dependency-update", "reuse-values", "reset-values")
	set.BoolP("install", "i", false, "")
	set.BoolVar(&upgrade.createsNamespace, "create-namespace", false, "")
	set.StringVarP(&upgrade.namespace, "namespace", "n", "", "")
	set.StringSliceVarP(&upgrade.values, "values", "f", nil, "")
	set.StringArrayVar(&upgrade.set, "set", nil, "")
	if set.Parse(words) != nil || set.NArg() != 2 {
		return upgrade, false
	}
	folder := path.Clean(set.Arg(1))
	_, isKnown = repository.File(path.Join(folder, "Chart.yaml"))
	upgrade.values = seq.Where(seq.Map(upgrade.values, path.Clean), func(name string) bool { _, exists := repository.File(name); return exists })
	upgrade.deployer, upgrade.paths, upgrade.release, upgrade.namespace, upgrade.set = "helm", []string{folder}, literal(set.Arg(0)), literal(upgrade.namespace), literals(upgrade.set)
	upgrade.environment = environmentIn(append(slices.Clone(upgrade.values), upgrade.namespace, upgrade.release)...)
	upgrade.name, upgrade.what = nameFor(cmp.Or(upgrade.release, path.Base(folder)), upgrade.environment), fmt.Sprintf("the chart %s, as %s deploys it", folder, file)
	return upgrade, isKnown
}

func readApply(words []string) (apply target) {
	set := flagsWith("force-conflicts", "prune", "wait")
	set.BoolP("recursive", "R", false, "")
	serverSide, folder := set.Bool("server-side", false, ""), set.StringP("kustomize", "k", "", "")
	set.StringSliceVarP(&apply.paths, "filename", "f", nil, "")
	set.StringVarP(&apply.namespace, "namespace", "n", "", "")
	_ = set.Parse(words) // what it did not get to stays unknown
	apply.paths, apply.namespace = seq.Map(literals(append(apply.paths, *folder)), path.Clean), literal(apply.namespace)
	apply.deployer = map[bool]string{true: "kubectl", false: "kubectl-client-side"}[*serverSide]
	return apply
}

// describe gives a target the deployer and the namespace of the commands that apply its paths, where those agree.
func (c commands) describe(each *target) {
	applying := seq.Where(c.applies, func(apply target) bool {
		return slices.ContainsFunc(apply.paths, func(name string) bool {
			return slices.ContainsFunc(each.paths, func(own string) bool { return strings.HasPrefix(name+"/", own+"/") })
		})
	})
	if deployers := seq.Set(seq.Map(applying, func(apply target) string { return apply.deployer })); len(deployers) == 1 {
		each.deployer = deployers[0]
	}
	if namespaces := seq.Set(seq.Map(applying, func(apply target) string { return apply.namespace })); len(namespaces) == 1 {
		each.namespace = namespaces[0]
	}
}
