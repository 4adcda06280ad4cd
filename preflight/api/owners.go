package api

// Ownership says who owns one object, or the objects of a namespace or a cluster.
type Ownership struct {
	// Kind and Name are set for one object. Namespace is empty for the cluster scope, and for all namespaces.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Objects counts those that were read, and Untracked those among them that record no owner.
	Objects   int      `json:"objects"`
	Untracked int      `json:"untracked,omitempty"`
	Writers   []Writer `json:"writers"`
	// Fields has each value of one object, in the order of its YAML.
	Fields []OwnedField `json:"fields,omitempty"`
	// WatchedSeconds is set by a watch.
	WatchedSeconds float64 `json:"watchedSeconds,omitempty"`
}

// Writer is a field manager that writes in one way.
type Writer struct {
	Manager     string `json:"manager"`
	Operation   string `json:"operation,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	// Owner is who stands behind Manager, in words, and OwnerClass what sort of writer that is.
	Owner      string `json:"owner,omitempty"`
	OwnerClass string `json:"ownerClass,omitempty"`
	// Time is the manager's last write to any field, and Age that time's distance from now, in words.
	// A write through the scale subresource has neither.
	Time string `json:"time,omitempty"`
	Age  string `json:"age,omitempty"`
	// Kinds counts its objects. Fields counts what it owns in them, and Shared those that another manager owns too.
	Kinds      map[string]int `json:"kinds,omitempty"`
	Fields     int            `json:"fields,omitempty"`
	Shared     int            `json:"shared,omitempty"`
	SharedWith []string       `json:"sharedWith,omitempty"`
	// Absent are the fields that it owns, and that the object does not show: they are empty, or of another API version.
	Absent []string `json:"absent,omitempty"`
}

// Objects sums up the Kinds.
func (w Writer) Objects() (objects int) {
	for _, count := range w.Kinds {
		objects += count
	}
	return objects
}

// OwnedField is one value of an object.
type OwnedField struct {
	// Path has a text for each key, and a number for each list item.
	Path       []any      `json:"path"`
	Value      any        `json:"value,omitempty"`
	ValueState ValueState `json:"valueState"`
	// Managers are its owners' names, and Writers their positions, from 0, in the list of writers. A default has none.
	Managers []string `json:"managers"`
	Writers  []int    `json:"writers"`
}

// Fight is a field that changes hands again and again.
type Fight struct {
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Field     string   `json:"field"`
	Managers  []string `json:"managers"`
	// Writes counts those that took the field from another side.
	Writes          int     `json:"writes"`
	WritesPerSecond float64 `json:"writesPerSecond"`
	Sides           []Side  `json:"sides"`
	// Reason says which side should yield and why, and Steps how.
	Reason string `json:"reason"`
	Steps  []Step `json:"steps,omitempty"`
}

// Title gives "Deployment shop/web".
func (f Fight) Title() string {
	return ObjectResult{Kind: f.Kind, Namespace: f.Namespace, Name: f.Name}.Title()
}

// Side is one party to a fight. Its Manager is empty if the server recorded none, as for a removal.
type Side struct {
	Writer
	// Unit is the release or the application behind it, where its marks tell.
	Unit   string `json:"unit,omitempty"`
	Writes int    `json:"writes"`
	// Values are the first few that it wrote. A nil value is a removal.
	Values     []any      `json:"values,omitempty"`
	ValueState ValueState `json:"valueState"`
	Yields     bool       `json:"yields,omitempty"`
}
