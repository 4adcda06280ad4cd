package parity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file has the parts of a generated case that come from others, and the mistakes in its head.

var metadataEdits = []string{
	"metadata: {labels: {tier: edited}}",
	"metadata: {labels: {added: edited}}",
	"metadata: {annotations: {example.com/note: edited}}",
}

func (g *generator) addHistory() {
	for _, s := range g.plainObjects() {
		switch {
		case s.isDeployedByBase():
			g.addWrites(s)
		case s.base == nil && s.head != nil && g.chance(15):
			g.history = append(g.history, g.foreignCreation(s)...)
		}
	}
}

// foreignCreation lets someone else make an object before the deploy has it.
func (g *generator) foreignCreation(s *subject) []step {
	// The kind of a Widget may not be served yet, and a Service's node port may be taken.
	if s.kind.kind == widgetKind.kind || s.kind.kind == serviceKind.kind {
		return nil
	}
	object := s.manifest(newVariant(g.random, nil))
	return []step{oneOf(g,
		step{"kubectl-client-side-apply", verbClientSide, object},
		step{"kubectl", verbApply, object},
		step{"kubectl-create", verbCreate, object},
		step{"Terraform", verbApply, object},
	)}
}

// addWrites gives a deployed object its past: who had it before the base, and who has written to it since.
func (g *generator) addWrites(s *subject) {
	// The base must deploy, so it adopts only kinds of which any version can follow any other.
	isAdoptable := slices.Contains([]string{"ConfigMap", "Secret", "ServiceAccount", "Role"}, s.kind.kind)
	if isAdoptable && (!g.uses(helm{}) || g.settings.TakeOwnership) && g.chance(20) {
		g.before = append(g.before, g.foreignCreation(s)...)
	}
	if g.chance(4) {
		g.history = append(g.history, step{"kubectl", verbDelete, s.stub("")})
		return
	}
	// Where a conflict fails the deploy, fewer writes keep most cases passing.
	percent := 35
	if g.deployer.isServerSide && (g.uses(kubectl{}) || g.uses(helm{})) {
		percent = 20
	}
	for g.chance(percent) {
		g.history = append(g.history, g.write(s))
	}
}

func (g *generator) write(s *subject) step {
	isWorkload := s.apiVersion == "apps/v1"
	switch {
	case isWorkload && g.chance(25):
		manager := oneOf(g, "kubectl", "kube-controller-manager")
		return step{manager, verbScale, s.stub(oneOf(g, "spec: {replicas: 5}", "spec: {replicas: 0}"))}
	case isWorkload && g.chance(15):
		return step{"kube-controller-manager", verbStatus, s.stub("status: {observedGeneration: 1, replicas: 2}")}
	case s.kind.kind == widgetKind.kind && g.chance(20):
		return step{"operator", verbStatus, s.stub("status: {phase: Ready}")}
	}
	edit := oneOf(g, metadataEdits...)
	if len(s.edits) > 0 && g.chance(75) {
		edit = oneOf(g, s.edits...)
	}
	if g.chance(30) {
		// A second apply under one name would remove what the first has set, which may be a required field.
		manager := "operator"
		if slices.ContainsFunc(g.history, func(each step) bool { return each.Manager == manager }) {
			manager = fmt.Sprint("operator-", len(g.history))
		}
		return step{manager, verbApply, s.stub(edit)}
	}
	return step{oneOf(g, "kubectl-edit", "kubectl-patch", "k9s", "Reloader"), verbPatch, s.stub(edit)}
}

// addRules adds an admission rule, and objects that meet it. The rule is in the cluster before the head is deployed,
// since the server's admission learns of a rule late: an object that follows it in one deploy is a race.
func (g *generator) addRules() {
	if !g.chance(30) {
		return
	}
	isBroken := g.chance(25)
	oneOf(g, g.addLimitRange, g.addQuota, g.addPodSecurity, g.addPolicy)(isBroken)
}

func (g *generator) addLimitRange(isBroken bool) {
	limits := kind{apiVersion: "v1", kind: "LimitRange", name: "limits"}.stub(
		"spec: {limits: [{type: Container, default: {cpu: 500m}, defaultRequest: {cpu: 100m}, max: {cpu: '1'}}]}")
	if g.chance(70) {
		g.existing = append(g.existing, documentOf(limits))
	} else {
		g.history = append(g.history, step{"platform", verbApply, limits})
	}
	resources := g.sometimes(50, "resources: {limits: {cpu: 800m}}")
	if isBroken {
		resources = "resources: {limits: {cpu: '2'}}"
	}
	g.addNew(podKind.named("limited"), podSpec(join("image: 'shell:1'", resources)))
}

