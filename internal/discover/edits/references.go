package edits

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// listedByKustomizations gives the names that any kustomization of the tree lists.
func (s *side) listedByKustomizations() map[string]bool {
	names := map[string]bool{}
	for _, kustomization := range seq.Where(s.Under("."), render.IsKustomization) {
		for _, name := range s.Mentioned(s.Tree, kustomization) {
			names[name] = true
		}
	}
	return names
}

var (
	// takesSettingsFiles finds the keys under which an Application, an ApplicationSet or a HelmRelease names files.
	takesSettingsFiles = regexp.MustCompile(`\b(values?Files|fileParameters|generators)"?:`)
	placeholder        = regexp.MustCompile(`\{\{.*?\}\}|\$\{\w+\}`)
	settingsPath       = regexp.MustCompile(`[\w$.*/-]+\.(ya?ml|json)\b`)
	// pathStart is the part of such a path that depends on where it is read from.
	pathStart = regexp.MustCompile(`^(\.{0,2}/|\$\w+/)+`)
)

// settingsPatterns gives a glob for each file of settings that a declaration or a helmfile names.
// It reads text and not objects, since a declaration may be a chart's template that no checked unit renders.
func (s *side) settingsPatterns() (patterns []string) {
	for _, name := range seq.Where(s.Under("."), IsYAML) {
		text, _ := s.Text(name) // one that cannot be read names nothing
		if !takesSettingsFiles.MatchString(text) && !strings.Contains(name, "helmfile") {
			continue
		}
		for _, named := range settingsPath.FindAllString(placeholder.ReplaceAllString(text, "*"), -1) {
			named = pathStart.ReplaceAllString(named, "")
			matchesAnyName := strings.Trim(strings.TrimSuffix(named, path.Ext(named)), "*/") == ""
			if !matchesAnyName {
				patterns = append(patterns, "**/"+named)
			}
		}
	}
	return seq.Set(patterns)
}

func (s *side) isNamedAsSettings(name string) bool {
	matches := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }
	return slices.ContainsFunc(s.patterns(), matches)
}
