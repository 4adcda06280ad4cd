package rbac

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var (
	deployments = kube.Resource{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true}
	secrets     = kube.Resource{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true}
	namespaces  = kube.Resource{Version: "v1", Kind: "Namespace", Plural: "namespaces"}
	policies    = kube.Resource{Group: kube.AdmissionGroup, Version: "v1", Kind: "ValidatingAdmissionPolicy", Plural: "validatingadmissionpolicies"}
	widgets     = kube.Resource{Group: "aggregated.example.com", Version: "v1", Kind: "Widget", Plural: "widgets", Namespaced: true}
)

func objectsOf(t *testing.T, request Request) []*unstructured.Unstructured {
	t.Helper()
	request.Subject = cmp.Or(request.Subject, rbacv1.Subject{Kind: rbacv1.UserKind, Name: "ci"})
	request.Catalog = &kube.Catalog{Resources: []kube.Resource{deployments, secrets, namespaces, policies, widgets}}
	request.Aggregated = []string{widgets.Group}
	objects, err := render.Decode("roles", string(Manifests(request)), false)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// allows answers "VERB NAMESPACE NAME" as the server's authorizer would, with "-" for none.
func allows(t *testing.T, objects []*unstructured.Unstructured, resource kube.Resource, question string) bool {
	t.Helper()
	words := strings.Fields(question)
	verb, namespace, name := words[0], words[1], words[2]
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	for _, object := range objects {
		var role rbacv1.Role
		if err := json.Unmarshal([]byte(fields.JSON(object.Object)), &role); err != nil {
			t.Fatal(err)
		}
		for _, rule := range role.Rules {
			isThere := role.Kind == "ClusterRole" || role.Namespace == namespace
			isNamed := len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, name)
			if isThere && isNamed && has(rule.Verbs, verb) && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Plural) {
				return true
			}
		}
	}
	return false
}

func TestWhatTheRolesAllow(t *testing.T) {
	key := secrets.Ref("shop", "sops")
	mirror := Request{
		Checked: []kube.Ref{
			deployments.Ref("shop", "web"), deployments.Ref("new", "web"), secrets.Ref("shop", "web"), key, policies.Ref("", "ours"),
		},
		Read:           []kube.Ref{secrets.Ref("shop", ""), secrets.Ref("ci", "values")},
		Outlined:       []kube.Ref{secrets.Ref("shop", ""), secrets.Ref("shop", "pruned")},
		DecryptionKeys: sets.New(key.Key()),
		Absent:         []string{"new"},
	}
	live := mirror
	live.DryRuns = true
	audit := Request{Sweep: &Sweep{Namespace: "shop"}, DryRuns: true}
	owners := Request{Sweep: &Sweep{Namespace: "shop", Watches: true}}
	for name, test := range map[string]struct {
		request          Request
		resource         kube.Resource
		allowed, refused string
	}{
		"a mirror":               {mirror, deployments, "get shop other,list shop -", "patch shop web,get other web,get new web"},
		"a mirror's Secrets":     {mirror, secrets, "get shop web,get ci values", "list shop -,get shop sops,get shop pruned"},
		"dry runs":               {live, deployments, "patch shop web,create shop -", "delete shop web,update shop web"},
		"dry runs of Secrets":    {live, secrets, "patch shop web", "patch shop other,patch shop sops,patch ci values"},
		"dry runs of policies":   {live, policies, "get - ours", "patch - ours,create - -"},
		"broad":                  {Request{Broad: true}, deployments, "list any -", "patch any web"},
		"broad, on Secrets":      {Request{Broad: true}, secrets, "", "get any web,list any -"},
		"broad, on a proxy":      {Request{Broad: true}, kube.Resource{Plural: "nodes/proxy"}, "", "get - node"},
		"broad, on aggregated":   {Request{Broad: true}, widgets, "", "get any web"},
		"all Secrets":            {Request{AllSecrets: true}, secrets, "list any -", "patch any web"},
		"an audit's Secrets":     {audit, secrets, "list shop -,patch shop web", "list other -"},
		"an audit's outside":     {audit, namespaces, "get - any", "list - -"},
		"an audit's policies":    {audit, policies, "list - -", "patch - ours"},
		"an audit's aggregated":  {audit, widgets, "list shop -", "patch shop web"},
		"owners":                 {owners, deployments, "watch shop -", "watch other -,patch shop web"},
		"owners, on Secrets":     {owners, secrets, "", "get shop web,watch shop -"},
		"owners, on a Namespace": {owners, namespaces, "get - shop", "get - other"},
	} {
		objects := objectsOf(t, test.request)
		for want, questions := range map[bool]string{true: test.allowed, false: test.refused} {
			for question := range strings.FieldsFuncSeq(questions, func(r rune) bool { return r == ',' }) {
				if allows(t, objects, test.resource, question) != want {
					t.Errorf("%s: %q is allowed: %t", name, question, !want)
				}
			}
		}
	}
}

func TestTheConfiningPolicyComesBeforeTheRights(t *testing.T) {
	objects := objectsOf(t, Request{
		Subject: rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: "ci", Name: "check"},
		DryRuns: true, Checked: []kube.Ref{deployments.Ref("shop", "web")},
	})
	got := strings.Join(seq.Map(objects, (*unstructured.Unstructured).GetKind), " ")
	if want := "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ServiceAccount Role RoleBinding"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if policy := fields.JSON(objects[0].Object); !strings.Contains(policy, "system:serviceaccount:ci:check") {
		t.Errorf("the account is not in %s", policy)
	}
}

func TestIdentitiesAndDeploysHaveRolesOfTheirOwn(t *testing.T) {
	names := sets.New[string]()
	for _, user := range []string{"one", "another"} {
		for _, deploy := range []string{"web", "db"} {
			request := Request{Subject: rbacv1.Subject{Kind: rbacv1.UserKind, Name: user}, Deploy: deploy, AllSecrets: true}
			names.Insert(objectsOf(t, request)[0].GetName())
		}
	}
	if len(names) != 4 {
		t.Errorf("got the names %q", sets.List(names))
	}
}
