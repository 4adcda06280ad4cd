package analyze

import (
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestUnownedLosses(t *testing.T) {
	const item = `.spec.ports[name="b"]`
	removed := situation{Manifest: "spec: {a: 1}", Live: "spec: {a: 1, b: 2}", Owners: "us .spec.a", OwnersAfter: "us .spec.a"}
	for name, each := range map[string]struct {
		situation
		want string
	}{
		"a value that goes":      {removed, "removes .spec.b"},
		"one that is replaced":   {removed.With(func(s *situation) { s.After = "spec: {a: 1, b: 3}" }), "replaces .spec.b"},
		"one that stays":         {removed.With(func(s *situation) { s.After = s.Live }), ""},
		"one of our own":         {removed.With(func(s *situation) { s.Owners += " .spec.b" }), ""},
		"one that the base has":  {removed.With(func(s *situation) { s.Base = s.Live }), ""},
		"one edited since then":  {removed.With(func(s *situation) { s.Base = "spec: {a: 1, b: 7}" }), "removes .spec.b"},
		"no record of any owner": {removed.With(func(s *situation) { s.Owners = "" }), ""},
		"a deploy that fails":    {removed.With(func(s *situation) { s.Refused = true }), ""},
		"a whole item, said once": {situation{
			Manifest: "spec: {ports: [{name: a}]}", Live: "spec: {ports: [{name: a}, {name: b, port: 1}]}",
			Owners: `us .spec.ports[name="a"]`, OwnersAfter: `us .spec.ports[name="a"]`,
		}, "removes " + item},
	} {
		t.Run(name, func(t *testing.T) {
			found := seq.Pick(Hazards(each.Change(t)), func(hazard *finding.Finding) (string, bool) {
				reason, verb := hazard.Reasons[0], "removes "
				if reason.Evidence.Might {
					verb = "replaces "
				}
				return verb + hazard.Field.String(), hazard.IsHazard(api.HazardSilentOverwrite) && reason.Code == message.LosesUnowned
			})
			if got := strings.Join(found, ", "); got != each.want {
				t.Errorf("got %q, want %q", got, each.want)
			}
		})
	}
}
