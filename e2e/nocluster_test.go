package e2e

import (
	"strings"
	"testing"
)

// withNoCluster makes the manifests the base, and gives a check of the next ones that has no kubeconfig.
func withNoCluster(t *testing.T, base ...string) (w *world, check func(next ...string) outcome) {
	w = checkoutOn(t, live)
	w.kubeconfig = "none"
	w.write("k8s/all.yaml", base...)
	flag := w.commit()
	return w, func(next ...string) outcome {
		t.Helper()
		w.write("k8s/all.yaml", next...)
		return w.check("k8s", "--deployer=kubectl", "--cluster=embedded", flag)
	}
}

func TestBaseStandsInForTheCluster(t *testing.T) {
	t.Parallel()
	web := deployment("web", "web:1.0", 2)
	w, check := withNoCluster(t, web, claim("data", ""))

	check(deployment("web", "web:1.1", 2), claim("data", "")).exits(0).changes(
		`Deployment web .image "web:1.0" "web:1.1"`, "Deployment web restarts web")
	contains(t, verdictOf(w.run("check", "k8s", "--deployer=kubectl", "--cluster=embedded", "--base=../main")), "Validated: this change updates and restarts")

	check(strings.ReplaceAll(web, "app: web", "app: other"), claim("data", "")).exits(1).
		finds("Deployment web rejected immutable", "PersistentVolumeClaim data unchanged")
	check(web, strings.Replace(claim("data", ""), "1Gi", "2Gi", 1)).exits(0).
		changes(`PersistentVolumeClaim data .spec.resources.requests.storage "1Gi" "2Gi"`).says("inexactReason")
	check(web, strings.Replace(claim("data", ""), "1Gi", "500Mi", 1)).exits(1)
	check(web, claim("data", ""), custom("Pool", "main", ""), crd("Pool", "")).exits(1).says(`"code": "order"`)
	check(deployment("web", "web:1.0", 0), claim("data", ""), hpa("web", 2)).exits(1).says(`"code": "reset"`)
}

func TestAutoscalerMayHoldTheCountThatGitDrops(t *testing.T) {
	t.Parallel()
	_, check := withNoCluster(t, deployment("web", "web:1", 2), hpa("web", 2))
	check(deployment("web", "web:1", 0), hpa("web", 2)).exits(0).says(`"code": "may-reset"`)
}

func TestUnknownBaseMakesNothingNew(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	w.kubeconfig = "none"
	w.write("../generated.yaml", "mode: fast")
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	w.write("chart/templates/a.yaml", configMap("a", "mode: '{{ .Values.mode }}'")+`{{ if .Values.broken }}{{ fail "no" }}{{ end }}`)
	w.write("chart/values.yaml", "broken: true")
	base := w.commit()
	w.write("chart/values.yaml", "broken: false")
	for flag, note := range map[string]string{
		"--values=../generated.yaml": "only validated, and has no diff", "--release=shop": "The base fails to render",
	} {
		ran := w.run("check", "chart", "--cluster=embedded", "--allow-path=..", base, flag).exits(0)
		lacks(t, ran.says("Validated: the API server accepts 1 object", note).stdout, "NEW", "restarts", "base branch deployed")
	}
}

func TestMissingCredentialIsNeverValidated(t *testing.T) {
	w, _ := withNoCluster(t, configMap("a", "a: one"))
	w.write("k8s/all.yaml", configMap("a", "a: two"))
	ran := w.run("check", "k8s", "--deployer=kubectl", "--base=../main").exits(2)
	lacks(t, ran.stdout+ran.stderr, "Validated")
}

func TestKindWithoutItsCRDIsComparedAsText(t *testing.T) {
	t.Parallel()
	_, check := withNoCluster(t, custom("Pool", "main", "size: 1"))
	check(custom("Pool", "main", "size: 2"), custom("Pool", "spare", "size: 1")).exits(0).
		changes("Pool main .spec.size 1 2", "Pool spare is new").says(`"noCRD": true`)
	check(custom("Pool", "Not_A_Name", "size: 2")).exits(1)
}

func TestHelmDestroysDataWithNoCluster(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	w.kubeconfig = "none"
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	w.write("chart/templates/all.yaml", claim("data", ""), note("old"), note("stays"))
	base := w.commit()
	w.write("chart/templates/all.yaml", note("stays"))
	w.check("chart", "--release=shop", "--cluster=embedded", base).exits(1).deletes("data deleted data-loss, old deleted").
		says("reclaim policy could not be read")
}

