package cluster

import (
	"context"
	"encoding/json"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// maxReviewed is how many collections are asked about. Each takes two requests, and all fit in one round trip.
const maxReviewed = kube.DefaultConcurrency / 2

// reviewed is the objects of one kind in one namespace, with what the identity may do to them.
type reviewed struct {
	writes              []admission.Write
	mayPatch, mayCreate bool
}

func (r *reviewed) allowsAll() bool { return r.mayPatch && r.mayCreate }
func (r *reviewed) allowsAny() bool { return r.mayPatch || r.mayCreate }

// ChooseMode settles the Mode of an address that FollowsRights: Live if the identity may dry-run the units' objects,
// Mirror if it may dry-run none, and in between the one that leaves fewer of them unchecked.
// The first call that has an object decides. Nothing else may be using the connection.
func (c *Connection) ChooseMode(ctx context.Context, units []*model.Unit) {
	if !c.FollowsRights || !c.Reachable() {
		return
	}
	collections := toReview(writesOf(c.Live.Catalog, units))
	if len(collections) == 0 {
		return
	}
	c.FollowsRights = false
	c.review(ctx, collections)
	switch allowed := seq.Where(collections, (*reviewed).allowsAll); {
	case len(allowed) == len(collections) || ctx.Err() != nil:
	case !slices.ContainsFunc(collections, (*reviewed).allowsAny) || c.mirrorChecksMore(ctx, collections):
		c.Mode = Mirror
	}
}

// writesOf leaves out admission policies. No confined identity may dry-run one, so Live finishes them in a sandbox.
func writesOf(catalog *kube.Catalog, units []*model.Unit) (writes []admission.Write) {
	for _, u := range units {
		for _, manifest := range model.Manifests(u.Objects) {
			refs := catalog.Refs([]*unstructured.Unstructured{manifest}, u.Namespace)
			if len(refs) > 0 && !kube.IsAdmissionPolicy(refs[0].Resource) {
				writes = append(writes, admission.Write{Ref: refs[0], Manifest: manifest})
			}
		}
	}
	return writes
}

// toReview groups the writes as roles grant them. If there are too many groups, it prefers those that bring
// a new kind or a new namespace, since rights differ along those two.
func toReview(writes []admission.Write) []*reviewed {
	groups := seq.Group(writes, func(write admission.Write) kube.Key {
		if write.GroupKind() == kube.Secret { // a role names each Secret
			return write.Key()
		}
		return write.Key().Collection()
	})
	kinds, namespaces := sets.New[string](), sets.New[string]()
	var novel, others []*reviewed
	for _, group := range groups {
		kind, namespace := group[0].FullName(), group[0].Namespace
		if kinds.Has(kind) && namespaces.Has(namespace) {
			others = append(others, &reviewed{writes: group})
		} else {
			novel = append(novel, &reviewed{writes: group})
		}
		kinds.Insert(kind)
		namespaces.Insert(namespace)
	}
	return slices.Concat(novel, others)[:min(len(groups), maxReviewed)]
}

// review asks for both rights on every collection at once.
func (c *Connection) review(ctx context.Context, collections []*reviewed) {
	questions := seq.Flat(collections, func(each *reviewed) []func() {
		return []func(){
			func() { each.mayPatch = c.may(ctx, "patch", each.writes[0].Ref) },
			func() { each.mayCreate = c.may(ctx, "create", each.writes[0].Ref) },
		}
	})
	seq.Parallel(questions, len(questions), func(_ int, ask func()) { ask() })
}

var selfReviews = kube.Resource{
	Group: authorizationv1.GroupName, Version: "v1",
	Kind: "SelfSubjectAccessReview", Plural: "selfsubjectaccessreviews",
}

// may asks as `kubectl auth can-i` does. A review stores nothing, and is sent as a dry run so that an audit log
// shows that. One that fails counts as a no: a proxy that lets only reads through refuses dry runs too.
// https://github.com/kubernetes/kubernetes/blob/v1.37.0/pkg/registry/authorization/selfsubjectaccessreview/rest.go
func (c *Connection) may(ctx context.Context, verb string, ref kube.Ref) bool {
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: selfReviews.APIVersion(), Kind: selfReviews.Kind},
	}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: verb, Group: ref.Group, Version: ref.Version, Resource: ref.Plural,
		Namespace: ref.Namespace, Name: ref.Name,
	}
	answer := c.Live.DryRun(ctx, selfReviews.Ref("", ""), kube.Write{Body: review, Lenient: true})
	return answer.Err == nil && json.Unmarshal(answer.Body, &review) == nil && review.Status.Allowed
}

// mirrorChecksMore weighs rights that cover only some objects. Live cannot check an object that the identity may not
// dry-run, and Mirror one that a webhook would see. Neither can check an object that cannot be read.
// The server shares these reads with the check that follows.
func (c *Connection) mirrorChecksMore(ctx context.Context, collections []*reviewed) bool {
	var webhooks []admission.Webhook
	for _, collection := range admission.WebhookCollections(c.Live.Catalog) {
		configurations, _ := c.Live.List(ctx, collection, "") // a copy reports the rules that it lacks
		webhooks = append(webhooks, seq.Flat(configurations, admission.WebhooksOf)...)
	}
	reads := c.Live.ReadAll(ctx, seq.Flat(collections, func(each *reviewed) []kube.Ref {
		return seq.Map(each.writes, func(write admission.Write) kube.Ref { return write.Ref })
	}))
	var onlyMirror, onlyLive int
	for _, each := range collections {
		for _, write := range each.writes {
			var err error
			write.Live, err = reads[0].Object(write.Ref)
			reads = reads[1:]
			mayDryRun := each.mayPatch && (each.mayCreate || write.Live != nil)
			isHooked := slices.ContainsFunc(webhooks, func(hook admission.Webhook) bool { return hook.Sees(write) })
			switch {
			case err != nil:
			case mayDryRun && isHooked:
				onlyLive++
			case !mayDryRun && !isHooked:
				onlyMirror++
			}
		}
	}
	// Mirror wins a tie, since it needs no webhook for an object that the deploy leaves as it is.
	return onlyMirror > 0 && onlyMirror >= onlyLive
}
