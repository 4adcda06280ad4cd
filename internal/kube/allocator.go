package kube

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

	servicePath = regexp.MustCompile(`/api/v1/namespaces/[^/]+/services(/[^/]+)?$`)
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

// allocatorTimeout bounds the wait for the allocators.
const allocatorTimeout = 20 * time.Second

// serviceRanges lists the ServiceCIDRs. Without the right to, it gives none, and the server's answer stands.
func (c *Client) serviceRanges(ctx context.Context) []*unstructured.Unstructured {
	for _, version := range []string{"v1", "v1beta1"} {
		resource := Resource{Group: ServiceRange.Group, Version: version, Plural: "servicecidrs"}
		resource.Kind = ServiceRange.Kind
		if ranges, err := c.List(ctx, resource.Ref("", ""), ""); err == nil {
			return ranges
		}
	}
	return nil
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
