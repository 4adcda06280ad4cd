package witness

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

func TestAmong(t *testing.T) {
	web := kube.Key{GroupKind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: "shop", Name: "web"}.Stub("v1")
	web.SetLabels(map[string]string{"tier": "front"})
	cron := func(namespace, spec, container string) string {
		return "{apiVersion: batch/v1, kind: CronJob, metadata: {name: j, namespace: " + namespace + "}, spec: {" + spec +
			"jobTemplate: {spec: {template: {spec: {containers: [{" + container + "}]}}}}}}"
	}
	custom := func(group, kind, spec string) string {
		return "{apiVersion: " + group + "/v1, kind: " + kind + ", metadata: {name: c}, spec: {" + spec + "}}"
	}
	const patches = "image: tools, command: [sh, -c, 'kubectl -n shop patch deploy/web -p x']"
	for name, each := range map[string]struct {
		manager, candidate string
		want               bool
	}{
		"a script":                    {"kubectl-patch", cron("shop", "", patches), true},
		"kubectl as the image":        {"kubectl-patch", cron("shop", "", "image: 'r.io/kubectl:1', args: [patch, deployment, web]"), true},
		"from another namespace":      {"kubectl-patch", cron("ops", "", patches), true},
		"about another namespace":     {"kubectl-patch", cron("ops", "", "image: kubectl, args: [patch, deploy/web]"), false},
		"by a label":                  {"kubectl-patch", cron("shop", "", "image: kubectl, args: [patch, deploy, -l, tier=front]"), true},
		"another verb":                {"kubectl-label", cron("shop", "", patches), false},
		"an edit is never scripted":   {"kubectl-edit", cron("shop", "", patches), false},
		"a longer name":               {"kubectl-patch", cron("shop", "", "image: kubectl, args: [patch, deploy/web-admin]"), false},
		"a suspended job":             {"kubectl-patch", cron("shop", "suspend: true, ", patches), false},
		"an operator's reference":     {"shifter-controller", custom("shifter.io", "Canary", "targetRef: {kind: Deployment, name: web}"), true},
		"a name under the kind's key": {"shifter-controller", custom("shifter.io", "Canary", "stableDeployment: web"), true},
		"a reference to another kind": {"shifter-controller", custom("shifter.io", "Canary", "targetRef: {kind: Service, name: web}"), false},
		"another operator's":          {"shifter-controller", custom("backup.io", "Schedule", "targetRef: {kind: Deployment, name: web}"), false},
		"any autoscaler":              {"manager", custom("acme.io", "QueueScaler", "target: {kind: Deployment, name: web}"), true},
	} {
		candidates, err := render.Decode(name, each.candidate, false)
		if err != nil {
			t.Fatal(err)
		}
		if found := Among(candidates, web, managedfields.Owner{Manager: each.manager, Operation: managedfields.Update}); (len(found) > 0) != each.want {
			t.Errorf("%s gives %v", name, found)
		}
	}
}
