package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// HoldNodePorts reserves each port with a Service of its own, since a Service that was only stored has reserved
// nothing. Where a created Service has the port already, that write fails and does no harm.
func (s *Sandbox) HoldNodePorts(ctx context.Context, ports []int64) {
	for _, port := range ports {
		s.holdNodePort(ctx, port)
	}
}

func (s *Sandbox) holdNodePort(ctx context.Context, port int64) {
	services, _ := s.Catalog.Find(kube.Service.WithVersion("v1"))
	holder := services.Ref("default", "")
	body := holder.Key().Stub("v1")
	body.SetGenerateName(loader + "-")
	ports := []any{map[string]any{"port": 1, "nodePort": port}}
	body.Object["spec"] = map[string]any{"type": "NodePort", "ports": ports}
	s.write(ctx, holder, kube.Write{Manager: loader, Body: body.Object})
}

// HoldClusterIPs reserves each address, as HoldNodePorts does each port.
func (s *Sandbox) HoldClusterIPs(ctx context.Context, addresses []string) {
	services, _ := s.Catalog.Find(kube.Service.WithVersion("v1"))
	for _, address := range addresses {
		holder := services.Ref("default", fmt.Sprintf("%s-%.8x", loader, sha256.Sum256([]byte(address))))
		body := holder.Key().Stub("v1")
		body.Object["spec"] = map[string]any{"clusterIP": address, "ports": []any{map[string]any{"port": int64(1)}}}
		s.AdmitClusterIPs(ctx, []*unstructured.Unstructured{body})
		s.write(ctx, holder, kube.Write{Manager: loader, Body: body.Object})
	}
}

// AdmitClusterIPs adds address ranges, so that Services keep their addresses.
func (s *Sandbox) AdmitClusterIPs(ctx context.Context, objects []*unstructured.Unstructured) {
	resource, served := s.Catalog.Find(kube.ServiceRange.WithVersion(""))
	ranges := map[netip.Prefix]bool{}
	services, _ := ofKind(objects, kube.Service)
	for _, service := range services {
		for _, text := range kube.ClusterIPsOf(service) {
			if address, err := netip.ParseAddr(text); err == nil && served && !s.hasRanges {
				ranges[netip.PrefixFrom(address, address.BitLen()-20).Masked()] = true
			}
		}
	}
	for prefix := range ranges {
		// A failure shows on the Service that needed the range.
		s.write(ctx, resource.Ref("", ""), kube.Write{Manager: loader, Body: map[string]any{
			"apiVersion": resource.APIVersion(),
			"kind":       resource.Kind,
			"metadata":   map[string]any{"generateName": "replayed-"},
			"spec":       map[string]any{"cidrs": []any{prefix.String()}},
		}})
	}
}

// awaitAllocators waits for the allocator of each IP family, for the sake of clients that do not retry, as kubectl.
func (s *Sandbox) awaitAllocators(ctx context.Context) {
	services, _ := s.Catalog.Find(kube.Service.WithVersion("v1"))
	probe := services.Ref("default", loader)
	body := probe.Key().Stub("v1")
	body.Object["spec"] = map[string]any{"ipFamilyPolicy": "PreferDualStack", "ports": []any{map[string]any{"port": 1}}}
	s.reader.DryRun(ctx, probe, kube.Write{Manager: loader, Body: body.Object}) // the client does the waiting
}
