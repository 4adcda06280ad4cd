package analyze

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy/deploytest"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

type situation = deploytest.Situation

func TestHazards(t *testing.T) {
	const autoscaler, item = "an autoscaler", `.spec.ports[name="a"]`
	pinned := situation{Manifest: "spec: {replicas: 2}", Live: "spec: {replicas: 2}", Owners: "us .spec.replicas", OwnersAfter: "us .spec.replicas", Autoscaler: autoscaler}
	unpinned := situation{Manifest: "spec: {}", Live: "spec: {replicas: 4}", After: "spec: {replicas: 1}", Owners: "us .spec.replicas", Autoscaler: autoscaler}
	shared := situation{Manifest: "spec: {}", Live: "spec: {paused: 1}", After: "spec: {paused: 1}", Owners: "us .spec.paused; human .spec.paused"}
	listed := situation{Manifest: "spec: {}", Live: "spec: {ports: [{name: a, port: 1}]}", Owners: "us " + item + "; robot " + item + ".port"}
	twins := situation{Kind: "Secret", Manifest: "stringData: {a: one}", Live: "data: {a: dHdv}", After: "data: {a: b25l}", Owners: "human .data.a"}
	migrating := situation{
		Manifest: "spec: {}", After: "spec: {paused: 1}", Owners: "old/Update .spec.paused .metadata.annotations." + kube.LastApplied,
		Live: "spec: {paused: 1}, metadata: {annotations: {" + kube.LastApplied + `: '{"spec": {"paused": 1}}'}}`,
	}
	partial := situation{Manifest: "spec: {a: 1}", Live: "spec: {a: 1, b: 2}", Owners: "us .spec.a .spec.b", OwnersAfter: "us .spec.a"}
	stranger := situation{Manifest: "spec: {c: 3}", Live: "spec: {a: 1, b: 2}", Owners: "us .spec.a .spec.b", OwnersAfter: "us .spec.c"}
	const deployedBy = "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: %s}}"
	taken := situation{Manifest: fmt.Sprintf(deployedBy, "ours"), Live: fmt.Sprintf(deployedBy, "theirs")}
	defaulted := func(fresh string) situation {
		return shared.With(func(s *situation) { s.Owners, s.AsNew = "us .spec.paused", fresh })
	}
	sentBefore := func(names ...string) func(*situation) {
		spec := map[string]any{}
		for _, name := range names {
			spec[name] = 1
		}
		return func(s *situation) {
			s.Tool.Adjust = func(t *model.Treatment) { t.FromRecord, t.Previous = true, map[string]any{"spec": spec} }
		}
	}
	cedes := func(s *situation) { s.Autoscaler, s.Rules = "", deploytest.Rules(api.ActionCede, ".spec.*", "") }
	forces := func(s *situation) { s.Tool = deploytest.AlwaysForces }

	for name, each := range map[string]struct {
		situation
		want string
	}{
		"a pinned count under an autoscaler": {pinned, "autoscaled .spec.replicas"},
		"the same on a new object":           {pinned.With(func(s *situation) { s.Live = "" }), "autoscaled .spec.replicas"},
		"a pinned count with no autoscaler":  {pinned.With(func(s *situation) { s.Autoscaler = "" }), ""},
		"a pinned count that is ignored":     {pinned.With(func(s *situation) { s.Tool.Ignored = ".spec.replicas" }), ""},
		"a pinned count that is in conflict": {deploytest.Dispute("replicas", "robot").With(func(s *situation) { s.Autoscaler = autoscaler }), ""},
		"a deploy that is refused":           {pinned.With(func(s *situation) { s.Refused = true }), ""},

		"a count dropped too early":          {unpinned, "reset .spec.replicas"},
		"a count dropped with no autoscaler": {unpinned.With(func(s *situation) { s.Autoscaler = "" }), "reset .spec.replicas"},
		"a count that renders as null":       {unpinned.With(func(s *situation) { s.Manifest = "spec: {replicas: null}" }), "reset .spec.replicas"},
		"a count that is lowered on purpose": {unpinned.With(func(s *situation) { s.Autoscaler, s.Manifest = "", s.After }), ""},
		"a count of 1 dropped early":         {unpinned.With(func(s *situation) { s.Live = s.After }), ""},
		"a count dropped after hand-over":    {unpinned.With(func(s *situation) { s.Owners, s.After = s.Owners+"; robot .spec.replicas", s.Live }), ""},

		"a ceded field that is set":       {pinned.With(cedes), "ceded .spec.replicas"},
		"a ceded field dropped too early": {unpinned.With(cedes), "reset .spec.replicas"},

		"a dropped field with a co-owner":     {shared, "lingers .spec.paused"},
		"a dropped field that is ceded":       {shared.With(cedes), ""},
		"a dropped field of our own":          {shared.With(func(s *situation) { s.Owners, s.After = "us .spec.paused", "" }), ""},
		"a dropped field of a controller":     {situation{Manifest: "spec: {}", Live: "spec: {tuned: 1}", After: "spec: {tuned: 1}", Owners: "us .spec.tuned; robot .spec.tuned"}, ""},
		"a dropped key of stringData":         {situation{Kind: "Secret", Manifest: "type: Opaque", Live: "data: {a: b25l}", After: "data: {a: b25l}", Owners: "us .stringData.a"}, "lingers .stringData.a"},
		"a dropped item that others added to": {listed, "collateral " + item},
		"a dropped item of our own":           {listed.With(func(s *situation) { s.Owners = "us " + item }), ""},

		"stringData over another's data": {twins, "silent-overwrite .stringData.a"},
		"the same, with an equal value":  {twins.With(func(s *situation) { s.Live = s.After }), ""},
		"the same, over our own":         {twins.With(func(s *situation) { s.Owners, s.OwnersAfter = "us .stringData.a", "us .stringData.a" }), ""},

		"a field that a migration deletes": {migrating.With(func(s *situation) {
			s.After, s.Tool.Adjust = "spec: {}", func(t *model.Treatment) { t.Migrates = true }
		}), "pruned .spec.paused"},
		"a tool that does not migrate": {migrating, "lingers .spec.paused"},

		"fields that no last manifest had":        {partial.With(sentBefore("a")), "wiped .spec.b"},
		"fields that the last manifest had":       {partial.With(sentBefore("a", "b")), ""},
		"a dropped field, with no history":        {partial, ""},
		"a manifest with nothing in common":       {stranger, "wiped .spec.a"},
		"one field under a new name":              {stranger.With(func(s *situation) { s.Live, s.Owners = "spec: {a: 3}", "us .spec.a" }), ""},
		"an object that another unit has":         {taken, "shared "},
		"the same, losing that unit's fields":     {taken.With(func(s *situation) { s.Live, s.Owners = s.Live+", spec: {a: 1}", "us .spec.a" }), "shared , wiped .spec.a"},
		"an object that the same unit has":        {taken.With(func(s *situation) { s.Live = s.Manifest }), ""},
		"a default that stays, as on any new one": {defaulted("spec: {paused: 1}"), ""},
		"a value that stays, unlike on a new one": {defaulted("spec: {}"), "lingers .spec.paused"},

		"always forcing against a controller": {deploytest.Dispute("tuned", "robot").With(forces), "fight .spec.tuned"},
		"against two, said once":              {deploytest.Dispute("paused", "robot", "flagger").With(forces), "fight .spec.paused"},
		"against a tool that reconciles":      {deploytest.Dispute("paused", "fleetagent").With(forces), "fight .spec.paused"},
		"against a pipeline":                  {deploytest.Dispute("paused", "pipeline").With(forces), ""},
		"against a person":                    {deploytest.Dispute("paused", "human").With(forces), ""},
		"not forcing against a controller":    {deploytest.Dispute("tuned", "robot"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			change := each.Change(t)
			found := seq.Map(append(Hazards(change), takeovers(change)...), func(hazard *finding.Finding) string {
				return hazard.Code + " " + hazard.Field.String()
			})
			if got := strings.Join(found, ", "); got != each.want {
				t.Errorf("got %q, want %q", got, each.want)
			}
		})
	}
}