// addQuota limits a kind that nothing else in the case has, so that the usage which the history sets is true enough.
func (g *generator) addQuota(isBroken bool) {
	const counted = "count/networkpolicies.networking.k8s.io"
	wanted := 1 + g.random.IntN(2)
	room := wanted
	if isBroken {
		room--
	}
	quota := kind{apiVersion: "v1", kind: "ResourceQuota", name: "quota"}
	hard := fmt.Sprintf("hard: {%s: '5'}", counted)
	used := fmt.Sprintf("used: {%s: '%d'}", counted, 5-room)
	g.history = append(g.history,
		step{"platform", verbApply, quota.stub("spec: " + mapping(hard))},
		step{"kube-controller-manager", verbStatus, quota.stub("status: " + mapping(hard, used))},
	)
	policy := kind{apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy"}
	const body = "spec: {podSelector: {}}"
	first := g.addNew(policy.named("deny-a"), body)
	if wanted > 1 {
		g.separate(first, g.addNew(policy.named("deny-b"), body))
	}
}

// separate orders two new objects of one kind that compete for something. Argo CD creates the objects of a wave at
// once, and so does Helm in an install, so which of the two fails would be a race.
func (g *generator) separate(first, second *subject) {
	switch {
	case g.uses(argoCD{}):
		annotate(second.head, argoWave, "3")
	case g.usesHelm() && g.isInstall:
		annotate(first.head, helmHook, "pre-install,pre-upgrade")
	}
}

func (g *generator) addPodSecurity(isBroken bool) {
	label := namespaceKind.named("$NS").stub("metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}")
	g.history = append(g.history, step{"kubectl-label", verbPatch, label})
	privilege := ""
	if isBroken {
		privilege = "hostNetwork: true"
	}
	g.addNew(podKind.named("agent"), podSpec("image: 'agent:1'", privilege))
}

func (g *generator) addPolicy(isBroken bool) {
	policy := kind{
		apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingAdmissionPolicy", name: "$NS-policy",
		isClusterScoped: true,
	}
	binding := policy
	binding.kind = "ValidatingAdmissionPolicyBinding"
	g.existing = append(g.existing,
		documentOf(policy.stub(`spec: {
			matchConstraints: {
				namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
				resourceRules: [{apiGroups: ['', apps], apiVersions: [v1], operations: [CREATE, UPDATE],
					resources: [configmaps, deployments, services]}]},
			validations: [{message: it is experimental,
				expression: "!has(object.metadata.labels) || !('experimental' in object.metadata.labels)"}]}`)),
		documentOf(binding.stub("spec: {policyName: $NS-policy, validationActions: [Deny]}")),
	)
	judged := g.add(configMapKind.named("judged"))
	if isBroken {
		overlay(judged.head, fromYAML("metadata: {labels: {experimental: 'true'}}"))
	}
}

// addFault puts one or two mistakes into the head. The second shows whether the check goes on past the first.
func (g *generator) addFault() {
	for range 1 + g.random.IntN(2) {
		oneOf(g, g.changeImmutable, g.changeImmutable, g.addInvalidValue, g.addInvalidValue, g.addStray)()
	}
}

func (g *generator) changeImmutable() {
	candidates := seq.Where(g.plainObjects(), func(s *subject) bool {
		return s.base != nil && s.head != nil && s.immutable != ""
	})
	if len(candidates) == 0 {
		return
	}
	s := oneOf(g, candidates...)
	overlay(s.head, fromYAML(s.immutable))
	switch {
	case g.uses(kustomizeController{}) && g.chance(50):
		annotate(s.head, fluxPrefix+"force", "enabled")
	case g.uses(argoCD{}) && g.chance(50):
		annotate(s.head, argoOptions, oneOf(g, "Force=true", "Force=true,Replace=true"))
	}
}

func (g *generator) addInvalidValue() {
	candidates := seq.Where(g.objects, func(s *subject) bool { return s.head != nil && len(s.invalid) > 0 })
	s := oneOf(g, candidates...)
	overlay(s.head, fromYAML(oneOf(g, s.invalid...)))
}

// addStray adds an object that lacks its namespace, its kind or a free node port.
func (g *generator) addStray() {
	name := fmt.Sprint("stray-", len(g.objects))
	asksForPorts := slices.ContainsFunc(g.objects, func(s *subject) bool { return s.kind.kind == serviceKind.kind })
	switch roll := g.random.IntN(3); {
	case roll == 0:
		g.addNew(configMapKind.named(name), "metadata: {namespace: $NS-absent}")
	case roll == 1 || asksForPorts:
		g.addNew(kind{apiVersion: "absent.$NS.example.com/v1", kind: "Gadget", name: name}, "spec: {size: 1}")
	default:
		const body = "spec: {type: NodePort, ports: [{port: 80, nodePort: $PORT1}]}"
		g.separate(g.addNew(serviceKind.named(name+"-a"), body), g.addNew(serviceKind.named(name+"-b"), body))
	}
}

// avoidNodePortRace keeps a Service from asking for a new node port where its deployer patches its managedFields and
// applies it at once. The server may try that apply on a stale copy from its cache, and allocates the port in that try.
// Its second try then finds the port taken.
// https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/registry/generic/registry/store.go
func (g *generator) avoidNodePortRace() {
	isEditedByKubectl := slices.ContainsFunc(g.history, func(each step) bool {
		return each.Object["kind"] == serviceKind.kind && strings.HasPrefix(each.Manager, "kubectl")
	})
	helmMigrates := g.usesHelm() && g.settings.ClientSideBase
	fluxCleans := g.uses(kustomizeController{}) && isEditedByKubectl
	if !helmMigrates && !fluxCleans {
		return
	}
	firstPort := func(manifest map[string]any) map[string]any {
		return fields.Or[[]any](manifest, nil, "spec", "ports")[0].(map[string]any)
	}
	for _, s := range g.objects {
		if s.kind.kind != serviceKind.kind || s.base == nil || s.head == nil {
			continue
		}
		if firstPort(s.head)["nodePort"] != firstPort(s.base)["nodePort"] {
			delete(firstPort(s.head), "nodePort")
		}
	}
}
