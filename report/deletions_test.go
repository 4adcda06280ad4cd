package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func removal(name string, fate api.Fate, codes ...api.HazardCode) api.Deletion {
	deletion := api.Deletion{Kind: "Claim", Name: name, Fate: fate, Reason: "Git no longer has it."}
	for _, code := range codes {
		deletion.Hazards = append(deletion.Hazards, api.Hazard{Code: code, Message: "It harms " + name + "."})
	}
	return deletion
}

func commentOn(t *testing.T, verdict api.Verdict, options MarkdownOptions, deletions ...api.Deletion) string {
	t.Helper()
	var written strings.Builder
	if err := Markdown(&written, &api.Result{Command: api.CommandCheck, Verdict: verdict, Targets: []api.Target{{Cluster: "live"}}, Deletions: deletions}, options); err != nil {
		t.Fatal(err)
	}
	return written.String()
}

func TestFirstLineOverDeletions(t *testing.T) {
	loss, older := removal("a", api.FateDeleted, api.HazardDataLoss), removal("a", api.FateDeleted, api.HazardDataLoss)
	older.Existing, older.Hazards[0].Existing = true, true
	for _, each := range []struct {
		verdict   api.Verdict
		deletions []api.Deletion
		want      string
	}{
		{
			api.VerdictPass, []api.Deletion{removal("a", api.FateDeleted), removal("b", api.FateOrphaned), removal("c", api.FateMoved)},
			"✅ Passed: this change deletes `Claim a`, leaves `Claim b` behind in the cluster and moves `Claim c` to another deploy",
		},
		{api.VerdictPass, []api.Deletion{loss}, "⚠️ Warning: the deploy destroys the data in `Claim a`; `--fail-on` lets that pass"},
		{api.VerdictFail, []api.Deletion{loss}, "❌ Failed: the deploy destroys the data in `Claim a`"},
		{api.VerdictPass, []api.Deletion{removal("a", api.FateMoved, api.HazardDataLoss)}, "⚠️ Warning: the deploy may destroy the data in `Claim a`"},
		{api.VerdictPass, []api.Deletion{older}, "⚠️ Warning: this change alters nothing in the cluster; the deploy destroys the data in `Claim a`"},
	} {
		for _, resolved := range []bool{false, len(each.deletions) == 1} {
			if got := commentOn(t, each.verdict, MarkdownOptions{Resolved: resolved}, each.deletions...); !strings.HasPrefix(got, "### "+each.want) {
				t.Errorf("want %s, got %s", each.want, got)
			}
		}
	}
}

func TestLossOfDataOutlastsTheCut(t *testing.T) {
	var deletions []api.Deletion
	for index := range 3000 {
		deletions = append(deletions, removal(fmt.Sprint("routine-", index), api.FateDeleted))
	}
	got := commentOn(t, api.VerdictPass, MarkdownOptions{MaxBytes: 3000}, append(slices.Clip(deletions), removal("a|<b>", api.FateDeleted, api.HazardDataLoss))...)
	if len(got) > 3000 || !strings.Contains(got, "Data is destroyed") || !strings.Contains(got, "further deleted objects") || strings.Contains(got, "harms a|<b>") {
		t.Error(got)
	}
}
