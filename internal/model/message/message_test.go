package message

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestAllKeepsTheReasonsThatSaySomething(t *testing.T) {
	silent := Code("").With(Evidence{Name: "web"})
	if got := All(Reason{}, silent); got != nil {
		t.Errorf("got %v, want nil", got)
	}
	first, second := Code("First").Reason(), Code("Second").Reason()
	got := All(first, silent, second)
	if got == nil || got.Code != Several || !reflect.DeepEqual(got.Evidence.Because, []Reason{first, second}) {
		t.Errorf("got %v", got)
	}
}

func TestIdentity(t *testing.T) {
	reasons := func() []Reason {
		return []Reason{
			Several.Reason(),
			Verbatim.Reason(),
			Verbatim.With(Evidence{Name: "web"}),
			Verbatim.With(Evidence{Namespace: "web"}),
			Verbatim.With(Evidence{Err: errors.New("one")}),
			Verbatim.With(Evidence{Err: errors.New("another")}),
			*All(Verbatim.With(Evidence{Count: 1})),
			*All(Verbatim.With(Evidence{Count: 2})),
		}
	}
	for i, a := range reasons() {
		for j, b := range reasons() {
			if same := a.Identity() == b.Identity(); same != (i == j) {
				t.Errorf("the reasons %d and %d are the same: %t", i, j, same)
			}
		}
	}
}

func TestInPlan(t *testing.T) {
	for name, test := range map[string]struct {
		Remedy
		want api.When
	}{
		"the action's place":       {Remedy{Action: atDeploy("A")}, api.WhenAtDeploy},
		"the remedy's own place":   {Remedy{Action: atDeploy("A"), When: api.WhenBeforeMerge}, api.WhenBeforeMerge},
		"an action that has none":  {Remedy{Action: aside("A")}, ""},
		"an alternative":           {Remedy{Action: inChange("A"), Alternative: true}, ""},
		"an aside that has a time": {Remedy{Action: inChange("A"), When: api.WhenAtDeploy, Aside: true}, ""},
	} {
		if got := test.InPlan(); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAStoredProblemComesBackAsItsSentence(t *testing.T) {
	if got := Store(nil).Problem(); got != nil {
		t.Errorf("no problem comes back as %v", got)
	}
	stored := Store(MayNotRead.With(Evidence{Name: "web"}))
	if !stored.Problem().Is(MayNotRead) {
		t.Errorf("before it is written, it is %v", stored.Problem())
	}
	written, err := json.Marshal(stored.Worded(func(reason Reason) string { return "No " + reason.Evidence.Name }))
	var read Stored
	if err := errors.Join(err, json.Unmarshal(written, &read)); err != nil {
		t.Fatal(err)
	}
	read = read.Worded(func(Reason) string { return "worded twice" })
	want := &Problem{api.StatusUnchecked, api.CauseForbidden, Verbatim.With(Evidence{Detail: "No web"})}
	if got := read.Problem(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
