package api

import "testing"

func TestGate(t *testing.T) {
	conflict := func(c Conflict) ObjectResult { return ObjectResult{Status: StatusConflict, Conflicts: []Conflict{c}} }
	with := func(object ObjectResult, change func(*ObjectResult)) ObjectResult { change(&object); return object }
	blocks, overwrites := conflict(Conflict{Effect: EffectBlocks}), conflict(Conflict{Effect: EffectOverwrites})
	old, approved := conflict(Conflict{Effect: EffectBlocks, Existing: true}), conflict(Conflict{Effect: EffectBlocks, ApprovedUntil: "2999-01-01"})
	refused := func(o *ObjectResult) { o.Cause = CauseForceRefused }
	clean, forbidden := ObjectResult{Status: StatusUnchanged}, ObjectResult{Status: StatusUnchecked, Cause: CauseForbidden}

	for name, each := range map[string]struct {
		failOn  string
		preview bool
		objects []ObjectResult
		want    Verdict
	}{
		"handled never fails":              {objects: []ObjectResult{conflict(Conflict{Effect: EffectHandled})}, want: VerdictPass},
		"overwrites fail by default":       {objects: []ObjectResult{overwrites}, want: VerdictFail},
		"the gate separates effects":       {failOn: "blocks", objects: []ObjectResult{overwrites}, want: VerdictPass},
		"a preview passes":                 {preview: true, objects: []ObjectResult{overwrites}, want: VerdictPass},
		"a refused preview fails":          {preview: true, objects: []ObjectResult{with(overwrites, refused)}, want: VerdictFail},
		"an approval passes":               {objects: []ObjectResult{approved}, want: VerdictPass},
		"a refused approval fails":         {objects: []ObjectResult{with(approved, refused)}, want: VerdictFail},
		"old, on a changed object":         {objects: []ObjectResult{old}, want: VerdictFail},
		"old, on an untouched object":      {objects: []ObjectResult{with(old, func(o *ObjectResult) { o.Untouched = true })}, want: VerdictPass},
		"unchecked is not clean":           {objects: []ObjectResult{clean, forbidden}, want: VerdictIncomplete},
		"a finding outranks unchecked":     {objects: []ObjectResult{blocks, forbidden}, want: VerdictFail},
		"unchecked can be waived":          {failOn: "none", objects: []ObjectResult{clean, forbidden}, want: VerdictPass},
		"but not when nothing else ran":    {failOn: "none", objects: []ObjectResult{forbidden}, want: VerdictIncomplete},
		"and never for a fault":            {failOn: "none", objects: []ObjectResult{clean, {Status: StatusUnchecked, Cause: CauseUnreachable}}, want: VerdictIncomplete},
		"nor for a fault halfway":          {failOn: "none", objects: []ObjectResult{with(blocks, func(o *ObjectResult) { o.Cause = CauseTimeout })}, want: VerdictIncomplete},
		"nor beside only skipped ones":     {failOn: "none", objects: []ObjectResult{{Status: StatusSkipped}, forbidden}, want: VerdictIncomplete},
		"halting is not waived in passing": {failOn: "blocks", objects: []ObjectResult{{Status: StatusRejected}, {Status: StatusUnchecked, Cause: CauseHalted}}, want: VerdictIncomplete},
		"no status is not clean":           {failOn: "none", objects: []ObjectResult{clean, {}}, want: VerdictIncomplete},
	} {
		gate, err := ParseGate(each.failOn)
		result := &Result{Command: CommandCheck, Targets: []Target{{ForcePreview: each.preview}}, Objects: each.objects}
		if gate.Judge(result); err != nil || result.Verdict != each.want {
			t.Errorf("%s: got %s and %v, want %s", name, result.Verdict, err, each.want)
		}
	}
	if _, err := ParseGate("none,blocks"); err == nil {
		t.Error("none was accepted beside another name")
	}
}

func TestUncheckedIsWaivedByRoot(t *testing.T) {
	objects := []ObjectResult{{Target: "a", Status: StatusUnchanged}, {Target: "b", Status: StatusUnchecked, Cause: CauseSourceUnavailable}}
	for root, want := range map[string]Verdict{"prod": VerdictPass, "staging": VerdictIncomplete, "": VerdictIncomplete} {
		gate, _ := ParseGate("none")
		result := &Result{Command: CommandCheck, Targets: []Target{{Name: "a", Root: "prod"}, {Name: "b", Root: root}}, Objects: objects}
		if gate.Judge(result); result.Verdict != want {
			t.Errorf("under the root %q: got %s, want %s", root, result.Verdict, want)
		}
	}
}

func TestDeletionsFailOnlyByTheirHazards(t *testing.T) {
	loss := Hazard{Code: HazardDataLoss}
	for _, each := range []struct {
		failOn string
		hazard Hazard
		want   Verdict
	}{
		{"", loss, VerdictPass},
		{"data-loss", loss, VerdictFail},
		{"hazards", loss, VerdictFail},
		{"data-loss", Hazard{Code: HazardInUse}, VerdictPass},
		{"data-loss", Hazard{Code: HazardDataLoss, Existing: true}, VerdictPass},
	} {
		gate, err := ParseGate(each.failOn)
		result := &Result{Command: CommandCheck, Deletions: []Deletion{{Fate: FateDeleted, Hazards: []Hazard{each.hazard}}}}
		if gate.Judge(result); err != nil || result.Verdict != each.want || result.Deletions[0].Fails != (each.want == VerdictFail) {
			t.Errorf("%+v: got %s and %v", each, result.Verdict, err)
		}
	}
}
