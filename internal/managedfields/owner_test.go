package managedfields

import (
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
)

func TestSameFields(t *testing.T) {
	entry := func(record string) *Entry {
		read := &Entry{}
		if err := json.Unmarshal([]byte(record), &read.recorded); err != nil {
			t.Fatal(err)
		}
		return read
	}
	first := entry(`{"f:data": {".": {}, "f:a": {}}}`)
	for record, want := range map[string]bool{
		`{"f:data": {"f:a": {}, ".": {}}}`:            true,
		`{"f:data": {"f:a": {}}}`:                     false,
		`{"f:data": {".": {}, "f:b": {}}}`:            false,
		`{"f:data": {".": {}, "f:a": {}, "f:b": {}}}`: false,
		`{"f:data": {".": {}, "f:a": {"f:b": {}}}}`:   false,
		`null`: false,
	} {
		if other := entry(record); first.SameFields(other) != want || other.SameFields(first) != want {
			t.Errorf("%s: want %t", record, want)
		}
	}
}

func FuzzParseCause(f *testing.F) {
	f.Add(`two "q" é`, "scale", true)
	f.Add(`x" using v1`, "", false)
	f.Fuzz(func(t *testing.T, manager, subresource string, update bool) {
		want, message := Owner{Manager: manager, Subresource: subresource, Operation: Apply}, "conflict with "+strconv.Quote(manager)
		if subresource != "" {
			message += " with subresource " + strconv.Quote(subresource)
		}
		if update {
			want.Operation, want.APIVersion, message = Update, "apps/v1", message+" using apps/v1 at 2026-01-02T03:04:05Z"
		}
		if got := ParseCause(message); got != want {
			t.Errorf("%s gives %+v", message, got)
		}
		if ParseCause(manager) != (Owner{Manager: manager}) && !strings.HasPrefix(manager, "conflict with ") {
			t.Errorf("%q was taken for a conflict", manager)
		}
	})
}
