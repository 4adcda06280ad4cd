// Package sandbox loads a cluster's objects, with their field ownership, into an API server that we started.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/kube/crdschema"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// DisabledAdmission are the plugins that would refuse a replayed object, alter it, or call out.
var DisabledAdmission = []string{
	"ServiceAccount", "MutatingAdmissionWebhook", "ValidatingAdmissionWebhook", "ValidatingAdmissionPolicy",
	"ResourceQuota", "LimitRanger", "PodSecurity", "Priority", "RuntimeClass",
	"DefaultStorageClass", "DefaultIngressClass", "DefaultTolerationSeconds",
	"PersistentVolumeClaimResize", "StorageObjectInUseProtection", "TaintNodesByCondition",
}

// ControlPlane is an API server that we started, and may write to.
type ControlPlane struct {
	Config *rest.Config
	// Loader, if set, is for a user that no admission rule applies to.
	Loader *rest.Config
	// Sealed is set when the server cannot open a connection of its own.
	Sealed bool
	// Storage and Admission are nil unless the server is a check's own, and in this process.
	Storage   Storage
	Admission Admission
	// Stop removes everything that it made. It may be called more than once.
	Stop func()
}

// StartOptions configure the embedded control plane.
type StartOptions struct {
	// Ordinary keeps admission, RBAC and OpenAPI, for use with kubectl. A check's own sandbox needs none of them.
	Ordinary bool
	// Replays turns off the admission that would disturb a replay, in an ordinary control plane too.
	Replays bool
	// Cluster, if set, is what the server should behave as, and ServiceRanges the addresses of its Services.
	Cluster       *kube.Catalog
	ServiceRanges []string
	// AuditLog is a file that gets one line for each request.
	AuditLog string
	// Broke, if set, is called when the storage fails after the start. Nothing answers from then on.
	Broke func(error)
}

// Starter starts the embedded control plane. The command injects it, so that nothing else links the API server.
type Starter func(context.Context, StartOptions) (*ControlPlane, error)

const (
	loader = "ssa-preflight-replay"
	// catchUp bounds the wait for the server's own caches.
	catchUp = 20 * time.Second
)

var (
	namespaces  = kube.Resource{Version: "v1", Kind: "Namespace", Plural: "namespaces"}
	definitions = kube.Resource{
		Group: kube.CRD.Group, Version: "v1", Kind: kube.CRD.Kind, Plural: "customresourcedefinitions",
	}
)

// Sandbox loads objects into a control plane, and then takes a deploy's writes.
// Nothing else may use it while it loads. The methods in deploy.go and rewind.go may be called side by side.
type Sandbox struct {
	*ControlPlane
	// Catalog is kept current as CRDs are loaded. BuiltIn is what it was at the start.
	Catalog, BuiltIn *kube.Catalog
	// Flaws lists what did not arrive intact.
	Flaws map[kube.Key]Flaw

	// writer is the loader's, and deployer is subject to the rules.
	writer, deployer kube.Writer
	reader           *kube.Client
	// server caches its reads, so each write sets it to nil.
	server   atomic.Pointer[apiserver.Server]
	lock     sync.Mutex
	loaded   map[kube.Key]bool
	barriers int
	// unconverted are the CRDs that have a conversion webhook in the cluster. Here only the apiVersion is changed.
	unconverted map[schema.GroupKind]*unstructured.Unstructured
	// dormant are the CRDs that are stored, and not served.
	dormant map[kube.Key]*unstructured.Unstructured
	// cluster is what the original offers, if that is known.
	cluster *kube.Catalog
	// hasRanges is set when the server was started with the cluster's own Service address ranges.
	hasRanges bool
	rules     rules
	// kinds are those in use, or nil for all. unserved are the objects that wait for the CRD of such a kind.
	kinds    map[schema.GroupKind]bool
	unserved []*unstructured.Unstructured
	changes  changes
}

// Start starts a control plane and connects to it.
func Start(ctx context.Context, start Starter, options StartOptions) (*Sandbox, error) {
	plane, err := start(ctx, options)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{
		ControlPlane: plane,
		Flaws:        map[kube.Key]Flaw{},
		loaded:       map[kube.Key]bool{},
		unconverted:  map[schema.GroupKind]*unstructured.Unstructured{},
		dormant:      map[kube.Key]*unstructured.Unstructured{},
		cluster:      options.Cluster,
		hasRanges:    plane.Storage != nil && len(options.ServiceRanges) > 0,
	}
	if err := s.connect(ctx); err != nil {
		plane.Stop()
		return nil, fmt.Errorf("the sandbox does not answer: %w", err)
	}
	if options.Ordinary {
		s.awaitAllocators(ctx)
	}
	return s, nil
}

func (s *Sandbox) connect(ctx context.Context) (err error) {
	s.reader, err = kube.NewClient(s.Config, Workers)
	if err != nil {
		return err
	}
	s.Catalog, err = s.reader.Discover(ctx)
	if err != nil {
		return err
	}
	s.BuiltIn = s.Catalog
	s.writer, err = kube.NewWriter(cmp.Or(s.Loader, s.Config))
	if err != nil {
		return err
	}
	s.deployer, err = kube.NewWriter(s.Config)
	return err
}

// Server is the sandbox as it is now, for reads and dry runs.
func (s *Sandbox) Server() *apiserver.Server {
	s.server.CompareAndSwap(nil, &apiserver.Server{Client: s.reader.Within(s.rules.schemas)})
	s.server.Load().Catalog = s.Catalog
	return s.server.Load()
}

