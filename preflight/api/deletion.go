package api

// Fate is what becomes of an object that leaves its unit.
type Fate string

// The fates.
const (
	FateDeleted Fate = "deleted"
	// FateOrphaned means that it stays, and nobody manages it.
	FateOrphaned Fate = "orphaned"
	// FateMoved means that another unit has it now.
	FateMoved Fate = "moved"
)

// Deletion is an object that a unit has deployed, and that Git no longer has there.
type Deletion struct {
	Target     string `json:"target"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	// File is where the base has it, if it does.
	File string `json:"file,omitempty"`

	Fate   Fate   `json:"fate"`
	Reason string `json:"reason"`
	// To names the unit that has it after the change, if one does.
	To string `json:"to,omitempty"`
	// Steps remove an orphan.
	Steps   []Step   `json:"steps,omitempty"`
	Hazards []Hazard `json:"hazards,omitempty"`
	Marks   []Mark   `json:"marks,omitempty"`
	// Body is the base's manifest, with what is hidden replaced.
	Body map[string]any `json:"body,omitempty"`
	// Rule is the number, from 1, of the exclude rule that accepts it. It then has no hazards.
	Rule int `json:"rule,omitempty"`
	// Existing is set when a deploy of the base would do the same. Its hazards then do not fail the gate.
	Existing bool `json:"existing"`
	Fails    bool `json:"fails,omitempty"`
}

// Title gives "PersistentVolumeClaim shop/data".
func (d Deletion) Title() string {
	return ObjectResult{Kind: d.Kind, Namespace: d.Namespace, Name: d.Name}.Title()
}
