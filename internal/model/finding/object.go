package finding

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Place is an object, and where it is written. A document that does not parse has only a file and a line.
type Place struct {
	Target                            string
	APIVersion, Kind, Namespace, Name string
	File                              string
	Line                              int
	// IsNameHidden is set when the name may come from a Secret. Name is then a mark, and no command is given for it.
	IsNameHidden bool
}

// Title gives "Deployment shop/web", or else the file.
func (p Place) Title() string {
	return api.ObjectResult{Kind: p.Kind, Namespace: p.Namespace, Name: p.Name, File: p.File}.Title()
}

// Key identifies the object in its cluster.
func (p Place) Key() kube.Key {
	kind := schema.FromAPIVersionAndKind(p.APIVersion, p.Kind).GroupKind()
	return kube.Key{GroupKind: kind, Namespace: p.Namespace, Name: p.Name}
}

// Object is one manifest with what was found about it. A stage that has more to say returns a copy.
type Object struct {
	Place
	Status api.Status
	// Cause is the Code of its problem, or empty.
	Cause api.Cause
	// ExcludedBy is the number, from 1, of the rule that excludes it.
	ExcludedBy int
	InCluster  bool
	// KindIsNew is set when the cluster did not serve its kind before the deploy.
	KindIsNew bool
	// Untouched is set when the base has the manifest exactly as it is.
	Untouched bool
	// Inexact says why the real deploy may go otherwise. It is nil for an exact answer.
	Inexact  *message.Reason
	Warnings []message.Reason

	// NoCRD is set when there was no CRD to validate it by.
	NoCRD bool
	// EditedAt is the edit behind its findings, if that is known to be in another file than its own.
	EditedAt *api.Position
	Effects  Effects

	Findings []*Finding
	// Suspected are the hazards that hold only if another unit still has the object, which one change cannot show.
	// The search for deletions sees all units, and says which of them do not. The rest become findings.
	Suspected []*Finding
}

// Settled is an object that has only a problem.
func Settled(place Place, problem *message.Problem) Object {
	found := &Finding{Sort: SortProblem, Code: string(problem.Cause), Reasons: problem.Reasons()}
	return Object{Place: place, Status: problem.Status, Cause: problem.Cause, Findings: []*Finding{found}}
}

// With gives the object with more findings.
func (o Object) With(findings ...*Finding) Object {
	o.Findings = slices.Concat(o.Findings, findings)
	return o
}

// Confirmed gives the object with its suspected hazards as findings, but for those that were dismissed.
func (o Object) Confirmed(dismissed sets.Set[*Finding]) Object {
	confirmed := o.With(seq.Where(o.Suspected, func(found *Finding) bool { return !dismissed.Has(found) })...)
	confirmed.Suspected = nil
	return confirmed
}

// Of gives its findings of one sort.
func (o Object) Of(sort Sort) []*Finding {
	return seq.Where(o.Findings, func(found *Finding) bool { return found.Sort == sort })
}

// Problem is nil unless the object has a Cause.
func (o Object) Problem() *Finding {
	return seq.First(o.Findings, func(found *Finding) bool { return found.Sort == SortProblem })
}

// Hazard is its first hazard with the code, or nil.
func (o Object) Hazard(code api.HazardCode) *Finding {
	return seq.First(o.Findings, func(found *Finding) bool { return found.IsHazard(code) })
}

// Examined is false for an object that was skipped, or that no server has answered for.
func (o Object) Examined() bool {
	return (o.Status != api.StatusSkipped && o.Status != api.StatusUnchecked) || len(o.Of(SortAdmission)) > 0
}

// IsRefused reports whether the file or the server refuses it, with a force or without.
func (o Object) IsRefused() bool {
	return o.Status == api.StatusRejected || o.Cause == api.CauseForceRefused
}

// Deletion is an object that a unit has deployed, and that Git no longer has there.
type Deletion struct {
	// Place has the base's file, if the base has the object.
	Place
	Fate    api.Fate
	Reasons []message.Reason
	// To names the unit that has it after the change, if one does.
	To string
	// ExcludedBy is the number, from 1, of the rule that accepts it. It then has no hazards.
	ExcludedBy int
	// IsOlder is set when a deploy of the base would do the same.
	IsOlder bool
	Hazards []*Finding
	Marks   []Mark
	// Body is the base's manifest.
	Body redact.Value
	// Steps remove an orphan. Context is what they call its cluster.
	Steps   []message.Remedy
	Context string
}
