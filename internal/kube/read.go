package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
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
	if err := utiljson.Unmarshal(r.Body, &object.Object); err != nil || object.GetName() == "" {
		return nil, ForeignAnswer{"no object of " + ref.FullName()} // the parser's text could quote a Secret
	}
	object.SetGroupVersionKind(ref.GroupKind().WithVersion(ref.Version)) // the items of a built-in list lack it
	return object, nil
}

// Read fetches one object.
func (c *Client) Read(ctx context.Context, ref Ref) Read {
	answer := send(ctx, c.request(http.MethodGet, ref))
	if isAbsent(answer.Err, ref) {
		return Read{}
	}
	return answer.Read
}

// page is a part of a collection.
type page struct {
	Kind     string
	Metadata metav1.ListMeta
	Items    []json.RawMessage
}

func readPage(ctx context.Context, collection Ref, request *rest.Request) (read page, err error) {
	answer := send(ctx, request)
	if answer.Err != nil || json.Unmarshal(answer.Body, &read) != nil || read.Kind == "" || read.Kind == "Status" {
		return read, cmp.Or[error](answer.Err, ForeignAnswer{"no list of " + collection.FullName()})
	}
	return read, nil
}

// list fetches a collection a page at a time, and stops early if it holds more objects than the budget.
func (c *Client) list(
	ctx context.Context, collection Ref, selector string, budget int,
) (items []Read, complete bool, err error) {
	for from := ""; budget > 0; {
		request := c.request(http.MethodGet, collection).Param("limit", strconv.Itoa(min(budget, pageSize)))
		page, err := readPage(ctx, collection, request.Param("labelSelector", selector).Param("continue", from))
		if err != nil {
			return nil, false, err
		}
		items = append(items, seq.Map(page.Items, func(item json.RawMessage) Read { return Read{Body: item} })...)
		from = page.Metadata.Continue
		budget -= max(len(page.Items), 1)
		remaining := page.Metadata.RemainingItemCount
		exceedsBudget := remaining != nil && *remaining > int64(budget)
		if from == "" || exceedsBudget {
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
	worthListing := seq.Where(slices.Collect(maps.Keys(positions)), func(collection Ref) bool {
		// CRDs are never listed, because one page of them can take gigabytes of the server's memory.
		return len(positions[collection]) >= fewestWorthListing && collection.GroupKind() != CRD
	})
	reads, settled := make([]Read, len(refs)), make([]bool, len(refs))
	seq.Parallel(worthListing, c.Concurrency, func(_ int, collection Ref) {
		budget := len(positions[collection]) * listedPerWanted
		items, complete, _ := c.list(ctx, collection, "", budget) // single reads fetch what the list does not give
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

// Version is the resourceVersion of what was read, or empty.
func (r Read) Version() string {
	var object struct {
		Metadata struct{ ResourceVersion string }
	}
	_ = json.Unmarshal(r.Body, &object) // Object reports a body that is none
	return object.Metadata.ResourceVersion
}

// WithKind is the body as a get would give it. The items of a built-in list have no kind, and start with their
// metadata.
func (r Read) WithKind(ref Ref) json.RawMessage {
	rest, lacksKind := bytes.CutPrefix(r.Body, []byte(`{"metadata":`))
	if !lacksKind {
		return r.Body
	}
	return fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":%s`, ref.APIVersion(), ref.Kind, rest)
}
