package owners

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// reopenDelay keeps a server that ends every watch at once from being flooded.
// A watch that lasts this long counts as working.
const reopenDelay = 500 * time.Millisecond

var errNoAnswer = &url.Error{Op: "watch", Err: errors.New("the watch got no answer")}

// watcher feeds one collection's changes to a ledger. client-go's own would hide the times at which it is blind.
type watcher struct {
	*Ledger
	server   *apiserver.Server
	ref      kube.Ref
	selector string
	// version is where the next watch starts, and objects counts those of the last list.
	version string
	objects int
	// lapsed is set once changes were lost, and failure while the collection is not watched.
	lapsed  bool
	failure error
	// worked is set when the last stream did, so that the next is trusted as soon as it opens.
	worked bool
}

// list takes the objects as they are now.
func (w *watcher) list(ctx context.Context) (err error) {
	w.objects = 0
	w.version, err = w.server.Sweep(ctx, w.ref, w.selector, func(object *unstructured.Unstructured) {
		w.objects++
		w.Start(object)
	})
	return err
}

// run resumes a dropped watch where it ended, until ctx ends or the server refuses it for good.
func (w *watcher) run(ctx context.Context, changes *atomic.Int64) {
	_ = wait.PollUntilContextCancel(ctx, reopenDelay, true, func(ctx context.Context) (done bool, _ error) {
		var err error
		w.failure = cmp.Or[error](w.failure, errNoAnswer)
		if w.version == "" {
			w.lapsed, err = true, w.list(ctx)
		}
		if err == nil {
			err = w.follow(ctx, changes)
		}
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			w.version, w.lapsed = "", true
		} else if err != nil && ctx.Err() == nil {
			w.failure = err
		}
		return isRefusal(err), nil
	})
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
}

// follow reads one stream to its end.
func (w *watcher) follow(ctx context.Context, changes *atomic.Int64) error {
	options := metav1.ListOptions{ResourceVersion: w.version, LabelSelector: w.selector, AllowWatchBookmarks: true}
	stream, err := w.server.Watch(ctx, w.ref, options)
	if err != nil {
		return err
	}
	defer stream.Stop()
	if w.worked {
		w.failure, w.worked = nil, false
	}
	for lasted := time.After(reopenDelay); ; {
		select {
		case <-lasted:
			w.failure, w.worked = nil, true
		case event, isOpen := <-stream.ResultChan():
			object, isObject := event.Object.(*unstructured.Unstructured)
			switch {
			case !isOpen:
				return nil
			case event.Type == watch.Error || !isObject:
				return apierrors.FromObject(event.Object)
			case event.Type == watch.Deleted:
				w.Forget(object)
				changes.Add(1)
			case event.Type != watch.Bookmark:
				w.Record(object)
				changes.Add(1)
			}
			w.version = object.GetResourceVersion()
			w.failure, w.worked = nil, true
		}
	}
}
