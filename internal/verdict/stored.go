package verdict

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// stored is a finished report as the gate reads it: codes and places, with no sentence.
// `report` joins such reports and judges them anew, and each format asks for their first word.
type stored struct {
	finding.Run
	Judgement
	// marks point to where the report says that a finding is accepted, and that it fails. Either may be nil.
	marks map[*finding.Finding]mark
}

type mark struct {
	acceptedBy *int
	fails      *bool
}

func read(result *api.Result) *stored {
	s := &stored{Run: finding.Join(result.Command), marks: map[*finding.Finding]mark{}}
	s.AcceptedBy, s.HoldingUp = map[*finding.Finding]int{}, sets.New[int]()
	s.Targets = seq.Map(result.Targets, func(target api.Target) finding.Target {
		return finding.Target{Target: target}
	})
	for index := range result.Objects {
		s.Objects = append(s.Objects, s.readObject(&result.Objects[index]))
		if result.Objects[index].HoldsUp {
			s.HoldingUp.Insert(index)
		}
	}
	for _, each := range result.Deletions {
		s.Deletions = append(s.Deletions, finding.Deletion{
			Place: finding.Place{
				Target: each.Target, Kind: each.Kind, Namespace: each.Namespace, Name: each.Name, File: each.File,
			},
			Fate: each.Fate, ExcludedBy: each.Rule, IsOlder: each.Existing, Hazards: s.readHazards(each.Hazards),
		})
	}
	for index, each := range result.LeftOut {
		found := finding.OfOmission(message.Omission{
			Target: each.Target, Cause: each.Cause, File: each.File,
			Kind: each.Kind, Namespace: each.Namespace, Name: each.Name,
			Changed: each.Changed, Untouched: each.Untouched, OnRequest: each.OnRequest,
		})
		omission := &result.LeftOut[index]
		s.LeftOut = append(s.LeftOut, s.add(found, false, &omission.AcceptedBy, &omission.Fails))
	}
	return s
}

func (s *stored) add(found *finding.Finding, isOlder bool, acceptedBy *int, fails *bool) *finding.Finding {
	s.marks[found], s.AcceptedBy[found] = mark{acceptedBy, fails}, *acceptedBy
	if isOlder {
		s.Older.Insert(found)
	}
	return found
}

func (s *stored) readObject(o *api.ObjectResult) finding.Object {
	var findings []*finding.Finding
	if o.Cause != "" || o.Status == api.StatusRejected || o.Status == api.StatusUnchecked {
		problem := &finding.Finding{Sort: finding.SortProblem, Code: string(o.Cause)}
		findings = append(findings, s.add(problem, o.Existing, &o.AcceptedBy, nil))
	}
	for index, each := range o.NotSentTo {
		check := &finding.Finding{Sort: finding.SortAdmission, Code: string(each.Cause), Name: each.Name}
		findings = append(findings, s.add(check, false, &o.NotSentTo[index].AcceptedBy, nil))
	}
	for index, each := range o.Conflicts {
		conflict := &finding.Finding{
			Sort: finding.SortConflict, Code: string(each.Effect),
			Field: redact.Reported(each.Field), Owner: ownerNamed(each.Manager),
		}
		s.Advice[conflict] = finding.Advice{ApprovedUntil: each.ApprovedUntil}
		findings = append(findings, s.add(conflict, each.Existing, &o.Conflicts[index].AcceptedBy, nil))
	}
	for _, each := range o.Changes {
		findings = append(findings, &finding.Finding{Sort: finding.SortDrift, Code: string(each.Type)})
	}
	return finding.Object{
		Place:  finding.Place{Target: o.Target, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, File: o.File},
		Status: o.Status, Cause: o.Cause, InCluster: o.InCluster, Untouched: o.Untouched,
		Findings: append(findings, s.readHazards(o.Hazards)...),
	}
}

func (s *stored) readHazards(hazards []api.Hazard) (findings []*finding.Finding) {
	for index, each := range hazards {
		hazard := &finding.Finding{
			Sort: finding.SortHazard, Code: string(each.Code),
			Field: redact.Reported(each.Field), Owner: ownerNamed(each.Manager),
		}
		findings = append(findings, s.add(hazard, each.Existing, &hazards[index].AcceptedBy, &hazards[index].Fails))
	}
	return findings
}

func ownerNamed(manager string) finding.Owner {
	return finding.Owner{Owner: managedfields.Owner{Manager: manager}}
}

// Rejudge gives a stored report this gate's verdict and marks. What its own rules have accepted stays accepted.
// It returns the rules to suggest, which its caller has to word.
func (g Gate) Rejudge(result *api.Result, now time.Time) []message.Reason {
	s := read(result)
	j := g.judge(s.Run, s.AcceptedBy, now)
	s.write(j, result)
	return j.SuggestedRules
}

func (s *stored) write(j Judgement, result *api.Result) {
	result.Verdict, result.ValidatedOnly = j.Verdict, j.ValidatedOnly
	for found, each := range s.marks {
		if *each.acceptedBy = j.AcceptedBy[found]; each.fails != nil {
			*each.fails = j.Failing.Has(found)
		}
	}
	for index := range result.Objects {
		result.Objects[index].Fails, result.Objects[index].HoldsUp = j.FailingObjects.Has(index), j.HoldingUp.Has(index)
	}
	for index := range result.Deletions {
		result.Deletions[index].Fails = j.FailingDeletions.Has(index)
	}
}

// Join gives the verdict of a report that is made of several runs, each of which has been judged.
func Join(joined *api.Result, runs []*api.Result) {
	s := read(joined)
	isFailure := func(run *api.Result) bool { return run.Verdict == api.VerdictFail }
	isNoPass := func(run *api.Result) bool { return run.Verdict != api.VerdictPass }
	switch {
	case lacksReport(s.Run) || len(joined.Targets) == 0:
		joined.Verdict = api.VerdictIncomplete
	case slices.ContainsFunc(runs, isFailure):
		joined.Verdict = api.VerdictFail
	case slices.ContainsFunc(runs, isNoPass):
		joined.Verdict = api.VerdictIncomplete
	default:
		joined.Verdict = api.VerdictPass
	}
	joined.ValidatedOnly = createsOnly(s.Run, s.Judgement)
}

// OfOwners is the verdict of `owners`, which has no findings but its fights.
// A run that was cut short may have missed some fights.
func OfOwners(isComplete bool, fights []api.Fight) api.Verdict {
	switch {
	case len(fights) > 0:
		return api.VerdictFail
	case !isComplete:
		return api.VerdictIncomplete
	}
	return api.VerdictPass
}

// Accepted lists what the accept rules have let through in a report.
func Accepted(result *api.Result) []Acceptance {
	s := read(result)
	return s.Accepted(s.Run)
}

// FailedBefore reports whether a deploy of the base fails too, on an object that the change leaves alone.
func FailedBefore(result *api.Result) bool {
	s := read(result)
	return slices.ContainsFunc(s.Objects, func(object finding.Object) bool { return failedBefore(s.Run, object) })
}

// entries are those of the report as it was judged.
func (s *stored) entries() []entry { return entriesOf(s.Run, s.HoldingUp) }

// OrderOf compares units by their places among the named ones, so that the order is the same however a run was split.
// The units that go come last, by name.
func OrderOf(units []string) func(a, b string) int {
	position := map[string]int{}
	for index, name := range units {
		position[name] = index - len(units)
	}
	return func(a, b string) int { return cmp.Or(position[a]-position[b], cmp.Compare(a, b)) }
}
