// Package embedded runs the real kube-apiserver and etcd inside this process.
//
// It is by far the largest part of the binary. Only the command imports it.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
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

// quiet leaves klog's logger to the program's start: by now, requests to a live cluster may be reading it.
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
	store, err := startEtcd(dir)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the embedded etcd; check that TMPDIR is a short path with free space: %w", err), os.RemoveAll(dir))
	}
	// The server outlives a cancelled ctx until Stop, so that its caller decides the order of things.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	plane := &sandbox.ControlPlane{Sealed: !options.Ordinary || options.Replays, Stop: sync.OnceFunc(func() {
		stopServing()
		store.Server.HardStop() // nothing in it is worth the wait for a clean shutdown
		_ = os.RemoveAll(dir)
	})}
	if plane.Config, err = startAPIServer(ctx, serving, dir, store, options); err != nil {
		plane.Stop()
		return nil, fmt.Errorf("cannot start the embedded API server: %w", err)
	}
	return plane, nil
}

func startEtcd(dir string) (*embed.Etcd, error) {
	// Only this user can reach a socket in the private folder, which a loopback port would not ensure.
	socket := []url.URL{{Scheme: "unix", Path: filepath.Join(dir, "s")}}
	config := embed.NewConfig()
	config.Dir = filepath.Join(dir, "etcd")
	config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls = socket, socket, nil
	config.UnsafeNoFsync, config.EnableGRPCGateway = true, false
	config.TickMs, config.ElectionMs = 5, 25
	config.MaxRequestBytes = 10 << 20
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	store, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-store.Server.ReadyNotify():
		return store, nil
	case <-time.After(time.Minute):
		store.Close()
		return nil, errors.New("it did not become ready within a minute")
	}
}
