package state

import (
	"regexp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// storedChart is the chart in a release Secret. Helm leaves the subcharts out of it.
type storedChart struct {
	Metadata, Values map[string]any
	Templates, Files []storedFile
}

type storedFile struct {
	Name string
	Data []byte
}

// secretLookup is a call of `lookup` whose kind is Secret, or is not written out.
var secretLookup = regexp.MustCompile(`\{\{[^{}]*\blookup\s+("v1"|[.$(]\S*)\s+("Secret"|[.$(])`)

func (c storedChart) looksUpSecret() bool {
	return slices.ContainsFunc(c.Templates, func(file storedFile) bool { return secretLookup.Match(file.Data) })
}

// words are those that a render of the chart can have with no secret input.
func (c storedChart) words(values map[string]any, names ...string) redact.Words {
	words := redact.PlainWords([]any{c.Metadata, c.Values, values}).Add(names...).Add("Helm")
	for _, file := range slices.Concat(c.Templates, c.Files) {
		words.Add(file.Name, string(file.Data))
	}
	return words.WithParts()
}

// spelled picks the names that are made of the chart's own words, and of the release's name and namespace.
func (c storedChart) spelled(names []string, release, namespace string) []string {
	words := redact.PlainWords([]any{c.Metadata, c.Values}).Add(release, namespace).WithParts()
	for _, file := range c.Templates {
		words.AddFound(string(file.Data), names)
	}
	return seq.Set(seq.Where(names, words.Explain))
}
