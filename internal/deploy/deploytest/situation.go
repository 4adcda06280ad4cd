// Package deploytest makes a model.Change from a few lines of YAML, so that a rule can be tested with no server.
// The tests in e2e hold such answers to a real one.
package deploytest

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Situation is one object before and after a deploy.
type Situation struct {
	// Kind is Deployment by default. It must be in the catalog below.
	Kind string
	// The objects are the inside of a YAML flow map, such as "spec: {replicas: 2}". An empty one does not exist,
	// but for After, which is then the Manifest. Base is the manifest before the change,
	// and AsNew what the manifest would give as a new object.
	Manifest, Live, After, Base, AsNew string
	// Owners and OwnersAfter are "MANAGER[/OPERATION[/SUBRESOURCE]] FIELD...; ...". The deploy's own manager is "us".
	// "robot" is a controller, "human" a person, "pipeline" a deployer and "ancestor" a predecessor.
	Owners, OwnersAfter string
	// Times say when each manager last wrote.
	Times map[string]time.Time
	// Disputed is the field on which the server names each other owner as a conflict.
	Disputed string
	// Refused is set when the server refuses even a forced apply, so that there is no After.
	Refused bool

	Tool                      Tool
	ClientSide, Forced, Drift bool
	// HasSecretInput is set for a unit with secret input.
	HasSecretInput bool
	Rules          []api.Rule
	Copy           apiserver.Copy

	Autoscaler        string
	ReachesZero       bool
	UnreadAutoscalers []string
}

// With gives a copy of the situation, as the function changes it.
func (s Situation) With(change func(*Situation)) Situation {
	change(&s)
	return s
}

// Dispute is a conflict over one field of the spec, which the manifest sets to 2 and the owners to 5.
func Dispute(name string, owners ...string) Situation {
	field := ".spec." + name
	return Situation{
		Manifest: "spec: {" + name + ": 2}", Live: "spec: {" + name + ": 5}", Disputed: field,
		Owners: strings.Join(owners, " "+field+"; ") + " " + field,
	}
}

// Rules is a config file with one rule.
func Rules(action api.Action, field, expires string) []api.Rule {
	return []api.Rule{{Action: action, Field: field, Reason: "agreed", Expires: expires}}
}

// Today is the day of every situation.
var Today = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

var (
	catalog = &kube.Catalog{Resources: []kube.Resource{
		{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true, Scalable: true},
		{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true},
		{Version: "v1", Kind: "ConfigMap", Plural: "configmaps", Namespaced: true},
		{Version: "v1", Kind: "Service", Plural: "services", Namespaced: true},
		{Version: "v1", Kind: "Namespace", Plural: "namespaces"},
		{Group: kube.CRD.Group, Version: "v1", Kind: kube.CRD.Kind, Plural: "customresourcedefinitions"},
		{Group: rbacv1.GroupName, Version: "v1", Kind: "Role", Plural: "roles", Namespaced: true},
		{Group: rbacv1.GroupName, Version: "v1", Kind: "RoleBinding", Plural: "rolebindings", Namespaced: true},
	}}
	managers = []api.Manager{
		{Name: "robot", Class: "controller", Fields: []string{".spec.tuned", ".spec.selector"}},
		{Name: "human", Class: "person"},
		{Name: "pipeline", Class: "deployer"},
		{Name: "ancestor", Class: "predecessor"},
	}
)

// Change gives what a deploy would make of the situation.
func (s Situation) Change(t *testing.T) *model.Change {
	t.Helper()
	u := s.Unit(model.Object{Manifest: s.Object(t, s.Manifest, "")})
	if s.Base != "" {
		u.Base = s.Unit(model.Object{Manifest: s.Object(t, s.Base, "")})
	}
	answers := deploy.Answers{
		Before: s.Object(t, s.Live, s.Owners), AsNew: s.Object(t, s.AsNew, ""),
		Autoscaler: s.Autoscaler, ReachesZero: s.ReachesZero, UnreadAutoscalers: s.UnreadAutoscalers,
	}
	if !s.Refused {
		answers.After = s.Object(t, cmp.Or(s.After, s.Manifest), s.OwnersAfter)
	}
	owners := managedfields.EntriesOf(answers.Before)
	for _, owner := range owners {
		if owner != owners.Applied("us") && len(owner.PrintedAs(s.Disputed)) > 0 {
			answers.Claims = append(answers.Claims, managedfields.Claim{Field: s.Disputed, Owner: owner.Owner})
		}
	}
	return deploy.Replay(&apiserver.Server{Catalog: catalog, Copy: s.Copy}, s.Tool, u, answers)
}

// Unit deploys the objects with the situation's settings.
func (s Situation) Unit(objects ...model.Object) *model.Unit {
	u := &model.Unit{ServerSide: !s.ClientSide, Force: s.Forced || s.Tool.Forces, HasSecretInput: s.HasSecretInput}
	u.FieldManager, u.Namespace, u.Now, u.Apply.Force, u.Drift = "us", "shop", Today, s.Forced, s.Drift
	u.Objects, u.Untouched, u.Rules, u.Managers = objects, make([]bool, len(objects)), s.Rules, managers
	return u
}

// Object is shop/web with that content and those owners. It is nil without content.
func (s Situation) Object(t *testing.T, content, owners string) *unstructured.Unstructured {
	t.Helper()
	if content == "" {
		return nil
	}
	kind := cmp.Or(s.Kind, "Deployment")
	resource := seq.First(catalog.Resources, func(each kube.Resource) bool { return each.Kind == kind })
	if resource.Kind == "" {
		t.Fatalf("a Situation cannot be a %s yet; add the kind to the catalog in situation.go", kind)
	}
	version := resource.APIVersion()
	decoded, err := render.Decode("situation", "{apiVersion: "+version+", kind: "+kind+", "+content+"}", false)
	if err != nil {
		t.Fatal(err)
	}
	object := decoded[0]
	object.SetName("web")
	object.SetNamespace("shop")
	var entries []any
	for entry := range strings.SplitSeq(owners, ";") {
		if words := strings.Fields(entry); len(words) > 0 {
			who := strings.Split(words[0]+"//", "/")
			entries = append(entries, map[string]any{
				"manager": who[0], "operation": cmp.Or(who[1], managedfields.Apply), "subresource": who[2],
				"apiVersion": version, "fieldsV1": fieldSet(t, object, words[1:]),
			})
			if at, isKnown := s.Times[who[0]]; isKnown {
				entries[len(entries)-1].(map[string]any)["time"] = at.Format(time.RFC3339)
			}
		}
	}
	if entries != nil {
		object.Object["metadata"].(map[string]any)["managedFields"] = entries
	}
	return object
}

func fieldSet(t *testing.T, object *unstructured.Unstructured, printed []string) (recorded any) {
	t.Helper()
	set := fieldpath.NewSet()
	for _, field := range printed {
		// A Secret's stringData is owned under that name, and stored under data.
		paths := fields.Locate(strings.Replace(field, ".stringData", ".data", 1), object.Object)
		if len(paths) != 1 {
			t.Fatalf("%v has no field %s", object.Object, field)
		}
		if strings.HasPrefix(field, ".stringData") {
			paths[0] = fields.Named("stringData", fields.Name(paths[0], 1))
		}
		set.Insert(paths[0])
	}
	encoded, err := set.ToJSON()
	err = cmp.Or(err, json.Unmarshal(encoded, &recorded))
	if err != nil {
		t.Fatal(err)
	}
	return recorded
}
