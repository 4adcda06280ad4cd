// Package discover makes units: it finds them in what the user names, infers the deployer, renders, and settles
// every setting.
package discover

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// MakeUnit makes the unit, and its base. With a nil cluster, the spec's objects count as rendered already.
// An unnamed deployer is inferred from a draft, which only says where to look, so the unit is the named deployer's.
func MakeUnit(
	ctx context.Context, spec model.Spec, cluster deployer.Cluster, survey func(*model.Unit) deployer.Survey,
) (*model.Unit, error) {
	var assumption message.Reason
	if spec.Deployer+spec.FieldManager == "" {
		draft, err := Draft(ctx, spec, cluster)
		// If the change removes every object, the deployer of the base's objects decides what becomes of them.
		if err == nil && len(draft.Objects) == 0 && draft.Base != nil {
			draft = draft.Base
		}
		if err == nil {
			renderIfRefused(ctx, draft)
			spec.Deployer, assumption, err = known.Infer(draft, survey(draft))
		}
		if err != nil {
			return nil, err
		}
	}
	u, err := Draft(ctx, spec, cluster)
	if err != nil {
		return nil, err
	}
	u.Note(assumption.Code, assumption.Evidence)
	live := sync.OnceValue(func() deployer.Survey { return survey(u) })
	if err := settle(u, live); err != nil || u.Base == nil {
		return u, err
	}
	return u, settle(u.Base, live)
}

// renderIfRefused renders a draft's chart as `helm template` does, if an install gave no object.
// Its objects may belong to a deployer that takes what an install refuses, and only they can show that.
func renderIfRefused(ctx context.Context, draft *model.Unit) {
	if draft.Installation.AsInstall && len(model.Manifests(draft.Objects)) == 0 {
		installation := draft.Installation
		installation.AsInstall = false
		draft.Rendering = draft.RenderedChart.Render(ctx, installation)
	}
}

// Draft renders a spec and its base. That tells which objects a unit has, though not yet how they are applied.
func Draft(ctx context.Context, spec model.Spec, cluster deployer.Cluster) (*model.Unit, error) {
	tool, u := known.For(spec), &model.Unit{Spec: spec}
	u.Deployer, u.FieldManager = tool.Describe().Name, cmp.Or(spec.FieldManager, tool.Describe().Manager)
	u.ManagerGiven = spec.FieldManager != ""
	defer teachGuard(u)
	if cluster == nil {
		u.Namespace, u.Untouched = cmp.Or(u.Namespace, "default"), make([]bool, len(u.Objects))
		return u, nil
	}
	u.Namespace = cmp.Or(u.Namespace, cluster.Namespace(), "default")
	if u.Chart != nil {
		u.AssumeRelease(u.Chart.Name)
	}
	if spec.Origin != nil { // which of them it needs is known only once it is rendered
		u.Related = slices.Concat(spec.Related, spec.Origin.Neighbours)
	}
	tool.Render(ctx, u, cluster)
	u.Related = spec.Related
	if spec.Origin != nil {
		u.Related = slices.Concat(u.Related, keepNeighbours(ctx, u, cluster))
	}
	if len(u.Variables) > 0 && !tool.Describe().Substitutes { // --substitute works under any deployer
		u.Objects = flux.SubstituteIn(u, u.Variables, false)
	}
	if u.UnreadSchema != "" {
		u.Leave(message.SchemaUnread.With(message.Evidence{Detail: u.UnreadSchema}))
	}
	for _, question := range u.Unanswered {
		evidence := message.Evidence{Name: question.String(), Because: question.Problem.Reasons()}
		u.Leave(message.LookupUnanswered.With(evidence))
	}
	u.Related = slices.Concat(u.Related, createdNamespace(u))

	if spec.Before != nil {
		before := *spec.Before
		before.Deployer, before.FieldManager = spec.Deployer, spec.FieldManager
		var err error
		if u.Base, err = Draft(ctx, before, cluster); err != nil {
			u.Note(message.BaseUnread, message.Evidence{Err: err})
		}
	}
	markSecretInput(u)
	u.Untouched = model.Untouched(u.Objects, cmp.Or(u.Base, &model.Unit{}).Objects)
	for index, object := range u.Objects {
		// An object that this merge makes the deployer apply again counts as touched, even if its manifest is the same.
		isReapplied := u.Origin != nil && u.Origin.Reapplies != nil && u.Origin.Reapplies(object.Manifest)
		if isReapplied || u.TakesFlagValues {
			u.Untouched[index] = false
		}
	}
	if u.Base != nil { // a deployer may treat an untouched object in its own way, and must do so on both sides
		u.Base.Untouched = model.Untouched(u.Base.Objects, u.Objects)
	}
	return u, nil
}

func teachGuard(u *model.Unit) {
	u.Guard.LearnValues(u.Variables)
	u.Guard.LearnNames(u.Name, u.Namespace, u.Release.Name, u.FieldManager, u.Context)
	u.Guard.LearnNames(u.Release.Arguments...)
	for _, object := range slices.Concat(u.Objects, u.Related) {
		u.Guard.LearnObject(object.Manifest)
	}
}

// createdNamespace stands in for the Namespace that the deployer creates by itself.
func createdNamespace(u *model.Unit) []model.Object {
	stated := func(object model.Object) bool {
		return object.Manifest != nil && kube.KeyOf(object.Manifest) == kube.NamespaceKey(u.Namespace)
	}
	if !config.IsSet(u.CreateNamespace) {
		return nil
	}
	if slices.ContainsFunc(u.Objects, stated) || slices.ContainsFunc(u.Related, stated) {
		return nil
	}
	return []model.Object{{Manifest: &unstructured.Unstructured{Object: kube.NewNamespace(u.Namespace)}}}
}

func settle(u *model.Unit, live func() deployer.Survey) error {
	tool := known.Find(u.Deployer)
	profile := tool.Describe()
	u.ServerSide = !profile.ClientSide
	if err := tool.Settle(u, live); err != nil {
		return err
	}
	if mode := cmp.Or(u.Apply.ServerSide, api.ApplyAuto); profile.Switchable && mode != api.ApplyAuto {
		u.ServerSide = mode == api.ApplyServerSide
	}
	u.Force = profile.Forces || u.Apply.Force || u.ForcePreview
	if !u.ServerSide {
		u.Note(message.ClientSide, message.Evidence{Deployer: profile.Title})
	}
	return nil
}
