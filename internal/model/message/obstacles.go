package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// What is wrong with a document that parses.
var (
	NotAnObject     = rejected(api.CauseParse, "This is not a Kubernetes object, which starts with `apiVersion` and `kind`. Put several objects in separate documents, or in a `List`.")
	NoKind          = rejected(api.CauseParse, "This document has no `kind`. Add it, or remove a stray `---` above.")
	NoAPIVersion    = rejected(api.CauseParse, "This document has no valid `apiVersion`. Add one such as `apps/v1`, and check the key's spelling.")
	SpaceInIdentity = rejected(api.CauseParse, "Its `apiVersion`, `kind`, name or namespace has a space in it. Remove that, or see whether the line below is indented too far.")
	NoItems         = rejected(api.CauseParse, "This List has no list under `items`, so nothing in it would be deployed. Check the key's spelling, and start each item with a dash.")
)

// Renders that fail.
var (
	HelmFails      = rejected(api.CauseRender, "Helm cannot render the chart: {{quoted .Detail}}. Run {{code (print `helm template ` (shell .Name))}}"+fullMessage)
	KustomizeFails = rejected(api.CauseRender, "Kustomize cannot build it: {{with .File}}{{code .}}: {{$.Value}} It says {{end}}{{quoted .Detail}}. Run {{code (print `kustomize build ` (shell .Name))}}"+fullMessage+
		" Plugins and Helm charts stay off here; pipe their output to `-`.")
	ChartTooLarge = rejected(api.CauseRender, "The chart is not rendered: {{.Detail}}.")
)

const fullMessage = " for the full message, which may quote a Secret."

// What settles an object before any request.
var (
	NoManifest       = rejected(api.CauseParse, "The object has no manifest.")
	Excluded         = skipped(api.CauseExcluded, "A rule excludes it: {{.Rule.Reason}}")
	SameAsBase       = skipped(api.CauseSameAsBase, "It is the same as in the base.")
	Encrypted        = skipped(api.CauseEncrypted, "It is encrypted with SOPS. To check it, decrypt it in an earlier step.")
	NamelessHook     = skipped(api.CauseHook, "This hook gets a new name on each run, so it has no owners to collide with.")
	HookNeverDrifts  = skipped(api.CauseHook, "Hooks come and go, so they do not drift.")
	VolatileName     = skipped(api.CauseVolatile, "Its name differs from one render to the next, so there is nothing to compare.")
	OnlyGenerateName = rejected(api.CauseInvalid, "It has only `metadata.generateName`, and an apply needs a name. Set `metadata.name`.")
	NoName           = rejected(api.CauseInvalid, "`metadata.name` is missing or is not text. Set it, in quotes if it looks like a number or a boolean.")
	NamespaceNotText = rejected(api.CauseInvalid, "`metadata.namespace` is not text. Put it in quotes.")
	NameNotInPath    = rejected(api.CauseInvalid, "A name or namespace cannot be `.` or `..`, or hold `/` or `%`. Rename it.")
	HasManagedFields = rejected(api.CauseInvalid, "It has `metadata.managedFields`, which the server refuses in an apply. Delete that block; if this file is a dump of the cluster, pass it to `--state`.")
	RecordIsExport   = rejected(api.CauseInvalid, "It was last deployed from a copy of a live object, with {{codes .Names}}. A server-side apply of that file is refused.")
	UnknownKind      = rejected(api.CauseUnknownKind, "The cluster does not serve {{code .Kind}}. {{range $n, $name := .Names}}{{if $n}} or{{else}}Use{{end}} {{code $name}}{{else}}Check the spelling, or install its CRD first{{end}}.")
	APIUnavailable   = unchecked(api.CauseAPIUnavailable, "The server behind {{code .Name}} does not answer. See `kubectl get apiservices`.")
)

// What only a sandbox can finish.
var (
	NeedsCRD        = unchecked(api.CauseNeedsCRD, "Its CRD comes with this change, and a dry run cannot install it.")
	NeedsChangedCRD = unchecked(api.CauseNeedsCRD, "Its CRD changes with this change, and a dry run cannot update it.")
	NeedsNamespace  = unchecked(api.CauseNeedsNamespace, "Its Namespace comes with this change, and a dry run cannot create it.")
	NeedsObject     = unchecked(api.CauseNeedsObject, "It refers to an object that comes with this change, which a dry run cannot create.")
	NeedsPolicyVerb = unchecked(api.CauseNeedsPrivilege, "No policy can confine writes of admission policies to dry runs, so this identity rightly may not make them.")
	NeedsEscalate   = unchecked(api.CauseNeedsPrivilege, "It grants rights that this identity lacks, so a dry run would need `escalate` or `bind`.")
)

