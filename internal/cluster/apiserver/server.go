// Package apiserver is one API server as all the units of a run share it, and says why a request to it failed.
package apiserver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Server is an API server as all the units of a run share it: discovered once, with each read made once.
type Server struct {
	*kube.Client
	// Catalog is empty, and Failure set, if the server did not answer.
	Catalog *kube.Catalog
	Failure *message.Problem
	// Copy is the zero value unless the server stands in for a cluster.
	Copy Copy

	lock  sync.Mutex
	reads map[kube.Ref]func() kube.Read
	lists sync.Map
}

// Copy says where a server falls short of the cluster that it stands in for.
type Copy struct {
	// Autoscalers are the original's. UnreadAutoscalers names the objects' namespaces in which they could not be read.
	Autoscalers       []*unstructured.Unstructured
	UnreadAutoscalers func([]kube.Ref) []string
	// Time is when the copy was taken, as well as is known.
	Time time.Time
	// Original, if set, gives an object as the copied cluster has it, or nil.
	Original func(kube.Key) *unstructured.Unstructured
	// Witnesses, if set, finds in the original the objects that make the owner write to this one.
	Witnesses func(live *unstructured.Unstructured, owner managedfields.Owner) []kube.Key
	// Partial is set when the copy does not record what it left out.
	// SecretsRedacted is set when its Secrets hold placeholders.
	Partial, SecretsRedacted bool
	// IsBase is set when there is no cluster, and a deploy of the base is all that the server has.
	IsBase bool
	// Undefined are the kinds for which there is no cluster and no CRD. The server has a stand-in for each.
	Undefined sets.Set[schema.GroupKind]
	// HasStandIns, if set, reports whether a snapshot has replaced a value or a key of the object.
	HasStandIns func(kube.Key) bool
	// Limits says why the copy cannot answer for a manifest, or in what way its answer is inexact.
	Limits func(manifest *unstructured.Unstructured, key kube.Key, definedInChange bool) (*message.Problem, Doubt)
}

// Doubt is why a cluster might answer otherwise than its copy.
type Doubt struct {
	// Reason is nil if there is no doubt.
	Reason *message.Reason
	// NotSentTo are the cluster's own checks that the copy lacks.
	NotSentTo []api.AdmissionCheck
	// Lasting, if set, is the part that stays although the cluster itself has accepted the object.
	Lasting *Doubt
}

// Open connects and discovers. An error means that the configuration is unusable.
func Open(ctx context.Context, config *rest.Config, concurrency int) (*Server, error) {
	client, err := kube.NewClient(config, concurrency)
	if err != nil {
		return nil, err
	}
	catalog, err := client.Discover(ctx)
	if err != nil {
		return Failed(Explain(ctx, err)), nil
	}
	return &Server{Client: client, Catalog: catalog}, nil
}

// Failed is a server that takes no request, on which every object has the problem.
func Failed(problem *message.Problem) *Server {
	return &Server{Client: &kube.Client{Concurrency: 1}, Catalog: &kube.Catalog{}, Failure: problem}
}

// ReadAll fetches, in bulk, those of the objects that nobody has asked for yet.
func (s *Server) ReadAll(ctx context.Context, refs []kube.Ref) []kube.Read {
	var missing []kube.Ref
	fetch := sync.OnceValue(func() []kube.Read { return s.Client.ReadAll(ctx, missing) })
	pending := make([]func() kube.Read, len(refs))
	s.lock.Lock()
	if s.reads == nil {
		s.reads = map[kube.Ref]func() kube.Read{}
	}
	for index, ref := range refs {
		if s.reads[ref] == nil {
			position := len(missing)
			s.reads[ref] = func() kube.Read { return fetch()[position] }
			missing = append(missing, ref)
		}
		pending[index] = s.reads[ref]
	}
	s.lock.Unlock()
	return seq.Map(pending, func(read func() kube.Read) kube.Read { return read() })
}

// List fetches a collection. The objects are shared, so nothing may modify one.
func (s *Server) List(
	ctx context.Context, collection kube.Ref, selector string,
) ([]*unstructured.Unstructured, error) {
	fetch := sync.OnceValues(func() ([]*unstructured.Unstructured, error) {
		return s.Client.List(ctx, collection, selector)
	})
	first, _ := s.lists.LoadOrStore(fmt.Sprint(collection.Resource, collection.Key(), selector), fetch)
	return first.(func() ([]*unstructured.Unstructured, error))()
}
