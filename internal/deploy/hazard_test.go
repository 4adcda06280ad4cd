package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestHazards(t *testing.T) {
	const autoscaler, item = "an autoscaler", `.spec.ports[name="a"]`
	pinned := situation{manifest: "spec: {replicas: 2}", live: "spec: {replicas: 2}", owners: "us .spec.replicas", ownersAfter: "us .spec.replicas", autoscaler: autoscaler}
	unpinned := situation{manifest: "spec: {}", live: "spec: {replicas: 4}", after: "spec: {replicas: 1}", owners: "us .spec.replicas", autoscaler: autoscaler}
	shared := situation{manifest: "spec: {}", live: "spec: {paused: 1}", after: "spec: {paused: 1}", owners: "us .spec.paused; human .spec.paused"}
	listed := situation{manifest: "spec: {}", live: "spec: {ports: [{name: a, port: 1}]}", owners: "us " + item + "; robot " + item + ".port"}
	twins := situation{kind: "Secret", manifest: "stringData: {a: one}", live: "data: {a: dHdv}", after: "data: {a: b25l}", owners: "human .data.a"}
	migrating := situation{
		manifest: "spec: {}", after: "spec: {paused: 1}", owners: "old/Update .spec.paused .metadata.annotations." + kube.LastApplied,
		live: "spec: {paused: 1}, metadata: {annotations: {" + kube.LastApplied + `: '{"spec": {"paused": 1}}'}}`,
	}
	partial := situation{manifest: "spec: {a: 1}", live: "spec: {a: 1, b: 2}", owners: "us .spec.a .spec.b", ownersAfter: "us .spec.a"}
	stranger := situation{manifest: "spec: {c: 3}", live: "spec: {a: 1, b: 2}", owners: "us .spec.a .spec.b", ownersAfter: "us .spec.c"}
	const deployedBy = "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: %s}}"
	taken := situation{manifest: fmt.Sprintf(deployedBy, "ours"), live: fmt.Sprintf(deployedBy, "theirs")}
	defaulted := func(fresh string) situation {
		return shared.with(func(s *situation) { s.owners, s.fresh = "us .spec.paused", fresh })
	}
	sentBefore := func(names ...string) func(*situation) {
		spec := map[string]any{}
		for _, name := range names {
			spec[name] = 1
		}
		return func(s *situation) {
			s.tool.treat = func(t *model.Treatment) { t.FromRecord, t.Previous = true, map[string]any{"spec": spec} }
		}
	}
	cedes := func(s *situation) { s.autoscaler, s.rules = "", rule(api.ActionCede, ".spec.*", "") }
	forces := func(s *situation) { s.tool = alwaysForces }

	for name, each := range map[string]struct {
		situation
		want string
	}{
		"a pinned count under an autoscaler": {pinned, "autoscaled .spec.replicas"},
		"the same on a new object":           {pinned.with(func(s *situation) { s.live = "" }), "autoscaled .spec.replicas"},
		"a pinned count with no autoscaler":  {pinned.with(func(s *situation) { s.autoscaler = "" }), ""},
		"a pinned count that is ignored":     {pinned.with(func(s *situation) { s.tool.ignores = ".spec.replicas" }), ""},
		"a pinned count that is in conflict": {over("replicas", "robot").with(func(s *situation) { s.autoscaler = autoscaler }), ""},
		"a deploy that is refused":           {pinned.with(func(s *situation) { s.forceFailed = true }), ""},

		"a count dropped too early":          {unpinned, "reset .spec.replicas"},
		"a count dropped with no autoscaler": {unpinned.with(func(s *situation) { s.autoscaler = "" }), "reset .spec.replicas"},
		"a count that renders as null":       {unpinned.with(func(s *situation) { s.manifest = "spec: {replicas: null}" }), "reset .spec.replicas"},
		"a count that is lowered on purpose": {unpinned.with(func(s *situation) { s.autoscaler, s.manifest = "", s.after }), ""},
		"a count of 1 dropped early":         {unpinned.with(func(s *situation) { s.live = s.after }), ""},
		"a count dropped after hand-over":    {unpinned.with(func(s *situation) { s.owners, s.after = s.owners+"; robot .spec.replicas", s.live }), ""},

		"a ceded field that is set":       {pinned.with(cedes), "ceded .spec.replicas"},
		"a ceded field dropped too early": {unpinned.with(cedes), "reset .spec.replicas"},

		"a dropped field with a co-owner":     {shared, "lingers .spec.paused"},
		"a dropped field that is ceded":       {shared.with(cedes), ""},
		"a dropped field of our own":          {shared.with(func(s *situation) { s.owners, s.after = "us .spec.paused", "" }), ""},
		"a dropped field of a controller":     {situation{manifest: "spec: {}", live: "spec: {tuned: 1}", after: "spec: {tuned: 1}", owners: "us .spec.tuned; robot .spec.tuned"}, ""},
		"a dropped key of stringData":         {situation{kind: "Secret", manifest: "type: Opaque", live: "data: {a: b25l}", after: "data: {a: b25l}", owners: "us .stringData.a"}, "lingers .stringData.a"},
		"a dropped item that others added to": {listed, "collateral " + item},
		"a dropped item of our own":           {listed.with(func(s *situation) { s.owners = "us " + item }), ""},

		"stringData over another's data": {twins, "silent-overwrite .stringData.a"},
		"the same, with an equal value":  {twins.with(func(s *situation) { s.live = s.after }), ""},
		"the same, over our own":         {twins.with(func(s *situation) { s.owners, s.ownersAfter = "us .stringData.a", "us .stringData.a" }), ""},

		"a field that a migration deletes": {migrating.with(func(s *situation) { s.tool.treat = func(t *model.Treatment) { t.Migrates = true } }), "pruned .spec.paused"},
		"a tool that does not migrate":     {migrating, "lingers .spec.paused"},

		"fields that no last manifest had":        {partial.with(sentBefore("a")), "wiped .spec.b"},
		"fields that the last manifest had":       {partial.with(sentBefore("a", "b")), ""},
		"a dropped field, with no history":        {partial, ""},
		"a manifest with nothing in common":       {stranger, "wiped .spec.a"},
		"one field under a new name":              {stranger.with(func(s *situation) { s.live, s.owners = "spec: {a: 3}", "us .spec.a" }), ""},
		"an object that another unit has":         {taken, "shared "},
		"the same, losing that unit's fields":     {taken.with(func(s *situation) { s.live, s.owners = s.live+", spec: {a: 1}", "us .spec.a" }), "shared , wiped .spec.a"},
		"an object that the same unit has":        {taken.with(func(s *situation) { s.live = s.manifest }), ""},
		"a default that stays, as on any new one": {defaulted("spec: {paused: 1}"), ""},
		"a value that stays, unlike on a new one": {defaulted("spec: {}"), "lingers .spec.paused"},

		"always forcing against a controller": {over("tuned", "robot").with(forces), "fight .spec.tuned"},
		"against two, said once":              {over("paused", "robot", "flagger").with(forces), "fight .spec.paused"},
		"against a tool that reconciles":      {over("paused", "fleetagent").with(forces), "fight .spec.paused"},
		"against a pipeline":                  {over("paused", "pipeline").with(forces), ""},
		"against a person":                    {over("paused", "human").with(forces), ""},
		"not forcing against a controller":    {over("tuned", "robot"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			o := each.observe(t)
			found := seq.Map(hazardsOf(o, judge(o)), func(h hazard) string { return fmt.Sprint(h.Code, " ", h.Field) })
			if got := strings.Join(found, ", "); got != each.want {
				t.Errorf("got %q, want %q", got, each.want)
			}
		})
	}
}

