package e2e

import (
	"strings"
	"testing"
)

// A repository seldom has the CRDs of Flux or Argo CD, nor the projects and the clusters that Argo CD knows.
func TestMisspelledDeclarationsWithNoCluster(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*world){"Flux": testMisspelledFlux, "Argo CD": testMisspelledArgoCD} {
		t.Run(name, func(t *testing.T) {
			w := checkoutOn(t, live)
			w.git(".", "init -qb main", "remote add origin "+ownAddress)
			w.write("web/a.yaml", configMap("web", ""))
			test(w)
		})
	}
}

func testMisspelledFlux(w *world) {
	// The field fromLater stands for one of a later Flux, which the base shows the cluster to have.
	w.write("clusters/prod/other.yaml", app("other", required+"fromLater: true"))
	w.write("other/a.yaml", configMap("other", ""))
	w.write("clusters/prod/web.yaml", app("web", required))
	base := w.commit()
	with := func(spec string) outcome {
		w.write("clusters/prod/web.yaml", app("web", spec))
		return w.run("check", base, "--cluster=embedded")
	}
	with(required+"wiat: true").exits(1).says("wiat", "Its CRD is not at hand")
	with("prune: true").exits(1).says("spec.interval", "Required")
	with("interval: 1d\nprune: true").exits(1).says("spec.interval", "should match")
	w.write("clusters/prod/source.yaml", fluxSource("OCIRepository", "signed", "interval: 1h, url: oci://registry.example.com/a, timeout: null, verify: {secretRef: {name: key}}"))
	contains(w.T, verdictOf(with("interval: 2h\nprune: true\nwait: true\nfromLater: false").exits(0)), "Validated")

	// An object that moves on from a beta version is held to the fields of its new one.
	w.write("clusters/prod/source.yaml", "{apiVersion: source.toolkit.fluxcd.io/v1beta2, kind: HelmRepository, metadata: {name: charts, namespace: $NS}, spec: {url: 'https://example.com', former: a}}")
	base = w.commit()
	w.write("clusters/prod/source.yaml", fluxSource("HelmRepository", "charts", "url: 'https://example.com', intervall: 1h"))
	w.run("check", base, "--cluster=embedded").exits(1).says("intervall")
	w.write("clusters/prod/source.yaml", fluxSource("HelmRepository", "charts", "url: 'https://example.com', interval: 1h"))
	w.run("check", base, "--cluster=embedded").exits(0)
}

func testMisspelledArgoCD(w *world) {
	const team, lab = "project: team\n", "destination: {name: lab, namespace: $NS}\n"
	w.write("root.yaml", application("apps", ""))
	w.write("apps/other.yaml", application("other", team+lab))
	w.write("other/a.yaml", configMap("other", ""))
	w.write("apps/web.yaml", application("web", ""))
	base := w.commit()
	with := func(settings string) outcome {
		w.write("apps/web.yaml", application("web", strings.TrimSpace(settings)))
		return w.run("check", base, "--cluster=embedded")
	}
	contains(w.T, verdictOf(with("project: taem").exits(0).says("No unit has its project `taem`")), "Warning")
	contains(w.T, verdictOf(with("destination: {server: 'https://kubernetes.defualt.svc', namespace: $NS}").exits(0).
		says("for its cluster `kubernetes.defualt.svc`")), "Warning")
	// Argo CD applies client-side, so the server drops the field with a warning.
	dropped := with("syncPolicy: {automated: {selfheal: true}}").exits(0).says(`unknown field "spec.syncPolicy.automated.selfheal"`)
	contains(w.T, verdictOf(dropped), "Warning", "has no effect")
	with("syncPolicy: {'[a](b) @team': 1}").exits(0).says("without it: `unknown field \"spec.syncPolicy.[a](b) @team\"`")
	with("syncPolicy: {retry: {limit: many}}").exits(1).says("spec.syncPolicy.retry.limit")

	// Another Application shows that these exist.
	contains(w.T, verdictOf(with(team).exits(0)), "Validated")
	lacks(w.T, with(lab).exits(0).stdout, "check that name")

	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: lab, namespace: $NS, labels: {argocd.argoproj.io/secret-type: cluster}}, stringData: {name: lab, server: 'https://lab.example.com'}}"
	w.write("apps/lab.yaml", secret)
	base = w.commit()
	w.remove("apps/lab.yaml")
	contains(w.T, verdictOf(with(lab).exits(0).says("for its cluster `lab`")), "Warning")
}
