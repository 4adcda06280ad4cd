package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

type jobMatrix struct{ Include []struct{ Unit string } }

// inShares runs a command as the three jobs that `units` proposes, and gives their reports.
func (w *world) inShares(command string, flags ...string) (files []string) {
	w.Helper()
	forUnits := seq.Where(flags, func(flag string) bool {
		return !strings.HasPrefix(flag, "--base") && !strings.HasPrefix(flag, "--state")
	})
	var listed struct{ Matrix jobMatrix }
	w.ok(json.Unmarshal([]byte(w.run(append([]string{"units", "--format=json", "--shares=3"}, forUnits...)...).exits(0).stdout), &listed))
	equal(w.T, "the shares", len(listed.Matrix.Include), 3)
	folder := w.TempDir()
	for index, job := range listed.Matrix.Include {
		files = append(files, filepath.Join(folder, fmt.Sprint(index, ".json")))
		units := seq.Map(strings.Split(job.Unit, "\n"), func(name string) string { return "--unit=" + name })
		w.run(slices.Concat([]string{command, "--output", files[index]}, flags, units)...)
	}
	return files
}

func (o outcome) isAs(whole outcome) {
	o.Helper()
	got, want := strings.Split(o.stdout, "\n"), strings.Split(whole.stdout, "\n")
	for index := range min(len(got), len(want)) {
		if from := max(index-12, 0); got[index] != want[index] {
			o.Fatalf("the joined report has\n%.2000s\nand one run\n%.2000s", strings.Join(got[from:], "\n"), strings.Join(want[from:], "\n"))
		}
	}
	equal(o.T, "the joined report's lines", len(got), len(want))
	o.exits(whole.code)
}

// wantSharesAsOneRun compares the reports byte for byte.
func (w *world) wantSharesAsOneRun(flags ...string) []string {
	w.Helper()
	files := w.inShares("check", flags...)
	w.run(append([]string{"report", "--format=json"}, files...)...).isAs(w.check(flags...))
	return files
}

// sharedRepository has findings that span units, which its three shares part: a CRD and its object, an object in two units, and one that moves.
func sharedRepository(w *world) (base string) {
	w.write("clusters/prod/apps.yaml", app("a", "prune: true"), app("b", ""), app("c", ""), app("d", ""), app("e", ""))
	w.write("a/all.yaml", configMap("a", "a: one"), configMap("moving", "a: one"))
	for _, name := range []string{"b", "c", "d", "e"} {
		w.write(name+"/all.yaml", configMap(name, "a: one"))
		w.apply("kustomize-controller", configMap(name, "a: one"))
	}
	w.apply("kustomize-controller", configMap("a", "a: one"), configMap("moving", "a: one"))
	w.write(".ssa-preflight.yaml", "version: 1\nrules: [{action: exclude, kind: Job, reason: unused}, {action: exclude, name: e, reason: used by one share}]")
	base = w.commit()
	w.patch("kubectl-edit", configMap("c", "a: hot"))
	w.write("a/all.yaml", configMap("a", "a: two"), crd("Part", "size: {type: integer}"))
	w.write("b/all.yaml", configMap("b", "a: two"), configMap("moving", "a: one"), configMap("twice", "a: b"), custom("Part", "one", "size: 1"))
	w.write("c/all.yaml", configMap("c", "a: two"), configMap("twice", "a: c"))
	w.write("d/all.yaml", configMap("d", "a: two"))
	w.write("e/all.yaml", configMap("e", "a: two"))
	return base
}

