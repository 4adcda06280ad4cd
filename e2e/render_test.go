package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func TestRenderPrintsEveryUnit(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	w.kubeconfig = "none"
	w.write("clusters/prod/apps.yaml", app("a", required), app("b", required+"postBuild: {substitute: {TAG: v2}}"))
	w.write("a/all.yaml", configMap("settings", "mode: fast"), secret("db", "data: {password: dHIwdWI0ZG9y}"))
	w.write("b/web.yaml", deployment("web", "web:${TAG}", 2))
	ran := w.run("render").exits(0).says("image: web:v2", "mode: fast", "b/web.yaml")
	lacks(t, ran.stdout, "dHIwdWI0ZG9y", "tr0ub4dor")

	printed := w.decode(ran.stdout)
	titles := seq.Map(printed, func(o *unstructured.Unstructured) string { return o.GetKind() + " " + o.GetName() })
	equal(t, "the objects", strings.Join(titles, ", "), "Kustomization a, Kustomization b, ConfigMap settings, Secret db, Deployment web")
	// What stands in for a hidden value is valid in its place.
	w.write("../rendered.yaml", ran.stdout)
	w.run("check", "../rendered.yaml", "--allow-path=..", "--follow=false", "--cluster=embedded").exits(0)

	w.write("a/kustomization.yaml", "resources: [absent.yaml]")
	broken := w.run("render").exits(2)
	contains(t, broken.stderr, "absent.yaml")
	contains(t, broken.stdout, "image: web:v2")
}