func (s *Sandbox) write(ctx context.Context, ref kube.Ref, write kube.Write) kube.Answer {
	s.willChange(ref.GroupKind())
	return s.writer.Write(ctx, ref, write)
}

// Workers keep the server's cores busy. With no network to wait for, more would only queue, and cost memory.
var Workers = 4 * runtime.GOMAXPROCS(0)

func each[Item any](items []Item, work func(Item)) {
	seq.Parallel(items, Workers, func(_ int, item Item) { work(item) })
}

func ofKind(objects []*unstructured.Unstructured, kind schema.GroupKind) (matching, rest []*unstructured.Unstructured) {
	return seq.Split(objects, func(object *unstructured.Unstructured) bool { return kindOf(object) == kind })
}

func kindOf(object *unstructured.Unstructured) schema.GroupKind {
	return kube.KeyOf(object).GroupKind
}

// EnsureNamespaces creates those that are missing.
func (s *Sandbox) EnsureNamespaces(ctx context.Context, names []string) {
	each(slices.DeleteFunc(seq.Set(names), func(name string) bool { return name == "" }), func(name string) {
		// One that exists is fine, and an invalid name is reported on the objects that use it.
		s.remember(ctx, namespaces.Ref("", name))
		s.write(ctx, namespaces.Ref("", name), kube.Write{Manager: loader, Body: kube.NewNamespace(name)})
	})
}

// Apply really applies the manifests, forced, Namespaces and CRDs first. It returns the failures.
func (s *Sandbox) Apply(
	ctx context.Context, manager, defaultNamespace string, manifests []*unstructured.Unstructured,
) map[*unstructured.Unstructured]error {
	failures := map[*unstructured.Unstructured]error{}
	redefined := false
	apply := func(manifest *unstructured.Unstructured) {
		resource, served := s.Catalog.Find(manifest.GroupVersionKind())
		notServed := fmt.Errorf("%s %s is not served; add its CRD", manifest.GetAPIVersion(), manifest.GetKind())
		answer := kube.Answer{Read: kube.Read{Err: notServed}}
		if served && !s.wouldCallOut(manifest) {
			body := s.withoutConversion(manifest).DeepCopy()
			ref := resource.Ref(cmp.Or(manifest.GetNamespace(), defaultNamespace), manifest.GetName())
			body.SetNamespace(ref.Namespace)
			s.remember(ctx, ref)
			answer = s.write(ctx, ref, kube.Apply(manager, body.Object, true))
			if apierrors.IsNotFound(answer.Err) {
				s.EnsureNamespaces(ctx, []string{ref.Namespace})
				answer = s.write(ctx, ref, kube.Apply(manager, body.Object, true))
			}
		} else if served {
			answer.Err = nil
			s.flaw(kube.KeyOf(manifest), Flaw{Lost: true, Reason: message.WouldCallOut.Reason()})
		}
		s.lock.Lock()
		defer s.lock.Unlock()
		if answer.Err != nil {
			failures[manifest] = answer.Err
		}
		redefined = redefined || (resource.GroupKind() == kube.CRD && !answer.Created)
	}

	spaces, rest := ofKind(manifests, kube.Namespace)
	crds, rest := ofKind(rest, kube.CRD)
	ranges, rest := ofKind(rest, kube.ServiceRange)
	s.wake(crds)
	each(slices.Concat(spaces, crds, ranges), apply)
	crds = slices.DeleteFunc(crds, func(crd *unstructured.Unstructured) bool { return failures[crd] != nil })
	err := s.awaitKinds(ctx, crds)
	if err == nil && redefined {
		err = s.awaitDefinitions(ctx)
	}
	if err != nil {
		for _, crd := range crds {
			failures[crd] = err
		}
	}
	each(rest, apply)
	return failures
}

func (s *Sandbox) awaitKinds(ctx context.Context, crds []*unstructured.Unstructured) error {
	wanted := seq.Flat(crds, kube.Defined)
	unserved := func(resource kube.Resource) bool { return !slices.Contains(s.Catalog.Resources, resource) }
	if !slices.ContainsFunc(wanted, unserved) {
		return nil
	}
	servesAll := func(ctx context.Context) (bool, error) {
		catalog, err := s.writer.Discover(ctx)
		s.Catalog = cmp.Or(catalog, s.Catalog)
		return !slices.ContainsFunc(wanted, unserved), err
	}
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, catchUp, true, servesAll)
	if err != nil {
		return fmt.Errorf("the sandbox did not start serving the CRDs, perhaps because two claim one name: %w", err)
	}
	return nil
}

// awaitDefinitions waits until changed CRDs are in force. The server takes CRD events in order,
// so once it serves a throwaway one that was made afterwards, it has seen the changes.
func (s *Sandbox) awaitDefinitions(ctx context.Context) error {
	s.barriers++
	group := fmt.Sprintf("n%d.ssa-preflight.invalid", s.barriers)
	resource := kube.Resource{Group: group, Kind: "Barrier", Plural: "barriers"}
	barrier := Definition(resource, Version{"v1", crdschema.AnyObject()})
	if err := s.write(ctx, definitions.Ref("", ""), kube.Write{Manager: loader, Body: barrier.Object}).Err; err != nil {
		return err
	}
	return s.awaitKinds(ctx, []*unstructured.Unstructured{barrier})
}

// wouldCallOut is true of an APIService whose Service an unsealed server would connect to.
func (s *Sandbox) wouldCallOut(object *unstructured.Unstructured) bool {
	if s.Sealed || kindOf(object) != kube.APIService {
		return false
	}
	return fields.At(object, fields.Named("spec", "service")) != nil
}
