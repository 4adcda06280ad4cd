package deploy

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// hazard is an api.Hazard whose reasons and remedies are still data.
type hazard struct {
	api.Hazard
	path     fields.Path
	reasons  []message.Reason
	remedies []remedy
}

func (h hazard) worded(o *observation) api.Hazard {
	h.Message = wording.Join(h.reasons...)
	h.Steps = stepsOf(o, h.remedies)
	return h.Hazard
}

func warn(o *observation, code api.HazardCode, path fields.Path, reason message.Reason, remedies ...remedy) hazard {
	return hazard{api.Hazard{Code: code, Field: path.String(), Line: o.text.LineOrObject(path)}, path, []message.Reason{reason}, remedies}
}

func hazardsOf(o *observation, conflicts []*conflict) []hazard {
	if o.outcome == nil {
		return recreation(o)
	}
	disputed := fieldpath.NewSet(seq.Pick(conflicts, func(c *conflict) (fields.Path, bool) { return c.path, c.open() })...).Has
	hazards := slices.Concat(replicaHazards(o, disputed(fields.Replicas)), cededFields(o, disputed))
	if o.Live == nil {
		return hazards
	}
	prunes := func(path fields.Path) hazard {
		return warn(o, api.HazardPruned, path, message.MigrationPrunes.Reason())
	}
	return slices.Concat(hazards, restarts(o), silentOverwrites(o, disputed), failedRemovals(o), fights(o, conflicts), seq.Map(pruned(o), prunes), takeovers(o), wipes(o))
}

func replicaHazards(o *observation, disputed bool) []hazard {
	if o.autoscaler == "" {
		return fallToDefault(o, disputed)
	}
	ignored, caveat := o.ignores(fields.Replicas)
	paths, count, lost := []fields.Path{fields.Replicas}, fields.At(o.Live, fields.Replicas), lostIfOmitted(o, fields.Replicas)
	evidence := message.Evidence{Autoscaler: o.autoscaler, Other: fmt.Sprint(count)}
	switch pinned := fields.At(o.Manifest, fields.Replicas) != nil; {
	case ignored:
	case pinned && !disputed && !o.cededByRule(fields.Replicas):
		pins := warn(o, api.HazardAutoscaled, fields.Replicas, message.PinsReplicas.With(evidence), waysToCede(o, paths, !lost)...)
		pins.reasons = append(pins.reasons, caveat.Reason())
		if caveat == message.RuleComesLate { // which is the remedy, and made already
			pins.remedies = nil
		}
		return []hazard{pins}
	case !pinned && lost && count != nil && !fields.Equal(count, int64(1)):
		return []hazard{warn(o, api.HazardReset, fields.Replicas, message.ResetsReplicas.With(evidence), handOver(o, paths)...)}
	}
	return nil
}

// fallToDefault catches a count that leaves the manifest, as when a chart's value is misspelled.
// A lower count that the manifest states is meant.
func fallToDefault(o *observation, disputed bool) []hazard {
	before, _ := fields.At(o.Live, fields.Replicas).(int64)
	after, isDefaulted := fields.At(o.outcome, fields.Replicas).(int64)
	isStated := fields.At(o.Manifest, fields.Replicas) != nil
	if isStated || !isDefaulted || after >= before || disputed || o.cededByRule(fields.Replicas) || o.ignored(fields.Replicas) {
		return nil
	}
	evidence := message.Evidence{Other: fmt.Sprint(before), Count: int(after)}
	remedy := told(message.Remedy{Action: message.StateReplicas})
	return []hazard{warn(o, api.HazardReset, fields.Replicas, message.FallsToDefault.With(evidence), remedy)}
}

// restarts exists because a scale to zero leaves the count without an owner, so that no conflict guards it.
func restarts(o *observation) []hazard {
	after := fields.At(o.outcome, fields.Replicas)
	if !o.stranded || len(o.Owners) == 0 || len(o.Owners.Owning(fields.Replicas)) > 0 || after == nil || o.keeps(o.outcome, fields.Replicas) || o.ignored(fields.Replicas) {
		return nil
	}
	return []hazard{warn(o, api.HazardSilentOverwrite, fields.Replicas, message.StartsAgain.With(message.Evidence{Other: fmt.Sprint(after)}))}
}

