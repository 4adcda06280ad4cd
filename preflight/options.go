package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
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
func (o Options) Validate() error {
	deployer := deployers.Generic
	if o.Deployer != "" {
		var err error
		if deployer, err = deployers.Find(o.Deployer); err != nil {
			return err
		}
	}
	if len(o.FieldManager) > 128 {
		return errors.New("the field manager is longer than the 128 bytes that the API server allows; use the deployer's real name")
	}
	inferred := o.Deployer == "" && o.FieldManager == ""
	for _, settings := range []*ApplySettings{&o.Apply, o.Install} {
		if settings == nil {
			continue
		}
		mode := settings.ServerSide
		fixedClientSide := deployer.ClientSide && !deployer.Switchable
		switch {
		case mode != "" && mode != ApplyAuto && mode != ApplyServerSide && mode != ApplyClientSide:
			return fmt.Errorf("server-side is %q; use auto, true or false", mode)
		case (mode == ApplyClientSide || fixedClientSide) && (settings.Force || o.ForceConflicts):
			return errors.New("forcing conflicts needs server-side apply, which is off; turn server-side on, or do not force")
		case !inferred && !deployer.Switchable && ((mode == ApplyClientSide && !fixedClientSide) || (mode == ApplyServerSide && fixedClientSide)):
			return fmt.Errorf("server-side %s does not apply to this deployer; for kubectl, choose the deployer kubectl or kubectl-client-side", mode)
		}
	}
	if err := o.validateDeployerObject(deployer); err != nil {
		return err
	}
	for index, rule := range o.Rules {
		if err := rule.Validate(); err != nil {
			return fmt.Errorf("rule %d: %w", index+1, err)
		}
	}
	for index, manager := range o.Managers {
		if err := manager.Validate(); err != nil {
			return fmt.Errorf("manager %d: %w", index+1, err)
		}
	}
	return nil
}

func (o Options) validateDeployerObject(deployer *deployers.Deployer) error {
	object := o.DeployerObject
	if object == nil {
		return nil
	}
	if object.GetKind() != deployer.SettingsKind {
		return fmt.Errorf("the %s %q does not configure this deployer; an Application needs the deployer argocd, and a Kustomization flux", object.GetKind(), object.GetName())
	}
	application, applicationErr := deployers.SpecOf[deployers.Application](object)
	_, kustomizationErr := deployers.SpecOf[deployers.Kustomization](object)
	if err := cmp.Or(applicationErr, application.Validate(), kustomizationErr); err != nil {
		return fmt.Errorf("the %s %q has an invalid setting (%w); compare it with the deployer's reference", object.GetKind(), object.GetName(), err)
	}
	return nil
}