func TestEnvironmentsWithNoClusterAreKeptApart(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	w.kubeconfig = "none"
	w.write(".ssa-preflight.yaml", "version: 1\ndeployer: kubectl\ntargets:\n"+
		"  - {name: staging, paths: [staging], cluster: staging}\n  - {name: prod, paths: [prod], cluster: prod}")
	w.write("staging/a.yaml", configMap("a", "env: staging, mode: slow"))
	w.write("prod/a.yaml", configMap("a", "env: prod, mode: slow"))
	base := w.commit()
	w.write("staging/a.yaml", configMap("a", "env: staging, mode: fast"))
	w.write("prod/a.yaml", configMap("a", "env: prod, mode: fast"))
	w.check("--cluster=embedded", base).exits(0).changes(`ConfigMap a .data.mode "slow" "fast"`, `ConfigMap a .data.mode "slow" "fast"`)
	comment := w.run("check", "--cluster=embedded", base, "--format=markdown").exits(0).stdout
	equal(t, "the diffs that the two share", strings.Count(comment, "+ data.mode: fast"), 1)
}

// A command that tests the sandbox's uid or times would do nothing to the real object.
func TestPlanWithNoClusterIsPinnedToNothing(t *testing.T) {
	t.Parallel()
	web := deployment("web", "web:1", 2)
	_, check := withNoCluster(t, web)
	lacks(t, check(strings.ReplaceAll(web, "app: web", "app: other")).exits(1).says("delete the object after the merge").stdout, "metadata.uid")
	lacks(t, check(strings.Replace(web, "spec:\n", "spec:\n  strategy: {type: Recreate}\n", 1)).exits(1).says("remove the old `rollingUpdate`").stdout, "/time")
}

func TestAnyServiceAddressIsTakenWithNoCluster(t *testing.T) {
	t.Parallel()
	service := func(port string) string {
		return named("Service", "dns", "", "spec: {clusterIP: 172.20.0.10, ports: [{name: dns, port: 53, targetPort: "+port+"}]}")
	}
	_, check := withNoCluster(t, service("53"))
	check(service("5353")).exits(0).finds("Service dns configured")
}

func TestBarePodRestartsForItsImage(t *testing.T) {
	t.Parallel()
	pod := func(image string) string {
		return named("Pod", "tool", "", "spec: {containers: [{name: app, image: '"+image+"'}]}")
	}
	_, check := withNoCluster(t, pod("tool:1.0"))
	check(pod("tool:1.1")).exits(0).changes(`Pod tool .spec.containers[name="app"].image "tool:1.0" "tool:1.1"`, "Pod tool restarts tool")
}

func TestApplicationThatMovesMakesNewObjects(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	w.kubeconfig = "none"
	w.git(".", "init -qb main", "remote add origin git@git.example.com:$NS/deploy")
	w.write("web/a.yaml", configMap("a", "a: b"))
	w.write("apps/web.yaml", application("web", "destination: {name: in-cluster, namespace: first}"))
	base := w.commit()
	w.write("apps/web.yaml", application("web", "destination: {name: in-cluster, namespace: second}"))
	w.check("--cluster=embedded", base).exits(0).changes("ConfigMap a is new")
}

func TestReleaseThatIsInstalledAgainRestarts(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	w.kubeconfig = "none"
	release := func(name string) string {
		return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web, namespace: shop}, spec: {releaseName: " +
			name + ", chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}}}"
	}
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("chart/templates/web.yaml", deployment("web", "web:1", 2))
	w.write("clusters/prod/web.yaml", release("first"))
	base := w.commit()
	w.write("clusters/prod/web.yaml", release("second"))
	ran := w.run("check", "--cluster=embedded", base, "--format=markdown")
	contains(t, ran.stdout, "**Restarts** `Deployment shop/web`. The deploy deletes it and creates it again.")
}

func TestDeletionInOneEnvironmentHidesNoRestartInAnother(t *testing.T) {
	t.Parallel()
	noGolden(t, "it is about the restarts alone")
	w := checkoutOn(t, live)
	w.kubeconfig = "none"
	w.write(".ssa-preflight.yaml", "version: 1\ntargets:\n"+
		"  - {name: staging, paths: [staging], cluster: staging}\n  - {name: prod, paths: [prod], cluster: prod}")
	web := annotated(withContainer(deployment("web", "web:1", 1), "envFrom: [{configMapRef: {name: a}}]"), "reloader.stakater.com/auto: 'true'")
	for _, environment := range []string{"staging", "prod"} {
		w.write(environment+"/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
		w.write(environment+"/templates/all.yaml", configMap("a", "mode: slow"), web)
	}
	base := w.commit()
	w.write("staging/templates/all.yaml", configMap("a", "mode: fast"))
	w.write("prod/templates/all.yaml", configMap("a", "mode: fast"), web)
	const edit = `ConfigMap a .data.mode "slow" "fast"`
	w.check("--cluster=embedded", base).exits(0).deletes("web deleted").changes(edit, edit, "ConfigMap a restarts web")
}
