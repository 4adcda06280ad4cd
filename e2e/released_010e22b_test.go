package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-github/v62/github"
	yamlv3 "gopkg.in/yaml.v3"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/preflight"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// The files in testdata/released/010e22b are what that commit's binary wrote. Never edit them.
// Its cluster had deployed the folder base, and the folder repository is a change to it.

const (
	storedFolder = "testdata/released/010e22b"
	storedState  = "cluster-state=staging=../released/snapshot.json"
	storedBase   = "base=../released/base"
)

// storedWorld has that repository as its folder, the release's files beside it, and no cluster.
func storedWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := checkoutOn(t, live)
	w.kubeconfig = ""
	w.ok(os.CopyFS(w.dir, os.DirFS(storedFolder+"/repository")))
	w.ok(os.CopyFS(filepath.Join(w.dir, "../released"), os.DirFS(storedFolder)))
	return w
}

func (w *world) stored(name string) string {
	w.Helper()
	return w.read("../released/" + name)
}

func (w *world) storedReport(name string) *preflight.Result {
	w.Helper()
	return outcome{T: w.T, stdout: w.stored(name)}.result()
}

// storedIssue is an open issue of ours, with a stored body.
func (w *world) storedIssue(name string) *github.Issue {
	w.Helper()
	return &github.Issue{
		Number: github.Int(100),
		User:   &github.User{Login: github.String(hubBot)},
		State:  github.String("open"),
		Body:   github.String(w.stored(name)),
	}
}

// storedAction runs the action with the config file's targets, in place of the harness's path and manager.
func (w *world) storedAction(h *hub, event string, settings ...string) step {
	w.Helper()
	return w.action(h, event, append([]string{"paths=", "field-manager="}, settings...)...)
}

