package preflight

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
)

// approvalDays is how long a suggested force rule lasts: enough for one deploy, too short to forget.
const approvalDays = 14

func (i *inspection) writeFixes() {
	cedes, forces, reviews := i.decided(DecisionCede), i.decided(DecisionForce), i.decided(DecisionReview)
	if len(cedes) > 0 {
		omittable := !slices.ContainsFunc(cedes, func(d *dispute) bool { return !d.omittable })
		steps := i.cedeSteps(pathsOf(cedes), omittable)
		if omittable && !i.run.Generates && !slices.ContainsFunc(cedes, func(d *dispute) bool { return !d.Proven }) {
			i.result.Edits = i.source.Edits(pathsOf(cedes))
		}
		for _, d := range cedes {
			d.Steps = steps
			i.suggestRule(d, Rule{Action: ActionCede, Reason: "Managed by " + cmp.Or(d.Owner, d.Manager)})
		}
	}
	for _, d := range forces {
		d.Steps = append(i.keepSteps(d), i.forceStep(len(cedes) > 0, len(reviews) > 0))
		expires := i.options.Now.UTC().AddDate(0, 0, approvalDays).Format(time.DateOnly)
		i.suggestRule(d, Rule{Action: ActionForce, Manager: d.Manager, Reason: "One-time takeover from " + d.Manager, Expires: expires})
	}
	for _, d := range reviews {
		d.Steps = d.inquiry
	}
	for _, d := range i.open() {
		d.Reason += spaced(d.caveat) + spaced(d.manager.Remedy)
	}
}

func (i *inspection) suggestRule(d *dispute, rule Rule) {
	if d.Rule == 0 {
		rule.Kind, rule.Namespace, rule.Name, rule.Field = i.ref.Kind, i.ref.Namespace, i.ref.Name, d.Field
		d.SuggestedRule = rule.String()
	}
}

// cedeSteps says how to leave the fields to their other owners without losing the live values.
func (i *inspection) cedeSteps(paths []fields.Path, omittable bool) []Step {
	steps := i.cedeSetting(paths)
	removal := i.removalStep(paths)
	switch {
	case len(steps) > 0 && (!omittable || i.run.Generates):
		return steps
	case len(steps) > 0:
		removal.Text = "Or " + strings.ToLower(removal.Text[:1]) + removal.Text[1:]
		return append(steps, removal)
	}
	lost := slices.DeleteFunc(slices.Clone(paths), func(path fields.Path) bool { return !i.lostIfOmitted(path) })
	if len(lost) == 0 {
		return []Step{removal}
	}
	return append(i.handOver(lost), removal)
}

// handOver makes it safe to drop fields that the next deploy would otherwise reset.
func (i *inspection) handOver(paths []fields.Path) []Step {
	if !i.treatment.ServerSide && !i.run.Releases {
		if setting := i.cedeSetting(paths); len(setting) > 0 {
			return setting
		}
		return []Step{{
			Text:     "A client-side apply resets a field that leaves the manifest. First delete it from kubectl's record of the last apply:",
			Language: "sh", Code: i.kubectl("apply edit-last-applied"),
		}}
	}
	var steps []Step
	if !i.treatment.ServerSide {
		steps = append(steps, Step{Text: "A client-side upgrade resets a field that leaves the chart, so make this upgrade with `--server-side=true`."})
	}
	switch {
	case !slices.ContainsFunc(paths, func(path fields.Path) bool { return len(i.others().Owning(path)) == 0 }):
		return steps
	case len(paths) > 1 || !paths[0].Equals(fields.Replicas):
		return append(steps, Step{Text: "Nobody else owns the field yet, so dropping it now would lose its live value. Wait until its new owner has written it."})
	}
	metadata := map[string]string{"name": i.ref.Name, "namespace": i.ref.Namespace}
	holder, _ := yaml.Marshal(map[string]any{
		"apiVersion": i.ref.APIVersion(), "kind": i.ref.Kind, "metadata": metadata,
		"spec": map[string]any{"replicas": fields.At(i.live, fields.Replicas)},
	})
	return append(steps, Step{
		Text:     "Nobody else owns the count yet, so dropping it now would reset it to 1. First hand the current count to a temporary manager:",
		Language: "sh", Code: "kubectl apply --server-side --field-manager=handover-to-autoscaler -f - <<'EOF'\n" + string(holder) + "EOF",
	})
}

func (i *inspection) removalStep(paths []fields.Path) Step {
	steps, _ := message.Steps([]message.Remedy{i.source.Removal(paths, i.diffMask(paths))})
	return steps[0]
}

func (i *inspection) diffMask(paths []fields.Path) source.Mask {
	if slices.ContainsFunc(paths, func(path fields.Path) bool { return !i.mayShow(path, fields.At(i.Manifest, path)) }) {
		return source.MaskValues
	}
	if i.isSecret() || i.options.SafeValues || len(i.Source.Items) > 0 { // a List's next item may be a Secret
		return source.MaskNeighbours
	}
	return source.MaskNothing
}

// keepSteps offers to copy a manual change into Git, which makes the force unnecessary.
func (i *inspection) keepSteps(d *dispute) []Step {
	field := plain.Code(d.Field)
	switch {
	case d.OwnershipOnly || d.ApprovedUntil != "" || (d.manager.Class != ownership.Person && d.Manager != i.run.FieldManager):
		return nil
	case d.ValueState != ValueKnown || d.Live == nil:
		return []Step{{Text: fmt.Sprintf("If the live value of %s should stay, copy it into Git and the conflict goes away.", field)}}
	}
	if value, _ := json.Marshal(d.Live); len(value) <= 120 {
		return []Step{{Text: fmt.Sprintf("If the live value should stay, set %s to %s in Git and the conflict goes away.", field, plain.Code(string(value)))}}
	}
	value, _ := yaml.Marshal(d.Live)
	return []Step{{Text: fmt.Sprintf("If the live value should stay, set %s to this in Git and the conflict goes away:", field), Language: "yaml", Code: plain.Shorten(strings.TrimSpace(string(value)), 2000)}}
}

func (i *inspection) forceStep(hasCedes, hasReviews bool) Step {
	if i.run.ForceCommand == nil || (i.treatment.Force && !i.options.ForceConflicts) {
		return Step{Text: fmt.Sprintf("%s takes the field by itself on the next deploy. To accept that, add a force rule to the config file.", sentence(i.run.Title))}
	}
	text := "Deploy once with the force flag, then go back to deploying without it:"
	switch {
	case hasCedes:
		text = "A force takes every field of the object, so cede the others first, then force once:"
	case hasReviews:
		text = "A force takes every field of the object, so settle those under review first, then force once:"
	}
	command := i.run.ForceCommand(i.run, i.subject)
	if placeholder.MatchString(command) {
		text = strings.TrimSuffix(text, ":") + ". Fill in the words in capitals:"
	} else if strings.HasSuffix(command, " -f -") {
		text = strings.TrimSuffix(text, ":") + ". Pipe the rendered manifests into this:"
	}
	return Step{Text: text, Language: "sh", Code: command}
}

var placeholder = regexp.MustCompile(`\b(VALUE|CHART|RELEASE|COMPONENT)\b`)

func stepsAsText(steps []Step) string {
	var parts []string
	for _, step := range steps {
		parts = append(parts, strings.TrimSpace(step.Text+"\n"+step.Code))
	}
	return strings.Join(parts, "\n\n")
}
