package model

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// Finder reads from a cluster, or from its copy.
type Finder interface {
	// Look gives one object or, with no name, all of the kind that match the label selector.
	Look(ctx context.Context, kind schema.GroupVersionKind, namespace, name, selector string) Found
}

type unrecorded struct{}

// Unrecorded keeps the lookups under the context out of the record of reads, from which roles and snapshots come.
func Unrecorded(ctx context.Context) context.Context {
	return context.WithValue(ctx, unrecorded{}, true)
}

// IsRecorded is false of a context from Unrecorded.
func IsRecorded(ctx context.Context) bool { return ctx.Value(unrecorded{}) == nil }

// Found is a Finder's answer. With neither Objects nor a Problem, there are known to be none. The objects are shared.
type Found struct {
	Objects []*unstructured.Unstructured
	Problem *message.Problem
	// Redacted is set for Secrets that have only their keys, and Unserved when the cluster lacks the whole API version.
	Redacted, Unserved bool
}

// Question is what a chart's `lookup` asked for. Its Problem is why there was no answer.
type Question struct {
	kube.Key
	Problem *message.Problem
}

// Lookup is a live object. With neither Object nor Problem, it is known not to exist.
type Lookup struct {
	Object  *unstructured.Unstructured
	Problem *message.Problem
	// Redacted is set for a Secret that has only its keys.
	Redacted bool
	// Stateless is set where no cluster was asked, so that the object may exist all the same.
	Stateless bool
}