func testShares(w *world) {
	base := sharedRepository(w)
	files := w.wantSharesAsOneRun(base)
	report := func(arguments ...string) outcome { return w.run(append([]string{"report"}, arguments...)...) }
	report(filepath.Dir(files[0]), "--format=markdown").isAs(w.run("check", base, "--format=markdown"))
	joined := report(filepath.Dir(files[0])+"/*.json", files[1], "--format=json").exits(1)
	contains(w.T, joined.unitDigest("Kustomization", "b"), "ConfigMap twice created\n! shared", "Part one created")
	contains(w.T, fates(joined.result()), "moving")
	report(append(files, "--fail-on=none")...).exits(0)

	// Whatever the others have found.
	for lost := range files {
		report(slices.Delete(slices.Clone(files), lost, lost+1)...).exits(2).says("Incomplete", "No report has this unit")
	}
	whole, err := os.ReadFile(files[2])
	w.ok(err)
	for content, why := range map[string]string{
		"": "not a whole JSON report", string(whole[:len(whole)/2]): "not a whole JSON report", "{}": "not a whole JSON report",
		strings.Replace(string(whole), `"schemaVersion": 1`, `"schemaVersion": 2`, 1):               "schema version 2",
		strings.Replace(string(whole), `"share": {`, `"share": {"commit": "another",`, 1):           "ran on another commit",
		strings.Replace(string(whole), `"status": "`, `"status": "\n# `, 1):                         "not a whole JSON report",
		strings.Replace(string(whole), `"share": {`, `"targets": [], "objects": [], "share": {`, 1): "not a whole JSON report",
	} {
		report(files[0], files[1], w.write("../broken.json", content)).exits(2).says("Incomplete", why)
	}
	report(files[0], files[1], w.write("../saved.json", "\ufeff"+strings.ReplaceAll(string(whole), "\n", "\r\n"))).exits(1)
	report(append(files, "absent.json")...).exits(2).says("There is no report here")
	report("absent.json").exits(2).says("absent.json")

	// A run that is narrow on purpose.
	w.run("check", base, "--unit=d", "--output=../d.json").exits(0)
	report("../d.json").exits(2)
	report("../d.json", "--unit=d").exits(0).says("4 units that were not selected")

	report("../d.json", "--unit=typo").exits(2).says("--unit matches no unit")
	w.run("check", base, "--unit=d", "--output=../d.json", "--context=absent").exits(2)
	report("../d.json", "--unit=d").exits(2).says("Its job could not run")

	// Whole runs keep their own findings, although their targets have one name.
	w.run("check", "c", "--field-manager=deployer", "--output=../c.json").exits(1)
	w.run("check", "b/all.yaml", "a", "--field-manager=kustomize-controller", "--output=../b.json").exits(0)
	both := report("../b.json", "../c.json", "--format=json").exits(1).result()
	equal(w.T, "the targets", fmt.Sprint(seq.Map(both.Targets, func(target api.Target) string { return target.Name })), "[default default (../c.json)]")
}

func testSharedScan(w *world) {
	sharedRepository(w)
	files := w.inShares("drift")
	w.run(append([]string{"report", "--format=json"}, files...)...).isAs(w.drift())
	w.run("drift", "--output=../first.json").exits(1)
	w.run(append([]string{"report", "--format=json", "--previous=../first.json"}, files...)...).isAs(w.drift("--previous=../first.json"))
	lacks(w.T, w.run("report", files[0], "--format=json", "--previous=../first.json").exits(2).stdout, `"resolved"`)
}

func testSharesInWorkflow(w *world) {
	base, h := strings.TrimPrefix(sharedRepository(w), "--"), w.newHub()
	action := func(settings ...string) step {
		return w.action(h, "pull_request", append([]string{"paths=", "field-manager="}, settings...)...)
	}
	var jobs jobMatrix
	w.ok(json.Unmarshal([]byte(action("command=units", "shares=2").outputs["matrix"]), &jobs))
	for index, job := range jobs.Include {
		action(base, "follow=true", "unit="+job.Unit, "comment=never", fmt.Sprint("report-dir=.shares/", index))
	}
	equal(w.T, "the verdict", action("command=report", "paths=.shares").outputs["verdict"], "fail")
	contains(w.T, h.comment(w), "the deploy overwrites 1 manual change", "Of 6 units")

	action(base, "unit="+jobs.Include[0].Unit, "comment=never", "report-dir=.shares/0", "state=absent.json").exits(2)
	equal(w.T, "the verdict after a job could not start", action("command=report", "paths=.shares").outputs["verdict"], "incomplete")
	contains(w.T, h.comment(w), "Incomplete", "Its job could not run")
}

// No list of today's units names an Application that has left Git, so the shares here do not select it.
func testRemovedRootInShares(w *world) {
	for _, name := range []string{"a", "b", "gone"} {
		w.write("apps/"+name+".yaml", application(name, ""))
		w.write(name+"/all.yaml", configMap(name, "a: one"))
		w.apply("kubectl", application(name, ""))
		w.apply("argocd-controller", configMap(name, "a: one"))
	}
	base := w.commit()
	w.remove("apps/gone.yaml", "gone")
	w.run("check", base, "--unit=a", "--output=../a.json").says("Warning", "1 unit that was not selected (`apps/gone.yaml`)")
	w.run("check", base, "--unit=b", "--output=../b.json")
	whole := w.check(base)
	contains(w.T, fates(whole.result()), "gone")
	w.run("report", "../a.json", "../b.json", "--format=json").isAs(whole)
}

