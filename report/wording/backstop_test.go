package wording

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func taught() *redact.Guard {
	guard := &redact.Guard{}
	guard.LearnSecrets("hunter2xy")
	return guard
}

func TestShownNamesStayWhole(t *testing.T) {
	guard := taught()
	step := func(name string) []api.Step { return []api.Step{{Code: "kubectl delete pvc/" + name}} }
	result := &api.Result{Deletions: []api.Deletion{
		{Name: "hunter2xyz-data", File: "claim.yaml", Reason: "hunter2xyz-data, hunter2xy", Steps: step("hunter2xyz-data")}, {Name: "db-hunter2xy", Steps: step("db-hunter2xy")},
	}}
	backstop{guard}.result(result)
	want := []api.Deletion{
		{Name: "hunter2xyz-data", File: "claim.yaml", Reason: "hunter2xyz-data, (hidden)", Steps: step("hunter2xyz-data")}, {Name: "db-(hidden)", Steps: []api.Step{}},
	}
	if !reflect.DeepEqual(result.Deletions, want) {
		t.Errorf("got %+v", result.Deletions)
	}
}

// Every text of a result is filled, so that a new one cannot be forgotten.
func TestResultHasOneWayOut(t *testing.T) {
	names := strings.Fields(`Command Verdict Remarks Target Name Cluster ServerVersion StateTime StateAge Deployer FieldManager ServerSide Release
		APIVersion Kind Namespace File Status Cause SharedWith Field Manager Operation Subresource OwnerAPIVersion Time Owner OwnerClass ValueState
		Effect Decision Language ApprovedUntil SuggestedRule Type NextDeploy Trend Since Root Fate To
		Edited NotSentTo ClusterVersion Context When Trial Plan Fights`) // the plan is made afterwards, from the steps; a watch learns no Secret, and goes by names
	enumerations := []reflect.Type{reflect.TypeFor[api.HazardCode](), reflect.TypeFor[api.MarkCode](), reflect.TypeFor[api.NoiseClass]()}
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
				if !slices.Contains(names, field.Name) && !slices.Contains(enumerations, field.Type) {
					fill(inner)
				}
			}
		}
	}
	var result api.Result
	fill(reflect.ValueOf(&result).Elem())
	backstop{taught()}.result(&result)
	if encoded, _ := json.Marshal(result); strings.Contains(string(encoded), "hunter2") || !strings.Contains(string(encoded), "has (hidden)") {
		t.Errorf("got %s", encoded)
	}
}
