package deploy

import (
	"context"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// additionsTo finds what people added. That gives neither a conflict nor a diff; only the owners show it.
func additionsTo(o *observation) (additions []model.Addition) {
	compared := o.After != nil || len(o.Conflicts) > 0 || o.Status == api.StatusRejected
	unrecorded := o.IsStopped && len(o.Owners.Owning(fields.Replicas)) == 0
	if compared && unrecorded && !fields.Has(o.Sent, fields.Replicas) && !o.IsExpectedToDiffer(fields.Replicas) {
		additions = append(additions, model.Addition{Path: fields.Replicas})
	}
	for _, owner := range o.Others {
		manager := o.Identify(owner.Owner)
		isEditByPerson := manager.Class == managedfields.Person && !manager.Creates
		if !compared || !isEditByPerson || owner.APIVersion != o.Ref.APIVersion() {
			continue
		}
		for _, path := range owner.Leaves() {
			inGit := fields.Has(o.Sent, path) || (o.IsSecret() && fields.Has(o.Sent, underStringData(path)))
			isCoOwner := func(other *managedfields.Entry) bool { return other != owner && other.Touches(path) }
			shared := slices.ContainsFunc(o.Owners, isCoOwner)
			if inGit || shared || o.IsExpectedToDiffer(path) || fields.IsEmpty(o.Before.Object, path) {
				continue
			}
			if item := fields.MissingItem(o.Sent, path); item != nil && owner.Fields().Has(item) {
				additions = append(additions, model.Addition{Path: item, IsItem: true, Owner: owner})
			} else {
				additions = append(additions, model.Addition{Path: path, Owner: owner})
			}
		}
	}
	return additions
}

// underStringData is the path at which a Secret's manifest may state the key that the server stores under data.
func underStringData(path fields.Path) fields.Path {
	return fields.Named("stringData", fields.Name(path, 1))
}

// withoutDefaults drops the additions that the server would put back. An edit owns the defaults that it brought about.
func (p Probe) withoutDefaults(ctx context.Context, o *observation, additions []model.Addition) []model.Addition {
	return slices.DeleteFunc(additions, func(added model.Addition) bool {
		if added.IsItem || fields.Name(added.Path, 0) != "spec" {
			return false
		}
		return o.SameIn(p.liveWithout(ctx, o, []fields.Path{added.Path}), added.Path)
	})
}
