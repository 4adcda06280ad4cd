package message

func inquire(question string) Action {
	return paste(question+" This shows every owner:", "sh", "kubectl get {{.Address}} --show-managed-fields -o jsonpath='{.metadata.managedFields}'")
}

// What to find out before a review can end.
var (
	AgreeOnDeployer = inquire("Agree on which tool deploys this object.")
	FindPipeline    = inquire("Find out whether that pipeline still runs. If it does, remove the field or the object from one side; if not, force once.")
	FindPurpose     = inquire("Find out why it writes the field, and whether it can be told not to.")
	FindController  = inquire("Find out whether that controller manages this field.")
	FindWriter      = inquire("Find out what runs under that name; the time and the other fields that it owns are the clues. If it keeps writing, it must be reconfigured before any force.")
	ChooseSource    = inquire("Decide whether Git or {{.Who}} should set {{codes .Names}}, and take it out of the other.")
	SupplyValue     = inquire("Give the deploy the real value of {{codes .Names}}, or take the field out of Git.")
	CatchUp         = inquire("Set {{codes .Names}} in Git to the live version or a later one, unless you mean to roll back.")
	SettleWithOwner = inquire("Neither ceding nor forcing works as the manifest stands; settle it with the field's owner.")
	FindAutoscaler  = paste("See whether an autoscaler still targets it. If one does, remove the field from the manifest; if not, force once. This shows every owner:", "sh", "kubectl get hpa -n {{shell .Namespace}}")
)

// Ways to cede.
var (
	DeleteLines            = paste("Delete {{codes .Names}} from {{code .File}}:", "diff", "{{.Snippet}}")
	DeleteByHand           = do("Delete {{codes .Names}} from {{code .File}} by hand; a YAML anchor or the layout keeps it from being a simple edit.")
	RemoveFromSource       = do("Remove {{codes .Names}} from the source that renders this object.")
	PatchOut               = paste("Remove {{codes .Names}} where it is set, or add this patch to the kustomization in {{code .File}}:", "yaml", "{{.Snippet}}")
	StopRendering          = do("Stop rendering {{codes .Names}} in {{code .File}}, with a value or a condition.")
	GuardReplicas          = paste("Stop rendering {{codes .Names}} in {{code .File}}, with a value or a condition.", "yaml", "{{.Snippet}}")
	UnsetInValues          = paste("Stop the chart from rendering {{codes .Names}}, with a value in {{code .File}}. If it has no such value, add this to the HelmRelease:", "yaml", "spec:\n  postRenderers:\n    - kustomize:{{indent 8 .Snippet}}")
	PatchInDeployer        = paste("Remove {{codes .Names}} where it is set, or add this patch to the Flux Kustomization:", "yaml", "spec:{{indent 2 .Snippet}}")
	IgnoreDifferences      = paste("Add this to the Argo CD Application; both halves are needed.{{if .Unseen}} Then pass it with `--application`, so that this check sees it.{{end}}", "yaml", "{{.Snippet}}")
	IgnoreDifferencesEarly = paste("Add this to the Argo CD Application; both halves are needed. Argo CD may sync the merge before it has the rule, so in the same change give the field its live value.", "yaml", "{{.Snippet}}")
	IgnoreInFlux           = paste("Add this to the Flux Kustomization (kustomize-controller 1.9 or later).{{if .Unseen}} Then pass it with `--kustomization`, so that this check sees it.{{end}}", "yaml", "{{.Snippet}}")
	CededTogether          = do("The steps for {{code .Field}} cede this object's other fields too.")
	CedeInKix              = paste("Set this on the resource in Kix.", "nix", "{{.Snippet}}")
)

// What must come before a cede, so that the live value survives it.
var (
	EditLastApplied   = paste("A client-side apply resets a field that leaves the manifest. First delete it from kubectl's record of the last apply:", "sh", "kubectl apply edit-last-applied {{.Address}}")
	UpgradeServerSide = do("A client-side upgrade resets a field that leaves the chart, so make this upgrade with `--server-side=true`.")
	AwaitNewOwner     = do("Nobody else owns the field yet, so dropping it now would lose its live value. Wait until its new owner has written it.")
	HandOverReplicas  = paste("Nobody else owns the count yet, so dropping it now would reset it to 1. First hand the current count to a temporary manager:",
		"sh", "kubectl apply --server-side --field-manager=handover-to-autoscaler -f - <<'EOF'\n{{.Snippet}}EOF")
)

func force(lead string) Action {
	return paste(lead+"{{if .Placeholders}}. Fill in the words in capitals{{else if .Piped}}. Pipe the rendered manifests into this{{end}}:", "sh", "{{.Snippet}}")
}

// Ways to force, or to make a force unnecessary.
var (
	CopyIntoGit     = do("If the live value of {{code .Field}} should stay, copy it into Git and the conflict goes away.")
	SetInGit        = do("If the live value should stay, set {{code .Field}} to {{code .Value}} in Git and the conflict goes away.")
	PasteIntoGit    = paste("If the live value should stay, set {{code .Field}} to this in Git and the conflict goes away:", "yaml", "{{.Snippet}}")
	AcceptTakeover  = do("{{capital .Deployer}} takes the field by itself on the next deploy. To accept that, add a force rule to the config file.")
	MindOtherForces = do("The same command also forces {{codes .Names}}, so cede or settle the fields there first.")
	ForceOnce       = force("Deploy once with the force flag, then go back to deploying without it")
	CedeThenForce   = force("A force takes every field of the object, so cede the others first, then force once")
	ReviewThenForce = force("A force takes every field of the object, so settle those under review first, then force once")
)
