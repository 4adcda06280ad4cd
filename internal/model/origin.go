package model

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Origin is how following came to a unit, and what it learned on the way.
type Origin struct {
	Root string
	// Unit is nil for the paths that the user gave, when another tool deploys them.
	Unit *api.Unit
	// Declared is the object that declares the unit, in full, and Source is that object's place.
	// Home is the alias of its cluster, and DependsOn names the units that it waits for.
	Declared  *unstructured.Unstructured
	Source    api.Source
	Home      string
	DependsOn []kube.Key
	// Order is its place among the units.
	Order *Provider
	// HasPaths is set when the user names the declaration, and gives paths that stand for its source.
	HasPaths bool
	// Preview are its objects, as far as they are known with no cluster.
	Preview []Object
	// Followed are the objects that are units themselves, in the cluster that this one deploys to.
	Followed map[kube.Key]bool
	Gaps     []message.Omission
	// Omitted is set when the unit is no part of the result but for its Gaps.
	Omitted bool
	// Suspended is set when its deployer will not act on the merge, so that it is not checked.
	Suspended bool
	// Unselected is set when the unit is omitted because of --unit.
	// It is then rendered all the same, since its objects may matter to the other units.
	Unselected bool
	// Reapplies, if set, reports whether the merge makes the deployer apply an object that it would otherwise
	// have left alone.
	Reapplies func(manifest *unstructured.Unstructured) bool
	// OnlyCorrects is set when it does that as it corrects drift, and not as it deploys.
	OnlyCorrects bool
	// Resumes is set when the change ends a suspension.
	Resumes bool
	// SyncedByHand is set when only a person deploys it.
	SyncedByHand bool
	// ReadsSecret is set when the repository may put a Secret's value into the unit's objects.
	ReadsSecret bool
	// Neighbours are the Namespaces, CRDs and autoscalers of all the cluster's units.
	Neighbours []Object
	// Unseen are the units that may bring more neighbours.
	Unseen []string
	// Locate, if set, finds where a person would change a field's value. It gives no file if it cannot tell.
	Locate func(ctx context.Context, object Object, path fields.Path) (file string, line int)
}

// Provider is a followed unit as the other units of its cluster know it.
type Provider struct {
	Name string
	// After names all the units that it waits for by dependsOn. Beneath names those that must first deploy its own
	// object, or that of a unit which it waits for.
	After, Beneath sets.Set[string]
	// Parent is set where there is no base to say whether the unit is new. It is then beneath that unit if the cluster
	// lacks its Declaration.
	Parent      string
	Declaration kube.Key
}

// Follows reports whether the unit may have to wait for the one with that name. A nil unit follows none.
func (p *Provider) Follows(name string) bool {
	return p != nil && (p.After.Has(name) || p.Beneath.Has(name) || (p.Parent != "" && p.Parent == name))
}

// IsDeclared reports whether the unit is made from its deployer's own object, all of whose settings are then applied.
func (s *Spec) IsDeclared() bool { return s.Origin != nil && s.Origin.Unit != nil }

// HasOwnPaths reports whether the user gave the unit's files, so that it belongs to no one root of a repository.
func (s *Spec) HasOwnPaths() bool { return s.Origin == nil || s.Origin.HasPaths }

// IsUnselected reports whether the unit is left to another run.
func (s *Spec) IsUnselected() bool { return s.Origin != nil && s.Origin.Unselected }

// Declaration is the deployer's own object for the unit, or nil.
func (s *Spec) Declaration() *unstructured.Unstructured {
	return cmp.Or(cmp.Or(s.Origin, &Origin{}).Declared, s.Resource)
}

// Placed makes an omission one about the unit's own object.
func (o *Origin) Placed(gap message.Omission) message.Omission {
	if declared := o.Unit; declared != nil {
		gap.Kind, gap.Namespace, gap.Name = declared.Kind, declared.Namespace, declared.Name
		gap.File, gap.Line = declared.File, declared.Line
	}
	return gap
}
