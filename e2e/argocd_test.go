package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
)

func freeAddress(w *world) string {
	address, err := lab.FreeAddress()
	w.ok(err)
	return address
}

// startArgoCD runs its repository server and its two controllers, which are one program under three names.
func startArgoCD(w *world) {
	need(w.T, "redis-server", "Redis", "--version")
	w.apply("platform", lab.ArgoCDObjects)
	start := func(env []string, program string, arguments ...string) error {
		w.env = env
		w.background(program, arguments...)
		return nil
	}
	repositories, err := lab.StartArgoCD(w.Context(), start, w.tmp, "--app-resync=5", "--app-resync-jitter=0")
	w.ok(err)
	w.env = append(lab.ArgoCDEnv("argocd-applicationset-controller", w.tmp), "NAMESPACE="+w.namespace, "ARGOCD_APPLICATIONSET_CONTROLLER_REQUEUE_AFTER=3s")
	w.background("argocd", "--argocd-repo-server="+repositories, "--repo-server-plaintext", "--metrics-addr=0", "--probe-addr="+freeAddress(w), "--webhook-addr="+freeAddress(w))
	w.env = nil
}

func newArgoCD(t *testing.T) controller {
	t.Helper()
	c := newController(t, "argocd", false, "argoproj.io/v1alpha1/Application/applications", "argoproj.io/v1alpha1/AppProject/appprojects", "argoproj.io/v1alpha1/ApplicationSet/applicationsets")
	// Its controller's metrics port listens on every address, so it runs only when asked for.
	c.real = c.real && os.Getenv("E2E_ARGOCD") != ""
	if c.real {
		noGolden(t, "the golden files have the history that stands in for Argo CD's")
	}
	return c
}

func TestArgoCDParity(t *testing.T) {
	t.Parallel()
	c := newArgoCD(t)
	home := worldOn(t, c.server)
	if c.real {
		startArgoCD(home)
	}
	const serverSide, force = "ServerSideApply=true", "argocd.argoproj.io/sync-options: Force=true"
	old, unknown := batchJob("old", ""), deployment("web", "web:1", 2)+"          colour: red\n"
	large := configMap("large", "a: "+strings.Repeat("x", 300_000))
	view, edit := binding("view", "name: web, namespace: a"), binding("edit", "name: web, namespace: a")
	const ignored = "ignoreDifferences: [{kind: Secret, jsonPointers: [/data/key]}, {kind: Secret, name: both, jsonPointers: [/stringData/key]}]"
	rotated := func(name, finds, says, after string) scenario {
		secret := "{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, stringData: {key: git}}"
		return scenario{
			name: "a key ignored under " + name, settings: "RespectIgnoreDifferences=true", change: secret, finds: finds, says: says, after: map[string]string{".data.key": after},
			meddle: func(w *world) {
				w.clientSide("argocd-controller", secret)
				w.patch("kubectl-edit", strings.Replace(secret, "git", "new", 1))
			},
		}
	}
	for _, each := range []scenario{
		rotated("data", "", "which still overwrites it", "Z2l0"),
		rotated("both", "Secret both unchanged\n- .data.key kubectl-edit handled cede proven", "", "bmV3"),
		{name: "an immutable field", deployed: old, change: batchJob("new", ""), fails: "immutable"},
		{name: "Force in the Application does nothing", settings: "Force=true, Replace=true", deployed: old, change: batchJob("new", ""), fails: "immutable"},
		{name: "Force recreates after a refusal", deployed: old, change: batchJob("new", force), finds: "Job migrate created\n! recreated"},
		{name: "Force only patches otherwise", deployed: old, change: batchJob("old", force), finds: "Job migrate configured"},
		{name: "Force counts on the live object", deployed: batchJob("old", force), change: batchJob("new", ""), finds: "Job migrate created\n! recreated"},
		{name: "Force has one spelling", deployed: old, change: batchJob("new", strings.ToLower(force)), fails: "immutable"},
		{name: "Force with Replace always recreates", settings: "Replace=true", deployed: batchJob("old", force), change: batchJob("old", force+", a: b"), finds: "Job migrate created\n! recreated"},
		{name: "Force fails server-side", settings: serverSide, change: batchJob("old", force), fails: "--force cannot be used with --server-side"},
		{name: "client-side drops an unknown field", change: unknown, says: "unknown field"},
		{name: "server-side refuses it", settings: serverSide, change: unknown, fails: "not declared in schema"},
		{name: "client-side recreates a binding", deployed: view, change: edit, finds: "RoleBinding readers created\n! recreated", after: map[string]string{".roleRef.name": "edit"}},
		{name: "server-side cannot", settings: serverSide, deployed: view, change: edit, fails: "roleRef: Invalid value"},
		{name: "client-side removes a volume in use", meddle: func(w *world) { w.clientSide("argocd-controller", mounting("settings")) }, change: mounting("other"), fails: "Not found"},
		{name: "client-side has no room for its copy", change: large, fails: "Too long"},
		{name: "server-side keeps no copy", settings: serverSide, change: large},
		{name: "nor does Replace", settings: "Replace=true", change: large},
		{name: "Replace and an unknown field", settings: "Replace=true", change: unknown},
	} {
		t.Run(each.name, func(t *testing.T) {
			w := worldOn(t, c.server)
			application := "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: $NS, namespace: " + home.namespace + "}, spec: {project: default, " + ignored + ", " +
				"source: {repoURL: 'file://" + w.dir + "', path: k8s}, destination: {server: 'https://kubernetes.default.svc', namespace: $NS}, syncPolicy: {syncOptions: [" + each.settings + "]}}"
			c.play(w, each, "argocd-controller", func() (bool, string) {
				commit := strings.TrimSpace(w.exec("", "sh", "-ec", "git init -q; git add k8s; git -c user.name=a -c user.email=a@example.com commit -qm change; git rev-parse HEAD").exits(0).stdout)
				w.force("platform", application+", operation: {sync: {revision: '"+commit+"', syncOptions: ["+each.settings+"]}}}")
				state := func(field string) any { return w.value(application+"}", ".status.operationState"+field) }
				w.eventually("the sync", func() bool { return state(".operation.sync.revision") == commit && state(".finishedAt") != nil })
				return state(".phase") == "Succeeded", fmt.Sprint(state(".message"))
			}, "--application", w.write("application.yaml", application+"}"))
		})
	}
}
