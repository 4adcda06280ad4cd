package parity

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// compare holds the prediction of each mode to the real outcome. A problem that both modes have is listed once.
func (b *batch) compare(t *trial) error {
	modesWith := map[string][]string{}
	var problems []string
	for _, mode := range modes {
		for _, problem := range problemsOf(t, b.predictions[mode][t.namespace]) {
			problems = append(problems, problem)
			modesWith[problem] = append(modesWith[problem], mode)
		}
	}
	for _, problem := range seq.Unique(problems, func(problem string) string { return problem }) {
		t.problems = append(t.problems, strings.Join(modesWith[problem], ",")+": "+problem)
	}
	return nil
}

// comparison is that of one prediction with one outcome. Each problem starts with a word for its sort.
type comparison struct {
	*trial
	*prediction
	// failing has the reason for each object that we say fails the deploy.
	failing map[objectID]string
	found   []string
}

func problemsOf(t *trial, p *prediction) []string {
	c := &comparison{trial: t, prediction: p, failing: map[objectID]string{}}
	c.readReport()
	c.compareReports()
	c.compareFailures()
	switch {
	case t.real.IsComplete || t.deployer.tool == (kubectl{}):
		c.compareEndStates()
		c.compareDeletions()
	case t.deployer.tool != (kustomizeController{}):
		// Flux may stop between cleaning an object's managedFields and applying it. The others write each object whole.
		c.compareWhatWasWritten()
	}
	return c.found
}

func (c *comparison) add(format string, arguments ...any) {
	c.found = append(c.found, fmt.Sprintf(format, arguments...))
}

func (c *comparison) readReport() {
	if len(c.inProcess.objects) == 0 {
		c.add("unchecked: the report has nothing of this case")
	}
	for _, object := range c.inProcess.objects {
		id := idOf(object.Kind, object.Name)
		if object.Status == api.StatusUnchecked {
			c.add("unchecked: %s, %s: %s", id, object.Cause, brief(object.Message))
		}
		if reason := c.whyItFails(object); reason != "" {
			c.failing[id] = reason
		}
		if object.Status == api.StatusRejected && c.afterOf(id) != nil {
			c.add("after: %s is rejected, and has an After", id)
		}
	}
}

func (c *comparison) whyItFails(object api.ObjectResult) string {
	if object.Status == api.StatusRejected || object.Cause == api.CauseForceRefused {
		return fmt.Sprintf("%s: %s", object.Cause, brief(object.Message))
	}
	for _, conflict := range object.Conflicts {
		if conflict.Effect == api.EffectBlocks {
			return fmt.Sprintf("%s conflicts with %s", conflict.Field, conflict.Manager)
		}
	}
	// The report says so once for each CRD, on its first object.
	isTooEarly := func(other api.ObjectResult) bool {
		isAlike := other.Kind == object.Kind && (other.Name == object.Name || c.changes[idOf(other.Kind, other.Name)].KindIsNew)
		return isAlike && slices.ContainsFunc(other.Hazards, func(h api.Hazard) bool { return h.Code == api.HazardOrder })
	}
	if c.deployer.tool == (kubectl{}) && slices.ContainsFunc(c.inProcess.objects, isTooEarly) {
		return "it comes too early"
	}
	return ""
}

// compareReports requires that the binary says what the run in this process says.
func (c *comparison) compareReports() {
	ours, built := c.inProcess.lines(), c.built.lines()
	for _, line := range missingFrom(built, ours) {
		c.add("binary: only the run in this process says %s", line)
	}
	for _, line := range missingFrom(ours, built) {
		c.add("binary: only the binary says %s", line)
	}
}

func (r report) lines() (lines []string) {
	for _, object := range r.objects {
		lines = append(lines, fmt.Sprint(idOf(object.Kind, object.Name), " ", object.Status, " ", object.Cause))
	}
	for _, deletion := range r.deletions {
		lines = append(lines, fmt.Sprint(idOf(deletion.Kind, deletion.Name), " ", deletion.Fate))
	}
	return lines
}

func (c *comparison) compareFailures() {
	ours := slices.Sorted(maps.Keys(c.failing))
	if c.real.Failed && len(ours) == 0 {
		c.add("false pass: the real deploy fails at %v: %s", c.real.Named, brief(c.real.Message))
		return
	}
	for _, id := range missingFrom(ours, c.real.Named) {
		c.add("missed failure: %s really fails: %s", id, brief(c.real.Message))
	}
	if c.real.HasAllFailures {
		for _, id := range missingFrom(slices.Concat(c.real.Named, c.real.Hidden), ours) {
			c.add("false failure: %s does not really fail; we say %s", id, c.failing[id])
		}
	}
}

