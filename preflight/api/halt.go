package api

import (
	"slices"
)

// Halt reports every object after the first failure as unchecked, as Options.HaltOnError does.
// It is for a caller that has merged several results.
func Halt(objects []ObjectResult) {
	first := slices.IndexFunc(objects, ObjectResult.Halts)
	if first < 0 {
		return
	}
	for index, later := range objects[first+1:] {
		objects[first+1+index] = ObjectResult{
			Target: later.Target, APIVersion: later.APIVersion, Kind: later.Kind, Namespace: later.Namespace, Name: later.Name,
			File: later.File, Line: later.Line, Status: StatusUnchecked, Cause: CauseHalted,
			Message: "The check stopped at the first failure. Use `--on-error continue` to check the rest.",
		}
	}
}

// Halts reports whether the object would stop a deploy, or could not be checked.
func (o ObjectResult) Halts() bool {
	blocked := slices.ContainsFunc(o.Conflicts, func(c Conflict) bool {
		return c.Effect == EffectBlocks && c.ApprovedUntil == "" && c.AcceptedBy == 0
	})
	refused := o.Status == StatusRejected || (o.Status == StatusConflict && o.Cause != "")
	unchecked := o.Status == StatusUnchecked && !o.Cause.NeedsSandbox() && !o.Examined()
	return !o.IsOld(o.Existing) && (blocked || ((refused || unchecked) && o.AcceptedBy == 0))
}