// cededFields flags what the manifest sets against a cede rule, where no conflict says so already, and what it drops too early.
func cededFields(o *observation, disputed func(fields.Path) bool) (hazards []hazard) {
	if !slices.ContainsFunc(o.Unit.Rules, func(rule api.Rule) bool { return rule.Action == api.ActionCede }) {
		return nil
	}
	set := seq.Where(applied(o).Leaves(), func(path fields.Path) bool {
		return !disputed(path) && o.cededByRule(path) && fields.Has(o.Manifest.Object, path) && !o.ignored(path)
	})
	cede := func(paths ...fields.Path) []remedy {
		return waysToCede(o, paths, !slices.ContainsFunc(paths, func(path fields.Path) bool { return lostIfOmitted(o, path) }))
	}
	for index, path := range set {
		remedies := coveredBy(set[0])
		if len(set) <= maxRepeats {
			remedies = cede(path)
		} else if index == 0 {
			remedies = cede(set...)
		}
		rule, _ := o.Unit.Rule(api.ActionCede, o.Key, path)
		hazards = append(hazards, warn(o, api.HazardCeded, path, message.SetsCededField.With(message.Evidence{Rule: rule}), remedies...))
	}
	for _, path := range dropped(o) {
		// A removed list item is meant to go, with whatever was ceded in it.
		itemGoes := fields.MissingItem(o.body, path) != nil
		warned := path.Equals(fields.Replicas) && o.autoscaler != ""
		if o.cededByRule(path) && !itemGoes && !warned && !fields.Equal(fields.At(o.Live, path), fields.At(o.outcome, path)) {
			hazards = append(hazards, warn(o, api.HazardReset, path, message.ResetsCeded.Reason(), handOver(o, []fields.Path{path})...))
		}
	}
	return hazards
}

// twinOwners finds who else holds a Secret's key under the other of data and stringData.
func twinOwners(o *observation, path fields.Path) managedfields.Entries {
	twin := map[string]string{"data": "stringData", "stringData": "data"}[fields.Name(path, 0)]
	if !o.redactor.secret || twin == "" || len(path) != 2 {
		return nil
	}
	return o.others.Owning(fields.Named(twin, fields.Name(path, 1)))
}

// silentOverwrites exists because the server compares owners before it folds stringData into data.
func silentOverwrites(o *observation, disputed func(fields.Path) bool) (hazards []hazard) {
	if !o.redactor.secret {
		return nil
	}
	reason := message.ReplacesKey
	if o.redactor.placeholders {
		reason = message.MayReplaceKey
	}
	for _, section := range []string{"data", "stringData"} {
		keys, _ := o.body[section].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			path := fields.Named(section, key)
			if owners := twinOwners(o, path); len(owners) > 0 && !disputed(path) && !o.keeps(o.outcome, path) {
				hazards = append(hazards, warn(o, api.HazardSilentOverwrite, path, reason.With(message.Evidence{Names: owners.Managers()})))
			}
		}
	}
	return hazards
}

func fights(o *observation, conflicts []*conflict) []hazard {
	alwaysForces := o.change.tool.Describe().Forces || o.Unit.Apply.Force || o.treatment.ForcesBack
	fought := seq.Where(conflicts, func(c *conflict) bool {
		writesBack := c.OwnerClass == string(managedfields.Controller) || (c.manager.Reconciles && c.OwnerClass == string(managedfields.Deployer))
		return alwaysForces && c.Effect == api.EffectOverwrites && writesBack
	})
	return seq.Map(seq.Unique(fought, func(c *conflict) string { return c.Field }), func(c *conflict) hazard {
		return hazard{api.Hazard{Code: api.HazardFight, Field: c.Field, Line: c.Line}, c.path, []message.Reason{message.Fight.With(evidenceOn(o, c))}, nil}
	})
}
