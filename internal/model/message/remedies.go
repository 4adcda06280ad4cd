package message

// inquire ends on the way to merge without an answer, where there is one.
func inquire(question string) Action {
	return beforeMerge(do(question + "{{if .Might}} To {{.Merge}} before that is settled, give {{codes .Names}} the live value in Git.{{end}}"))
}

// What to find out before a review can end.
var (
	AgreeOnDeployer = inquire("{{capital .Rival}} deploys this object too. Agree on which of the two does, and take it out of the other.")
	FindPipeline    = inquire("Find out whether {{.Who}} still deploys {{codes .Names}}. If it does, take the field out of one side; if not, add a force rule.")
	FindPurpose     = inquire("Find out why {{.Who}} writes {{codes .Names}}, and whether it can be told not to.")
	FindController  = inquire("Find out whether the controller of {{code .Controller}} manages {{codes .Names}}.")
	FindWriter      = inquire("Find out what runs under the name {{code .Manager}}. If it keeps writing {{codes .Names}}, reconfigure it or take the field out of Git; if not, add a force rule.")
	ChooseSource    = inquire("Decide whether Git or {{.Who}} should set {{codes .Names}}, and stop the other from setting it.")
	SettleWithOwner = inquire("Git can neither drop {{codes .Names}} nor safely take it from {{.Who}}. Settle it with whoever runs that.")
	FindAutoscaler  = inquire("See whether an autoscaler still targets it. If one does, take `replicas` out of Git; if not, add a force rule.")
	SupplyValue     = beforeMerge(do("Give the deploy the live value of {{codes .Names}}, or take the field out of Git. If Git's value is the right one, add a force rule."))
	CatchUp         = inChange(do("Set {{codes .Names}} in Git to the live version or a later one. If you mean to roll back, add a force rule."))
	SettleByHand    = beforeMerge(do("The usual remedy failed in a sandbox, so this needs a closer look. {{.Detail}}"))
	StateReplicas   = inChange(do("Set `replicas` to the count that should run."))
	AgreeWithLive   = inChange(do("The server refuses Git's value of {{codes .Names}}, so give it the live one."))
	ShowOwners      = paste("This shows every owner:", "sh", "kubectl get {{.Address}} --show-managed-fields -o jsonpath='{.metadata.managedFields}'{{.On}}")
)

// Ways to cede.
var (
	DeleteLines      = inChange(paste("Delete {{codes .Names}} from Git{{if .Fixable}}, by hand or with `ssa-preflight fix`{{end}}:", "diff", "{{.Snippet}}"))
	DeleteByHand     = inChange(do("Delete {{codes .Names}} from {{code .File}} by hand; a YAML anchor or the layout keeps it from being a simple edit."))
	RemoveFromSource = inChange(do("Remove {{codes .Names}} from the source that renders this object."))
	PatchOut         = inChange(paste("Remove {{codes .Names}} where it is set, or add this patch to the kustomization in {{code .File}}:", "yaml", "{{.Snippet}}"))
	StopRendering    = inChange(do("Stop rendering {{codes .Names}} in {{code .File}}, with a value or a condition."))
	GuardReplicas    = inChange(paste("Stop rendering {{codes .Names}} in {{code .File}}, with a value or a condition such as this:", "yaml", "{{.Snippet}}"))
	UnsetInValues    = inChange(paste("Stop the chart from rendering {{codes .Names}}, with a value{{with .File}} in {{code .}}{{end}}. If it has no such value, add this to the HelmRelease:", "yaml", "spec:\n  postRenderers:\n    - kustomize:{{indent 8 .Snippet}}"))
	PostRender       = inChange(paste("Stop the chart from rendering {{codes .Names}}. If it has no value for that, give Helm a post-renderer that applies this Kustomize patch:", "yaml", "{{.Snippet}}"))
	NoValueOmits     = inChange(paste("No value of the chart leaves out only {{codes .Names}}.{{with .Value}} {{code .}} does, but it also adds or changes a {{$.Detail}}.{{end}} "+
		"{{with .File}}Take it out of {{code .}}, or give{{else}}Give{{end}} Helm a post-renderer that applies this Kustomize patch:", "yaml", "{{.Snippet}}"))
	RemoveWhereSet         = inChange(do("Remove {{codes .Names}} where it is set. A patch in {{code .File}} does not, since something sets it afterwards."))
	InNextFix              = inChange(do("`ssa-preflight fix` edits for {{.Count}} objects of a unit at a time, so run it again until these are ceded too."))
	SetValues              = inChange(paste("Give the chart these values. It then renders the same, but for {{codes .Names}}:", "yaml", "{{.Snippet}}"))
	Amend                  = inChange(paste("Stop setting {{codes .Names}}, with {{.Detail}}. Make this edit by hand, or with `ssa-preflight fix`:", "diff", "{{.Snippet}}"))
	AmendUnseen            = inChange(paste("Stop setting {{codes .Names}}, with {{.Detail}}. {{if .Snippet}}Add this to{{else}}Edit{{end}} {{code .File}}{{if .Might}}, and take the object out of its `replicas`,{{end}} by hand, or with `ssa-preflight fix`.", "yaml", "{{.Snippet}}"))
	PatchInDeployer        = inChange(paste("Remove {{codes .Names}} where it is set, or add this patch to the Flux Kustomization:", "yaml", "spec:{{indent 2 .Snippet}}"))
	IgnoreDifferences      = inChange(paste("Add this to the Argo CD Application; both halves are needed.{{if .Unseen}} Then pass it with `--application`, so that this check sees it.{{end}}", "yaml", "{{.Snippet}}"))
	IgnoreDifferencesEarly = inChange(paste("Add this to the Argo CD Application; both halves are needed. Argo CD may sync the merge before it has the rule, so in the same change give the field its live value.", "yaml", "{{.Snippet}}"))
	IgnoreInFlux           = inChange(paste("Add this to the Flux Kustomization (kustomize-controller 1.9 or later).{{if .Unseen}} Then pass it with `--kustomization`, so that this check sees it.{{end}}", "yaml", "{{.Snippet}}"))
	StopDeploying          = inChange(do("Take the whole object out of {{code .File}}, and use the one that the platform installs."))
	SetOnlyAtFirst         = inChange(do("Deploy {{codes .Names}} only when the object is first created, as a chart can with `.Release.IsInstall`. Do not just delete it: a new cluster needs your part of it."))
	CedeApart              = inChange(do("Stop setting {{codes .Names}} here alone, in an overlay or a copy. {{code .File}} is shared with {{.Detail}}, which may need it."))
	ForcedTogether         = do("The steps for {{code .Field}} take this object's other fields too.")
	CededTogether          = do("The steps for {{code .Field}} cede this object's other fields too.")
	CedeInKix              = inChange(paste("Set this on the resource in Kix.", "nix", "{{.Snippet}}"))
)

