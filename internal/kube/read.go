package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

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
	if r.Err != nil {
		return nil, r.Err
	}
	return ref.Decode(r.Body)
}

// Decode turns an answer into an object, or nil for no answer. Items of built-in lists lack their kind.
func (r Resource) Decode(body json.RawMessage) (*unstructured.Unstructured, error) {
	if body == nil {
		return nil, nil
	}
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(body, &object.Object); err != nil || object.Object == nil {
		// The parser's text could quote a Secret.
		return nil, fmt.Errorf("the server's answer about %s is not a JSON object", r.FullName())
	}
	object.SetAPIVersion(r.APIVersion())
	object.SetKind(r.Kind)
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

// Get fetches and decodes one object. It is nil if there is none.
func (c *Client) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	return c.Read(ctx, ref).Object(ref)
}

type page struct {
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

func (c *Client) page(ctx context.Context, collection Ref, selector, from string, limit int) (items page, err error) {
	request := c.request(http.MethodGet, collection).Param("limit", strconv.Itoa(limit))
	if selector != "" {
		request = request.Param("labelSelector", selector)
	}
	if from != "" {
		request = request.Param("continue", from)
	}
	answer := send(ctx, request)
	if answer.Err == nil && json.Unmarshal(answer.Body, &items) != nil {
		return items, fmt.Errorf("the server's list of %s is not valid JSON", collection.FullName())
	}
	return items, answer.Err
}

// List fetches a whole collection, a page at a time.
func (c *Client) List(ctx context.Context, collection Ref, selector string) (objects []*unstructured.Unstructured, err error) {
	for from := ""; ; {
		items, err := c.page(ctx, collection, selector, from, pageSize)
		if err != nil {
			return nil, err
		}
		for _, item := range items.Items {
			object, err := collection.Decode(item)
			if err != nil {
				return nil, err
			}
			objects = append(objects, object)
		}
		if from = items.Metadata.Continue; from == "" {
			return objects, nil
		}
	}
}

// ReadAll fetches many objects, by listing the collections where that is cheaper than single reads.
func (c *Client) ReadAll(ctx context.Context, refs []Ref) []Read {
	members := map[Ref][]int{}
	var collections []Ref
	for index, ref := range refs {
		collection := ref.Ref(ref.Namespace, "")
		if members[collection] = append(members[collection], index); len(members[collection]) == fewestWorthListing {
			collections = append(collections, collection)
		}
	}

	reads, settled := make([]Read, len(refs)), make([]bool, len(refs))
	seq.Parallel(collections, c.concurrency, func(_ int, collection Ref) {
		wanted := members[collection]
		found, complete := c.sample(ctx, collection, len(wanted)*listedPerWanted)
		for _, index := range wanted {
			reads[index].Body = found[refs[index].Name]
			settled[index] = complete || reads[index].Body != nil
		}
	})
	seq.Parallel(refs, c.concurrency, func(index int, ref Ref) {
		if !settled[index] {
			reads[index] = c.Read(ctx, ref)
		}
	})
	return reads
}

// sample lists at most budget objects. A failure only means that single reads must do the rest.
func (c *Client) sample(ctx context.Context, collection Ref, budget int) (found map[string]json.RawMessage, complete bool) {
	found = map[string]json.RawMessage{}
	for from := ""; budget > 0; {
		items, err := c.page(ctx, collection, "", from, min(budget, pageSize))
		if err != nil {
			return found, false
		}
		for _, item := range items.Items {
			var named struct{ Metadata struct{ Name string } }
			if json.Unmarshal(item, &named) != nil {
				return found, false
			}
			found[named.Metadata.Name] = item
		}
		if from = items.Metadata.Continue; from == "" {
			return found, true
		}
		budget -= max(len(items.Items), 1)
		if remaining := items.Metadata.RemainingItemCount; remaining != nil && *remaining > int64(budget) {
			break
		}
	}
	return found, false
}
