package model

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Change is what a deploy does to one object. Package deploy makes it, and nothing edits it afterwards.
type Change struct {
	// Object is the manifest. One that was settled with no request has only its Ref and its Answer besides.
	Object
	Unit *Unit
	Ref  kube.Ref
	// Base is the manifest as the base has it, or nil. Untouched is set when the two are exactly the same.
	Base      *unstructured.Unstructured
	Untouched bool

	// Before is the live object. It is nil for a new one, and for one that may not be read.
	Before *unstructured.Unstructured
	// After is the object as the deploy leaves it, once it has forced what it must. It is nil if it was refused or
	// passed over.
	After *unstructured.Unstructured
	// Differences are the values in which the two differ, for an object that is updated.
	Differences []fields.Path
	// Owners are the field managers of Before. Others are those whose fields the deployer does not treat as its own.
	Owners, Others managedfields.Entries

	// Sent is the manifest as the deployer sent it, with its labels and annotations.
	Sent      map[string]any
	Treatment Treatment
	Answer
	// Sensitive says which of the object's values and field names may be printed.
	Sensitive redact.Sensitive

	Inferred
	Surroundings
	// LineOf gives the line of a field in the manifest's file, or else that of the object.
	LineOf func(path fields.Path) int
}

// Answer is what the server said to the deployer's requests for one object.
type Answer struct {
	// Status is empty for an object that was not reached. With a Failure, it is that failure's.
	Status api.Status
	// Failure is why the object is rejected, skipped or unchecked. It is nil if it would be deployed.
	Failure *message.Problem
	// ExcludedBy is the number, from 1, of the rule that kept the object from being sent.
	ExcludedBy int
	// Refusal is the server's error behind the Failure, Quote what may be printed of it,
	// and RefusedLine the line of the field that it names.
	Refusal     error
	Quote       message.Reason
	RefusedLine int
	// Blockers are the live fields that the refusal is due to.
	// Counterparts are the positions in Sent that they clash with.
	Blockers, Counterparts []fields.Path
	// Corrected are the faults that an audit has taken out of a record, to see what the deploy meets next.
	Corrected []Correction

	Conflicts []Conflict
	Warnings  []message.Reason
	// DroppedFields are those Warnings that name a field which the deploy ignores, since its kind does not have it.
	DroppedFields []message.Reason
	InCluster     bool
	// Doubt says why the real deploy may go otherwise, and NotSentTo which of the cluster's checks a sandbox lacks.
	Doubt     *message.Reason
	NotSentTo []api.AdmissionCheck
}

// Correction is a refusal that a plain edit of the manifest ends.
type Correction struct {
	Problem *message.Problem
	// Errors are the server's, one for each edit. Fields are those to delete, where no server had to be asked.
	Errors []error
	Fields []fields.Path
}

// Conflict is one field that the deploy would take from one other owner.
type Conflict struct {
	// Printed is the field as the server spells it, in the owner's API version.
	// Path is nil when neither the owner's entry nor the objects have the field.
	Printed string
	Path    fields.Path
	Owner   managedfields.Owner
	// Time is the owner's last write to any field of the object.
	Time    string
	Manager managedfields.Manager

	Values redact.Values
	// OwnershipOnly is set when the value would stay as it is.
	OwnershipOnly bool
	// IsOtherVersion is set when the owner wrote under another API version than the manifest's,
	// and ProposedUnknown when the field exists only in that one.
	IsOtherVersion, ProposedUnknown bool

	Effect api.Effect
	// Handling is why a handled conflict is no trouble. LeftAlone is set when the deployer will not touch the field.
	Handling  message.Code
	LeftAlone bool
	// Caveat explains a setting that only seems to leave the field alone, or why the deploy removes it.
	Caveat message.Code
	// Silent is set when the deploy takes or removes the field although the server raises no conflict.
	Silent bool

	// Witness is the job, or the operator's object, that makes the owner write. WitnessIsScript tells which.
	Witness         kube.Key
	WitnessIsScript bool
	// Siblings counts the unit's other objects in which the owner holds the same field.
	Siblings int
}

