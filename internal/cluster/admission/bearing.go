package admission

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Bearing says how the write of one object and the other writes of a deploy can affect each other.
// Each topic is an object, a collection, or something that a server allocates or counts.
type Bearing struct {
	// Sets are the topics that the write may change, and Needs those on which the server's answer depends.
	Sets, Needs []kube.Key
	// Shares are the topics of which both are true: the object itself, its ports and addresses, and a quota's count.
	Shares []kube.Key
	// Allocates is set when the write asks for something that a dry run grants without looking.
	Allocates bool
}

// The sorts of topic that are no object. No API group has a space in its name.
var (
	nodePort  = schema.GroupKind{Group: "allocated by", Kind: "NodePort"}
	clusterIP = schema.GroupKind{Group: "allocated by", Kind: "ClusterIP"}
	kindName  = schema.GroupKind{Group: "allocated by", Kind: "CustomResourceDefinition"}
)

// Definition is the topic of a kind's CRD.
func Definition(kind schema.GroupKind) kube.Key {
	return kube.Key{GroupKind: kube.CRD, Name: kind.String()}
}

func usage(collection kube.Key) kube.Key {
	collection.Name = "counted by a quota"
	return collection
}

// Bearings works out the Bearing of writes under one cluster's rules.
type Bearings struct {
	catalog *kube.Catalog
	bound   []Bound
	// limited has the names of the resources that each namespace's quotas limit.
	limited map[string][]string
	// needs has those of each collection, which are the same for all its objects.
	needs sync.Map
}

// NewBearings takes the policies, bindings and quotas of the cluster and of the change. It ignores other objects.
func NewBearings(catalog *kube.Catalog, rules []*unstructured.Unstructured) *Bearings {
	b := &Bearings{catalog: catalog, bound: Bind(rules), limited: map[string][]string{}}
	for _, quota := range rules {
		if key := kube.KeyOf(quota); key.GroupKind == kube.Quota {
			hard := fields.Or[map[string]any](quota.Object, nil, "spec", "hard")
			b.limited[key.Namespace] = slices.AppendSeq(b.limited[key.Namespace], maps.Keys(hard))
		}
	}
	return b
}

// Of gives the bearing of a write. The manifest is nil for a delete.
func (b *Bearings) Of(ref kube.Ref, manifest *unstructured.Unstructured, live kube.Read) Bearing {
	key := ref.Key()
	bearing := Bearing{
		Sets:   []kube.Key{key, key.Collection()},
		Needs:  seq.Once(&b.needs, ref.Collection(), func() []kube.Key { return b.needsOf(ref.Collection()) }),
		Shares: []kube.Key{key},
	}
	if defined := kube.Defined(manifest); len(defined) > 0 {
		bearing.Sets = append(bearing.Sets, Definition(defined[0].GroupKind()))
		bearing.Shares = append(bearing.Shares, namesOf(manifest)...)
	}
	if MayCount(b.limited[ref.Namespace], ref.Resource, live.Body != nil) {
		bearing.Shares = append(bearing.Shares, usage(key.Collection()))
	}
	if key.GroupKind == kube.Service {
		service, _ := live.Object(ref) // the object's own check reports a failure
		bearing.Shares = slices.Concat(bearing.Shares, allocationsOf(manifest), allocationsOf(service))
		bearing.Allocates = !sets.New(kube.ClusterIPsOf(service)...).HasAll(kube.ClusterIPsOf(manifest)...)
	}
	return bearing
}

func (b *Bearings) needsOf(collection kube.Ref) []kube.Key {
	place := []kube.Ref{collection}
	needs := []kube.Key{Definition(collection.GroupKind())}
	if collection.Namespace != "" {
		needs = append(needs, kube.NamespaceKey(collection.Namespace))
	}
	for _, rules := range Collections(b.catalog, place) {
		// No policy judges a policy, and the server reads no quota to admit one.
		isOwnQuota := rules.GroupKind() == kube.Quota && rules == collection
		if !kube.IsAdmissionPolicy(collection.Resource) && !isOwnQuota {
			needs = append(needs, rules.Key())
		}
	}
	for _, bound := range b.bound {
		needs = append(needs, seq.Map(bound.Params(b.catalog, place), Param.Key)...)
	}
	return needs
}

