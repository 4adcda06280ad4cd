package e2e

import (
	"fmt"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

func (w *world) objects(documents ...string) (objects []preflight.Object) {
	for _, manifest := range w.decode(documents...) {
		objects = append(objects, preflight.Object{Manifest: manifest})
	}
	return objects
}

func TestLibraryChecksObjects(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("deployer")
	objects := w.objects(deployment("web", "web:2", 2))
	untouched := objects[0].Manifest.DeepCopy()
	options := preflight.Options{FieldManager: "deployer", Namespace: w.namespace}
	result, err := preflight.Check(t.Context(), w.server.config, objects, options)
	w.ok(err)
	equal(t, "the result", digest(result.Objects), "Deployment web conflict\n"+cedeReplicas)
	equal(t, "the headline", report.Headline(result), w.expand("Failed: the deploy will fail on `Deployment $NS/web` because someone else has set a value that Git changes"))
	equal(t, "the manifest", fmt.Sprint(objects[0].Manifest), fmt.Sprint(untouched))

	options.BaseObjects = w.objects(deployment("web", "web:2", 2))
	result, err = preflight.Check(t.Context(), w.server.config, objects, options)
	w.ok(err)
	equal(t, "the verdict on what the base has too", result.Verdict, api.VerdictPass)

	options.BaseObjects = nil
	options.Rules = []api.Rule{{Action: api.ActionExclude, Kind: "Deployment", Reason: "moving"}}
	result, err = preflight.Check(t.Context(), w.server.config, objects, options)
	w.ok(err)
	equal(t, "the excluded object", result.Objects[0].Status, api.StatusSkipped)
}

func TestLibraryRefusesWhatItCannotCheck(t *testing.T) {
	w := newWorld(t)
	some := w.objects(configMap("a", ""))
	for want, each := range map[string]struct {
		objects []preflight.Object
		options preflight.Options
	}{
		"there is nothing to check":   {},
		"give one of them":            {some, preflight.Options{Paths: []string{"k8s"}}},
		"objects[0] has no Manifest":  {[]preflight.Object{{}}, preflight.Options{}},
		"there are two bases":         {some, preflight.Options{Base: ".", BaseObjects: some}},
		"a drift scan has no base":    {some, preflight.Options{Drift: true, BaseObjects: some}},
		"give a checkout of the base": {some, preflight.Options{Base: "absent"}},
		"--fail-on":                   {some, preflight.Options{FailOn: "everything"}},
	} {
		_, err := preflight.Check(t.Context(), w.server.config, each.objects, each.options)
		contains(t, fmt.Sprint(err), want)
	}
}

// The test is not parallel, since paths start from the working directory.
func TestLibraryFindsWhatTheCLIFinds(t *testing.T) {
	noGolden(t, "it compares two interfaces")
	w := checkoutOn(t, newController(t, "kubectl", false, fluxKinds...).server)
	unit := pruning("web", "prune: true")
	w.list(unit, "$NS_data__PersistentVolumeClaim")
	w.apply("kustomize-controller", markedClaim("data", "web"), configMap("conf", "old: git, fresh: one"))
	w.patch("kubectl-edit", configMap("conf", "old: edited"))
	w.force("operator", configMap("conf", "fresh: one"))
	w.write("clusters/prod/apps.yaml", unit)
	w.write("web/all.yaml", configMap("conf", "old: git, fresh: one"), claim("data", ""))
	base := w.commit()
	w.write("web/all.yaml", configMap("conf", "old: git, fresh: two"))
	want := w.check(base).exits(1).result()

	t.Chdir(w.dir)
	options := preflight.Options{WholeRepository: true, Base: "../main", Offline: true, CacheDir: t.TempDir()}
	got, err := preflight.Check(t.Context(), w.server.config, nil, options)
	w.ok(err)
	equal(t, "the findings", findingsOf(got), findingsOf(want))
	equal(t, "the headline", report.Headline(got), report.Headline(want))
	contains(t, findingsOf(got), "PersistentVolumeClaim data deleted ! data-loss", ".data.fresh operator")
}
