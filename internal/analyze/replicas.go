package analyze

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// replicas finds a count that fights with an autoscaler, and one that the deploy resets.
func replicas(c *model.Change) []*finding.Finding {
	if c.After == nil || c.Recreated || c.IsIgnored(fields.Replicas) {
		return nil
	}
	isStated := fields.At(c.Manifest, fields.Replicas) != nil
	isSaidAlready := c.IsDisputed(fields.Replicas) || c.IsCededByRule(fields.Replicas)
	isPruned := slices.ContainsFunc(c.Pruned, fields.Replicas.Equals)
	live := fields.At(c.Before, fields.Replicas)
	evidence := message.Evidence{Autoscaler: c.Autoscaler, Value: c.Sensitive.Value(fields.Replicas, live)}
	switch {
	case c.Autoscaler == "" && !isStated && !isSaidAlready && !isPruned:
		return fallToDefault(c, evidence)
	case c.Autoscaler == "":
	case isStated && !isSaidAlready:
		_, caveat := c.Ignores(fields.Replicas)
		pins := message.PinsReplicas.With(evidence)
		return []*finding.Finding{hazard(c, api.HazardAutoscaled, fields.Replicas, pins, caveat.Reason())}
	case !isStated && c.IsLostIfOmitted(fields.Replicas) && live != nil && !fields.Equal(live, int64(1)):
		if c.StateIsBase && wasAutoscaled(c) { // no autoscaler runs in a sandbox, and the real one may own the count
			reason := message.MayResetReplicas.With(evidence)
			return []*finding.Finding{hazard(c, api.HazardMayReset, fields.Replicas, reason)}
		}
		return []*finding.Finding{hazard(c, api.HazardReset, fields.Replicas, message.ResetsReplicas.With(evidence))}
	}
	return nil
}

// wasAutoscaled reports whether the base has an autoscaler for the object.
func wasAutoscaled(c *model.Change) bool {
	base := cmp.Or(c.Unit.Base, &model.Unit{})
	for _, manifest := range model.Manifests(slices.Concat(base.Objects, base.Related)) {
		target := fields.Or(manifest.Object, "", "spec", "scaleTargetRef", "name")
		if target == c.Ref.Name && slices.Contains(kube.Autoscalers, kube.KeyOf(manifest).GroupKind) {
			return true
		}
	}
	return false
}

// fallToDefault catches a count that leaves the manifest, as when a chart's value is misspelled.
// A lower count that the manifest states is taken as intended, and is not reported.
func fallToDefault(c *model.Change, evidence message.Evidence) []*finding.Finding {
	before, _ := fields.At(c.Before, fields.Replicas).(int64)
	after, isDefaulted := fields.At(c.After, fields.Replicas).(int64)
	if !isDefaulted || after >= before {
		return nil
	}
	evidence.Count = int(after)
	return []*finding.Finding{hazard(c, api.HazardReset, fields.Replicas, message.FallsToDefault.With(evidence))}
}
