package redact

import (
	"regexp"
	"strings"
)

// harmless is a line of YAML with no more than a key, a switch, a file's name, or a value under a key that holds no credential.
var harmless = regexp.MustCompile(`^[\s-]*(|[\w./-]+:( +(true|false|null|\{}|\[]|\|-?))?|\.\.?/[\w./-]+|[\w./-]+\.ya?ml|` +
	`(apiVersion|kind|name|namespace|path|op|interval|count|replicas|replicaCount|cpu|memory|image|tag|version): +["']?[\w./:@+-]+["']?)\s*$`)

// IsHarmless reports whether lines may be repeated from a file that can hold a credential which the guard does not know, as a chart's values can.
func IsHarmless(text string) bool {
	for line := range strings.Lines(text) {
		if !harmless.MatchString(line) {
			return false
		}
	}
	return true
}
