package message

// Why a conflict has its effect.
var (
	LeftAlone            = say("{{.Deployer}} is set to leave this field alone.")
	TakenOver            = say("{{.Deployer}} takes over the fields of {{code .Manager}} as a matter of course.")
	PatchKeepsDrift      = say("Client-side Helm patches a custom resource only where the chart changed, so the live value stays.")
	SameValue            = say("The value stays the same, and {{.Deployer}} does not fail on ownership.")
	OnlyHidesDiff        = say("The Application lists this field under `ignoreDifferences`, but without the sync option `RespectIgnoreDifferences=true` that only hides the diff, and the next sync still overwrites it.")
	RuleComesLate        = say("The Application's new ignore rule comes too late for this merge, which Argo CD may sync before it has the rule.")
	StringDataNotIgnored = say("The Application ignores this key under `data`, but the manifest has it under `stringData`, which still overwrites it.")
	DottedKeyNotCeded    = say("`ownership.cede` covers this field, but Kix cannot leave out a key that has a dot.")
	UnstatedKeyNotCeded  = say("`ownership.cede` covers this field, but Kix finds a list item only if the manifest states all its keys. Add the one that is left to its default, such as `protocol`.")
	PatchRemoves         = say("The manifest does not have it, and {{.Deployer}} still removes it: a client-side patch drops what the last deploy had, and replaces a custom resource's lists whole.")
	AdditionReverted     = say("Git does not have this field, and {{.Deployer}} removes what was added by hand.")
)

// Why a conflict has its decision.
var (
	RuleCedes          = say("A rule in the config file cedes this field: {{sentence .Rule.Reason}}")
	RuleApproves       = say("A rule in the config file approves this takeover until {{.Rule.Expires}}: {{sentence .Rule.Reason}}")
	CoOwnerDecides     = say("It shares the field with {{code .Manager}}, which decides the matter.")
	AutoscalerDecides  = say("{{.Autoscaler}} decides the replica count. A force would reset it, and the conflict would return when it next scales.")
	AutoscalerUnseen   = say("{{capital .Who}} set this, but neither the state nor the manifests hold one for this workload.")
	AutoscalerGone     = say("An autoscaler set this, but none targets the workload any more. Settle on a count and take the field back once.")
	Delegated          = say("The manifest has {{with .Annotation}}the annotation {{code .}}{{else}}an `aggregationRule`{{end}}, so {{.Delegate}} fills this field. A force would put the manifest's value back until it does so again.")
	ManagesField       = say("{{capital .Who}} manages this field on purpose, and would write it again after a force.")
	FilledBlank        = say("The manifest has only a blank here, and {{.Who}} filled in the real value. A force would wipe it.")
	RivalDeploys       = say("{{capital .Rival}} also deploys this object, and would undo a force. It must be reconfigured first.")
	EarlierSelf        = say("The owner is this same deployer, under another name or without server-side apply. Take the field over once.")
	Predecessor        = say("The owner is {{.Who}}, which will not write again. Take the field over once.")
	ControllerWrites   = say("This object belongs to {{code .Controller}}, whose controller writes this field and would write it again.")
	OneOff             = say("It was set by {{.Who}}, a one-off that may be an emergency fix.")
	OtherPipeline      = say("{{capital .Who}} also sets this field, to something else. If it still deploys, it must be reconfigured before any force, or the two will take turns.")
	NotControllersOwn  = say("{{capital .Who}} would write this again after a force, but the field is not known to be its own. It must be reconfigured before any force.")
	ControllerMayWrite = say("This object belongs to {{code .Controller}}, whose controller may undo a force.")
	UnknownManager     = say("{{code .Manager}} is not a manager that this check knows, so it is unknown whether it will write again. Describe it under `managers` in the config file once you know.")
	ManagersOwnWayOut  = say("{{.Detail}}")
)

// What a trial of the advice showed.
var (
	NothingToRemove   = say("But the manifest does not have the field under this name, so there is nothing to remove.")
	TrialUnanswered   = say("The server did not answer a trial without the field.")
	FailsWithoutField = say("Without the field the manifest does not pass. {{.Detail}}")
	ConflictRemains   = say("But the conflict remains without the field.")
	ValueLost         = say("But without the field its live value would be lost.")
	CannotCreate      = say("But without the field the manifest could no longer create the object on a new cluster: {{.Detail}}.")
	HoldsOwnContent   = say("But the value is ceded whole or not at all, and it holds settings of yours that a new cluster would then lack.")
	ForceFails        = say("The field would be ours to take, but a forced apply does not pass either. {{.Detail}}")
	CedeAvoidsRefusal = say("The server would refuse the manifest's value: {{.Detail}}. The cede avoids that.")
	ForceRefused      = say("Forcing does not help. {{.Detail}}")
)

