package crdschema

import (
	"reflect"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type shared struct {
	Kind string `json:"kind"`
}

type sample struct {
	shared `json:",inline"`
	Count  *int32            `json:"count,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Rules  []struct {
		On bool `json:"active"`
	} `json:"rules,omitempty"`
	Values *apiextensionsv1.JSON `json:"values,omitempty"`
}

const sampleOutline = "{kind!: string, count: integer, labels: map, rules: [{active!: boolean}], values: any}"

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func wantOutline(t *testing.T, schema Schema, outline string) {
	t.Helper()
	got, _ := yaml.Marshal(schema)
	want, _ := yaml.Marshal(OfOutline(decoded(t, outline)))
	if string(got) != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestATypeAndItsOutlineAgree(t *testing.T) {
	wantOutline(t, Markers{}.OfType(reflect.TypeFor[sample]()), sampleOutline)
}

func TestMarkers(t *testing.T) {
	schema := Markers{Defaulted: []string{"kind"}, Required: []string{"sample.count", "other.labels"}}.OfType(reflect.TypeFor[sample]())
	if !schema.Properties["kind"].Nullable || !slices.Equal(schema.Required, []string{"count"}) {
		t.Errorf("kind is %+v, and %q are required", schema.Properties["kind"], schema.Required)
	}
}

func TestWiden(t *testing.T) {
	for value, want := range map[string]string{
		"{kind: a, labels: {any: key}, values: {any: key}}": sampleOutline,
		"{kind: a, count: text}":                            sampleOutline,
		"{later: 1, rules: [{active: true, why: a}]}":       "{kind: string, later: any, count: integer, labels: map, rules: [{active!: boolean, why: any}], values: any}",
	} {
		schema := OfOutline(decoded(t, sampleOutline))
		Widen(&schema, decoded(t, value))
		wantOutline(t, schema, want)
	}
}
