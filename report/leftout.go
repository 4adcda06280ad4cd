package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// leftOutClause counts, for the verdict's line, all that the verdict does not cover. It is empty if there is nothing.
func leftOutClause(result *api.Result) string {
	byCause, byKind := map[api.OmissionCause]int{}, map[string]int{}
	for _, omission := range result.LeftOut {
		byCause[omission.Cause]++
		if omission.Cause == api.OmittedNotFollowed {
			byKind[omission.Kind]++
		}
	}
	var parts counted
	if kinds := seq.Map(slices.Sorted(maps.Keys(byKind)), func(kind string) string { return plain.Count(byKind[kind], kind) }); len(kinds) > 0 {
		parts = counted{"what is deployed by " + plain.List(kinds)}
	}
	parts.add(byCause[api.OmittedUnread], "manifest file that nothing reads", "manifest files that nothing reads")
	parts.add(byCause[api.OmittedSetting], "setting of the deployer", "settings of the deployer")
	parts.add(byCause[api.OmittedLookup], "object that a chart looks up", "objects that charts look up")
	parts.add(byCause[api.OmittedManualSync], "sync that is done by hand, and not by the merge", "syncs that are done by hand, and not by the merge")
	parts.add(byCause[api.OmittedSuspended], "suspension, which holds back the deploy", "suspensions, which hold back the deploy")
	parts.add(byCause[api.OmittedNotDeployed], "unit whose files this merge does not deploy", "units whose files this merge does not deploy")
	parts.add(byCause[api.OmittedOtherCluster], "deploy to another cluster", "deploys to other clusters")
	parts.add(byCause[api.OmittedNotSelected], "unit that was not selected", "units that were not selected")
	parts.add(byCause[api.OmittedInventory], "unit's deletions, which are not known", "units' deletions, which are not known")
	unmoved, moved := withNoRecord(result)
	parts.add(unmoved, "object with no record", "objects with no record")
	parts.add(moved, "server-side object, whose next deploy only `check` can tell", "server-side objects, whose next deploy only `check` can tell")
	parts.add(byCause[api.OmittedKind], "kind or API that could not be read", "kinds or APIs that could not be read")
	parts.add(byCause[api.OmittedOtherNamespace], "release of another namespace", "releases of other namespaces")
	if byCause[api.OmittedAdmission] > 0 {
		parts = append(parts, "some of the cluster's admission rules")
	}
	if byCause[api.OmittedPartialState] > 0 {
		parts = append(parts, "whatever the state file lacks")
	}
	doubted := seq.Where(result.LeftOut, func(omission api.Omission) bool { return omission.Cause == api.OmittedDeletion })
	parts.add(len(seq.Unique(doubted, api.Omission.Title)), "deletion that could not be judged in full", "deletions that could not be judged in full")

	skipped := map[api.Cause]int{}
	// A unit that the change does not touch is no gap in the answer, and the line below the verdict counts it.
	isAsked := map[string]bool{}
	for _, target := range result.Targets {
		isAsked[target.Name] = target.Unit == nil || target.Cluster != ""
	}
	for _, object := range result.Objects {
		if asked, isKnown := isAsked[object.Target]; object.Status == api.StatusSkipped && (object.Cause != api.CauseSameAsBase || asked || !isKnown) {
			skipped[object.Cause]++
		}
	}
	// The other causes are for objects that the deploy itself passes over.
	parts.add(skipped[api.CauseExcluded], "excluded object", "excluded objects")
	parts.add(skipped[api.CauseEncrypted], "encrypted object", "encrypted objects")
	parts.add(skipped[api.CauseVolatile], "object that differs on each render", "objects that differ on each render")
	if slices.ContainsFunc(result.Objects, func(object api.ObjectResult) bool { return object.Cause != api.CauseSameAsBase }) {
		parts.add(skipped[api.CauseSameAsBase], "unchanged object", "unchanged objects")
	}
	if result.Verdict == api.VerdictPass { // they matter only as a doubt about a pass
		parts.add(byCause[api.OmittedNotManifest], "file that is no manifest", "files that are no manifests")
	}
	if len(parts) == 0 {
		return ""
	}
	return "left out: " + strings.Join(parts, ", ")
}

// unseenParts are the omissions that belong to a deploy. A note names the files that are no manifests.
func unseenParts(result *api.Result) []api.Omission {
	return seq.Where(result.LeftOut, func(omission api.Omission) bool { return omission.Cause != api.OmittedNotManifest })
}

func isChanged(omission api.Omission) bool { return omission.Changed }

// leftOut groups the omissions by their reason. What this change touches comes first.
func leftOut(result *api.Result) []group {
	omissions := append(seq.Where(unseenParts(result), isChanged), slices.DeleteFunc(unseenParts(result), isChanged)...)
	objects := seq.Map(omissions, func(o api.Omission) api.ObjectResult {
		if o.Changed {
			o.Message = "This change touches it. " + o.Message
		}
		return api.ObjectResult{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, File: o.File, Message: o.Message}
	})
	return groupBy(objects, func(object api.ObjectResult) string { return object.Message })
}

func leavesOutAChange(result *api.Result) bool {
	return slices.ContainsFunc(unseenParts(result), isChanged)
}
