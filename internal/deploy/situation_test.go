package deploy

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// situation is an observation, written out in place of a server's answers. The tests in e2e hold such answers to a real one.
type situation struct {
	// kind is Deployment by default. The objects are the inside of a YAML flow map. after is the manifest by default.
	kind                  string
	manifest, live, after string
	// fresh is what the manifest would give as a new object.
	fresh string
	// These list owners as "MANAGER[/OPERATION[/SUBRESOURCE]] FIELD...; ...". The deploy's own manager is "us".
	owners, ownersAfter string
	// disputed is the field on which the server names each other owner as a conflict.
	disputed string
	// base is the manifest before the change, and times say when each manager last wrote.
	base  string
	times map[string]time.Time

	tool        tool
	clientSide  bool
	forced      bool
	rules       []api.Rule
	autoscaler  string
	copy        apiserver.Copy
	unreadable  []string
	forceFailed bool
	reachesZero bool
}

// tool is a deployer made for a test.
type tool struct {
	deployer.Plain
	treat      func(*model.Treatment)
	ignores    string
	hasSetting bool
}

func (t tool) Treat(_ deployer.Object, treatment *model.Treatment) {
	if t.treat != nil {
		t.treat(treatment)
	}
}

func (t tool) Ignores(_ deployer.Object, path fields.Path) (bool, message.Code) {
	return path.String() == t.ignores, ""
}

func (t tool) Cede(deployer.Object, []fields.Path) []message.Remedy {
	if t.hasSetting {
		return []message.Remedy{{Action: message.IgnoreDifferences}}
	}
	return nil
}

func (tool) Force(deployer.Object) message.Evidence {
	return message.Evidence{Snippet: "deploy --force"}
}

var (
	alwaysForces = tool{Plain: deployer.Plain{Forces: true}}
	today        = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	catalog      = &kube.Catalog{Resources: []kube.Resource{
		{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true, Scalable: true},
		{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true},
	}}
	managers = []api.Manager{
		{Name: "robot", Class: "controller", Fields: []string{".spec.tuned", ".spec.selector"}},
		{Name: "human", Class: "person"}, {Name: "pipeline", Class: "deployer"}, {Name: "ancestor", Class: "predecessor"},
	}
)

func (s situation) object(t *testing.T, content, owners string) *unstructured.Unstructured {
	t.Helper()
	if content == "" {
		return nil
	}
	version := cmp.Or(map[string]string{"Secret": "v1"}[s.kind], "apps/v1")
	decoded, err := render.Decode("situation", "{apiVersion: "+version+", kind: "+cmp.Or(s.kind, "Deployment")+", "+content+"}", false)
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
			if at, isKnown := s.times[who[0]]; isKnown {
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
	if err = cmp.Or(err, json.Unmarshal(encoded, &recorded)); err != nil {
		t.Fatal(err)
	}
	return recorded
}

func (s situation) unit(objects ...model.Object) *model.Unit {
	u := &model.Unit{ServerSide: !s.clientSide, Force: s.forced || s.tool.Forces, Untouched: make([]bool, len(objects))}
	u.FieldManager, u.Namespace, u.Now, u.Apply.Force = "us", "shop", today, s.forced
	u.Objects, u.Rules, u.Managers = objects, s.rules, managers
	return u
}

func (s situation) observe(t *testing.T) *observation {
	t.Helper()
	manifest := s.object(t, s.manifest, "")
	u := s.unit(model.Object{Manifest: manifest})
	if s.base != "" {
		u.Base = s.unit(model.Object{Manifest: s.object(t, s.base, "")})
	}
	c := address(&apiserver.Server{Catalog: catalog, Copy: s.copy}, u)
	c.tool, c.autoscalers = s.tool, autoscalers{map[workload]autoscaler{{"Deployment", "shop", "web"}: {s.autoscaler, s.reachesZero}}, s.unreadable}
	o := newObservation(c, c.checked[0], s.object(t, s.live, s.owners))
	if !s.forceFailed {
		o.outcome = s.object(t, cmp.Or(s.after, s.manifest), s.ownersAfter)
	}
	o.fresh = s.object(t, s.fresh, "")
	var claims []claim
	for _, owner := range o.Owners {
		if owner != o.Owners.Applied("us") && len(owner.PrintedAs(s.disputed)) > 0 {
			claims = append(claims, claim{s.disputed, owner.Owner})
		}
	}
	o.conflicts = readConflicts(o, claims)
	for _, each := range o.conflicts {
		each.Values, each.OwnershipOnly = valuesOf(o, each, o.Live)
	}
	return o
}

// over is a dispute over one field of the spec, which the manifest sets to 2 and the owners to 5.
func over(name string, owners ...string) situation {
	field := ".spec." + name
	return situation{
		manifest: "spec: {" + name + ": 2}", live: "spec: {" + name + ": 5}", disputed: field,
		owners: strings.Join(owners, " "+field+"; ") + " " + field,
	}
}

func (s situation) with(change func(*situation)) situation {
	change(&s)
	return s
}

func rule(action api.Action, field, expires string) []api.Rule {
	return []api.Rule{{Action: action, Field: field, Reason: "agreed", Expires: expires}}
}
