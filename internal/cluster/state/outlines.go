package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func isDamaged(answer outline.Answer) bool {
	return slices.ContainsFunc(answer.Outlines, func(each outline.Outline) bool {
		return each.Object == nil || slices.Contains(each.Members, nil)
	})
}

// Outlined is the answer that a snapshot has saved for the key, if it has one.
func (s *State) Outlined(key kube.Key) (answer outline.Answer, saved bool) {
	answer, saved = s.outlined[key]
	return answer, saved
}

// PredatesOutlines is true of a snapshot from a release that saved none.
func (s *State) PredatesOutlines() bool { return s.Catalog != nil && s.Outlines == nil }

// keepOutlines adds the answers that the kept objects cannot give.
func (r *redaction) keepOutlines(kept *State, answers []outline.Answer) {
	answers = slices.SortedFunc(slices.Values(answers), func(a, b outline.Answer) int {
		return kube.CompareKeys(a.Of, b.Of)
	})
	answers = slices.DeleteFunc(answers, func(answer outline.Answer) bool { return r.hidesName(answer.Of) })
	asked := sets.New(seq.Map(answers, func(answer outline.Answer) kube.Key { return answer.Of })...)
	// A stand-in may have taken the place of the name of an object that a kept one needs.
	whole := sets.New(seq.Map(kept.Objects, kube.KeyOf)...).Delete(kept.StandIns...)
	kept.Outlines = []outline.Answer{}
	for _, answer := range answers {
		if whole.Has(answer.Of) {
			continue
		}
		var shown []outline.Outline
		isWhole := true
		for _, each := range answer.Outlines {
			if r.hidden.Has(each.Key()) {
				isWhole = false
				continue
			}
			stored := r.redactOutline(each)
			stored.Needs = seq.Where(each.Needs, asked.Has)
			shown = append(shown, stored)
			isWhole = isWhole && len(stored.Members) == len(each.Members)
		}
		answer.Outlines = shown
		if !isWhole {
			answer = answer.Failed(message.KeptOutOfSnapshot.Problem())
		}
		kept.Outlines = append(kept.Outlines, answer)
	}
}

func (r *redaction) redactOutline(each outline.Outline) (stored outline.Outline) {
	key := each.Key()
	stored.Object, _ = r.store.Object(each.Object, r.provenance(r.live[key], 0))
	for _, member := range each.Members {
		if !r.hidden.Has(kube.KeyIn(member, key.Namespace)) {
			kept, _ := r.store.Object(member, r.ofRecorded(key, member, key.Namespace))
			stored.Members = append(stored.Members, kept)
		}
	}
	return stored
}