// The server's refusals of a manifest.
var (
	NamespaceMissing   = rejected(api.CauseNamespaceMissing, "The namespace {{code .Namespace}} does not exist. Add it to the manifests, or pass `--create-namespace` if the deployer creates it.")
	WebhookUnavailable = unchecked(api.CauseWebhookUnavailable, "A webhook does not answer: {{.Detail}}. The deploy will fail too until it does.")
	AdmissionRefuses   = rejected(api.CauseAdmission, "The cluster's admission rules refuse it: {{.Detail}}. Change the manifest, or ask whoever runs the cluster.")
	UnknownField       = rejected(api.CauseUnknownField, "It has a field that its kind does not: {{.Detail}}. Check the field's spelling and indentation, and that the cluster's version has it.")
	WrongType          = rejected(api.CauseInvalid, "It does not fit its schema: {{.Detail}}. Check the value's type; text that looks like a number or `yes` needs quotes.")
	RepeatedItem       = rejected(api.CauseInvalid, "A list has one item twice, which only server-side apply refuses: {{.Detail}}. Keep one of the two.")
	WrongTypeFilled    = rejected(api.CauseInvalid, "It does not fit its schema: {{.Detail}}. Check the value's type. Flux drops the quotes around a variable: to keep a number as text, set a variable `quote` to `\"` and write `${quote}${NAME}${quote}`.")
	StaleCopy          = rejected(api.CauseInvalid, "It is tied to an older copy of the object: {{.Detail}}. Remove `metadata.resourceVersion` and `metadata.uid`.")
	Immutable          = rejected(api.CauseImmutable, "It changes a field that cannot change: {{.Detail}}. Keep the old value, or delete and recreate the object.")
	RefusedRedacted    = unchecked(api.CauseValueUnknown, "An admission policy refuses the Secret, perhaps only because the state holds none of its values. Check it with `--cluster mirror`.")
	ImmutableRedacted  = unchecked(api.CauseValueUnknown, "The Secret is immutable and the state holds no values, so it is unknown whether it changes. Check it with `--cluster mirror`.")
	ImmutableRandom    = unchecked(api.CauseValueUnknown, "It is immutable and renders differently each time. The real deploy may keep its values through a `lookup` that had no answer here.")
	ImmutableVolatile  = skipped(api.CauseVolatile, "It is immutable and differs from one render to the next, so there is nothing to compare.")
	Unmergeable        = rejected(api.CauseInvalid, "A client-side apply cannot patch a list in which two items share a key, such as one port under TCP and UDP. Apply it server-side, or keep those two next to each other.")
	TooLongClientSide  = rejected(api.CauseInvalid, "It is too large for client-side apply, which keeps a copy of it in an annotation: {{.Detail}}. Apply it server-side, or make it smaller.")
	Invalid            = rejected(api.CauseInvalid, "The server refuses it: {{.Detail}}. Correct the manifest.")
	Clash              = rejected(api.CauseClash, "The manifest is valid, but not together with what the live object has: {{list .Names}}. The server says {{.Detail}}. No force helps.")
)

// Requests that failed whatever they carried.
var (
	TimedOut       = unchecked(api.CauseTimeout, "The time ran out. Raise `--timeout`, or see why the cluster is slow.")
	Interrupted    = unchecked(api.CauseInterrupted, "The check was interrupted. Run it again.")
	Unauthorized   = unchecked(api.CauseUnauthorized, "The cluster refused the credentials (401). They may have expired; renew them.")
	PluginFailed   = unchecked(api.CauseUnauthorized, "The kubeconfig's credential plugin failed or is not installed. Fetch a token in an earlier step, and pass it as `token`.")
	MayNotRead     = unchecked(api.CauseForbidden, missingRight+"`ssa-preflight rbac` prints the roles to grant.")
	MayNotDryRun   = unchecked(api.CauseForbidden, missingRight+"A dry run needs the rights of a real deploy; `--cluster mirror` needs only `get` and `list`.")
	Forbidden      = unchecked(api.CauseForbidden, "The cluster refused the request (403). `ssa-preflight rbac` prints the roles to grant.")
	ServerError    = unchecked(api.CauseServerError, "The API server kept answering {{.Detail}}. Run the check again when it is healthy.")
	Unreachable    = unchecked(api.CauseUnreachable, "The cluster cannot be reached: {{code .Detail}}. Check the kubeconfig's server address and the network.")
	ForeignAnswer  = unchecked(api.CauseServerError, "Something other than the API server answered, with {{.Detail}}. Check the gateway or proxy in front of it.")
	UnusableAnswer = unchecked(api.CauseServerError, "The cluster's answer is unusable: {{code .Detail}}. Check that the kubeconfig points at an API server.")
)

const missingRight = "The right to `{{.Name}}` {{code .Resource}} {{with .Namespace}}in the namespace {{code .}}{{else}}at the cluster scope{{end}} is missing. "

