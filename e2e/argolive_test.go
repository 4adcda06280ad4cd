package e2e

import (
	"fmt"
	"strings"
)

// The rules in this file depend on what Argo CD has in the cluster when the merge arrives.

const respecting = "syncOptions: [RespectIgnoreDifferences=true]"

// hotFixed gives a root whose child web deploys a ConfigMap that someone has edited.
func (w *world) hotFixed(child string) {
	w.clientSide("argocd-controller", configMap("a", "a: git"))
	w.patch("kubectl-edit", configMap("a", "a: edited"))
	w.write("root.yaml", application("root", from("apps", "")+"\nsyncPolicy: {automated: {}}"))
	w.write("apps/web.yaml", child)
	w.write("web/a.yaml", configMap("a", "a: git"))
}

func testLateRule(w *world) {
	plain := application("web", "syncPolicy: {automated: {}}")
	ceding := application("web", "ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/a]}]\nsyncPolicy: {automated: {}, "+respecting+"}")
	w.hotFixed(plain)
	base := w.commit()
	w.write("apps/web.yaml", ceding)
	w.check(base).exits(1).says("comes too late").syncs("web", lostEdit+" existing")
	w.write("web/a.yaml", configMap("a", "a: edited"))
	w.check(base).exits(0)

	w.write("web/a.yaml", configMap("a", "a: git"))
	w.force("argocd-controller", ceding)
	w.check(base).exits(0)
	w.force("argocd-controller", plain)
	w.check().exits(1).says("comes too late")
	w.force("argocd-controller", application("web", ""))
	w.check().exits(0) // selfHeal leaves nothing to lose
}

func testPausedApplication(w *world) {
	w.hotFixed(application("web", ""))
	base := w.commit()
	w.write("README.md", "unrelated")
	w.force("argocd-controller", application("web", ""))
	w.check(base).exits(0)
	for _, paused := range []string{"syncPolicy: {syncOptions: []}", "syncPolicy: {automated: {}}"} {
		w.force("argocd-controller", application("web", paused))
		w.check(base).exits(1).says("Once its parent syncs").syncs("web", lostEdit+" existing")
	}

	// Nothing ends the pause of one that a person applies.
	w.write("root.yaml", "")
	w.force("argocd-controller", application("web", "syncPolicy: {syncOptions: []}"))
	base = w.commit()
	w.check(base).exits(0)
	w.write("web/b.yaml", configMap("b", ""))
	w.check(base).exits(1).says("kubectl-edit")
}

func testOverrides(w *world) {
	set := applicationSet("{list: {elements: [{name: a, server: 'https://kubernetes.default.svc'}]}}")
	w.hotFixed(strings.Replace(set, "spec: {generators", "spec: {ignoreApplicationDifferences: [{jsonPointers: [/spec/syncPolicy]}], generators", 1))
	w.apply("controller", strings.Replace(application("on-a", from("web", "")+"\nsyncPolicy: {syncOptions: []}"), "namespace: $NS}\nspec",
		"namespace: $NS, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: set, uid: a}]}\nspec", 1))
	base := w.commit()
	w.check(base).exits(0)
	w.write("apps/web.yaml", set)
	w.check(base).exits(1).syncs("on-a", lostEdit+" existing")
}

func testProjects(w *world) {
	project := func(name string) string { return appProject(name, anywhere) }
	w.write("root.yaml", application("root", from("apps", "")+"\nproject: by-hand"))
	w.write("web/a.yaml", configMap("a", ""))
	w.write("apps/web.yaml", application("web", "project: shop"))
	w.check().exits(0) // Argo CD does not run here
	w.apply("argocd-server", project("default"))
	w.check().exits(1).says("Its project `shop` is neither")
	w.write("apps/project.yaml", project("shop"))
	w.check().exits(0)
	w.write("apps/project.yaml", "")
	w.apply("platform", project("shop"))
	w.check().exits(0)
}

func testSyncDetails(w *world) {
	sync := func(settings, manifest string) outcome {
		w.write("apps/web.yaml", application("web", settings))
		w.write("web/a.yaml", manifest)
		return w.check()
	}
	hook := strings.Replace(batchJob("a", "argocd.argoproj.io/hook: PreSync"), "name: migrate", "generateName: migrate-", 1)
	sync("", hook).exits(0).syncs("web", "Job migrate-fffffff-presync-0000000000 created")
	sync("", strings.Replace(hook, "restartPolicy: Never, ", "", 1)).exits(1).says("restartPolicy")

	w.create("argocd-application-controller", configMap("replaced", "a: old"))
	sync("syncPolicy: {syncOptions: [Replace=true]}", configMap("replaced", "a: new")).exits(0)

	const strict = "syncPolicy: {syncOptions: [FailOnSharedResource=true]}"
	trackedBy := func(owner string) outcome {
		w.force("argocd-controller", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, annotations: {argocd.argoproj.io/tracking-id: '"+owner+":/ConfigMap:$NS/shared'}}}")
		return sync(strict, configMap("shared", "a: b"))
	}
	trackedBy("web").exits(0)
	trackedBy("other").exits(1)

	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: from-git}}"
	ignoring := func(pointers string) string {
		return "ignoreDifferences: [{kind: Secret, jsonPointers: [" + pointers + "]}]\nsyncPolicy: {" + respecting + "}"
	}
	w.clientSide("argocd-controller", secret)
	w.patch("external-secrets", strings.Replace(secret, "from-git", "rotated", 1))
	sync(ignoring("/data/password"), secret).exits(1).says("which still overwrites it")
	sync(ignoring("/data/password, /stringData/password"), secret).exits(0)
	sync("", secret).exits(1)
	w.run("snapshot", "--output=../state.json").exits(0)
	w.check("--state=../state.json").exits(1).says(".data.password")
}

func testIgnoredManager(w *world) {
	const rule = "ignoreDifferences: [{group: '*', kind: '*', managedFieldsManagers: [operator]}]"
	w.write("apps/web.yaml", application("web", rule+"\nsyncPolicy: {"+respecting+"}"))
	check := func(inGit, from, to string) outcome {
		w.force("argocd-controller", inGit)
		w.force("operator", strings.Replace(inGit, from, to, 1))
		w.write("web/a.yaml", inGit)
		return w.check()
	}
	const workload = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {minReadySeconds: 5, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {nodeSelector: {zone: a}, containers: [{name: app, image: 'app:1'}]}}}}`
	check(fmt.Sprintf(workload, "moved"), "zone: a", "zone: b").exits(0)
	check(fmt.Sprintf(workload, "zeroed"), "minReadySeconds: 5", "minReadySeconds: 0").exits(1).says(".spec.minReadySeconds")

	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: from-git}}"
	check(secret, "from-git", "rotated").exits(1).says("password")
}
