package diff

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/imagename"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// markRule compares two forms of an object. from is nil for a new one.
type markRule func(d comparison, from, to *unstructured.Unstructured) (finding.Mark, bool)

var markRules = []markRule{
	scaleToZero, newPrivilege, lostRestriction, looserPodSecurity, newHostAccess, widerRole, newGrant,
}

// marks are those that this change causes. What was merged earlier has had its review.
func (d comparison) marks(images []finding.Image) []finding.Mark {
	marks := seq.Pick(images, func(image finding.Image) (finding.Mark, bool) {
		before, after := imagename.Parse(image.Values.Live.String()), imagename.Parse(image.Values.Proposed.String())
		evidence := message.Evidence{Name: after.Repository, Other: before.Tag, Detail: after.Tag}
		return markOf(api.MarkMajorVersion, message.NewMajorVersion, evidence), image.Major && !image.Earlier
	})
	marks = seq.Unique(marks, func(mark finding.Mark) string { return mark.Reason.Identity() })
	if d.from != nil && len(d.differences) == 0 {
		return marks
	}
	for _, rule := range markRules {
		mark, isFound := rule(d, d.from, d.to)
		if isFound && d.base != nil && !d.StateIsBase && !d.Unit.TakesFlagValues {
			_, isFound = rule(d, d.base, d.stated)
		}
		if isFound {
			marks = append(marks, mark)
		}
	}
	return marks
}

func markOf(code api.MarkCode, reason message.Code, evidence message.Evidence) finding.Mark {
	return finding.Mark{Code: code, Reason: reason.With(evidence)}
}

func scaleToZero(d comparison, from, to *unstructured.Unstructured) (finding.Mark, bool) {
	before, isStated := fields.At(from, fields.Replicas).(int64)
	if !isStated && from != nil && d.Ref.Scalable {
		before = 1
	}
	mark := markOf(api.MarkScaleToZero, message.ScalesToZero, message.Evidence{Count: int(before)})
	return mark, before > 0 && fields.Equal(fields.At(to, fields.Replicas), int64(0))
}

// podSecurityLevels are from the loosest, which is also that of a Namespace with no label.
var podSecurityLevels = []string{"privileged", "baseline", "restricted"}

func looserPodSecurity(d comparison, from, to *unstructured.Unstructured) (finding.Mark, bool) {
	levelOf := func(namespace *unstructured.Unstructured) int {
		return max(0, slices.Index(podSecurityLevels, kube.Label("pod-security.kubernetes.io/enforce").On(namespace)))
	}
	before, after := levelOf(from), levelOf(to)
	evidence := message.Evidence{Other: podSecurityLevels[before], Detail: podSecurityLevels[after]}
	isLooser := d.Ref.GroupKind() == kube.Namespace && after < before
	return markOf(api.MarkPrivilege, message.LoosensPodRules, evidence), isLooser
}

// OfDeletion marks a deleted NetworkPolicy, or the like of a network plugin such as Cilium or Calico.
func OfDeletion(deletion finding.Deletion) []finding.Mark {
	if !strings.HasSuffix(deletion.Kind, "NetworkPolicy") || deletion.Fate != api.FateDeleted || deletion.IsOlder {
		return nil
	}
	return []finding.Mark{markOf(api.MarkNetworkPolicy, message.PolicyIsDeleted, message.Evidence{})}
}

// text is a value of the object for a sentence.
func (d comparison) text(path fields.Path, value any) string {
	return cmp.Or(d.Sensitive.Value(path, value).String(), `""`)
}
