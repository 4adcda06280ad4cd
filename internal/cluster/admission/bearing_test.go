package admission

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// affects reports whether a changes a topic on which the answer to b depends.
func affects(a, b Bearing) bool {
	return sets.New(slices.Concat(a.Sets, a.Shares)...).HasAny(slices.Concat(b.Needs, b.Shares)...)
}

func TestStagesKeepTheOrderOfWritesThatBearOnEachOther(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		topics := func(most int) (keys []kube.Key) {
			for range random.IntN(most + 1) {
				keys = append(keys, kube.Key{Name: fmt.Sprint(random.IntN(10))})
			}
			return keys
		}
		var items []int
		var bearings []Bearing
		for item := range random.IntN(20) {
			items = append(items, item)
			bearings = append(bearings, Bearing{Sets: topics(2), Needs: topics(2), Shares: topics(1)})
		}
		stages := Stages(items, func(item int) Bearing { return bearings[item] })

		stageOf := map[int]int{}
		for index, stage := range stages {
			random.Shuffle(len(stage), func(i, j int) { stage[i], stage[j] = stage[j], stage[i] })
			for _, item := range stage {
				stageOf[item] = index
			}
		}
		order := slices.Concat(stages...)
		if !slices.Equal(slices.Sorted(slices.Values(order)), items) {
			t.Fatalf("seed %d: the stages %v do not have each item once", seed, stages)
		}
		for later := range items {
			earliest := 0
			for earlier := range later {
				if !affects(bearings[earlier], bearings[later]) && !affects(bearings[later], bearings[earlier]) {
					continue
				}
				if slices.Index(order, later) < slices.Index(order, earlier) {
					t.Fatalf("seed %d: %d can run before %d in %v", seed, later, earlier, stages)
				}
				earliest = max(earliest, stageOf[earlier]+1)
			}
			if stageOf[later] != earliest {
				t.Fatalf("seed %d: %d is in stage %d of %v, want %d", seed, later, stageOf[later], stages, earliest)
			}
		}
	}
}

func TestWhichWritesBearOnEachOther(t *testing.T) {
	catalog := &kube.Catalog{Resources: []kube.Resource{
		deployments, configMaps, namespaces,
		{Version: "v1", Kind: "Service", Plural: "services", Namespaced: true},
		{Version: "v1", Kind: "Pod", Plural: "pods", Namespaced: true},
		{Version: "v1", Kind: "ResourceQuota", Plural: "resourcequotas", Namespaced: true},
		{Version: "v1", Kind: "LimitRange", Plural: "limitranges", Namespaced: true},
		{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Plural: "customresourcedefinitions"},
		{Group: kube.AdmissionGroup, Version: "v1", Kind: "ValidatingAdmissionPolicy", Plural: "validatingadmissionpolicies"},
		{Group: "example.com", Version: "v1", Kind: "Widget", Plural: "widgets", Namespaced: true},
	}}
	// A write is "KIND NAMESPACE/NAME", then the spec of its manifest, and then that of the live object if there is one.
	writeOf := func(text string) (kube.Ref, *unstructured.Unstructured, kube.Read) {
		parts := strings.Split(text+";", ";")
		kind, place, _ := strings.Cut(parts[0], " ")
		namespace, name, _ := strings.Cut(place, "/")
		ref := seq.First(catalog.Resources, func(each kube.Resource) bool { return each.Kind == kind }).Ref(namespace, name)
		withSpec := func(spec string) (*unstructured.Unstructured, []byte) {
			const form = "{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s}, spec: {%s}}"
			object := &unstructured.Unstructured{}
			body, err := yaml.YAMLToJSON(fmt.Appendf(nil, form, ref.APIVersion(), kind, namespace, name, spec))
			if err := errors.Join(err, object.UnmarshalJSON(body)); err != nil {
				t.Fatal(err)
			}
			return object, body
		}
		manifest, _ := withSpec(parts[1])
		var live kube.Read
		if len(parts) > 3 {
			_, live.Body = withSpec(parts[2])
		}
		return ref, manifest, live
	}
	bearings := NewBearings(catalog, []*unstructured.Unstructured{
		parsed(t, "{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: limited}, spec: {hard: {count/configmaps: 2, requests.cpu: 1}}}"),
		parsed(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: policy}, spec: {
			paramKind: {apiVersion: v1, kind: ConfigMap},
			matchConstraints: {resourceRules: [{apiGroups: [apps], resources: [deployments], operations: ['*']}]}}}`),
		parsed(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, spec: {
			policyName: policy, validationActions: [Deny], paramRef: {name: limit, namespace: platform}}}`),
	})
	const (
		crd      = "CustomResourceDefinition /widgets.example.com; group: example.com, names: {kind: Widget}, versions: [{name: v1, served: true}]"
		nodePort = "ports: [{nodePort: 30001}]"
	)
	for _, test := range []struct {
		first, second string
		want          bool
	}{
		{"ConfigMap shop/a", "ConfigMap shop/a", true},
		{"ConfigMap shop/a", "ConfigMap shop/b", false},
		{"Namespace /shop", "ConfigMap shop/a", true},
		{"Namespace /other", "ConfigMap shop/a", false},
		{crd, "Widget shop/a", true},
		{crd, "ConfigMap shop/a", false},
		{"ValidatingAdmissionPolicy /a", "ConfigMap shop/a", true},
		{"ValidatingAdmissionPolicy /a", "ValidatingAdmissionPolicy /b", false},
		{"ConfigMap platform/limit", "Deployment shop/a", true},
		{"ConfigMap platform/other", "Deployment shop/a", false},
		{"LimitRange shop/a", "Pod shop/a", true},
		{"LimitRange shop/a", "Deployment shop/a", false},
		{"ResourceQuota shop/a", "ConfigMap shop/a", true},
		{"ResourceQuota shop/a", "ResourceQuota shop/b", false},
		{"ConfigMap limited/a", "ConfigMap limited/b", true},
		{"ConfigMap limited/a;;", "ConfigMap limited/b", false},
		{"Deployment limited/a", "Deployment limited/b", false},
		{"Pod limited/a;;", "Pod limited/b", true},
		{"Service shop/a;" + nodePort, "Service other/b;" + nodePort, true},
		{"Service shop/a;;" + nodePort, "Service shop/b;" + nodePort, true},
		{"Service shop/a; ports: [{nodePort: 30002}]", "Service shop/b;" + nodePort, false},
		{"Service shop/a; clusterIP: 192.0.2.1", "Service shop/b; clusterIPs: [192.0.2.1]", true},
		{"Service shop/a; clusterIP: None", "Service shop/b; clusterIP: None", false},
	} {
		if got := affects(bearings.Of(writeOf(test.first)), bearings.Of(writeOf(test.second))); got != test.want {
			t.Errorf("%q affects %q: %t", test.first, test.second, got)
		}
	}
	for write, want := range map[string]bool{
		"Service shop/a; clusterIP: 192.0.2.1":                       true,
		"Service shop/a; clusterIP: 192.0.2.1; clusterIP: 192.0.2.1": false,
		"Service shop/a; clusterIP: None":                            false,
	} {
		if got := bearings.Of(writeOf(write)).Allocates; got != want {
			t.Errorf("%q allocates: %t", write, got)
		}
	}
}