func (c *comparison) afterOf(id objectID) *unstructured.Unstructured {
	if change := c.changes[id]; change != nil {
		return change.After
	}
	return nil
}

func (c *comparison) compareEndStates() {
	ids := slices.Concat(idsIn(c.real.After), idsIn(c.real.Hooks), slices.Collect(maps.Keys(c.changes)))
	for _, id := range seq.Set(ids) {
		switch {
		case id.isBookkeeping():
		case !slices.Contains(c.real.Refused, id):
			c.compareObject(id)
		case c.afterOf(id) != nil:
			c.add("after: %s is really refused, even by force, and has an After", id)
		}
	}
}

// compareWhatWasWritten is for a deploy that stopped half way. A hook is left out, since its end was not reached.
func (c *comparison) compareWhatWasWritten() {
	for _, id := range idsIn(c.real.After) {
		after := c.real.After[id]
		_, weRefuse := c.failing[id]
		if weRefuse || slices.Contains(c.real.Named, id) || isHook(after) {
			continue
		}
		if before := c.real.Before[id]; before == nil || len(changesBetween(before, after)) > 0 {
			c.compareObject(id)
		}
	}
}

func (c *comparison) compareObject(id objectID) {
	before, ours, actual := c.real.Before[id], c.afterOf(id), c.real.After[id]
	if actual == nil {
		actual = c.real.Hooks[id]
	}
	switch {
	case ours == nil && actual == nil:
	case actual == nil:
		c.add("after: %s has an After, and does not really exist", id)
	case ours == nil && before == nil:
		c.add("no after: %s is really created", id)
	case ours == nil:
		if changes := changesBetween(before, actual); len(changes) > 0 {
			c.add("no after: %s really changes: %s", id, brief(strings.Join(changes, "; ")))
		}
	default:
		isGiven := givenIn(before, c.head)
		for _, each := range differingFields(flatten(ours, isGiven), flatten(actual, isGiven)) {
			c.add("field: %s %s: ours %s, real %s", id, each.path, brief(each.left), brief(each.right))
		}
		isRecreated := before != nil && before.GetUID() != actual.GetUID()
		if !isHook(actual) && c.changes[id].Recreated != isRecreated {
			c.add("recreated: %s: ours %t, real %t", id, !isRecreated, isRecreated)
		}
		if before != nil && !isHook(actual) {
			c.compareDiff(id, before, actual)
		}
	}
}

func (c *comparison) compareDeletions() {
	// A hook that the deploy has created and then deleted is compared by its After.
	vanished := missingFrom(slices.Concat(idsIn(c.real.After), idsIn(c.real.Hooks)), idsIn(c.real.Before))
	ours := seq.Pick(c.inProcess.deletions, func(d api.Deletion) (objectID, bool) {
		return idOf(d.Kind, d.Name), d.Fate == api.FateDeleted
	})
	for _, id := range missingFrom(ours, vanished) {
		c.add("missed deletion: %s really vanishes", id)
	}
	for _, id := range missingFrom(vanished, ours) {
		c.add("false deletion: %s really stays", id)
	}
}

// idsIn lists a state's objects, without the deployer's own.
func idsIn(objects state) []objectID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(objects)), objectID.isBookkeeping)
}

// missingFrom gives the items that the list does not have.
func missingFrom[Item comparable](list, items []Item) []Item {
	return seq.Where(items, func(item Item) bool { return !slices.Contains(list, item) })
}

// differences lists what is not the same in two states of one cluster.
func differences(before, after state) (lines []string) {
	for _, id := range seq.Set(slices.Concat(idsIn(before), idsIn(after))) {
		if before[id] == nil || after[id] == nil {
			lines = append(lines, fmt.Sprintf("%s is in only one of the two", id))
			continue
		}
		for _, change := range changesBetween(before[id], after[id]) {
			lines = append(lines, fmt.Sprint(id, " ", change))
		}
	}
	return lines
}

// brief puts a text on one short line.
func brief(text string) string {
	const most = 300
	line := strings.Join(strings.Fields(text), " ")
	if len(line) > most {
		return line[:most] + "..."
	}
	return line
}
