package fields

import (
	"strings"
	"testing"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// recordedSample has a list with two keys, and a set.
func recordedSample() *fieldpath.Set {
	return fieldpath.NewSet(
		fieldpath.MakePathOrDie("ports", fieldpath.KeyByFields("port", 53, "protocol", "TCP"), "name"),
		Locate(`.finalizers[="a"]`, map[string]any{"finalizers": []any{"a"}})[0],
	)
}

func TestDifferences(t *testing.T) {
	const tcp, udp = "{port: 53, protocol: TCP, name: a}", "{port: 53, protocol: UDP, name: b}"
	for name, test := range map[string]struct{ before, after, want string }{
		"none":                   {"a: {b: [1]}", "a: {b: [1]}", ""},
		"the keys of a map":      {"a: {gone: 1, same: 1, edited: 1}", "a: {new: 1, same: 1, edited: 2}", ".a.edited .a.gone .a.new"},
		"a new object":           {"", "a: {b: 1, c: {d: 2}}", ".a.b .a.c.d"},
		"an empty map that goes": {"a: {}, b: 1", "b: 1", ".a"},
		"a zero that goes":       {"a: 0, b: false", "", ".a .b"},
		"a null that goes":       {"a: null, b: 1", "b: 1", ""},
		"a map for a text":       {"a: b", "a: {b: 1}", ".a"},
		"a list with no keys":    {"args: [a, b]", "args: [a, c]", ".args"},
		"its order":              {"args: [a, b]", "args: [b, a]", ".args"},
		"a set":                  {"finalizers: [a, b]", "finalizers: [b, c]", `.finalizers[="a"] .finalizers[="c"]`},
		"an item with no owner": {
			"ports: [" + tcp + ", " + udp + "]", "ports: [" + tcp + ", {port: 53, protocol: UDP, name: c}]",
			`.ports[port=53,protocol="UDP"].name`,
		},
		"an item that shifts another": {
			"ports: [" + tcp + "]", "ports: [" + udp + ", " + tcp + "]",
			`.ports[port=53,protocol="UDP"].name .ports[port=53,protocol="UDP"].port .ports[port=53,protocol="UDP"].protocol`,
		},
		"an item with none of the keys": {"ports: [" + tcp + "]", "ports: [" + tcp + ", {name: b}]", ".ports"},
	} {
		found := Differences(decode(t, "{"+test.before+"}"), decode(t, "{"+test.after+"}"), recordedSample)
		if got := strings.Join(seq.Map(found, Path.String), " "); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestDifferencesNeedNoRecordOutsideAList(t *testing.T) {
	before := map[string]any{"same": int64(1), "edited": "a", "list": []any{"a"}}
	after := map[string]any{"same": 1.0, "edited": "b", "list": []any{"a"}}
	got := Differences(before, after, func() *fieldpath.Set {
		t.Error("the record was read")
		return fieldpath.NewSet()
	})
	if len(got) != 1 || got[0].String() != ".edited" {
		t.Errorf("got %v", got)
	}
}

func TestWithoutZeros(t *testing.T) {
	for original, want := range map[string]string{
		"{a: 0, b: false, c: '', d: [], e: {}, f: null}": "null",
		"{a: {b: {c: 0}}, d: 1}":                         `{"d":1}`,
		"{a: '0', b: 'false', c: -1, d: true}":           `{"a":"0","b":"false","c":-1,"d":true}`,
		"{a: [{name: b, weight: 0}]}":                    `{"a":[{"name":"b"}]}`,
	} {
		object := decode(t, original)
		if got := JSON(WithoutZeros(object)); got != want {
			t.Errorf("%s: got %s, want %s", original, got, want)
		}
		if !Equal(object, decode(t, original)) {
			t.Errorf("%s has become %v", original, object)
		}
	}
}

func TestOverlaps(t *testing.T) {
	set := fieldpath.NewSet(Named("spec", "selector"))
	for path, want := range map[string]bool{
		"spec": true, "spec selector": true, "spec selector app": true,
		"status": false, "spec replicas": false, "selector": false,
	} {
		if got := Overlaps(set, Named(strings.Fields(path)...)); got != want {
			t.Errorf("%s: got %t", path, got)
		}
	}
}
