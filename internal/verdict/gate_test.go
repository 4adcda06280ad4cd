package verdict

import (
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// An edit alters an object, so that a table can build its cases from a few plain ones.
type edit func(*api.ObjectResult)

func with(object api.ObjectResult, edits ...edit) api.ObjectResult {
	object.Conflicts, object.Hazards = slices.Clone(object.Conflicts), slices.Clone(object.Hazards)
	for _, each := range edits {
		each(&object)
	}
	return object
}

func conflicting(conflict api.Conflict) api.ObjectResult {
	return api.ObjectResult{Kind: "Deployment", Name: "web", Status: api.StatusConflict, Conflicts: []api.Conflict{conflict}}
}

func hazardous(kind string, hazard api.Hazard) api.ObjectResult {
	return api.ObjectResult{Kind: kind, Name: "web", Status: api.StatusConfigured, Hazards: []api.Hazard{hazard}}
}

func untouched(object *api.ObjectResult)    { object.Untouched = true }
func forceRefused(object *api.ObjectResult) { object.Cause = api.CauseForceRefused }
func timedOut(object *api.ObjectResult)     { object.Cause = api.CauseTimeout }

var (
	clean      = api.ObjectResult{Kind: "ConfigMap", Name: "settings", Status: api.StatusConfigured}
	forbidden  = api.ObjectResult{Kind: "Secret", Name: "token", Status: api.StatusUnchecked, Cause: api.CauseForbidden}
	immutable  = api.ObjectResult{Kind: "Deployment", Name: "web", Status: api.StatusRejected, Cause: api.CauseImmutable}
	blocks     = conflicting(api.Conflict{Effect: api.EffectBlocks})
	overwrites = conflicting(api.Conflict{Effect: api.EffectOverwrites})
	older      = conflicting(api.Conflict{Effect: api.EffectBlocks, Existing: true})
	approved   = conflicting(api.Conflict{Effect: api.EffectBlocks, ApprovedUntil: "2999-01-01"})
	reset      = hazardous("Deployment", api.Hazard{Code: api.HazardReset})
	lingers    = hazardous("Deployment", api.Hazard{Code: api.HazardLingers})
)

func checkOf(objects ...api.ObjectResult) *api.Result {
	result := &api.Result{Command: api.CommandCheck, Targets: []api.Target{{Cluster: "live"}}}
	for _, object := range objects {
		result.Objects = append(result.Objects, with(object))
	}
	return result
}

func judged(t *testing.T, failOn string, result *api.Result) Word {
	t.Helper()
	gate, err := ParseGate(failOn)
	if err != nil {
		t.Fatal(err)
	}
	gate.Rejudge(result, today)
	return WordOf(result)
}

func previewed(result *api.Result) *api.Result {
	result.Targets[0].ForcePreview = true
	return result
}

func TestGate(t *testing.T) {
	unreachable := api.ObjectResult{Status: api.StatusUnchecked, Cause: api.CauseUnreachable}
	halted := api.ObjectResult{Status: api.StatusUnchecked, Cause: api.CauseHalted}
	for name, each := range map[string]struct {
		failOn string
		result *api.Result
		want   Word
	}{
		"nothing found":                    {"", checkOf(clean), Passed},
		"a handled conflict is no finding": {"", checkOf(conflicting(api.Conflict{Effect: api.EffectHandled})), Passed},
		"an overwrite fails":               {"", checkOf(overwrites), Failed},
		"a refusal fails":                  {"", checkOf(immutable), Failed},
		"harm fails":                       {"", checkOf(reset), Failed},
		"advice warns":                     {"", checkOf(lingers), Warning},

		"a list leaves out an effect": {"blocks", checkOf(overwrites), Warning},
		"a list leaves out harm":      {"blocks,overwrites,rejected", checkOf(reset), Warning},
		"a list names advice":         {"lingers", checkOf(lingers), Failed},
		"hazards includes advice":     {"hazards", checkOf(lingers), Failed},
		"harm leaves out advice":      {"harm", checkOf(lingers), Warning},

		"a preview passes":         {"", previewed(checkOf(overwrites)), Warning},
		"a refused preview fails":  {"", previewed(checkOf(with(overwrites, forceRefused))), Failed},
		"an approval passes":       {"", checkOf(approved), Warning},
		"a refused approval fails": {"", checkOf(with(approved, forceRefused)), Failed},

		"older, on a changed object":    {"", checkOf(older), Failed},
		"older, on an untouched object": {"", checkOf(with(older, untouched)), Warning},

		"unchecked is not clean":        {"", checkOf(clean, forbidden), Incomplete},
		"a finding outranks unchecked":  {"", checkOf(blocks, forbidden), Failed},
		"unchecked can be waived":       {"none", checkOf(clean, forbidden), Warning},
		"but not when nothing else ran": {"none", checkOf(forbidden), Incomplete},
		"nor beside only skipped ones":  {"none", checkOf(api.ObjectResult{Status: api.StatusSkipped}, forbidden), Incomplete},
		"a breakdown is never waived":   {"none", checkOf(clean, unreachable), Incomplete},
		"nor a breakdown halfway":       {"none", checkOf(with(blocks, timedOut)), Incomplete},
		"a list does not waive halting": {"blocks", checkOf(immutable, halted), Incomplete},
		"no status is not clean":        {"none", checkOf(clean, api.ObjectResult{}), Incomplete},
	} {
		if got := judged(t, each.failOn, each.result); got != each.want {
			t.Errorf("%s: got %s, want %s", name, got, each.want)
		}
	}
	for _, list := range []string{"none,blocks", "conflicts"} {
		if _, err := ParseGate(list); err == nil {
			t.Errorf("--fail-on %s was accepted", list)
		}
	}
}

func TestHarmCodesThatDoNoHarm(t *testing.T) {
	fight := hazardous("Deployment", api.Hazard{Code: api.HazardFight, Field: ".spec.replicas"})
	approvedFight := with(fight, func(object *api.ObjectResult) {
		object.Conflicts = []api.Conflict{{Field: ".spec.replicas", Effect: api.EffectOverwrites, ApprovedUntil: "2999-01-01"}}
	})
	for name, each := range map[string]struct {
		object api.ObjectResult
		want   Word
	}{
		"a recreated Deployment":   {hazardous("Deployment", api.Hazard{Code: api.HazardRecreated}), Failed},
		"a recreated Job":          {hazardous("Job", api.Hazard{Code: api.HazardRecreated}), Warning},
		"a newly shared ConfigMap": {hazardous("ConfigMap", api.Hazard{Code: api.HazardShared}), Failed},
		"a long shared ConfigMap":  {hazardous("ConfigMap", api.Hazard{Code: api.HazardShared, Existing: true}), Warning},
		"a shared Namespace":       {hazardous("Namespace", api.Hazard{Code: api.HazardShared}), Warning},
		"a fight":                  {fight, Failed},
		"an approved fight":        {approvedFight, Warning},
	} {
		if got := judged(t, "", checkOf(each.object)); got != each.want {
			t.Errorf("%s: got %s, want %s", name, got, each.want)
		}
	}
}

func TestUncheckedIsWaivedByRoot(t *testing.T) {
	for root, want := range map[string]Word{"prod": Warning, "staging": Incomplete, "": Incomplete} {
		result := &api.Result{
			Command: api.CommandCheck,
			Targets: []api.Target{{Name: "a", Root: "prod"}, {Name: "b", Root: root}},
			Objects: []api.ObjectResult{
				{Target: "a", Status: api.StatusUnchanged},
				{Target: "b", Status: api.StatusUnchecked, Cause: api.CauseSourceUnavailable},
			},
		}
		if got := judged(t, "none", result); got != want {
			t.Errorf("under the root %q: got %s, want %s", root, got, want)
		}
	}
}

func TestDeletionsFailOnlyByTheirHazards(t *testing.T) {
	loss := []api.Hazard{{Code: api.HazardDataLoss}}
	for name, each := range map[string]struct {
		command api.Command
		failOn  string
		hazards []api.Hazard
		want    Word
	}{
		"a harmless deletion":        {api.CommandCheck, "", nil, Passed},
		"a loss of data":             {api.CommandCheck, "", loss, Failed},
		"a list without it":          {api.CommandCheck, "in-use", loss, Warning},
		"a loss that the base has":   {api.CommandCheck, "", []api.Hazard{{Code: api.HazardDataLoss, Existing: true}}, Warning},
		"a scan":                     {api.CommandDrift, "", loss, Warning},
		"a scan that is told to ask": {api.CommandDrift, "data-loss", loss, Failed},
	} {
		result := &api.Result{Command: each.command}
		result.Deletions = []api.Deletion{{Fate: api.FateDeleted, Hazards: slices.Clone(each.hazards)}}
		got := judged(t, each.failOn, result)
		if got != each.want || result.Deletions[0].Fails != (got == Failed) {
			t.Errorf("%s: got %s and %+v, want %s", name, got, result.Deletions[0], each.want)
		}
	}
}

func TestOmissions(t *testing.T) {
	for _, each := range []struct {
		cause                        api.OmissionCause
		changed, noBase, notAffected Word
	}{
		{api.OmittedUnread, Incomplete, Passed, Passed},
		{api.OmittedEncrypted, Incomplete, Passed, Passed},
		{api.OmittedNotFollowed, Incomplete, Incomplete, Passed},
		{api.OmittedOtherCluster, Incomplete, Incomplete, Passed},
		{api.OmittedInventory, Incomplete, Incomplete, Passed},
		{api.OmittedDeletion, Incomplete, Incomplete, Passed},
		{api.OmittedAdmission, Incomplete, Incomplete, Passed},
		{api.OmittedLookup, Incomplete, Incomplete, Passed},
		{api.OmittedSetting, Incomplete, Incomplete, Passed},
		{"a cause of a later release", Incomplete, Incomplete, Passed},
		{api.OmittedAssumed, Warning, Warning, Passed},
		{api.OmittedSuspended, Warning, Warning, Passed},
		{api.OmittedNotDeployed, Warning, Passed, Passed},
		{api.OmittedNotSelected, Warning, Passed, Passed},
		{api.OmittedManualSync, Passed, Passed, Passed},
		{api.OmittedNotManifest, Incomplete, Passed, Passed},
		{api.OmittedOtherEnvironment, Warning, Passed, Passed},
	} {
		wordFor := func(omission api.Omission) Word {
			result := checkOf(clean)
			omission.Cause = each.cause
			result.LeftOut = []api.Omission{omission}
			return judged(t, "", result)
		}
		got := []Word{wordFor(api.Omission{Changed: true}), wordFor(api.Omission{}), wordFor(api.Omission{Untouched: true})}
		if want := []Word{each.changed, each.noBase, each.notAffected}; !slices.Equal(got, want) {
			t.Errorf("%s: changed, with no base and untouched give %v, want %v", each.cause, got, want)
		}
	}
}

func TestAnEmptySandboxOnlyValidates(t *testing.T) {
	for _, each := range []struct {
		target api.Target
		want   Word
	}{
		{api.Target{Cluster: "embedded"}, Validated},
		{api.Target{Cluster: "kind"}, Validated},
		{api.Target{Cluster: "embedded", Copied: true}, Passed},
		{api.Target{Cluster: "mirror"}, Passed},
	} {
		result := checkOf(clean)
		result.Targets = append(result.Targets, each.target)
		if got := judged(t, "", result); got != each.want {
			t.Errorf("%+v: got %s, want %s", each.target, got, each.want)
		}
	}
}

func TestAnOlderFindingFailsWhenItHoldsUpTheChange(t *testing.T) {
	in := func(target string) edit { return func(object *api.ObjectResult) { object.Target = target } }
	targets := []api.Target{
		{Name: "kubectl", ContinuesOnError: true},
		{Name: "crds"},
		{Name: "infra", Unit: &api.Unit{DependsOn: []string{"crds"}}},
		{Name: "apps", Unit: &api.Unit{DependsOn: []string{"infra"}}},
		{Name: "left", Unit: &api.Unit{DependsOn: []string{"right"}}},
		{Name: "right", Unit: &api.Unit{DependsOn: []string{"left"}}},
	}
	olderOverwrite := conflicting(api.Conflict{Effect: api.EffectOverwrites, Existing: true})
	for name, each := range map[string]struct {
		finding, edited api.ObjectResult
		want            Word
	}{
		"in the same unit":             {with(older, in("apps")), with(clean, in("apps")), Failed},
		"in a dependency's dependency": {with(older, in("crds")), with(clean, in("apps")), Failed},
		"in a cycle":                   {with(older, in("left")), with(clean, in("right")), Failed},
		"in a unit that comes later":   {with(older, in("apps")), with(clean, in("infra")), Warning},
		"under kubectl, which goes on": {with(older, in("kubectl")), with(clean, in("kubectl")), Warning},
		"an overwrite stops nothing":   {with(olderOverwrite, in("apps")), with(clean, in("apps")), Warning},
	} {
		result := checkOf(with(each.finding, untouched), each.edited)
		result.Targets = targets
		got := judged(t, "", result)
		if got != each.want || result.Objects[0].HoldsUp != (got == Failed) {
			t.Errorf("%s: got %s and %+v, want %s", name, got, result.Objects[0], each.want)
		}
	}
}

func TestJoinTakesTheWorstVerdict(t *testing.T) {
	pass, fail, incomplete := api.VerdictPass, api.VerdictFail, api.VerdictIncomplete
	for _, each := range [][3]api.Verdict{
		{pass, pass, pass}, {pass, incomplete, incomplete}, {fail, incomplete, fail}, {incomplete, fail, fail}, {fail, pass, fail},
	} {
		joined := &api.Result{Targets: []api.Target{{}}}
		Join(joined, []*api.Result{{Verdict: each[0]}, {Verdict: each[1]}})
		if joined.Verdict != each[2] {
			t.Errorf("%s and %s give %s, want %s", each[0], each[1], joined.Verdict, each[2])
		}
	}
}
