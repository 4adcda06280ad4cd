package verdict

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// markHoldUps finds the older findings that keep this change's own edits from being deployed.
// Helm, Flux and Argo CD fail a whole unit on one object, and Flux does not deploy a unit whose dependency fails.
// kubectl goes on with the other objects.
func markHoldUps(result *api.Result) {
	targets := map[string]api.Target{}
	for _, target := range result.Targets {
		targets[target.Name] = target
	}
	mustWork := map[string]bool{}
	var await func(name string)
	await = func(name string) {
		if mustWork[name] {
			return
		}
		mustWork[name] = true
		for _, dependency := range cmp.Or(targets[name].Unit, &api.Unit{}).DependsOn {
			await(dependency)
		}
	}
	for _, object := range result.Objects {
		if !object.Untouched && object.Status != api.StatusSkipped {
			await(object.Target)
		}
	}
	for _, deletion := range result.Deletions {
		if !deletion.Existing && deletion.Fate == api.FateDeleted {
			await(deletion.Target)
		}
	}

	for index := range result.Objects {
		object := &result.Objects[index]
		stopsUnit := !targets[object.Target].ContinuesOnError
		object.HoldsUp = object.Untouched && mustWork[object.Target] && stopsUnit && FailedBefore(*object)
	}
}

// FailedBefore reports whether a deploy of the base fails on the object too.
func FailedBefore(object api.ObjectResult) bool {
	blocked := slices.ContainsFunc(object.Conflicts, func(conflict api.Conflict) bool {
		return conflict.Effect == api.EffectBlocks && conflict.Existing
	})
	refused := object.Status == api.StatusRejected || object.Cause == api.CauseForceRefused
	return blocked || (refused && object.Existing)
}
