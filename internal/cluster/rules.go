package cluster

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	utilnet "k8s.io/utils/net"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// rulebook is a state's admission rules, as they bear on some loads in a sandbox.
type rulebook struct {
	from *state.State
	state.Rules
	running *sandbox.Sandbox
	loads   []Load
	// catalog has the cluster's kinds and the loads' own, and governed the loads' objects.
	catalog  *kube.Catalog
	governed []kube.Ref
	// The unenforced policies lack a parameter, or have an API that the sandbox does not serve.
	enforced, unenforced []admission.Bound
	// lacking are the kinds of which the sandbox may not have all that the objects need.
	lacking []schema.GroupKind
	// namespaces are the loads' own manifests of them, and counted the collections that their new quotas count.
	namespaces map[string]*unstructured.Unstructured
	counted    []kube.Ref
}

// governedBy addresses the loads' objects, those of the CRDs that they bring included.
func governedBy(catalog *kube.Catalog, loads []Load) (*kube.Catalog, []kube.Ref) {
	catalog = catalog.With(manifestsOf(loads))
	return catalog, seq.Flat(loads, func(load Load) []kube.Ref {
		written := seq.Pick(load.manifests, func(manifest *unstructured.Unstructured) (kube.Ref, bool) {
			ref := catalog.Address(manifest, load.Unit.Namespace)
			_, isKnown := catalog.Find(ref.GroupKind().WithVersion(""))
			return ref, isKnown
		})
		return append(written, load.Leaving...)
	})
}

func newRulebook(from *state.State, running *sandbox.Sandbox, loads []Load) *rulebook {
	b := &rulebook{from: from, Rules: *cmp.Or(from.Rules, &state.Rules{}), running: running, loads: loads}
	b.catalog, b.governed = governedBy(cmp.Or(from.Catalog, running.BuiltIn.With(from.Objects)), loads)
	b.enforced, b.unenforced = seq.Split(admission.Bind(from.Objects), func(bound admission.Bound) bool {
		_, served := running.BuiltIn.Find(kube.KeyOf(bound.Policy).WithVersion("v1"))
		if !served || running.Admission == nil {
			return false
		}
		return !slices.ContainsFunc(bound.Params(b.catalog, b.governed), b.lacksParam)
	})
	b.namespaces, b.counted = namespacesOf(loads), newlyCounted(from, loads, b.governed)
	collections := admission.Collections(b.catalog, b.governed)
	b.lacking = seq.Pick(collections, func(collection kube.Ref) (schema.GroupKind, bool) {
		// Policies never count as lacking: each copied one can be enforced without the others.
		return collection.GroupKind(), collection.Group != kube.AdmissionGroup && !from.Knows(collection.Key())
	})
	return b
}

func (b *rulebook) lacksParam(param admission.Param) bool {
	switch from := b.from; {
	case param.Plural == "": // a cluster without the kind fails as the sandbox will
		return from.Catalog == nil
	case slices.ContainsFunc(b.objectsOf(param), from.HasStandIns):
		return true
	case !param.IsCopied():
		return true
	case kube.MayBeCustom(param.Group) && from.Find(kube.Key{GroupKind: kube.CRD, Name: param.FullName()}) == nil:
		return true
	case param.Name != "":
		return !from.Knows(param.Key())
	case from.Catalog == nil:
		return len(b.objectsOf(param)) == 0
	default:
		return from.Listed(param.Key(), param.Selector) != nil || from.HasWithheld(param.Key())
	}
}

func (b *rulebook) objectsOf(param admission.Param) []kube.Key {
	if param.Name != "" {
		return []kube.Key{param.Key()}
	}
	selector, _ := labels.Parse(param.Selector) // the library wrote it
	return seq.Pick(b.from.Objects, func(object *unstructured.Unstructured) (kube.Key, bool) {
		key := kube.KeyOf(object)
		return key, key.Collection() == param.Key() && selector.Matches(labels.Set(object.GetLabels()))
	})
}

// objects are those that the sandbox needs to enforce the rules.
func (b *rulebook) objects() []kube.Key {
	if b.running.Admission == nil {
		return nil
	}
	collections := sets.New(seq.Map(admission.Collections(b.catalog, b.governed), kube.Ref.Key)...)
	collections.Insert(seq.Map(b.counted, kube.Ref.Key)...)
	for _, load := range b.loads {
		if load.HasAccount {
			collections.Insert(seq.Map(RightsOf(b.catalog, load.Unit), kube.Ref.Key)...)
		}
	}
	keys := seq.Where(seq.Map(b.from.Objects, kube.KeyOf), func(key kube.Key) bool {
		return key.Group != kube.AdmissionGroup && collections.Has(key.Collection())
	})
	for _, bound := range b.enforced {
		if len(bound.Covered(b.governed)) == 0 {
			continue
		}
		keys = append(keys, kube.KeyOf(bound.Policy), kube.KeyOf(bound.Binding))
		keys = append(keys, seq.Flat(bound.Params(b.catalog, b.governed), b.objectsOf)...)
	}
	return keys
}

