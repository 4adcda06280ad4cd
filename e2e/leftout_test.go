package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func verdictOf(ended outcome) string {
	line, _, _ := strings.Cut(ended.stdout, "\n")
	return line
}

func TestVerdictCountsWhatIsLeftOut(t *testing.T) {
	w := newWorld(t)
	w.apply("kubectl", configMap("read", ""))
	definition := func(group, kind string) string {
		return strings.NewReplacer("$NS.example.com", group, "name: v1,", "name: v2,").Replace(crd(kind, ""))
	}
	w.write("k8s/kustomization.yaml", "resources: [read.yaml]")
	w.write("k8s/read.yaml", configMap("read", ""), configMap("excluded", ""), secret("sealed", "sops: {mac: x}"),
		definition("helm.toolkit.fluxcd.io", "HelmRelease"), "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}}",
		definition("kustomize.toolkit.fluxcd.io", "Kustomization"), "{apiVersion: kustomize.toolkit.fluxcd.io/v2, kind: Kustomization, metadata: {name: apps}}")
	w.write("k8s/web/hidden.yaml", configMap("hidden", "a: 1"))
	w.write(".ssa-preflight.yaml", "version: 1\nfieldManager: kubectl\nrules: [{action: exclude, name: excluded, reason: Mine}]")

	flags := []string{"k8s", "--cluster=mirror", "--follow=false"}
	ended := w.run(append([]string{"check"}, flags...)...).exits(0).says("`k8s/web/hidden.yaml`\n    The kustomization in `k8s` does not read it", "`HelmRelease "+w.namespace+"/web`")
	equal(t, "the verdict", verdictOf(ended),
		"Warning: this change adds 4 objects; left out: what is deployed by 1 HelmRelease and 1 Kustomization, 1 manifest file that nothing reads, 1 excluded object, 1 encrypted object")
	w.run(append([]string{"check", "--format=markdown"}, flags...)...).exits(0).says("<summary>Left out</summary>", "hidden.yaml")
	causes := seq.Map(w.check(flags...).result().LeftOut, func(o api.Omission) string { return fmt.Sprint(o.Cause, " ", o.File) })
	equal(t, "the JSON's list", strings.Join(causes, ", "), "unread k8s/web/hidden.yaml, not-followed k8s/read.yaml, not-followed k8s/read.yaml")

	// Another target checks the file, and so it is not left out.
	w.write("both.yaml", "version: 1\ntargets: [{name: top, paths: [k8s]}, {name: web, paths: [k8s/web]}]")
	lacks(t, w.run("check", "--config=both.yaml", "--cluster=mirror").exits(1).stdout, "nothing reads")
}

func TestChangeToWhatIsLeftOutGetsAComment(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	w.write("k8s/ok.yaml", configMap("ok", ""))
	w.write("k8s/app/Chart.yaml", "{apiVersion: v2, name: stray, version: 1.0.0, type: library}")
	w.write("k8s/app/settings.yaml", configMap("settings", "a: one"))
	w.commitBase(h)
	w.action(h, "pull_request").exits(0).says("Passed: no manifest changed\n")
	equal(t, "the comments", len(h.comments[7]), 0)

	w.write("k8s/app/settings.yaml", configMap("settings", "a: two"))
	w.action(h, "pull_request").exits(2)
	contains(t, h.comment(w), "Incomplete: `k8s/app/settings.yaml` changed, and was not checked", "`k8s/app/settings.yaml`: This change touches it.", "code: unread")
}

func TestSettingThatIsNotAppliedIsCounted(t *testing.T) {
	w := newWorld(t)
	application := w.write("app.yaml", namedApplication("helm: {valueFiles: [prod.yaml]}"))
	contains(t, verdictOf(w.run("check", w.write("a.yaml", configMap("a", "")), "--application", application).exits(2)), "Incomplete: a part of `app.yaml` was not checked")
}
