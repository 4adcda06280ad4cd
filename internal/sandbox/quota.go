package sandbox

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file stands in for the quota controller. Admission goes by a quota's status, and only ever adds to it.
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/controller/resourcequota/resource_quota_controller.go

var quotas = kube.Resource{Version: "v1", Kind: kube.Quota.Kind, Plural: "resourcequotas", Namespaced: true}

func asQuota(object *unstructured.Unstructured) *corev1.ResourceQuota {
	var typed corev1.ResourceQuota
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed) // the server has stored it
	return &typed
}

// activateQuota puts a quota that a deploy has written in force. It counts only what the quota did not limit before,
// and only the kinds that the deploy has.
func (s *Sandbox) activateQuota(ctx context.Context, ref kube.Ref, written kube.Answer) {
	object, _ := written.Object(ref)
	if object == nil || s.Admission == nil {
		return
	}
	limits := asQuota(object)
	limits.Status.Hard = limits.Spec.Hard
	used := corev1.ResourceList{}
	for name := range limits.Spec.Hard {
		used[name] = limits.Status.Used[name]
	}
	added := quota.Difference(quota.ResourceNames(limits.Spec.Hard), quota.ResourceNames(limits.Status.Used))
	if len(added) > 0 {
		used = quota.Add(used, quota.Mask(s.usageIn(ctx, limits), added))
	}
	s.setUsage(ctx, limits, used)
}

func (s *Sandbox) usageIn(ctx context.Context, limits *corev1.ResourceQuota) (total corev1.ResourceList) {
	var resources []kube.Resource
	s.Inspect(func() {
		for kind := range s.kinds {
			if resource, _ := s.Catalog.Find(kind.WithVersion("")); resource.Namespaced {
				resources = append(resources, resource)
			}
		}
	})
	for _, resource := range resources {
		objects, _ := s.writer.List(ctx, resource.Ref(limits.Namespace, ""), "") // a kind that fails is never written
		for _, object := range objects {
			if !strings.HasPrefix(object.GetName(), loader) { // which holds a port for a Service elsewhere
				total = quota.Add(total, s.Admission.Usage(limits, resource, object))
			}
		}
	}
	return total
}

func (s *Sandbox) setUsage(ctx context.Context, of *corev1.ResourceQuota, used corev1.ResourceList) {
	patch := []fields.Operation{fields.Add("/status", corev1.ResourceQuotaStatus{Hard: of.Status.Hard, Used: used})}
	write := kube.Write{Manager: loader, Patch: types.JSONPatchType, Subresource: "status", Body: patch}
	s.write(ctx, quotas.Ref(of.Namespace, of.Name), write)
}

// recounting runs a change of an object that admission does not see, and then corrects the quotas that count it.
func (s *Sandbox) recounting(ctx context.Context, ref kube.Ref, change func() error) error {
	if _, hasAny := s.rules.written.Load(kube.Quota); !hasAny || ref.Namespace == "" || s.Admission == nil {
		return change()
	}
	s.changes.counting.Lock()
	defer s.changes.counting.Unlock()
	before, _ := s.writer.Read(ctx, ref).Object(ref)
	if err := change(); err != nil {
		return err
	}
	after, _ := s.writer.Read(ctx, ref).Object(ref)

	stored, _ := s.writer.List(ctx, quotas.Ref(ref.Namespace, ""), "") // a failure shows on the next write
	hasChanged := false
	for _, limits := range seq.Map(stored, asQuota) {
		usageOf := func(object *unstructured.Unstructured) corev1.ResourceList {
			if object == nil {
				return nil
			}
			return s.Admission.Usage(limits, ref.Resource, object)
		}
		if freed, taken := usageOf(before), usageOf(after); !quota.Equals(freed, taken) {
			used := quota.SubtractWithNonNegativeResult(quota.Add(limits.Status.Used, taken), freed)
			s.setUsage(ctx, limits, used)
			hasChanged = true
		}
	}
	if !hasChanged {
		return nil
	}
	return s.CatchUp(ctx)
}