// twoUnits are a and b, whose ConfigMaps are deployed as Git has them.
func twoUnits(w *world) {
	w.write("clusters/prod/apps.yaml", app("a", ""), app("b", ""))
	for _, name := range []string{"a", "b"} {
		w.write(name+"/all.yaml", configMap(name, "a: one"))
		w.apply("kustomize-controller", configMap(name, "a: one"))
	}
}

func testSharesOfTwoClusters(w *world) {
	twoUnits(w)
	w.run("snapshot", "--output=../staging.state").exits(0)
	w.patch("kubectl-edit", configMap("b", "a: hot"))
	for name, units := range map[string]string{"a": "--unit=!b", "b": "--unit=b"} {
		w.run("check", units, "--state=../staging.state", "--output=../staging-"+name+".json").exits(0)
		w.run("check", units, "--output=../prod-"+name+".json")
	}
	w.run("report", "../staging-?.json", "../prod-a.json").exits(2).says("No report has this unit")
	w.run("report", "../staging-?.json", "../prod-?.json").exits(1).says("1 conflict")

	// Each job maps only the cluster of its own units.
	w.write("clusters/prod/apps.yaml", app("b", ""))
	w.write("clusters/staging/apps.yaml", app("a", ""))
	w.run("check", "--unit=staging/*", "--cluster-state=staging=../staging.state", "--fail-on=blocks", "--output=../first.json").exits(0)
	w.run("check", "--unit=prod/*", "--cluster-context=prod=ssa-preflight-sandbox", "--fail-on=blocks", "--output=../second.json").exits(0)
	for _, files := range [][]string{{"../first.json", "../second.json"}, {"../second.json", "../first.json"}} {
		lacks(w.T, w.run("report", files[0], files[1], "--fail-on=overwrites").exits(1).stdout, "left out")
	}
}

func testConfiguredShares(w *world) {
	sharedRepository(w)
	w.write(".ssa-preflight.yaml", "version: 1\nunit: ['!c']")
	w.run(append([]string{"report"}, w.inShares("check")...)...).exits(1).says("1 unit that was not selected")
	w.run("check", "--output=../whole.json").exits(1)
	w.run("report", "../whole.json", "--fail-on=overwrites,unchecked").exits(0)
}

func testSharesHideValues(w *world) {
	twoUnits(w)
	w.write("a/secret.yaml", secret("db", "stringData: {password: next-password}"))
	w.apply("kustomize-controller", secret("db", "stringData: {password: live-password}"))
	w.patch("kubectl-edit", configMap("b", "a: 'db://live-password'"))
	lacks(w.T, w.check("--unit=b").exits(1).stdout, "live-password")

	w.force("kubectl-edit", configMap("b", "a: private-value"))
	h := w.newHub()
	post := func() step {
		return w.action(h, "pull_request", "paths=.shares", "field-manager=", "command=report", "PUBLIC=1")
	}
	w.write(".shares/keep.txt")
	w.run("check", "--output=.shares/all.json").exits(1)
	lacks(w.T, post().exits(2).says("--show-values safe").stdout+h.comment(w), "private-value")
	w.run("check", "--output=.shares/all.json", "--show-values=safe").exits(1)
	lacks(w.T, post().exits(1).stdout+h.comment(w), "private-value")
}

func testSharesOfTwoRuns(w *world) {
	twoUnits(w)
	base := w.commit()
	w.write("a/all.yaml", configMap("a", "a: two"))
	w.write("b/all.yaml", configMap("b", "a: two"))
	w.run("check", base, "--unit=!b", "--output=../a.json").exits(0)
	joinWith := func(flags ...string) outcome {
		w.run(append([]string{"check", "--unit=b", "--output=../b.json"}, flags...)...).exits(0)
		return w.run("report", "../a.json", "../b.json")
	}
	joinWith(base).exits(0)
	joinWith(base, "--substitute=A=1").exits(2).says("different settings")
	joinWith().exits(2).says("different bases")
	w.write("a/all.yaml", configMap("a", "a: three"))
	joinWith(base).exits(2).says("different files")
}
