package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

const argoOptions = "argocd.argoproj.io/sync-options"

// argoChange writes a repository with one Application for each case, and gives the function that changes it.
func (w *world) argoChange(address string) (change func()) {
	const prunes, final = "automated: {prune: true}", "finalizers: [resources-finalizer.argocd.argoproj.io]"
	spec := func(folder, policy string) string {
		return "spec: {project: default, source: {repoURL: '" + address + "', path: '" + folder + "'}, destination: {name: in-cluster, namespace: $NS}, syncPolicy: {" + policy + "}}"
	}
	app := func(name, metadata, policy string) string {
		return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: " + name + ", namespace: $NS, " + metadata + "}, " + spec(name, policy) + "}"
	}
	set := func(name, policy string, elements ...string) string {
		for _, each := range elements {
			w.write(name+"-"+each+"/all.yaml", note("in-"+name+"-"+each))
		}
		return "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: " + name + ", namespace: $NS}, spec: {syncPolicy: {" + policy + "}, " +
			"generators: [{list: {elements: [{id: " + strings.Join(elements, "}, {id: ") + "}]}}], template: {metadata: {name: '" + name + "-{{id}}'}, " + spec(name+"-{{id}}", "automated: {}") + "}}}"
	}
	option := func(value string) string { return "annotations: {" + argoOptions + ": '" + value + "'}" }
	staying := []string{
		app("markers", "", prunes), app("unpruned", "", "automated: {}"), app("protected", "", prunes+", syncOptions: [Prune=false]"), app("confirming", "", prunes),
		app("emptied", "", prunes), app("allowed", "", "automated: {prune: true, allowEmpty: true}"), app("giver", "", prunes), app("taker", "", prunes),
	}
	w.write("root.yaml", app("root", "", prunes))
	w.write("root/all.yaml", append(slices.Clip(staying), app("final", final, "automated: {}"), app("unfinal", "", prunes), app("old-name", final, prunes),
		set("shrunk", "", "a", "b"), set("preserving", "preserveResourcesOnDeletion: true", "a", "b"), set("updating", "applicationsSync: create-update", "a", "b"), set("dropped", "", "a"))...)
	for _, name := range []string{"markers", "unpruned", "protected", "confirming", "giver", "taker"} {
		w.write(name+"/stays.yaml", note("stays-in-"+name))
	}
	for _, name := range []string{"markers", "unpruned", "protected", "confirming", "emptied", "allowed", "giver", "final", "unfinal", "old-name"} {
		w.write(name+"/all.yaml", note("in-"+name))
	}
	w.write("markers/more.yaml", note("no-prune", option("Prune=false")), note("no-delete", option("Delete=false")), note("helm-kept", keep), claim("spared", ""), claim("data", ""),
		note("hook", "annotations: {argocd.argoproj.io/hook: PreSync}"), crd("Pool", ""), note("adopted"))
	w.write("confirming/more.yaml", note("confirmed", option("Prune=confirm")))
	w.write("final/more.yaml", note("final-no-prune", option("Prune=false")), note("final-no-delete", option("Delete=false")), note("final-helm-kept", keep), crd("Gadget", ""))

	return func() {
		w.write("root/all.yaml", append(staying, app("new-name", final, prunes),
			set("shrunk", "", "a"), set("preserving", "preserveResourcesOnDeletion: true", "a"), set("updating", "applicationsSync: create-update", "a"))...)
		w.ok(os.Rename(filepath.Join(w.dir, "old-name"), filepath.Join(w.dir, "new-name")))
		w.ok(os.Rename(filepath.Join(w.dir, "giver/all.yaml"), filepath.Join(w.dir, "taker/all.yaml")))
		w.remove("markers/more.yaml", "confirming/more.yaml", "final", "unfinal", "shrunk-b", "preserving-b", "dropped-a")
		for _, name := range []string{"markers", "unpruned", "protected", "confirming", "emptied", "allowed"} {
			w.write(name+"/all.yaml", "# nothing is left")
		}
	}
}

// argoSettled waits until the objects have been the same for longer than Argo CD takes to look again.
func (w *world) argoSettled() census {
	last, since := w.census(), time.Now()
	w.eventually("Argo CD", func() bool {
		time.Sleep(time.Second)
		if now := w.census(); !maps.Equal(now, last) {
			last, since = now, time.Now()
		}
		return time.Since(since) > 15*time.Second
	})
	return last
}

