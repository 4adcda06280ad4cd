package setup

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

var (
	// generateCommand takes the rest of the line, which shows whether anything works on the output.
	generateCommand = regexp.MustCompile(`(?s)generate:.{0,400}?\b(kustomize\W+build|helm\W+template)\b([^\n]*)`)
	furtherCommand  = regexp.MustCompile(`[|;>]|&&`)
	valuesFlag      = regexp.MustCompile(`(?:-f|--values)[= ]+["']?([\w./${}-]+)`)
)

// ProposePlugin offers a declaration for one of Argo CD's plugins, if the repository shows that the plugin only runs
// Kustomize or Helm. The team must take it out of its comment, since only they know what runs in their cluster.
func (p *Proposal) ProposePlugin(repository *render.Repository, name string) {
	for _, file := range repository.Under(".") {
		if !strings.HasSuffix(file, ".yaml") && !strings.HasSuffix(file, ".yml") {
			continue
		}
		text, _ := repository.Text(file)
		_, after, _ := strings.Cut(text, name)
		match := generateCommand.FindStringSubmatch(after)
		if name == "" || match == nil || furtherCommand.MatchString(match[2]) {
			continue
		}
		p.plugins = append(p.plugins, fmt.Sprintf("{name: %s, %s}", escape.YAML(name), optionsOf(match[1], match[2])))
		p.Doubts = append(p.Doubts, fmt.Sprintf("By %s, the plugin %s only runs %s. If so, take `plugins` out of its "+
			"comment in the config file. Until then, a change to its Applications is Incomplete.",
			file, name, strings.Join(words.FindAllString(match[1], -1), " ")))
		return
	}
	p.Doubts = append(p.Doubts, "Some Applications use the plugin "+name+", and no plugin is run. "+
		"If it only runs Kustomize or Helm, say so under `plugins` in the config file.")
}

var words = regexp.MustCompile(`\w+`)

func optionsOf(command, arguments string) string {
	var options []string
	add := func(flag, option string) {
		if strings.Contains(arguments, flag) {
			options = append(options, option+": true")
		}
	}
	if strings.HasPrefix(command, "kustomize") {
		add("--enable-helm", "enableHelm")
		add("LoadRestrictionsNone", "loadRestrictionsNone")
		return "kustomize: {" + strings.Join(options, ", ") + "}"
	}
	add("--include-crds", "includeCrds")
	add("--skip-tests", "skipTests")
	var files []string
	for _, match := range valuesFlag.FindAllStringSubmatch(arguments, -1) {
		files = append(files, "'"+match[1]+"'")
	}
	return "helm: {" + strings.Join(append(options, "values: ["+strings.Join(files, ", ")+"]"), ", ") + "}"
}
