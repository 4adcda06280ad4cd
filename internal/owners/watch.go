package owners

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// reopenDelay keeps a server that ends every watch at once from being flooded.
const reopenDelay = 500 * time.Millisecond

// watcher feeds one collection's changes to a ledger.
type watcher struct {
	*Ledger
	server   *kube.Server
	ref      kube.Ref
	selector string
	// version is where the next watch starts, and objects counts those of the first list.
	version string
	objects int
	// lapsed is set once changes were lost, and failure while the collection is not watched.
	lapsed  bool
	failure atomic.Pointer[error]
}

func (w *watcher) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// note records how a request ended, unless it was the end of the time that ended it.
func (w *watcher) note(ctx context.Context, err error) {
	if ctx.Err() == nil {
		w.failure.Store(&err)
	}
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

// run goes on until ctx ends, or the server refuses the watch for good.
func (w *watcher) run(ctx context.Context, changes *atomic.Int64) {
	_ = wait.PollUntilContextCancel(ctx, reopenDelay, true, func(ctx context.Context) (done bool, _ error) {
		var err error
		if w.version == "" {
			w.lapsed, err = true, w.list(ctx)
		}
		if err == nil {
			err = w.follow(ctx, changes)
		}
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			err = nil // a new list mends that
		}
		w.version = ""
		w.note(ctx, err)
		return isRefusal(err), nil
	})
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
}

// follow resumes a dropped watch where it ended, and returns only once that cannot be done.
func (w *watcher) follow(ctx context.Context, changes *atomic.Int64) error {
	stream, err := watchtools.NewRetryWatcherWithContext(ctx, w.version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = w.selector
			opened, err := w.server.Watch(ctx, w.ref, options)
			w.note(ctx, err)
			return opened, err
		},
	})
	if err != nil { // an aggregated server that gives no version
		return apierrors.NewMethodNotSupported(w.ref.GroupResource(), "watch")
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		switch {
		case event.Type == watch.Error || !isObject:
			return apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted:
			w.Forget(object)
		default:
			w.Record(object)
		}
		changes.Add(1)
	}
	return errors.Join(ctx.Err(), errors.New("the watch ended"))
}
