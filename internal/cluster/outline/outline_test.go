package outline

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

func object(t *testing.T, kind, rest string) *unstructured.Unstructured {
	t.Helper()
	version, kind, _ := strings.Cut(kind, " ")
	decoded, err := render.Decode("case", "{apiVersion: "+version+", kind: "+kind+", metadata: {name: web, namespace: shop}, "+rest+"}", false)
	if err != nil {
		t.Fatal(err)
	}
	return decoded[0]
}

func TestNeeds(t *testing.T) {
	pod := func(container, rest string) string {
		return "spec: {containers: [{name: a, " + container + "}], " + rest + "}"
	}
	mounting := pod("", "volumes: [{name: a, configMap: {name: a}}]")
	for _, each := range []struct{ kind, rest, want string }{
		{"v1 Pod", pod("envFrom: [{secretRef: {name: a}}], env: [{valueFrom: {configMapKeyRef: {name: b}}}]", ""), "[ConfigMap shop/b Secret shop/a]"},
		{"v1 Pod", pod("", "volumes: [{secret: {secretName: a}}, {projected: {sources: [{secret: {name: b}}]}}]"), "[Secret shop/a Secret shop/b]"},
		{"v1 Pod", pod("", "volumes: [{persistentVolumeClaim: {claimName: a}}], priorityClassName: high"), "[PersistentVolumeClaim shop/a PriorityClass high]"},
		{"v1 Pod", pod("envFrom: [{secretRef: {name: a, optional: true}}]", ""), "[]"},
		{"v1 Pod", mounting + ", status: {phase: Succeeded}", "[]"},
		{"batch/v1 Job", "spec: {template: {" + mounting + "}}, status: {conditions: [{type: Complete, status: 'True'}]}", "[]"},
		{"batch/v1 CronJob", "spec: {jobTemplate: {spec: {template: {" + mounting + "}}}}", "[ConfigMap shop/a]"},
		{"example.com/v1 Worker", "spec: {pods: [{" + mounting + "}]}", "[ConfigMap shop/a]"},
		{"example.com/v1 Worker", "spec: {configMap: {name: a}}", "[]"},
		{"networking.k8s.io/v1 Ingress", "spec: {tls: [{secretName: a}], rules: [{http: {paths: [{backend: {service: {name: b}}}]}}]}", "[Secret shop/a Service shop/b]"},
		{"gateway.networking.k8s.io/v1 HTTPRoute", "spec: {rules: [{backendRefs: [{name: a, namespace: far}, {name: b, kind: Bucket}]}]}", "[Service far/a]"},
		{"admissionregistration.k8s.io/v1 MutatingWebhookConfiguration", "webhooks: [{clientConfig: {service: {name: a, namespace: far}}}]", "[Service far/a]"},
		{"apiextensions.k8s.io/v1 CustomResourceDefinition", "spec: {conversion: {webhook: {clientConfig: {service: {name: a, namespace: far}}}}}", "[Service far/a]"},
		{"rbac.authorization.k8s.io/v1 RoleBinding", "roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: ServiceAccount, name: b}]", "[ClusterRole a]"},
		{"argoproj.io/v1alpha1 Application", "spec: {project: a, source: {helm: {valuesObject: {project: b}}}}", "[AppProject shop/a]"},
		{"v1 ServiceAccount", "imagePullSecrets: [{name: a}]", "[Secret shop/a]"},
	} {
		if got := fmt.Sprint(Of(object(t, each.kind, each.rest)).Needs); got != each.want {
			t.Errorf("%s with %s: got %s, want %s", each.kind, each.rest, got, each.want)
		}
	}
}

func TestOutlineHasNoContent(t *testing.T) {
	secret := object(t, "v1 Secret", "data: {a: hunter2}")
	secret.SetAnnotations(map[string]string{"marker": "keep", "copy": "hunter2"})
	encoded, err := json.Marshal(Of(secret, Dotted("metadata.annotations.marker")...))
	if text := string(encoded); err != nil || strings.Contains(text, "hunter2") || !strings.Contains(text, `"marker":"keep"`) {
		t.Errorf("got %s and %v", text, err)
	}
}
