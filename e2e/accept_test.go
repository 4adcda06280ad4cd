package e2e

import (
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// wantWayToMerge requires a check to fail, and to warn once the rules that its comment offers are pasted.
func (w *world) wantWayToMerge(code int, arguments ...string) {
	w.Helper()
	rules := strings.Join(w.check(arguments...).exits(code).result().SuggestedRules, "\n")
	w.run(append([]string{"check", "--format=markdown"}, arguments...)...).exits(code).says(rules)

	w.write(".ssa-preflight.yaml", "version: 1\nrules:\n"+rules)
	defer w.remove(".ssa-preflight.yaml")
	contains(w.T, verdictOf(w.run(append([]string{"check"}, arguments...)...).exits(0)), "Warning: ", "accepted by a rule")
}

func TestEveryFailureHasAWayToMerge(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]struct {
		deployed func(*world)
		manifest string
		code     int
	}{
		"an immutable field":       {func(w *world) { w.apply("kubectl", batchJob("old", "")) }, batchJob("new", ""), 1},
		"a conflict":               {func(w *world) { w.create("kubectl-edit", configMap("a", "a: live")) }, configMap("a", "a: git"), 1},
		"replicas that fall":       {func(w *world) { w.apply("kubectl", deployment("web", "web:1", 8)) }, deployment("web", "web:1", 0) + "---\n" + hpa("web", 2), 1},
		"a count that is left out": {func(w *world) { w.apply("kubectl", deployment("web", "web:1", 8)) }, deployment("web", "web:1", 0), 1},
		"a count that is null":     {func(w *world) { w.apply("kubectl", deployment("web", "web:1", 8)) }, deployment("web", "web:1", 0) + "  replicas:", 1},
		"an unknown kind":          {func(*world) {}, custom("Unknown", "a", ""), 1},
		"a broken file":            {func(*world) {}, configMap("a", "a: ["), 1},
		"a late Namespace":         {func(*world) {}, note("a", "namespace: $NS-new") + "\n---\n" + named("Namespace", "$NS-new", "", ""), 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			each.deployed(w)
			w.wantWayToMerge(each.code, w.write("k8s.yaml", each.manifest), "--deployer=kubectl")
		})
	}
}

func TestAnAcceptedObjectIsStillChecked(t *testing.T) {
	w := newWorld(t)
	w.apply("kubectl", deployment("web", "web:1", 8), hpa("web", 2))
	w.write(".ssa-preflight.yaml", "version: 1\nrules: [{action: accept, code: reset, name: web, reason: Meant, expires: 2999-01-01}]")
	file := w.write("web.yaml", deployment("web", "web:1", 0))
	w.check(file, "--deployer=kubectl").exits(0)
	w.write(file, deployment("web", "web:1", 0)+"          ports: [{containerPort: 99999}]")
	w.check(file, "--deployer=kubectl").exits(1).finds("Deployment web rejected invalid")
}

func TestARuleThatAcceptsHarmMustExpire(t *testing.T) {
	w := newWorld(t)
	w.write(".ssa-preflight.yaml", "version: 1\nrules:\n  - {action: accept, code: data-loss, reason: Meant}")
	w.run("check", w.write("a.yaml", configMap("a", ""))).exits(2).says(".ssa-preflight.yaml", "must expire")
}

func TestAnOlderFindingFailsOnlyIfItHoldsTheChangeUp(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, live)
	w.writeChart(map[string]string{"templates/settings.yaml": configMap("settings", "a: one")})
	w.helm("").exits(0)
	w.setImage("kubectl-edit", "web", "web:hotfix")
	w.write("k8s/all.yaml", configMap("edited", "a: git"), configMap("other", "a: one"))
	w.create("kubectl-edit", configMap("edited", "a: hotfix"))
	base := w.commit()

	// kubectl goes on with the other objects.
	w.write("k8s/all.yaml", configMap("edited", "a: git"), configMap("other", "a: two"))
	contains(t, verdictOf(w.run("check", "k8s", base, "--deployer=kubectl").exits(0)), "Warning: ", "as it would without this change")

	w.commit()
	w.write("chart/templates/settings.yaml", configMap("settings", "a: two"))
	contains(t, verdictOf(w.run("check", "chart", base).exits(1)), w.expand("`Deployment $NS/web`, which keeps this change from being deployed"))
	w.helm("").exits(1)
}

func testOlderFindingInADependency(w *world) {
	w.write("clusters/prod/apps.yaml", app("infra", ""), app("waits", "dependsOn: [{name: infra}]"), app("free", ""))
	w.write("infra/a.yaml", configMap("broken", "'not a key': a"))
	for _, name := range []string{"waits", "free"} {
		w.write(name+"/a.yaml", configMap(name, "a: one"))
	}
	base := w.commit()
	w.write("free/a.yaml", configMap("free", "a: two"))
	w.check(base).exits(0)

	w.write("waits/a.yaml", configMap("waits", "a: two"))
	for _, object := range w.check(base).exits(1).result().Objects {
		equal(w.T, object.Name+" holds the change up", object.HoldsUp, object.Status == api.StatusRejected)
	}
}