// findingsOf gives a line for each finding of the reports. The lines are sorted, since shares part the objects.
func findingsOf(results ...*preflight.Result) string {
	var lines []string
	for _, result := range results {
		for _, object := range result.Objects {
			lines = append(lines, object.Target+": "+digest([]api.ObjectResult{object}))
		}
		for _, deletion := range result.Deletions {
			line := fmt.Sprint(deletion.Target, ": ", deletion.Kind, " ", deletion.Name, " ", deletion.Fate)
			for _, hazard := range deletion.Hazards {
				line += fmt.Sprint(" ! ", hazard.Code)
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// No command writes a snapshot or a config file back, so only their own packages can show that nothing is lost.
func Test010e22bSnapshotsAndConfigOpenWhole(t *testing.T) {
	w := storedWorld(t)
	for _, name := range []string{"../released/snapshot.json", "../released/audit-snapshot.json"} {
		snapshot, err := state.Read(filepath.Join(w.dir, name), 0)
		w.ok(err)
		content, err := snapshot.Snapshot(wording.Say)
		w.ok(err)
		w.wantWhole(name, content)
	}

	file, err := config.Load(w.dir, config.DefaultPath, true, job.ConfigNames)
	w.ok(err)
	text, err := yamlv3.Marshal(file)
	w.ok(err)
	w.wantWhole(config.DefaultPath, text)
}

func Test010e22bReportsOpenWhole(t *testing.T) {
	w := storedWorld(t)
	for _, name := range []string{"check", "drift", "audit", "owners", "owners-object", "share-1", "share-2"} {
		var rewritten bytes.Buffer
		w.ok(report.JSON(&rewritten, w.storedReport(name+".json")))
		w.wantWhole("../released/"+name+".json", rewritten.Bytes())
	}
}

func Test010e22bSnapshotsGiveTheSameFindings(t *testing.T) {
	w := storedWorld(t)
	settings := func(result *preflight.Result) string {
		var lines string
		for _, t := range result.Targets {
			lines += fmt.Sprintln(t.Name, t.Deployer, t.FieldManager, t.ServerSide, t.Release, t.StateTime)
		}
		return lines
	}
	for _, arguments := range [][]string{
		{"check", "--" + storedState, "--" + storedBase},
		{"drift", "--" + storedState},
		{"audit", "--state=../released/audit-snapshot.json", "--namespace=shop"},
	} {
		command := arguments[0]
		want := w.storedReport(command + ".json")
		got := w.run(append(arguments, "--format=json")...).exits(1).result()
		equal(t, "what "+command+" finds", findingsOf(got), findingsOf(want))
		equal(t, "the targets of "+command, settings(got), settings(want))

		gotAudit, err := json.Marshal(got.Audit)
		w.ok(err)
		wantAudit, err := json.Marshal(want.Audit)
		w.ok(err)
		equal(t, "the readiness by "+command, string(gotAudit), string(wantAudit))
	}
}

func Test010e22bSharesJoin(t *testing.T) {
	w := storedWorld(t)
	const failing, passing = "../released/share-1.json", "../released/share-2.json"
	joined := w.run("report", failing, passing, "--format=json").exits(1).result()
	want := findingsOf(w.storedReport("share-1.json"), w.storedReport("share-2.json"))
	equal(t, "what the shares find", findingsOf(joined), want)

	w.run("report", passing, "--format=json").exits(2).says("No report has this unit")
}

// wantCarriedOn requires that many of the stored scan's findings to be ongoing, with their dates.
func (w *world) wantCarriedOn(scan *preflight.Result, count int) {
	w.Helper()
	found := 0
	for _, finding := range w.storedReport("drift.json").History.Findings {
		finding.Trend = api.TrendOngoing
		if slices.Contains(scan.History.Findings, finding) {
			found++
		}
	}
	if found != count {
		w.Errorf("%d findings are carried on, want %d: %+v", found, count, scan.History.Findings)
	}
}

func Test010e22bDriftReportIsAPreviousScan(t *testing.T) {
	w := storedWorld(t)
	scan := w.drift("--"+storedState, "--previous=../released/drift.json").exits(1).result()
	w.wantCarriedOn(scan, 5)
}

func Test010e22bDriftIssueIsCarriedOn(t *testing.T) {
	w := storedWorld(t)
	h := w.newHub()
	h.issues = []*github.Issue{w.storedIssue("drift-issue.md")}

	ran := w.storedAction(h, "schedule", "command=drift", "target=files", storedState)
	scan := outcome{T: t, stdout: w.read(ran.outputs["report-json"])}.result()
	w.wantCarriedOn(scan, 2)
	equal(t, "the issues", len(h.issues), 1)
	equal(t, "the news on the issue", len(h.comments[100]), 0)
	contains(t, h.issues[0].GetBody(), "ongoing since 2027-01-02")
}

func Test010e22bAuditIssueIsCarriedOn(t *testing.T) {
	w := storedWorld(t)
	h := w.newHub()
	h.issues = []*github.Issue{w.storedIssue("audit-issue.md")}

	// The counts differ from the stored ones, so the stored row can only come from the marker.
	w.kubeconfig = w.kubeconfigFor(live.config)
	w.clientSide("kubectl-client-side-apply", configMap("last", "a: one"))
	w.storedAction(h, "schedule", "command=audit", "namespace=$NS", "comment-key=shop").exits(0)
	equal(t, "the issues", len(h.issues), 1)
	contains(t, h.issues[0].GetBody(), "0 of 1 object", "| 2027-01-02 | 4 | 0 | 0 | 1 | 0 | 0 |")
}

func Test010e22bCommentIsCarriedOn(t *testing.T) {
	w := storedWorld(t)
	h := w.newHub()
	bot := &github.User{Login: github.String(hubBot)}
	comment := &github.IssueComment{ID: github.Int64(0), User: bot, Body: github.String(w.stored("comment.md"))}
	h.comments[7] = []*github.IssueComment{comment}
	h.suggestions = []*github.PullRequestComment{{User: bot, Body: github.String(w.stored("suggestion.md"))}}
	h.changed(w, "k8s/web.yaml", 1, 15)

	// The marker's run is 50.
	w.storedAction(h, "pull_request", storedState, storedBase, "GITHUB_RUN_ID=49").exits(1).says("a newer run")
	equal(t, "the edits by an older run", h.edits, 0)

	w.storedAction(h, "pull_request", storedState, storedBase, "GITHUB_RUN_ID=51").exits(1)
	equal(t, "the edits by a newer run", h.edits, 1)
	contains(t, h.comment(w), "comment=default run=51 findings=true")
	equal(t, "the suggestions", len(h.suggestions), 1)
}
