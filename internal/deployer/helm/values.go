package helm

import (
	"cmp"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// reuse says what an upgrade does with the last revision's values. Given none of its own, Helm keeps those.
func (r release) reuse(u *unit.Unit) unit.Reuse {
	if u.Helm.Reuse == "" && u.Chart != nil && !u.Chart.HasValues() && !r.Forces {
		return unit.ResetThenReuse
	}
	return cmp.Or(u.Helm.Reuse, unit.Reset)
}

// reuseValues gives the chart the values in the release's record, if it takes them and they are at hand.
func (r release) reuseValues(u *unit.Unit) {
	if record := u.Release.Record; u.Chart != nil && r.reuse(u) != unit.Reset && record != nil && record.Values != nil {
		u.Chart = u.Chart.Reusing(record, r.reuse(u) == unit.ReuseAll)
	}
}

// missOldValues accounts for an upgrade that takes values from a record which is not at hand.
func (r release) missOldValues(u *unit.Unit) {
	record := cmp.Or(u.Release.Record, &api.ReleaseRecord{})
	switch {
	case u.Chart == nil || !u.Installed.Exists || r.reuse(u) == unit.Reset || record.Values != nil:
	case u.Helm.Reuse != "" && !r.Forces:
		u.Objects, u.Untouched = []api.Object{{Source: placeOf(u), Problem: message.OldValuesUnknown.Problem()}}, []bool{false}
	case u.Release.Record == nil:
		u.Leave(message.OldValuesAssumed.With(message.Evidence{Name: u.Release.Name}))
	case record.HasValues:
		u.Leave(message.OldValuesUnread.With(message.Evidence{Name: u.Release.Name}))
	}
}
