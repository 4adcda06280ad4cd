package analyze

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// cededFields finds what the manifest sets against a cede rule, where no conflict says so already,
// and the ceded fields that it drops before anyone else owns them.
func cededFields(c *model.Change) (found []*finding.Finding) {
	hasCedeRule := slices.ContainsFunc(c.Unit.Rules, func(rule api.Rule) bool { return rule.Action == api.ActionCede })
	if c.After == nil || c.Recreated || !hasCedeRule {
		return nil
	}
	// An object can have thousands of conflicts, so they are not searched anew for each field.
	disputed := fieldpath.NewSet(seq.Pick(c.Conflicts, func(each model.Conflict) (fields.Path, bool) {
		return each.Path, each.IsOpen()
	})...)
	for _, path := range c.Stated() {
		rule, number := c.Unit.Rule(api.ActionCede, c.Key(), path)
		if number > 0 && fields.Has(c.Manifest.Object, path) && !disputed.Has(path) && !c.IsIgnored(path) {
			reason := message.SetsCededField.With(message.Evidence{Rule: rule})
			found = append(found, hazard(c, api.HazardCeded, path, reason))
		}
	}
	for _, path := range c.Dropped() {
		// A removed list item is meant to go, with whatever was ceded in it. The rule on replicas has its own finding.
		isMeant := fields.MissingItem(c.Sent, path) != nil || c.IsAutoscaled(path)
		if c.IsCededByRule(path) && !isMeant && !fields.Equal(fields.At(c.Before, path), fields.At(c.After, path)) {
			found = append(found, hazard(c, api.HazardReset, path, message.ResetsCeded.Reason()))
		}
	}
	return found
}