// Hazards.
var (
	PinsReplicas       = say("The manifest pins the replica count, which {{.Autoscaler}} decides. Nothing conflicts today, but it will once the autoscaler has scaled.")
	ResetsReplicas     = say("The manifest drops the replica count before {{.Autoscaler}} holds it, so this deploy takes the workload from {{.Value}} to 1.")
	SetsCededField     = say("The manifest sets a field that a rule in the config file cedes: {{sentence .Rule.Reason}}")
	ResetsCeded        = say("The manifest drops a ceded field before anyone else owns it, so this deploy resets its value.")
	ReplacesKey        = say("This replaces" + secretKey)
	MayReplaceKey      = say("This may replace (the live value is unknown)" + secretKey)
	KeyLingers         = say("The manifest drops this key, but the server keeps it under `data`. Delete it from the Secret by hand.")
	FieldLingers       = say("The manifest drops this field, but it stays because {{codes .Names}} also owns it. If it should go, remove it there too.")
	Collateral         = say("Removing this list item also deletes what {{codes .Names}} set in it. Make sure that is no longer needed.")
	Fight              = say("{{capital .Deployer}} always forces and {{.Who}} writes back, so the field will flip between them: about 2/P writes a second when both reconcile every P seconds. One side must give it up.")
	MigrationPrunes    = say("The last client-side apply set this field and the manifest lacks it. kubectl's first server-side apply deletes it, which no dry run shows. Add it back if it should stay.")
	BeforeItsCRD       = say("Its CRD is new, and {{.Deployer}} looks up every kind before it applies anything. If one command applies both, it fails the first time. Apply the CRD from {{code .File}} in an earlier command.")
	BeforeItsNamespace = say("Its Namespace is new and comes later, in {{code .File}}. If one command applies both, it fails the first time. Put the Namespace first, or apply it in an earlier command.")
	Duplicate          = say("This object is also defined in {{code .File}}. The one applied last wins, and removes what only the other sets. Keep one definition.")
	NeedlessForce      = say("The deploy is set to always force conflicts, and takes nothing this time. It would hide the next dispute, so turn `forceConflicts` off.")
)

const secretKey = " the value that {{codes .Names}} wrote, with no conflict: the server does not compare `stringData` with `data`. Remove the key if the live value should stay."

// Names for owners and fields, where the evidence says more than the table of managers.
var (
	GoneAutoscaler = say("an autoscaler that is gone")
	SameDeployer   = say("this same deployer, under another name or in an earlier mode")
	ControllerOf   = say("the controller of {{.Controller}}")
	AddOnManager   = say("the platform's add-on manager")
	SetBy          = say("{{code .Field}}, set by {{code .Manager}}")
	ServerDefault  = say("{{code .Field}}, a default that the server filled in")
	CedeRuleReason = say("Managed by {{or .Owner .Manager}}")
	TakeoverReason = say("One-time takeover from {{.Manager}}")
)

// Why an answer is inexact, or withheld.
var (
	KeptChanging      = say("It kept changing during the check, so live values may be out of date.")
	Unreadable        = say("It may not be read (`get` is missing), so its live values and hazards are unknown.")
	SecretRedacted    = say("The state holds no Secret values, so it is unknown whether they change.")
	ReplaceDeletes    = say("`Replace=true` also deletes whatever others added to the object, which this check does not list.")
	NamespaceEnding   = say("Its namespace is being deleted, so the cluster may refuse what the sandbox accepts.")
	ResizeUnknown     = say("The sandbox does not know whether the claim's StorageClass allows it to be resized.")
	OtherVersion      = say("The live object was read at another API version, and the sandbox does not call the conversion webhook.")
	DroppedField      = say("{{.Deployer}} drops an {{.Detail}}")
	SecretWarning     = say("There is a warning about this {{or .Kind `Secret`}}. Its text could hold a{{if .Kind}} Secret's{{end}} value; a dry run with kubectl shows it.")
	SecretRefusalText = say("{{code .Detail}} (the full text could hold a Secret value)")
)

