package analyze

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy/deploytest"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func patchesOnlyChanges(s *situation) {
	s.Tool.Adjust = func(t *model.Treatment) {
		t.KeepsDrift, t.Previous = true, map[string]any{"spec": map[string]any{"paused": 2, "replicas": 2}}
	}
}

func TestDrift(t *testing.T) {
	edit := deploytest.Dispute("paused", "human/Update")
	added := situation{Manifest: "spec: {}", Live: "spec: {paused: 1}", After: "spec: {paused: 1}", Owners: "human/Update .spec.paused"}
	zero := situation{Manifest: "spec: {}", Live: "spec: {replicas: 0}", After: "spec: {replicas: 0}"}
	for name, each := range map[string]struct {
		situation
		want string
	}{
		"an edit":                                           {edit, "changed .spec.paused fails"},
		"an edit under a forcing tool":                      {edit.With(func(s *situation) { s.Tool = deploytest.AlwaysForces }), "changed .spec.paused reverts"},
		"an edit of an ignored field":                       {edit.With(func(s *situation) { s.Tool.Ignored = ".spec.paused" }), ""},
		"an edit to the same value":                         {edit.With(func(s *situation) { s.Live = s.Manifest }), ""},
		"an autoscaler's count":                             {deploytest.Dispute("replicas", "robot").With(func(s *situation) { s.Autoscaler = "an autoscaler" }), ""},
		"a deleted field":                                   {situation{Manifest: "spec: {paused: 2}", Live: "spec: {}", OwnersAfter: "us .spec.paused"}, "removed .spec.paused reverts"},
		"a merge not yet deployed":                          {deploytest.Dispute("paused", "us").With(func(s *situation) { s.OwnersAfter = s.Owners }), "pending .spec.paused applies"},
		"a scale to zero":                                   {zero, "changed .spec.replicas keeps"},
		"a scale to zero, which switches an autoscaler off": {zero.With(func(s *situation) { s.Autoscaler = "an autoscaler" }), "changed .spec.replicas keeps"},
		"an autoscaler's zero":                              {zero.With(func(s *situation) { s.Autoscaler, s.ReachesZero = "an autoscaler", true }), ""},
		"a controller's zero":                               {zero.With(func(s *situation) { s.Owners = "robot .spec.replicas" }), ""},
		"a ceded zero":                                      {zero.With(func(s *situation) { s.Rules = deploytest.Rules(api.ActionCede, ".spec.replicas", "") }), ""},
		"a zero under a pinned count": {zero.With(func(s *situation) {
			s.Manifest, s.After, s.OwnersAfter, s.Autoscaler = "spec: {replicas: 2}", "", "us .spec.replicas", "an autoscaler"
		}), "changed .spec.replicas reverts"},
		"an edit that the patch passes over":              {edit.With(patchesOnlyChanges), "changed .spec.paused keeps"},
		"a controller's count that the patch passes over": {deploytest.Dispute("replicas", "robot").With(patchesOnlyChanges).With(func(s *situation) { s.Autoscaler = "an autoscaler" }), ""},
		"a person's addition":                             {added, "added .spec.paused keeps"},
		"a controller's addition":                         {added.With(func(s *situation) { s.Owners = "robot .spec.paused" }), ""},
		"an addition that is cleaned up": {
			added.With(func(s *situation) { s.Tool.Adjust = func(t *model.Treatment) { t.Reverts = "hu*" } }), "added .spec.paused reverts",
		},
	} {
		t.Run(name, func(t *testing.T) {
			each.Drift = true
			found := seq.Map(Change(each.Change(t)).Of(finding.SortDrift), func(drift *finding.Finding) string {
				return fmt.Sprintf("%s %s %s", drift.Code, drift.Field, drift.Drift.NextDeploy)
			})
			if got := strings.Join(found, ", "); got != each.want {
				t.Errorf("got %q, want %q", got, each.want)
			}
		})
	}
}

func TestAZeroThatAControllerDropsIsNoDrift(t *testing.T) {
	const custom, builtIn = "example.com", "apps"
	for name, each := range map[string]struct {
		group, writer, wanted, live string
		isDrift                     bool
	}{
		"a false":                 {custom, "robot/Update", "false", "", false},
		"a zero":                  {custom, "robot/Update", "0", "", false},
		"an empty list":           {custom, "robot/Update", "[]", "", false},
		"a zero inside a list":    {custom, "robot/Update", "[{name: a, weight: 0}]", "[{name: a}]", false},
		"more than that zero":     {custom, "robot/Update", "[{name: a, weight: 0}]", "[{name: b}]", true},
		"a value that is no zero": {custom, "robot/Update", "true", "", true},
		"another zero":            {custom, "robot/Update", "0", "''", true},
		"a person's write":        {custom, "human/Update", "false", "", true},
		"a controller's apply":    {custom, "robot", "false", "", true},
		"a built-in kind":         {builtIn, "robot/Update", "false", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			live := "spec: {tuned: 1}"
			if each.live != "" {
				live = "spec: {tuned: 1, value: " + each.live + "}"
			}
			change := situation{
				Manifest: "spec: {value: " + each.wanted + "}", Live: live, After: "spec: {tuned: 1, value: " + each.wanted + "}",
				Owners: each.writer + " .spec.tuned", OwnersAfter: "us .spec.value", Drift: true,
			}.Change(t)
			change.Ref.Group = each.group // a situation has only built-in kinds
			found := slices.ContainsFunc(Change(change).Of(finding.SortDrift), func(drift *finding.Finding) bool {
				return drift.Field.String() == ".spec.value"
			})
			if found != each.isDrift {
				t.Errorf("it is drift: %t", found)
			}
		})
	}
}
