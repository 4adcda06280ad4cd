package redact

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func taught() *Guard {
	guard := &Guard{}
	guard.LearnObject(&unstructured.Unstructured{Object: map[string]any{
		"kind": "Secret", "metadata": map[string]any{"name": "grafana-login"},
		"stringData": map[string]any{"a": "hunter2xy", "longer": "hunter2xy and more", "user": "grafana", "port": "5432", "odd": "a\"b<c>d\n", "word": "password"},
		"data":       map[string]any{"b": "czNjcjN0LXZhbHVl"},
	}})
	guard.LearnValues(map[string]any{"tag": "2.0.1-beta", "db": map[string]any{"adminPassword": float64(987654321)}})
	return guard
}

func TestKnownValues(t *testing.T) {
	for text, want := range map[string][2]string{
		"dsn=hunter2xy@db":          {"dsn=(hidden)@db", ""},
		"hunter2xy and more":        {"(hidden)", ""},
		"aHVudGVyMnh5":              {"(hidden)", ""},
		"s3cr3t-value":              {"(hidden)", ""},
		`"a\"b\u003cc\u003ed"`:      {`"(hidden)"`, ""},
		"pin 987654321":             {"pin (hidden)", ""},
		"web:2.0.1-beta":            {"web:2.0.1-beta", "web:(hidden)"},
		"grafana:5432 has password": {"grafana:5432 has password", ""},
	} {
		guard := taught()
		if got := [2]string{guard.Text(text), guard.Quote(text)}; got != [2]string{want[0], cmp.Or(want[1], want[0])} {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestShownNamesStayWhole(t *testing.T) {
	guard := taught()
	step := func(name string) []api.Step { return []api.Step{{Code: "kubectl delete pvc/" + name}} }
	result := &api.Result{Deletions: []api.Deletion{
		{Name: "hunter2xyz-data", File: "claim.yaml", Reason: "hunter2xyz-data, hunter2xy", Steps: step("hunter2xyz-data")}, {Name: "db-hunter2xy", Steps: step("db-hunter2xy")},
	}}
	guard.Result(result)
	want := []api.Deletion{
		{Name: "hunter2xyz-data", File: "claim.yaml", Reason: "hunter2xyz-data, (hidden)", Steps: step("hunter2xyz-data")}, {Name: "db-(hidden)", Steps: []api.Step{}},
	}
	if !reflect.DeepEqual(result.Deletions, want) {
		t.Errorf("got %+v", result.Deletions)
	}
}

func TestErrorKeepsOnlyKnownWords(t *testing.T) {
	names := Words{}.Add("web/templates/db.yaml host")
	for text, want := range map[string]string{
		"web/templates/db.yaml:5:12 executing \"host\": nil pointer": "web/templates/db.yaml:5:12 executing \"host\": nil pointer",
		"yaml: line 3: did not find expected ',' or ']'":             "yaml: line 3: did not find expected ',' or ']'",
		"invalid value zq9-x1 zq9 in map":                            "invalid value … in map",
		"invalid value 4711":                                         "invalid value …",
		`cannot parse "the secret password": invalid`:                "cannot parse … invalid",
		"missing name in map[key:the value]":                         "missing name in …",
		"invalid value !@#$%^":                                       "invalid value …",
		"invalid value:hunter2xy":                                    "invalid …",
	} {
		if got := taught().Error(text, names); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

// Every text of a result is filled, so that a new one cannot be forgotten.
func TestResultHasOneWayOut(t *testing.T) {
	names := strings.Fields(`Command Verdict Remarks Target Name Cluster ServerVersion StateTime StateAge Deployer FieldManager ServerSide Release
		APIVersion Kind Namespace File Status Cause SharedWith Field Manager Operation Subresource OwnerAPIVersion Time Owner OwnerClass ValueState
		Effect Decision Language ApprovedUntil SuggestedRule Type NextDeploy Trend Since Root Fate To
		Edited NotSentTo ClusterVersion Context When Trial Plan Fights`) // the plan is made afterwards, from the steps; a watch learns no Secret, and goes by names
	var fill func(value reflect.Value)
	fill = func(value reflect.Value) {
		switch value.Kind() {
		case reflect.String:
			value.SetString("has hunter2xy")
		case reflect.Interface:
			value.Set(reflect.ValueOf([]any{map[string]any{"value": "has hunter2xy"}}))
		case reflect.Slice:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
			fill(value.Index(0))
		case reflect.Struct:
			for field, inner := range value.Fields() {
				if !slices.Contains(names, field.Name) && field.Type != reflect.TypeFor[api.HazardCode]() {
					fill(inner)
				}
			}
		}
	}
	var result api.Result
	fill(reflect.ValueOf(&result).Elem())
	taught().Result(&result)
	if encoded, _ := json.Marshal(result); strings.Contains(string(encoded), "hunter2") || !strings.Contains(string(encoded), "has (hidden)") {
		t.Errorf("got %s", encoded)
	}
}

func TestIsHarmless(t *testing.T) {
	for text, want := range map[string]bool{
		"spec:\r\n  values: {}\n\n  enabled: false\n": true, "- ../base\n- web.yaml\n  - name: web\n    count: 2": true,
		"pin: 1234": false, "count: 2 # the password is abc": false, "- USER=abc": false, "- abc": false, "db: {name: a, pass: b}": false,
	} {
		if IsHarmless(text) != want {
			t.Errorf("%q gives %t", text, !want)
		}
	}
}
