package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// app is a Kustomization in the test's namespace that deploys a folder into it.
func app(name, spec string) string {
	return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: " + name + ", namespace: $NS}\nspec:\n  targetNamespace: $NS\n  path: ./" + name +
		"\n  sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}\n  " + strings.ReplaceAll(spec, "\n", "\n  ") + "\n"
}

// required are the further fields that a Kustomization must have, where its schema is known.
const required = "interval: 1h\nprune: true\n"

func fromSource(document, kind, name string) string {
	return strings.Replace(document, "kind: GitRepository, name: flux-system, namespace: flux-system", "kind: "+kind+", name: "+name, 1)
}

func (o outcome) deploys(name string, want ...string) outcome {
	o.Helper()
	equal(o.T, "the Kustomization "+name, o.unitDigest("Kustomization", name), strings.Join(want, "\n"))
	return o
}

// checkoutOn works in a folder that leaves room beside it for the base.
func checkoutOn(t *testing.T, on *server) *world {
	w := worldOn(t, on)
	w.dir = filepath.Join(w.dir, "next")
	w.ok(os.Mkdir(w.dir, 0o755))
	return w
}

// commit makes what the folder has now the base.
func (w *world) commit() string {
	w.ok(os.RemoveAll(filepath.Join(w.dir, "../main")))
	w.ok(os.CopyFS(filepath.Join(w.dir, "../main"), os.DirFS(w.dir)))
	return "--base=../main"
}

func TestFollowing(t *testing.T) {
	t.Parallel()
	c := newController(t, "kubectl", false, fluxKinds...)
	// The subtests run in any order, and the roles that `rbac` prints depend on whether Flux's namespace exists.
	worldOn(t, c.server).apply("flux", "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}")
	for name, test := range map[string]func(*world){
		"what a change touches": testTouched, "values that cannot be had": testUnknownValues, "a Secret's values": testSubstitutedSecrets, "SOPS": testSOPS,
		"suspension": testSuspension, "other clusters": testOtherClusters, "cycles": testCycles, "dependencies": testDependencies, "faults stay in their unit": testFaultyUnits,
		"other tools' files": testForeignFiles, "other repositories": testOtherRepositories, "fix": testFollowedFix, "rights and snapshots": testFollowedRights,
		"an account": testKustomizationAccount, "many units": testManyUnits, "the action": testFollowingAction, "unless told not to": testNotFollowed, "a changed CRD": testChangedCRD,
		"values that an earlier deploy substituted": testEarlierSecrets, "a root that moves": testMovedRoot, "a unit that is declared twice": testDeclaredTwice, "a unit that was broken before": testBrokenBefore,
		"a deleted object that a Secret names": testDeletedSecretName, "a suspension that comes with a removal": testLateSuspension, "a chart's next version": testHeldBackRemoval,
		"a CRD that leaves a HelmRelease's templates": testDemotedCRD, "a root that removes itself": testRootRemovesItself,
		"shares": testShares, "shares of a scan": testSharedScan, "shares in a workflow": testSharesInWorkflow,
		"shares of two clusters": testSharesOfTwoClusters, "shares that the config file narrows": testConfiguredShares, "shares and secrets": testSharesHideValues,
		"shares of two runs": testSharesOfTwoRuns, "a second cluster": testSecondCluster,
		"a suspension in the cluster": testSuspendedInTheCluster, "a suspended release": testSuspendedRelease,
		"an older finding in a dependency": testOlderFindingInADependency, "a decryption key": testDecryptionKey,
	} {
		t.Run(name, func(t *testing.T) { test(checkoutOn(t, c.server)) })
	}
}