// MayCount reports whether a write can use more of the limited resources, and errs towards true.
// Only a Pod, a claim or a Service can once it exists.
func MayCount(limited []string, ref kube.Resource, exists bool) bool {
	if kind := ref.GroupKind(); kind == kube.Pod || kind == kube.Claim {
		return len(limited) > 0
	}
	isNamed := slices.ContainsFunc(limited, func(name string) bool { return strings.Contains(name, ref.Plural) })
	return isNamed && (!exists || ref.GroupKind() == kube.Service)
}

// namesOf are the names that a CRD claims in its group. A server does not serve the second CRD that claims one.
func namesOf(crd *unstructured.Unstructured) []kube.Key {
	stated := slices.Collect(maps.Values(fields.Or[map[string]any](crd.Object, nil, "spec", "names")))
	names := slices.Concat(stated, fields.Or[[]any](crd.Object, nil, "spec", "names", "shortNames"))
	group := fields.Or(crd.Object, "", "spec", "group")
	return seq.Pick(names, func(value any) (kube.Key, bool) {
		name, isText := value.(string)
		return kube.Key{GroupKind: kindName, Name: strings.ToLower(name) + "." + group}, isText
	})
}

func allocationsOf(service *unstructured.Unstructured) (topics []kube.Key) {
	for _, port := range kube.NodePortsOf(service) {
		topics = append(topics, kube.Key{GroupKind: nodePort, Name: strconv.FormatInt(port, 10)})
	}
	for _, address := range kube.ClusterIPsOf(service) {
		topics = append(topics, kube.Key{GroupKind: clusterIP, Name: address})
	}
	return topics
}

// AsAccount adds what a write needs when a service account makes it.
func (b *Bearings) AsAccount(bearing Bearing, ref kube.Ref) Bearing {
	rights := seq.Map(Rights(b.catalog, []string{ref.Namespace}), kube.Ref.Key)
	bearing.Needs = slices.Concat(bearing.Needs, rights)
	return bearing
}

// Join is the bearing of several writes together.
func Join(all ...Bearing) Bearing {
	unique := func(topicsOf func(Bearing) []kube.Key) []kube.Key {
		return seq.Unique(seq.Flat(all, topicsOf), func(topic kube.Key) kube.Key { return topic })
	}
	return Bearing{
		Sets:   unique(func(each Bearing) []kube.Key { return each.Sets }),
		Needs:  unique(func(each Bearing) []kube.Key { return each.Needs }),
		Shares: unique(func(each Bearing) []kube.Key { return each.Shares }),
	}
}

// Stages cuts a sequence into stages, so that running each stage's items side by side gives what the sequence gives.
// An item goes to the first stage after all the earlier items that it can affect, or that can affect it.
func Stages[Item any](items []Item, bearingOf func(Item) Bearing) (stages [][]Item) {
	// These have, for each topic, the first stage after all that set it so far, and after all that need it.
	afterSet, afterNeed := map[kube.Key]int{}, map[kube.Key]int{}
	for _, item := range items {
		bearing := bearingOf(item)
		changed, needed := slices.Concat(bearing.Sets, bearing.Shares), slices.Concat(bearing.Needs, bearing.Shares)
		stage := 0
		for _, topic := range changed {
			stage = max(stage, afterNeed[topic])
		}
		for _, topic := range needed {
			stage = max(stage, afterSet[topic])
		}
		for _, topic := range changed {
			afterSet[topic] = max(afterSet[topic], stage+1)
		}
		for _, topic := range needed {
			afterNeed[topic] = max(afterNeed[topic], stage+1)
		}
		if stage == len(stages) {
			stages = append(stages, nil)
		}
		stages[stage] = append(stages[stage], item)
	}
	return stages
}
