package model

import (
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
)

// FlagValues say which values come from the command line, and not from the repository.
type FlagValues struct {
	// ForCharts is set by --values and each kind of --set. Variables are the names in --substitute.
	ForCharts bool
	Variables []string
	// Assignments are the arguments of each kind of --set.
	Assignments []string
}

// Mask gives a placeholder for each of the variables that is a credential from the command line.
func (f FlagValues) Mask(variables map[string]string) map[string]string {
	masked := map[string]string{}
	for _, name := range f.Variables {
		if redact.IsCredential(name, variables[name]) {
			masked[name] = redact.Placeholder(variables[name])
		}
	}
	return masked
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
