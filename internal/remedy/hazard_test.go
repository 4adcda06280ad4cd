package remedy

import (
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func TestSentencesAndStepsOfHazards(t *testing.T) {
	dropped := situation{
		Manifest: "spec: {}", Live: "spec: {replicas: 4}", After: "spec: {replicas: 1}", Owners: "us .spec.replicas",
	}
	pinned := situation{
		Manifest: "spec: {replicas: 2}", Live: "spec: {replicas: 2}", Autoscaler: "the autoscaler",
		Owners: "us .spec.replicas", OwnersAfter: "us .spec.replicas",
	}
	stranger := situation{
		Manifest: "spec: {c: 3}", Live: "spec: {a: 1, b: 2}", Owners: "us .spec.a .spec.b", OwnersAfter: "us .spec.c",
	}
	stopped := situation{
		Manifest: "spec: {replicas: 3}", Live: "spec: {replicas: 0, paused: 1}", Owners: "us .spec.paused",
	}
	for name, each := range map[string]struct {
		situation
		// says is a part of the hazard's sentence.
		says  string
		steps []message.Action
	}{
		"a count that falls to the default": {dropped, "from 4 to 1", []message.Action{message.StateReplicas}},
		"a pinned count":                    {pinned, "he autoscaler", []message.Action{message.HandOverReplicas, message.DeleteByHand}},
		"another pipeline's fields":         {stranger, "`.spec.a`", []message.Action{message.NameEachPipeline}},
		"a stopped workload":                {stopped, "3", nil},
	} {
		t.Run(name, func(t *testing.T) {
			a, object := advisorOf(t, each.situation)
			hazards := object.Of(finding.SortHazard)
			if len(hazards) == 0 {
				t.Fatal("there is no hazard")
			}
			if sentence := wording.Join(hazards[0].Reasons...); !strings.Contains(sentence, each.says) {
				t.Errorf("%q lacks %q", sentence, each.says)
			}
			steps := a.advise(t.Context(), object).Advice[hazards[0]].Steps
			got := seq.Map(steps, func(step message.Remedy) message.Action { return step.Action })
			if !slices.Equal(got, each.steps) {
				t.Errorf("the steps are %v, want %v", got, each.steps)
			}
		})
	}
}
