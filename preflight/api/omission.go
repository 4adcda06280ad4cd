package api

// Omission is a file, or a part of the deploy, that was not checked.
// If the change touches it, the verdict is incomplete.
type Omission struct {
	Target string        `json:"target"`
	Cause  OmissionCause `json:"cause"`
	File   string        `json:"file,omitempty"`
	Line   int           `json:"line,omitempty"`
	// Kind, Namespace and Name are set when it is about an object.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Message   string `json:"message"`
	// Changed is set when this change adds or alters what was left out, and Untouched when it does not.
	// Without a base, neither is.
	Changed   bool `json:"changed,omitempty"`
	Untouched bool `json:"untouched,omitempty"`
	// Edited are the change's files that go into it, where that is known and they are not File.
	Edited []string `json:"edited,omitempty"`
	// OnRequest is set when `--follow=false` has left it out.
	OnRequest bool `json:"onRequest,omitempty"`
	// AcceptedBy is the number, from 1, of the accept rule that lets it pass.
	AcceptedBy int  `json:"acceptedBy,omitempty"`
	Fails      bool `json:"fails,omitempty"`
}

// OmissionCause is a stable code for why something was left out.
type OmissionCause string

// The causes of an omission.
const (
	// OmittedUnread is a file that can deploy, and that no checked unit reads.
	OmittedUnread OmissionCause = "unread"
	// OmittedOtherEnvironment is an overlay or a file of values that no checked unit reads,
	// and that goes with an edited file.
	OmittedOtherEnvironment OmissionCause = "other-environment"
	// OmittedNotManifest is a YAML or JSON file that is plainly not Kubernetes.
	OmittedNotManifest OmissionCause = "not-manifest"
	// OmittedNotFollowed is what an object such as a HelmRelease deploys in its turn.
	OmittedNotFollowed OmissionCause = "not-followed"
	// OmittedSetting is a setting of the deployer that changes the deploy, and was not applied.
	OmittedSetting OmissionCause = "setting"
	// OmittedAssumed is a setting of the deployer that could not be read, and was taken from what is deployed already.
	OmittedAssumed OmissionCause = "assumed"
	// OmittedEncrypted is an edited object that only the deployer can decrypt.
	OmittedEncrypted OmissionCause = "encrypted"
	// OmittedLookup is an object that a chart looks up, and that could not be read.
	OmittedLookup OmissionCause = "lookup"
	// OmittedSchema is the validation of a chart's values, where something that its schema refers to could not be had.
	OmittedSchema OmissionCause = "schema"
	// OmittedManualSync is a unit that only a person deploys. It was checked, so only stored reports list it.
	OmittedManualSync OmissionCause = "manual-sync"
	// OmittedSuspended is a unit that deploys nothing until it is resumed.
	OmittedSuspended OmissionCause = "suspended"
	// OmittedNotDeployed is a unit whose files in this repository are not deployed by the merge.
	OmittedNotDeployed OmissionCause = "not-deployed"
	// OmittedOtherCluster is a root or a unit whose cluster no flag maps.
	OmittedOtherCluster OmissionCause = "other-cluster"
	// OmittedNotSelected is a unit that --unit passes over.
	OmittedNotSelected OmissionCause = "not-selected"
	// OmittedInventory is what a unit deletes, where neither its deployer's list nor the base says what it had.
	OmittedInventory OmissionCause = "inventory"
	// OmittedDeletion is the fate or the harm of one deletion, where something that decides it could not be read.
	OmittedDeletion OmissionCause = "deletion"
	// OmittedDeleteUntried is a webhook or an admission policy that may refuse a delete, and that was not asked.
	OmittedDeleteUntried OmissionCause = "delete-untried"
	// OmittedAdmission is the cluster's rules for a unit's objects, where a sandbox could not be given them.
	OmittedAdmission OmissionCause = "admission"
	// OmittedKind is a kind, or an API group, whose objects could not be listed or watched.
	OmittedKind OmissionCause = "kind"
	// OmittedPartialState is what a state file lacks: it is from an earlier release, or was not saved for an audit.
	OmittedPartialState OmissionCause = "partial-state"
	// OmittedOtherNamespace is a release that has objects in the audited namespace, and belongs to another.
	OmittedOtherNamespace OmissionCause = "other-namespace"
)

// Title gives "HelmRelease shop/web", or else the file.
func (o Omission) Title() string {
	return ObjectResult{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, File: o.File}.Title()
}