// holdAllocations reserves those of the stated node ports and addresses that some Service of the cluster has.
func (b *rulebook) holdAllocations(ctx context.Context) {
	manifests := manifestsOf(b.loads)
	if stated := seq.Set(seq.Flat(manifests, kube.NodePortsOf)); len(stated) > 0 {
		held := sets.New(b.NodePorts...).Insert(seq.Flat(b.from.Objects, kube.NodePortsOf)...)
		b.running.HoldNodePorts(ctx, seq.Where(stated, held.Has))
	}
	if stated := seq.Set(seq.Flat(manifests, kube.ClusterIPsOf)); len(stated) > 0 {
		held := sets.New(b.ClusterIPs...).Insert(seq.Flat(b.from.Objects, kube.ClusterIPsOf)...)
		b.running.HoldClusterIPs(ctx, seq.Where(stated, held.Has))
	}
}

func (b *rulebook) mayHaveWebhooks() bool {
	isUnread := func(collection kube.Ref) bool { return b.from.Listed(collection.Key(), "") != nil }
	return len(b.Webhooks) > 0 || slices.ContainsFunc(admission.WebhookCollections(b.catalog), isUnread)
}

// enforce turns the rules on in the sandbox. It must come after all loading.
func (b *rulebook) enforce(ctx context.Context) error {
	b.enforced = seq.Where(b.enforced, func(bound admission.Bound) bool {
		keys := seq.Flat(bound.Params(b.catalog, b.governed), b.objectsOf)
		keys = append(keys, kube.KeyOf(bound.Policy), kube.KeyOf(bound.Binding))
		isLost := slices.ContainsFunc(keys, func(key kube.Key) bool { return b.running.Flaws[key].Lost })
		if isLost {
			b.unenforced = append(b.unenforced, bound)
		}
		return !isLost
	})
	var schemas kube.Schemas
	if b.from.NeedsSchemas() {
		schemas = b.Schemas
	}
	hasAccounts := slices.ContainsFunc(b.loads, func(load Load) bool { return load.HasAccount })
	return b.running.Enforce(ctx, schemas, b.lacking, hasAccounts)
}

// doubts says why the cluster might answer otherwise than the sandbox, and which of its checks the object has missed.
func (b *rulebook) doubts(
	manifest *unstructured.Unstructured, key kube.Key,
) (reasons []message.Reason, missed []api.AdmissionCheck) {
	doubt := func(code message.Code, cause api.Cause, names ...string) {
		if len(names) == 0 {
			return
		}
		names = seq.Set(names)
		reasons = append(reasons, code.With(message.Evidence{Names: names}))
		if cause != "" {
			missed = append(missed, seq.Map(names, func(name string) api.AdmissionCheck {
				return api.AdmissionCheck{Cause: cause, Name: name}
			})...)
		}
	}
	live := b.from.Find(key)
	resource, served := b.catalog.Find(key.WithVersion(""))
	if served && len(b.Webhooks)+len(b.enforced)+len(b.unenforced) > 0 {
		write := admission.Write{
			Ref:      resource.Ref(key.Namespace, key.Name),
			Manifest: manifest,
			Live:     live,
			Space:    b.from.Find(kube.NamespaceKey(key.Namespace)),
		}
		uncalled := seq.Pick(b.Webhooks, func(hook admission.Webhook) (string, bool) {
			return hook.Name, hook.Sees(write)
		})
		doubt(message.WebhooksUncalled, api.CauseWebhook, uncalled...)
		unenforced := seq.Pick(b.unenforced, func(bound admission.Bound) (string, bool) {
			return bound.Name(), bound.Decides && bound.Sees(write)
		})
		doubt(message.PoliciesUnenforced, api.CausePolicy, unenforced...)
		// These policies ran, so they are not missed. Only the deployer's own identity would give a surer answer.
		askingWho := seq.Pick(b.enforced, func(bound admission.Bound) (string, bool) {
			return bound.Name(), bound.Decides && bound.AsksWho && bound.Sees(write)
		})
		doubt(message.PoliciesAskWho, "", askingWho...)
	}

	// A dump, or an empty sandbox, is checked with only the rules that it has.
	var builtIn api.Cause
	if b.from.Rules != nil {
		builtIn = api.CausePolicy
	}
	asksForPort := !sets.New(kube.NodePortsOf(live)...).HasAll(kube.NodePortsOf(manifest)...)
	if asksForPort && b.from.Listed(kube.Key{GroupKind: kube.Service}, "") != nil {
		doubt(message.NodePortsUnread, builtIn, "NodePortAllocation")
	}
	// Every cluster has a Service, so a state with no addresses has not read them.
	asksForAddress := !sets.New(kube.ClusterIPsOf(live)...).HasAll(kube.ClusterIPsOf(manifest)...)
	if asksForAddress && b.from.Catalog != nil && len(b.ClusterIPs) == 0 {
		doubt(message.ClusterIPsUnread, builtIn, "ClusterIPAllocation")
	}
	if asked := kube.FamiliesOf(manifest); len(asked) > 0 && !b.hasFamilies(asked, live) {
		doubt(message.FamiliesUnknown, builtIn, "IPFamilies")
	}
	if isResized(live, manifest) && (b.running.Admission == nil || slices.Contains(b.lacking, kube.StorageClass)) {
		doubt(message.ResizeUnknown, builtIn, "PersistentVolumeClaimResize")
	}
	return reasons, missed
}

