package flux

import (
	"fmt"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func object(t *testing.T, text string) model.Object {
	t.Helper()
	manifests, err := render.Decode("test", text, false)
	if err != nil {
		t.Fatal(err)
	}
	return model.Object{Manifest: manifests[0]}
}

func TestSubstitute(t *testing.T) {
	objects := []model.Object{
		object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: '${NAME}'}, data: {a: '${A:=x} $${B} $C', count: '${N}'}}"),
		object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: '${OTHER}'}}"),
		object(t, "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: 'x${PART}'}}"),
	}
	filled := Substitute(objects, map[string]string{"NAME": "web", "N": "3"}, true)
	got := fmt.Sprintf("%s %#v", filled[0].Manifest.GetName(), filled[0].Manifest.Object["data"])
	if got != `web map[string]interface {}{"a":"x ${B} $C", "count":3}` || objects[0].Manifest.GetName() != "${NAME}" {
		t.Errorf("got %s from %s", got, objects[0].Manifest.GetName())
	}
	if got := fmt.Sprintf("%.18s, %.18s", wording.Say(filled[1].Problem.Reason), wording.Say(filled[2].Problem.Reason)); got != "It uses `${OTHER}`, It uses a variable" {
		t.Error(got)
	}
}

func TestIgnoreTargets(t *testing.T) {
	web := object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop, labels: {tier: front}}, spec: {replicas: 2}}")
	for target, want := range map[string]bool{
		"{}": true, "{group: apps, version: v1, kind: Deployment, name: 'w.*', namespace: shop, labelSelector: tier=front}": true,
		"{name: we}": false, "{kind: Service}": false, "{namespace: other}": false, "{labelSelector: tier=back}": false,
		"{annotationSelector: a}": false, "{name: '('}": false,
	} {
		u := &model.Unit{}
		u.Resource = object(t, "{apiVersion: a/v1, kind: Kustomization, spec: {ignore: [{paths: [/spec], target: "+target+"}]}}").Manifest
		if got, _ := Kustomization.Ignores(deployer.Object{Object: web, Unit: u, Key: kube.KeyOf(web.Manifest)}, fields.Replicas); got != want {
			t.Errorf("the target %s selects it: %t", target, got)
		}
	}
}
