package setup

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// commands are the deploys that the repository's own pipelines and scripts spell out.
type commands struct {
	// upgrades are whole targets. applies have only paths and settings.
	upgrades, applies []target
	// unread are the files with an upgrade whose chart is not known.
	unread []string
}

var (
	deployLine = regexp.MustCompile(`(?m)^[^#\n]*?\b(helm +upgrade|helm +repo +add|kubectl +apply)\b([^\n|;&>]*)`)
	word       = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
	quoted     = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// script is commands, and the folder that they run in.
type script struct{ text, folder string }

// scriptsIn takes a workflow apart, since a step may fold its lines or have a folder of its own.
func scriptsIn(name, text string) []script {
	type inFolder struct {
		Run    string `json:"run"`
		Folder string `json:"working-directory"`
	}
	var workflow struct {
		Jobs map[string]struct {
			Defaults struct{ Run inFolder }
			Steps    []inFolder
		}
	}
	_, err := render.ReadValues(name, text)
	if err != nil || yaml.Unmarshal([]byte(text), &workflow) != nil || len(workflow.Jobs) == 0 {
		return []script{{text: text}}
	}
	return seq.Flat(slices.Sorted(maps.Keys(workflow.Jobs)), func(job string) []script {
		return seq.Map(workflow.Jobs[job].Steps, func(step inFolder) script {
			return script{step.Run, cmp.Or(step.Folder, workflow.Jobs[job].Defaults.Run.Folder)}
		})
	})
}

func commandsIn(repository *render.Repository) (found commands) {
	for _, name := range seq.Where(repository.Under("."), func(name string) bool {
		return render.IsPipeline(name) && !repository.IsSample(strings.TrimPrefix(name, "."), ".")
	}) {
		text, _ := repository.Text(name) // one that cannot be read has no command
		reader := pipeline{repository: repository, file: name, repositories: map[string]string{}}
		for _, each := range scriptsIn(name, text) {
			reader.folder = each.folder
			for _, match := range deployLine.FindAllStringSubmatch(render.Masked(each.text), -1) {
				words := seq.Map(word.FindAllString(match[2], -1), unquote)
				switch {
				case strings.HasPrefix(match[1], "kubectl"):
					found.applies = append(found.applies, reader.apply(words))
				case strings.HasSuffix(match[1], "upgrade"):
					upgrades := reader.upgrades(words)
					found.upgrades = append(found.upgrades, upgrades...)
					if len(upgrades) == 0 {
						found.unread = append(found.unread, name)
					}
				case len(words) >= 2:
					reader.repositories[words[0]] = words[1]
				}
			}
		}
	}
	found.upgrades = seq.Unique(found.upgrades, func(each target) string {
		return fmt.Sprint(each.paths, each.settings)
	})
	return found
}

func unquote(text string) string { return quoted.ReplaceAllString(text, "$1$2") }

// pipeline reads the commands of one file.
type pipeline struct {
	repository   *render.Repository
	file, folder string
	repositories map[string]string
}

func isLiteral(text string) bool { return !strings.Contains(text, "$") }

// keys are those of the config file, by the flags that they stand for.
type keys struct{ texts, lists, switches map[string]string }

var (
	helmKeys = keys{
		texts: map[string]string{
			"namespace":   "namespace",
			"repo":        "repo",
			"version":     "chartVersion",
			"server-side": "serverSide",
		},
		lists: map[string]string{
			"values":      "values",
			"set":         "set",
			"set-string":  "setString",
			"set-file":    "setFile",
			"set-json":    "setJson",
			"set-literal": "setLiteral",
		},
		switches: map[string]string{
			"create-namespace":        "createNamespace",
			"reset-values":            "resetValues",
			"reuse-values":            "reuseValues",
			"reset-then-reuse-values": "resetThenReuseValues",
			"no-hooks":                "noHooks",
			"skip-crds":               "skipCrds",
			"take-ownership":          "takeOwnership",
			"force-conflicts":         "forceConflicts",

			// These flags have no key. They are listed so that the next word is not taken for their value.
			"install": "", "force": "", "force-replace": "",
			"wait": "", "wait-for-jobs": "",
			"atomic": "", "rollback-on-failure": "", "cleanup-on-fail": "",
			"debug": "", "dry-run": "", "hide-notes": "",
			"dependency-update": "", "devel": "", "plain-http": "",
			"skip-schema-validation": "", "disable-openapi-validation": "",
		},
	}
	kubectlKeys = keys{
		texts: map[string]string{"namespace": "namespace", "field-manager": "fieldManager"},
		lists: map[string]string{"filename": "paths", "kustomize": "paths"},
		switches: map[string]string{
			"server-side": "serverSide", "force-conflicts": "forceConflicts",
			"recursive": "", "prune": "", "wait": "", "dry-run": "",
		},
	}
	shorthands = map[string]string{
		"namespace": "n",
		"values":    "f",
		"filename":  "f",
		"kustomize": "k",
		"install":   "i",
		"recursive": "R",
	}
)

// parse gives the settings in a command's flags, and its other words.
// Any flag that it does not know is taken to have a value.
func (k keys) parse(words []string) (found settings, others []string) {
	found, set := settings{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.ParseErrorsAllowlist.UnknownFlags = true
	for _, group := range []map[string]string{k.texts, k.lists, k.switches} {
		for flag, key := range group {
			set.FuncP(flag, shorthands[flag], "", func(value string) error {
				found[key] = append(found[key], value)
				return nil
			})
			if _, isSwitch := k.switches[flag]; isSwitch {
				set.Lookup(flag).NoOptDefVal = "true"
			}
		}
	}
	_ = set.Parse(words) // after an error, the remaining flags stay unknown
	delete(found, "")
	return found, set.Args()
}

// keepLiterals drops what only the pipeline knows or should know, and names the keys that lost something.
func (s settings) keepLiterals() (lost []string) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		literals := seq.Where(s[key], isLiteral)
		if key != "setFile" { // which only names a file
			literals = slices.DeleteFunc(literals, assignsCredential)
		}
		if len(literals) < len(s[key]) {
			s[key], lost = literals, append(lost, key)
		}
	}
	return lost
}

