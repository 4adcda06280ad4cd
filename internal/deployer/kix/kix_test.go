package kix

import (
	"fmt"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

func TestCededPaths(t *testing.T) {
	const port, body = `.spec.ports[port=80,protocol="TCP"].targetPort`, `spec: {ports: [{port: 80, protocol: TCP, targetPort: 1}, {port: 81, targetPort: 1}],
		env: [{name: "a,]b", value: c}]}, data: {a: b, ab: c, ca.crt: d}`
	for _, each := range []struct {
		ceded, field string
		want         bool
		caveat       message.Code
	}{
		{ceded: `spec.ports[port=80,protocol="TCP"].targetPort`, field: port, want: true},
		{ceded: ` data.a , .spec.ports[port=80,protocol=TCP]`, field: port, want: true},
		{ceded: `spec.ports[*].targetPort`, field: port, want: true},
		{ceded: `spec`, field: port, want: true},
		{ceded: `spec.env[name="a,]b"].value`, field: `.spec.env[name="a,]b"].value`, want: true},
		{ceded: `spec.ports[protocol="TCP",port=80]`, field: port},
		{ceded: `spec.ports[port=80]`, field: port},
		{ceded: `spec.ports[port="80",protocol="TCP"]`, field: port},
		{ceded: `spec.ports[0].targetPort`, field: port},
		{ceded: `spec.ports[`, field: port},
		{ceded: `data.*`, field: ".data.a"},
		{ceded: `*`, field: ".data.a"},
		{ceded: `data.a`, field: ".data.ab"},
		{ceded: `data.ab`, field: ".data.a"},
		{ceded: `data.ca.crt`, field: ".data.ca.crt", caveat: message.DottedKeyNotCeded},
		{ceded: `data`, field: ".data.ca.crt", caveat: message.DottedKeyNotCeded},
		{ceded: `spec.ports[*]`, field: `.spec.ports[port=81,protocol="TCP"].targetPort`, caveat: message.UnstatedKeyNotCeded},
	} {
		manifests, err := render.Decode("test", fmt.Sprintf("{apiVersion: v1, kind: A, metadata: {annotations: {kix.run/cede-fields: %q}}, %s}", each.ceded, body), false)
		if err != nil {
			t.Fatal(err)
		}
		object, path := deployer.Object{Object: model.Object{Manifest: manifests[0]}}, fields.Locate(each.field, manifests[0].Object)[0]
		if ignored, caveat := Deployer.Ignores(object, path); ignored != each.want || caveat != each.caveat {
			t.Errorf("%s on %s gives %t and %q", each.ceded, each.field, ignored, caveat)
		}
		if offered := Deployer.Cede(object, []fields.Path{path}) != nil; offered && each.caveat != "" {
			t.Errorf("a cede of %s is advised, and would not work", each.field)
		}
	}
}
