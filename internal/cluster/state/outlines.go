package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func isDamaged(answer outline.Answer) bool {
	return slices.ContainsFunc(answer.Outlines, func(each outline.Outline) bool { return each.Object == nil || slices.Contains(each.Members, nil) })
}

// Outlined is the answer that a snapshot has saved for the key, if it has one.
func (s *State) Outlined(key kube.Key) (answer outline.Answer, saved bool) {
	answer, saved = s.outlined[key]
	return answer, saved
}

// PredatesOutlines is true of a snapshot from a release that saved none.
func (s *State) PredatesOutlines() bool { return s.Catalog != nil && s.Outlines == nil }

// KeepOutlines adds the answers that the Objects cannot give. It goes last, since it leaves out the names that they have had withheld.
func (s *State) KeepOutlines(answers []outline.Answer, guard *redact.Guard) {
	asked := sets.New(seq.Map(answers, func(answer outline.Answer) kube.Key { return answer.Of })...)
	stored := sets.New(seq.Map(s.Objects, kube.KeyOf)...)
	hasSecretName := func(object *unstructured.Unstructured) bool {
		key := kube.KeyOf(object)
		return guard.Holds(key.Name) || (!stored.Has(key) && s.coverage[key.Collection()].Cause == api.CauseNotInState)
	}
	s.Outlines = []outline.Answer{}
	for _, answer := range answers {
		if stored.Has(answer.Of) || guard.Holds(answer.Of.Name) {
			continue
		}
		shown := seq.Where(answer.Outlines, func(each outline.Outline) bool { return !hasSecretName(each.Object) })
		if len(shown) < len(answer.Outlines) && answer.Of.Name != "" {
			continue
		}
		hidesMember := func(each outline.Outline) bool { return slices.ContainsFunc(each.Members, hasSecretName) }
		if len(shown) < len(answer.Outlines) || slices.ContainsFunc(shown, hidesMember) {
			answer = answer.Failed(message.KeptOutOfSnapshot.Problem())
		}
		answer.Outlines = seq.Map(shown, func(each outline.Outline) outline.Outline {
			each.Object, each.Members = each.Object.DeepCopy(), slices.DeleteFunc(slices.Clone(each.Members), hasSecretName)
			redact.Scrub(each.Object, guard)
			each.Needs = seq.Where(each.Needs, func(key kube.Key) bool { return asked.Has(key) && !guard.Holds(key.Name) })
			return each
		})
		s.Outlines = append(s.Outlines, answer)
	}
	slices.SortFunc(s.Outlines, func(a, b outline.Answer) int { return kube.CompareKeys(a.Of, b.Of) })
}
