package e2e

const (
	anySource      = "sourceRepos: ['*']"
	anyDestination = "destinations: [{server: '*', namespace: '*'}]"
	anywhere       = anySource + ", " + anyDestination
	clusterRole    = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}"
)

func appProject(name, spec string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: " + name + ", labels: {tier: " + name + "}}, spec: {" + spec + "}}"
}

func testProjectLimitsObjects(w *world) {
	w.apply("platform", appProject("team", anySource+", destinations: [{name: in-cluster, namespace: '$NS*'}]"))
	w.write("apps/web.yaml", application("web", "project: team"))
	w.write("web/a.yaml", configMap("a", ""))
	base := w.commit()
	w.run("snapshot", "--output=../state.json").exits(0)
	admin, reader := w.kubeconfig, w.kubeconfigFor(w.become("reader", "--cluster=mirror"))

	w.write("web/b.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: default}}")
	w.check(base).exits(1).syncs("web", "ConfigMap a created", "ConfigMap b rejected invalid").says("the namespace `default`")
	w.write("web/b.yaml", clusterRole)
	w.check(base).exits(1).says("clusterResourceWhitelist")
	w.check(base, "--state=../state.json").exits(1).says("clusterResourceWhitelist")
	w.kubeconfig = reader
	w.check(base).exits(1).says("clusterResourceWhitelist")

	w.write("web/b.yaml", configMap("b", ""))
	w.write("apps/web.yaml", application("web", "project: unread"))
	w.run("check", base).exits(0).says("Warning", "The limits of its project `unread` could not be read")
	w.run("check", base, "--cluster=embedded").exits(0).says("Warning", "No unit has its project `unread`")

	w.kubeconfig = admin
	w.write("apps/web.yaml", application("web", "project: team\ndestination: {name: in-cluster, namespace: $NS-new}\nsyncPolicy: {syncOptions: [CreateNamespace=true]}"))
	w.check(base).exits(1).says("cannot create it", "namespace-missing")

	w.write("apps/web.yaml", application("web", "project: team"))
	w.write("web/b.yaml", clusterRole)
	w.apply("platform", appProject("global", "clusterResourceWhitelist: [{group: '*', kind: ClusterRole, name: 't*'}]"),
		configMap("argocd-cm", `globalProjects: "[{projectName: global, labelSelector: {matchLabels: {tier: team}}}]"`))
	w.check(base).exits(0)
}

func testProjectLimitsApplications(w *world) {
	w.write("root.yaml", application("root", from("apps", "")))
	w.write("apps/web.yaml", application("web", "project: team"))
	w.write("apps/project.yaml", appProject("team", anywhere))
	w.write("web/a.yaml", configMap("a", ""))
	base := w.commit()

	// An edit of the project alone reaches its Applications.
	const refused = "Application web rejected invalid"
	w.write("apps/project.yaml", appProject("team", anywhere+", namespaceResourceBlacklist: [{group: '', kind: ConfigMap}]"))
	w.check(base).exits(1).syncs("web", "ConfigMap a rejected invalid")
	w.write("apps/project.yaml", appProject("team", anySource+", destinations: [{server: '*', namespace: '!$NS'}]"))
	w.check(base).exits(1).syncs("web", refused).says("as a destination")
	w.write("apps/project.yaml", appProject("team", anyDestination+", sourceRepos: ['https://git.example.com/other/*']"))
	w.check(base).exits(1).syncs("web", refused).says("sourceRepos")
	w.check().exits(1).syncs("web", refused)

	// A refusal that the base has too is not the change's fault, and is no plain pass either.
	base = w.commit()
	w.write("web/a.yaml", configMap("a", "a: b"))
	w.run("check", base).exits(0).says("Warning", "already refuses")
	w.check(base).exits(0).syncs("web", "ConfigMap a created")

	w.apply("platform", "{apiVersion: v1, kind: Secret, metadata: {name: repository, labels: {argocd.argoproj.io/secret-type: repository}}, "+
		"stringData: {project: team, url: '"+ownAddress+"'}}")
	w.check().exits(0)
}

func testProjectSparesWhatItForbids(w *world) {
	const prunes = "project: team\nsyncPolicy: {automated: {prune: true}}"
	strict := appProject("team", anywhere+", namespaceResourceBlacklist: [{group: '', kind: ServiceAccount}]")
	w.apply("platform", strict)
	w.apply("argocd-controller", note("a"),
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: b, annotations: {argocd.argoproj.io/tracking-id: 'web:/ServiceAccount:$NS/b'}}}",
		application("web", prunes)+"status: {resources: [{kind: ConfigMap, namespace: $NS, name: a}, {kind: ServiceAccount, namespace: $NS, name: b}]}")
	w.write("root.yaml", application("root", from("apps", "")))
	w.write("apps/web.yaml", application("web", prunes))
	w.write("apps/project.yaml", strict)
	w.write("web/all.yaml", note("a"), anotherKind)
	base := w.commit()
	w.run("snapshot", "--output=../state.json").exits(0)

	w.write("web/all.yaml", note("a"))
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--state=../state.json"} {
		w.check(base, mode).exits(0).deletes("b orphaned").says("project does not let Argo CD touch it")
	}

	// A sync may meet the project as it is, or as the change leaves it.
	w.write("apps/project.yaml", appProject("team", anywhere))
	w.check(base).deletes("b deleted")
	w.write("apps/project.yaml", strict)
	w.apply("platform", appProject("team", anywhere))
	w.check(base).deletes("b deleted")
}
