package follow

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// walkOf takes units as "NAME PARENT DEPENDENCY...", with "-" for no parent. A "*" after a name edits its declaration.
func walkOf(units ...string) *walk {
	w := &walk{byID: map[id]*node{}}
	for _, unit := range units {
		words := strings.Fields(unit)
		name, isEdited := strings.CutSuffix(words[0], "*")
		n := &node{id: id{Key: kube.Key{Name: name}}, name: name, parent: w.node(id{Key: kube.Key{Name: words[1]}})}
		n.declared.Manifest = &unstructured.Unstructured{Object: map[string]any{"edited": isEdited}}
		n.plan = &deployer.Plan{DependsOn: seq.Map(words[2:], func(other string) kube.Key { return kube.Key{Name: other} })}
		w.nodes, w.byID[n.id] = append(w.nodes, n), n
	}
	return w
}

func TestOrder(t *testing.T) {
	base := walkOf("root -", "infra root", "db infra", "apps root", "web apps db")
	for name, test := range map[string]struct {
		head, base *walk
		want       string
	}{
		"no change":                {base, base, "after [db], beneath []"},
		"a chain":                  {walkOf("web - db", "db - crds", "crds -"), nil, "after [crds db], beneath []"},
		"a dependency that is not": {walkOf("web - absent"), nil, "after [], beneath []"},
		"a cycle":                  {walkOf("web - db", "db - web"), nil, "after [db web], beneath []"},
		"no base":                  {walkOf("apps -", "web apps"), nil, "after [], beneath [], perhaps apps"},
		"a new unit":               {walkOf("root -", "apps root", "web apps"), walkOf("root -", "apps root"), "after [], beneath [apps]"},
		"a new one in a new one":   {walkOf("root -", "apps root", "web apps"), walkOf("root -"), "after [], beneath [apps root]"},
		"an edited one, whose parent waits": {
			walkOf("root -", "infra root", "apps root infra", "web* apps"), base, "after [infra], beneath [apps]",
		},
		"an unedited one, whose parent waits": {
			walkOf("root -", "infra root", "apps* root infra", "web apps"), base, "after [], beneath []",
		},
		"an edited dependency": {
			walkOf("root -", "infra root", "db* infra", "apps root", "web apps db"), base, "after [db], beneath [infra]",
		},
	} {
		web := test.head.order(test.base)[test.head.node(id{Key: kube.Key{Name: "web"}})]
		got := fmt.Sprintf("after %s, beneath %s", sets.List(web.After), sets.List(web.Beneath))
		if web.Parent != "" {
			got += ", perhaps " + web.Parent
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
