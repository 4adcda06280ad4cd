// Package managedfields reads who owns an object's fields, and says who is behind a field manager's name.
package managedfields

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Class says whether a manager will write again, and whether it should.
type Class string

// The classes of manager.
const (
	Controller  Class = "controller"  // keeps writing, by design
	Person      Class = "person"      // wrote once
	Deployer    Class = "deployer"    // applies someone's manifests
	Predecessor Class = "predecessor" // history, with no writer behind it
	Unknown     Class = "unknown"
)

// Manager is one row of the table.
type Manager struct {
	// Name may hold `*`. An empty Operation or Subresource matches any.
	Name, Operation, Subresource string

	Class       Class
	Description string
	// Fields are the patterns that a controller is meant to own. On other fields it gets no benefit of the doubt.
	Fields []string
	// Remedy is a way out that only this manager offers, as a sentence.
	Remedy string
	// Tool groups the names under which one deployer writes.
	Tool string
	// Reconciles is set for a deployer that writes back without anyone running it.
	Reconciles bool
	// Autoscales is set for a manager that writes only on behalf of an autoscaler object.
	Autoscales bool
	// Custom is set for a row from the user's config file.
	Custom bool
	// Creates is set for a command that creates objects, and so owns the server's defaults too.
	Creates bool
	// Verb is set for a command that scripts run as well as people, to the word by which they call it.
	Verb string
	// Afterwards describes a predecessor that has written since the last deploy, and so is a person.
	Afterwards string
	// Alone replaces a Description that compares the manager with a deploy of ours, where there is none.
	Alone string
}

// Identify returns the first row of the table that matches.
func Identify(owner Owner) Manager {
	program := programOf(owner.Manager)
	owner.Manager = cmp.Or(bundled[program], program)
	row := seq.First(known, func(row Manager) bool { return row.Matches(owner) })
	row.Class = cmp.Or(row.Class, Unknown)
	return row
}

// Matches reports whether the row describes the owner.
func (m Manager) Matches(owner Owner) bool {
	return fields.MatchName(m.Name, owner.Manager) &&
		fields.MatchName(m.Operation, owner.Operation) &&
		fields.MatchName(m.Subresource, owner.Subresource)
}

// buildSuffix is what release downloads add to a program's file name, which client-go takes for the manager's.
// See adjustCommand in https://github.com/kubernetes/client-go/blob/v0.37.2/rest/config.go
var buildSuffix = regexp.MustCompile(
	`(?i)([-_.](linux|darwin|macos|windows|amd64|arm64|x86_64|aarch64|exe|v?\d+(\.\d+)+))+$`)

func programOf(manager string) string { return buildSuffix.ReplaceAllString(manager, "") }

// IsEarlierSelf reports whether the owner is our own tool, under another name or in an earlier mode.
func IsEarlierSelf(ours string, owner Owner) bool {
	if owner.Subresource != "" {
		return false
	}
	if programOf(ours) == programOf(owner.Manager) {
		return true
	}
	// Two applying names of one tool may be two live stacks, so only a client-side name counts.
	return owner.Operation == Update && SameTool(ours, owner)
}

// SameTool reports whether the table puts our manager name and the owner under one tool.
func SameTool(ours string, owner Owner) bool {
	tool := Identify(owner).Tool
	isOurs := func(row Manager) bool { return row.Tool == tool && fields.MatchName(row.Name, ours) }
	return tool != "" && slices.ContainsFunc(known, isOurs)
}

var (
	replicas = []string{".spec.replicas"}
	caBundle = []string{"*.caBundle"}
)

// bundled maps a program to the one inside it: k3s and MicroK8s run the whole control plane under one name.
var bundled = map[string]string{"k3s": "kube-controller-manager", "kubelite": "kube-controller-manager"}