// hasFamilies is false if only the sandbox may have one of the IP families. A cluster before 1.33 does not say which it
// has, so its sandbox has both, and only a Service's address proves one.
func (b *rulebook) hasFamilies(asked []string, live *unstructured.Unstructured) bool {
	if b.from.Catalog == nil || len(seq.Flat(b.from.Objects, ownRanges)) > 0 {
		return true
	}
	addresses := slices.Concat(b.ClusterIPs, seq.Flat(b.from.Objects, kube.ClusterIPsOf))
	inUse := seq.Map(addresses, func(address string) string {
		return "IPv" + string(utilnet.IPFamilyOfString(address))
	})
	return sets.New(inUse...).Insert(kube.FamiliesOf(live)...).HasAll(asked...)
}

// unread gives the collections of rules for the objects that the state lacks, and why.
func unread(from *state.State, refs []kube.Ref) map[kube.Ref]*message.Problem {
	problems := map[kube.Ref]*message.Problem{}
	if from.Catalog == nil || len(refs) == 0 {
		return problems
	}
	collections := append(admission.Collections(from.Catalog, refs), admission.WebhookCollections(from.Catalog)...)
	for _, collection := range collections {
		if problem := from.Listed(collection.Key(), ""); problem != nil {
			problems[collection] = problem
		}
	}
	return problems
}

// fault is set if the cluster broke down while its rules were read. No answer can be trusted then.
func (b *rulebook) fault() *message.Problem {
	problems := unread(b.from, b.governed)
	for _, collection := range admission.Collections(b.catalog, b.governed) {
		if problem := problems[collection]; problem != nil && problem.Cause.IsFault() {
			return problem
		}
	}
	return nil
}

// Unenforced says which of the cluster's rules a check of the unit in a sandbox has left out.
// It is nil for a dump, which does not record what it lacks.
func (c *Connection) Unenforced(u *model.Unit) []message.Omission {
	from := c.state
	if from.Catalog == nil || !c.Reachable() {
		return nil
	}
	catalog := from.Catalog.With(model.Manifests(slices.Concat(u.Objects, u.Related)))
	refs := catalog.Refs(model.Manifests(u.Objects), u.Namespace)
	if len(refs) == 0 {
		return nil
	}
	var kinds []string
	for collection, problem := range unread(from, refs) {
		// In a namespace that the state does not cover, the objects themselves are reported as unchecked.
		if problem.Cause != api.CauseNotInState || collection.Namespace == "" {
			kinds = append(kinds, collection.Kind)
		}
	}
	evidence := message.Evidence{Names: seq.Set(kinds), Unseen: c.StateFile != ""}
	evidence.Might = from.Rules != nil && from.NeedsSchemas() && slices.ContainsFunc(refs, func(ref kube.Ref) bool {
		return !kube.MayBeCustom(ref.Group) && !from.Rules.Schemas.Has(ref.Resource) && from.Knows(ref.Key())
	})
	gap := message.RulesUnread.With(evidence)
	if from.Rules == nil && c.StateFile != "" {
		gap = message.RulesNotSaved.With(evidence)
	} else if len(kinds) == 0 && !evidence.Might {
		return nil
	}
	gap.File = cmp.Or(u.Objects[0].Source.Root, u.Objects[0].Source.File)
	return []message.Omission{u.Placed(gap)}
}
