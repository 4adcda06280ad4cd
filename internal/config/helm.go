package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Helm is the arguments of a `helm upgrade`.
type Helm struct {
	Release string `yaml:"release"`
	Repo    string `yaml:"repo"`
	// ChartVersion is Helm's --version. The key "version" is taken by the config file's own version.
	ChartVersion         string   `yaml:"chartVersion"`
	Values               []string `yaml:"values"`
	Set                  []string `yaml:"set"`
	SetString            []string `yaml:"setString"`
	SetFile              []string `yaml:"setFile"`
	SetJSON              []string `yaml:"setJson"`
	SetLiteral           []string `yaml:"setLiteral"`
	ResetValues          *bool    `yaml:"resetValues"`
	ReuseValues          *bool    `yaml:"reuseValues"`
	ResetThenReuseValues *bool    `yaml:"resetThenReuseValues"`
	NoHooks              *bool    `yaml:"noHooks"`
	SkipCRDs             *bool    `yaml:"skipCrds"`
	TakeOwnership        *bool    `yaml:"takeOwnership"`
}

// helmOver lets the lists add up, as they do in Helm.
func (h Helm) helmOver(earlier Helm) Helm {
	return Helm{
		Release:      cmp.Or(h.Release, earlier.Release),
		Repo:         cmp.Or(h.Repo, earlier.Repo),
		ChartVersion: cmp.Or(h.ChartVersion, earlier.ChartVersion),

		Values:     slices.Concat(earlier.Values, h.Values),
		Set:        slices.Concat(earlier.Set, h.Set),
		SetString:  slices.Concat(earlier.SetString, h.SetString),
		SetFile:    slices.Concat(earlier.SetFile, h.SetFile),
		SetJSON:    slices.Concat(earlier.SetJSON, h.SetJSON),
		SetLiteral: slices.Concat(earlier.SetLiteral, h.SetLiteral),

		ResetValues:          cmp.Or(h.ResetValues, earlier.ResetValues),
		ReuseValues:          cmp.Or(h.ReuseValues, earlier.ReuseValues),
		ResetThenReuseValues: cmp.Or(h.ResetThenReuseValues, earlier.ResetThenReuseValues),

		NoHooks:       cmp.Or(h.NoHooks, earlier.NoHooks),
		SkipCRDs:      cmp.Or(h.SkipCRDs, earlier.SkipCRDs),
		TakeOwnership: cmp.Or(h.TakeOwnership, earlier.TakeOwnership),
	}
}

// Flags resolves the switches. As in Helm, --reset-values wins over --reuse-values, and both win over
// --reset-then-reuse-values.
func (h Helm) Flags() model.HelmFlags {
	flags := model.HelmFlags{NoHooks: IsSet(h.NoHooks), SkipCRDs: IsSet(h.SkipCRDs)}
	switch {
	case IsSet(h.ResetValues):
		flags.Reuse = model.Reset
	case IsSet(h.ReuseValues):
		flags.Reuse = model.ReuseAll
	case IsSet(h.ResetThenReuseValues):
		flags.Reuse = model.ResetThenReuse
	}
	return flags
}

// Arguments repeats the settings for a suggested command, with every key and no value: any may be a password.
func (h Helm) Arguments() (words []string) {
	const hidden = "VALUE"
	add := func(flag string, values []string, spell func(string) string) {
		for _, value := range seq.Where(values, func(value string) bool { return value != "" }) {
			words = append(words, "--"+flag, spell(value))
		}
	}
	asItIs := func(text string) string { return text }
	eachKey := func(assignments string) string { return mapValues(assignments, func(string) string { return hidden }) }
	firstKey := func(assignment string) string {
		key, _, isAssignment := strings.Cut(assignment, "=")
		if !isAssignment || strings.HasPrefix(strings.TrimSpace(key), "{") {
			key = "KEY"
		}
		return key + "=" + hidden
	}
	add("repo", []string{h.Repo}, redact.Address)
	add("version", []string{h.ChartVersion}, asItIs)
	add("values", h.Values, asItIs)
	add("set", h.Set, eachKey)
	add("set-string", h.SetString, eachKey)
	add("set-file", h.SetFile, asItIs)
	add("set-json", h.SetJSON, firstKey)
	add("set-literal", h.SetLiteral, firstKey)
	flags := h.Flags()
	if flags.Reuse != "" {
		words = append(words, "--"+string(flags.Reuse))
	}
	if flags.NoHooks {
		words = append(words, "--no-hooks")
	}
	if flags.SkipCRDs {
		words = append(words, "--skip-crds")
	}
	return words
}

// oneAssignment is a key and its value, which is a list in braces or runs to the first comma that is not escaped.
var oneAssignment = regexp.MustCompile(`(?s)((?:\\.|[^=\\])*)=(\{(?:\\.|[^}\\])*\}|(?:\\.?|[^,\\])*),?`)

func mapValues(assignments string, replace func(value string) string) string {
	matches := oneAssignment.FindAllStringSubmatch(assignments, -1)
	if matches == nil {
		return replace(assignments)
	}
	replaced := seq.Map(matches, func(match []string) string { return match[1] + "=" + replace(match[2]) })
	return strings.Join(replaced, ",")
}
