package render

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

var (
	pipelineFile = regexp.MustCompile(`(^|/)(\.github/workflows/[^/]+|\.gitlab-ci\.yml|\.circleci/config\.yml|` +
		`Jenkinsfile|Makefile|[jJ]ustfile|Taskfile\.ya?ml|[^/]+\.sh)$`)
	continuation = regexp.MustCompile(`\\\r?\n`)
	variable     = regexp.MustCompile(`\$\{\{.*?\}\}|\$\{.*?\}|\$\(.*?\)|\{\{.*?\}\}|\$\w+`)
	// definition is a variable with its value, as a workflow, a script or a Makefile has it.
	definition = regexp.MustCompile(`(?m)^\s*(?:export +)?([A-Z][A-Z0-9_]*)\s*(?::|[?:]?=)[ \t]*["']?([^"'\r\n]+)`)
)

// IsPipeline reports whether a file is a workflow or a script, and so may spell out a deploy.
func IsPipeline(name string) bool { return pipelineFile.MatchString(name) }

// Masked puts each command of a pipeline on one line, and makes a single $ of what only the pipeline can fill in.
func Masked(text string) string {
	return variable.ReplaceAllLiteralString(continuation.ReplaceAllString(text, " "), "$")
}

// Resolved is Masked, after filling in the variables that the text defines, and the repository's name.
func (r *Repository) Resolved(text string) string {
	values := map[string]string{}
	for _, remote := range r.Remotes {
		_, name, _ := strings.Cut(Normalized(remote), "/")
		values["github.repository"], values["GITHUB_REPOSITORY"] = name, name
		values["github.repository_owner"], values["github.event.repository.name"] = path.Dir(name), path.Base(name)
	}
	fill := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(spelled string) string {
			return cmp.Or(values[strings.TrimPrefix(strings.Trim(spelled, "${}() "), "env.")], spelled)
		})
	}
	for _, match := range definition.FindAllStringSubmatch(text, -1) {
		values[match[1]] = fill(strings.TrimSpace(match[2]))
	}
	return Masked(fill(text))
}
