package deploy

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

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
			record := objectWith(t, each.metadata)
			live := objectWith(t, "{resourceVersion: '8', uid: here}")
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

func objectWith(t *testing.T, metadata string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("metadata: "+metadata), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}
