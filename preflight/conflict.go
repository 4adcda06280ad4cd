package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// dispute is a Conflict with what the engine knows about it.
type dispute struct {
	Conflict
	// path is nil when neither the owner's record nor the objects have the field.
	path    fields.Path
	owner   ownership.Owner
	manager ownership.Manager
	// leftAlone is set when the deployer will not touch the field.
	leftAlone bool
	// caveat says why a cede setting that covers the field does not work.
	caveat string
	// omittable is set when the field can simply leave the manifest.
	omittable bool
	// inquiry is what to find out before a review can end.
	inquiry []Step
}

// conflictCauses is empty for the other 409s, such as a stale resourceVersion.
func conflictCauses(err error) []metav1.StatusCause {
	return slices.DeleteFunc(slices.Clone(kube.CausesOf(err)), func(cause metav1.StatusCause) bool {
		return cause.Type != metav1.CauseTypeFieldManagerConflict
	})
}

func (i *inspection) readDisputes(causes []metav1.StatusCause) []*dispute {
	// The server's order changes between identical requests.
	slices.SortFunc(causes, func(a, b metav1.StatusCause) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	printed := map[*ownership.Entry]map[string][]fields.Path{}
	var disputes []*dispute
	repeat := 0
	for index, cause := range causes {
		owner, understood := ownership.ParseCause(cause.Message)
		if !understood {
			owner.Manager = cause.Message
		}
		d := &dispute{owner: owner, manager: ownership.Identify(owner, i.managers)}
		d.Conflict = Conflict{Field: cause.Field, Manager: owner.Manager, Operation: owner.Operation, Subresource: owner.Subresource}

		var paths []fields.Path
		if entry := i.owners.Find(owner); entry != nil {
			if printed[entry] == nil {
				printed[entry] = map[string][]fields.Path{}
				for _, path := range fields.Paths(entry.Fields()) {
					printed[entry][path.String()] = append(printed[entry][path.String()], path)
				}
			}
			paths, d.Time, d.owner.APIVersion = printed[entry][cause.Field], entry.Time, entry.APIVersion
		}
		if len(paths) == 0 { // before-first-apply has no entry
			paths = fields.Locate(cause.Field, i.body)
		}
		// Two fields can print alike, as the keys "a.b" and "a": {"b"} do. Those in dispute come first.
		if repeat++; index == 0 || cause != causes[index-1] {
			repeat = 0
		}
		if changed := slices.DeleteFunc(slices.Clone(paths), i.agrees); len(changed) > repeat {
			paths = changed
		}
		if len(paths) > 0 {
			d.path = paths[min(repeat, len(paths)-1)]
		}
		if d.owner.APIVersion != i.ref.APIVersion() {
			d.OwnerAPIVersion = d.owner.APIVersion
		}
		d.Line = i.source.LineOrObject(d.path)
		disputes = append(disputes, d)
	}
	return disputes
}

// agrees reports whether the manifest leaves the field as it is live.
func (i *inspection) agrees(path fields.Path) bool {
	wanted, stated := fields.Get(i.body, path)
	return !stated || (i.live != nil && fields.Equal(wanted, fields.At(i.live, path)))
}

// readValues takes the proposed value from the forced dry run, since the manifest's is neither normalised nor defaulted.
func (i *inspection) readValues(ctx context.Context) {
	versions := map[string]*unstructured.Unstructured{"": i.live}
	for _, d := range i.disputes {
		live, fetched := versions[d.OwnerAPIVersion]
		if !fetched {
			ref := i.ref
			groupVersion, _ := schema.ParseGroupVersion(d.OwnerAPIVersion)
			ref.Version = groupVersion.Version
			live, _ = i.client.Get(ctx, ref) // without it, the value is reported as unknown
			versions[d.OwnerAPIVersion] = live
		}
		path := i.storedPath(d.path)
		if live == nil && fields.At(i.live, path) != nil {
			live = i.live
		}
		if live == nil || d.path == nil {
			d.Values = Values{ValueState: ValueUnknown}
			continue
		}
		current, proposed := fields.At(live, path), fields.At(i.outcome, path)
		if i.outcome == nil {
			proposed, _ = fields.Get(i.body, d.path)
		}
		d.Values = i.values(path, current, proposed)
		d.ProposedUnknown = d.OwnerAPIVersion != "" && proposed == nil && !fields.Has(i.body, d.path)
		d.OwnershipOnly = d.ValueState != ValueUnknown && !d.ProposedUnknown && fields.Equal(current, proposed)
	}
}

// ignored asks the deployer whether a setting of its own leaves the field to others.
func (i *inspection) ignored(path fields.Path) (ignored bool, caveat string) {
	if i.run.Ignores == nil || path == nil {
		return false, ""
	}
	return i.run.Ignores(i.run, i.subject, deployers.Field{Path: path, Owners: i.owners.Owning(path).Managers()})
}

// predictEffects says what the real deployer does with each conflict.
func (i *inspection) predictEffects(ctx context.Context) {
	title := i.run.Title
	var leftAlone []fields.Path
	for _, d := range i.disputes {
		previous, wasStated := fields.Get(i.treatment.Previous, d.path)
		wanted, _ := fields.Get(i.body, d.path)
		d.leftAlone, d.caveat = i.ignored(d.path)
		d.Effect, d.Decision = EffectHandled, DecisionForce
		switch {
		case d.leftAlone:
			d.Decision, d.Reason = DecisionCede, fmt.Sprintf("%s is set to leave this field alone.", title)
		case i.treatment.Absorbed(d.owner):
			d.Reason = fmt.Sprintf("%s takes over the fields of %s as a matter of course.", title, plain.Code(d.Manager))
		case i.treatment.KeepsDrift && wasStated && fields.Equal(previous, wanted):
			d.leftAlone, d.Decision = true, DecisionCede
			d.Reason = "Client-side Helm patches a custom resource only where the chart changed, so the live value stays."
		case d.OwnershipOnly && (i.run.Forces || !i.treatment.ServerSide):
			d.Reason = fmt.Sprintf("The value stays the same, and %s does not fail on ownership.", title)
		case i.treatment.Force:
			d.Effect = EffectOverwrites
		default:
			d.Effect = EffectBlocks
		}
		if d.leftAlone {
			leftAlone = append(leftAlone, d.path)
		}
	}

	if len(leftAlone) > 0 {
		i.body, _ = fields.Without(i.body, leftAlone)
		answer := i.apply(ctx, i.body, true)
		if answer.Err == nil {
			i.outcome, answer.Err = i.ref.Decode(answer.Body)
		}
		if i.settle(&Problem{Status: StatusConfigured}); answer.Err != nil {
			i.outcome, i.refusal = nil, answer.Err
			i.settle(i.classify(ctx, answer.Err))
		}
	}
}

// open lists the disputes that need a decision.
func (i *inspection) open() []*dispute {
	return slices.DeleteFunc(slices.Clone(i.disputes), func(d *dispute) bool { return d.Effect == EffectHandled })
}

func (i *inspection) recordConflicts() {
	for _, d := range i.disputes {
		d.Proven = d.Proven || (d.Effect == EffectHandled && i.outcome != nil)
		d.Fix = stepsAsText(d.Steps)
		i.result.Conflicts = append(i.result.Conflicts, d.Conflict)
	}
	if len(i.open()) == 0 {
		return
	}
	if i.result.Status == StatusRejected {
		i.result.Cause, i.result.Message = CauseForceRefused, "Forcing does not help. "+i.result.Message
	}
	i.result.Status, i.result.InCluster = StatusConflict, true
}
