package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// findHazards looks for harm that raises no conflict.
func (i *inspection) findHazards() {
	i.findReplicaHazards()
	i.findCededFields()
	if i.live == nil {
		return
	}
	i.findSilentOverwrites()
	i.findFailedRemovals()
	i.findFights()
	for _, path := range i.pruned() {
		i.warn(HazardPruned, path, nil, "The last client-side apply set this field and the manifest lacks it. kubectl's first server-side apply deletes it, which no dry run shows. Add it back if it should stay.")
	}
}

func (i *inspection) warn(code HazardCode, path fields.Path, steps []Step, format string, arguments ...any) {
	i.result.Hazards = append(i.result.Hazards, Hazard{
		Code: code, Field: path.String(), Line: i.source.LineOrObject(path), Message: fmt.Sprintf(format, arguments...), Steps: steps,
	})
}

func (i *inspection) disputed(path fields.Path) bool {
	return slices.ContainsFunc(i.open(), func(d *dispute) bool { return d.path.Equals(path) })
}

func (i *inspection) cededByRule(path fields.Path) bool {
	number, _ := i.findRule(ActionCede, i.ref.Key(), path)
	return number > 0
}

func (i *inspection) findReplicaHazards() {
	autoscaler := i.autoscaler()
	if autoscaler == "" {
		return
	}
	if ignored, _ := i.ignored(fields.Replicas); ignored {
		return
	}
	paths := []fields.Path{fields.Replicas}
	count, lost := fields.At(i.live, fields.Replicas), i.lostIfOmitted(fields.Replicas)
	switch pinned := fields.Has(i.Manifest.Object, fields.Replicas); {
	case pinned && !i.disputed(fields.Replicas) && !i.cededByRule(fields.Replicas):
		_, caveat := i.ignored(fields.Replicas)
		i.warn(HazardAutoscaled, fields.Replicas, i.cedeSteps(paths, !lost),
			"The manifest pins the replica count, which %s decides. Nothing conflicts today, but it will once the autoscaler has scaled.%s", autoscaler, spaced(caveat))
	case !pinned && lost && count != nil && !fields.Equal(count, int64(1)):
		i.warn(HazardReset, fields.Replicas, i.handOver(paths),
			"The manifest drops the replica count before %s holds it, so this deploy takes the workload from %v to 1.", autoscaler, count)
	}
}

func spaced(text string) string {
	if text == "" {
		return ""
	}
	return " " + text
}

// findCededFields flags what the manifest sets against a cede rule, where no conflict says so already.
func (i *inspection) findCededFields() {
	if !slices.ContainsFunc(i.options.Rules, func(rule Rule) bool { return rule.Action == ActionCede }) {
		return
	}
	var paths []fields.Path
	for _, path := range fields.Paths(ownership.EntriesOf(i.outcome).Applied(i.run.FieldManager).Fields().Leaves()) {
		if i.cededByRule(path) && fields.Has(i.Manifest.Object, path) && !i.disputed(path) {
			if ignored, _ := i.ignored(path); !ignored {
				paths = append(paths, path)
			}
		}
	}
	for _, path := range paths {
		_, rule := i.findRule(ActionCede, i.ref.Key(), path)
		i.warn(HazardCeded, path, i.cedeSteps([]fields.Path{path}, !i.lostIfOmitted(path)), "The manifest sets a field that a rule in the config file cedes: %s", because(rule))
	}
	for _, path := range fields.Outermost(i.dropped()) {
		// A removed list item is meant to go, with whatever was ceded in it.
		itemGoes := fields.MissingItem(i.body, path) != nil
		warned := path.Equals(fields.Replicas) && i.autoscaler() != ""
		if i.cededByRule(path) && !itemGoes && !warned && !fields.Equal(fields.At(i.live, path), fields.At(i.outcome, path)) {
			i.warn(HazardReset, path, i.handOver([]fields.Path{path}), "The manifest drops a ceded field before anyone else owns it, so this deploy resets its value.")
		}
	}
}

// foreignSecretOwners finds who else holds a Secret's key under the other of data and stringData.
func (i *inspection) foreignSecretOwners(path fields.Path) ownership.Entries {
	other := map[string]string{"data": "stringData", "stringData": "data"}[fields.Name(path, 0)]
	if !i.isSecret() || other == "" || len(path) != 2 {
		return nil
	}
	return i.others().Owning(fields.Named(other, fields.Name(path, 1)))
}

