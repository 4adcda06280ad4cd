package embedded

import (
	"context"
	"sync"

	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"google.golang.org/grpc"
)

// directKeys is etcd's store below its consensus, which a single member that is never restarted can do without.
//
// etcd expects all writes on one goroutine. A put locks the backend and then the leases, and the grant of a lease
// locks them in the other order. So the two would deadlock, and are kept apart here. See Grant in
// https://github.com/etcd-io/etcd/blob/v3.7.0/server/lease/lessor.go
type directKeys struct {
	mvcc.KV
	granting sync.RWMutex
}

func (k *directKeys) Put(key, value []byte, id lease.LeaseID) int64 {
	k.granting.RLock()
	defer k.granting.RUnlock()
	return k.KV.Put(key, value, id)
}

func (k *directKeys) DeleteRange(key, end []byte) (count, revision int64) {
	k.granting.RLock()
	defer k.granting.RUnlock()
	return k.KV.DeleteRange(key, end)
}

// holdDuringGrants is a gRPC interceptor. The API server asks for a lease every few seconds, and for each Event.
func (k *directKeys) holdDuringGrants(
	ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	if call.FullMethod != "/etcdserverpb.Lease/LeaseGrant" {
		return handle(ctx, request)
	}
	k.granting.Lock()
	defer k.granting.Unlock()
	return handle(context.WithoutCancel(ctx), request) // etcd would still apply a grant whose client has left
}
