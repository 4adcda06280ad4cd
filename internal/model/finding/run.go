package finding

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Run is what was found in one unit, or in all the units of a run.
type Run struct {
	Command   api.Command
	Targets   []Target
	Objects   []Object
	Deletions []Deletion
	LeftOut   []*Finding
	Notes     []message.Reason
	// Remarks are reasons to look twice at a pass.
	Remarks []message.Reason

	// Advice comes from package remedy.
	Advice map[*Finding]Advice
	// Older are the findings that the base has too, from verdict.Older.
	Older sets.Set[*Finding]
	// Lines are where a person would edit a finding's field, if that is not at its own Line.
	Lines map[*Finding]int
}

// Target is a unit, with the cluster that it was checked against.
type Target struct {
	api.Target
	Notes []message.Reason
}

// Join puts the runs one after another.
func Join(command api.Command, runs ...Run) Run {
	joined := Run{
		Command: command,
		Advice:  map[*Finding]Advice{}, Older: sets.New[*Finding](), Lines: map[*Finding]int{},
	}
	for _, run := range runs {
		joined.Targets = append(joined.Targets, run.Targets...)
		joined.Objects = append(joined.Objects, run.Objects...)
		joined.Deletions = append(joined.Deletions, run.Deletions...)
		joined.LeftOut = append(joined.LeftOut, run.LeftOut...)
		joined.Notes = append(joined.Notes, run.Notes...)
		joined.Remarks = append(joined.Remarks, run.Remarks...)
		maps.Copy(joined.Advice, run.Advice)
		maps.Copy(joined.Older, run.Older)
		maps.Copy(joined.Lines, run.Lines)
	}
	return joined
}

// LineOf is the line that a report gives for a finding.
func (r Run) LineOf(found *Finding) int {
	if line, isMoved := r.Lines[found]; isMoved {
		return line
	}
	return found.Line
}

// Cedes are the object's conflicts whose fields should leave the manifest, or be left to their owners by a setting.
func (r Run) Cedes(object Object) []*Finding {
	return seq.Where(object.Findings, func(found *Finding) bool {
		return found.IsOpen() && r.Advice[found].Decision == api.DecisionCede
	})
}

// EditsOf gives the edits that make all of an object's cedes.
func (r Run) EditsOf(object Object) Edits {
	if cedes := r.Cedes(object); len(cedes) > 0 {
		return r.Advice[cedes[0]].Edits
	}
	return Edits{}
}

// Advice is what to do about a finding.
type Advice struct {
	Steps []message.Remedy
	// Reasons, if there are any, take the place of the finding's own.
	Reasons []message.Reason

	// Decision is a conflict's, after its trial. Proven is set when the trial had the promised outcome.
	Decision api.Decision
	Proven   bool
	// ApprovedUntil is the expiry of the force rule that lets the deploy take the field.
	ApprovedUntil string
	// SuggestedRule records the decision in the config file. It may be nil.
	SuggestedRule *message.Reason
	// Edits are the same for all the cedes of one object.
	Edits Edits

	// Blockers are the fields behind a refusal.
	Blockers []api.Blocker
}

// Edits are the changes to files that make an object's cedes. api.ObjectResult describes the fields.
type Edits struct {
	InOwnFile  []api.Edit
	SharedWith []string
	Elsewhere  []api.Rewrite
}
