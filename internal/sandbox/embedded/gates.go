package embedded

import (
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/apps"
	"k8s.io/kubernetes/pkg/apis/batch"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/apis/core/pods"
)

// gates are those that Kubernetes turned on from 1.29 to 1.34, and that change what a manifest may have. Its record:
// https://github.com/kubernetes/kubernetes/tree/v1.34.3/test/compatibility_lifecycle/reference
var gates = []gate{
	{name: "SidecarContainers", since: 29, drop: inContainers(func(c *core.Container) { c.RestartPolicy = nil })},
	{name: "JobPodReplacementPolicy", since: 29, drop: inJob(func(job *batch.JobSpec) {
		job.PodReplacementPolicy = nil
	})},
	{name: "JobBackoffLimitPerIndex", since: 29, drop: inJob(func(job *batch.JobSpec) {
		job.BackoffLimitPerIndex, job.MaxFailedIndexes = nil, nil
	})},
	{name: "PodLifecycleSleepAction", since: 30, drop: inContainers(dropSleeps)},
	{name: "MatchLabelKeysInPodAffinity", since: 31, drop: inPod(dropLabelKeys)},
	{name: "RecursiveReadOnlyMounts", since: 31, drop: inContainers(func(c *core.Container) {
		for index := range c.VolumeMounts {
			c.VolumeMounts[index].RecursiveReadOnly = nil
		}
	})},
	{name: "JobSuccessPolicy", since: 31, drop: inJob(func(job *batch.JobSpec) { job.SuccessPolicy = nil })},
	{name: "ServiceTrafficDistribution", since: 31, drop: in(func(s *core.Service) {
		s.Spec.TrafficDistribution = nil
	})},
	{name: "CustomResourceFieldSelectors", since: 31, drop: in(func(crd *apiextensions.CustomResourceDefinition) {
		crd.Spec.SelectableFields = nil
		for index := range crd.Spec.Versions {
			crd.Spec.Versions[index].SelectableFields = nil
		}
	})},
	{name: "JobManagedBy", since: 32, onCreate: true, drop: inJob(func(job *batch.JobSpec) { job.ManagedBy = nil })},
	{name: "RelaxedEnvironmentVariableValidation", since: 32, refuse: ofContainers(strictEnvNames)},
	{name: "RecoverVolumeExpansionFailure", since: 32, refuse: smallerClaim},
	{name: "RelaxedDNSSearchValidation", since: 33, refuse: strictSearches},
	{name: "PodLifecycleSleepActionAllowZero", since: 33, refuse: ofContainers(zeroSleeps)},
	{name: "InPlacePodVerticalScaling", since: 33, drop: inContainers(func(c *core.Container) {
		c.ResizePolicy = nil
	})},
	{name: "UserNamespacesSupport", since: 33, drop: inPod(func(pod *core.PodSpec) { pod.HostUsers = nil })},
	{name: "ProcMountType", since: 33, drop: inContainers(func(c *core.Container) {
		if c.SecurityContext != nil && c.SecurityContext.ProcMount != nil {
			c.SecurityContext.ProcMount = new(core.DefaultProcMount)
		}
	})},
	{name: "SupplementalGroupsPolicy", since: 33, drop: inPod(func(pod *core.PodSpec) {
		if pod.SecurityContext != nil {
			pod.SecurityContext.SupplementalGroupsPolicy = nil
		}
	})},
	{name: "SELinuxChangePolicy", since: 33, drop: inPod(func(pod *core.PodSpec) {
		if pod.SecurityContext != nil {
			pod.SecurityContext.SELinuxChangePolicy = nil
		}
	})},
	{name: "PreferSameTrafficDistribution", since: 34, refuse: newerDistribution},
	{name: "PodLevelResources", since: 34, drop: inPod(func(pod *core.PodSpec) { pod.Resources = nil })},
	{name: "DynamicResourceAllocation", since: 34, drop: func(object runtime.Object) {
		inPod(func(pod *core.PodSpec) { pod.ResourceClaims = nil })(object)
		inContainers(func(c *core.Container) { c.Resources.Claims = nil })(object)
	}},
	{name: "VolumeAttributesClass", since: 34, drop: func(object runtime.Object) {
		in(func(claim *core.PersistentVolumeClaim) { claim.Spec.VolumeAttributesClassName = nil })(object)
		in(func(volume *core.PersistentVolume) { volume.Spec.VolumeAttributesClassName = nil })(object)
	}},
}

// in applies an edit to the objects of one type.
func in[Object any](edit func(Object)) func(runtime.Object) {
	return func(object runtime.Object) {
		if typed, is := object.(Object); is {
			edit(typed)
		}
	}
}

// inJob leaves a CronJob alone, as the server does: it drops such a field only from the Jobs that one makes.
func inJob(edit func(*batch.JobSpec)) func(runtime.Object) {
	return in(func(job *batch.Job) { edit(&job.Spec) })
}

// podOf is nil for an object that has no Pod template.
func podOf(object runtime.Object) (*core.PodSpec, *field.Path) {
	inTemplate := field.NewPath("spec", "template", "spec")
	switch typed := object.(type) {
	case *core.Pod:
		return &typed.Spec, field.NewPath("spec")
	case *core.PodTemplate:
		return &typed.Template.Spec, field.NewPath("template", "spec")
	case *core.ReplicationController:
		if typed.Spec.Template != nil {
			return &typed.Spec.Template.Spec, inTemplate
		}
	case *apps.Deployment:
		return &typed.Spec.Template.Spec, inTemplate
	case *apps.ReplicaSet:
		return &typed.Spec.Template.Spec, inTemplate
	case *apps.StatefulSet:
		return &typed.Spec.Template.Spec, inTemplate
	case *apps.DaemonSet:
		return &typed.Spec.Template.Spec, inTemplate
	case *batch.Job:
		return &typed.Spec.Template.Spec, inTemplate
	case *batch.CronJob:
		path := field.NewPath("spec", "jobTemplate", "spec", "template", "spec")
		return &typed.Spec.JobTemplate.Spec.Template.Spec, path
	}
	return nil, nil
}

