package flow

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// site is the units of one cluster.
type site struct {
	address cluster.Address
	// open are those to deploy, and settled those that need no request.
	open, settled []*task
	removed       []model.Spec
}

// sites leaves out a cluster on which there is nothing to deploy, unless a base must stand in for it.
func (r *Run) sites(tasks []*task) (sites []*site) {
	at := func(alias string) *site {
		address := r.Clusters.AddressOf(alias)
		found := seq.First(sites, func(each *site) bool { return each.address == address })
		if found == nil {
			found = &site{address: address}
			sites = append(sites, found)
		}
		return found
	}
	open, settled := seq.Split(tasks, func(t *task) bool { return t.found == nil })
	for _, t := range open {
		s := at(t.Spec.Cluster)
		s.open = append(s.open, t)
	}
	for _, t := range settled {
		s := at(t.Spec.Cluster)
		s.settled = append(s.settled, t)
	}
	for _, gone := range r.Removed {
		s := at(gone.Cluster)
		s.removed = append(s.removed, gone)
	}
	return seq.Where(sites, func(s *site) bool {
		losesAll := slices.ContainsFunc(s.settled, (*task).losesAllObjects)
		return len(s.open) > 0 || (r.DeploysBaseTo(s.address) && (len(s.removed) > 0 || losesAll))
	})
}

// losesAllObjects is true of a followed unit that the change leaves empty. It has nothing to send, and may delete.
func (t *task) losesAllObjects() bool {
	spec := t.Spec
	return spec.IsEdited() && !t.IsOmitted() && spec.Skip() == nil && spec.Before != nil && len(spec.Objects) == 0
}

// deployBase makes a deploy of the base the state of an empty sandbox. It takes only the units that are touched.
func (r *Run) deployBase(ctx context.Context, connection *cluster.Connection, s *site) error {
	r.Clusters.Status("deploying the base")
	emptied, untouched := seq.Split(s.settled, (*task).losesAllObjects)
	connection.Assume(seq.Flat(untouched, (*task).manifests))

	specs := slices.Concat(seq.Pick(slices.Concat(s.open, emptied), (*task).specInBase), s.removed)
	units := make([]*model.Unit, len(specs))
	seq.Parallel(specs, len(specs), func(index int, spec model.Spec) {
		// The unit that the change has in its place says that its base cannot be made.
		if u, err := discover.MakeUnit(ctx, spec, connection, noSurvey); err == nil {
			units[index] = u
		}
	})
	units = seq.Where(units, func(u *model.Unit) bool { return u != nil })

	connection.Trust(seq.Flat(units, func(u *model.Unit) []*unstructured.Unstructured {
		return model.Manifests(u.Objects)
	}))
	connection.DefineMissingKinds(units, seq.Flat(s.open, (*task).manifests), known.SchemaOf)
	objects, releases, err := deploy.New(connection, nil).Establish(ctx, units)
	connection.TakeBase(objects, s.newFoundations(), releases)
	return err
}

func noSurvey(*model.Unit) deployer.Survey { return nil }

// specInBase is false for a unit that the change adds.
func (t *task) specInBase() (model.Spec, bool) {
	if t.Spec.Before == nil {
		return model.Spec{}, false
	}
	before := *t.Spec.Before
	if before.Deployer+before.FieldManager == "" {
		before.Deployer, before.FieldManager = t.Spec.Deployer, t.Spec.FieldManager
	}
	return before, needsCluster(before) && (before.Chart != nil || len(before.Objects) > 0)
}

// manifests are the unit's objects as far as they are known with no cluster, each in its namespace.
func (t *task) manifests() []*unstructured.Unstructured {
	objects := t.Spec.Objects
	switch {
	case t.Made != nil:
		objects = t.Made.Objects
	case t.Spec.IsDeclared():
		objects = t.Spec.Origin.Preview
	case t.Unchanged != nil:
		objects = t.Unchanged
	}
	namespace := cmp.Or(t.Rendered().Namespace, "default")
	return model.Manifests(seq.Map(objects, func(object model.Object) model.Object {
		return deployer.Previewed(object, namespace)
	}))
}

// newFoundations are the Namespaces and CRDs that the followed units have in the change, and lack in the base.
func (s *site) newFoundations() []*unstructured.Unstructured {
	// All the units of a root have the same neighbours, so one unit of each speaks for them.
	neighboursOf := func(specs []model.Spec) []*unstructured.Unstructured {
		followed := seq.Where(specs, func(spec model.Spec) bool {
			return spec.Origin != nil && len(spec.Origin.Neighbours) > 0
		})
		samples := seq.Unique(followed, func(spec model.Spec) string { return spec.Origin.Root })
		return seq.Flat(samples, func(spec model.Spec) []*unstructured.Unstructured {
			return model.Manifests(model.FoundationsIn(spec.Origin.Neighbours))
		})
	}
	now := seq.Map(slices.Concat(s.open, s.settled), func(t *task) model.Spec { return t.Spec })
	then := seq.Map(now, func(spec model.Spec) model.Spec { return *cmp.Or(spec.Before, &model.Spec{}) })
	had := sets.New(seq.Map(neighboursOf(slices.Concat(then, s.removed)), kube.KeyOf)...)
	return seq.Where(neighboursOf(now), func(manifest *unstructured.Unstructured) bool {
		return !had.Has(kube.KeyOf(manifest))
	})
}

// withoutFalseNews takes back that an object is new, where the sandbox may lack it only because its base is not known.
// It writes to the run's objects and targets.
func withoutFalseNews(found finding.Run) finding.Run {
	has := func(target finding.Target, codes ...message.Code) bool {
		isAmong := func(note message.Reason) bool { return slices.Contains(codes, note.Code) }
		return target.FromBase && slices.ContainsFunc(target.Notes, isAmong)
	}
	unknown, unsure := sets.New[string](), sets.New[string]()
	for _, target := range found.Targets {
		if has(target, message.BaseNotHeld, message.BaseUnread, message.BaseFails, message.NoBaseForOutput) {
			unknown.Insert(target.Name)
		} else if has(target, message.BasePartFails) {
			unsure.Insert(target.Name)
		}
	}
	for index, target := range found.Targets {
		if target.FromBase && unknown.HasAny(target.Name, target.Root) {
			found.Targets[index].FromBase = false
			unsure.Insert(target.Name)
		}
	}
	for index, object := range found.Objects {
		if unsure.Has(object.Target) && object.Status == api.StatusCreated {
			found.Objects[index].Effects = finding.Effects{}
		}
	}
	return found
}
