package deployers

// Generic is a plain server-side apply under a given manager name.
var Generic = &Deployer{Title: "the deploy", ForceCommand: kubectlForce}

var table = []*Deployer{
	{
		Name: "kubectl", Title: "kubectl", Manager: "kubectl",
		Sources: []Source{Plain, Kustomize}, PrunesLastApplied: true, EnforcesNamespace: true,
		ForceCommand: kubectlForce,
	},
	{
		Name: "kubectl-client-side", Title: "kubectl", Manager: clientSideKubectl, ClientSide: true,
		Sources: []Source{Plain, Kustomize}, EnforcesNamespace: true,
	},
	{
		Name: "helm", Title: "Helm", Manager: "helm", Switchable: true, Releases: true, ForcesAll: true,
		Sources: []Source{Chart}, Marks: helmMarks,
		Treat: treatHelm, ForceCommand: helmForce,
	},
	{
		Name: "argocd", Title: "Argo CD", Manager: "argocd-controller", ClientSide: true, Switchable: true, Forces: true,
		Marks: argoMarks, SettingsKind: "Application",
		Unread: []string{
			"spec.sources", "spec.source.kustomize", "spec.source.plugin",
			"spec.source.helm.valueFiles", "spec.source.helm.values", "spec.source.helm.valuesObject", "spec.source.helm.parameters",
		},
		Treat: treatArgo, Ignores: argoIgnores, CedeSetting: argoCede,
	},
	{
		Name: "flux", Title: "Flux", Manager: "kustomize-controller", Forces: true, Substitutes: true, ForCharts: "flux-helm",
		Sources: []Source{Plain, Kustomize}, Marks: fluxMarks, SettingsKind: "Kustomization",
		Unread: []string{"spec.namePrefix", "spec.nameSuffix", "spec.images", "spec.patches", "spec.components", "spec.postBuild.substituteFrom"},
		Treat:  treatFlux, Ignores: fluxIgnores, CedeSetting: fluxCede,
	},
	{
		Name: "flux-helm", Title: "Flux", Manager: "helm-controller", Switchable: true, Forces: true, Releases: true,
		Sources: []Source{Chart}, Marks: append(fluxHelmMarks, helmMarks...),
		Treat: treatFluxHelm,
	},
	{
		Name: "kix", Title: "Kix", Manager: "kix", ForcesAll: true, Generates: true,
		Sources: []Source{Plain},
		Ignores: kixIgnores, CedeSetting: kixCede, ForceCommand: func(Run, Subject) string { return "kix deploy --force-conflicts" },
	},
	{
		Name: "atmos", Title: "Atmos", Manager: "atmos", Switchable: true, Releases: true, ForcesAll: true,
		Sources: []Source{Chart}, Marks: helmMarks,
		Treat: treatHelm, ForceCommand: atmosForce,
	},
	{
		Name: "atmos-kubernetes", Title: "Atmos", Manager: "atmos", Forces: true,
		Sources: []Source{Plain, Kustomize},
	},
}
