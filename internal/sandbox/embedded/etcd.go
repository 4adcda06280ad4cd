package embedded

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
)

// storageWatch stands in for the panic, or the exit, with which etcd answers a write that fails.
type storageWatch struct {
	// failed ends with the reason. starting ends then too, or with the caller's context.
	failed, starting context.Context
	fail             context.CancelCauseFunc
}

func newStorageWatch(ctx context.Context) storageWatch {
	failed, fail := context.WithCancelCause(context.Background())
	starting, stop := context.WithCancel(ctx)
	context.AfterFunc(failed, stop)
	return storageWatch{failed, starting, fail}
}

// OnWrite parks the goroutine for good. To unwind it would run clean-ups that expect a working disk.
func (w storageWatch) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	cause := errors.New(entry.Message)
	for _, field := range fields {
		if err, isError := field.Interface.(error); isError {
			cause = err
		}
	}
	w.fail(fmt.Errorf("the embedded cluster cannot write to %s (%w); "+
		"free some space there, or set TMPDIR to another folder", os.TempDir(), cause))
	select {}
}

// etcd is the running server, with the way to write to it directly.
type etcd struct {
	*embed.Etcd
	keys *directKeys
}

func startEtcd(dir string, watch storageWatch) (*etcd, error) {
	// Only this user can reach a socket in the private folder, which a loopback port would not ensure.
	socket := []url.URL{{Scheme: "unix", Path: filepath.Join(dir, "s")}}
	config := embed.NewConfig()
	config.Dir = filepath.Join(dir, "etcd")
	config.ListenClientUrls = socket
	config.AdvertiseClientUrls = socket
	config.ListenPeerUrls = nil
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.TickMs = 5
	config.ElectionMs = 25
	config.MaxRequestBytes = 10 << 20
	logger := zap.NewNop().WithOptions(zap.WithPanicHook(watch), zap.WithFatalHook(watch))
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(logger)
	store := &etcd{keys: &directKeys{}}
	config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.ChainUnaryInterceptor(store.keys.holdDuringGrants)}

	ready := make(chan error, 1)
	go func() {
		var err error
		store.Etcd, err = embed.StartEtcd(config)
		if err == nil {
			<-store.Server.ReadyNotify()
			store.keys.KV = store.Server.KV()
		}
		ready <- err
	}()
	select {
	case err := <-ready:
		return store, err
	case <-watch.failed.Done():
		return nil, context.Cause(watch.failed)
	case <-time.After(time.Minute):
		return nil, errors.New("it did not become ready within a minute")
	}
}

// stopEtcd does not wait for a server that has failed. Nothing in it is worth a clean shutdown.
func stopEtcd(store *etcd, watch storageWatch) {
	stopped := make(chan struct{})
	go func() {
		store.Server.HardStop()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-watch.failed.Done():
	}
}
