package deployers

import (
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
)

var kixCeded = Mark{annotations, "kix.run/cede-fields"}

// kixCanCede is false inside a list item with two keys, whose comma Kix takes for a separator.
func kixCanCede(path fields.Path) bool {
	return !slices.ContainsFunc(path, func(element fieldpath.PathElement) bool { return element.Key != nil && len(*element.Key) > 1 })
}

func kixIgnores(_ Run, object Subject, field Field) (bool, string) {
	patterns := strings.Split(kixCeded.On(object.Manifest), ",")
	position := fields.Position(object.Manifest.Object, field.Path)
	covered := fields.Covered(field.Path, patterns...) || fields.Covered(position, patterns...)
	if covered && !kixCanCede(field.Path) {
		return false, "`ownership.cede` covers this field, but Kix cannot cede inside a list item that has two keys."
	}
	return covered, ""
}

func kixCede(_ Run, object Subject, paths []fields.Path) []Step {
	var entries []string
	for existing := range strings.SplitSeq(kixCeded.On(object.Manifest), ",") {
		if existing = strings.TrimSpace(existing); existing != "" {
			entries = append(entries, existing)
		}
	}
	for _, path := range paths {
		if !kixCanCede(path) {
			return nil
		}
		entries = append(entries, strings.TrimPrefix(path.String(), "."))
	}
	for i, entry := range entries {
		entries[i] = strings.ReplaceAll(strconv.Quote(entry), "${", `\${`)
	}
	return []Step{{"Set this on the resource in Kix.", "nix", "ownership.cede = [ " + strings.Join(entries, " ") + " ];"}}
}
