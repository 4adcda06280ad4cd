package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	// ownAddress is another for each test, since a check starts from every live Application of its repository.
	ownAddress = "https://git.example.com/$NS/deploy.git"
	healing    = "syncPolicy: {automated: {selfHeal: true}}"
)

var argoKinds = []string{
	"argoproj.io/v1alpha1/Application/applications", "argoproj.io/v1alpha1/ApplicationSet/applicationsets", "argoproj.io/v1alpha1/AppProject/appprojects",
}

// application deploys the folder of its name into the test's namespace. The settings replace or add to its own.
func application(name, settings string) string {
	lines := []string{"project: default", "source: {repoURL: '" + ownAddress + "', path: " + name + "}", "destination: {name: in-cluster, namespace: $NS}", healing}
	text := "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + name + ", namespace: $NS}\nspec:\n"
	for _, line := range lines {
		if key, _, _ := strings.Cut(line, ":"); !strings.Contains("\n"+settings, "\n"+key+":") {
			text += "  " + line + "\n"
		}
	}
	return text + "  " + strings.ReplaceAll(settings, "\n", "\n  ") + "\n"
}

func from(path, more string) string {
	return "source: {repoURL: '" + ownAddress + "', path: " + path + ", " + more + "}"
}

func applicationSet(generator string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: set, namespace: $NS}, spec: {generators: [" + generator + "], template: {metadata: {name: 'on-{{name}}'}, " +
		"spec: {project: default, " + from("web", "") + ", destination: {server: '{{server}}', namespace: $NS}, " + healing + "}}}}"
}

func (o outcome) syncs(name string, want ...string) outcome {
	o.Helper()
	equal(o.T, "the Application "+name, o.unitDigest("Application", name), strings.Join(want, "\n"))
	return o
}

func TestFollowingArgoCD(t *testing.T) {
	t.Parallel()
	c := newController(t, "kubectl", false, argoKinds...)
	for name, test := range map[string]func(*world){
		"when a sync happens": testWhenItSyncs, "where it starts": testStartingPoints, "destinations": testDestinations, "argocd-cm": testArgoSettings,
		"generators that need a service": testLiveGenerators, "what Argo CD fails on": testBrokenApplications, "remote sources": testRemoteApplications,
		"plugins": testPlugins, "ignored fields": testIgnoredFields, "an ignored manager": testIgnoredManager, "rights and snapshots": testArgoRights,
		"a rule that comes late": testLateRule, "a pause": testPausedApplication, "a set's overrides": testOverrides, "projects": testProjects, "sync details": testSyncDetails,
		"a project's limits on objects": testProjectLimitsObjects, "a project's limits on Applications": testProjectLimitsApplications,
		"a project's account": testProjectAccount, "fix": testFixedApplication, "a removed root in shares": testRemovedRootInShares,
		"the values of an app of apps": testAppOfAppsValues, "a clean sync by hand": testCleanSyncByHand,
		"what a project forbids is not pruned": testProjectSparesWhatItForbids,
	} {
		t.Run(name, func(t *testing.T) {
			w := checkoutOn(t, c.server)
			w.git(".", "init -qb main", "remote add origin git@git.example.com:$NS/deploy")
			test(w)
		})
	}
}

const lostEdit = "ConfigMap a conflict\n- .data.a kubectl-edit overwrites force proven"

func testWhenItSyncs(w *world) {
	w.clientSide("argocd-controller", configMap("a", "a: git"))
	w.patch("kubectl-edit", configMap("a", "a: edited"))
	change := func(policy, file string) outcome {
		w.write("apps/web.yaml", application("web", policy))
		w.write("web/a.yaml", configMap("a", "a: git"))
		base := w.commit()
		w.write(file, configMap("b", ""))
		defer func() { w.ok(os.Remove(filepath.Join(w.dir, file))) }()
		return w.run("check", base)
	}
	change(healing, "README.md").exits(0).says("Passed")
	change(healing, "web/b.yaml").exits(0) // it is put back anyway
	change("syncPolicy: {automated: {}}", "README.md").exits(1).says("kubectl-edit")
	for _, manual := range []string{"syncPolicy: {}", "syncPolicy: {automated: {enabled: false, selfHeal: true}}"} {
		lacks(w.T, change(manual, "README.md").exits(0).stdout, "by hand")
		change(manual, "web/b.yaml").exits(1).says("the merge alone deploys nothing")
	}
	const ignores = "\nignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/a]}]"
	change("syncPolicy: {automated: {}}"+ignores, "README.md").exits(0)
	change(healing+ignores, "web/b.yaml").exits(1).says("RespectIgnoreDifferences")
	change("syncPolicy: {automated: {}, syncOptions: [ApplyOutOfSyncOnly=true]}"+ignores, "web/b.yaml").exits(0)
}

func testStartingPoints(w *world) {
	w.write("web/a.yaml", configMap("a", ""))
	w.write("base/web.yaml", application("web", ""))
	w.write("base/kustomization.yaml", "resources: [web.yaml]")
	for _, environment := range []string{"staging", "prod"} {
		w.write(environment+"/kustomization.yaml", "{resources: [../base, root.yaml], patches: [{target: {name: web}, patch: '- {op: add, path: /metadata/name, value: web-"+environment+"}'}]}")
		w.write(environment+"/root.yaml", application("root", from(environment, "")))
	}
	w.run("check").exits(2).says("no unit is selected", "--cluster-context prod=CONTEXT")
	w.apply("platform", w.read("staging/root.yaml"))
	equal(w.T, "the units", w.check().exits(2).says("--cluster-context prod=CONTEXT").checkedUnits(), "[root web-staging]")
	w.delete(w.read("staging/root.yaml"))
	w.create("argocd-controller", strings.Replace(application("root", from("staging", "")+"\nsyncPolicy: {syncOptions: []}"), "deploy.git", "deploy", 1))
	equal(w.T, "the units of a paused root", w.check().exits(2).checkedUnits(), "[root web-staging]")
	equal(w.T, "the units of a path", w.check("prod/root.yaml", "--unit=web-*").exits(0).checkedUnits(), "[web-prod]")

	base := w.commit()
	w.write("new/app.yaml", application("new", from("web", "")))
	w.write("broken/app.yaml", application("broken", "source: [}"))
	w.check(base).exits(1).says("No unit deploys this Application", `"file": "broken/app.yaml"`).syncs("new", "ConfigMap a created", "! shared")
}

func clusterSecret(name, server string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + ", labels: {argocd.argoproj.io/secret-type: cluster}}, " +
		"stringData: {name: " + name + ", server: '" + server + "', config: tr0ub4dor-token}}"
}

func testDestinations(w *world) {
	w.write("web/a.yaml", configMap("a", "a: git"))
	w.write("apps/set.yaml", applicationSet("{clusters: {values: {all: '{{metadata.annotations.kubectl.kubernetes.io/last-applied-configuration}}'}}}"))
	w.clientSide("platform", clusterSecret("hub", "https://kubernetes.default.svc"), clusterSecret("prod-eu", "https://prod.example.com:6443"))
	ran := w.check().exits(2).says("--cluster-context prod-eu=CONTEXT")
	equal(w.T, "the units", ran.checkedUnits(), "[on-hub]")
	lacks(w.T, ran.stdout, "tr0ub4dor")
	w.create("kubectl-edit", configMap("a", "a: edited"))
	w.dump("../prod.yaml", configMap("a", ""))
	w.delete(configMap("a", ""))
	for _, alias := range []string{"prod-eu", "prod.example.com:6443"} {
		w.check("--cluster-state="+alias+"=../prod.yaml").exits(1).syncs("on-hub", "ConfigMap a created").syncs("on-prod-eu", lostEdit)
	}
	w.write("apps/set.yaml", application("web", ""))
	w.check("--cluster-state=in-cluster=../prod.yaml").exits(1).syncs("web", lostEdit)
}

func testArgoSettings(w *world) {
	w.write("shared.yaml", configMap("a", "a: git"))
	w.write("web/kustomization.yaml", "resources: [../shared.yaml]")
	w.write("apps/all.yaml", application("web", ""))
	w.check().exits(0).says("every build option was allowed")
	w.apply("platform", configMap("argocd-cm", ""))
	w.check().exits(1).says("is not in or below")

	w.write("apps/all.yaml", application("web", ""), application("settings", ""))
	w.write("settings/map.yaml", configMap("argocd-cm", "kustomize.buildOptions: --load-restrictor LoadRestrictionsNone"))
	w.check().exits(0).syncs("web", "ConfigMap a created")
	base := w.commit()
	w.write("settings/map.yaml", configMap("argocd-cm", ""))
	w.check(base).exits(1).syncs("web", "Application web rejected render")
}

func testLiveGenerators(w *world) {
	w.write("web/a.yaml", configMap("a", ""))
	w.write("apps/set.yaml", applicationSet("{scmProvider: {github: {organization: shop}}}"))
	w.apply("controller", strings.Replace(application("found", from("web", "")), "namespace: $NS}\nspec",
		"namespace: $NS, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: set, uid: a}]}\nspec", 1), application("other", ""))
	base := w.commit()
	w.write("web/a.yaml", configMap("a", "a: 1"))
	w.check(base).exits(1).says("Its generator `scmProvider` asks a service", "the 1 Application that the cluster has").syncs("found", "ConfigMap a rejected invalid")
	w.run("units").exits(2).says("asks a service")
	w.run("snapshot", "web", "--output=../state.json").exits(0)
	w.check(base, "--state=../state.json").exits(2).says("cannot be read either")
}

func testBrokenApplications(w *world) {
	w.write("web/a.yaml", configMap("a", ""))
	w.write("overlay/kustomization.yaml", "{commonAnnotations: {a: b}, resources: []}")
	w.write("program/a.jsonnet", "{a: 'tr0ub4dor', b: std.extVar('size')}")
	w.write("json/package.json", `{"name": "tools"}`)
	w.webChart("chart", "1.0.0")
	for settings, says := range map[string]string{
		from("absent", ""): "Its source has no folder `absent`",
		from("web", "directory: {recurse: yes please}"):             "spec.source.directory.recurse has the wrong type",
		from("web", "helm: {version: v3}, kustomize: {version: a}"): "only one of helm, kustomize",
		from("web", "kustomize: {namePrefix: a}"):                   "has no file `web/kustomization.yaml`",
		from("overlay", "kustomize: {commonAnnotations: {a: c}}"):   "forceCommonAnnotations is off",
		from("program", ""): "Undefined external variable: size",
		from("json", ""):    "no `kind`",
		from("chart", "helm: {valueFiles: [absent.yaml]}"):   "has no values file `chart/absent.yaml`",
		from("chart", "helm: {valueFiles: [../../up.yaml]}"): "lies outside its source",
		from("chart", "helm: {releaseName: Web}"):            "refuses the release name",
		"destination: {name: in-cluster}":                    "nor its Application's destination has a namespace",
		"destination: {namespace: a}":                        "exactly one of name and server",
	} {
		w.write("apps/web.yaml", application("web", settings))
		lacks(w.T, w.check().exits(1).says(says).stdout, "tr0ub4dor")
	}
	w.write("apps/web.yaml", applicationSet("{list: {elements: [{name: a}, {name: a}]}}"))
	w.check().exits(1).says("gives 2 Applications the name on-a")
	w.write("apps/web.yaml", strings.Replace(applicationSet("{list: {elements: [{name: a, path: a/b}]}}"), "'on-{{name}}'", "web, labels: {path: '{{path}}'}", 1))
	w.check().exits(1).says("the server refuses its Application web: metadata.labels")
	w.write("apps/web.yaml", applicationSet("{merge: {mergeKeys: [absent], generators: [{list: {elements: [null]}}, {list: {elements: [{name: a}]}}]}}"))
	w.run("units").exits(0).says("on-a")
	w.write("apps/web.yaml", applicationSet("{list: [}"))
	w.write("ansible/app.yaml", application("{{ name }}", "{{ if a }}"))
	lacks(w.T, w.check().exits(1).says(`"cause": "parse"`).stdout, "ansible")
}

func testRemoteApplications(w *world) {
	h := w.newHost()
	w.pushWeb(h, "1.0.0")
	w.write("../other/web/a.yaml", configMap("a", ""))
	w.git("../other", "init -qb trunk", "add .", "commit -qm a", "tag v1.2.0", "clone -q --bare . ../served/other.git")
	served := w.serveGit(filepath.Join(w.dir, "../served"))
	allowed := []string{h.allowed(), "--allow-host=" + strings.TrimPrefix(served.URL, "http://")}
	for _, revision := range []string{"HEAD", "trunk", "v1.2.0", "1.x"} {
		w.write("apps/web.yaml", application("web", "source: {repoURL: '"+served.URL+"/other.git', path: web, targetRevision: "+revision+"}"))
		w.check(allowed...).exits(0).syncs("web", "ConfigMap a created")
	}
	for _, source := range []string{"repoURL: '" + h.address() + "/charts', chart: web", "repoURL: 'oci://" + h.address() + "/charts/web', path: ."} {
		w.write("apps/web.yaml", application("web", "source: {"+source+", targetRevision: 1.x}"))
		w.check(allowed...).exits(0).syncs("web", "ConfigMap about created", "Deployment web created")
	}

	w.write("values/web.yaml", "image:\n  tag: '1'\n")
	w.ok(os.Symlink("values/web.yaml", filepath.Join(w.dir, "linked.yaml")))
	w.write("apps/web.yaml", application("web", "sources: [{repoURL: '"+h.URL+"', chart: web, targetRevision: 1.0.0, helm: {valueFiles: [$own/linked.yaml]}}, {repoURL: '"+ownAddress+"', ref: own}]"))
	base := w.commit()
	h.asked()
	w.check(base, h.allowed()).exits(0)
	equal(w.T, "the requests for a chart that the change does not touch", h.asked(), "")
	w.create("kubectl-edit", deployment("web", "web:hotfix", 2))
	w.write("values/web.yaml", "image:\n  tag: '2'\n")
	equal(w.T, "the line to edit", w.edits(w.check(base, h.allowed()).exits(1), "web"), "values/web.yaml: tag: '2'")

	w.write("apps/web.yaml", application("web", "source: {repoURL: 'https://git.example.com/shop/renamed.git', path: values}"))
	base = w.commit()
	w.write("values/web.yaml", "")
	w.run("check", base, "--offline").exits(2).says("--source git.example.com/shop/renamed=.")
}

func testPlugins(w *world) {
	w.write("web/a.txt", "1")
	w.write("apps/web.yaml", application("web", from("web", "plugin: {name: vault}")+"\nsyncPolicy: {automated: {}}"))
	base := w.commit()
	w.check(base).exits(0)
	w.write("web/a.txt", "2")
	w.check(base).exits(2).says("plugin `vault`").syncs("web", "Application web unchecked needs-plugin")

	w.write("apps/web.yaml", application("web", ""))
	w.write("web/kustomization.yaml", "generators: [secrets.yaml]")
	w.write("web/secrets.yaml", `{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: a, annotations: {config.kubernetes.io/function: "exec: {path: ksops}"}}}`)
	w.check().exits(2).syncs("web", "Application web unchecked needs-plugin")
}

func testIgnoredFields(w *world) {
	w.clientSide("argocd-controller", batchJob("old", ""))
	w.write("web/job.yaml", batchJob("new", ""))
	const rule = "ignoreDifferences: [{group: batch, kind: Job, jqPathExpressions: ['.spec.template.spec.containers[].image']}]\n"
	w.write("apps/web.yaml", application("web", rule))
	w.check().exits(1).syncs("web", "Job migrate rejected immutable")
	w.write("apps/web.yaml", application("web", rule+"syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}"))
	w.check().exits(0).syncs("web", "Job migrate unchanged")
}

func testArgoRights(w *world) {
	w.apply("platform", configMap("argocd-cm", `resource.exclusions: '[{kinds: [LimitRange]}]'`))
	w.write("web/a.yaml", configMap("a", "a: git"), "{apiVersion: v1, kind: LimitRange, metadata: {name: a}}")
	w.write("apps/web.yaml", application("web", ""))
	w.create("kubectl-edit", configMap("a", "a: edited"))
	w.run("snapshot", "--output=../state.json").exits(0)
	w.kubeconfig = w.kubeconfigFor(w.become("reader", "--cluster=mirror"))
	for _, mode := range []string{"--cluster=mirror", "--state=../state.json"} {
		w.check(mode).exits(1).syncs("web", lostEdit, "LimitRange a skipped argocd-excluded")
	}
}
