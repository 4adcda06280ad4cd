package prune

import (
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// stillHas reports whether the unit that an object's labels and annotations name has the object after the change.
// They alone do not tell, since they stay on an object that the unit has let go.
func (r *run) stillHas(ctx context.Context, spec *model.Spec, own, other, object kube.Key) bool {
	m := r.memberBeside(spec, other)
	if m != nil && (m.Found != nil || (len(m.has) > 0 && m.Chart == nil && m.unknown.unnamed == 0)) {
		_, has := m.has[object]
		return has
	}
	isOther := func(id kube.Key) bool { return deployer.IsSameUnit(id, other) }
	isRemoved := func(gone Removed) bool { return gone.IsDeclared() && isOther(kube.KeyOf(gone.Declaration())) }
	if slices.ContainsFunc(r.Removed, isRemoved) || (m == nil && slices.ContainsFunc(r.ending, isOther)) {
		return false
	}
	if other.Namespace == "" && other.GroupKind == own.GroupKind {
		other.Namespace = own.Namespace
	}
	home := spec.Cluster
	if other.GroupKind == own.GroupKind {
		home = homeOf(spec, own)
	}
	switch inventory := r.listingOf(ctx, home, other, spec.Cluster); {
	case inventory.Known:
		return inventory.keys.Has(object)
	case inventory.Absent: // which counts only where this deploy shows that its deployer keeps its units here
		return own.Name == ""
	}
	return true
}

// warnOfSharing finds the objects that two units deploy, and says which suspected takeovers hold.
func (r *run) warnOfSharing(ctx context.Context, departures []*departure) {
	seq.Parallel(departures, readsAtOnce, func(_ int, d *departure) {
		if d.member == nil || d.member.Drift {
			return
		}
		for index := range d.member.Found.Objects {
			r.judgeSharing(ctx, d.member, index)
		}
	})
}

func (r *run) judgeSharing(ctx context.Context, m *member, index int) {
	object := m.Found.Objects[index]
	if !object.Examined() || object.Cause != "" {
		return
	}
	key := object.Key()
	twins := seq.Where(r.holdersBeside(&m.Spec, key), func(other holding) bool {
		return contend(holding{m, m.has[key]}, other)
	})
	takeovers, wipes := seq.Split(object.Suspected, func(found *finding.Finding) bool {
		return found.IsHazard(api.HazardShared)
	})
	// Where this very run shows the other unit, the finding below says more than its labels do.
	standing, disproved := seq.Split(takeovers, func(found *finding.Finding) bool {
		return len(twins) == 0 && r.stillHas(ctx, &m.Spec, m.id, found.Unit, key)
	})
	r.dismiss(disproved...)
	if len(standing)+len(twins) == 0 { // it has moved, and what the other unit set is meant to go
		r.dismiss(wipes...)
	}
	if len(twins) == 0 || object.Hazard(api.HazardDuplicate) != nil {
		return
	}
	titles := seq.Map(twins, holding.title)
	isNewIn := func(each holding) bool { return each.Found != nil && each.had[key].Manifest == nil }
	r.warn(m, index, !isNewIn(holding{member: m}) && !slices.ContainsFunc(twins, isNewIn), hazard{
		code: api.HazardShared, with: twins[0].id,
		reason:   message.DeployedTwice.With(message.Evidence{Names: titles, Count: len(titles)}),
		remedies: []message.Remedy{{Action: message.KeepInOneUnit}},
	})
}

// contend is false where one of the two does not track the object, and where both only apply the same thing.
func contend(a, b holding) bool {
	isOneUnit := a.member == b.member || (a.id == b.id && a.id.Name != "")
	if isOneUnit || !a.isTracked() || !b.isTracked() || mayBeAlternatives(a.member, b.member) {
		return false
	}
	keepsList := len(a.tool.Describe().Keeps)+len(b.tool.Describe().Keeps) > 0
	if keepsList {
		return true
	}
	placed := a.Manifest.DeepCopy() // only one of them may state the namespace that they share
	placed.SetNamespace(b.Manifest.GetNamespace())
	return !fields.Equal(placed.Object, b.Manifest.Object)
}

// mayBeAlternatives is true of two targets that the cluster has nothing of,
// as when one sandbox stands in for staging and production.
func mayBeAlternatives(a, b *member) bool {
	isUnknown := func(m *member) bool { return !m.IsDeclared() && !m.isDeployed }
	return a.Target != b.Target && isUnknown(a) && isUnknown(b)
}

// isTracked is false of a unit's own declaration, which its parent and it may both apply.
func (h holding) isTracked() bool {
	isRecorded := h.Manifest != nil && h.Problem == nil && h.tool.Records(h.Object)
	return isRecorded && !h.passesOver() && kube.KeyOf(h.Manifest) != h.id
}

// passesOver reports whether the deployer leaves the object alone once it exists.
func (h holding) passesOver() bool {
	object := deployer.Object{Object: h.Object, Unit: h.Unit.Unit, Key: kube.KeyOf(h.Manifest), Live: h.Manifest}
	return deployer.Treat(h.tool, object).LeavesAlone
}
