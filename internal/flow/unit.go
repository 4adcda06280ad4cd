package flow

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze/diff"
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

// checkCluster takes the units of one cluster from their specs to their findings and their advice.
func (r *Run) checkCluster(ctx context.Context, s *site) error {
	tasks := s.open
	connection, err := r.Clusters.Connect(ctx, s.address)
	if err == nil {
		defer connection.Close()
		if r.DeploysBaseTo(s.address) {
			err = r.deployBase(ctx, connection, s)
		}
	}
	if err != nil || len(tasks) == 0 {
		first := append(tasks, &task{})[0]
		return discover.About(first.Spec.Name, first.Named, err)
	}
	seq.Parallel(tasks, len(tasks), func(_ int, t *task) { t.err = r.makeUnit(ctx, connection, t) })
	if err := firstError(tasks); err != nil {
		return err
	}

	units := seq.Map(tasks, func(t *task) *model.Unit { return t.sent })
	connection.ChooseMode(ctx, units)
	isCheck := r.Command() == api.CommandCheck
	if isCheck && connection.IsEmpty() {
		connection.DefineMissingKinds(units, nil, known.SchemaOf)
	}
	engine := deploy.New(connection, r.Progress)
	jobs := seq.Map(tasks, func(t *task) deploy.Job { return deploy.Job{Unit: t.sent, Whole: t.Made} })
	changed := examine(ctx, engine, jobs, depth{
		advises: true, rehearses: !r.OnlyEdits, observe: r.Observe,
		// In a sandbox that has nothing, every object is new, which says nothing about the change.
		compares: isCheck && (!connection.IsEmpty() || connection.HasBase()),
	})
	for index, t := range tasks {
		t.err = changed[index].err
	}
	if err := firstError(tasks); err != nil {
		return err
	}
	markOlder(ctx, engine, changed)
	r.findOwnApprovals(ctx, engine, tasks, changed)

	seq.Parallel(tasks, len(tasks), func(index int, t *task) {
		found := changed[index]
		found.Run = relocated(ctx, t.sent, found.Run)
		t.subjects = found.subjects
		t.pruned, t.needs = found.pruned, needsOf(ctx, t.sent, found, t.positions)
		t.found = new(t.described(connection, withUnsent(t.Made, t.positions, found.Run)))
	})
	return nil
}

func (r *Run) makeUnit(ctx context.Context, connection *cluster.Connection, t *task) (err error) {
	t.Spec.Context = r.Clusters.ContextOf(connection, t.Spec.Cluster)
	t.Made, err = discover.MakeUnit(ctx, t.Spec, connection, func(draft *model.Unit) deployer.Survey {
		sent, _ := r.toSend(draft)
		return deploy.Survey(ctx, connection, sent)
	})
	if err == nil {
		t.sent, t.positions = r.toSend(t.Made)
	}
	return err
}

// toSend is the part of a unit that is sent: all of it, or with --changed-only what differs from the base,
// or has a CRD that does. The positions are those of its objects in the whole.
func (r *Run) toSend(whole *model.Unit) (sent *model.Unit, positions []int) {
	mayCompare := r.ChangedOnly && r.SameConfig && whole.Base != nil
	skips := mayCompare && reflect.DeepEqual(whole.Resource, whole.Base.Resource)
	redefined := map[schema.GroupKind]bool{}
	for index, object := range whole.Objects {
		if object.Manifest != nil && !whole.Untouched[index] {
			for _, resource := range kube.Defined(object.Manifest) {
				redefined[resource.GroupKind()] = true
			}
		}
	}
	for crd, changes := range whole.Redefined {
		for _, resource := range kube.Defined(crd) {
			redefined[resource.GroupKind()] = redefined[resource.GroupKind()] || changes
		}
	}
	sent, positions = whole.Narrow(func(index int) bool {
		manifest := whole.Objects[index].Manifest
		return !skips || !whole.Untouched[index] || (manifest != nil && redefined[kube.KeyOf(manifest).GroupKind])
	})
	// Which failures are old, or accepted, is known only at the end, and so is where to halt.
	accepts := slices.ContainsFunc(whole.Rules, func(rule api.Rule) bool { return rule.Action == api.ActionAccept })
	sent.HaltOnError = whole.HaltOnError && whole.Base == nil && !accepts
	return sent, positions
}

// withUnsent puts the objects that were sent among the whole unit's, of which the rest are the same as the base's.
func withUnsent(whole *model.Unit, positions []int, sent finding.Run) finding.Run {
	all := make([]finding.Object, len(whole.Objects))
	for index, position := range positions {
		all[position] = sent.Objects[index]
	}
	for position, object := range whole.Objects {
		if _, wasSent := slices.BinarySearch(positions, position); !wasSent {
			all[position] = sameAsBase(whole.Name, object)
		}
	}
	sent.Objects = append(all, sent.Objects[len(positions):]...) // the refusals of the unit as a whole
	return sent
}

// described adds what the unit was checked against.
func (t *task) described(connection *cluster.Connection, found finding.Run) finding.Run {
	target := found.Targets[0]
	target.Context, target.Charts = t.sent.Context, diff.Charts(t.Made, found.Objects)
	onCluster, notes := connection.Describe(target.Target)
	notes = slices.Concat(target.Notes, message.Given(baseFailure(t.Made)), notes)
	found.Targets = []finding.Target{{Target: onCluster, Notes: notes}}
	return found
}

// baseFailure notes where a unit's base fails to render, unless the change has the very same fault.
// It names only the files: the renderer's own words are no longer this change's to act on.
func baseFailure(u *model.Unit) message.Reason {
	base := cmp.Or(u.Base, &model.Unit{}).Objects
	broken := seq.Where(base, func(o model.Object) bool {
		return o.Problem != nil && (o.Problem.Cause == api.CauseParse || o.Problem.Cause == api.CauseRender)
	})
	var files []string
	for index, shared := range model.Untouched(broken, u.Objects) {
		if !shared {
			files = append(files, broken[index].Source.File)
		}
	}
	switch {
	case len(files) == 0:
		return message.Reason{}
	case len(broken) == len(base):
		return message.BaseFails.With(message.Evidence{Names: seq.Set(files)})
	}
	return message.BasePartFails.With(message.Evidence{Names: seq.Set(files)})
}