// assignedKey finds the keys in `a.b=1,c=2` and in `{"a": 1}`.
var assignedKey = regexp.MustCompile(`([\w-]+)(?:=|"\s*:)\s*([^,]*)`)

// assignsCredential is true of a --set that must be neither printed nor written to the config file.
func assignsCredential(assignment string) bool {
	return slices.ContainsFunc(assignedKey.FindAllStringSubmatch(assignment, -1), func(match []string) bool {
		return redact.IsCredential(match[1], match[2])
	})
}

// upgrades gives a target for a command, or one for each environment where a variable chooses the values file.
func (p pipeline) upgrades(words []string) []target {
	found, arguments := helmKeys.parse(words)
	if len(arguments) != 2 || !isLiteral(arguments[1]) {
		return nil
	}
	chart := path.Join(p.folder, arguments[1])
	saved, name, _ := strings.Cut(arguments[1], "/")
	switch _, isLocal := p.repository.File(path.Join(chart, "Chart.yaml")); {
	case isLocal:
	case strings.HasPrefix(arguments[1], "oci://") || found["repo"] != nil:
		chart = arguments[1]
	case p.repositories[saved] != "":
		chart, found["repo"] = name, []string{p.repositories[saved]}
	default:
		return nil
	}
	found["release"], found["deployer"] = arguments[:1], []string{"helm"}
	valuesFiles := seq.Flat(found["values"], func(files string) []string { return strings.Split(files, ",") })
	found["values"] = seq.Map(valuesFiles, func(file string) string { return path.Join(p.folder, file) })
	found["setFile"] = seq.Map(found["setFile"], func(each string) string {
		return strings.Replace(each, "=", "="+strings.TrimPrefix(path.Clean(p.folder)+"/", "./"), 1)
	})
	choices := []string{"$"}
	hasOneVariable := func(file string) bool { return strings.Count(file, "$") == 1 }
	if pattern := seq.First(found["values"], hasOneVariable); pattern != "" {
		before, after, _ := strings.Cut(pattern, "$")
		named := seq.Pick(p.repository.Under("."), func(file string) (string, bool) {
			choice := strings.TrimSuffix(strings.TrimPrefix(file, before), after)
			return choice, before+choice+after == file && environmentIn(choice) != "" && !strings.Contains(choice, "/")
		})
		if len(named) > 0 {
			choices = named
		}
	}
	return seq.Map(choices, func(choice string) target {
		upgrade := target{
			what:       fmt.Sprintf("the chart %s, from a command in %s", chart, p.file),
			paths:      []string{chart},
			settings:   maps.Clone(found),
			hasCommand: true,
		}
		upgrade.settings["values"] = seq.Map(found["values"], func(file string) string {
			if _, exists := p.repository.File(strings.Replace(file, "$", choice, 1)); !exists {
				return "$"
			}
			return strings.Replace(file, "$", choice, 1)
		})
		upgrade.lost = upgrade.settings.keepLiterals()
		release := upgrade.settings["release"]
		names := slices.Concat(upgrade.settings["values"], upgrade.settings["namespace"], release)
		upgrade.environment = environmentIn(names...)
		baseName := path.Base(chart)
		if len(release) > 0 {
			baseName = release[0]
		}
		upgrade.name = nameFor(baseName, upgrade.environment)
		return upgrade
	})
}

func (p pipeline) apply(words []string) (apply target) {
	apply.settings, _ = kubectlKeys.parse(words)
	literalPaths := seq.Where(apply.settings["paths"], isLiteral)
	apply.paths = seq.Map(literalPaths, func(name string) string { return path.Join(p.folder, name) })
	apply.settings["deployer"] = []string{"kubectl-client-side"}
	if slices.Contains(apply.settings["serverSide"], "true") {
		apply.settings["deployer"] = []string{"kubectl"}
	}
	delete(apply.settings, "paths")
	delete(apply.settings, "serverSide")
	apply.lost = apply.settings.keepLiterals()
	return apply
}

// describe gives a target the settings of the commands that apply its paths, where those agree.
func (c commands) describe(each *target) {
	isInTarget := func(name string) bool {
		return slices.ContainsFunc(each.paths, func(own string) bool { return strings.HasPrefix(name+"/", own+"/") })
	}
	applying := seq.Where(c.applies, func(apply target) bool { return slices.ContainsFunc(apply.paths, isInTarget) })
	each.hasCommand = len(applying) > 0
	if alike := seq.Unique(applying, func(apply target) string { return fmt.Sprint(apply.settings) }); len(alike) == 1 {
		each.settings, each.lost = alike[0].settings, alike[0].lost
	}
}