// What a copy of the cluster cannot answer for.
var (
	NotInSnapshot     = unchecked(api.CauseNotInState, "The snapshot does not cover this kind in this namespace. Take it again with these manifests among its paths.")
	KeptOutOfSnapshot = unchecked(api.CauseNotInState, "The snapshot leaves out what may hold a value from a Secret. Check this with `--cluster live` or `mirror`.")
	NotInSandbox      = unchecked(api.CauseNotInState, "The sandbox does not serve {{code .Kind}}. Add its CRD to the state or the manifests, or use `--cluster live`.")
	OnlyInSandbox     = rejected(api.CauseUnknownKind, "The cluster does not serve {{code .Kind}}. Use a version that it has.")
	NotReplayed       = unchecked(api.CauseNotReplayed, "{{.Detail}}")
	DefinitionLost    = say("Its CRD could not be copied. {{.Detail}}")
)

// What `report` lacks.
var (
	ShareMissing    = unchecked(api.CauseNoReport, "No report has this unit. See whether its job failed, ran on another commit, another cluster or with other settings, or was left out of the matrix.")
	ReportMissing   = unchecked(api.CauseNoReport, "There is no report here. See why its job wrote none.")
	ReportBroken    = unchecked(api.CauseNoReport, "It is not a whole JSON report{{with .Detail}} ({{code .}}){{end}}. Run its job again, with `--format json`.")
	ReportTooNew    = unchecked(api.CauseNoReport, "It has schema version {{.Count}}, which this release cannot read. Use one release in all jobs.")
	ReportOfFailure = unchecked(api.CauseNoReport, "Its job could not run. {{.Detail}}")
	SharesDiffer    = say("{{codes .Names}} were made with different {{.Detail}}, so they are not shares of one run. Run all the jobs again.")
	NoUnitReported  = say("No report has a unit on a cluster that is mapped.")
)

// What a deployer passes over or refuses.
var (
	OutsideNamespace     = rejected(api.CauseInvalid, "kubectl refuses an object outside the namespace {{code .Namespace}} that it was given. Leave out `--namespace`, or change the object's.")
	CRDsOnUpgrade        = skipped("helm-crds", "Helm applies `crds/` only when it installs a release, and this is an upgrade. Apply changes to it yourself.")
	CRDExists            = skipped("helm-crds", "A client-side deploy leaves a CRD that exists as it is.")
	CRDTooLate           = rejected(api.CauseUnknownKind, "Its CRD is not installed, and Helm installs one in time only from `crds/` on a first install. Apply the CRD before this deploy.")
	HookOfOtherPhase     = skipped(api.CauseHook, "This hook does not run on an {{.Name}}.")
	HookExists           = rejected(api.CauseHookExists, "The hook's object is left from an earlier run, and client-side Helm can only create hooks. Add `before-hook-creation` to its `helm.sh/hook-delete-policy`.")
	NotAdoptable         = rejected(api.CauseNotAdoptable, "The object exists, and Helm refuses to adopt it (invalid ownership metadata): {{with .Owner}}it belongs to the release {{code .}} and this is {{code $.Name}}{{else}}it lacks Helm's label and annotations{{end}}. Check `--release` and `--namespace`, or deploy and check with `--take-ownership`.")
	ForceClientSide      = rejected(api.CauseInvalid, "The release is still client-side, and Helm refuses to force conflicts then. Add `--server-side=true`.")
	ReleaseUnfinished    = rejected(api.CauseReleasePending, "Helm refuses to upgrade the release {{code .Name}}, because its revision {{.Count}} is `{{.Value}}`. If no deploy is running, one was cut off: see {{code (print `helm history ` (shell .Name) ` -n ` (shell .Namespace))}}, and roll back to the last good revision, or uninstall if there is none.")
	RecordUnserved       = rejected(api.CauseUnknownKind, "Helm cannot upgrade the release {{code .Name}}: its last revision has {{codes .Names}}, which the cluster no longer serves. Rewrite its record first, with the Helm plugin `mapkubeapis`.")
	RecordTooLarge       = rejected(api.CauseInvalid, "Helm cannot store the release: packed, the chart's files and what they render pass the 1 MiB that a Secret holds. List what the chart does not need in `.helmignore`.")
	NoRoomForRecord      = rejected(api.CauseNamespaceMissing, "The namespace {{code .Namespace}} does not exist, and Helm stores the release there before it creates anything. Create it first, or deploy and check with `--create-namespace`.")
	HookBeforeNamespace  = rejected(api.CauseNamespaceMissing, "The hook {{code (print .Kind ` ` .Value)}} runs before its namespace {{code .Namespace}} exists. Create that before this deploy, or make it an earlier hook.")
	CreatedTwice         = rejected(api.CauseInvalid, "The chart has this new object twice, and client-side Helm fails when it creates the second. Keep one, or if one is a hook, give it the delete policy `hook-succeeded`.")
	NestedAnnotation     = rejected(api.CauseInvalid, "One of its annotations is a map or a list, which Helm cannot read. Put the value in quotes.")
	DefinedTwice         = rejected(api.CauseRender, "It is also defined in {{code .File}}, and Flux's build fails on an object that it has already. Keep one definition.")
	NoCRDInCRDs          = skipped("helm-crds", "Flux applies only CRDs from `crds/`. Move it to `templates/`.")
	ForceServerSide      = rejected(api.CauseInvalid, "Argo CD fails on an object that has the sync option `Force=true`, in Git or live, under server-side apply. Remove the option from both, or add `Replace=true` if the object may be deleted on each sync.")
	NoDefaultNamespace   = rejected(api.CauseNamespaceMissing, "It has no `metadata.namespace`, and {{.Deployer}} has no default. Set it{{with .Kind}}, or if the {{.}} has a `targetNamespace`, pass `--kustomization` or `--namespace`{{end}}.")
	CollidesInTarget     = rejected(api.CauseRender, "The `targetNamespace` {{code .Namespace}} gives it the same name as an earlier object, so Flux's build fails. Remove or rename one of the two.")
	TargetNamespaceFails = rejected(api.CauseRender, "Kustomize cannot set the `targetNamespace` on these objects: {{quoted .Detail}}. Run `flux build kustomization`"+fullMessage)
	MalformedVariable    = rejected(api.CauseRender, "It has a `${` that Flux cannot read as a variable. Write `$${` if it is meant literally, or annotate it with `kustomize.toolkit.fluxcd.io/substitute: disabled`.")
	HookNotSynced        = skipped(api.CauseHook, "Argo CD does not apply this hook in an ordinary sync.")
	FluxIgnores          = skipped("flux-ignored", "Flux does not apply it: `{{.Annotation}}` is `{{.Value}}`.")
	FluxOnlyCreates      = skipped("flux-ignored", "It exists, and Flux only creates it: `{{.Annotation}}` is `IfNotPresent`.")
	UnfilledVariable     = unchecked(api.CauseUnfilledVariable, "It uses {{with .Names}}{{codes .}}{{else}}a variable{{end}}, which Flux fills at deploy time. Pass `--substitute NAME=VALUE`, or write `$${NAME}` if it is meant literally.")
	BrokenByVariable     = rejected(api.CauseRender, "It is no longer valid YAML once its variables are filled. Check the values for quotes and colons.")
)

