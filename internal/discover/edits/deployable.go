package edits

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// Role is what a file could be to a deployer.
type Role int

// The roles.
const (
	// DeploysNothing is a README, a workflow, source code, or another tool's settings.
	DeploysNothing Role = iota
	// Settings are values, or a helmfile: YAML that is no manifest, and that goes into some.
	Settings
	// Source is a manifest, or a part of a chart or a kustomization.
	Source
)

// RoleOf takes both sides, since an edit may leave a manifest unrecognisable.
func (c *Change) RoleOf(edit Edit) Role {
	return max(c.head.roleOf(edit.Name), c.base.roleOf(edit.Name))
}

// MayDeploy is false of a change that edits only what no unit could read, such as prose and workflows.
func (c *Change) MayDeploy() bool {
	return len(c.Submodules) > 0 || slices.ContainsFunc(c.Edits, func(edit Edit) bool {
		return !render.IsProse(edit.Name) && !strings.HasPrefix(edit.Name, ".github/")
	})
}

var settingsName = regexp.MustCompile(`(?i)(^|[/._-])(values|helmfile)([/._-]|$)`)

func (s *side) roleOf(name string) Role {
	if _, exists := s.File(name); !exists {
		return DeploysNothing
	}
	switch extension := path.Ext(name); {
	case render.IsKustomization(name), s.listed()[name], extension == ".jsonnet", extension == ".libsonnet":
		return Source
	case s.chartAround(name) != "":
		return s.roleInChart(name)
	case s.holdsObjects(name):
		return Source
	case IsYAML(name) && settingsName.MatchString(name), s.isNamedAsSettings(name):
		return Settings
	}
	return DeploysNothing
}

// IsYAML includes helmfile's templates.
func IsYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(strings.TrimSuffix(name, ".gotmpl"))))
}

func (s *side) holdsObjects(name string) bool {
	if !s.HoldsManifest(name) {
		return false
	}
	text, _ := s.Text(name) // HoldsManifest has read it
	// Other tools copy Kubernetes' apiVersion and kind. Only an object that a server could store has metadata too.
	return strings.Contains(text, "metadata") && !s.IsForeign(text)
}

// chartAround is the folder of the innermost chart that has the file, or empty.
func (s *side) chartAround(name string) string {
	for folder := path.Dir(name); ; folder = path.Dir(folder) {
		if s.isChart(folder) {
			return folder
		}
		if folder == "." {
			return ""
		}
	}
}

func (s *side) roleInChart(name string) Role {
	chart := s.chartAround(name)
	inChart := strings.TrimPrefix(name, chart+"/")
	top, _, _ := strings.Cut(inChart, "/")
	switch {
	case render.IsProse(inChart), render.IsHidden(inChart):
		return DeploysNothing
	case top == "ci", strings.HasPrefix(top, "artifacthub-"): // these are for chart-testing and for Artifact Hub
		return DeploysNothing
	case render.IsChartStructure(inChart), s.holdsObjects(name), s.isAskedFor(chart, inChart):
		return Source
	case IsYAML(name) && (!strings.Contains(inChart, "/") || settingsName.MatchString(inChart)),
		s.isNamedAsSettings(name):
		return Settings
	}
	return DeploysNothing
}

// isAskedFor reports whether a template reads files, and names the file's folder, its name or its extension.
func (s *side) isAskedFor(chart, inChart string) bool {
	top, _, _ := strings.Cut(inChart, "/")
	extension := path.Ext(inChart)
	return slices.ContainsFunc(s.Under(path.Join(chart, "templates")), func(template string) bool {
		text, _ := s.Text(template) // the render reports it
		isNamed := strings.Contains(text, `"`+top) || (extension != "" && strings.Contains(text, "*"+extension+`"`))
		return isNamed && strings.Contains(text, ".Files")
	})
}

// IsSample reports whether a file lies in a hidden folder, or among samples and tests, at or below the given folder.
func (c *Change) IsSample(name, below string) bool { return c.head.IsSample(name, below) }
