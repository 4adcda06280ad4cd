package cluster

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file is about the cluster's rules that may refuse a delete.

// deleteRules are all the policies and webhooks that could be read.
type deleteRules struct {
	policies []admission.Bound
	webhooks []admission.Webhook
}

// Guards names the policies and the webhooks that may get the delete of an object.
func (c *Connection) Guards(ctx context.Context, ref kube.Ref) []api.AdmissionCheck {
	c.readingGuards.Do(func() { c.guards = c.readDeleteRules(ctx) })
	deletion := admission.Write{Ref: ref}
	if len(c.guards.seeing(deletion)) == 0 {
		return nil
	}
	// An object that cannot be read is taken to have the labels that a rule asks for.
	deletion.Live, _ = c.Find(ctx, ref.Key())
	if ref.Namespace != "" {
		deletion.Space, _ = c.Find(ctx, kube.NamespaceKey(ref.Namespace))
	}
	return c.guards.seeing(deletion)
}

func (c *Connection) readDeleteRules(ctx context.Context) deleteRules {
	if c.Live == nil {
		return deleteRules{admission.Bind(c.state.Objects), cmp.Or(c.state.Rules, &state.Rules{}).Webhooks}
	}
	catalog := c.Live.Catalog
	rules := c.listRules(ctx, slices.Concat(admission.GuardCollections(catalog), admission.WebhookCollections(catalog)))
	configurations := seq.Where(rules, func(rule *unstructured.Unstructured) bool {
		kind := kube.KeyOf(rule).GroupKind
		return kind == kube.ValidatingWebhook || kind == kube.MutatingWebhook
	})
	return deleteRules{admission.Bind(rules), seq.Flat(configurations, admission.WebhooksOf)}
}

func (r deleteRules) seeing(deletion admission.Write) []api.AdmissionCheck {
	policies := seq.Map(admission.Guarding(r.policies, deletion), func(each admission.Bound) api.AdmissionCheck {
		return api.AdmissionCheck{Cause: api.CausePolicy, Name: each.Name()}
	})
	webhooks := seq.Pick(r.webhooks, func(hook admission.Webhook) (api.AdmissionCheck, bool) {
		return api.AdmissionCheck{Cause: api.CauseWebhook, Name: hook.Name}, hook.Sees(deletion)
	})
	return slices.Concat(policies, webhooks)
}

// Enforces is false of a policy that the sandbox could not be given.
func (s *Stage) Enforces(policy string) bool {
	isNamed := func(each admission.Bound) bool { return each.Name() == policy }
	return s.Admission != nil && !slices.ContainsFunc(s.unenforced, isNamed)
}
