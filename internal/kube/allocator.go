package sandbox

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// The API server builds an IP allocator for each ServiceCIDR in the background, and /readyz does not wait for that.
// Until it is built, a valid Service gets one of these answers. A dry run also picks one allocator at random, which
// may be that of another ServiceCIDR:
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/registry/core/service/ipallocator/cidrallocator.go
var (
	// noAllocator matches when the IP family has no allocator. A create then takes the range for full.
	noAllocator = regexp.MustCompile(`failed to allocate .*: (allocator not ready|range is full)`)
	// outOfRange matches when no allocator has the Service's own address, which it captures.
	outOfRange = regexp.MustCompile(`failed to allocate IP (\S+): the provided ` +
		`(network does not match the current range|IP \S+ is not in the valid range)`)

	servicePath = regexp.MustCompile(`^/api/v1/namespaces/[^/]+/services(/[^/]+)?$`)
)

// allocatorRetry repeats a write or a dry run of a Service while the server's IP allocators lag behind its
// ServiceCIDRs. A refused request stores nothing, so it is safe to repeat.
type allocatorRetry struct {
	next http.RoundTripper
	// listRanges gives the ServiceCIDRs that the server stores.
	listRanges func(context.Context) []*unstructured.Unstructured
	timeout    time.Duration
	// timedOut ends all retries, so that a range that is really full does not delay every Service.
	timedOut atomic.Bool
}

// withAllocatorRetry gives a copy of the config whose clients wait for the IP allocators.
func withAllocatorRetry(config *rest.Config, client *kube.Client, catalog *kube.Catalog) *rest.Config {
	listRanges := func(ctx context.Context) []*unstructured.Unstructured {
		resource, served := catalog.Find(kube.ServiceRange.WithVersion(""))
		if !served {
			return nil
		}
		ranges, _ := client.List(ctx, resource.Ref("", ""), "") // without them, the server's answer stands
		return ranges
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &allocatorRetry{next: next, listRanges: listRanges, timeout: catchUp}
	})
	return config
}

func (t *allocatorRetry) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.GetBody == nil || !servicePath.MatchString(request.URL.Path) {
		return t.next.RoundTrip(request)
	}
	ctx := request.Context()
	deadline := time.Now().Add(t.timeout)
	for {
		response, err := t.next.RoundTrip(request)
		if err != nil || response.StatusCode < http.StatusBadRequest {
			return response, err
		}
		refusal, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(bytes.NewReader(refusal))
		if t.timedOut.Load() || !t.isLagging(ctx, refusal) {
			return response, nil
		}
		if time.Now().After(deadline) {
			t.timedOut.Store(true)
			return response, nil
		}

		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		request = request.Clone(ctx)
		request.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
}

// isLagging reports whether the refusal is the fault of the allocators. An address that is in no ServiceCIDR is the
// fault of the Service.
func (t *allocatorRetry) isLagging(ctx context.Context, refusal []byte) bool {
	if noAllocator.Match(refusal) {
		return true
	}
	match := outOfRange.FindSubmatch(refusal)
	if match == nil {
		return false
	}
	address, err := netip.ParseAddr(string(match[1]))
	if err != nil {
		return false
	}
	return slices.ContainsFunc(t.listRanges(ctx), func(serviceCIDR *unstructured.Unstructured) bool {
		return isReadyRange(serviceCIDR) && offersAddress(serviceCIDR, address)
	})
}

// isReadyRange takes a ServiceCIDR without a Ready condition for ready, as the allocator does.
func isReadyRange(serviceCIDR *unstructured.Unstructured) bool {
	for _, condition := range fields.Or[[]any](serviceCIDR.Object, nil, "status", "conditions") {
		if fields.Or(condition, "", "type") == "Ready" && fields.Or(condition, "", "status") != "True" {
			return false
		}
	}
	return serviceCIDR.GetDeletionTimestamp() == nil
}

// offersAddress leaves out the network address and the IPv4 broadcast address, as PrefixContainsIP does:
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/api/servicecidr/servicecidr.go
func offersAddress(serviceCIDR *unstructured.Unstructured, address netip.Addr) bool {
	cidrs, _, _ := unstructured.NestedStringSlice(serviceCIDR.Object, "spec", "cidrs")
	for _, cidr := range cidrs {
		prefix, err := netip.ParsePrefix(cidr)
		if err != nil || !prefix.Contains(address) {
			continue
		}
		isBroadcast := address.Is4() && !prefix.Contains(address.Next())
		if address != prefix.Masked().Addr() && !isBroadcast {
			return true
		}
	}
	return false
}

// awaitAllocators waits for the allocator of each IP family, for the sake of clients that do not retry, as kubectl.
func (s *Sandbox) awaitAllocators(ctx context.Context) {
	services, _ := s.Catalog.Find(kube.Service.WithVersion("v1"))
	probe := services.Ref("default", loader)
	body := probe.Key().Stub("v1")
	body.Object["spec"] = map[string]any{"ipFamilyPolicy": "PreferDualStack", "ports": []any{map[string]any{"port": 1}}}
	s.reader.DryRun(ctx, probe, kube.Write{Manager: loader, Body: body.Object}) // allocatorRetry does the waiting
}
