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
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// The files in testdata/released/v1 are what the first release wrote for its repository folder. Never edit them.

const releasedState = "staging=released/snapshot.json"

// releasedWorld has that repository as its folder, the release's files under released/, and no cluster.
func releasedWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.kubeconfig = ""
	w.ok(os.CopyFS(w.dir, os.DirFS("testdata/released/v1/repository")))
	w.ok(os.CopyFS(filepath.Join(w.dir, "released"), os.DirFS("testdata/released/v1")))
	return w
}

// losses lists what the stored value has and the opened one lacks. New keys are no loss.
func losses(path string, stored, opened any) []string {
	var lost []string
	switch stored := stored.(type) {
	case map[string]any:
		entries, _ := opened.(map[string]any)
		for key, value := range stored {
			lost = append(lost, losses(path+"."+key, value, entries[key])...)
		}
	case []any:
		items, _ := opened.([]any)
		if len(items) != len(stored) {
			return []string{fmt.Sprintf("%s has %d items, not %d", path, len(items), len(stored))}
		}
		for index, item := range stored {
			lost = append(lost, losses(fmt.Sprintf("%s[%d]", path, index), item, items[index])...)
		}
	default:
		// The config file's serverSide is a boolean when stored, and text once opened.
		if fmt.Sprint(stored) != fmt.Sprint(opened) {
			return []string{fmt.Sprintf("%s is %v, not %v", path, opened, stored)}
		}
	}
	return lost
}

func (w *world) wantWhole(name string, rewritten []byte) {
	w.Helper()
	var stored, opened any
	w.ok(yaml.Unmarshal([]byte(w.read(name)), &stored))
	w.ok(yaml.Unmarshal(rewritten, &opened))
	for _, loss := range losses("", stored, opened) {
		w.Errorf("%s: %s", name, loss)
	}
}

func TestReleasedFilesOpenWhole(t *testing.T) {
	w := releasedWorld(t)
	snapshot, err := state.Read(filepath.Join(w.dir, "released/snapshot.json"), 0)
	w.ok(err)
	content, err := snapshot.Snapshot(wording.Say)
	w.ok(err)
	w.wantWhole("released/snapshot.json", content)

	for _, name := range []string{"released/check.json", "released/drift.json"} {
		var result api.Result
		var rewritten bytes.Buffer
		w.ok(json.Unmarshal([]byte(w.read(name)), &result))
		w.ok(report.JSON(&rewritten, &result))
		w.wantWhole(name, rewritten.Bytes())
	}

	file, err := config.Load(w.dir, config.DefaultPath, true, job.ConfigNames)
	w.ok(err)
	text, err := yamlv3.Marshal(file)
	w.ok(err)
	w.wantWhole(config.DefaultPath, text)
}

func TestReleasedConfigAndSnapshotGiveTheReleasedFindings(t *testing.T) {
	w := releasedWorld(t)
	for _, command := range []string{"check", "drift"} {
		want := outcome{T: t, stdout: w.read("released/" + command + ".json")}.result()
		for index, object := range want.Objects {
			// That release listed a deployer's change of its own earlier value as a conflict.
			want.Objects[index].Conflicts = slices.DeleteFunc(object.Conflicts, func(c api.Conflict) bool {
				return c.Effect == api.EffectHandled && c.Manager == "helm"
			})
			for position, change := range object.Changes {
				if change.Type == api.ChangePending && change.Manager == "helm" {
					object.Changes[position].Manager = ""
				}
			}
		}
		got := w.run(command, "--format=json", "--cluster-state", releasedState).exits(1).finds(digest(want.Objects)).result()
		for index, target := range want.Targets {
			settings := func(t api.Target) string {
				return fmt.Sprintln(t.Name, t.Deployer, t.FieldManager, t.ServerSide, t.Release, t.StateTime)
			}
			equal(t, "the target", settings(got.Targets[index]), settings(target))
		}
	}
}

func TestReleasedSnapshotSaysWhatItIsTooOldToTell(t *testing.T) {
	w := releasedWorld(t)
	w.write("chart/templates/cache.yaml", note("renamed"))
	ran := w.check("--target=chart", "--cluster-state", releasedState).exits(2).deletes("cache deleted")
	ran.says("Whether anything outside this change still needs it could not be judged. The snapshot is too old to tell")
}

