package helm

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// reuse says what an upgrade does with the last revision's values. Helm keeps them if the upgrade has no values.
// https://github.com/helm/helm/blob/v4.3.2/pkg/action/upgrade.go
func (r release) reuse(u *model.Unit) model.Reuse {
	if u.Helm.Reuse == "" && u.Chart != nil && !u.Chart.HasValues() && !r.Forces {
		return model.ResetThenReuse
	}
	return cmp.Or(u.Helm.Reuse, model.Reset)
}

// reuseValues gives the chart the values in the release's record, if it takes them and they are at hand.
func (r release) reuseValues(u *model.Unit) {
	record := u.Release.Record
	if u.Chart != nil && r.reuse(u) != model.Reset && record != nil && record.Values != nil {
		u.Chart = u.Chart.Reusing(record, r.reuse(u) == model.ReuseAll)
	}
}

// missOldValues accounts for an upgrade that takes values from a record which is not at hand.
func (r release) missOldValues(u *model.Unit) {
	record := cmp.Or(u.Release.Record, &model.ReleaseRecord{})
	switch {
	case u.Chart == nil || !u.Installed.Exists || r.reuse(u) == model.Reset || record.Values != nil:
	case u.Helm.Reuse != "" && !r.Forces:
		u.Objects = []model.Object{{Source: u.Place(), Problem: message.OldValuesUnknown.Problem()}}
		u.Untouched = []bool{false}
	case u.Release.Record == nil:
		u.Leave(message.OldValuesAssumed.With(message.Evidence{Name: u.Release.Name}))
	case record.HasValues:
		u.Leave(message.OldValuesUnread.With(message.Evidence{Name: u.Release.Name}))
	}
}

// skipsSchemaAfter reports whether the phase that follows a revision leaves the values unvalidated.
func skipsSchemaAfter(revision int, flags model.HelmFlags) bool {
	if revision == 0 {
		return flags.InstallSkipsSchema
	}
	return flags.UpgradeSkipsSchema
}
