package prune

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// decide reads the candidates for pruning, and gives those that exist their deployer's verdict.
func (r *run) decide(ctx context.Context, d *departure) {
	answers := make([]outline.Answer, len(d.Candidates))
	seq.Parallel(d.Candidates, readsAtOnce, func(index int, candidate deployer.PruneCandidate) {
		answers[index] = r.Cluster(d.spec.Cluster).Outline(ctx, candidate.Key())
	})
	var absent []string
	for index, candidate := range d.Candidates {
		answer := answers[index]
		if answer.IsAbsent() {
			if candidate.Before.Manifest != nil && d.tool.Records(candidate.Before) && d.Ending == deployer.Continues {
				absent = append(absent, candidate.Key().String())
			}
			continue
		}
		each := &deletion{place: place{d.spec.Cluster, candidate.Key()}, from: d, live: answer.One()}
		candidate.Seen = each.live.Object != nil
		if !candidate.Seen {
			each.live = known.Outline(cmp.Or(candidate.Before.Manifest, candidate.Stated))
			each.live.Object.SetNamespace(candidate.Namespace)
			if d.keepsList() {
				each.doubt(message.CandidateUnread, answer)
			}
		}
		candidate.Live = each.live.Object
		each.candidate, d.deletions = candidate, append(d.deletions, each)
	}
	if len(absent) > 0 {
		d.target.Notes = append(d.target.Notes, message.AlreadyGone.With(message.Evidence{Names: absent}))
	}
	d.Candidates = seq.Map(d.deletions, func(each *deletion) deployer.PruneCandidate { return each.candidate })
	for _, each := range d.deletions {
		r.judge(ctx, each)
	}
}

func (r *run) judge(ctx context.Context, each *deletion) {
	d, departure := each.from, each.from.Departure
	// Where nothing names the unit, the object's own marks lead to its switches.
	if tracker := d.tool.Tracker(each.candidate.Live); d.ID.Name == "" && tracker.Name != "" {
		departure.ID, departure.Resource = tracker, r.listingOf(ctx, each.cluster, tracker, each.cluster).Resource
		departure.Current, departure.Next = departure.Resource, departure.Resource
		departure.Remaining = max(departure.Remaining, 1)
	}
	each.Verdict = d.tool.Prune(&departure, each.candidate)
	if d.member != nil {
		each.Verdict = asDeployed(each, d.member.Pruned)
	}
	if d.Replaced.Code != "" && each.Fate == api.FateDeleted {
		each.Reason = d.Replaced
	}
	each.existing = wouldInBase(each, departure)
	if cause := d.cause; cause != nil && cause.Fate != api.FateDeleted && each.Fate == api.FateDeleted {
		each.Fate, each.Might = api.FateOrphaned, true
	}
	each.hidden = d.cause != nil && (d.cause.hidden || d.cause.Fate != api.FateDeleted || d.cause.nextUnit != nil)
	holders := r.holdersBeside(d.spec, each.Key)
	recreates := func(other holding) bool { return other.member == d.member && d.Ending != deployer.Continues }
	isAnotherUnit := func(other holding) bool {
		return other.member != d.member && (other.id != d.ID || d.ID.Name == "")
	}
	each.comesBack = slices.ContainsFunc(holders, recreates)
	each.nextUnit = seq.First(holders, isAnotherUnit).member
	if each.nextUnit != nil && !each.comesBack {
		r.move(each)
	}
}

// asDeployed lets the deletes that the deployer really sent overrule its Pruner, which then only gives the reason.
// The Pruner decides alone where no deploy has run: for a unit that goes, or whose inventory is not known.
func asDeployed(each *deletion, pruned map[kube.Key]model.Pruning) deployer.Verdict {
	evidence := each.candidate.Evidence(each.from.tool.Describe().Title)
	switch pruning, isDecided := pruned[each.Key]; {
	case pruning.RefusedBy != "": // the deployer may try again once the policy is lifted
		reason := message.DeleteRefused.With(evidence)
		return deployer.Verdict{Fate: api.FateOrphaned, Might: true, Reason: reason, Remedy: each.Remedy}
	case pruning.IsRefused:
		return deployer.Kept(message.DeleteRefused.With(evidence))
	case !isDecided || pruning.IsDeleted == (each.Fate == api.FateDeleted):
		return each.Verdict
	case pruning.IsDeleted:
		return deployer.Verdict{Fate: api.FateDeleted, Reason: message.Prunes.With(evidence)}
	}
	return deployer.LeftBehind(message.NotInInventory.With(evidence), each.candidate)
}

// wouldInBase reports whether a deploy of the base would give the object the same fate.
func wouldInBase(each *deletion, departure deployer.Departure) bool {
	d := each.from
	switch {
	case d.cause != nil:
		return d.cause.existing
	case d.member == nil || each.candidate.Before.Manifest != nil || d.member.setsGoing() || d.member.TakesFlagValues:
		return false
	case !d.member.knowsBase() || d.member.unknownBefore.kinds.Has(each.GroupKind):
		// The base may have the object under a name that could not be worked out.
		return false
	}
	departure.Unit = d.member.Base
	if d.ID.Name != "" {
		departure.Next = cmp.Or(d.member.Base.Declaration(), departure.Current)
	}
	departure.Remaining = len(d.had)
	inBase := d.tool.Prune(&departure, each.candidate)
	return inBase.Fate == each.Fate && inBase.Might == each.Might
}

