package deploy

import (
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

func TestRefusedExportFields(t *testing.T) {
	for name, each := range map[string]struct{ metadata, want string }{
		"a plain manifest":      {"{}", ""},
		"blanks":                {"{resourceVersion: '', uid: '', managedFields: null}", ""},
		"the live object's own": {"{resourceVersion: '8', uid: here}", ""},
		"an earlier export":     {"{resourceVersion: '7', uid: here}", "resourceVersion"},
		"another cluster's":     {"{uid: there}", "uid"},
		"an empty list":         {"{managedFields: []}", "managedFields"},
		"all of them":           {"{resourceVersion: '7', uid: there, managedFields: [{manager: old}]}", "managedFields resourceVersion uid"},
	} {
		t.Run(name, func(t *testing.T) {
			record := situation{}.object(t, "metadata: "+each.metadata, "")
			live := situation{}.object(t, "metadata: {resourceVersion: '8', uid: here}", "")
			var names []string
			for _, path := range refusedExportFields(record, live) {
				names = append(names, fields.Name(path, -1))
			}
			if got := strings.Join(names, " "); got != each.want {
				t.Errorf("got %q, want %q", got, each.want)
			}
		})
	}
}
