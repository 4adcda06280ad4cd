package deploy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// changeOf makes all the requests for one object.
func (p Probe) changeOf(ctx context.Context, e *entry) *model.Change {
	o := p.examine(ctx, e)
	if o.Unit.Audit {
		o = p.lookPastMisfits(ctx, o, e)
		o.Corrected = slices.Concat(exportCorrection(o, e.record), o.Corrected)
	}
	e.isNew = o.Status == api.StatusCreated
	if o.Key().GroupKind == kube.CRD && o.After != nil && o.Before != nil {
		e.redefines = !fields.Equal(o.Before.Object["spec"], o.After.Object["spec"])
	}
	o.NotSentTo = e.doubt.NotSentTo
	return &o.Change
}

func (p Probe) examine(ctx context.Context, e *entry) *observation {
	o := p.observe(ctx, e)
	if o.Treatment.Reverts != "" && !o.Unit.Drift {
		reverted := seq.Where(additionsTo(o), func(added model.Addition) bool { return o.IsReverted(added.Owner) })
		o.Conflicts = append(o.Conflicts, revertedHotFixes(o, p.withoutDefaults(ctx, o, reverted))...)
	}
	p.lookAround(ctx, o)
	settleEffects(o)
	p.omit(ctx, o)
	infer(o)
	if o.Unit.Drift {
		o.Additions = p.withoutDefaults(ctx, o, additionsTo(o))
	} else {
		if len(o.Unexplained()) > 0 {
			o.AsNew = p.AsNew(ctx, &o.Change)
		}
		o.Wiped = p.withoutDisplaced(ctx, o, o.Wiped)
	}
	return o
}

// infer adds what follows from the answers, with no further request.
func infer(o *observation) {
	o.ShowsRemovals = o.Treatment.ServerSide || o.patched != nil
	if o.After == nil || o.Before == nil {
		return
	}
	if o.Status == api.StatusConfigured && o.changesNothing() {
		o.Status = api.StatusUnchanged
	}
	if o.Unit.Drift {
		o.RemovedByPatch = removedByPatch(o)
		return
	}
	o.Pruned, o.Rivals = pruned(o), rivalsOf(o)
	o.Wiped, o.MayBeOwn = wiped(o)
}

// Answers are a server's for one object, written out.
type Answers struct {
	// After is nil for a refusal.
	Before, After, AsNew *unstructured.Unstructured
	Claims               []Claim
	// Autoscaler describes what scales the object.
	Autoscaler        string
	ReachesZero       bool
	UnreadAutoscalers []string
}

// Replay makes the change of a unit's one object from answers in hand, so that a rule can be tested with no server.
func Replay(server *apiserver.Server, tool deployer.Deployer, u *model.Unit, answers Answers) *model.Change {
	b := address(server, u)
	ref := b.checked[0].ref
	b.tool, b.autoscalers.unread = tool, answers.UnreadAutoscalers
	b.autoscalers.byWorkload = map[workload]autoscaler{
		{ref.Kind, ref.Namespace, ref.Name}: {answers.Autoscaler, answers.ReachesZero},
	}
	o := newObservation(b, b.checked[0], answers.Before)
	o.Status, o.After, o.AsNew = api.StatusConfigured, answers.After, answers.AsNew
	o.Conflicts = readConflicts(o, answers.Claims)
	for index := range o.Conflicts {
		setValues(o, &o.Conflicts[index], o.Before)
	}
	settleEffects(o)
	infer(o)
	if u.Drift {
		o.Additions = additionsTo(o)
	}
	return &o.Change
}
