package model

import (
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// FlagValues say which values come from the command line, and not from the repository.
type FlagValues struct {
	// ForCharts is set by --values and each kind of --set. Variables are the names in --substitute.
	ForCharts bool
	Variables []string
}

// UsedIn reports whether a text has one of the variables.
func (f FlagValues) UsedIn(text string) bool {
	return slices.ContainsFunc(f.Variables, func(name string) bool { return strings.Contains(text, "${"+name) })
}

// Feed reports whether the values may go into the objects of a unit that paths give.
func (f FlagValues) Feed(spec Spec) bool {
	if spec.Chart != nil {
		return f.ForCharts || len(f.Variables) > 0
	}
	return len(f.Variables) > 0 && slices.ContainsFunc(spec.Objects, func(object Object) bool {
		return object.Manifest != nil && f.UsedIn(fields.JSON(object.Manifest.Object))
	})
}
