package engine

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Cede is an object's proven cedes, for whoever knows the repository well enough to find the file to edit.
type Cede struct {
	api.Object
	Paths []fields.Path
	// Omittable is set when the fields can simply leave the manifest.
	Omittable bool
	// Setting is the YAML for the deployer's own object that leaves the fields alone, if it has such a setting.
	Setting string
	// LiveValues go with the Paths. They are set when the setting comes too late for this merge, so that Git must have them too.
	LiveValues []any
}

func cedeOf(o *observation, conflicts []*conflict) *Cede {
	cedes := decided(conflicts, api.DecisionCede)
	isUnfit := func(c *conflict) bool {
		return !c.Proven || (o.redactor.masked != nil && !fields.Has(o.redactor.masked.Object, c.path))
	}
	if len(cedes) == 0 || slices.ContainsFunc(cedes, isUnfit) || o.change.tool.Describe().Generates {
		return nil
	}
	found := &Cede{Object: o.Object.Object, Paths: pathsOf(cedes), Omittable: !slices.ContainsFunc(cedes, func(c *conflict) bool { return !c.omittable })}
	for _, setting := range o.settingToCede(found.Paths) {
		found.Setting = setting.Evidence.Snippet
		isShown := !slices.ContainsFunc(cedes, func(c *conflict) bool { return c.ValueState != api.ValueKnown })
		if setting.Action == message.IgnoreDifferencesEarly && !isShown {
			found.Setting = ""
		} else if setting.Action == message.IgnoreDifferencesEarly {
			found.LiveValues = seq.Map(found.Paths, func(path fields.Path) any { return fields.At(o.Live, path) })
		}
	}
	return found
}
