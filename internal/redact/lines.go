package redact

import (
	"regexp"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// harmless matches a line of YAML with no more than a key, a switch, a file's name, or a value under a key that
// holds no credential.
var harmless = regexp.MustCompile(`^[\s-]*(|[\w./-]+:( +(true|false|null|\{}|\[]|\|-?))?|` +
	`\.\.?/[\w./-]+|[\w./-]+\.ya?ml|` +
	`(apiVersion|kind|name|namespace|path|op|interval|count|replicas|replicaCount|cpu|memory|image|tag|version)` +
	`: +["']?[\w./:@+-]+["']?)\s*$`)

// IsHarmless reports whether lines of a file may be printed.
// A file such as a chart's values can hold a credential that the guard does not know.
func IsHarmless(text string) bool {
	for line := range strings.Lines(text) {
		if !harmless.MatchString(line) {
			return false
		}
	}
	return true
}

// Quoting says which text of the result's files may be repeated. Any line of a file that holds a Secret, or
// a document that did not parse, may have a value that is too short or too oddly spelled to be recognised.
func (g *Guard) Quoting(result *api.Result) (mayQuote func(file, text string) bool) {
	closed := map[string]bool{}
	for _, object := range result.Objects {
		closed[object.File] = closed[object.File] || object.Kind == "" || strings.EqualFold(object.Kind, "Secret")
	}
	return func(file, text string) bool { return !closed[file] && g.Text(text) == text }
}