// IsOpen is false of a conflict that the deployer handles by itself.
func (c Conflict) IsOpen() bool { return c.Effect != api.EffectHandled }

// Scales reports whether the conflict is about a replica count.
func (c Conflict) Scales() bool {
	return c.Path.Equals(fields.Replicas) || c.Owner.Subresource == "scale"
}

// Inferred is what Before, After and the deployer's requests show together.
type Inferred struct {
	// KindIsNew is set when the cluster did not serve the object's kind before the deploy.
	KindIsNew bool
	// Unowned are the values that the deploy replaces or removes, that have no owner, and that are no defaults.
	Unowned []fields.Path
	// Pruned is what an earlier deployer had set, and the deploy deletes as it takes over.
	Pruned []fields.Path
	// Wiped is what the deploy removes although another pipeline set it, under the same manager's name.
	// MayBeOwn is set when that is only likely.
	Wiped    []fields.Path
	MayBeOwn bool
	// Rivals are the other units whose labels or annotations the live object has, and from which this deploy takes it.
	Rivals []kube.Key
	// Recreated is set when the deployer deletes the object and creates it again.
	// AfterRefusal is set if it does that only since the server refuses the update.
	Recreated, AfterRefusal bool
	// AsNew is what the server makes of the manifest where no object is in the way. It is nil unless a rule needs it.
	AsNew *unstructured.Unstructured
	// Additions are what people added to the live object. Only a drift scan looks for them.
	Additions []Addition
}

// Addition is a field, or a whole list item, that a person added.
type Addition struct {
	Path   fields.Path
	IsItem bool
	// Owner is nil for a scale to zero, of which the server keeps no record.
	Owner *managedfields.Entry
}

// Surroundings are what the rest of the cluster says about an object.
type Surroundings struct {
	// Autoscaler describes what scales the object, or is empty.
	Autoscaler string
	// AutoscalersUnread is set when those of its namespace could not be listed.
	AutoscalersUnread bool
	// IsStopped is set when the object has no replicas, and nothing that would bring one back.
	IsStopped bool
	// StateIsPartial is set for a copy that does not record what it left out,
	// and StateIsRedacted for one whose Secrets hold placeholders.
	StateIsPartial, StateIsRedacted bool
	// StateIsBase is set where there is no cluster, and Before is what a deploy of the base has left in a sandbox.
	StateIsBase bool
	// HasNoCRD is set where there is no cluster, and no CRD for the object's kind.
	HasNoCRD bool
	// StateTime is when the cluster was read.
	StateTime time.Time
}

// Key identifies the object in its cluster.
func (c *Change) Key() kube.Key { return c.Ref.Key() }

// IsUpdate reports whether the deploy succeeds on an object that exists, and that stays the same object.
func (c *Change) IsUpdate() bool { return c.Before != nil && c.After != nil && !c.Recreated }

// IsSecret reports whether the object is a Secret.
func (c *Change) IsSecret() bool { return c.Ref.GroupKind() == kube.Secret }

// HasPlaceholders reports whether Before is a Secret whose values a snapshot has replaced.
func (c *Change) HasPlaceholders() bool { return c.IsSecret() && c.Before != nil && c.StateIsRedacted }

// Evidence has the facts about the object that most messages use.
func (c *Change) Evidence() message.Evidence {
	return message.Evidence{
		Deployer: c.Treatment.Deployer, Autoscaler: c.Autoscaler, Audit: c.Unit.Audit,
		Resource: c.Ref.FullName(), Namespace: c.Ref.Namespace, Name: c.Ref.Name,
	}
}

// Pruning is what a deployer's own code has done with an object that left its unit.
type Pruning struct {
	// IsDeleted is set if it sent a delete that was accepted, and IsRefused if an admission rule refused that.
	IsDeleted, IsRefused bool
	// RefusedBy is the admission policy that refused the delete, if one did. AllowedBy are those that let it pass.
	RefusedBy string
	AllowedBy []string
}
