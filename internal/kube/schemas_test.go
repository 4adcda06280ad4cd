package kube

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

func decoded[Value any](t *testing.T, text string) (value Value) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestOnlyFieldsThatTheClusterLacksAreDisguised(t *testing.T) {
	resource := Resource{Group: "apps", Version: "v1", Kind: "Thing"}
	schemas := schemasOf(decoded[map[string]openAPISchema](t, `
Thing:
  x-kubernetes-group-version-kind: [{group: apps, version: v1, kind: Thing}]
  properties:
    one: {allOf: [{$ref: '#/components/schemas/Part'}]}
    list: {items: {allOf: [{$ref: '#/components/schemas/Part'}]}}
    named: {additionalProperties: {$ref: '#/components/schemas/Part'}}
    labels: {additionalProperties: {type: string}}
    raw: {$ref: '#/components/schemas/Raw'}
Part: {properties: {size: {}, child: {$ref: '#/components/schemas/Part'}}}
Raw: {type: object}`), []Resource{resource})
	// A + stands for the disguise.
	for _, want := range []string{
		`{"new+":1,"one":{"size":1}}`,
		`{"one":{"child":{"child":{"new+":{"deeper":1}}}}}`,
		`{"list":[{"size":1},{"new+":null}]}`,
		`{"named":{"any":{"new+":1,"size":1}}}`,
		`{"labels":{"any":"a"},"raw":{"any":{"thing":1}}}`,
		`{"$setElementOrder/list":[{"size":1}],"$setElementOrder/new+":[],"one":{"$patch":"replace"}}`,
		`{"list":"of the wrong type"}`,
	} {
		text := strings.ReplaceAll(want, "+", "")
		original := decoded[map[string]any](t, text)
		for _, body := range []any{original, json.RawMessage(text)} {
			if got := strings.ReplaceAll(fields.JSON(schemas.disguise(resource.Ref("", "a"), body)), newer, "+"); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		if got := fields.JSON(schemas.disguise(Resource{Version: "v1", Kind: "Other"}.Ref("", "a"), original)); got != text {
			t.Errorf("the manifest became %s", got)
		}
	}
}

func TestCompactSharesOnlyWhatIsEqual(t *testing.T) {
	const text = `{kind: CustomResourceDefinition, spec: {versions: [
 {schema: {openAPIV3Schema: {a: {enum: [1, 2], type: x}, b: {enum: [2, 1], type: x}, c: {enum: ["1", "2"], type: x}, d: [], e: {}}}},
 {schema: {openAPIV3Schema: {a: {type: x, enum: [1, 2]}, d: {}, e: []}}}]}}`
	crd := decoded[map[string]any](t, text)
	Compact(crd)
	if !reflect.DeepEqual(crd, decoded[map[string]any](t, text)) {
		t.Errorf("it became %v", crd)
	}
	versions := fields.Or[[]any](crd, nil, "spec", "versions")
	address := func(version any) uintptr {
		return reflect.ValueOf(fields.Or[map[string]any](version, nil, "schema", "openAPIV3Schema", "a")).Pointer()
	}
	if address(versions[0]) != address(versions[1]) {
		t.Error("two equal parts are held twice")
	}
}
