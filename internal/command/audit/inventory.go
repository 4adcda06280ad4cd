// Package audit makes units of the manifests that a cluster has on record, and sums up how far each namespace is from
// server-side apply.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// everything stands for any name or namespace.
const everything = "*"

// Inventory is what a cluster, or one namespace of it, has on record.
type Inventory struct {
	state.Census
	Units    []Unit
	Releases []state.Release
	Notes    []message.Reason

	connection *cluster.Connection
	// settings are what all the units share.
	settings model.Spec
}

// Unit is the first server-side apply of one record. Its Target is the namespace with which it moves.
type Unit struct {
	model.Spec
	// Named is nil for what kubectl applied, which has no name but its namespace's.
	Named *api.Unit
}

// Take reads the records of the namespace, or with none of the whole cluster. The settings' FieldManager is kubectl's.
func Take(
	ctx context.Context, connection *cluster.Connection, namespace string, settings model.Spec,
) (*Inventory, error) {
	i := &Inventory{
		Census:     state.Census{Namespace: namespace, Tallies: map[string]state.Tally{}},
		connection: connection,
		settings:   settings,
	}
	sightings, err := i.sweep(ctx)
	if err != nil {
		return nil, err
	}
	sightings = i.addReleases(ctx, sightings)
	i.addApplied(ctx, sightings)
	if saved := connection.Saved(); saved != nil {
		i.adopt(saved.Census)
	}
	if _, hasTally := i.Tallies[namespace]; namespace != "" && !hasTally {
		if connection.Saved() != nil && len(i.Unchecked) == 0 {
			return nil, fmt.Errorf("%s has nothing of the namespace %q; check its name, or leave out -n",
				connection.StateFile, namespace)
		}
		i.Tallies[namespace] = state.Tally{}
	}
	slices.SortFunc(i.Units, func(a, b Unit) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(i.Unchecked, func(a, b api.ObjectResult) int { return cmp.Compare(a.Title(), b.Title()) })
	return i, nil
}

func (i *Inventory) sweep(ctx context.Context) (sightings []sighting, err error) {
	saved := cmp.Or(i.connection.Saved(), &state.State{}).Census
	if saved != nil && saved.Namespace != "" && saved.Namespace != i.Namespace {
		return nil, fmt.Errorf("the snapshot has only the namespace %q; "+
			"audit that one, or take another with `ssa-preflight snapshot --for audit`", saved.Namespace)
	}
	if i.Namespace != "" {
		own := kube.NamespaceKey(i.Namespace)
		// A role for one namespace often may not read the Namespace itself, so the error is ignored.
		if live, _ := i.connection.Find(ctx, own); live != nil {
			sightings = append(sightings, i.sight(live))
		} else if i.connection.Lacks(ctx, own) {
			return nil, fmt.Errorf("there is no namespace %q; check its name and the context, or pass -A for all",
				i.Namespace)
		}
	}
	unlisted := i.connection.Sweep(ctx, i.Namespace, func(live *unstructured.Unstructured) {
		sightings = append(sightings, i.sight(live))
	})
	for collection, problem := range unlisted {
		if collection.Namespaced {
			collection.Namespace = cmp.Or(collection.Namespace, everything)
		}
		i.leaveUnchecked(collection.Kind, collection.Namespace, everything, problem)
	}
	if i.connection.Live != nil {
		for _, group := range i.connection.Live.Catalog.Unavailable {
			i.leaveOut(message.GroupUnavailable.With(message.Evidence{}), "API", "", group)
		}
	}
	slices.SortFunc(sightings, func(a, b sighting) int { return kube.CompareKeys(a.key, b.key) })
	return sightings, nil
}

func (i *Inventory) leaveUnchecked(kind, namespace, name string, problem *message.Problem) {
	unread := api.ObjectResult{Kind: kind, Namespace: namespace, Name: name}
	wording.Settle(&unread, problem)
	i.Unchecked = append(i.Unchecked, unread)
}

func (i *Inventory) leaveOut(gap message.Omission, kind, namespace, name string) {
	gap.Kind, gap.Namespace, gap.Name = kind, namespace, name
	i.LeftOut = append(i.LeftOut, wording.Omission(gap))
}

func (i *Inventory) covers(namespace string) bool {
	return i.Namespace == "" || i.Namespace == namespace
}

// adopt takes the counts that a snapshot has saved, since it holds only the objects that have a record.
func (i *Inventory) adopt(saved *state.Census) {
	if saved == nil {
		gap := message.StateNotForAudit.With(message.Evidence{})
		gap.File = i.connection.StateFile
		i.LeftOut = append(i.LeftOut, wording.Omission(gap))
		return
	}
	// No report or command may take a snapshot's stand-in for the real value.
	i.settings.Guard.LearnSecrets(redact.StandIn)
	i.Tallies = maps.Clone(saved.Tallies)
	if i.Tallies == nil {
		i.Tallies = map[string]state.Tally{}
	}
	maps.DeleteFunc(i.Tallies, func(namespace string, _ state.Tally) bool { return !i.covers(namespace) })
	i.Unchecked = seq.Where(saved.Unchecked, func(unread api.ObjectResult) bool {
		return unread.Namespace == everything || i.covers(unread.Namespace)
	})
	i.LeftOut = seq.Unique(slices.Concat(saved.LeftOut, i.LeftOut), api.Omission.Title)
}

func (i *Inventory) count(namespace string, change func(*state.Tally)) {
	tally, isKnown := i.Tallies[namespace]
	if !isKnown {
		tally = state.Tally{ClientSide: map[string]int{}, NoRecord: map[string]int{}}
	}
	change(&tally)
	i.Tallies[namespace] = tally
}

func (i *Inventory) countRecorded(namespace, deployerName string, hasMoved bool, objects int) {
	i.count(namespace, func(tally *state.Tally) {
		if hasMoved {
			tally.ServerSide += objects
		} else if objects > 0 {
			tally.ClientSide[deployerName] += objects
		}
	})
}

// addApplied makes units of the last-applied annotations, and counts the objects that have none.
func (i *Inventory) addApplied(ctx context.Context, sightings []sighting) {
	var recorded []sighting
	for _, seen := range sightings {
		manager := ""
		if seen.tool != nil {
			manager = i.managerOf(seen)
		}
		switch hasMoved := seen.hasMoved(manager); {
		// The server keeps the annotation current only for the manager kubectl.
		case seen.manifest != nil && (!hasMoved || manager == "kubectl"):
			recorded = append(recorded, seen)
			i.countRecorded(seen.home(), seen.tool.Describe().Name, hasMoved, 1)
		case seen.isByproduct || seen.key.GroupKind == kube.Namespace:
		case len(seen.appliers) > 0:
			i.count(seen.home(), func(tally *state.Tally) {
				tally.ServerSide++
				tally.MovedWithNoRecord++
			})
		default:
			i.count(seen.home(), func(tally *state.Tally) { tally.NoRecord[seen.key.Kind]++ })
		}
	}
	type deploy struct {
		home        string
		declaration kube.Key
	}
	deployOf := func(seen sighting) deploy { return deploy{seen.home(), seen.declaration} }
	for _, together := range seq.Group(recorded, deployOf) {
		first := together[0]
		manifests := seq.Map(together, func(seen sighting) *unstructured.Unstructured { return seen.manifest })
		u := i.newUnit(first.tool.Describe().Name, first.home(), manifests, api.Source{Renderer: api.RendererStdin})
		if first.declaration.Kind == "" {
			u.Name, u.FieldManager = path.Join(u.Deployer, u.Target), i.settings.FieldManager
		} else {
			i.declare(ctx, &u, first.declaration)
		}
		i.Units = append(i.Units, u)
	}
}

func (i *Inventory) managerOf(seen sighting) string {
	if seen.declaration.Kind == "" && i.settings.FieldManager != "" {
		return i.settings.FieldManager
	}
	return seen.tool.Describe().Manager
}

func (i *Inventory) newUnit(deployerName, home string, manifests []*unstructured.Unstructured, from api.Source) Unit {
	u := Unit{Spec: i.settings}
	u.Deployer = deployerName
	u.FieldManager = ""
	u.Target, u.Namespace = home, home
	u.Apply.ServerSide = api.ApplyServerSide
	u.Objects = seq.Map(manifests, func(manifest *unstructured.Unstructured) model.Object {
		return model.Object{Manifest: manifest, Source: from}
	})
	return u
}

// declare names a unit after its deployer's own object, and gives it that object's settings.
func (i *Inventory) declare(ctx context.Context, u *Unit, key kube.Key) {
	all := i.connection.Look(ctx, key.WithVersion(""), "", "", "").Objects
	found := seq.Where(all, func(each *unstructured.Unstructured) bool {
		return each.GetName() == key.Name && cmp.Or(key.Namespace, each.GetNamespace()) == each.GetNamespace()
	})
	u.Name = path.Join(key.Kind, key.Namespace, key.Name)
	if u.Target != "" { // one declaration may deploy to several namespaces
		u.Name += " in " + u.Target
	}
	u.Named = &api.Unit{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
	if len(found) == 1 {
		u.Resource, u.Named.Namespace = known.ApplySettings(found[0]), found[0].GetNamespace()
	} else {
		u.Note(message.ApplicationUnread, message.Evidence{})
	}
}
