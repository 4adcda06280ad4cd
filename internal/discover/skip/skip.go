// Package skip has the one rule by which a unit goes unchecked: the digests of its declaration, of what its render
// read and of its output all equal the base's, and no flag feeds it. If a digest is unknown, the unit is checked.
package skip

import "github.com/ssa-preflight/ssa-preflight/internal/model"

// Digests stand for a unit in one commit.
type Digests struct {
	// Declaration covers the settings that decide what is deployed, and the sources and values that they refer to.
	Declaration Digest
	// Inputs covers what the render read, as far as the output cannot show an edit of it. A manifest's text is not
	// among that, so an edit of its comments changes no digest. A chart that asks the cluster for anything is.
	Inputs Digest
	// Output covers the objects.
	Output Digest
}

func (d Digests) equal(other Digests) bool {
	return d.Declaration.equals(other.Declaration) && d.Inputs.equals(other.Inputs) && d.Output.equals(other.Output)
}

// Unit is all that the rule asks about a unit.
type Unit struct {
	HasBase bool
	// Base is zero for a unit that the change adds.
	Head, Base Digests
	// TakesFlagValues is set when a flag feeds it. The base's own pipeline may have had other values.
	TakesFlagValues bool
	// MayReadMore is set when the deployer may read edited files that the digests do not cover.
	MayReadMore bool
	// Reapplied is set when every commit makes the deployer apply it.
	Reapplied bool
	// Governed is set when the change edits a CRD, an autoscaler or a Namespace that bears on its objects.
	Governed bool
	// Awaited is set when an edited unit is deployed only after it.
	Awaited bool
	// ConfigEdited is set when the change edits the config file, whose rules then judge every unit anew.
	ConfigEdited bool
}

// Compare says what the change does to the unit, and whether the unit is skipped.
func (u Unit) Compare() model.Comparison {
	switch {
	case !u.HasBase:
		return model.Comparison{Status: model.NoBase}
	case u.TakesFlagValues || !u.Head.equal(u.Base):
		return model.Comparison{Status: model.Edited}
	case u.MayReadMore || u.Reapplied || u.Governed:
		return model.Comparison{Status: model.Affected}
	}
	return model.Comparison{Status: model.Unchanged, Skipped: !u.Awaited && !u.ConfigEdited}
}
