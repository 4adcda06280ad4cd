package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	sandboxes "github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/kind"
	states "github.com/ssa-preflight/ssa-preflight/internal/state"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Mode is the value of --cluster.
type Mode string

// The cluster modes.
const (
	Live     Mode = "live"
	Mirror   Mode = "mirror"
	Embedded Mode = "embedded"
	Kind     Mode = "kind"
)

// Cluster says where state comes from, and where dry runs go.
type Cluster struct {
	Mode        Mode
	Credentials cluster.Credentials
	// KindName attaches to an existing kind cluster in place of the kubeconfig's.
	KindName    string
	Kind        kind.Options
	State       string
	MaxStateAge time.Duration
	Seeds       []Seed
}

// site is an opened Cluster.
type site struct {
	Cluster
	runner *Runner
	// namespace is the kubeconfig's default.
	namespace string

	// live, client and catalog are set in the modes that read a user's cluster; catalog only if it answered.
	live    *cluster.Live
	client  *kube.Client
	catalog *kube.Catalog
	// state is what the sandbox is loaded from.
	state *states.State

	// sandbox waits for the control plane. It is nil until one is needed.
	sandbox    func() (*sandboxes.Sandbox, error)
	abortStart context.CancelFunc
}

func (r *Runner) open(ctx context.Context, choice Cluster) (*site, error) {
	s := &site{Cluster: choice, runner: r, state: &states.State{}}
	var err error
	if choice.Mode == Embedded || choice.Mode == Kind {
		if choice.State != "" {
			if s.state, err = states.Read(choice.State); err != nil {
				return nil, err
			}
		}
		if err := s.checkAge(); err != nil {
			return nil, err
		}
		s.catalog = s.state.Catalog
		return s, nil
	}

	if choice.KindName != "" {
		s.live, err = kind.Attach(ctx, choice.KindName, choice.Kind.InContainer)
	} else {
		s.live, err = cluster.Connect(choice.Credentials)
	}
	if err != nil {
		return nil, err
	}
	if s.client, err = kube.NewClient(s.live.Config, r.Options.Concurrency); err != nil {
		return nil, err
	}
	if choice.Mode == Mirror {
		s.start(ctx) // it boots while we read
	}
	r.Status("connecting")
	s.namespace = s.live.Namespace
	s.catalog, _ = s.client.Discover(ctx) // the engine gets the same failure, and reports it on every object
	return s, nil
}

func (s *site) checkAge() error {
	switch age := s.runner.Options.Now.Sub(s.state.Time); {
	case s.MaxStateAge == 0 || s.State == "":
	case s.state.Time.IsZero():
		return fmt.Errorf("%s is a kubectl dump, which records no time, so --max-state-age cannot hold; use `ssa-preflight snapshot`", s.State)
	case age > s.MaxStateAge:
		return fmt.Errorf("the snapshot %s is %s old, more than --max-state-age allows; take a new one", s.State, duration.HumanDuration(age))
	}
	return nil
}

// start boots the sandbox in the background, once.
func (s *site) start(ctx context.Context) {
	if s.sandbox != nil {
		return
	}
	ctx, s.abortStart = context.WithCancel(ctx)
	s.sandbox = sync.OnceValues(func() (*sandboxes.Sandbox, error) {
		var plane *sandboxes.ControlPlane
		var err error
		if s.Mode == Kind {
			plane, err = kind.Start(ctx, s.Kind)
		} else {
			plane, err = s.runner.StartEmbedded(ctx, sandboxes.StartOptions{})
		}
		if err != nil {
			return nil, err
		}
		sandbox, err := sandboxes.New(ctx, plane)
		if err != nil {
			plane.Stop()
		}
		return sandbox, err
	})
	go func() { _, _ = s.sandbox() }()
}

func (s *site) close() {
	if s.sandbox == nil {
		return
	}
	s.abortStart()
	if sandbox, err := s.sandbox(); err == nil {
		sandbox.Stop()
	}
}

func (s *site) reachable() bool { return s.live == nil || s.catalog != nil }