func testTouched(w *world) {
	w.write("clusters/prod/apps.yaml", app("a", ""), app("b", ""), app("c", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"), app("vars", ""))
	w.write("base/web.yaml", configMap("web", "a: one"))
	w.write("a/kustomization.yaml", "{namePrefix: a-, resources: [../base/web.yaml]}")
	w.write("b/kustomization.yaml", "{namePrefix: b-, resources: [../base/web.yaml]}")
	w.write("c/c.yaml", configMap("c", "a: '${A}'"))
	w.write("vars/vars.yaml", configMap("vars", "A: one, B: one"))
	base := w.commit()
	checked := func() string {
		return strings.Join(seq.Pick(w.check(base).exits(0).result().Targets, func(target api.Target) (string, bool) { return target.Unit.Name, target.Cluster != "" }), " ")
	}
	equal(w.T, "no change", checked(), "")
	w.write("vars/vars.yaml", configMap("vars", "A: one, B: two"))
	equal(w.T, "a value that nothing uses", checked(), "vars")
	w.write("vars/vars.yaml", configMap("vars", "A: two, B: one"))
	equal(w.T, "a substituted value", checked(), "c vars")
	w.commit()
	w.write("base/web.yaml", configMap("web", "a: two"))
	equal(w.T, "a shared base", checked(), "a b")

	w.run("check", "--unit=b").exits(0).says("4 units that were not selected", "Of 1 unit: 1 clean")
	w.run("check", "--unit=nothing").exits(2).says("no unit is selected")
	w.commit()
	w.write("elsewhere/new.yaml", configMap("new", ""))
	w.run("check", base).exits(2).says("Incomplete: `elsewhere/new.yaml` changed, and was not checked")
	w.kubeconfig = "none"
	w.run("units").exits(0).says(w.expand("\n  Kustomization/$NS/a  clusters/prod/apps.yaml:1\n"))
	w.run("units", "--format=json").exits(0).says(`"parent": "Kustomization/flux-system/flux-system"`)
}

func testUnknownValues(w *world) {
	w.write("clusters/prod/apps.yaml", app("a", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"), app("b", "postBuild: {substitute: {A: b}}"), app("c", ""))
	w.write("a/a.yaml", configMap("a", "a: '${A:=guess}'"), configMap("plain", ""))
	w.write("b/b.yaml", configMap("b", "a: '${UNSET}'"))
	w.write("c/c.yaml", configMap("c", "a: '${LITERAL}'"))
	w.check().exits(2).deploys("a", "ConfigMap a unchecked value-unknown", "ConfigMap plain unchecked value-unknown").
		deploys("b", "ConfigMap b unchecked unfilled-variable").deploys("c", "ConfigMap c created").says("`${UNSET}`, which its Kustomization's `postBuild` does not define")
	w.check("--unit=a", "--substitute=A=given").exits(0)
	w.apply("vault", secret("vars", "stringData: {A: live}"))
	w.check("--unit=a").exits(0)

	// The cluster still has the Secret, but this change prunes it.
	w.write("c/vars.yaml", secret("vars", "stringData: {A: live}"))
	base := w.commit()
	w.ok(os.Remove(filepath.Join(w.dir, "c/vars.yaml")))
	w.check(base).exits(2).says(w.expand("`Secret $NS/vars`")).deploys("b", "ConfigMap b skipped same-as-base")
	w.patch("vault", secret("vars", "stringData: {not.a.name: x}"))
	w.check("--unit=a").exits(1).says("fails on the variable `not.a.name`")
}

func testSubstitutedSecrets(w *world) {
	h := w.newHost()
	w.apply("vault", secret("vars", "stringData: {PIN: zq7, PORT: '"+strings.Split(h.address(), ":")[1]+"'}"))
	w.apply("someone", configMap("a", "url: old, key-zq7: old, public: old"))
	w.write("clusters/prod/apps.yaml", app("a", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"))
	w.write("a/a.yaml", configMap("a", "url: 'db://${PIN^^}', 'key-${PIN}': new, public: new"), configMap("named-${PIN}", ""),
		strings.Replace(deployment("invalid", "a", 1), "name: app", "name: _${PIN}", 1),
		fluxSource("HelmRepository", "charts", "url: 'http://127.0.0.1:${PORT}/${PIN}'"), helmRelease("web", fromIndex("*")), helmRelease("named", fromIndex("*")+"\nreleaseName: '${PIN}'"))
	for _, command := range []string{"check", "drift"} {
		for _, format := range []string{"json", "markdown"} {
			ran := w.run(command, "--format="+format, h.allowed()).exits(1).says("name here depends on a Secret", "never fetched or shown", "goes into `spec.releaseName`", ".data.public")
			lacks(w.T, strings.ToLower(ran.stdout+ran.stderr), "zq7")
		}
	}
	equal(w.T, "the requests", h.asked(), "")
	w.delete(configMap("a", ""))
	w.apply("kustomize-controller", configMap("a", "url: 'db://ZQ7', key-zq7: new"))
	w.run("snapshot", "-o", "../state.json").exits(0)
	lacks(w.T, strings.ToLower(w.read("../state.json")), "zq7")
}

func testEarlierSecrets(w *world) {
	const uses = "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"
	deployed := func(group, unit, name, data string) {
		labels := "labels: {" + group + ".toolkit.fluxcd.io/name: " + unit + ", " + group + ".toolkit.fluxcd.io/namespace: $NS}"
		w.apply(group+"-controller", "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", "+labels+"}, data: {"+data+"}}")
	}
	w.apply("vault", secret("vars", "stringData: {PIN: zq7, LONG: zq7-and-more}"))
	w.write("clusters/prod/apps.yaml", app("a", uses), app("b", uses), app("broken", uses), app("dropped", ""))
	w.apply("kustomize-controller", app("dropped", uses+"\ninterval: 1h\nprune: true"))
	w.write("a/a.yaml", configMap("a", "url: public, kept: visible"),
		fluxSource("HelmRepository", "charts", "url: 'http://127.0.0.1:1'"), helmRelease("web", fromIndex("*")+"\nvaluesFrom: [{kind: Secret, name: vars}]"))
	w.write("b/b.yaml", configMap("b", "url: 'db://${PIN}'"))
	w.write("broken/kustomization.yaml", "resources: [absent.yaml]")
	w.write("dropped/dropped.yaml", configMap("dropped", "url: public"))
	deployed("kustomize", "a", "a", "url: 'db://zq7-and-more', kept: visible")
	deployed("kustomize", "a", "pruned", "url: zq7")
	deployed("helm", "web", "web", "url: zq7")
	for _, unit := range []string{"b", "broken", "dropped"} {
		deployed("kustomize", unit, unit, "url: 'db://zq7'")
	}
	for _, selected := range []string{"--unit=*", "--unit=a"} {
		w.run("snapshot", selected, "--offline", "-o", "../state.json").exits(0)
		contains(w.T, w.read("../state.json"), "visible")
		lacks(w.T, w.read("../state.json"), "zq7")
	}
	w.check("--state=../state.json", "--unit=dropped").deploys("dropped", "ConfigMap dropped configured").
		says("The snapshot has stand-ins")

	deployed("kustomize", "a", "a", "url: 'db://zq7', kept: visible")
	ran := w.run("drift", "--offline", "--format=json").says(".data.url", `"valueState": "redacted"`)
	lacks(w.T, ran.stdout+ran.stderr, "zq7")
}

func testSOPS(w *world) {
	encrypted := func(a, b string) string {
		return secret("vars", "stringData: {A: 'ENC[AES256_GCM,data:"+a+"]', B: 'ENC[AES256_GCM,data:"+b+"]'}\nsops: {mac: 'ENC[AES256_GCM,data:"+a+b+"]'}")
	}
	uses := "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"
	w.write("clusters/prod/apps.yaml", app("vars", "decryption: {provider: sops}"), app("a", uses), app("b", uses))
	w.write("vars/vars.yaml", encrypted("1", "1"))
	w.write("a/a.yaml", configMap("a", "a: '${A}'"))
	w.write("b/b.yaml", configMap("b", "b: '${B}'"))
	w.check().exits(2).deploys("vars", "Secret vars created").says("is not in the cluster yet")
	w.apply("kustomize-controller", secret("vars", "data: {A: b25l, B: b25l}"))
	base := w.commit()
	w.write("vars/vars.yaml", encrypted("2", "1"))
	w.check(base).exits(2).deploys("a", "ConfigMap a unchecked value-unknown").deploys("b", "ConfigMap b skipped same-as-base").says("Its keys, their owners and its metadata were checked")
	w.patch("rotator", secret("vars", "data: {B: dHdv}"))
	contains(w.T, w.check("--unit=vars").exits(1).unitDigest("Kustomization", "vars"), ".data.B rotator overwrites")
	w.write("clusters/prod/apps.yaml", app("vars", ""))
	w.check().exits(1).says("has no `decryption`")
}

func testSuspension(w *world) {
	w.apply("kustomize-controller", app("a", ""), deployment("web", "web:1", 2))
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("a/web.yaml", deployment("web", "web:1", 2))
	request := "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a, annotations: {reconcile.fluxcd.io/requestedAt: now}}, spec: {suspend: %t}}"
	w.patch("kubectl-annotate", fmt.Sprintf(request, false))
	w.check().exits(0)
	drift := func() string {
		return strings.Join(seq.Where(strings.Split(digest(w.run("drift", "--format=json").result().Objects), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "~") && !strings.Contains(line, "pending") && !strings.Contains(line, "labels")
		}), "\n")
	}
	equal(w.T, "the drift of a request", drift(), "")
	w.patch("flux", fmt.Sprintf(request, true))
	equal(w.T, "the drift of a suspension", drift(), "~ added .spec.suspend flux keeps new")
	w.run("check").exits(0).says("left out: 1 suspension", "suspended in the cluster")

	// While it rests, someone hot-fixes. The merge that resumes it is the one that overwrites that.
	w.setImage("kubectl-set", "web", "web:hotfix")
	w.write("clusters/prod/apps.yaml", app("a", "suspend: true"))
	base := w.commit()
	w.write("a/more.yaml", configMap("more", ""))
	w.check(base).exits(0).deploys("a", "ConfigMap more skipped suspended", "Deployment web skipped suspended").says(`"suspended": true`)
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.check(base).exits(1).says("overwrites", "until `flux resume`")
}

func testOtherClusters(w *world) {
	w.apply("someone", configMap("a", "a: here"))
	w.write("clusters/prod/apps.yaml", app("a", "kubeConfig: {secretRef: {name: edge}}"))
	w.write("a/a.yaml", configMap("a", "a: new"))
	w.run("check").exits(2).says("no cluster is mapped for `clusters/prod/apps.yaml`", "--cluster-context edge=CONTEXT")
	w.patch("someone", configMap("a", "a: there"))
	edge := "--cluster-state=edge=../" + filepath.Base(w.dump("../edge.yaml", configMap("a", "")))
	w.delete(configMap("a", ""))
	w.check(edge).exits(1).says(`"live": "there"`, `"cluster": "edge"`)

	// Of two roots, the cluster's own Kustomization says which is its.
	w.write("clusters/staging/apps.yaml", app("a", ""))
	w.run("check", "--cluster-state=staging=../edge.yaml", "--unit=a").exits(1).says("`staging`: Checked 1 object", "no cluster is mapped for `clusters/prod/apps.yaml`")
	w.apply("flux", kustomization("flux-system", "path: ./clusters/staging"))
	defer w.delete(kustomization("flux-system", ""))
	w.run("check").exits(2).says("`staging`: Checked 2 objects", "cluster `prod`")
	w.patch("flux", kustomization("flux-system", "path: ./clusters/dev"))
	w.run("check").exits(2).says("the cluster is deployed from clusters/dev")
}

func testCycles(w *world) {
	w.write("clusters/prod/apps.yaml", app("a", "dependsOn: [{name: b}]"), app("b", "dependsOn: [{name: a}]"), app("c", ""), app("self", ""))
	w.write("a/a.yaml", configMap("a", ""))
	w.write("b/b.yaml", configMap("b", ""))
	w.write("c/d.yaml", app("d", ""))
	w.write("d/c.yaml", app("c", ""))
	w.write("self/self.yaml", app("self", ""))
	w.check().exits(1).deploys("a", "Kustomization a rejected cycle").deploys("d", "Kustomization d rejected cycle").deploys("self", "Kustomization self created").
		says(w.expand("`Kustomization $NS/c` → `Kustomization $NS/d` → `Kustomization $NS/c`"), "Its `dependsOn` is a cycle")
	w.write("clusters/prod/apps.yaml", app("self", "postBuild: {substitute: {N: x}}"))
	w.write("self/self.yaml", strings.Replace(app("self", "postBuild: {substitute: {N: 'x${N}'}}"), "name: self", "name: 'self-${N}'", 1))
	w.run("units").exits(0).says("past the limit of 32 levels")
}

func testDependencies(w *world) {
	w.write("a/a.yaml", configMap("a", ""))
	w.write("b/b.yaml", configMap("b", ""))
	w.write("clusters/prod/apps.yaml", app("a", "dependsOn: [{name: b}]"), app("b", ""))
	base := w.commit()
	w.apply("kustomize-controller", app("b", "interval: 1h\nprune: true"))
	w.write("clusters/prod/apps.yaml", app("a", "dependsOn: [{name: b}]"))
	w.check(base).exits(1).deploys("a", "Kustomization a rejected invalid").says(w.expand("This change removes `Kustomization $NS/b`"))

	// Another repository may deploy it.
	w.check().exits(0)
	w.run("snapshot", "--scope=objects", "-o", "../state.json").exits(0)
	w.check("--state=../state.json").exits(0)

	w.write("clusters/prod/apps.yaml", app("a", "dependsOn: [{name: typo}]"), app("b", ""))
	w.check(base).exits(1).deploys("a", "Kustomization a rejected invalid").says("nor in the cluster")
	w.check(base, "--state=../state.json").exits(2).deploys("a", "Kustomization a unchecked value-unknown")
	w.check(w.commit()).exits(0)
	w.write("clusters/prod/lost.yaml", fromSource(app("lost", ""), "GitRepository", "unknown"))
	w.check().exits(2).deploys("a", "Kustomization a unchecked source-unavailable")
}

func testFaultyUnits(w *world) {
	noGolden(w.T, "the hint for an unknown kind names the CRDs that other subtests have made")
	w.write("clusters/prod/apps.yaml", app("absent", ""), app("broken", ""), app("remote", ""), app("escapes", ""), fromSource(app("bucket", ""), "Bucket", "files"),
		fluxSource("Bucket", "files", ""), fromSource(app("lost", ""), "GitRepository", "unknown"), app("good", ""))
	w.write("broken/a.yaml", "apiVersion: v1\nkind: [ConfigMap\n")
	w.write("remote/kustomization.yaml", "resources: ['https://127.0.0.1:1/base.yaml']")
	w.write("../outside.yaml", configMap("outside", ""))
	w.write("escapes/kustomization.yaml", "resources: [../../outside.yaml]")
	w.write("good/a.yaml", configMap("a", ""), "{apiVersion: other.example.com/v1, kind: Widget, metadata: {name: one}}")
	w.check().exits(1).deploys("absent", "Kustomization absent rejected render").deploys("broken", "Kustomization broken rejected render").
		deploys("escapes", "Kustomization escapes rejected render").deploys("remote", "Kustomization remote unchecked source-unavailable").
		deploys("bucket", "Kustomization bucket unchecked source-unavailable").deploys("lost", "Kustomization lost unchecked source-unavailable").
		deploys("good", "ConfigMap a created", "Widget one unchecked source-unavailable").says("broken/a.yaml:2", "was not rendered, and may bring it")
	w.write("clusters/prod/lost.yaml", strings.Replace(app("astray", ""), "targetNamespace: $NS", "targetNamespace: misspelt", 1))
	w.write("astray/a.yaml", configMap("a", ""))
	w.check("--unit=astray").says("no unit brings it")
	w.write("../files/bucket/a.yaml", configMap("stored", ""))
	w.check("--unit=bucket", "--source=Bucket/$NS/files=../files").exits(0).deploys("bucket", "ConfigMap stored created")
}

func testForeignFiles(w *world) {
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("a/a.yaml", configMap("a", ""))
	w.write("a/.sops.yaml", "creation_rules: []")
	w.write("a/Taskfile.yaml", "tasks: {}")
	w.write(".github/workflows/ci.yaml", "on: push")
	w.write("talos/patch.yaml", "machine: {{ .Values }}")
	w.run("check").exits(0).says("1 file that is no manifest", "`a/Taskfile.yaml`")
	base := w.commit()
	w.write("a/linter.yaml", "rules: {}")
	w.run("check", base).exits(1).says("This change adds `a/linter.yaml`")
	w.write("a/.sourceignore", "linter.yaml\r\n.sops.yaml\r\n")
	w.run("check", base).exits(0)
}

func testOtherRepositories(w *world) {
	w.write("../served/tenant/a/a.yaml", configMap("old", ""), app("b", ""))
	w.git("../served/tenant", "init -qb main", "add .", "commit -qm one", "tag -am one v1.0.0")
	w.write("../served/tenant/a/a.yaml", configMap("new", ""))
	w.git("../served/tenant", "commit -qam two")
	server := w.serveGit(filepath.Join(w.dir, "../served"))
	allowed := "--allow-host=" + strings.TrimPrefix(server.URL, "http://")
	write := func(reference string) {
		w.write("clusters/prod/apps.yaml", fluxSource("GitRepository", "tenant", "url: '"+server.URL+"/tenant', ref: {"+reference+"}"), fromSource(app("a", ""), "GitRepository", "tenant"))
	}
	w.write("b/b.yaml", configMap("b", ""))
	write("branch: main")
	base := w.commit()
	w.run("check", base, allowed).exits(0).says("its remote source was not fetched")
	write("semver: 1.x")
	w.check(base, allowed).exits(0).deploys("a", "ConfigMap old created", "Kustomization b created").deploys("b", "ConfigMap b created")

	// This repository under another name, first at its own branch and then at a tag.
	w.git(".", "init -qb main", "remote add origin git@git.example.com:acme/shop.git", "add .", "commit -qm one", "tag v1")
	own := func(reference string) {
		w.write("clusters/prod/apps.yaml", fluxSource("GitRepository", "own", "url: https://git.example.com/acme/shop, ref: {"+reference+"}"), fromSource(app("b", ""), "GitRepository", "own"))
		w.write("../main/clusters/prod/apps.yaml", w.read("clusters/prod/apps.yaml"))
	}
	w.write("b/b.yaml", configMap("renamed", ""))
	own("branch: main")
	w.check(base, "--offline").exits(0).deploys("b", "ConfigMap renamed created")
	own("tag: v1")
	w.check(base, "--offline").exits(0).deploys("b", "ConfigMap b skipped same-as-base").says("this repository at `v1`", `"changed": true`)
}

func testFollowedFix(w *world) {
	w.autoscaledWeb("kustomize-controller")
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("clusters/staging/apps.yaml", app("a", ""))
	w.write("a/web.yaml", deployment("web", "web:1", 2))
	w.run("fix", "clusters/prod").exits(0).says("+++ b/clusters/prod/apps.yaml", "+  ignore:")
	equal(w.T, "the file that staging shares", w.read("a/web.yaml"), deployment("web", "web:1", 2))
	w.check("clusters/prod").exits(0).deploys("a", "Deployment web configured", "- .spec.replicas kube-controller-manager handled cede proven")
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.ok(os.RemoveAll(filepath.Join(w.dir, "clusters/staging")))
	w.run("fix").exits(0).says("Ceded 1 conflict")
	equal(w.T, "the file", w.read("a/web.yaml"), deployment("web", "web:1", 0))
}

func testFollowedRights(w *world) {
	w.apply("platform", configMap("vars", "TAG: v2"))
	w.apply("kustomize-controller", deployment("web", "web:v1", 2))
	w.setImage("kubectl-set", "web", "web:hotfix")
	w.write("clusters/prod/apps.yaml", app("a", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: none, optional: true}]}"))
	w.write("a/web.yaml", deployment("web", "web:${TAG}", 2))
	want := digest(w.check().exits(1).says(`"proposed": "web:v2"`).result().Objects)
	w.kubeconfig = w.kubeconfigFor(w.become("reader", "--cluster=mirror"))
	w.eventually("the roles", func() bool { return w.check("--cluster=mirror").code == 1 })
	lacks(w.T, w.check("--cluster=mirror").finds(want).stdout, "leftOut")
	contains(w.T, w.run("snapshot", "-o", "../state.json").exits(0).stderr, "`--scope objects` needs no more")
	w.run("snapshot", "--scope=objects", "-o", "../state.json").exits(0)
	w.check("--state=../state.json").finds(want)
}

func testManyUnits(w *world) {
	var apps []string
	for index := range 200 {
		name := fmt.Sprint("app-", index)
		apps = append(apps, app(name, ""))
		w.write(name+"/a.yaml", configMap(name, "a: ours"))
	}
	w.write("clusters/prod/apps.yaml", apps...)
	w.apply("someone", configMap("app-7", "a: theirs"))
	comment := w.run("check", "--format=markdown").exits(1).says(w.expand("Of 201 units: 1 with findings (`Kustomization/$NS/app-7`), 200 clean.")).stdout
	unfolded := unfoldedPart(comment)
	lacks(w.T, unfolded, "app-88")
	equal(w.T, "the unfolded part is short", len(unfolded) < 3000, true)
}

func testFollowingAction(w *world) {
	h := w.newHub()
	w.apply("kustomize-controller", deployment("web", "web:1", 2))
	w.setImage("kubectl-set", "web", "web:hotfix")
	apps := w.write("clusters/prod/apps.yaml", app("a", ""), app("b", ""))
	h.base = map[string]string{apps: w.read(apps), "a/web.yaml": deployment("web", "web:1", 2), "b/b.yaml": w.read(w.write("b/b.yaml", configMap("b", "")))}
	h.changed(w, w.write("a/web.yaml", deployment("web", "web:2", 2)), 1, 15)
	w.action(h, "pull_request", "paths=", "field-manager=").exits(1).says("::error file=a/web.yaml,line=15")
	contains(w.T, h.comment(w), "/a/web.yaml#L15", "2 not touched by this change")
	for range 2 {
		w.action(h, "schedule", "command=drift", "paths=", "field-manager=").exits(1)
	}
	equal(w.T, "the drift issues", len(h.issues), 1)
	contains(w.T, h.issues[0].GetBody(), "ongoing since")
}

func testNotFollowed(w *world) {
	w.apply("someone", configMap("a", "a: theirs"))
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("a/a.yaml", configMap("a", "a: ours"))
	lacks(w.T, w.run("check", "clusters/prod").exits(1).stdout, "left out")
	w.run("check", "clusters/prod", "--follow=false").exits(0).says("Warning", "what is deployed by 1 Kustomization")
	w.check("clusters/prod/apps.yaml", "--deployer=kubectl").exits(1).says(`"parent": "default"`, `"deployer": "kubectl"`)
	w.run("check", "--follow=false").exits(2).says("no paths to check")
	w.run("check", "clusters/prod", "--follow=false", "--unit=a").exits(2).says("--follow")
	w.write(".ssa-preflight.yaml", "{version: 1, paths: [clusters/prod], follow: true, unit: [a], offline: true}")
	w.run("check").exits(1).says("Of 1 unit")
}

func testChangedCRD(w *world) {
	w.apply("kustomize-controller", crd("Widget", "size: {type: integer}"))
	w.write("clusters/prod/apps.yaml", app("crds", ""), app("a", ""))
	w.write("crds/crd.yaml", crd("Widget", "size: {type: integer}"))
	w.write("a/a.yaml", custom("Widget", "one", "size: 1"))
	base := w.commit()
	w.write("crds/crd.yaml", crd("Widget", "size: {type: integer, minimum: 2}"))
	w.check(base).exits(1).deploys("a", "Widget one rejected invalid")
	w.write("crds/crd.yaml", crd("Widget", "size: {type: integer}, colour: {type: string}"))
	w.write("a/a.yaml", custom("Widget", "one", "colour: red"))
	w.check(base).exits(0).deploys("a", "Widget one created")
}

func testMovedRoot(w *world) {
	w.apply("flux", kustomization("flux-system", "path: ./clusters/prod"))
	defer w.delete(kustomization("flux-system", ""))
	point := func(from, to string) {
		w.write(from+"/flux-system/gotk-sync.yaml", kustomization("flux-system", "path: ./"+to))
	}
	w.write("clusters/prod/apps.yaml", app("a", ""))
	w.write("next/prod/apps.yaml", app("a", required+"patches: [{target: {name: web}, patch: '- {op: add, path: /spec/replicas, value: -5}'}]"))
	w.write("a/web.yaml", deployment("web", "web:1", 2))
	point("clusters/prod", "clusters/prod")
	base := w.commit()
	point("clusters/prod", "clusters/prd")
	w.check(base).exits(1).says("has no folder `clusters/prd`")
	point("clusters/prod", "next/prod")
	w.check(base).exits(1).deploys("a", "Deployment web rejected invalid")
	w.ok(os.Rename(filepath.Join(w.dir, "clusters/prod"), filepath.Join(w.dir, "clusters/live")))
	point("clusters/live", "clusters/live")
	w.check(base).exits(2).says("deployed from clusters/prod, which this change removes")
}

func testDeclaredTwice(w *world) {
	w.write("clusters/prod/apps.yaml", app("a", ""), app("b", ""))
	w.write("a/c.yaml", app("c", ""))
	w.write("b/c.yaml", app("c", "interval: 5m"))
	w.write("c/c.yaml", configMap("c", ""))
	w.check().deploys("c", "ConfigMap c created")
	base := w.commit()
	w.write("b/c.yaml", app("c", "namePrefix: x-"))
	w.check(base).deploys("c", "Kustomization c unchecked value-unknown").says(w.expand("`Kustomization $NS/a` and `Kustomization $NS/b`"))
	w.check(w.commit()).deploys("c", "Kustomization c skipped same-as-base")
	w.write("b/c.yaml", app("c", "namePrefix: y-"))
	w.check(base).deploys("c", "Kustomization c unchecked value-unknown")
}

func testBrokenBefore(w *world) {
	w.write("clusters/prod/apps.yaml", app("remote", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"), app("broken", ""), app("good", ""))
	w.write("remote/kustomization.yaml", "{resources: ['https://127.0.0.1:1/base.yaml', ../base], patches: [{path: ../patch.yaml}]}")
	w.write("base/kustomization.yaml", "configMapGenerator: [{name: a, files: [key=../shared/text]}]")
	w.write("broken/kustomization.yaml", "resources: [absent.yaml]")
	w.write("good/vars.yaml", configMap("vars", "A: one"))
	w.write("shared/text", "one")
	w.write("patch.yaml", configMap("a", "a: one"))
	base := w.commit()
	w.write("good/a.yaml", configMap("a", ""))
	w.check(base).exits(0).deploys("remote", "Kustomization remote skipped same-as-base").deploys("broken", "Kustomization broken skipped same-as-base")
	for _, file := range []string{"patch.yaml", "shared/text", "good/vars.yaml"} {
		w.commit()
		w.write(file, strings.Replace(w.read(file), "one", "two", 1))
		w.check(base).exits(2).deploys("remote", "Kustomization remote unchecked source-unavailable")
	}
}
