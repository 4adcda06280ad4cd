package deployer

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Pruner is what a tool does with the objects that leave a unit.
type Pruner interface {
	// Identify gives the key by which the tool knows a unit. The key may be zero.
	Identify(u *model.Unit) kube.Key
	// Tracker gives the key of the unit that an object's labels and annotations name. The key may be zero.
	Tracker(object *unstructured.Unstructured) kube.Key
	// Records reports whether the tool lists a rendered object as the unit's own. A hook, for example, is not listed.
	Records(object model.Object) bool
	// Inventory reads what it has recorded of a unit. The unit as the change has it may be nil.
	Inventory(ctx context.Context, cluster outline.Reader, id kube.Key, next *model.Unit) Inventory
	// Prune says what it does with one of the departure's candidates.
	Prune(departure *Departure, candidate PruneCandidate) Verdict
}

// Inventory is a unit as its deployer has recorded it.
type Inventory struct {
	// Resource is the outline of the unit's own live object, or nil.
	Resource *unstructured.Unstructured
	// DependsOn are the units that it waits for, by that object.
	DependsOn []kube.Key
	// Entries are all that it has if the list is Known. One that names no namespace is in Namespace, if it needs one.
	Entries   []*unstructured.Unstructured
	Namespace string
	Known     bool
	// Absent is set when the unit is known not to exist, and Unread says why the list is not Known otherwise.
	Absent bool
	Unread outline.Answer
	// ByMarks is set when the tool goes by the objects' marks, and Elsewhere when they are in another cluster.
	ByMarks, Elsewhere bool
	// StandsIn is set when the list is not the one that the tool deletes by, and also has what that would not.
	StandsIn bool
	// Replaced says why the tool deletes all of the unit before it deploys the change, if it does.
	Replaced message.Reason
}

// InventoryIn starts the inventory of a unit that has an object of its own.
func InventoryIn(answer outline.Answer) Inventory {
	return Inventory{Resource: answer.One().Object, Absent: answer.IsAbsent(), Unread: answer}
}

// MarkUnknown marks the inventory as not Known. It is for one that is incomplete because a snapshot redacted a name.
func (i *Inventory) MarkUnknown() {
	i.Known = false
	i.Unread = i.Unread.Failed(message.KeptOutOfSnapshot.Problem())
}

// Ending is what happens to the unit itself.
type Ending int

// The endings.
const (
	// Continues is for a unit that is deployed again.
	Continues Ending = iota
	// Uninstalled is for one that the deployer takes down.
	Uninstalled
	// Forgotten is for one that Git no longer names, so that nothing runs for it.
	Forgotten
)

// Departure is the objects that leave one unit.
type Departure struct {
	// ID is zero if the unit's name is not known.
	ID kube.Key
	Inventory
	Ending
	// Unit is nil unless it Continues.
	Unit *model.Unit
	// Current is the unit's own object when the commit arrives, and Next is that object as the change has it.
	// Each stands in for the other, and both may be nil.
	Current, Next *unstructured.Unstructured
	Candidates    []PruneCandidate
	// Remaining counts the objects that the unit keeps.
	Remaining int
}

// PruneCandidate is one object that leaves a unit.
type PruneCandidate struct {
	kube.Ref
	// Live is the object's outline if it was Seen.
	// Otherwise Live is Stated: the object as the tool recorded it, or as the base has it.
	Live, Stated *unstructured.Unstructured
	Seen         bool
	// Listed is false for one that the tool does not count as the unit's.
	Listed bool
	// Before is the base's, which may have no Manifest.
	Before model.Object
}

// Evidence names the object in a sentence or a command.
func (l PruneCandidate) Evidence(tool string) message.Evidence {
	return message.Evidence{Deployer: tool, Kind: l.Kind, Resource: l.FullName(), Namespace: l.Namespace, Name: l.Name}
}

// Verdict is what the tool does with a candidate, as far as it goes by its own unit.
type Verdict struct {
	Fate   api.Fate
	Reason message.Reason
	// Might is set when an object that is not deleted for certain still may be, by a race or once someone agrees.
	Might bool
	// Yields is set when the tool spares an object that another of its units has marked by then.
	Yields bool
	// Remedy keeps an object that may be deleted, and removes one that is left behind unintentionally.
	Remedy message.Remedy
}

// Kept is the verdict on an object that stays on purpose.
func Kept(reason message.Reason) Verdict { return Verdict{Fate: api.FateOrphaned, Reason: reason} }

// LeftBehind is the verdict on an object that stays only because nothing deletes it.
func LeftBehind(reason message.Reason, candidate PruneCandidate) Verdict {
	return Verdict{Fate: api.FateOrphaned, Reason: reason, Remedy: message.DeleteOrphan.With(candidate.Evidence(""))}
}

// Identify knows no units.
func (Plain) Identify(*model.Unit) kube.Key { return kube.Key{} }

// Tracker finds no marks.
func (Plain) Tracker(*unstructured.Unstructured) kube.Key { return kube.Key{} }

// Records counts every object.
func (Plain) Records(model.Object) bool { return true }

// Inventory has no list to read.
func (Plain) Inventory(context.Context, outline.Reader, kube.Key, *model.Unit) Inventory {
	return Inventory{}
}

// Prune deletes nothing.
func (p Plain) Prune(_ *Departure, candidate PruneCandidate) Verdict {
	return LeftBehind(message.NeverPrunes.With(message.Evidence{Deployer: p.Title, Unseen: p.Name == ""}), candidate)
}

// IsSameUnit compares two units' keys, of which one from an object's marks may lack its namespace.
func IsSameUnit(a, b kube.Key) bool {
	namespacesAgree := a.Namespace == b.Namespace || a.Namespace == "" || b.Namespace == ""
	return a.Name != "" && a.Name == b.Name && a.GroupKind == b.GroupKind && namespacesAgree
}
