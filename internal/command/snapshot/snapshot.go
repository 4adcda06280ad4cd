// Package snapshot saves what a check or an audit reads from a cluster, without any Secret value.
package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/command/reads"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// ForCheck copies what checks of the roots need from their one cluster, and names the units that it could not render in full.
func ForCheck(ctx context.Context, r *discover.Search, scope state.Scope) (copied *state.State, unrendered []string, err error) {
	defer r.Clusters.Close()
	found, err := reads.TakeInventory(ctx, r, false)
	if err != nil {
		return nil, nil, err
	}
	connection, drafts := found.Connection, found.Drafts
	r.Guard.Show(seq.Flat(drafts, func(u *model.Unit) []string {
		return seq.Map(model.Manifests(u.Objects), (*unstructured.Unstructured).GetName)
	})...)
	r.Clusters.Status("copying from the cluster")
	copied = state.New(connection.Live.Catalog)
	copied.Context = connection.ContextName()
	objects, resources := found.Addresses(copied.Catalog)
	copied.CopyForLater(ctx, connection.Live, slices.Concat(objects, resources), found.Governed(copied.Catalog), scope)
	for _, u := range seq.Where(drafts, func(u *model.Unit) bool { return u.Release.Record != nil && !u.ReadsSecret }) {
		copied.Releases = append(copied.Releases, state.Release{Namespace: cmp.Or(u.Storage, u.Namespace), Name: u.Release.Name, ReleaseRecord: *u.Release.Record})
	}
	// A missing right is recorded, and shows in each check. A fault must not replace yesterday's good file.
	if fault := copied.Fault(); fault != nil {
		return nil, nil, fmt.Errorf("no snapshot was written. %w", fault.Err())
	}
	outlines := found.Survey(ctx, copied)
	for index, answer := range outlines {
		if answer.Cause == api.CauseServerError && answer.Of.Name == "" { // one broken webhook must not stop every snapshot
			outlines[index] = answer.Failed(message.NotListed.With(message.Evidence{Kind: answer.Of.Kind}))
		}
	}
	if fault := seq.First(outlines, func(answer outline.Answer) bool { return answer.Cause.IsFault() }); fault.Cause != "" {
		return nil, nil, fmt.Errorf("no snapshot was written. %w", fault.Problem().Err())
	}
	for _, u := range seq.Where(drafts, func(u *model.Unit) bool { return u.Chart != nil }) {
		copied.Redact(u.Objects, u.Namespace, r.Guard)
	}
	if slices.ContainsFunc(found.Consulted, func(key kube.Key) bool { return key.GroupKind == kube.Secret }) {
		copied.ScrubSettings(r.Guard)
	}
	if len(found.Followed) > 0 {
		withholdSubstituted(ctx, r, copied, found)
	}
	copied.KeepOutlines(outlines, r.Guard)
	copied.KeepWitnesses(ctx, connection.Live, r.Guard)
	return copied, found.Unrendered, nil
}

// reader is a unit that may have put a Secret's value into what it deployed.
type reader struct {
	// traced are the objects whose manifests show where such a value goes.
	traced map[kube.Key]bool
	// namesFromSecret is set when one goes into an object's name.
	namesFromSecret bool
}

// withholdSubstituted takes out of the copy all that a Secret's value went into, and each object of which that cannot be told.
func withholdSubstituted(ctx context.Context, r *discover.Search, copied *state.State, found reads.Inventory) {
	for _, spec := range found.Followed {
		copied.Redact(spec.Objects, spec.Namespace, r.Guard)
	}
	readers := map[kube.Key]*reader{}
	for _, stored := range slices.Clone(copied.Objects) {
		key := kube.KeyOf(stored)
		for _, owner := range known.RootFinder.DeployedBy(stored) {
			if _, asked := readers[owner]; !asked {
				readers[owner] = readerOf(ctx, found, owner)
			}
			switch by := readers[owner]; {
			case by == nil || key.GroupKind == kube.Secret:
			case by.traced[key] || kube.IsFoundation(key.GroupKind):
				unstructured.RemoveNestedField(stored.Object, "metadata", "annotations", kube.LastApplied)
				redact.Scrub(stored, r.Guard)
			default:
				copied.Withdraw(key, by.namesFromSecret || r.Guard.Holds(key.Name))
			}
		}
	}
}

// readerOf is nil if neither the repository nor the cluster has the unit read a Secret.
func readerOf(ctx context.Context, i reads.Inventory, key kube.Key) *reader {
	spec := seq.First(i.Followed, func(spec model.Spec) bool {
		declared := spec.Origin.Unit
		return declared.Kind == key.Kind && declared.Namespace == key.Namespace && declared.Name == key.Name
	})
	live, _ := i.Connection.Find(ctx, key) // without it, the repository's word stands
	asDeclared := sets.New(known.RootFinder.SecretsOf(spec.Resource)...).HasAll(known.RootFinder.SecretsOf(live)...)
	if asDeclared && (spec.Origin == nil || !spec.Origin.ReadsSecret) {
		return nil
	}
	found := &reader{traced: map[kube.Key]bool{}}
	// A chart is not among them: another version of it may have put the value anywhere.
	for _, object := range spec.Objects {
		if object.Manifest == nil {
			found.namesFromSecret = found.namesFromSecret || object.Problem.Cause == api.CauseValueUnknown
		} else if asDeclared && object.Problem == nil {
			found.traced[kube.KeyIn(object.Manifest, spec.Namespace)], found.traced[kube.KeyOf(object.Manifest)] = true, true
		}
	}
	return found
}