// wantOngoing requires each of the target's findings in the released scan to be remembered, with its date.
func (w *world) wantOngoing(scan *api.Result, target string) {
	w.Helper()
	remembered := outcome{T: w.T, stdout: w.read("released/drift.json")}.result().History.Findings
	remembered = slices.DeleteFunc(remembered, func(f api.PastFinding) bool { return target != "" && f.Target != target })
	equal(w.T, "there are findings to remember", len(remembered) > 0, true)
	for _, finding := range remembered {
		finding.Trend = api.TrendOngoing
		if !slices.Contains(scan.History.Findings, finding) {
			w.Errorf("the history lacks %+v", finding)
		}
	}
}

func TestReleasedDriftReportIsAPreviousScan(t *testing.T) {
	w := releasedWorld(t)
	w.wantOngoing(w.drift("--cluster-state", releasedState, "--previous", "released/drift.json").exits(1).result(), "")
}

func TestReleasedCommentAndIssueAreCarriedOn(t *testing.T) {
	w := releasedWorld(t)
	h := w.newHub()
	bot := &github.User{Login: github.String(hubBot)}
	h.comments[7] = []*github.IssueComment{{ID: github.Int64(0), User: bot, Body: github.String(w.read("released/comment.md"))}}
	h.suggestions = []*github.PullRequestComment{{User: bot, Body: github.String(w.read("released/suggestion.md"))}}
	h.issues = []*github.Issue{{Number: github.Int(100), User: bot, State: github.String("open"), Body: github.String(w.read("released/issue.md"))}}
	h.changed(w, "k8s/web.yaml", 1, 15)
	run := func(event string, settings ...string) step {
		return w.action(h, event, append([]string{"paths=", "field-manager=", "target=files", "cluster-state=" + releasedState}, settings...)...)
	}

	scan := run("schedule", "command=drift")
	w.wantOngoing(outcome{T: t, stdout: w.read(scan.outputs["report-json"])}.result(), "files")
	equal(t, "the issues, and the news on them", fmt.Sprint(len(h.issues), len(h.comments[100])), "1 0")

	// The marker's run is 50, and it records that there were findings.
	run("pull_request", "GITHUB_RUN_ID=49").exits(1).says("a newer run")
	equal(t, "the edits by an older run", h.edits, 0)
	run("pull_request", "GITHUB_RUN_ID=51", "comment-key=other", "comment=always").exits(1)
	equal(t, "the suggestions", len(h.suggestions), 1)
	h.comments[7] = h.comments[7][:1]
	run("pull_request", "GITHUB_RUN_ID=51", "paths="+w.write("clean.yaml", configMap("clean", ""))).exits(0)
	contains(t, h.comment(w), "Warning: this change adds `ConfigMap shop/clean`", "The snapshot is from an earlier release")
}

func TestReleasedExitCodesAndOutputs(t *testing.T) {
	w := releasedWorld(t)
	h := w.newHub()
	w.write("clean.yaml", configMap("clean", ""))
	w.write("unchecked.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: unreadable}}")
	common := []string{"--target=files", "--cluster-state", releasedState}
	for command, code := range map[string]int{
		"check clean.yaml": 0, "check k8s": 1, "check unchecked.yaml": 2, "check k8s --no-such-flag": 2,
		"drift k8s/web.yaml --fail-on none": 0, "drift k8s": 1, "drift unchecked.yaml": 2,
		"fix k8s/web.yaml --dry-run": 0, "fix unchecked.yaml": 2,
	} {
		w.run(append(strings.Fields(command), common...)...).exits(code)
	}

	ran := w.action(h, "pull_request", "field-manager=", "target=files", "cluster-state="+releasedState)
	ran.exits(1)
	for line := range strings.Lines(w.read("released/interface.txt")) {
		if name, isOutput := strings.CutPrefix(strings.TrimSpace(line), "output "); isOutput {
			_, set := ran.outputs[name]
			equal(t, "the output "+name+" is set", set, true)
		}
	}
}
