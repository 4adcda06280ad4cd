package cluster

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// sweepers bounds the lists in flight, each of which holds a page of hundreds of objects.
const sweepers = 8

// Sweep visits, one at a time, at least the metadata of each object in the namespace, or with none in the cluster.
// It gives the collections that it could not list.
func (c *Connection) Sweep(
	ctx context.Context, namespace string, visit func(*unstructured.Unstructured),
) map[kube.Ref]*message.Problem {
	if c.Live == nil {
		for _, object := range c.state.Objects {
			if namespace == "" || object.GetNamespace() == namespace {
				visit(object)
			}
		}
		return nil
	}
	var lock sync.Mutex
	unlisted := map[kube.Ref]*message.Problem{}
	seq.Parallel(c.Live.Catalog.Stored(namespace), sweepers, func(_ int, collection kube.Ref) {
		_, err := c.Live.Sweep(ctx, collection, "", func(object *unstructured.Unstructured) {
			lock.Lock()
			defer lock.Unlock()
			visit(object)
		})
		if err != nil {
			lock.Lock()
			defer lock.Unlock()
			unlisted[collection] = apiserver.Explain(ctx, err)
		}
	})
	return unlisted
}

// Saved is the state that was read from a file, or nil.
func (c *Connection) Saved() *state.State {
	if c.StateFile == "" {
		return nil
	}
	return c.state
}