// The means of an edit that cedes.
var (
	ByOverlay      = say("an edit of the overlay")
	ByValue        = say("the chart value that leaves it out")
	ByPostRenderer = say("a post-renderer, since no chart value leaves it out")
	ByLiveValue    = say("its live value for this one merge, which may be synced before the rule is")
	ByIgnoreRule   = say("an ignore rule")
)

// What must come before a cede, so that the live value survives it.
var (
	EditLastApplied = beforeMerge(paste("A client-side apply resets a field that leaves the manifest. So first take {{codes .Names}} out of kubectl's record of the last apply:", "sh",
		"kubectl apply view-last-applied {{.Address}} -o json{{.On}} | kubectl patch --local -f - -o json --type=json -p {{shell .Snippet}} | "+
			"kubectl apply set-last-applied -f -{{with .Namespace}} -n {{shell .}}{{end}}{{.On}}"))
	UpgradeServerSide = atDeploy(do("A client-side upgrade resets a field that leaves the chart, so make this upgrade with `--server-side=true`."))
	AwaitNewOwner     = beforeMerge(do("Nobody else owns the field yet, so dropping it now would lose its live value. Wait until its new owner has written it."))
	HandOverReplicas  = beforeMerge(paste("Dropping `replicas` now would reset the count to 1. So first have the cluster keep the current count, until the autoscaler takes over. This command changes no value:",
		"sh", "echo {{shell .Snippet}} | kubectl apply --server-side --field-manager={{.Manager}} -f - -n {{shell .Namespace}}{{.On}}"))
)

func force(lead string) Action {
	return atDeploy(paste(lead+"{{if .Placeholders}}. Fill in the words in capitals{{else if .Piped}}. Pipe the rendered manifests into this{{end}}:", "sh", "{{.Snippet}}"))
}

// When to run a command that the old manifests would undo, or turn to harm.
var (
	RunLast       = say("Run this shortly before the {{.Merge}}, so that the old manifests are not deployed again in between.")
	RunAfterMerge = say("Run this after the {{.Merge}}, and then have the deploy retried. It fails until then, so this check needs a rule that accepts it.")
)

const jsonPatch = "kubectl patch {{.Address}}{{.On}} --type=json -p {{shell .Snippet}}"

