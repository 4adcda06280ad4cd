package fields

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"
)

func decode(t *testing.T, text string) map[string]any {
	t.Helper()
	var object map[string]any
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

const sample = `
data: {a.b: flat, a: {b: nested}, .hidden: dot}
ports: [{port: 53, name: tcp}, {port: 53, protocol: UDP, name: udp}]
env: [{name: 'A.b"c,d]', value: odd}]
finalizers: [x, z]`

func TestLocate(t *testing.T) {
	object := decode(t, sample)
	for printed, want := range map[string]string{
		`.data.a.b`:                            "[nested flat]",
		`.data..hidden`:                        "[dot]",
		`.ports[port=53,protocol="TCP"].name`:  "[tcp]",
		`.ports[port=53,protocol="UDP"].name`:  "[udp]",
		`.ports[port=53,protocol="SCTP"].name`: "[]",
		`.ports[1].name`:                       "[udp]",
		`.ports[2]`:                            "[]",
		`.env[name="A.b\"c,d]"].value`:         "[odd]",
		`.finalizers[="z"]`:                    "[z]",
		`.data.a.bc`:                           "[]",
	} {
		var values []any
		for _, path := range Locate(printed, object) {
			value, _ := Get(object, path)
			values = append(values, value)
		}
		if got := fmt.Sprint(values); got != want {
			t.Errorf("%s gives %s, want %s", printed, got, want)
		}
	}
}

func TestWithoutDropsWhatIsLeftEmpty(t *testing.T) {
	const text = "{spec: {keep: {}, list: [{name: a, resources: {limits: {cpu: 1}}}]}, data: {a: 1, b: 2}}"
	object := decode(t, text)
	cpu := fieldpath.MakePathOrDie("spec", "list", fieldpath.KeyByFields("name", "a"), "resources", "limits", "cpu")
	reduced, removed := Without(object, []Path{cpu, Named("data", "a"), Named("data", "b"), Named("absent")})
	if !Equal(reduced, decode(t, "{spec: {keep: {}, list: [{name: a}]}}")) || fmt.Sprint(removed) != "[.data .spec.list[0].resources]" {
		t.Errorf("got %v, removing %v", reduced, removed)
	}
	if !Equal(object, decode(t, text)) {
		t.Error("the original changed")
	}
}

func TestPatterns(t *testing.T) {
	image := fieldpath.MakePathOrDie("spec", "containers", fieldpath.KeyByFields("name", "web"), "image")
	label := Named("metadata", "labels", "app.kubernetes.io/name")
	for _, each := range []struct {
		pattern string
		path    Path
		want    bool
	}{
		{".spec", image, true}, {"spec.containers[*].image", image, true}, {"*.image", image, true},
		{`.spec.containers[name="web"]`, image, true}, {".spec.containers[name=w*]", image, true},
		{".spec.containers[name=api]", image, false}, {".spec.contain", image, false},
		{".metadata.labels.app.kubernetes.io/name", label, true},
		{".metadata.labels.app", label, false}, // another key, not a parent
	} {
		if got := Covered(each.path, each.pattern); got != each.want {
			t.Errorf("%s covers %s: %t", each.pattern, each.path, got)
		}
	}
	for _, bad := range []string{"", "/spec/replicas", ".a[name=b"} {
		if _, err := ParsePattern(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

// Whatever the server can print, Locate finds again.
func FuzzLocate(f *testing.F) {
	f.Add("a.b", `A.b"c,d]`, int64(80), `.x[name="`)
	f.Add("", "", int64(-1), `.list[=]`)
	f.Fuzz(func(t *testing.T, key, name string, port int64, junk string) {
		object := map[string]any{key: []any{map[string]any{"name": name, "port": port, key + "!": "found"}}}
		path := fieldpath.MakePathOrDie(key, fieldpath.KeyByFields("name", name, "port", port), key+"!")
		if !slices.ContainsFunc(Locate(path.String(), object), path.Equals) {
			t.Errorf("%s was not found", path)
		}
		for _, found := range Locate(junk, object) {
			if !Has(object, found) {
				t.Errorf("%q led to %s, which is not there", junk, found)
			}
		}
	})
}

// A suggested rule spells a field as the server does, so that spelling must cover the field and all beneath it.
func FuzzPattern(f *testing.F) {
	f.Add("app.kubernetes.io/name", `a"b`, "*[")
	f.Fuzz(func(t *testing.T, key, name, junk string) {
		path := fieldpath.MakePathOrDie("spec", key, fieldpath.KeyByFields("name", name), "leaf")
		if _, err := ParsePattern(path[:3].String()); err == nil && !Covered(path, path[:3].String()) {
			t.Errorf("%s does not cover %s", path[:3], path)
		}
		if !strings.Contains(junk, "*") && !strings.Contains(strings.ReplaceAll(junk, `"`, ""), "spec") && Covered(path, junk) {
			t.Errorf("%q covers %s", junk, path)
		}
	})
}
