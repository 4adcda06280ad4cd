package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// failingOmissions say, of a list of places, why they make the verdict incomplete.
var failingOmissions = map[api.OmissionCause]string{
	api.OmittedUnread:       "%s changed, and was not checked",
	api.OmittedNotManifest:  "%s is no manifest, and stops a deploy of its whole folder",
	api.OmittedEncrypted:    "the encrypted edit of %s was not checked",
	api.OmittedNotFollowed:  "what is deployed by %s was not checked",
	api.OmittedOtherCluster: "no cluster is mapped for %s",
	api.OmittedInventory:    "what is deleted by %s is not known",
	api.OmittedDeletion:     "the deletion of %s could not be judged",
	api.OmittedAdmission:    "the cluster's admission rules for %s could not be read",
	api.OmittedLookup:       "an object that is looked up by %s could not be read",
	api.OmittedSchema:       "the values of %s could not be validated",
}

func (c *counted) addFailingOmissions(result *api.Result) {
	failing := seq.Where(result.LeftOut, func(omission api.Omission) bool { return omission.Fails })
	for _, alike := range seq.Group(failing, func(omission api.Omission) api.OmissionCause { return omission.Cause }) {
		format := cmp.Or(failingOmissions[alike[0].Cause], "a part of %s was not checked")
		places := placesOf(alike)
		if len(places) > 1 {
			format = strings.Replace(format, "changed, and was", "changed, and were", 1)
		}
		*c = append(*c, fmt.Sprintf(format, someFiles(places)))
	}
}

// placesOf names omissions by their files, where they have any.
func placesOf(omissions []api.Omission) []string {
	return seq.Unique(seq.Flat(omissions, func(omission api.Omission) []string {
		if len(omission.Edited) > 0 {
			return omission.Edited
		}
		return []string{cmp.Or(omission.File, omission.Title(), omission.Target)}
	}), strings.Clone)
}

// leftOutClause counts, for the verdict's line, the rest of what the change may touch and the verdict does not cover.
// It is empty if there is nothing.
func leftOutClause(result *api.Result) string {
	byCause, byKind := map[api.OmissionCause]int{}, map[string]int{}
	omissions := seq.Where(result.LeftOut, func(omission api.Omission) bool {
		return !omission.Untouched && !omission.Fails && omission.AcceptedBy == 0
	})
	for _, omission := range omissions {
		byCause[omission.Cause]++
		if omission.Cause == api.OmittedNotFollowed {
			byKind[omission.Kind]++
		}
	}
	var parts counted
	kinds := seq.Map(slices.Sorted(maps.Keys(byKind)), func(kind string) string {
		return phrase.Count(byKind[kind], kind)
	})
	if len(kinds) > 0 {
		parts = counted{"what is deployed by " + phrase.List(kinds)}
	}
	parts.add(byCause[api.OmittedUnread], "manifest file that nothing reads", "manifest files that nothing reads")
	parts.add(byCause[api.OmittedOtherEnvironment],
		"other environment that the edit reaches", "other environments that the edit reaches")
	parts.add(byCause[api.OmittedSchema], "chart's schema", "charts' schemas")
	settings := byCause[api.OmittedSetting] + byCause[api.OmittedAssumed]
	parts.add(settings, "setting of the deployer", "settings of the deployer")
	parts.add(byCause[api.OmittedLookup], "object that a chart looks up", "objects that charts look up")
	parts.add(byCause[api.OmittedManualSync],
		"sync that is done by hand, and not by the merge", "syncs that are done by hand, and not by the merge")
	parts.add(byCause[api.OmittedSuspended],
		"suspension, which holds back the deploy", "suspensions, which hold back the deploy")
	parts.add(byCause[api.OmittedNotDeployed],
		"unit whose files this merge does not deploy", "units whose files this merge does not deploy")
	parts.add(byCause[api.OmittedOtherCluster], "deploy to another cluster", "deploys to other clusters")
	parts.add(byCause[api.OmittedNotSelected], "unit that was not selected", "units that were not selected")
	parts.add(byCause[api.OmittedInventory],
		"unit's deletions, which are not known", "units' deletions, which are not known")
	unmoved, moved := withNoRecord(result)
	parts.add(unmoved, "object with no record", "objects with no record")
	parts.add(moved,
		"server-side object, whose next deploy only `check` can tell",
		"server-side objects, whose next deploy only `check` can tell")
	parts.add(byCause[api.OmittedKind], "kind or API that could not be read", "kinds or APIs that could not be read")
	parts.add(byCause[api.OmittedOtherNamespace], "release of another namespace", "releases of other namespaces")
	if byCause[api.OmittedAdmission] > 0 {
		parts = append(parts, "some of the cluster's admission rules")
	}
	if byCause[api.OmittedPartialState] > 0 {
		parts = append(parts, "whatever the state file lacks")
	}
	parts.add(byCause[api.OmittedDeleteUntried],
		"admission check that may refuse a delete", "admission checks that may refuse a delete")
	doubted := seq.Where(omissions, func(omission api.Omission) bool { return omission.Cause == api.OmittedDeletion })
	parts.add(len(seq.Unique(doubted, api.Omission.Title)),
		"deletion that could not be judged in full", "deletions that could not be judged in full")

	skipped := map[api.Cause]int{}
	for _, object := range result.Objects {
		if object.Status == api.StatusSkipped && !object.Untouched {
			skipped[object.Cause]++
		}
	}
	// The other causes are for objects that the deploy itself passes over.
	parts.add(skipped[api.CauseExcluded], "excluded object", "excluded objects")
	parts.add(skipped[api.CauseEncrypted], "encrypted object", "encrypted objects")
	parts.add(skipped[api.CauseVolatile], "object that differs on each render", "objects that differ on each render")
	if result.Verdict == api.VerdictPass { // they matter only as a doubt about a pass
		parts.add(byCause[api.OmittedNotManifest], "file that is no manifest", "files that are no manifests")
	}
	if len(parts) == 0 {
		return ""
	}
	clause := "left out: " + strings.Join(parts, ", ")
	if changed := placesOf(seq.Where(omissions, isChanged)); len(changed) > 0 {
		clause += " (" + someFiles(changed) + ")"
	}
	return clause
}

// unseenParts are the omissions that belong to a deploy. A note names the files that are no manifests.
func unseenParts(result *api.Result) []api.Omission {
	return seq.Where(result.LeftOut, func(omission api.Omission) bool {
		return omission.Cause != api.OmittedNotManifest
	})
}

func isChanged(omission api.Omission) bool { return omission.Changed }

// leftOut groups the omissions by their reason. What this change touches comes first.
func leftOut(result *api.Result) []group {
	omissions := append(seq.Where(unseenParts(result), isChanged), slices.DeleteFunc(unseenParts(result), isChanged)...)
	objects := seq.Map(omissions, func(o api.Omission) api.ObjectResult {
		if o.Changed && o.Cause != api.OmittedOtherEnvironment {
			o.Message = "This change touches it. " + o.Message
		}
		return api.ObjectResult{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, File: o.File, Message: o.Message}
	})
	return groupBy(objects, func(object api.ObjectResult) string { return object.Message })
}
