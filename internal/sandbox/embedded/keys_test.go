package embedded

import (
	"context"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/lease"
	"go.uber.org/zap"
)

// Were the two not kept apart, etcd would deadlock within a few grants, and answer none after that.
func TestPutsBesideGrants(t *testing.T) {
	quiet()
	watch := newStorageWatch(t.Context())
	store, err := startEtcd(t.TempDir(), watch)
	if err != nil {
		t.Fatal(err)
	}
	address := store.Config().ListenClientUrls[0].String()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{address}, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}

	var writing sync.WaitGroup
	granted := make(chan struct{})
	writing.Go(func() {
		for {
			select {
			case <-granted:
				return
			default:
				store.keys.Put([]byte("key"), []byte("value"), lease.NoLease)
				store.keys.DeleteRange([]byte("key"), nil)
			}
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 50 {
		if _, err := client.Grant(ctx, 60); err != nil {
			t.Fatalf("etcd has stopped granting leases: %v", err) // a deadlocked server cannot be stopped
		}
	}
	close(granted)
	writing.Wait()
	_ = client.Close()
	stopEtcd(store, watch)
}