// What a check leaves out.
var (
	NotManifest        = omitted(api.OmittedNotManifest, "No Kubernetes manifest is in it.")
	NotInKustomization = omitted(api.OmittedUnread, "The kustomization in {{code .File}} does not read it. List it there, or name it as a path if something else deploys it.")
	NotIncluded        = omitted(api.OmittedUnread, "It belongs to the Kustomize component {{code .File}}, which nothing in the paths includes. Add the overlay that does, or name the file as a path.")
	NotInChart         = omitted(api.OmittedUnread, "The `Chart.yaml` in {{code .File}} makes that folder a chart, which does not render this file. Name it as a path if something else deploys it.")
	NotRendered        = omitted(api.OmittedUnread, "Jsonnet is rendered only for an Argo CD Application. Pipe its output to `-`.")
	NotFollowed        = omitted(api.OmittedNotFollowed, "What it deploys was not checked, only the object itself. {{if .Unseen}}Check that chart or folder as a path of its own{{else}}Leave out `--follow=false` to check that too{{end}}.")
	AssumedTarget      = omitted(api.OmittedAssumed, "Flux has deployed manifests that name no namespace, so its Kustomization is taken to have the `targetNamespace` {{code .Namespace}}. Without one, the deploy fails. Pass `--kustomization` or `--namespace` to be sure.")
	RulesUnread        = omitted(api.OmittedAdmission, "The cluster may refuse what the sandbox accepts.{{with .Names}} Its rules of the kinds {{list .}} {{if $.Unseen}}are not in the snapshot: take it again, with a role that `ssa-preflight rbac` prints{{else}}could not be read: grant what `ssa-preflight rbac` prints{{end}}.{{end}}{{if .Might}} Its OpenAPI schema could not be read, so a field that is too new for it may pass.{{end}}")
	RulesNotSaved      = omitted(api.OmittedPartialState, "The snapshot is from an earlier release, and lacks the cluster's admission policies, quotas, LimitRanges, webhooks and node ports, and which fields its version has. Take it again.")
	SettingUnread      = omitted(api.OmittedSetting, "It has `{{.Field}}`, which this check does not apply, so the real deploy may differ. Pass the same values, or pipe in what it renders.")
)
