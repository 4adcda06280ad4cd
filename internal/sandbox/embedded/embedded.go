// Package embedded runs the real kube-apiserver and etcd inside this process.
//
// It is by far the largest part of the binary. Only the command imports it.
package embedded

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"go.etcd.io/etcd/server/v3/storage/wal"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"

	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

// The API server's etcd client logs each cancelled request to the os.Stderr that it saw in its own
// init, and has no setting against that. So that File is emptied out, and the program gets a new one.
func init() {
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		*os.Stderr, *null = *null, *os.Stderr
		os.Stderr = null
	}
}

// fatal gets a value when the API server gives up. It would otherwise end the process and leave its files.
var fatal = make(chan struct{}, 1)

// quiet silences gRPC and traps klog's exit. klog's logger is set at the program's start instead, since by now
// requests to a live cluster may be reading it.
var quiet = sync.OnceFunc(func() {
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))
	klog.OsExit = func(int) {
		select {
		case fatal <- struct{}{}:
		default:
		}
		runtime.Goexit()
	}
	wal.SegmentSizeBytes = 4 << 20 // etcd reserves two of these on disk, 64 MB each by default
})

// Start returns once the control plane is ready. It is a sandbox.Starter.
func Start(ctx context.Context, options sandbox.StartOptions) (*sandbox.ControlPlane, error) {
	quiet()
	dir, err := os.MkdirTemp("", "ssa-preflight-")
	if err != nil {
		return nil, fmt.Errorf("the embedded cluster needs a temporary folder; set TMPDIR to a writable one: %w", err)
	}
	watch := newStorageWatch(ctx)
	store, err := startEtcd(dir, watch)
	if err != nil {
		_ = os.RemoveAll(dir)
		err = fmt.Errorf("cannot start the embedded etcd; check that TMPDIR is a short path with free space: %w", err)
		return nil, cmp.Or(context.Cause(watch.failed), err)
	}
	// The server outlives a cancelled ctx until Stop, so that its caller decides the order of things.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	plane := &sandbox.ControlPlane{Sealed: !options.Ordinary || options.Replays, Stop: sync.OnceFunc(func() {
		stopServing()
		stopEtcd(store, watch)
		_ = os.RemoveAll(dir)
	})}
	if err := startAPIServer(watch.starting, serving, dir, store, options, plane); err != nil {
		plane.Stop()
		return nil, cmp.Or(context.Cause(watch.failed), fmt.Errorf("cannot start the embedded API server: %w", err))
	}
	if options.Broke != nil {
		context.AfterFunc(watch.failed, func() {
			if serving.Err() == nil { // after Stop, etcd fails only because its folder is gone
				options.Broke(context.Cause(watch.failed))
			}
		})
	}
	return plane, nil
}