func inPod(edit func(*core.PodSpec)) func(runtime.Object) {
	return func(object runtime.Object) {
		if pod, _ := podOf(object); pod != nil {
			edit(pod)
		}
	}
}

func eachContainer(object runtime.Object, visit func(*core.Container, *field.Path)) {
	if pod, path := podOf(object); pod != nil {
		pods.VisitContainersWithPath(pod, path, func(container *core.Container, path *field.Path) bool {
			visit(container, path)
			return true
		})
	}
}

func inContainers(edit func(*core.Container)) func(runtime.Object) {
	return func(object runtime.Object) {
		eachContainer(object, func(container *core.Container, _ *field.Path) { edit(container) })
	}
}

func ofContainers(judge func(*core.Container, *field.Path) field.ErrorList) func(_, _ runtime.Object) field.ErrorList {
	return func(object, _ runtime.Object) (faults field.ErrorList) {
		eachContainer(object, func(container *core.Container, path *field.Path) {
			faults = append(faults, judge(container, path)...)
		})
		return faults
	}
}

// dropSleeps leaves the empty handler, which the server then refuses, as 1.29 does.
func dropSleeps(container *core.Container) {
	if container.Lifecycle == nil {
		return
	}
	for _, handler := range []*core.LifecycleHandler{container.Lifecycle.PreStop, container.Lifecycle.PostStart} {
		if handler != nil {
			handler.Sleep = nil
		}
	}
}

func dropLabelKeys(pod *core.PodSpec) {
	drop := func(required []core.PodAffinityTerm, preferred []core.WeightedPodAffinityTerm) {
		for index := range required {
			required[index].MatchLabelKeys, required[index].MismatchLabelKeys = nil, nil
		}
		for index := range preferred {
			term := &preferred[index].PodAffinityTerm
			term.MatchLabelKeys, term.MismatchLabelKeys = nil, nil
		}
	}
	if pod.Affinity == nil {
		return
	}
	if own := pod.Affinity.PodAffinity; own != nil {
		drop(own.RequiredDuringSchedulingIgnoredDuringExecution, own.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if own := pod.Affinity.PodAntiAffinity; own != nil {
		drop(own.RequiredDuringSchedulingIgnoredDuringExecution, own.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func invalid(path *field.Path, value string, reasons []string) (faults field.ErrorList) {
	for _, reason := range reasons {
		faults = append(faults, field.Invalid(path, value, reason))
	}
	return faults
}

func strictEnvNames(container *core.Container, path *field.Path) (faults field.ErrorList) {
	for index, variable := range container.Env {
		at := path.Child("env").Index(index).Child("name")
		faults = append(faults, invalid(at, variable.Name, validation.IsEnvVarName(variable.Name))...)
	}
	for index, source := range container.EnvFrom {
		if at := path.Child("envFrom").Index(index).Child("prefix"); source.Prefix != "" {
			faults = append(faults, invalid(at, source.Prefix, validation.IsEnvVarName(source.Prefix))...)
		}
	}
	return faults
}

func zeroSleeps(container *core.Container, path *field.Path) (faults field.ErrorList) {
	judge := func(name string, handler *core.LifecycleHandler) {
		if handler != nil && handler.Sleep != nil && handler.Sleep.Seconds == 0 {
			faults = append(faults, field.Invalid(path.Child("lifecycle", name, "sleep"), 0, "must be greater than 0"))
		}
	}
	if container.Lifecycle != nil {
		judge("postStart", container.Lifecycle.PostStart)
		judge("preStop", container.Lifecycle.PreStop)
	}
	return faults
}

func strictSearches(object, _ runtime.Object) (faults field.ErrorList) {
	pod, path := podOf(object)
	if pod == nil || pod.DNSConfig == nil {
		return nil
	}
	for index, search := range pod.DNSConfig.Searches {
		search = strings.TrimSuffix(search, ".")
		at := path.Child("dnsConfig", "searches").Index(index)
		faults = append(faults, invalid(at, search, validation.IsDNS1123Subdomain(search))...)
	}
	return faults
}

func newerDistribution(object, _ runtime.Object) field.ErrorList {
	service, is := object.(*core.Service)
	const older = core.ServiceTrafficDistributionPreferClose
	if !is || service.Spec.TrafficDistribution == nil || *service.Spec.TrafficDistribution == older {
		return nil
	}
	path := field.NewPath("spec", "trafficDistribution")
	return field.ErrorList{field.NotSupported(path, *service.Spec.TrafficDistribution, []string{older})}
}

func smallerClaim(object, stored runtime.Object) field.ErrorList {
	claim, isClaim := object.(*core.PersistentVolumeClaim)
	before, existed := stored.(*core.PersistentVolumeClaim)
	if !isClaim || !existed {
		return nil
	}
	if claim.Spec.Resources.Requests.Storage().Cmp(*before.Spec.Resources.Requests.Storage()) >= 0 {
		return nil
	}
	path := field.NewPath("spec", "resources", "requests", "storage")
	return field.ErrorList{field.Forbidden(path, "field can not be less than previous value")}
}
