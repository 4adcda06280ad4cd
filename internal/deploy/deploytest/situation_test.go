package deploytest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func TestOwnersBecomeManagedFields(t *testing.T) {
	situation := Situation{Times: map[string]time.Time{"robot": Today}}
	object := situation.Object(t, "spec: {replicas: 1, ports: [{name: a}]}", `us .spec.ports[name="a"]; robot/Update/scale .spec.replicas`)
	const want = `[{"apiVersion":"apps/v1","fieldsV1":{"f:spec":{"f:ports":{"k:{\"name\":\"a\"}":{}}}},` +
		`"manager":"us","operation":"Apply","subresource":""},` +
		`{"apiVersion":"apps/v1","fieldsV1":{"f:spec":{"f:replicas":{}}},` +
		`"manager":"robot","operation":"Update","subresource":"scale","time":"2026-06-01T00:00:00Z"}]`
	if got := fields.JSON(fields.At(object, fields.Named("metadata", "managedFields"))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestStringDataIsOwnedUnderItsOwnName(t *testing.T) {
	secret := Situation{Kind: "Secret"}.Object(t, "data: {a: b25l}", "us .stringData.a")
	if got := secret.GetManagedFields()[0].FieldsV1.GetRawString(); got != `{"f:stringData":{"f:a":{}}}` {
		t.Errorf("got %s", got)
	}
}

func TestADisputeIsWithEachOwnerButOurOwnApply(t *testing.T) {
	change := Dispute("paused", "us", "human/Update", "robot").Change(t)
	got := seq.Set(seq.Map(change.Conflicts, func(conflict model.Conflict) string {
		return fmt.Sprint(conflict.Path, " ", conflict.Owner.Manager, " ", conflict.Effect)
	}))
	if want := []string{".spec.paused human blocks", ".spec.paused robot blocks"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhichObjectsExist(t *testing.T) {
	const one, two = "spec: {replicas: 1}", "spec: {replicas: 2}"
	for want, situation := range map[string]Situation{
		"<nil> to 1": {Manifest: one},
		"2 to 1":     {Manifest: one, Live: two},
		"2 to 2":     {Manifest: one, Live: two, After: two},
		"2 to <nil>": {Manifest: one, Live: two, Refused: true},
	} {
		change := situation.Change(t)
		got := fmt.Sprint(fields.At(change.Before, fields.Replicas), " to ", fields.At(change.After, fields.Replicas))
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
