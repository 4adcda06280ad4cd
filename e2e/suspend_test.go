package e2e

func testSuspendedInTheCluster(w *world) {
	const suspend = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {suspend: true}}"
	w.apply("kustomize-controller", app("a", ""), deployment("web", "web:1", 2))
	w.setImage("kubectl-set", "web", "web:hotfix")
	w.patch("flux", suspend)
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("a/web.yaml", deployment("web", "web:1", 2))
	const rests = "Deployment web skipped suspended"
	w.run("drift", "--format=json").deploys("a", rests).says("suspended in the cluster")
	w.run("check").exits(0).says("Warning", "suspended in the cluster")

	base := w.commit()
	w.run("check", base).exits(0).says("Passed")
	w.write("a/web.yaml", deployment("web", "web:2", 2))
	w.run("check", base).exits(0).says("Warning", "1 suspension")
	w.check(base).exits(0).deploys("a", rests)
	w.run("snapshot", "--output=../state.json").exits(0)
	w.check(base, "--state=../state.json").exits(0).deploys("a", rests)

	// Git catches up with the cluster, and then overrules it.
	w.write("clusters/prod/apps.yaml", app("a", "suspend: true"))
	w.check(base).exits(0).deploys("a", rests)
	w.write("a/web.yaml", deployment("web", "web:1", 2))
	w.write("clusters/prod/apps.yaml", app("a", "suspend: false"))
	contains(w.T, w.check(base).exits(1).unitDigest("Kustomization", "a"), "kubectl-set overwrites")
	contains(w.T, w.check().exits(1).unitDigest("Kustomization", "a"), "kubectl-set overwrites")
	w.run("drift", "--format=json").deploys("a", rests)

	// The parent's next apply takes back a suspension by kubectl.
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.force("kustomize-controller", app("a", "suspend: false"))
	w.patch("kubectl-patch", suspend)
	contains(w.T, w.check().exits(1).unitDigest("Kustomization", "a"), "kubectl-set overwrites")
}

func testSuspendedRelease(w *world) {
	w.objectsChart("chart")
	w.write("chart/values.yaml", objects(note("stays")))
	w.apply("kustomize-controller", inGit)
	w.patch("flux", "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}, spec: {suspend: true}}")
	w.write("clusters/prod/apps.yaml", inGit)
	for _, command := range []string{"check", "drift"} {
		ended := w.run(command, "--format=json").says("suspended in the cluster")
		equal(w.T, "the release", ended.unitDigest("HelmRelease", "web"), "HelmRelease web skipped suspended")
	}
}
