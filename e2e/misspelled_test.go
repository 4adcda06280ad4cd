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
	w.write("clusters/prod/other.yaml", app("other", "interval: 1h\nprune: true\nfromLater: true"))
	w.write("other/a.yaml", configMap("other", ""))
	w.write("clusters/prod/web.yaml", app("web", "interval: 1h\nprune: true"))
	base := w.commit()
	with := func(spec string) outcome {
		w.write("clusters/prod/web.yaml", app("web", spec))
		return w.run("check", base, "--cluster=embedded")
	}
	with("interval: 1h\nprune: true\nwiat: true").exits(1).says("wiat", "Its CRD is not at hand")
	with("prune: true").exits(1).says("spec.interval", "Required")
	with("interval: 1d\nprune: true").exits(1).says("spec.interval", "should match")
	w.write("clusters/prod/source.yaml", fluxSource("OCIRepository", "signed", "interval: 1h, url: oci://registry.example.com/a, verify: {secretRef: {name: key}}"))
	contains(w.T, verdictOf(with("interval: 2h\nprune: true\nwait: true\nfromLater: false").exits(0)), "Validated")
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
	contains(w.T, verdictOf(with("project: taem").exits(0).says("No Application used the project `taem`")), "Warning")
	contains(w.T, verdictOf(with("destination: {server: 'https://kubernetes.defualt.svc', namespace: $NS}").exits(0).
		says("deployed to the cluster `kubernetes.defualt.svc` before")), "Warning")
	// Argo CD applies client-side, so the server drops the field with a warning.
	with("syncPolicy: {automated: {selfheal: true}}").exits(0).says(`unknown field "spec.syncPolicy.automated.selfheal"`)
	with("syncPolicy: {retry: {limit: many}}").exits(1).says("spec.syncPolicy.retry.limit")

	// Another Application shows that these exist.
	contains(w.T, verdictOf(with(team).exits(0)), "Validated")
	lacks(w.T, with(lab).exits(0).stdout, "check the spelling")
}
