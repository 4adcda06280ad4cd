package preflight

import (
	"cmp"
	"errors"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Options describe the deploy to predict. Most are the flags of `ssa-preflight check`, and errors use those names.
// With the zero value, Check infers the deployer and checks every object that it is given.
type Options struct {
	// Paths take the place of objects: files, folders, kustomizations or charts, relative to the working directory.
	Paths []string
	// WholeRepository takes the place of both. It checks what the Config lists,
	// or else follows the Flux or Argo CD repository in the working directory from its roots.
	WholeRepository bool
	// Config names a config file, and Targets some of its targets. No config file is read unless it is named.
	Config  string
	Targets []string

	// Base is a checkout of the base branch, or a file of its rendered output. BaseObjects is that output in memory.
	// A finding that the base has too is not the change's, and an object that only the base has is a deletion.
	Base        string
	BaseObjects []Object

	// Deployer is kubectl, helm, argocd, flux and so on. FieldManager alone is a plain server-side
	// apply under that name. With neither, the deployer is inferred from the live objects.
	Deployer, FieldManager string
	// Namespace is for objects that name none. The default is "default".
	Namespace string
	// ServerSide is the apply method of Helm or Argo CD.
	ServerSide api.ApplyMode
	// ForceConflicts previews a deploy that is forced this once.
	ForceConflicts bool
	// Release and Values are a Helm release's name, and its files of values.
	Release string
	Values  []string
	// Application and Kustomization name the object that configures the deploy: its file, or NAMESPACE/NAME.
	Application, Kustomization string

	// NoFollow stops at the objects given. Otherwise what Flux's and Argo CD's objects deploy is checked too.
	NoFollow bool
	// Offline fetches no chart or source, and uses only what CacheDir has.
	Offline  bool
	CacheDir string

	// Rules and Managers come after those of the Config.
	Rules    []api.Rule
	Managers []api.Manager
	// FailOn is a comma list of the findings that fail the gate, or "none". The default is the CLI's.
	FailOn string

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

// paths insists on one input, so that an empty slice of objects never turns into a search of the working directory.
func (o Options) paths(objects []Object) ([]string, error) {
	switch hasObjects, hasPaths := len(objects) > 0, len(o.Paths) > 0; {
	case (hasObjects && hasPaths) || (o.WholeRepository && (hasObjects || hasPaths)):
		return nil, errors.New("objects, Paths and WholeRepository are each a deploy of their own; give one of them")
	case hasPaths, o.WholeRepository:
		return o.Paths, nil
	case hasObjects:
		return []string{model.Stdin}, nil
	}
	return nil, errors.New("there is nothing to check; give objects, or set Paths or WholeRepository")
}

func (o Options) base() (job.Base, error) {
	switch {
	case o.Drift && (o.Base != "" || o.BaseObjects != nil):
		return job.Base{}, errors.New("a drift scan has no base; leave out Drift, or Base and BaseObjects")
	case o.BaseObjects == nil:
		return job.BaseAt(o.Base)
	case o.Base != "":
		return job.Base{}, errors.New("there are two bases; give Base or BaseObjects")
	}
	objects, err := objectsOf("BaseObjects", o.BaseObjects)
	return job.BaseOf(objects), err
}

func (o Options) request() job.Request {
	request := job.Request{
		Config: o.Config, NoConfig: o.Config == "", Targets: o.Targets,
		Rules: o.Rules, Managers: o.Managers, FailOn: o.FailOn,
		CacheDir: o.CacheDir, Offline: ifSet(o.Offline),
		Concurrency: cmp.Or(o.Concurrency, kube.DefaultConcurrency),
		Mode:        string(cluster.Live), // whatever the rights, since there is no sandbox to mirror into
	}
	request.Settings = config.Settings{
		Deployer: o.Deployer, FieldManager: o.FieldManager, Namespace: o.Namespace,
		Helm:        config.Helm{Release: o.Release, Values: o.Values},
		Application: o.Application, Kustomization: o.Kustomization,
		Apply: config.Apply{ServerSide: o.ServerSide, ForceConflicts: ifSet(o.ForceConflicts)},
	}
	if o.NoFollow {
		request.Settings.Follow = new(false)
	}
	if o.HaltOnError {
		request.OnError = "halt"
	}
	if o.SafeValues {
		request.ShowValues = "safe"
	}
	return request
}

// ifSet gives nil for false, so that the config file's value stands.
func ifSet(option bool) *bool {
	if !option {
		return nil
	}
	return &option
}
