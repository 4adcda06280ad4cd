package embedded

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// Usage asks the evaluators that the quota controller uses.
func (*gatekeeper) Usage(
	limits *corev1.ResourceQuota, resource kube.Resource, object *unstructured.Unstructured,
) corev1.ResourceList {
	evaluator, typed := evaluatorOf(resource)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) != nil {
		return nil // a server has stored it, so it fits its type
	}
	if matches, _ := evaluator.Matches(limits, typed); !matches {
		return nil
	}
	usage, _ := evaluator.Usage(typed) // it fails only on another type
	return quota.Mask(usage, quota.ResourceNames(limits.Status.Hard))
}

func evaluatorOf(resource kube.Resource) (quota.Evaluator, runtime.Object) {
	switch resource.GroupKind() {
	case kube.Pod:
		return core.NewPodEvaluator(nil, clock.RealClock{}), &corev1.Pod{}
	case kube.Service:
		return core.NewServiceEvaluator(nil), &corev1.Service{}
	case kube.Claim:
		return core.NewPersistentVolumeClaimEvaluator(nil), &corev1.PersistentVolumeClaim{}
	}
	var alias corev1.ResourceName // such as configmaps, beside count/configmaps
	if resource.Group == corev1.GroupName {
		alias = corev1.ResourceName(resource.Plural)
	}
	return generic.NewObjectCountEvaluator(resource.GroupResource(), nil, alias), &unstructured.Unstructured{}
}
