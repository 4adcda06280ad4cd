package embedded

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
)

// olderCluster stands in for the feature gates that the server can no longer turn off. It is the minor version of a
// cluster that is older than the server can emulate.
type olderCluster uint

func (olderCluster) Handles(operation admission.Operation) bool {
	return operation == admission.Create || operation == admission.Update
}

// gatesOff are those that the cluster has off, and that the stored object does not use. A server lets an object keep
// what it has.
func (minor olderCluster) gatesOff(request admission.Attributes) []gate {
	if request.GetSubresource() != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(gates), func(g gate) bool {
		return uint(minor) >= g.since || g.isUsedBy(request.GetOldObject())
	})
}

// Admit drops the fields that the cluster would drop.
func (minor olderCluster) Admit(_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	for _, g := range minor.gatesOff(request) {
		if g.drop != nil && (!g.onCreate || request.GetOperation() == admission.Create) {
			g.drop(request.GetObject())
		}
	}
	return nil
}

// Validate refuses the values that the cluster would refuse.
func (minor olderCluster) Validate(
	_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces,
) error {
	var faults field.ErrorList
	for _, g := range minor.gatesOff(request) {
		if g.refuse != nil {
			faults = append(faults, g.refuse(request.GetObject(), request.GetOldObject())...)
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return apierrors.NewInvalid(request.GetKind().GroupKind(), request.GetName(), faults)
}

// gate is what a feature gate does to an object while it is off. Each has one of drop and refuse.
type gate struct {
	name string
	// since is the first minor version that has it on by default.
	since uint
	// onCreate is set where an update keeps the field, and is then refused for changing it.
	onCreate bool
	drop     func(object runtime.Object)
	// refuse gets a nil stored object for a create.
	refuse func(object, stored runtime.Object) field.ErrorList
}

func (g gate) isUsedBy(stored runtime.Object) bool {
	switch {
	case stored == nil:
		return false
	case g.refuse != nil:
		return len(g.refuse(stored, nil)) > 0
	}
	without := stored.DeepCopyObject()
	g.drop(without)
	return !equality.Semantic.DeepEqual(without, stored)
}
