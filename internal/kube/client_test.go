package kube

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

func TestFieldValidationOfEachWrite(t *testing.T) {
	client, err := NewClient(&rest.Config{Host: "http://127.0.0.1"}, 1)
	if err != nil {
		t.Fatal(err)
	}
	ref := Resource{Version: "v1", Kind: "Pod", Plural: "pods"}.Ref("", "web")
	for name, test := range map[string]struct {
		write Write
		want  string
	}{
		"an apply is parsed once":           {Apply("deployer", nil, false), "Ignore"},
		"a create refuses an unknown field": {Write{}, "Strict"},
		"so does a patch":                   {Write{Patch: types.MergePatchType}, "Strict"},
		"a lenient one gets a warning":      {Write{Patch: types.MergePatchType, Lenient: true}, ""},
	} {
		if got := client.writeRequest(ref, test.write).URL().Query().Get("fieldValidation"); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