// capabilities is what the cluster offers, as well as can be known. It is nil if nothing is.
func (s *site) capabilities() *kube.Catalog {
	if s.catalog != nil || s.live != nil || s.sandbox == nil {
		return s.catalog
	}
	sandbox, err := s.sandbox()
	if err != nil {
		return nil // reported when the objects are checked
	}
	catalog := &kube.Catalog{ServerVersion: sandbox.Catalog.ServerVersion, Resources: slices.Clone(sandbox.Catalog.Resources)}
	for _, object := range s.state.Objects {
		if kube.KeyOf(object).GroupKind == kube.CRD {
			catalog.Resources = append(catalog.Resources, kube.Defined(object)...)
		}
	}
	return catalog
}

func (s *site) release(ctx context.Context, namespace, name string) *api.ReleaseRecord {
	if s.client != nil && s.reachable() {
		return states.ReadRelease(ctx, s.client, namespace, name)
	}
	return s.state.Release(namespace, name)
}

// find reads one object from wherever state comes from. It is nil if there is none.
func (s *site) find(ctx context.Context, key kube.Key) (*unstructured.Unstructured, error) {
	if s.client == nil || !s.reachable() {
		return s.state.Find(key), nil
	}
	resource, served := s.catalog.Find(key.WithVersion(""))
	if !served {
		return nil, nil
	}
	return s.client.Get(ctx, resource.Ref(key.Namespace, key.Name))
}

func (s *site) get(ctx context.Context, key kube.Key) (*unstructured.Unstructured, error) {
	object, err := s.find(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %s", key, kube.Explain(ctx, err).Message)
	} else if object == nil {
		return nil, fmt.Errorf("%s is neither a file nor in the cluster or its state; give its file, or NAMESPACE/NAME", key)
	}
	return object, nil
}

// holdsRelease stands in for a release record that cannot be read. A few objects are enough to tell.
func (s *site) holdsRelease(ctx context.Context, release string, keys []kube.Key) bool {
	keys = slices.DeleteFunc(keys, func(key kube.Key) bool { return key.GroupKind == kube.CRD || key.GroupKind == kube.Secret })
	return slices.ContainsFunc(keys[:min(len(keys), 16)], func(key kube.Key) bool {
		object, _ := s.find(ctx, key)
		return deployers.ReleaseName.On(object) == release
	})
}

// refs addresses the manifests whose kind the catalog has.
func refs(catalog *kube.Catalog, manifests []*unstructured.Unstructured, namespace string) []kube.Ref {
	var found []kube.Ref
	for _, manifest := range manifests {
		kind := manifest.GroupVersionKind()
		resource, served := catalog.Find(kind)
		if !served { // the same change may add this version to a kind that has objects already
			resource, served = catalog.Find(kind.GroupKind().WithVersion(""))
		}
		if served && manifest.GetName() != "" {
			found = append(found, resource.Ref(cmp.Or(manifest.GetNamespace(), namespace), manifest.GetName()))
		}
	}
	return found
}

func manifestsOf(objects []api.Object) []*unstructured.Unstructured {
	var manifests []*unstructured.Unstructured
	for _, object := range objects {
		if object.Problem == nil {
			manifests = append(manifests, object.Manifest)
		}
	}
	return manifests
}

// describe fills in what the target was checked against.
func (s *site) describe(target *api.Target) {
	target.Cluster = string(s.Mode)
	if s.KindName != "" {
		target.Notes = append(target.Notes, fmt.Sprintf("The cluster is the kind cluster %s, which was only read.", plain.Code(s.KindName)))
	}
	if s.Mode == Live || !s.reachable() {
		return
	}
	target.Copied = s.Mode == Mirror || s.State != "" || len(s.Seeds) > 0
	if target.Copied {
		target.Notes = append(target.Notes, "The dry runs went to a sandbox, so the cluster's own admission rules (webhooks, policies, quotas) were not consulted.")
	}
	if s.catalog != nil && minor(s.catalog.ServerVersion) != minor(target.ServerVersion) {
		target.Notes = append(target.Notes, fmt.Sprintf("The cluster runs Kubernetes %s and the sandbox %s, so validation and defaults may differ.", s.catalog.ServerVersion, target.ServerVersion))
	}
	if s.State != "" && !s.state.Time.IsZero() {
		target.StateTime = s.state.Time.Format(time.RFC3339)
		if target.StateAge = "under an hour"; s.runner.Options.Now.Sub(s.state.Time) >= time.Hour {
			target.StateAge = duration.ShortHumanDuration(s.runner.Options.Now.Sub(s.state.Time))
		}
	}
}

func minor(text string) uint {
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return 0
	}
	return parsed.Minor()
}
