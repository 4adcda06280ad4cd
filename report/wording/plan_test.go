package wording

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestOf(t *testing.T) {
	run := func(text, command string) api.Step {
		return api.Step{Text: text, Language: "sh", Code: command, When: api.WhenBeforeMerge}
	}
	edit := func(code string) api.Step {
		return api.Step{Text: "Add.", Language: "yaml", Code: code, When: api.WhenInThisChange}
	}
	object := func(name string, steps ...api.Step) api.ObjectResult {
		return api.ObjectResult{Kind: "K", Name: name, Conflicts: seq.Map(steps, func(step api.Step) api.Conflict { return api.Conflict{Steps: []api.Step{step}} })}
	}
	old := object("old", run("Run.", "zero"))
	old.Untouched, old.Conflicts[0].Existing = true, true
	made := PlanOf(&api.Result{Objects: []api.ObjectResult{
		old,
		object("a", edit("- a"), run("Run.", "one"), run("Run.", "one"), api.Step{Text: "An aside."}),
		object("b", run("Run.", "two"), run("Also.", "one"), edit("- b"), edit("key: b"), api.Step{Text: "Ask.", When: api.WhenBeforeMerge}),
		{Kind: "K", Name: "c", Status: api.StatusRejected, Message: "Correct it."},
	}})
	got := seq.Map(made.Steps, func(step api.PlanStep) string {
		return fmt.Sprintf("%s %s %q", step.When, step.Text, step.Command+step.Code)
	})
	want := []string{
		"before-merge `K b`: Ask. \"\"",
		"before-merge `K a` and `K b`: Run. \"one\\ntwo\"",
		"before-merge `K b`: Also. \"\"",
		"in-this-change `K a` and `K b`: Add. \"- a\\n- b\"",
		"in-this-change `K b`: Add. \"key: b\"",
		"in-this-change `K c`: Correct it. \"\"",
		"before-merge `K old`: Run. \"zero\"",
	}
	if !slices.Equal(got, want) || !slices.Equal(made.Numbers([]api.Step{edit("- b"), run("Run.", "two")}), []int{2, 4}) {
		t.Errorf("got %#v", got)
	}
}

func TestPatchesOfOwnersGoBeforeOtherCommands(t *testing.T) {
	command := func(text, code string) []api.Hazard {
		return []api.Hazard{{Steps: []api.Step{{Text: text, Language: "sh", Code: code, When: api.WhenBeforeMerge}}}}
	}
	steps := PlanOf(&api.Result{Objects: []api.ObjectResult{
		{Kind: "Deployment", Name: "a", Hazards: command("hand over", "kubectl apply")},
		{Kind: "Deployment", Name: "b", Hazards: command("release", "kubectl patch /metadata/managedFields/1")},
	}}).Steps
	if len(steps) != 2 || steps[1].Command != "kubectl apply" {
		t.Errorf("got %+v", steps)
	}
}
