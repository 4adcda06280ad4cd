package owners

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// moment is an object in which "MANAGER[/Apply][/scale]=VALUE" holds the field. "-" has removed it, and "=0" left it to nobody.
// A `+` joins the owners that share it.
func moment(text string, names ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": map[string]any{"name": "web"}}}
	entry := func(owner string, names ...string) any {
		parts, record := strings.Split(owner, "/"), map[string]any{}
		for _, name := range slices.Backward(names) {
			record = map[string]any{"f:" + name: record}
		}
		made := map[string]any{"manager": parts[0], "operation": "Update", "fieldsV1": record}
		if slices.Contains(parts, "Apply") {
			made["operation"] = "Apply"
		} else if len(parts) > 1 {
			made["subresource"] = parts[1]
		}
		return made
	}
	entries := []any{entry("creator", "spec", "paused")}
	owners, value, _ := strings.Cut(text, "=")
	if text != "-" {
		_ = unstructured.SetNestedField(object.Object, value, names...)
	}
	for owner := range strings.SplitSeq(owners, "+") {
		if owner != "" && owner != "-" {
			entries = append(entries, entry(owner, names...))
		}
	}
	object.Object["metadata"].(map[string]any)["managedFields"] = entries
	return object
}

func TestFights(t *testing.T) {
	const hpa, tracking = "kube-controller-manager/scale", "metadata annotations argocd.argoproj.io/tracking-id"
	again := func(moments ...string) string { return strings.Repeat(strings.Join(moments, " ")+" ", 3) }
	for name, each := range map[string]struct{ field, moments, want string }{
		"an autoscaler keeps its count":     {"spec replicas", again("argocd-controller=2", hpa+"=5"), "5 writes; argocd-controller [2] yields, kube-controller-manager [5]; ignoreDifferences"},
		"a script yields to a deployer":     {"spec image", again("kustomize-controller/Apply=a", "kubectl-set=b"), "5 writes; kubectl-set [b] yields, kustomize-controller [a]; the script"},
		"two ways to write under one name":  {"spec replicas", again("kubectl/Apply=2", "kubectl/scale=5"), "5 writes; kubectl [2], kubectl [5] yields; the script"},
		"an unknown scaler keeps its count": {"spec replicas", again("ci/Apply=2", "sleeper/scale=1"), "5 writes; ci [2] yields, sleeper [1]; out of the manifest"},
		"a deployer yields to a program":    {"spec image", again("helm=a", "gremlin=b"), "5 writes; gremlin [b], helm [a] yields; out of the manifest"},
		"two deployers":                     {"spec image", again("helm=a", "Terraform/Apply=b"), "5 writes; Terraform [b], helm [a] yields; does not prune"},
		"only the ownership moves":          {"spec cpu", again("one/Apply=1", "two/Apply=1"), "5 writes; one [1] yields, two [1]; out of the manifest"},
		"a scale to zero has no owner":      {"spec replicas", again("helm=2", "=0"), "5 writes;  [0], helm [2] yields; out of the manifest"},
		"a removal has none either":         {"metadata labels a", again("operator=on", "-"), "5 writes;  [<nil>], operator [on] yields; Configure"},
		"a passer-by is no side":            {"spec replicas", "helm=2 kubectl-edit=9 " + again("helm=2", hpa+"=5"), "7 writes; helm [2] yields, kube-controller-manager [5], kubectl-edit [9]; out of the manifest"},
		"a credential":                      {"spec token", again("one=a", "two=b"), "5 writes; one [] yields, two []; Configure"},
		"two Applications": {tracking, again("argocd-controller=a:apps/Deployment:/web", "argocd-controller=b:apps/Deployment:/web"),
			"5 writes; argocd-controller [a:apps/Deployment:/web], argocd-controller [b:apps/Deployment:/web] yields; does not prune"},

		"an autoscaler that merely scales": {"spec replicas", "helm=2 " + again(hpa+"=5", hpa+"=3"), ""},
		"a hot-fix and its revert":         {"spec image", "helm=a kubectl-edit=b helm=a", "a skirmish"},
		"a line of heirs":                  {"spec image", "a=1 b=2 c=3 d=4", "a skirmish"},
		"a co-owner that comes and goes":   {"spec image", again("helm/Apply=a", "helm/Apply+other/Apply=a"), ""},
		"status":                           {"status phase", again("one/status=a", "two/status=b"), ""},
		"a lock":                           {"metadata annotations lock", again(`one={"holderIdentity":1}`, `two={"holderIdentity":2}`), ""},
	} {
		t.Run(name, func(t *testing.T) {
			ledger := View{}.NewLedger()
			for text := range strings.FieldsSeq(each.moments) {
				ledger.Record(moment(text, strings.Fields(each.field)...))
			}
			fights, skirmishes := ledger.Fights(10)
			got := strings.Repeat("a skirmish", len(skirmishes))
			for _, fight := range fights {
				sides := seq.Map(fight.Sides, func(side api.Side) string {
					return fmt.Sprint(side.Manager, " ", side.Values, map[bool]string{true: " yields"}[side.Yields])
				})
				advice := each.want[strings.LastIndex(each.want, ";")+1:]
				if !strings.Contains(" "+fields.JSON(fight.Steps), strings.TrimSpace(advice)) || fight.WritesPerSecond != float64(fight.Writes)/10 {
					t.Errorf("the steps lack %q, or the rate is wrong: %+v", advice, fight)
				}
				got += fmt.Sprintf("%d writes; %s;%s", fight.Writes, strings.Join(sides, ", "), advice)
			}
			if got != each.want {
				t.Errorf("got %q, want %q", got, each.want)
			}
		})
	}
}
