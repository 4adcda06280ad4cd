package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func patchesOnlyChanges(s *situation) {
	s.tool.treat = func(t *model.Treatment) {
		t.KeepsDrift, t.Previous = true, map[string]any{"spec": map[string]any{"paused": 2, "replicas": 2}}
	}
}

func TestDrift(t *testing.T) {
	edit := over("paused", "human/Update")
	added := situation{manifest: "spec: {}", live: "spec: {paused: 1}", after: "spec: {paused: 1}", owners: "human/Update .spec.paused"}
	zero := situation{manifest: "spec: {}", live: "spec: {replicas: 0}", after: "spec: {replicas: 0}"}
	for name, each := range map[string]struct {
		situation
		want string
	}{
		"an edit":                                           {edit, "changed .spec.paused fails"},
		"an edit under a forcing tool":                      {edit.with(func(s *situation) { s.tool = alwaysForces }), "changed .spec.paused reverts"},
		"an edit of an ignored field":                       {edit.with(func(s *situation) { s.tool.ignores = ".spec.paused" }), ""},
		"an edit to the same value":                         {edit.with(func(s *situation) { s.live = s.manifest }), ""},
		"an autoscaler's count":                             {over("replicas", "robot").with(func(s *situation) { s.autoscaler = "an autoscaler" }), ""},
		"a deleted field":                                   {situation{manifest: "spec: {paused: 2}", live: "spec: {}", ownersAfter: "us .spec.paused"}, "removed .spec.paused reverts"},
		"a merge not yet deployed":                          {over("paused", "us").with(func(s *situation) { s.ownersAfter = s.owners }), "pending .spec.paused applies"},
		"a scale to zero":                                   {zero, "changed .spec.replicas keeps"},
		"a scale to zero, which switches an autoscaler off": {zero.with(func(s *situation) { s.autoscaler = "an autoscaler" }), "changed .spec.replicas keeps"},
		"an autoscaler's zero":                              {zero.with(func(s *situation) { s.autoscaler, s.reachesZero = "an autoscaler", true }), ""},
		"a controller's zero":                               {zero.with(func(s *situation) { s.owners = "robot .spec.replicas" }), ""},
		"a ceded zero":                                      {zero.with(func(s *situation) { s.rules = rule(api.ActionCede, ".spec.replicas", "") }), ""},
		"a zero under a pinned count": {zero.with(func(s *situation) {
			s.manifest, s.after, s.ownersAfter, s.autoscaler = "spec: {replicas: 2}", "", "us .spec.replicas", "an autoscaler"
		}), "changed .spec.replicas reverts"},
		"an edit that the patch passes over":              {edit.with(patchesOnlyChanges), "changed .spec.paused keeps"},
		"a controller's count that the patch passes over": {over("replicas", "robot").with(patchesOnlyChanges).with(func(s *situation) { s.autoscaler = "an autoscaler" }), ""},
		"a person's addition":                             {added, "added .spec.paused keeps"},
		"a controller's addition":                         {added.with(func(s *situation) { s.owners = "robot .spec.paused" }), ""},
		"an addition that is cleaned up": {
			added.with(func(s *situation) { s.tool.treat = func(t *model.Treatment) { t.Reverts = "hu*" } }), "added .spec.paused reverts",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := each.observe(t)
			found := seq.Map(driftOf(o, judge(o), additionsTo(o)), func(c api.Change) string { return fmt.Sprintf("%s %s %s", c.Type, c.Field, c.NextDeploy) })
			if got := strings.Join(found, ", "); got != each.want {
				t.Errorf("got %q, want %q", got, each.want)
			}
		})
	}
}

func TestChangesNothing(t *testing.T) {
	const spec = ", spec: {replicas: 2}"
	for name, each := range map[string]struct {
		live, after string
		want        bool
	}{
		"the server's counters":      {`metadata: {generation: 1, resourceVersion: "7"}`, `metadata: {generation: 2, resourceVersion: "8"}`, true},
		"the status":                 {"status: {replicas: 1}", "status: {}", true},
		"a first bookkeeping mark":   {"metadata: {}", `metadata: {annotations: {deprecated.daemonset.template.generation: "2"}}`, true},
		"another annotation":         {"metadata: {annotations: {team: north}}", "metadata: {annotations: {team: south}}", false},
		"a label":                    {"metadata: {}", "metadata: {labels: {generation: one}}", false},
		"a field named as a counter": {"data: {generation: one}", "data: {generation: two}", false},
	} {
		t.Run(name, func(t *testing.T) {
			o := situation{manifest: each.after + spec, live: each.live + spec, owners: "us .spec.replicas"}.observe(t)
			if got := changesNothing(o); got != each.want {
				t.Errorf("got %t, want %t", got, each.want)
			}
		})
	}
}