func TestHazardsAcrossObjects(t *testing.T) {
	web := model.Object{Manifest: situation{}.object(t, "spec: {}", ""), Source: api.Source{File: "web.yaml"}}
	password := model.Object{Manifest: situation{kind: "Secret"}.object(t, "type: Opaque", "")}
	forced := situation{forced: true}
	for name, each := range map[string]struct {
		situation
		objects, related []model.Object
		status           api.Status
		want             string
	}{
		"one name under two kinds":       {objects: []model.Object{web, password}, want: "[[] []]"},
		"an object defined twice":        {objects: []model.Object{web, password, web}, want: "[[] [] [duplicate]]"},
		"a twin that is not checked":     {objects: []model.Object{web}, related: []model.Object{web}, want: "[[duplicate]]"},
		"a force that takes nothing":     {situation: forced, objects: []model.Object{web, password}, want: "[[needless-force] []]"},
		"a force that takes a field":     {situation: forced, objects: []model.Object{web}, status: api.StatusConflict, want: "[[]]"},
		"a force that may take one":      {situation: forced, objects: []model.Object{web}, status: api.StatusUnchecked, want: "[[]]"},
		"a force over more than we sent": {situation: forced, objects: []model.Object{password}, related: []model.Object{web}, want: "[[]]"},
	} {
		t.Run(name, func(t *testing.T) {
			u := each.unit(each.objects...)
			u.Related = each.related
			c := address(&apiserver.Server{Catalog: catalog}, u)
			c.checked[0].result.Status = each.status
			compareObjects(c)
			got := fmt.Sprint(seq.Map(c.checked, func(e *entry) []api.HazardCode {
				return seq.Map(e.result.Hazards, func(h api.Hazard) api.HazardCode { return h.Code })
			}))
			if got != each.want {
				t.Errorf("got %s, want %s", got, each.want)
			}
		})
	}
}