// setsGoing reports whether the change deploys what the base may hold back:
// it resumes the unit, or gives its chart a new version.
func (m *member) setsGoing() bool {
	bothHaveCharts := m.IsDeclared() && m.Chart != nil && m.Base != nil && m.Base.Chart != nil
	isNewChart := bothHaveCharts && m.Chart.Version != m.Base.Chart.Version
	return isNewChart || (m.Origin != nil && m.Origin.Resumes)
}

// move weighs the two deploys of an object that another unit has after the change.
func (r *run) move(each *deletion) {
	d, nextUnit := each.from, each.nextUnit
	evidence := message.Evidence{Deployer: d.tool.Describe().Title, Name: nextUnit.title()}
	// Only a unit of the same tool replaces the marks by which the old one knows its own.
	isRace := each.Yields && nextUnit.tool.Describe().Name == d.tool.Describe().Name && nextUnit.deploys()
	nextUnitGoesFirst := isRace && r.leadsTo(d.spec, d.standingDependencies(), nextUnit.id)
	switch {
	case each.Fate != api.FateDeleted || nextUnitGoesFirst:
		each.Verdict = deployer.Verdict{Fate: api.FateMoved, Reason: message.Moves.With(evidence)}
	case isRace && (d.member == nil || !r.leadsTo(d.spec, nextUnit.dependencies(), d.ID)):
		each.Fate, each.Might, each.Reason = api.FateMoved, true, message.Moves.With(evidence)
		each.warnOfUnit(nextUnit.id, message.MoveRaces.With(evidence))
	default:
		evidence.Unseen = each.Yields && nextUnit.tool.Describe().Name == d.tool.Describe().Name
		each.warnOfUnit(nextUnit.id, message.MoveDeletes.With(evidence))
	}
}

// standingDependencies leaves out those that come with the change, since the unit may get the commit first.
func (d *departure) standingDependencies() []kube.Key {
	if d.member == nil {
		return nil
	}
	before := d.DependsOn
	if base := d.member.Base; d.Resource == nil && base != nil && base.Origin != nil {
		before = base.Origin.DependsOn
	}
	return seq.Where(d.member.dependencies(), func(id kube.Key) bool { return slices.Contains(before, id) })
}

// settleFates adds what depends on other units' lists, and on other deletions.
func (r *run) settleFates(ctx context.Context, deletions []*deletion) {
	r.leaving = map[place]*deletion{}
	for _, each := range deletions {
		earlier := r.leaving[each.place]
		if earlier == nil || each.Fate == api.FateDeleted || (each.Might && earlier.Fate != api.FateDeleted) {
			r.leaving[each.place] = each
		}
	}
	for _, each := range deletions {
		if each.nextUnit == nil {
			r.findAdopter(ctx, each)
		}
		definition := kube.Key{GroupKind: kube.CRD, Name: each.candidate.FullName()}
		for _, container := range []kube.Key{kube.NamespaceKey(each.Namespace), definition} {
			around := r.leaving[place{each.cluster, container}]
			if around != nil && around.Fate == api.FateDeleted && each.Fate != api.FateDeleted {
				reason := message.GoesWith.With(message.Evidence{Name: container.String()})
				each.Verdict = deployer.Verdict{Fate: api.FateDeleted, Reason: reason}
				each.wasSpared = true
				each.existing = around.existing
			}
		}
	}
}

// findAdopter goes by the object's marks, which may name a unit that the run does not have.
func (r *run) findAdopter(ctx context.Context, each *deletion) {
	d := each.from
	own := d.tool.Tracker(each.candidate.Live)
	// A controller's release may have been installed by hand, and bear only Helm's marks.
	release := kube.Key{GroupKind: outline.Release, Namespace: d.spec.Namespace, Name: d.spec.Release.Name}
	others := seq.Where(known.Trackers(each.candidate.Live), func(id kube.Key) bool {
		if id == release && slices.Contains(d.tool.Describe().Keeps, outline.Release) {
			return false
		}
		if deployer.IsSameUnit(id, d.ID) || isSameRelease(id, d.ID, each.candidate.Live) {
			return false
		}
		return d.ID.Name != "" || own.Name == "" || !isSameRelease(id, own, each.candidate.Live)
	})
	adopter := seq.First(others, func(id kube.Key) bool { return r.stillHas(ctx, d.spec, d.ID, id, each.Key) })
	evidence := message.Evidence{Deployer: d.tool.Describe().Title, Name: adopter.String()}
	switch {
	case adopter.Name == "" && each.Fate == api.FateMoved: // that unit has let go of it too
		each.Verdict = deployer.LeftBehind(message.Unmarked.With(evidence), each.candidate)
	case adopter.Name == "":
	case each.Fate == api.FateDeleted:
		each.to = adopter.String()
		each.warnOfUnit(adopter, message.DeletesAdopted.With(evidence))
	default:
		each.to = adopter.String()
		each.Verdict = deployer.Verdict{Fate: api.FateMoved, Reason: message.Adopted.With(evidence)}
	}
}

// isSameRelease reports whether a tracker is another name for a unit:
// the controller's name for a release that is known only by its Helm name.
func isSameRelease(tracker, id kube.Key, live *unstructured.Unstructured) bool {
	byHelm := known.Keeper(outline.Release).Tracker(live)
	keepsReleases := slices.Contains(known.Keeper(tracker.GroupKind).Describe().Keeps, outline.Release)
	isControllers := keepsReleases && tracker.GroupKind != outline.Release
	return tracker == id || (isControllers && id.GroupKind == outline.Release && id.Name == byHelm.Name)
}
