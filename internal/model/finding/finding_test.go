package finding

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestWithLeavesOtherCopiesAlone(t *testing.T) {
	original := Object{Findings: make([]*Finding, 0, 4)}
	first, second := &Finding{}, &Finding{}
	one, other := original.With(first), original.With(second)
	if !slices.Equal(one.Findings, []*Finding{first}) || !slices.Equal(other.Findings, []*Finding{second}) {
		t.Error("two copies share their findings")
	}
}

func TestConfirmed(t *testing.T) {
	sure, kept, dismissed := &Finding{}, &Finding{}, &Finding{}
	got := Object{Findings: []*Finding{sure}, Suspected: []*Finding{dismissed, kept}}.Confirmed(sets.New(dismissed, sure))
	if !slices.Equal(got.Findings, []*Finding{sure, kept}) || got.Suspected != nil {
		t.Errorf("got %+v", got)
	}
}

func TestExaminedAndRefused(t *testing.T) {
	for name, test := range map[string]struct {
		Object
		examined, refused bool
	}{
		"unchanged":                   {Object{Status: api.StatusUnchanged}, true, false},
		"in conflict":                 {Object{Status: api.StatusConflict}, true, false},
		"refused once it is forced":   {Object{Status: api.StatusConflict, Cause: api.CauseForceRefused}, true, true},
		"no manifest":                 {Settled(Place{}, message.NoKind.Problem()), true, true},
		"excluded":                    {Settled(Place{}, message.Excluded.Problem()), false, false},
		"not readable":                {Settled(Place{}, message.MayNotRead.Problem()), false, false},
		"answered, but for a webhook": {Object{Status: api.StatusUnchecked}.With(&Finding{Sort: SortAdmission}), true, false},
	} {
		if test.Examined() != test.examined || test.IsRefused() != test.refused {
			t.Errorf("%s: examined is %t, and refused %t", name, test.Examined(), test.IsRefused())
		}
	}
}

func TestJoinKeepsWhatIsKnownOfEachFinding(t *testing.T) {
	conflict := func(effect api.Effect) *Finding { return &Finding{Sort: SortConflict, Code: string(effect), Line: 3} }
	handled, forced, ceded := conflict(api.EffectHandled), conflict(api.EffectBlocks), conflict(api.EffectOverwrites)
	hazard := &Finding{Sort: SortHazard}
	object := Object{}.With(handled, forced, hazard, ceded)
	edits := Edits{InOwnFile: []api.Edit{{Offset: 1, Length: 2}}}
	run := Join(api.CommandCheck,
		Run{Advice: map[*Finding]Advice{handled: {Decision: api.DecisionCede}, hazard: {Decision: api.DecisionCede}}},
		Run{Advice: map[*Finding]Advice{forced: {Decision: api.DecisionForce}}, Older: sets.New(forced)},
		Run{Advice: map[*Finding]Advice{ceded: {Decision: api.DecisionCede, Edits: edits}}, Lines: map[*Finding]int{ceded: 0}},
	)
	if got := run.Cedes(object); !slices.Equal(got, []*Finding{ceded}) {
		t.Errorf("the cedes are %v", got)
	}
	if got := run.EditsOf(object); !reflect.DeepEqual(got, edits) {
		t.Errorf("the edits are %v, want %v", got, edits)
	}
	if !run.Older.Equal(sets.New(forced)) {
		t.Errorf("the older findings are %v", run.Older)
	}
	if run.LineOf(forced) != 3 || run.LineOf(ceded) != 0 {
		t.Errorf("the lines are %d and %d, want its own and none", run.LineOf(forced), run.LineOf(ceded))
	}
}
