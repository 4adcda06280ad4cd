package flow

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// checkUnit takes one unit from its spec to its findings and their advice.
func (r *Run) checkUnit(ctx context.Context, t *task) error {
	t.Spec.Context = r.Clusters.ContextOf(t.connection, t.Spec.Cluster)
	whole, err := discover.MakeUnit(ctx, t.Spec, t.connection, func(draft *model.Unit) deployer.Survey {
		sent, _ := r.toSend(draft)
		return t.survey(ctx, sent)
	})
	if err != nil {
		return err
	}
	u, positions := r.toSend(whole)
	engine, err := t.engine(cluster.Request{Unit: u})
	if err != nil {
		return err
	}
	first, err := examine(ctx, engine, u, withAdvice, r.Observe)
	if err != nil {
		return err
	}
	// The base goes before the second pass, which really applies this change's Namespaces and CRDs.
	base := examineBase(ctx, engine, u, first.Objects)
	found, engine := t.secondPass(ctx, engine, u, first)
	found.Older = base.Older(found.Objects)
	found.Run = relocated(ctx, u, found.Run)
	t.ownApprovals = r.ownApprovals(ctx, engine, u, found.Run)
	if !r.OnlyEdits {
		found.Run = t.rehearsed(ctx, u, found)
	}

	t.Made, t.needs = whole, needsOf(ctx, u, found, positions)
	t.found = new(t.described(u, withUnsent(whole, positions, found.Run)))
	return nil
}

// examined is what was found in a unit, with what the advice on each object still needs.
type examined struct {
	finding.Run
	remedies []remedy.Remedies
	// ofUnit are the hazards that compare objects, by the position of their object. Its Findings have them too.
	ofUnit map[int][]*finding.Finding
}

// Whether examine tries and gives advice. A run of the base needs none.
const withAdvice, withoutAdvice = true, false

// examine deploys a unit on the engine's server, and has each change analyzed as it comes.
func examine(
	ctx context.Context, engine *deploy.Engine, u *model.Unit, advises bool, observe func(*model.Change),
) (examined, error) {
	tool := known.Find(u.Deployer)
	objects, remedies := make([]finding.Object, len(u.Objects)), make([]remedy.Remedies, len(u.Objects))
	target, err := engine.Deploy(ctx, u, func(index int, change *model.Change, probe deploy.Probe) bool {
		objects[index] = analyze.Change(change)
		if observe != nil {
			observe(change)
		}
		if advises {
			remedies[index] = remedy.For(ctx, tool, probe, change, objects[index])
		}
		return verdict.Judgement{}.Halts(finding.Run{Advice: remedies[index].Advice}, objects[index])
	})
	if err != nil {
		return examined{}, err
	}

	found := examined{Run: finding.Join(u.Command()), remedies: remedies, ofUnit: analyze.Unit(u, objects)}
	found.Targets, found.LeftOut = []finding.Target{target}, seq.Map(u.Unapplied, finding.OfOmission)
	for index, object := range objects {
		found.Objects = append(found.Objects, object.With(found.ofUnit[index]...))
		maps.Copy(found.Advice, remedies[index].Advice)
	}
	maps.Copy(found.Advice, remedy.WarnOfWideForce(tool, u, found.Run))
	if u.HaltOnError {
		found.Objects = verdict.Halt(found.Run, nil, u.Now)
	}
	return found, nil
}

// examineBase runs the base in the same way, as far as the change's findings make that necessary.
func examineBase(ctx context.Context, engine *deploy.Engine, u *model.Unit, objects []finding.Object) verdict.Base {
	base := verdict.BaseToRun(u, objects)
	if base == nil {
		return verdict.Base{}
	}
	found, err := examine(ctx, engine, base, withoutAdvice, nil)
	if err != nil { // the cluster has failed, which the change's own objects say
		return verdict.Base{}
	}
	return verdict.BaseOf(u, base, found.Objects)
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
			redefined[resource.GroupKind()] = changes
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
	sent.Objects = all
	return sent
}

// described adds what the unit was checked against, and what that leaves open.
func (t *task) described(sent *model.Unit, found finding.Run) finding.Run {
	target := found.Targets[0]
	target.Context = sent.Context
	onCluster, notes := t.connection.Describe(target.Target)
	notes = slices.Concat(target.Notes, message.Given(baseFailure(t.Made)), notes)
	found.Targets = []finding.Target{{Target: onCluster, Notes: notes}}
	if t.connection.Mode != cluster.Live {
		found.LeftOut = slices.Concat(found.LeftOut, seq.Map(t.connection.Unenforced(sent), finding.OfOmission))
	}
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
