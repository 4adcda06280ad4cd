package verdict

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// holdingUp finds the objects whose older findings keep this change's own edits from being deployed.
// Helm, Flux and Argo CD fail a whole unit on one object, and Flux does not deploy a unit whose dependency fails.
// kubectl goes on with the other objects.
func holdingUp(run finding.Run) sets.Set[int] {
	targets, mustWork := targetsOf(run), sets.New[string]()
	var await func(name string)
	await = func(name string) {
		if mustWork.Has(name) {
			return
		}
		mustWork.Insert(name)
		for _, dependency := range cmp.Or(targets[name].Unit, &api.Unit{}).DependsOn {
			await(dependency)
		}
	}
	for _, object := range run.Objects {
		if !object.Untouched && object.Status != api.StatusSkipped {
			await(object.Target)
		}
	}
	for _, deletion := range run.Deletions {
		if !deletion.IsOlder && deletion.Fate == api.FateDeleted {
			await(deletion.Target)
		}
	}

	positions := sets.New[int]()
	for index, object := range run.Objects {
		stopsChange := mustWork.Has(object.Target) && !targets[object.Target].ContinuesOnError
		if stopsChange && failedBefore(run, object) {
			positions.Insert(index)
		}
	}
	return positions
}

// failedBefore is true of an untouched object on which a deploy of the base fails too.
func failedBefore(run finding.Run, object finding.Object) bool {
	wasBlocked := slices.ContainsFunc(object.Findings, func(found *finding.Finding) bool {
		return found.IsOpen() && found.Code == onBlocks && run.Older.Has(found)
	})
	return object.Untouched && (wasBlocked || (object.IsRefused() && HasOnlyOlder(run, object)))
}
