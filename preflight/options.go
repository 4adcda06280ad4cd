package preflight

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
)

// Options describe the deploy to predict. The zero value infers the deployer and checks everything.
type Options struct {
	// Deployer is kubectl, helm, argocd, flux and so on. FieldManager alone is a plain server-side
	// apply under that name. With neither, the deployer is inferred from the live objects.
	Deployer, FieldManager string
	// Namespace is for objects that name none. The default is "default".
	Namespace string
	// EnforceNamespace is set when Namespace is passed to the deployer, as with kubectl's -n.
	EnforceNamespace bool

	// Apply is how the deployer is set up. Install, if set, replaces it for a Helm release that is new.
	Apply   ApplySettings
	Install *ApplySettings
	// ForceConflicts previews a deploy that is forced this once.
	ForceConflicts bool
	Release        Release
	// DeployerObject is the Argo CD Application or Flux Kustomization that configures the deploy.
	DeployerObject *unstructured.Unstructured

	Rules    []Rule
	Managers []Manager
	// Related are the other manifests of the same change. They are evidence, and are not checked.
	Related []Object
	// Copy is set when the cluster is a copy of the real one.
	Copy *Copy

	// Drift compares the cluster with the manifests, in place of judging a change.
	Drift bool
	// HaltOnError leaves every object after the first failure unchecked.
	HaltOnError bool
	// SafeValues shows only numbers, booleans, quantities and images. Secret values are never shown.
	SafeValues bool
	// Concurrency bounds the requests in flight. The default is 64.
	Concurrency int
	// Now decides which rules have expired. The default is the current time.
	Now time.Time
	// Progress, if set, is called from several goroutines as objects finish.
	Progress func(done, total int)
}

// Copy says what a copied cluster lacks.
type Copy struct {
	// Autoscalers are the original's HorizontalPodAutoscalers and ScaledObjects.
	Autoscalers []*unstructured.Unstructured
	// UnreadAutoscalers lists the namespaces whose autoscalers could not be read.
	UnreadAutoscalers []string
	// Partial is set when the copy does not record what it left out.
	Partial bool
	// SecretsRedacted is set when its Secrets hold placeholders.
	SecretsRedacted bool
}

// Validate refuses settings that cannot work together. It sends no request, and Check calls it.
func (o Options) Validate() error { return known.Validate(o.spec(nil)) }

func (o Options) spec(objects []Object) unit.Spec {
	return unit.Spec{
		Query: unit.Query{Drift: o.Drift, ForcePreview: o.ForceConflicts, HaltOnError: o.HaltOnError, SafeValues: o.SafeValues, Now: cmp.Or(o.Now, time.Now())},
		Name:  "default", Deployer: o.Deployer, FieldManager: o.FieldManager, Namespace: o.Namespace, EnforceNamespace: o.EnforceNamespace,
		Apply: o.Apply, Install: o.Install, Release: o.Release, Resource: o.DeployerObject, Rules: o.Rules, Managers: o.Managers,
		Rendering: source.Rendering{Objects: objects}, Related: o.Related,
	}
}
