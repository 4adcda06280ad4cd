package managedfields

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func TestHandover(t *testing.T) {
	field := []fields.Path{fields.Named("spec", "a/b")}
	release := map[Owner][]fields.Path{{Manager: "them", Operation: Apply}: field}
	for name, each := range map[string]struct {
		Handover
		// records are "MANAGER FIELDS", and want the operations that are no tests.
		records []string
		want    string
	}{
		"one of two fields":        {Handover{Released: release}, []string{`them {"f:spec":{"f:a/b":{},"f:c":{}}}`}, "remove /0/fieldsV1/f:spec/f:a~1b"},
		"no empty node is left":    {Handover{Released: release}, []string{`them {"f:spec":{"f:a/b":{}},"f:c":{}}`}, "remove /0/fieldsV1/f:spec"},
		"a node that it also owns": {Handover{Released: release}, []string{`them {"f:spec":{".":{},"f:a/b":{}}}`}, "remove /0/fieldsV1/f:spec/f:a~1b"},
		"only the map itself":      {Handover{Released: release}, []string{`them {"f:spec":{"f:a/b":{".":{},"f:c":{}}}}`}, "remove /0/fieldsV1/f:spec/f:a~1b/."},
		"its last field":           {Handover{Released: release}, []string{`us {"f:c":{}}`, `them {"f:spec":{"f:a/b":{}}}`}, "remove /1"},
		"the last entry":           {Handover{Released: release}, []string{`them {"f:spec":{"f:a/b":{}}}`}, "remove /0, add /0"},
		"no entries":               {Handover{Released: release}, nil, "add "},
		"a value to replace":       {Handover{Released: release, Taken: field}, []string{`us {"f:c":{}}`, `them {"f:spec":{"f:a/b":{}}}`}, "add /0/fieldsV1/f:spec, remove /1"},
		"a default":                {Handover{Unwanted: field}, []string{`us {"f:spec":{"f:c":{}}}`}, "add /0/fieldsV1/f:spec/f:a~1b"},
		"what both hold": {
			Handover{Unwanted: field}, []string{`them {"f:c":{},"f:spec":{"f:a/b":{"f:d":{}}}}`, `us {"f:spec":{"f:a/b":{"f:d":{}}}}`}, "remove /0/fieldsV1/f:spec",
		},
	} {
		entries := seq.Map(each.records, func(record string) any {
			manager, encoded, _ := strings.Cut(record, " ")
			var recorded any
			if err := json.Unmarshal([]byte(encoded), &recorded); err != nil {
				t.Fatal(err)
			}
			return map[string]any{"manager": manager, "operation": Apply, "fieldsV1": recorded}
		})
		each.To.Manager = "us"
		patch := each.Patch(EntriesOf(&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"managedFields": entries}}}))
		got := seq.Pick(patch, func(o fields.Operation) (string, bool) {
			return o.Op + " " + strings.TrimPrefix(o.Path, EntriesPointer), o.Op != "test"
		})
		if strings.Join(got, ", ") != each.want || patch[0].Op != "test" {
			t.Errorf("%s gives %s", name, fields.JSON(patch))
		}
	}
}
