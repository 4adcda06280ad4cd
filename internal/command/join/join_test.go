package join

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const whole = `{"schemaVersion": 1, "command": "check", "verdict": "pass", "targets": [{"name": "web"}], ` +
	`"objects": [{"target": "web", "status": "unchanged"}]}`

func TestReadRefusesWhatCouldHideAFinding(t *testing.T) {
	edited := func(old, replacement string) string { return strings.Replace(whole, old, replacement, 1) }
	for name, test := range map[string]struct {
		text string
		want message.Obstacle
	}{
		"a whole report":     {text: whole},
		"an unknown key":     {text: edited("{", `{"later": 1, `)},
		"an empty file":      {"", message.ReportBroken},
		"other JSON":         {"{}", message.ReportBroken},
		"one cut short":      {whole[:80], message.ReportBroken},
		"two in one file":    {whole + whole, message.ReportBroken},
		"an unknown verdict": {edited("pass", "fine"), message.ReportBroken},
		"an unknown status":  {edited("unchanged", "fine"), message.ReportBroken},
		"an unknown target":  {edited(`"target": "web"`, `"target": "db"`), message.ReportBroken},
		"an unknown effect":  {edited(`"status"`, `"conflicts": [{"effect": "fine"}], "status"`), message.ReportBroken},
		"a later version":    {`{"schemaVersion": 99, "objects": 7}`, message.ReportTooNew},
		"a run that failed": {
			`{"schemaVersion": 1, "command": "check", "verdict": "incomplete", "targets": [], "objects": []}`, message.ReportOfFailure,
		},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "report.json"), []byte(test.text), 0o600); err != nil {
			t.Fatal(err)
		}
		report := Read([]string{dir})[0]
		got := cmp.Or(report.Problem, &message.Problem{}).Reason.Code
		if got != test.want.Code || (report.Result != nil) != (got == "") {
			t.Errorf("%s: got %q, want %q", name, got, test.want.Code)
		}
	}
}

func TestReadAccountsForEachPath(t *testing.T) {
	t.Chdir(t.TempDir())
	files := fstest.MapFS{"all/a.json": {Data: []byte(whole)}, "all/deep/b.json": {Data: []byte(whole)}, "none/log.txt": {}}
	if err := os.CopyFS(".", files); err != nil {
		t.Fatal(err)
	}
	got := seq.Map(Read([]string{"all", "./all/a.json", "all/*.json", "none", "absent-*.json"}), func(report Report) string {
		return fmt.Sprint(report.File, " ", report.Problem.Is(message.ReportMissing))
	})
	if want := []string{"all/a.json false", "all/deep/b.json false", "none true", "absent-*.json true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// shareOf has checked one of the units web and db.
func shareOf(unit, commit string, status api.Status) Report {
	result := &api.Result{
		Command: api.CommandCheck, Verdict: api.VerdictPass, Share: &api.Share{Commit: commit},
		Targets: []api.Target{{Name: unit}},
		Objects: []api.ObjectResult{{Target: unit, Kind: "ConfigMap", Name: unit, Status: status}},
	}
	if status == api.StatusRejected {
		result.Verdict, result.Objects[0].Cause, result.Objects[0].Fails = api.VerdictFail, api.CauseInvalid, true
	}
	for _, name := range []string{"web", "db"} {
		result.Share.Units = append(result.Share.Units, api.ShareUnit{Name: name, Cluster: "one", Elsewhere: name != unit})
		if name != unit {
			result.LeftOut = append(result.LeftOut, api.Omission{Target: name, Cause: api.OmittedNotSelected})
		}
	}
	return Report{File: unit + ".json", Result: result}
}

func TestReports(t *testing.T) {
	passes := func(unit string) Report { return shareOf(unit, "head", api.StatusUnchanged) }
	fails := func(unit string) Report { return shareOf(unit, "head", api.StatusRejected) }
	lost := Report{File: "lost.json", Problem: message.ReportMissing.Problem()}
	of := func(command api.Command) Report {
		return Report{File: "other.json", Result: &api.Result{Command: command}}
	}
	for name, test := range map[string]struct {
		reports []Report
		units   model.Selection
		want    string
	}{
		"all the shares":              {reports: []Report{passes("db"), passes("web")}, want: "pass: web db"},
		"one that fails":              {reports: []Report{passes("web"), fails("db")}, want: "fail: web db"},
		"a retry that passes":         {reports: []Report{passes("web"), fails("db"), passes("db")}, want: "fail: web db"},
		"a retry that fails":          {reports: []Report{passes("web"), passes("db"), fails("db")}, want: "fail: web db"},
		"a missing share":             {reports: []Report{passes("web")}, want: "incomplete: web db"},
		"a failure and a missing one": {reports: []Report{fails("web")}, want: "incomplete: web db"},
		"one that is not expected":    {reports: []Report{passes("web")}, units: model.Selection{"web"}, want: "pass: web"},
		"a lost file":                 {reports: []Report{passes("web"), passes("db"), lost}, want: "incomplete: web db"},
		"shares of two commits": {
			reports: []Report{passes("web"), shareOf("db", "other", api.StatusUnchanged)},
			want:    "incomplete: web db web (db.json) db (db.json)",
		},
		"no such unit":     {reports: []Report{passes("web")}, units: model.Selection{"cache"}, want: "error"},
		"only a lost file": {reports: []Report{lost}, want: "error"},
		"two commands":     {reports: []Report{passes("web"), of(api.CommandDrift)}, want: "error"},
		"two audits":       {reports: []Report{of(api.CommandAudit), of(api.CommandAudit)}, want: "error"},
	} {
		got := "error"
		joined, err := Reports(test.reports, Options{Units: test.units})
		if err == nil {
			names := seq.Map(joined.Targets, func(target api.Target) string { return target.Name })
			got = fmt.Sprintf("%s: %s", joined.Verdict, strings.Join(names, " "))
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q: %v", name, got, test.want, err)
		}
	}
}
