// Package preflight predicts whose fields a deploy will collide with, and advises on each.
//
// Every conflict comes from a dry run on a real API server. Check never writes: its transport
// refuses any request that is neither a read nor a dry run.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/flow"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Check dry-runs the objects against the cluster and judges the outcome with the default Gate.
//
// Whatever goes wrong with an object or with the cluster is in the Result. An error means that
// the options are wrong, the deployer cannot be inferred, or the cluster failed with no object to send.
func Check(ctx context.Context, config *rest.Config, objects []model.Object, options Options) (*Result, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	spec := options.spec(objects)
	address := cluster.Address{Mode: cluster.Live, Credentials: cluster.Credentials{Config: config}}
	run := &flow.Run{Progress: options.Progress}
	run.Query, run.Clusters = spec.Query, &cluster.Pool{Targets: map[string]cluster.Address{"": address}}
	run.Clusters.Options = cluster.Options{Concurrency: options.Concurrency, Status: func(string) {}, Deployers: known.All{}}
	defer run.Clusters.Close()
	found, err := run.CheckUnits(ctx, []model.Spec{spec})
	if err != nil {
		return nil, errors.New(wording.Explain(err))
	}
	return wording.Result(found[0], run.Gate.Judge(found[0], spec.Rules, spec.Now), spec.Guard), nil
}

// Explain turns the error of a request that carried no manifest into the Problem of the objects that it leaves unchecked.
func Explain(ctx context.Context, err error) *message.Problem { return apiserver.Explain(ctx, err) }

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
	Apply   model.ApplySettings
	Install *model.ApplySettings
	// ForceConflicts previews a deploy that is forced this once.
	ForceConflicts bool
	Release        model.Release
	// DeployerObject is the Argo CD Application or Flux Kustomization that configures the deploy.
	DeployerObject *unstructured.Unstructured

	Rules    []api.Rule
	Managers []api.Manager
	// Related are the other manifests of the same change. They are evidence, and are not checked.
	Related []model.Object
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

func (o Options) spec(objects []model.Object) model.Spec {
	return model.Spec{
		Query: model.Query{
			Drift: o.Drift, ForcePreview: o.ForceConflicts, HaltOnError: o.HaltOnError, SafeValues: o.SafeValues,
			Now: cmp.Or(o.Now, time.Now()), Guard: &redact.Guard{},
		},
		Name: api.DefaultTarget, Deployer: o.Deployer, FieldManager: o.FieldManager, Namespace: o.Namespace, EnforceNamespace: o.EnforceNamespace,
		Apply: o.Apply, Install: o.Install, Release: o.Release, Resource: o.DeployerObject, Rules: o.Rules, Managers: o.Managers,
		Rendering: model.Rendering{Objects: objects}, Related: o.Related,
	}
}