// How an object's copy in a sandbox differs from the original.
var (
	FieldsDropped    = say("The live object has fields that the sandbox's Kubernetes version does not know.")
	StatusLost       = say("The live object's status could not be loaded.")
	OwnersLost       = say("The ownership record of {{code .Manager}} did not load, as happens under a retired API version, so conflicts with it are missed.")
	OwnersElsewhere  = say("Some owners wrote under another API version, and the sandbox does not call the conversion webhook.")
	BeingDeleted     = say("The live object is being deleted, which the sandbox cannot reproduce.")
	ChangedOnLoad    = say("The sandbox changed the live object's {{code .Field}} while loading it.")
	ConversionOff    = say("Its conversion webhook is switched off in the sandbox, so findings under `.spec.conversion` may be wrong.")
	WouldCallOut     = say("This sandbox would call the APIService's backend, so it was not loaded. Use `--cluster embedded`.")
	KindNotServed    = say("The live object is a {{code .Kind}}, which the sandbox does not serve. If it is a custom resource, add its CRD to the state.")
	SavedNoNamespace = say("The object in the state has no `metadata.namespace`. Save the state with `kubectl get`, which writes it.")
	SavedWrongType   = say("The live object has a value of the wrong type or format in the state. Save the state again, and do not edit it.")
	LoadRefused      = say("The sandbox refused to load the live object ({{code .Detail}}). Check it with `--cluster live`.")
)

// Notes on a unit or on the run.
var (
	AssumedSoleOwner = say("Assumed the deployer `{{.Name}}`, the only one that owns the live objects. Set `--deployer` to be sure.")
	AssumedForSource = say("Assumed the deployer `{{.Name}}`: {{codes .Names}} owns the live objects, but does not deploy sources like these. Set `--deployer` to be sure.")
	AssumedDefault   = say("Assumed the deployer `{{.Name}}`, since no known deployer owns the live objects. Set `--deployer` or `--field-manager` to be sure.")
	AssumedManager   = say("Assumed the manager {{code .Manager}}, the only one of {{.Deployer}}'s that owns the live objects. Set `--field-manager` to be sure.")
	AssumedRelease   = say("Assumed the release name {{code .Name}}. Set `--release` if it is another.")
	AssumedApplied   = say("The record of the release {{code .Name}} was not read. Assumed that it is server-side, since `{{.Manager}}` has applied its objects that way.")
	AssumedPatched   = say("The record of the release {{code .Name}} was not read. Assumed that it is client-side, since `{{.Manager}}` has never applied its objects server-side.")
	ClientSide       = say("{{.Deployer}} applies client-side here: it never fails on ownership, it overwrites.{{if .Unseen}} The removal of fields is approximate.{{end}}")
	SchemaSkipped    = say("The chart's values were not validated, because its schema refers to other files or addresses.")
	NoAutoscalers    = say("The autoscalers in {{codes .Names}} could not be listed, so advice on replicas there is weaker. Grant `list` on HorizontalPodAutoscalers and ScaledObjects.")
	PassedOver       = say("Passed over {{count .Count `file`}} with no Kubernetes manifest: {{codes .Names}}. `kubectl apply -f` and Flux fail on such a file in a folder that they deploy.")
	OnlyAsBase       = say("Checked only as part of another kustomization: {{code (list .Names)}}. Name one as a path if it is also deployed by itself.")

	NotContacted  = say("Every rendered object and the config file equal the base's, so the cluster was not contacted.")
	BaseUnread    = say("The base cannot be read, so every finding is counted as this change's: {{brief .Detail}}")
	BaseFails     = say("The base fails to render, at {{codes .Names}}, so every finding is counted as this change's. Check the base by itself to see why.")
	BasePartFails = say("Part of the base fails to render, at {{codes .Names}}, so every finding on the objects from there is counted as this change's. Check the base by itself to see why.")

	KindOnlyRead   = say("The cluster is the kind cluster {{code .Name}}, which was only read.")
	NoAdmission    = say("The dry runs went to a sandbox, so the cluster's own admission rules (webhooks, policies, quotas) were not consulted.")
	VersionsApart  = say("The cluster runs Kubernetes {{index .Names 0}} and the sandbox {{index .Names 1}}, so validation and defaults may differ.")
	UsedSandbox    = say("{{count .Count `object`}} needed more than a dry run can give, such as a Namespace or CRD of this change. They were checked in a sandbox, where the cluster's own admission rules were not consulted.")
	SandboxFailed  = say("{{.Detail}} The sandbox could not finish the check: {{brief .Value}}")
	SandboxRefused = say("{{.Detail}} The sandbox refused that object too; correct it first.")

	RuleExpired = say("Rule {{.Count}} in the config file ({{.Rule.Action}}: {{.Rule.Reason}}) expired on {{.Rule.Expires}} and no longer applies. Remove it or renew it.")
	RuleUnused  = say("Rule {{.Count}} in the config file ({{.Rule.Action}}: {{.Rule.Reason}}) is unused in this run. Remove it if no other check needs it.")
	OwnApproval = say("it passes only because of a rule that this change itself adds to the config file, for {{codes .Names}}")
)