// Ways to force, or to make a force unnecessary.
var (
	CopyIntoGit    = do("If the live value of {{code .Field}} should stay, copy it into Git and the conflict goes away.")
	SetInGit       = do("If the live value should stay, set {{code .Field}} to {{code .Value}} in Git and the conflict goes away.")
	PasteIntoGit   = paste("If the live value should stay, set {{code .Field}} to this in Git and the conflict goes away:", "yaml", "{{.Snippet}}")
	AcceptTakeover = inChange(paste("{{capital .Deployer}} will overwrite {{codes .Names}} without asking.{{if .Might}} If the live value should stay, copy it into Git.{{end}} "+
		"To accept the overwrite, so that this check passes, add this under `rules:` in `.ssa-preflight.yaml`:", "yaml", "{{.Snippet}}"))
	TakenAsApproved = atDeploy(do("{{capital .Deployer}} takes {{codes .Names}}, as a rule approves."))
	Release         = beforeMerge(paste("{{if .Might}}To keep the live value, copy it into Git. To replace it, let the deploy {{else if or .Names .Detail}}Let the deploy {{end}}"+
		"{{with .Names}}take {{codes .}}{{end}}{{if and .Names .Detail}} and {{end}}{{with .Detail}}remove the old {{.}}{{end}}{{if or .Names .Detail}}. {{end}}"+
		"{{with .Stale}}End the old claim of {{codes .}} to what Git sets, so that what leaves Git will leave the cluster. {{end}}"+
		"{{with .Manager}}If {{code .}} still deploys it, change it there too. {{end}}{{with .Value}}{{.}} {{end}}"+
		"This command only changes Kubernetes' record of who set it, and restarts nothing:", "sh", jsonPatch))
	MindOtherForces = say("The force flag also takes {{codes .Names}}, so cede or settle the fields there first.")
	ForceOnce       = force("Deploy once with the force flag, then go back to deploying without it")
	CedeThenForce   = force("A force takes every field of the object, so cede the others first, then force once")
	ReviewThenForce = force("A force takes every field of the object, so settle those under review first, then force once")
)

const cannotChange = "{{with .Names}}{{codes .}}{{else}}A field{{end}} cannot change on an object that exists. "

// Ways out of a refusal.
var (
	ClearLive = beforeMerge(paste("A client-side deploy leaves {{.Detail}} in place, where it clashes with the manifest. "+
		"{{.Value}} This makes that one change at once, which restarts the Pods if it is in their template:", "sh", jsonPatch))
	StopBlocker = beforeMerge(do("{{capital .Who}} keeps writing {{codes .Names}}, which clashes with the manifest. Reconfigure it, or make Git agree with it."))
	ClearByHand = beforeMerge(do("Remove {{.Detail}} from the live object, or make Git agree with it."))
	KeepOneItem = inChange(do("The list {{code .Field}} has {{code .Value}} twice, which server-side apply refuses. " +
		"Keep one of the two: the last, if it is meant to override the first."))
	DropUnknownField = inChange(do("Delete {{code .Field}}, which its kind does not have: a client-side deploy drops it, and a server-side one fails on it. If it is meant to have an effect, correct its spelling or its indentation."))
	DropExportFields = inChange(do("Delete {{codes .Names}} from the manifest. If Git has no such line, someone applied a copy by hand, and only `ssa-preflight check` on the real manifest can tell whether that passes."))
	Recreate         = atDeploy(paste(cannotChange+"Put the old value back, or delete the object after the {{.Merge}}, so that the deploy creates it again. {{.Detail}}", "sh",
		`[ "$(kubectl get {{.Address}}{{.On}} --ignore-not-found -o jsonpath='{.metadata.uid}')" != {{shell .Value}} ] || `+
			"kubectl delete {{.Address}}{{.On}}{{with .Snippet}} {{.}}{{end}}"))
	KeepOrReplace = inChange(do(cannotChange + "Put the old value back, or deploy it under a new name and move over. {{.Detail}}"))
)

// What deleting an object interrupts.
var (
	OrphansPods   = say("Its Pods keep running and their claims stay. The new object adopts them, and existing claims do not change.")
	ReplacesPods  = say("The new selector cannot adopt its Pods, so they stop, and it is down until the deploy has started new ones. Their claims stay.")
	TakesClaims   = say("The new selector cannot adopt its Pods, and under `whenDeleted: Delete` their claims would be deleted with it.")
	StopsPods     = say("Its Pods stop, so it is down until the deploy has started new ones.")
	StopsJob      = say("A run in progress stops, and the deploy runs the Job again.")
	DropsTraffic  = say("It takes no traffic until the deploy, and may get new addresses.")
	DropsAccess   = say("Its subjects lose that access until the deploy.")
	BlocksStarts  = say("Running Pods keep what they have, but none that needs it can start until the deploy. What Git does not have of it is lost.")
	MissedByUsers = say("Whatever refers to it does without it until the deploy.")
	DestroysData  = say("Do not delete it: that destroys what it holds.")
	MayTearDown   = say("Deleting it may make its operator tear down what it manages.")
)

// Subject opens a step of the plan.
var Subject = say("{{codes .Names}}{{if .Unseen}} (the details list them){{end}}{{with .Detail}} in {{.}}{{end}}")
