package admission

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Guards are the rules that may refuse the delete of an object.
type Guards struct {
	// Policies give the same answer to every user. The answer of those in AskingWho may depend on who deletes.
	Policies, AskingWho []string
	// IsImmortal is set for a Namespace that the API server itself keeps.
	IsImmortal bool
}

// CanBeTried reports whether a sandbox may refuse the delete, as the cluster would.
func (g Guards) CanBeTried() bool { return len(g.Policies) > 0 || g.IsImmortal }

// See https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/admission/plugin/namespace/lifecycle/admission.go
var immortalNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}

// GuardsOf goes by the object's address alone, and so errs towards too many.
func (b *Bearings) GuardsOf(ref kube.Ref) Guards {
	askingWho, impartial := seq.Split(Guarding(b.bound, Write{Ref: ref}), func(each Bound) bool { return each.AsksWho })
	return Guards{
		Policies:   seq.Map(impartial, Bound.Name),
		AskingWho:  seq.Map(askingWho, Bound.Name),
		IsImmortal: ref.GroupKind() == kube.Namespace && slices.Contains(immortalNamespaces, ref.Name),
	}
}

// Guarding picks the policies that may refuse a delete. A mutating policy never gets one.
func Guarding(policies []Bound, deletion Write) []Bound {
	return seq.Where(policies, func(each Bound) bool {
		return each.Decides && each.Policy.GetKind() == kube.ValidatingPolicy.Kind && each.Sees(deletion)
	})
}
