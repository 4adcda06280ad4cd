package owners

import (
	"cmp"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// contender is a party to a fight, with what is known of it.
type contender struct {
	*turn
	managedfields.Manager
}

func (c contender) name() string { return c.party.Manager }

func (c contender) deploys() bool {
	return c.Class == managedfields.Deployer || (c.Class == managedfields.Predecessor && c.Verb != "")
}

func (v View) fight(object *unstructured.Unstructured, d *dispute, seconds float64) api.Fight {
	sides := seq.Map(d.turns, func(each *turn) contender { return contender{each, v.identify(each.Owner)} })
	slices.SortFunc(sides, func(a, b contender) int {
		return cmp.Or(
			cmp.Compare(a.name(), b.name()),
			cmp.Compare(a.party.Subresource, b.party.Subresource),
			kube.CompareKeys(a.unit, b.unit),
		)
	})
	// Writers that wrote only once go last, since the fight is settled between the first two sides.
	slices.SortStableFunc(sides, func(a, b contender) int { return min(b.writes, 2) - min(a.writes, 2) })
	yielder, keeper, why := settle(object, d.path, sides[0], sides[1])
	field := v.sensitiveIn(object).Field(d.path).String()
	evidence := message.Evidence{
		Manager: yielder.name(), Owner: yielder.Description, Rival: describe(keeper),
		Field: field, Names: []string{field},
	}
	if yielder.unit.Name != "" && yielder.name() == keeper.name() {
		evidence.Owner = yielder.unit.String()
	}
	managers := seq.Pick(sides, func(each contender) (string, bool) { return each.name(), each.name() != "" })
	fight := api.Fight{
		Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), Field: evidence.Field,
		Managers:        seq.Set(managers),
		Writes:          d.writes(),
		WritesPerSecond: math.Round(float64(d.writes())/seconds*1000) / 1000,
		Reason:          wording.Say(why.With(evidence)),
		Steps:           wording.Steps(v.Context, waysToYield(object, d.path, yielder, why, evidence)...),
	}
	for index := range fight.Steps { // a fight has no merge to plan for
		fight.Steps[index].When = ""
	}
	for _, each := range sides {
		side := api.Side{
			Writer: v.writer(each.Owner, ""), Writes: each.writes,
			Values: each.values, ValueState: api.ValueKnown,
			Yields: each.turn == yielder.turn,
		}
		if each.hidden {
			side.Values, side.ValueState = nil, api.ValueRedacted
		}
		if each.unit.Name != "" {
			side.Unit = each.unit.String()
		}
		if each.name() == "" {
			side.Owner = describe(each)
		}
		fight.Sides = append(fight.Sides, side)
	}
	return fight
}

func describe(c contender) string {
	if c.name() == "" {
		wroteValue := slices.ContainsFunc(c.values, func(value any) bool { return value != nil })
		return wording.Say(message.Unrecorded.With(message.Evidence{Might: wroteValue}))
	} else if c.unit.Name != "" {
		return c.unit.String()
	}
	return cmp.Or(c.Description, escape.Code(c.name()))
}

// settle picks the side that should yield, by the first rule that tells the two apart.
func settle(
	object *unstructured.Unstructured, path fields.Path, a, b contender,
) (yielder, keeper contender, why message.Code) {
	entries := managedfields.EntriesOf(object)
	controls := func(c contender) bool {
		hasController := metav1.GetControllerOfNoCopy(object) != nil
		return hasController && entries.Find(c.Owner).Touches(fields.Named("metadata", "ownerReferences"))
	}
	scales := func(c contender) bool {
		mayBeScaler := c.party.Subresource == "scale" || c.name() == ""
		return path.Equals(fields.Replicas) && c.Class == managedfields.Unknown && mayBeScaler
	}
	for _, rule := range []struct {
		keeps func(contender) bool
		why   message.Code
	}{
		{func(c contender) bool { return fields.Covered(path, c.Fields...) }, message.YieldToPurpose},
		{func(c contender) bool { return c.Class != managedfields.Person }, message.ScriptYields},
		{scales, message.YieldToScaler},
		{controls, message.YieldToController},
		{func(c contender) bool { return c.name() == "" }, message.YieldToRemover},
		{func(c contender) bool { return !c.deploys() }, message.DeployerYields},
	} {
		if rule.keeps(a) && !rule.keeps(b) {
			return b, a, rule.why
		} else if rule.keeps(b) && !rule.keeps(a) {
			return a, b, rule.why
		}
	}
	more, fewer := a, b
	if b.fields > a.fields {
		more, fewer = b, a
	}
	if a.deploys() && b.deploys() {
		return fewer, more, message.TwoDeployers
	}
	return more, fewer, message.BroaderYields
}

func waysToYield(
	object *unstructured.Unstructured, path fields.Path, yielder contender, why message.Code, evidence message.Evidence,
) []message.Remedy {
	own := deployer.Object{
		Object: model.Object{Manifest: object},
		Unit:   &model.Unit{},
		Key:    kube.KeyOf(object),
		Live:   object,
	}
	omission := message.StopApplying.With(evidence)
	switch {
	case why == message.TwoDeployers:
		return []message.Remedy{message.DeployOnce.With(evidence)}
	case yielder.Class == managedfields.Person:
		return []message.Remedy{message.StopScript.With(evidence)}
	case !yielder.deploys() && yielder.party.Operation != managedfields.Apply:
		return []message.Remedy{message.Reconfigure.With(evidence)}
	}
	settings := known.WritingAs(yielder.Owner).Cede(own, []fields.Path{path})
	alternatives := seq.Map(settings, func(setting message.Remedy) message.Remedy {
		setting.Alternative, setting.Evidence.Unseen = true, false
		return setting
	})
	return append([]message.Remedy{omission}, alternatives...)
}
