package render

import (
	"regexp"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var unresolved = regexp.MustCompile(`^ENC\[.*type:(\w+)\]$|ref\+\w+://`)

// IsUnresolved is true of a value that SOPS has encrypted, or that vals looks up.
func IsUnresolved(text string) bool { return unresolved.MatchString(text) }

// StandIns puts placeholders where a deployer decrypts or looks up a value only as it deploys.
// With other, it uses a second set of placeholders, whose numbers and texts differ from those of the first.
func StandIns(node any, other bool, found *bool) any {
	switch node := node.(type) {
	case map[string]any:
		entries := map[string]any{}
		for key, child := range node {
			entries[key] = StandIns(child, other, found)
		}
		return entries
	case []any:
		return append([]any{}, seq.Map(node, func(item any) any { return StandIns(item, other, found) })...)
	case string:
		if match := unresolved.FindStringSubmatch(node); match != nil {
			*found = true
			choices := map[string][]any{"int": {1.0, 2.0}, "float": {1.0, 2.0}, "bool": {true, true}}[match[1]]
			if choices == nil {
				choices = []any{"c2VjcmV0", "aGlkZGVuISEh"}
			}
			if other {
				return choices[1]
			}
			return choices[0]
		}
	}
	return node
}
