package api

// Share is what a run that --unit narrows leaves for `report`, which joins it with the runs of the other units.
type Share struct {
	// Units are all that one run would have, in its order.
	Units []ShareUnit `json:"units"`
	// Commit, where the checkout shows it, and FailOn are the same in all the shares of one run.
	Commit string `json:"commit,omitempty"`
	FailOn string `json:"failOn,omitempty"`
	// Files, Base and Settings are digests, and are also the same in all the shares. They cover the checkout's
	// files that can deploy, the base's such files, and the flags with the config file.
	Files    string `json:"files,omitempty"`
	Base     string `json:"base,omitempty"`
	Settings string `json:"settings,omitempty"`
	// Remarks hold if the whole run passes, and Notes if every share has them.
	Remarks []string `json:"remarks,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Removed has the findings of the units that have left Git with no parent, and that were not selected.
	// No list of today's units names those units.
	Removed Removals `json:"removed,omitzero"`
}

// ShareUnit is a unit of the whole run.
type ShareUnit struct {
	Name string `json:"name"`
	Root string `json:"root,omitempty"`
	// Cluster is a hash that stands for where it deploys. It is empty if this run has not mapped that cluster.
	Cluster string `json:"cluster,omitempty"`
	// Elsewhere is set when it is left to another share, and Optional when the config file does not select it.
	Elsewhere bool `json:"elsewhere,omitempty"`
	Optional  bool `json:"optional,omitempty"`
}

// Removals are the parts of a Result that units which go add to it.
type Removals struct {
	Targets   []Target   `json:"targets,omitempty"`
	Deletions []Deletion `json:"deletions,omitempty"`
	LeftOut   []Omission `json:"leftOut,omitempty"`
	// Faults stand for the units whose cluster broke down meanwhile.
	Faults []ObjectResult `json:"faults,omitempty"`
}