// findSilentOverwrites exists because the server compares owners before it folds stringData into data.
func (i *inspection) findSilentOverwrites() {
	if !i.isSecret() {
		return
	}
	for _, section := range []string{"data", "stringData"} {
		keys, _ := i.body[section].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			path, stored := fields.Named(section, key), fields.Named("data", key)
			owners := i.foreignSecretOwners(path)
			if len(owners) == 0 || i.disputed(path) || fields.Equal(fields.At(i.live, stored), fields.At(i.outcome, stored)) {
				continue
			}
			verb := "replaces"
			if i.valuesUnknown() {
				verb = "may replace (the live value is unknown)"
			}
			i.warn(HazardSilentOverwrite, path, nil,
				"This %s the value that %s wrote, with no conflict: the server does not compare `stringData` with `data`. Remove the key if the live value should stay.", verb, names(owners))
		}
	}
}

func names(owners ownership.Entries) string {
	var quoted []string
	for _, manager := range owners.Managers() {
		quoted = append(quoted, plain.Code(manager))
	}
	return plain.List(quoted)
}

// dropped lists what we applied last time and no longer do.
func (i *inspection) dropped() []fields.Path {
	before, after := i.owners.Applied(i.run.FieldManager), ownership.EntriesOf(i.outcome).Applied(i.run.FieldManager)
	if before == nil || before.SameFields(after) || before.APIVersion != i.ref.APIVersion() || !i.treatment.ServerSide {
		return nil
	}
	return slices.DeleteFunc(fields.Paths(before.Fields().Difference(after.Fields())), func(path fields.Path) bool {
		return fields.Has(i.body, path) || fields.Has(i.Manifest.Object, path)
	})
}

// findFailedRemovals finds removals that do less than the author expects, or more.
func (i *inspection) findFailedRemovals() {
	for _, path := range fields.Outermost(i.dropped()) {
		touching := i.others().Where(func(owner *ownership.Entry) bool { return owner.Touches(path) })
		stored := i.storedPath(path)
		switch stays := fields.Has(i.outcome.Object, stored); {
		case stays && !stored.Equals(path) && !fields.Has(i.body, stored):
			i.warn(HazardLingers, path, nil, "The manifest drops this key, but the server keeps it under `data`. Delete it from the Secret by hand.")
		case stays && len(touching) > 0 && !isEmpty(i.outcome.Object, path) && !i.isCeded(path, touching) && i.heldValue(path):
			i.warn(HazardLingers, path, nil, "The manifest drops this field, but it stays because %s also owns it. If it should go, remove it there too.", names(touching))
		case !stays && len(touching) > 0 && fields.Name(path, -1) == "":
			i.warn(HazardCollateral, path, nil, "Removing this list item also deletes what %s set in it. Make sure that is no longer needed.", names(touching))
		}
	}
}

// heldValue is false for an empty map that we applied, whose content was always someone else's.
func (i *inspection) heldValue(path fields.Path) bool {
	_, isMap := fields.At(i.live, path).(map[string]any)
	if !isMap || fields.Name(path, -1) == "" {
		return true
	}
	beneath := func(owner *ownership.Entry) bool {
		return slices.ContainsFunc(fields.Paths(owner.Fields()), func(p fields.Path) bool { return len(p) > len(path) && fields.HasPrefix(p, path) })
	}
	return beneath(i.owners.Applied(i.run.FieldManager)) || !slices.ContainsFunc(i.owners, beneath)
}

// isCeded reports whether the field is meant to stay with its other owners.
func (i *inspection) isCeded(path fields.Path, owners ownership.Entries) bool {
	controller, _ := i.delegation(path)
	ignored, _ := i.ignored(path)
	return controller != "" || ignored || i.cededByRule(path) || (path.Equals(fields.Replicas) && i.autoscaler() != "") ||
		slices.ContainsFunc(owners, func(owner *ownership.Entry) bool {
			return fields.Covered(path, ownership.Identify(owner.Owner, i.managers).Fields...)
		})
}

func (i *inspection) findFights() {
	if !i.run.Forces && !i.options.Apply.Force {
		return
	}
	warned := map[string]bool{}
	for _, d := range i.open() {
		writesBack := d.OwnerClass == string(ownership.Controller) || (d.manager.Reconciles && d.OwnerClass == string(ownership.Deployer))
		if d.Effect == EffectOverwrites && writesBack && !warned[d.Field] {
			warned[d.Field] = true
			i.result.Hazards = append(i.result.Hazards, Hazard{Code: HazardFight, Field: d.Field, Line: d.Line, Message: fmt.Sprintf(
				"%s always forces and %s writes back, so the field will flip between them: about 2/P writes a second when both reconcile every P seconds. One side must give it up.",
				sentence(i.run.Title), cmp.Or(d.Owner, plain.Code(d.Manager)))})
		}
	}
}