// known is searched in order, so a narrower row comes before a wider one.
var known = []Manager{
	// Autoscalers and progressive delivery.
	{
		Name: "kube-controller-manager", Subresource: "scale",
		Class: Controller, Description: "a HorizontalPodAutoscaler", Autoscales: true,
		Fields: replicas,
	},
	{
		Name: "keda", Class: Controller, Description: "KEDA", Autoscales: true,
		Fields: []string{".spec.replicas", ".metadata.finalizers", ".metadata.labels.scaledobject.keda.sh/*"},
	},
	{Name: "keda-operator", Class: Controller, Description: "KEDA", Autoscales: true, Fields: replicas},
	{
		Name: "cluster-proportional-autoscaler", Class: Controller, Description: "the cluster proportional autoscaler",
		Fields: replicas,
	},
	{Name: "rollouts-controller", Class: Controller, Description: "Argo Rollouts", Fields: []string{
		".spec.replicas", ".spec.selector", ".spec.http", ".spec.tls", ".spec.tcp", ".spec.subsets",
		".metadata.annotations.*rollouts*",
	}},
	{Name: "flagger", Class: Controller, Description: "Flagger", Fields: []string{".spec.replicas", ".spec.selector"}},

	// The control plane.
	{
		Name: "kube-controller-manager", Class: Controller, Description: "the Kubernetes controller manager",
		Fields: []string{
			".status", ".metadata.annotations.deployment.kubernetes.io/*", ".metadata.annotations.pv.kubernetes.io/*",
			".metadata.annotations.volume.*kubernetes.io/*", ".spec.volumeName", ".spec.claimRef", ".secrets",
		},
	},
	{
		Name: "clusterrole-aggregation-controller", Class: Controller,
		Description: "the ClusterRole aggregation controller",
		Fields:      []string{".rules"},
	},
	{Name: "kube-apiserver", Class: Controller, Description: "the API server", Fields: []string{".status"}},
	{Name: "kubelet", Class: Controller, Description: "a node's kubelet", Fields: []string{".status"}},
	{Name: "kube-scheduler", Class: Controller, Description: "the Kubernetes scheduler", Fields: []string{".status"}},

	// Injectors.
	{Name: "cert-manager-cainjector", Class: Controller, Description: "cert-manager's CA injector", Fields: caBundle},
	{Name: "cainjector", Class: Controller, Description: "cert-manager's CA injector", Fields: caBundle},
	{
		Name: "cert-manager-certificates-*", Class: Controller, Description: "cert-manager",
		Fields: []string{".data.tls.crt", ".data.tls.key", ".data.ca.crt", ".metadata.annotations.cert-manager.io/*"},
	},
	{
		Name: "pilot-discovery", Class: Controller, Description: "Istio's control plane",
		Fields: []string{"*.caBundle", ".webhooks[*].failurePolicy"},
		Remedy: "With Istio's own charts, " +
			"the value `base.validationFailurePolicy: Fail` also settles `failurePolicy`.",
	},
	{
		Name: "externalsecrets.external-secrets.io/*", Class: Controller, Description: "External Secrets",
		Fields: []string{".data", ".metadata.*.reconcile.external-secrets.io/*"},
	},
	{Name: "external-secrets", Class: Controller, Description: "External Secrets", Fields: caBundle},
	{Name: "MetalLB", Class: Controller, Description: "MetalLB", Fields: caBundle},
	{
		Name: "Reloader", Class: Controller, Description: "Stakater Reloader",
		Fields: []string{"*.env[name=STAKATER_*]", "*.annotations.reloader.stakater.com/last-reloaded-from"},
	},
	// It rewrites lists that state the user's intent, so no field is its own.
	{Name: "elastic-operator", Class: Controller, Description: "Elastic's operator"},

	// Hosted platforms.
	{
		Name: "admissionsenforcer", Class: Controller, Description: "the AKS admissions enforcer",
		Fields: []string{".webhooks[*].namespaceSelector"},
		Remedy: "The annotation `admissions.enforcer/disabled: \"true\"` makes it leave the webhook alone.",
	},
	{Name: "eks", Class: Deployer, Description: "an EKS managed add-on"},
	{
		Name: "openshift.io/image-registry-pull-secrets_*", Class: Controller,
		Description: "OpenShift's pull secret controller",
		Fields:      []string{".imagePullSecrets", ".secrets", ".metadata.annotations.openshift.io/*"},
	},
	{
		Name: "service-ca-operator", Class: Controller, Description: "OpenShift's service CA",
		Fields: []string{"*.caBundle", ".data.service-ca.crt"},
	},
	{
		Name: "cluster-version-operator", Class: Deployer, Description: "OpenShift's cluster version operator",
		Reconciles: true,
	},
	{
		Name: "rancher", Class: Unknown, Description: "Rancher, either a controller or an edit in its UI",
		Fields: []string{".metadata.annotations.field.cattle.io/*"},
	},
	{Name: "agent", Class: Unknown, Fields: []string{".metadata.annotations.field.cattle.io/*"}},

	// History.
	{
		Name: "before-first-apply", Class: Predecessor,
		Description: "the server's stand-in for writes that it did not track",
	},
	{
		Name: "kubectl-client-side-apply", Class: Predecessor, Description: "an earlier client-side kubectl apply",
		Afterwards: "a manual kubectl apply", Alone: "a client-side kubectl apply", Verb: "apply",
	},
	{Name: "kubectl-last-applied", Class: Predecessor, Description: "kubectl's own bookkeeping"},
	{Name: "flux", Operation: Apply, Class: Predecessor, Description: "flux bootstrap or flux install"},
	{Name: "ancient-changes", Class: Unknown, Description: "old writes that the server merged into one record"},

	// People.
	{Name: "kubectl", Subresource: "scale", Class: Person, Description: "a manual kubectl scale", Verb: "scale"},
	{Name: "kubectl", Operation: Update, Class: Person, Description: "a manual kubectl command, such as rollout undo"},
	{Name: "kubectl-edit", Class: Person, Description: "a manual kubectl edit"},
	{Name: "kubectl-patch", Class: Person, Description: "a manual kubectl patch", Verb: "patch"},
	{Name: "kubectl-set", Class: Person, Description: "a manual kubectl set", Verb: "set"},
	{Name: "kubectl-label", Class: Person, Description: "a manual kubectl label", Verb: "label"},
	{Name: "kubectl-annotate", Class: Person, Description: "a manual kubectl annotate", Verb: "annotate"},
	{Name: "kubectl-rollout", Class: Person, Description: "a manual kubectl rollout", Verb: "rollout"},
	{Name: "kubectl-replace", Class: Person, Description: "a manual kubectl replace", Verb: "replace"},
	{Name: "kubectl-taint", Class: Person, Description: "a manual kubectl taint", Verb: "taint"},
	{Name: "kubectl-create", Class: Person, Description: "a manual kubectl create", Verb: "create", Creates: true},
	{Name: "kubectl-run", Class: Person, Description: "a manual kubectl run", Creates: true},
	{Name: "kubectl-expose", Class: Person, Description: "a manual kubectl expose", Creates: true},
	{Name: "kubectl-autoscale", Class: Person, Description: "a manual kubectl autoscale", Creates: true},
	{Name: "oc", Operation: Update, Class: Person, Description: "a manual oc command"},
	{Name: "flux-client-side-apply", Class: Person, Description: "a manual edit made for Flux to leave alone"},
	{Name: "flux", Operation: Update, Class: Person, Description: "a manual flux command, such as flux suspend"},
	{Name: "k9s", Class: Person, Description: "a manual change in k9s"},
	{Name: "Freelens", Class: Person, Description: "a manual change in Freelens"},
	{Name: "Lens", Class: Person, Description: "a manual change in Lens"},
	{Name: "headlamp*", Class: Person, Description: "a manual change in Headlamp"},
	{Name: "dashboard", Class: Person, Description: "a manual change in the Kubernetes Dashboard"},
	{Name: "node-fetch", Class: Person, Description: "a manual change in Lens, or a Node.js script"},
	{Name: "Mozilla", Class: Person, Description: "a manual change in a web console"},

	// Deployers.
	{
		Name: "kubectl", Class: Deployer, Description: "another kubectl apply --server-side",
		Alone: "kubectl apply --server-side",
	},
	{Name: "helm", Class: Deployer, Description: "Helm", Tool: "helm"},
	{Name: "argocd-controller", Class: Deployer, Description: "Argo CD", Tool: "argocd", Reconciles: true},
	{Name: "argocd-application-controller", Class: Deployer, Description: "Argo CD", Tool: "argocd", Reconciles: true},
	{Name: "argocd", Class: Deployer, Description: "Argo CD", Tool: "argocd", Reconciles: true},
	{Name: "kustomize-controller", Class: Deployer, Description: "Flux", Tool: "flux", Reconciles: true},
	{Name: "helm-controller", Class: Deployer, Description: "a Flux HelmRelease", Tool: "flux-helm", Reconciles: true},
	{Name: "kix", Class: Deployer, Description: "Kix", Tool: "kix"},
	{Name: "kix/*", Class: Deployer, Description: "another Kix cluster", Alone: "Kix", Tool: "kix"},
	{Name: "atmos", Class: Deployer, Description: "Atmos", Tool: "atmos"},
	{Name: "Terraform", Class: Deployer, Description: "Terraform", Tool: "terraform"},
	{Name: "HashiCorp", Class: Deployer, Description: "Terraform", Tool: "terraform"},
	{Name: "terraform-provider-*", Class: Deployer, Description: "Terraform", Tool: "terraform"},
	{Name: "pulumi-kubernetes*", Class: Deployer, Description: "Pulumi", Tool: "pulumi"},
	{Name: "pulumi-resource-kubernetes*", Class: Deployer, Description: "Pulumi", Tool: "pulumi"},
	{Name: "kapp", Class: Deployer, Description: "kapp", Tool: "kapp"},
	{Name: "fleetagent", Class: Deployer, Description: "Rancher Fleet", Tool: "fleet", Reconciles: true},
	{Name: "istio-operator", Class: Deployer, Description: "istioctl or the Istio operator"},

	// Names that say only which library wrote.
	{Name: "manager", Class: Unknown, Description: "some operator built with Kubebuilder"},
	{Name: "Go-http-client", Class: Unknown, Description: "some Go program"},
	{Name: "OpenAPI-Generator", Class: Unknown, Description: "some program that uses the Python client"},
	{Name: "okhttp", Class: Unknown, Description: "some Java program"},
	{Name: "fabric8*", Class: Unknown, Description: "some Java program"},
}
