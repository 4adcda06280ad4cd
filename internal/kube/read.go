package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const (
	pageSize = 500
	// A list beats single reads from this many wanted objects in one collection...
	fewestWorthListing = 8
	// ...unless it returns more than this many objects for each one wanted.
	listedPerWanted = 4
)

// Read is the server's form of one object, kept as JSON because thousands of decoded ones would fill the memory.
// With neither Body nor Err, the object does not exist.
type Read struct {
	Body json.RawMessage
	Err  error
}

// Object decodes what was read. It is nil if there is nothing.
func (r Read) Object(ref Ref) (*unstructured.Unstructured, error) {
	if r.Err != nil || r.Body == nil {
		return nil, r.Err
	}
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(r.Body, &object.Object); err != nil || object.Object == nil {
		// The parser's text could quote a Secret.
		return nil, fmt.Errorf("the server's answer about %s is not a JSON object", ref.FullName())
	}
	object.SetGroupVersionKind(ref.GroupKind().WithVersion(ref.Version)) // the items of a built-in list lack it
	return object, nil
}

// Read fetches one object.
func (c *Client) Read(ctx context.Context, ref Ref) Read {
	answer := send(ctx, c.request(http.MethodGet, ref))
	if apierrors.IsNotFound(answer.Err) {
		return Read{}
	}
	return answer.Read
}

// list fetches a collection a page at a time, and stops early if it holds more objects than the budget.
func (c *Client) list(ctx context.Context, collection Ref, selector string, budget int) (items []Read, complete bool, err error) {
	for from := ""; budget > 0; {
		var page struct {
			Metadata metav1.ListMeta
			Items    []json.RawMessage
		}
		request := c.request(http.MethodGet, collection).Param("limit", strconv.Itoa(min(budget, pageSize)))
		answer := send(ctx, request.Param("labelSelector", selector).Param("continue", from))
		if answer.Err != nil || json.Unmarshal(answer.Body, &page) != nil {
			return nil, false, cmp.Or(answer.Err, fmt.Errorf("the server's list of %s is not valid JSON", collection.FullName()))
		}
		items = append(items, seq.Map(page.Items, func(item json.RawMessage) Read { return Read{Body: item} })...)
		from, budget = page.Metadata.Continue, budget-max(len(page.Items), 1)
		if remaining := page.Metadata.RemainingItemCount; from == "" || (remaining != nil && *remaining > int64(budget)) {
			return items, from == "", nil
		}
	}
	return items, false, nil
}

// List fetches a whole collection.
func (c *Client) List(ctx context.Context, collection Ref, selector string) ([]*unstructured.Unstructured, error) {
	items, _, err := c.list(ctx, collection, selector, math.MaxInt)
	objects := make([]*unstructured.Unstructured, len(items))
	for index, item := range items {
		if objects[index], err = item.Object(collection); err != nil {
			return nil, err
		}
	}
	return objects, err
}

// ReadAll fetches many objects, by listing the collections where that is cheaper than single reads.
func (c *Client) ReadAll(ctx context.Context, refs []Ref) []Read {
	positions := map[Ref][]int{}
	for index, ref := range refs {
		positions[ref.Collection()] = append(positions[ref.Collection()], index)
	}
	worthListing := seq.Where(slices.Collect(maps.Keys(positions)), func(collection Ref) bool { return len(positions[collection]) >= fewestWorthListing })
	reads, settled := make([]Read, len(refs)), make([]bool, len(refs))
	seq.Parallel(worthListing, c.Concurrency, func(_ int, collection Ref) {
		items, complete, _ := c.list(ctx, collection, "", len(positions[collection])*listedPerWanted) // single reads do the rest
		found := map[string]Read{}
		for _, item := range items {
			var named struct{ Metadata struct{ Name string } }
			complete = json.Unmarshal(item.Body, &named) == nil && complete
			found[named.Metadata.Name] = item
		}
		for _, index := range positions[collection] {
			reads[index] = found[refs[index].Name]
			settled[index] = complete || reads[index].Body != nil
		}
	})
	seq.Parallel(refs, c.Concurrency, func(index int, ref Ref) {
		if !settled[index] {
			reads[index] = c.Read(ctx, ref)
		}
	})
	return reads
}

// Server is an API server as all the units of a run share it: discovered once, with each read made once.
type Server struct {
	*Client
	// Catalog is empty, and Failure set, if the server did not answer.
	Catalog *Catalog
	Failure *api.Problem
	// Copy is the zero value unless the server stands in for a cluster.
	Copy Copy

	lock  sync.Mutex
	reads map[Ref]func() Read
	lists sync.Map
}

// Copy says where a server falls short of the cluster that it stands in for.
type Copy struct {
	// Autoscalers are the original's. UnreadAutoscalers names the objects' namespaces in which they could not be read.
	Autoscalers       []*unstructured.Unstructured
	UnreadAutoscalers func([]Ref) []string
	// Partial is set when the copy does not record what it left out, and SecretsRedacted when its Secrets hold placeholders.
	Partial, SecretsRedacted bool
	// Limits says why the copy cannot answer for a manifest, or in what way its answer is inexact.
	Limits func(manifest *unstructured.Unstructured, key Key, definedInChange bool) (problem *api.Problem, inexact string)
}

// Open connects and discovers. An error means that the configuration is unusable.
func Open(ctx context.Context, config *rest.Config, concurrency int) (*Server, error) {
	client, err := NewClient(config, concurrency)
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
func Failed(problem *api.Problem) *Server {
	return &Server{Client: &Client{Concurrency: 1}, Catalog: &Catalog{}, Failure: problem}
}

// ReadAll fetches, in bulk, those of the objects that nobody has asked for yet.
func (s *Server) ReadAll(ctx context.Context, refs []Ref) []Read {
	var missing []Ref
	fetch := sync.OnceValue(func() []Read { return s.Client.ReadAll(ctx, missing) })
	pending := make([]func() Read, len(refs))
	s.lock.Lock()
	if s.reads == nil {
		s.reads = map[Ref]func() Read{}
	}
	for index, ref := range refs {
		if position := len(missing); s.reads[ref] == nil {
			s.reads[ref], missing = func() Read { return fetch()[position] }, append(missing, ref)
		}
		pending[index] = s.reads[ref]
	}
	s.lock.Unlock()
	return seq.Map(pending, func(read func() Read) Read { return read() })
}

// List fetches a collection. The objects are shared, so nothing may modify one.
func (s *Server) List(ctx context.Context, collection Ref, selector string) ([]*unstructured.Unstructured, error) {
	fetch := sync.OnceValues(func() ([]*unstructured.Unstructured, error) { return s.Client.List(ctx, collection, selector) })
	first, _ := s.lists.LoadOrStore(fmt.Sprint(collection.Resource, collection.Key(), selector), fetch)
	return first.(func() ([]*unstructured.Unstructured, error))()
}
