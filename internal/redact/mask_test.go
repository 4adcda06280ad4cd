package redact

import (
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestPlaceholderKeepsTheForm(t *testing.T) {
	for value, want := range map[string]string{"": "", "zZ9": "aA11", "8080": "91911", "db.example.com": "ec.fybnqmf.dpnn", "a b!": "b cc!", "é": "xx", "$%": "x$%"} {
		if got := Placeholder(value); got != want {
			t.Errorf("%q gives %q, want %q", value, got, want)
		}
	}
}

// A template may cut a value, change its case or count it.
func TestPlaceholderDiffersInEveryWay(t *testing.T) {
	const alphabet = "abcxyzABCXYZ0189"
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		value := make([]byte, 1+random.IntN(12))
		for index := range value {
			value[index] = alphabet[random.IntN(len(alphabet))]
		}
		masked := Placeholder(string(value))
		for index := range value {
			if len(masked) == len(value) || strings.EqualFold(masked[index:index+1], string(value[index])) {
				t.Fatalf("%q gives %q", value, masked)
			}
		}
	}
}

func TestRedact(t *testing.T) {
	decode := func(text string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	owned := func(steps string) string {
		return "metadata: {managedFields: [{manager: a, fieldsV1: {" + steps + "}}]}"
	}
	for name, test := range map[string]struct{ stored, manifest, masked, want string }{
		"an older value":  {"{a: old, b: live, c: theirs}", "{a: pin, b: git}", "{a: qjoo, b: git}", "{a: redacted, b: live, c: theirs}"},
		"other types":     {"{port: 5432, tls: true}", "{port: 5432, tls: true}", "{port: 65433, tls: false}", "{port: 1, tls: false}"},
		"reordered items": {"env: [{name: B, value: b}, {name: A, value: pin}]", "env: [{name: A, value: pin}, {name: B, value: b}]", "env: [{name: A, value: qjoo}, {name: B, value: b}]", "env: [{name: B, value: b}, {name: A, value: redacted}]"},
		"a longer list":   {"args: [pin, more]", "args: [pin, more]", "args: [qjoo]", "args: [redacted, redacted]"},
		"a key":           {"{pin: a, b: b, " + owned("'f:pin': {}, 'f:b': {}") + "}", "{pin: a, b: b}", "{qjoo: a, b: b}", "{b: b, " + owned("'f:b': {}") + "}"},
		"an item's identity": {
			owned(`'f:env': {'k:{"name":"pin"}': {}, 'k:{"name":"b"}': {}}, 'f:set': {'v:"pin"': {}}`), "env: [{name: pin}, {name: b}]", "env: [{name: qjoo}, {name: b}]",
			owned(`'f:env': {'k:{"name":"b"}': {}}, 'f:set': {}`),
		},
	} {
		stored := decode(test.stored)
		Redact(stored, decode(test.manifest), decode(test.masked))
		got, _ := stored.MarshalJSON()
		if want, _ := decode(test.want).MarshalJSON(); string(got) != string(want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
