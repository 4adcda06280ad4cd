package edits

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// A shared file may be sound for the environment that is checked, and break another.
// The functions in this file find those other environments.

// OverlaysOn gives the outermost kustomizations that include one of the edits, at any depth.
func (c *Change) OverlaysOn(edits []Edit) []model.File {
	includes := map[string]bool{}
	for _, edit := range edits {
		includes[edit.Name] = true
	}
	var visit func(name string) bool
	visit = func(name string) bool {
		if answer, known := includes[name]; known {
			return answer
		}
		includes[name] = false // in case a kustomization includes itself
		if render.IsKustomization(name) {
			includes[name] = slices.ContainsFunc(c.head.Mentioned(c.head.Tree, name), visit)
		} else if kustomization := c.head.KustomizationIn(name); kustomization != "" {
			includes[name] = visit(kustomization)
		}
		return includes[name]
	}
	return c.filesAmong(c.head.Under("."), func(name string) bool {
		isOutermost := render.IsKustomization(name) && !c.head.listed()[path.Dir(name)]
		return isOutermost && visit(name) && !c.head.isComponent(name)
	})
}

func (s *side) isComponent(kustomization string) bool {
	text, _ := s.Text(kustomization) // a build reports it
	return strings.Contains(text, "kind: Component")
}

// IsInChart reports whether the edit is of a file that every release of some chart may read.
func (c *Change) IsInChart(edit Edit) bool {
	return c.head.chartAround(edit.Name) != "" && c.RoleOf(edit) == Source
}

// ValuesInChart gives the files of values that the edit's chart has beside its defaults.
func (c *Change) ValuesInChart(edit Edit) []model.File {
	chart := c.head.chartAround(edit.Name)
	return c.filesAmong(c.head.Under(chart), func(name string) bool {
		return IsYAML(name) && c.head.chartAround(name) == chart && c.head.roleOf(name) == Settings &&
			c.head.looksLikeValues(chart, name)
	})
}

var topKey = regexp.MustCompile(`(?m)^([\w-]+):`)

// looksLikeValues is false of another tool's file in a chart: its name does not say values, and the chart, which has
// defaults, knows none of its keys.
func (s *side) looksLikeValues(chart, name string) bool {
	text := func(name string) string {
		text, _ := s.Text(name) // one that cannot be read has no keys
		return text
	}
	defaults, keys := text(path.Join(chart, "values.yaml")), topKey.FindAllStringSubmatch(text(name), -1)
	if settingsName.MatchString(strings.TrimPrefix(name, chart)) || !topKey.MatchString(defaults) || len(keys) == 0 {
		return true
	}
	dependencies := text(path.Join(chart, "Chart.yaml"))
	templates := seq.Map(s.Under(path.Join(chart, "templates")), text)
	return slices.ContainsFunc(keys, func(match []string) bool {
		key := match[1]
		isUsed := func(template string) bool { return strings.Contains(template, "Values."+key) }
		return key == "global" || strings.Contains("\n"+defaults, "\n"+key+":") ||
			strings.Contains(dependencies, key) || slices.ContainsFunc(templates, isUsed)
	})
}

// Counterparts gives the files that may be to other environments what the named one is to this one,
// as envs/prod.yaml is to envs/staging.yaml, and prod/config.json to staging/config.json.
func (c *Change) Counterparts(name string) []model.File {
	folder := path.Dir(name)
	if folder == "." || (!IsYAML(name) && path.Ext(name) != ".json") {
		return nil
	}
	return c.filesAmong(c.head.Under(path.Dir(folder)), func(other string) bool {
		isSibling := path.Dir(other) == folder && path.Ext(other) == path.Ext(name)
		isCousin := path.Base(other) == path.Base(name) && path.Dir(path.Dir(other)) == path.Dir(folder)
		return other != name && (isSibling || isCousin) && c.head.roleOf(other) != Source
	})
}

func (c *Change) filesAmong(names []string, wanted func(name string) bool) []model.File {
	return seq.Pick(seq.Where(names, wanted), c.head.File)
}