// UPDATE_ARGOCD=1 records the cluster and what Argo CD deleted from it again.
func TestArgoCDDeletes(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	const namespace, recordedState, recordedGone = "argocd", argoData + "deletions.yaml", argoData + "deletions.txt"
	_, err := exec.LookPath("argocd")
	c := controller{real: err == nil && os.Getenv("E2E_ARGOCD") != ""}
	if c.real {
		c = newArgoCD(t)
	} else {
		c.server = ownServer(t, "--state", recordedState)
	}
	w := checkoutOn(t, c.server)
	w.namespace = namespace
	w.kubeconfig = w.kubeconfigFor(c.server.config)
	address := "file://" + w.dir
	change := w.argoChange(address)
	w.git(".", "init -qb main", "add .", "commit -qm first")
	w.commit()
	if c.real {
		w.apply("platform", named("Namespace", namespace, "", ""))
		w.background("kube-controller-manager", "--kubeconfig", w.kubeconfig, "--controllers=garbagecollector,pvc-protection", "--leader-elect=false", "--secure-port=0")
		startArgoCD(w)
		w.apply("platform", w.read("root.yaml"))
		w.argoSettled()
		w.patch("argocd-controller", note("adopted", "annotations: {argocd.argoproj.io/tracking-id: 'elsewhere:/ConfigMap:$NS/adopted'}"))
		w.record(recordedState, strings.NewReplacer(address, "file:///checkout"))
	}

	change()
	flags := []string{"root.yaml", "--follow"}
	w.follow(w.check(flags...).deletion("spared").Hazards[0])
	want := []string{
		"in-markers deleted, no-delete deleted, helm-kept deleted, data deleted data-loss, no-prune orphaned, spared orphaned, hook orphaned, pools.argocd.example.com orphaned, adopted orphaned",
		"in-unpruned orphaned, in-protected orphaned, in-confirming orphaned, confirmed orphaned, in-emptied orphaned, in-allowed deleted, in-giver moved shared",
		"final deleted, in-final deleted, final-no-prune deleted, final-no-delete orphaned, final-helm-kept orphaned, gadgets.argocd.example.com orphaned",
		"unfinal deleted, in-unfinal orphaned, old-name deleted, in-old-name moved shared",
		"shrunk-b deleted, in-shrunk-b deleted, preserving-b deleted, in-preserving-b orphaned, updating-b orphaned, dropped deleted, dropped-a deleted, in-dropped-a deleted",
	}
	predicted := w.inEveryMode(flags...).deletes(want...).result()
	w.wantSharesAsOneRun(append(flags, "--base=../main")...)
	if c.real {
		before := w.census()
		w.git(".", "add .", "commit -qm second")
		if gone := before.gone(w.argoSettled()); os.Getenv("UPDATE_ARGOCD") != "" {
			w.ok(os.WriteFile(recordedGone, []byte(strings.Join(gone, "\n")+"\n"), 0o644))
		} else {
			wantGone(t, predicted, gone)
		}
	}
	gone, err := os.ReadFile(recordedGone)
	w.ok(err)
	wantGone(t, predicted, strings.Fields(string(gone)))
}

// record saves the namespace as a dump, if that is asked for. Of an Application's status, which is long, it keeps the objects.
func (w *world) record(file string, placeholders *strings.Replacer) {
	var dump strings.Builder
	for _, object := range w.everything(w.namespace, "argoproj.io") {
		if object.GroupVersionKind().Group == "argoproj.io" {
			object.Object["status"] = map[string]any{"resources": fields.At(object, fields.Named("status", "resources"))}
			object.SetManagedFields(slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
				return strings.Contains(entry.FieldsV1.String(), `"f:status"`)
			}))
		}
		if encoded, _ := object.MarshalJSON(); object.GetKind() != "Secret" {
			dump.WriteString(placeholders.Replace(string(encoded)) + "---\n")
		}
	}
	if os.Getenv("UPDATE_ARGOCD") != "" {
		w.ok(os.WriteFile(file, []byte(dump.String()), 0o644))
	}
}

func TestApplicationSetDeletesByTheBaseAlone(t *testing.T) {
	t.Parallel()
	w := checkoutOn(t, live)
	spec := func(folder string) string {
		return "spec: {project: default, source: {repoURL: 'https://git.example.com/fleet', path: '" + folder + "'}, destination: {name: in-cluster, namespace: default}, syncPolicy: {automated: {prune: true}}}"
	}
	set := func(name string) string {
		return "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: " + name + ", namespace: argocd}, spec: {" +
			"generators: [{git: {repoURL: 'https://git.example.com/fleet', directories: [{path: 'services/*'}]}}], template: {metadata: {name: '{{path.basename}}'}, " + spec("{{path}}") + "}}}"
	}
	w.write("root.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: root, namespace: argocd}, "+spec("root")+"}")
	w.write("root/set.yaml", set("services"))
	w.write("services/cart/all.yaml", claim("cart-data", ""))
	w.write("services/pay/all.yaml", claim("pay-data", ""))
	w.git(".", "init -qb main", "remote add origin https://git.example.com/fleet")
	flags := []string{"root.yaml", "--follow", "--cluster=embedded", "--offline", w.commit()}
	w.write("root/set.yaml", set("renamed"))
	contains(t, fates(w.check(flags...).result()), "services deleted", "cart-data deleted data-loss", "pay-data deleted data-loss")
	w.write("root/set.yaml", set("services"))
	w.remove("services/pay")
	w.check(flags...).deletes("pay deleted, pay-data deleted data-loss")
}
