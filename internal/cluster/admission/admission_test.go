package admission

import (
	"cmp"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var (
	deployments = kube.Resource{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true}
	configMaps  = kube.Resource{Version: "v1", Kind: "ConfigMap", Plural: "configmaps", Namespaced: true}
	secrets     = kube.Resource{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true}
	namespaces  = kube.Resource{Version: "v1", Kind: "Namespace", Plural: "namespaces"}
)

func parsed(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestWhatAWebhookSees(t *testing.T) {
	const (
		onAll     = "apiGroups: ['*'], resources: ['*'], operations: ['*']"
		inTeamA   = "namespaceSelector: {matchLabels: {team: a}}"
		notInShop = "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [shop]}]}"
		ofTeamA   = "objectSelector: {matchLabels: {team: a}}"
	)
	labelled := func(labels string) *unstructured.Unstructured {
		if labels == "" {
			return nil
		}
		return parsed(t, "metadata: {labels: "+labels+"}")
	}
	for name, test := range map[string]struct {
		rule, selector        string
		resource              kube.Resource
		manifest, live, space string
		want                  bool
	}{
		"everything":                     {want: true},
		"another API version":            {rule: "apiGroups: [apps], apiVersions: [v1beta1], resources: [deployments], operations: [CREATE]", want: true},
		"another group":                  {rule: "apiGroups: [''], resources: ['*'], operations: ['*']"},
		"only a subresource":             {rule: "apiGroups: [apps], resources: [deployments/scale], operations: ['*']"},
		"all subresources":               {rule: "apiGroups: [apps], resources: ['*/*'], operations: ['*']", want: true},
		"creates, of one that exists":    {rule: "apiGroups: [apps], resources: [deployments], operations: [CREATE]", live: "{}"},
		"the other scope":                {rule: onAll + ", scope: Cluster"},
		"a label that the change adds":   {selector: ofTeamA, manifest: "{team: a}", live: "{}", want: true},
		"a label that the change alters": {selector: ofTeamA, manifest: "{team: b}", live: "{team: a}", want: true},
		"no such label":                  {selector: ofTeamA, live: "{team: b}"},
		"a namespace with the label":     {selector: inTeamA, space: "{team: a}", want: true},
		"a namespace without":            {selector: inTeamA, space: "{}"},
		"a namespace that is not known":  {selector: inTeamA, want: true},
		"one that its name rules out":    {selector: notInShop},
		"a Namespace by its own name":    {selector: notInShop, resource: namespaces},
		"a Namespace by its own labels":  {selector: inTeamA, resource: namespaces, manifest: "{team: a}", want: true},
	} {
		hooks := WebhooksOf(parsed(t, fmt.Sprintf("webhooks: [{name: a, rules: [{%s}], %s}]", cmp.Or(test.rule, onAll), test.selector)))
		write := Write{cmp.Or(test.resource, deployments).Ref("shop", "shop"), labelled(cmp.Or(test.manifest, "{}")), labelled(test.live), labelled(test.space)}
		if got := hooks[0].Sees(write); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func bound(t *testing.T, sort, name, policy, binding string) []Bound {
	const head = "{apiVersion: admissionregistration.k8s.io/v1, kind: %sAdmissionPolicy%s, metadata: {name: %s}, spec: {%s}}"
	const constraints = "matchConstraints: {resourceRules: [{apiGroups: [apps], resources: [deployments], operations: ['*']}]}, "
	return Bind([]*unstructured.Unstructured{
		parsed(t, fmt.Sprintf(head, sort, "", name, constraints+policy)),
		parsed(t, fmt.Sprintf(head, sort, "Binding", "binding", "policyName: "+name+", "+binding)),
		parsed(t, fmt.Sprintf(head, sort, "Binding", "stray", "policyName: absent")),
	})
}

func TestBind(t *testing.T) {
	const denies, exceptWeb = "validationActions: [Deny], ", "matchResources: {excludeResourceRules: [{apiGroups: [apps], apiVersions: [%s], resources: [deployments], resourceNames: [web], operations: ['*']}]}"
	for name, test := range map[string]struct{ sort, name, policy, binding, want string }{
		"denies":                     {binding: denies, want: "[decides=true asks=false sees=true]"},
		"only warns":                 {binding: "validationActions: [Warn, Audit]", want: "[decides=false asks=false sees=true]"},
		"mutates":                    {sort: "Mutating", want: "[decides=true asks=false sees=true]"},
		"asks who":                   {policy: "matchConditions: [{expression: 'request.userInfo.username != \"a\"'}]", binding: denies, want: "[decides=true asks=true sees=true]"},
		"excludes it":                {binding: denies + fmt.Sprintf(exceptWeb, "v1"), want: "[decides=true asks=false sees=false]"},
		"excludes another version":   {binding: denies + fmt.Sprintf(exceptWeb, "v2"), want: "[decides=true asks=false sees=true]"},
		"confines an identity of us": {name: Confinement + "1234", binding: denies, want: "[]"},
	} {
		write := Write{Ref: deployments.Ref("shop", "web"), Manifest: parsed(t, "{}")}
		got := fmt.Sprint(seq.Map(bound(t, cmp.Or(test.sort, "Validating"), cmp.Or(test.name, "policy"), test.policy, test.binding), func(b Bound) string {
			return fmt.Sprintf("decides=%t asks=%t sees=%t", b.Decides, b.AsksWho, b.Sees(write))
		}))
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestParams(t *testing.T) {
	catalog := &kube.Catalog{Resources: []kube.Resource{deployments, configMaps, secrets, namespaces}}
	refs := []kube.Ref{deployments.Ref("a", "web"), deployments.Ref("a", "db"), deployments.Ref("b", "web"), configMaps.Ref("c", "other")}
	for _, test := range []struct{ kind, ref, want string }{
		{"ConfigMap", "name: limit, namespace: platform", "[platform/limit  true]"},
		{"ConfigMap", "name: limit", "[a/limit  true b/limit  true]"},
		{"ConfigMap", "namespace: platform, selector: {matchLabels: {tier: one}}", "[platform/ tier=one true]"},
		{"Namespace", "name: platform", "[/platform  true]"},
		{"Secret", "name: limit, namespace: platform", "[platform/limit  false]"},
		{"Absent", "name: limit", "[/limit  false]"},
	} {
		policy := bound(t, "Validating", "policy", "paramKind: {apiVersion: v1, kind: "+test.kind+"}", "paramRef: {"+test.ref+"}")[0]
		got := fmt.Sprint(seq.Map(policy.Params(catalog, refs), func(p Param) string {
			return fmt.Sprintf("%s/%s %s %t", p.Namespace, p.Name, p.Selector, p.IsCopied())
		}))
		if got != test.want {
			t.Errorf("%s {%s}: got %s, want %s", test.kind, test.ref, got, test.want)
		}
	}
}
