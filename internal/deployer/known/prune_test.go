package known

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func decode(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := render.Decode("case", text, false)
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

// The tests in e2e hold each marker to the real deployer. These are the switches whose outcome there depends on timing or on a person.
func TestSwitches(t *testing.T) {
	const (
		kustomization = "apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization"
		application   = "apiVersion: argoproj.io/v1alpha1, kind: Application"
		set           = "apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet"
		marks         = "labels: {kustomize.toolkit.fluxcd.io/name: web, kustomize.toolkit.fluxcd.io/namespace: ops}, annotations: {argocd.argoproj.io/tracking-id: 'web:/ConfigMap:shop/old'}"
		prunes, syncs = "syncPolicy: {automated: {prune: true}}", "syncPolicy: {automated: {}}"
	)
	for name, each := range map[string]struct {
		kind, current, next string
		ending              deployer.Ending
		want                string
		reason              message.Code
	}{
		"Flux's prune goes off with the removal": {kind: kustomization, current: "prune: true", next: "prune: false", want: "deleted", reason: message.SwitchComesLate},
		"it goes on with the removal":            {kind: kustomization, current: "prune: false", next: "prune: true", want: "orphaned, or deleted", reason: message.SwitchRaces},
		"it goes off with a new path":            {kind: kustomization, current: "prune: true, path: a", next: "prune: false, path: b", want: "orphaned", reason: message.PruneIsOff},
		"it goes on with a resume":               {kind: kustomization, current: "prune: false, suspend: true", next: "prune: true", want: "deleted", reason: message.Prunes},
		"a deletion that waits":                  {kind: kustomization, current: "prune: false, deletionPolicy: WaitForTermination", ending: deployer.Uninstalled, want: "deleted", reason: message.GoesWithUnit},

		"Argo CD's prune goes off with the removal": {kind: application, current: prunes, next: syncs, want: "deleted", reason: message.SwitchComesLate},
		"it goes on with the removal, and syncs":    {kind: application, current: syncs, next: prunes, want: "deleted", reason: message.Prunes},
		"a sync by hand":                            {kind: application, current: "project: default", want: "orphaned, or deleted", reason: message.AwaitsSync},
		"automation that is disabled":               {kind: application, current: "syncPolicy: {automated: {prune: true, enabled: false}}", want: "orphaned, or deleted", reason: message.AwaitsSync},
		"an Application that asks first":            {kind: application, current: "syncPolicy: {automated: {prune: true}, syncOptions: [Prune=confirm]}", want: "orphaned, or deleted", reason: message.AwaitsApproval},

		"a set that only creates":       {kind: set, current: "syncPolicy: {applicationsSync: create-only}", want: "orphaned", reason: message.SetKeeps},
		"a policy that comes with it":   {kind: set, current: "goTemplate: true", next: "syncPolicy: {applicationsSync: create-only}", want: "orphaned, or deleted", reason: message.SetKeeps},
		"a set that is deleted with it": {kind: set, current: "syncPolicy: {applicationsSync: create-only}", ending: deployer.Uninstalled, want: "deleted", reason: message.GoesWithUnit},
	} {
		t.Run(name, func(t *testing.T) {
			declared := func(spec string) *unstructured.Unstructured {
				return decode(t, "{"+each.kind+", metadata: {name: web, namespace: ops}, spec: {"+spec+"}}")
			}
			live := decode(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop, "+marks+"}}")
			candidate := deployer.PruneCandidate{Ref: kube.Resource{Kind: "ConfigMap", Namespaced: true}.Ref("shop", "old"), Live: live, Stated: live, Seen: true, Listed: true}
			d := &deployer.Departure{Ending: each.ending, Unit: &model.Unit{}, Current: declared(each.current), Next: declared(cmp.Or(each.next, each.current)), Remaining: 1}
			d.ID, d.Known, d.Candidates = kube.KeyOf(d.Current), true, []deployer.PruneCandidate{candidate}
			verdict := Keeper(d.ID.GroupKind).Prune(d, candidate)
			got := string(verdict.Fate)
			if verdict.Might {
				got += ", or deleted"
			}
			if got != each.want || verdict.Reason.Code != each.reason {
				t.Errorf("got %s, want %s: %s", got, each.want, wording.Join(verdict.Reason))
			}
		})
	}
}

func TestTrackers(t *testing.T) {
	const byHelm, id = "meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: shop", "annotations: {argocd.argoproj.io/tracking-id: "
	for metadata, want := range map[string]string{
		"annotations: {" + byHelm + "}": "[Release shop/web]",
		"annotations: {" + byHelm + "}, labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: ops}": "[HelmRelease ops/web]",
		id + "'web:/ConfigMap:shop/old'}":           "[Application web]",
		id + "'team_web:/ConfigMap:shop/old'}":      "[Application team/web]",
		id + "'web:apps/Deployment:shop/old'}":      "[]",
		id + "'web:/ConfigMap:elsewhere/old'}":      "[]",
		"labels: {app.kubernetes.io/instance: web}": "[]",
	} {
		if got := fmt.Sprint(Trackers(decode(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop, "+metadata+"}}"))); got != want {
			t.Errorf("%s: got %s, want %s", metadata, got, want)
		}
	}
}

// outlined answers with the outlines of the objects of a kind.
type outlined []*unstructured.Unstructured

func (o outlined) Outline(_ context.Context, key kube.Key) outline.Answer {
	return outline.Answer{Outlines: seq.Map(seq.Where(o, func(object *unstructured.Unstructured) bool { return object.GetKind() == key.Kind }), Outline)}
}

func (outlined) Capabilities() *kube.Catalog { return nil }

func TestKixListsWhatItsActivationNames(t *testing.T) {
	revision := func(name, cluster string) *unstructured.Unstructured {
		return decode(t, fmt.Sprintf("{apiVersion: kix.run/v1, kind: PackageInstanceRevision, metadata: {name: %s}, spec: {cluster: %s, objects: [{kind: ConfigMap, namespace: shop, name: in-%[1]s}]}}", name, cluster))
	}
	records := outlined{
		decode(t, "{apiVersion: kix.run/v1, kind: Activation, metadata: {name: now}, status: {revisions: {clusterLevel: base, instances: {web: web-2, far: foreign}}}}"),
		revision("base", "prod"), revision("web-1", "prod"), revision("web-2", "prod"), revision("foreign", "other"),
	}
	tool, u := Find("kix"), &model.Unit{}
	u.FieldManager = "kix/prod"
	inventory := tool.Inventory(t.Context(), records, tool.Identify(u), u)
	if got := fmt.Sprint(seq.Map(inventory.Entries, kube.KeyOf)); !inventory.Known || got != "[ConfigMap shop/in-base ConfigMap shop/in-web-2]" {
		t.Errorf("got %s, known %t", got, inventory.Known)
	}
	if tool.Inventory(t.Context(), records[1:], tool.Identify(u), u).Known {
		t.Error("revisions that no activation names were taken for a list")
	}
}
