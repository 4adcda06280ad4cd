package deployer_test

import (
	"encoding/json"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

func encoded(object *unstructured.Unstructured) string {
	text, _ := json.Marshal(object.Object) // it was YAML before
	return string(text)
}

func TestMarksLeaveTheManifestAlone(t *testing.T) {
	owner := kube.Label("owner")
	mark := func(item *deployer.Item) { item.Mark(owner, "new") }
	keep := func(item *deployer.Item) {
		item.KeepMarks(parse(t, `{metadata: {labels: {owner: live, other: live}}}`), []kube.MetadataKey{owner, kube.Label("absent")})
	}
	keepOfNothing := func(item *deployer.Item) { item.KeepMarks(nil, []kube.MetadataKey{owner}) }
	for _, each := range []struct {
		edit         func(*deployer.Item)
		labels, want string
	}{
		{mark, `null`, `{owner: new}`},
		{mark, `{owner: old, app: web}`, `{owner: new, app: web}`},
		{mark, `[no, map]`, `[no, map]`},
		{keep, `{app: web}`, `{owner: live, app: web}`},
		{keep, `{owner: stated}`, `{owner: stated}`},
		{keepOfNothing, `{app: web}`, `{app: web}`},
	} {
		manifest := parse(t, `{metadata: {labels: `+each.labels+`}}`)
		original := encoded(manifest)
		item := deployer.NewItem(model.Object{Manifest: manifest}, kube.Ref{Namespace: "shop"})
		each.edit(item)
		if want := parse(t, `{metadata: {namespace: shop, labels: `+each.want+`}}`); encoded(item.Body) != encoded(want) {
			t.Errorf("%s becomes %s, want %s", each.labels, encoded(item.Body), each.want)
		}
		if encoded(manifest) != original {
			t.Errorf("the manifest %s has become %s", original, encoded(manifest))
		}
	}
}

func TestClusterScopedItemHasNoNamespace(t *testing.T) {
	item := deployer.NewItem(model.Object{Manifest: parse(t, `{metadata: {namespace: shop}}`)}, kube.Ref{})
	if namespace := item.Body.GetNamespace(); namespace != "" {
		t.Errorf("it is sent to %s", namespace)
	}
}

func TestFoundationsFirst(t *testing.T) {
	item := func(group, kind, name string) *deployer.Item {
		return &deployer.Item{Ref: kube.Resource{Group: group, Kind: kind}.Ref("", name)}
	}
	items := []*deployer.Item{
		item("", "Secret", "secret"), item(kube.CRD.Group, kube.CRD.Kind, "crd"), item("example.com", "Namespace", "custom"),
		item("", "Namespace", "z"), item("", "Namespace", "a"),
	}
	for _, each := range []struct {
		stays func(*deployer.Item) bool
		want  []string
	}{
		{nil, []string{"z", "a", "crd", "secret", "custom"}},
		{func(item *deployer.Item) bool { return item.Ref.Name == "z" }, []string{"a", "crd", "secret", "custom", "z"}},
	} {
		got := seq.Map(deployer.FoundationsFirst(items, each.stays), func(item *deployer.Item) string { return item.Ref.Name })
		if !slices.Equal(got, each.want) {
			t.Errorf("got %v, want %v", got, each.want)
		}
	}
}
