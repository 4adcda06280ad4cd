package argocd

import (
	"cmp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// itemsOf takes objects as "KIND/NAME ANNOTATION=VALUE...". Those with a namespace are in shop.
func itemsOf(objects []string) []*deployer.Item {
	annotations := map[string]string{
		"wave": "argocd.argoproj.io/sync-wave", "hook": "argocd.argoproj.io/hook", "options": "argocd.argoproj.io/sync-options",
		"helm": "helm.sh/hook", "weight": "helm.sh/hook-weight",
	}
	resources := map[string]kube.Resource{
		"Namespace": {Kind: "Namespace"},
		"CRD":       {Group: kube.CRD.Group, Kind: kube.CRD.Kind},
		"Widget":    {Group: "example.com", Kind: "Widget", Plural: "widgets", Namespaced: true},
	}
	return seq.Map(objects, func(object string) *deployer.Item {
		words := strings.Fields(object)
		kind, name, _ := strings.Cut(words[0], "/")
		stated := map[string]string{}
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			stated[annotations[key]] = value
		}
		item := &deployer.Item{Ref: cmp.Or(resources[kind], kube.Resource{Kind: kind, Namespaced: true}).Ref("shop", name)}
		item.Manifest = &unstructured.Unstructured{}
		item.Manifest.SetAnnotations(stated)
		return item
	})
}

// The orders follow from sync_tasks.go, sync_phase.go and getSyncTasks in sync_context.go:
// https://github.com/argoproj/argo-cd/tree/v3.5.1/gitops-engine/pkg/sync
func TestOrderOfASync(t *testing.T) {
	type objects = []string
	for name, test := range map[string]struct {
		written, pruned objects
		option, want    string
	}{
		"kinds, then names":        {written: objects{"Widget/a", "Job/c", "Job/b", "Service/d", "Secret/e"}, want: "e d b c a"},
		"unknown kinds, by names":  {written: objects{"Gadget/b", "Widget/a", "APIService/c"}, want: "c a b"},
		"waves, as numbers":        {written: objects{"Secret/a wave=10", "Secret/b wave=2", "Job/c", "Job/d wave=-1"}, want: "d | c | b | a"},
		"a weight for a wave":      {written: objects{"Job/a weight=2", "Job/b wave=0 weight=3", "Job/c wave=x weight=1", "Job/d weight=x"}, want: "b d | c | a"},
		"phases before waves":      {written: objects{"Job/a hook=PostSync wave=-9", "Job/b", "Job/c hook=Sync", "Job/d hook=PreSync wave=9"}, want: "d | b c | a"},
		"a hook of two phases":     {written: objects{"Job/a hook=PreSync,PostSync", "Job/b"}, want: "a | b | a"},
		"Helm's hooks":             {written: objects{"Job/a helm=post-upgrade", "Job/b helm=crd-install", "Job/c helm=pre-install,pre-upgrade"}, want: "c | b | a"},
		"its own hook over Helm's": {written: objects{"Job/a hook=PostSync helm=pre-install", "Job/b"}, want: "b | a"},
		"hooks that do not run":    {written: objects{"Job/a hook=SyncFail", "Job/b hook=Skip", "Job/c hook=PostDelete", "Job/d helm=test", "Job/e"}, want: "e"},
		"a hook's Namespace":       {written: objects{"Namespace/shop", "Namespace/other", "Job/a hook=PreSync"}, want: "shop a | other"},
		"a late CRD":               {written: objects{"CRD/widgets.example.com wave=1", "Widget/a", "Job/b"}, want: "b widgets.example.com a"},
		"a CRD that none needs":    {written: objects{"CRD/gadgets.example.com wave=1", "Widget/a"}, want: "a | gadgets.example.com"},
		"a prune needs nothing":    {written: objects{"Namespace/shop wave=1"}, pruned: objects{"Job/a"}, want: "-a | shop"},
		"prunes in reverse":        {written: objects{"Secret/s wave=1"}, pruned: objects{"Job/a", "Job/b wave=1", "Job/c wave=5"}, want: "-c | s -b | -a"},
		"prunes last":              {written: objects{"Job/a wave=3", "Job/b hook=PostSync"}, pruned: objects{"Job/c", "Job/d wave=1"}, option: "PruneLast=true", want: "a | -c -d | b"},
		"one prune last":           {written: objects{"Job/a"}, pruned: objects{"Job/b options=PruneLast=true", "Job/c"}, want: "a -c | -b"},
	} {
		settings := spec{SyncPolicy: syncPolicy{SyncOptions: strings.Fields(test.option)}}
		steps := seq.Map(stepsOf(itemsOf(test.written), itemsOf(test.pruned), settings), func(tasks []task) string {
			return strings.Join(seq.Map(tasks, func(each task) string {
				if each.prunes {
					return "-" + each.Ref.Name
				}
				return each.Ref.Name
			}), " ")
		})
		if got := strings.Join(steps, " | "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
