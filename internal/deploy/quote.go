package deploy

import (
	"context"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Quote gives as much of a server's refusal as may be printed.
func (p Probe) Quote(ctx context.Context, c *model.Change, err error) message.Reason {
	if !c.Sensitive.MayQuoteServer() {
		return message.SecretRefusalText.With(message.Evidence{Value: c.Sensitive.Refusal(err)})
	}
	if reason := p.whyWithheld(ctx, kube.StatusOf(err).Message); reason != nil {
		return *reason
	}
	return message.ServerSays.With(message.Evidence{Value: c.Sensitive.Refusal(err)})
}

func (p Probe) warn(ctx context.Context, o *observation, warnings []string) {
	for _, text := range warnings {
		if reason := p.whyWithheld(ctx, text); reason != nil {
			o.Warnings = append(o.Warnings, message.PolicyWarns.With(message.Evidence{Because: message.Given(*reason)}))
			continue
		}
		warning := o.warn(o.Sensitive.Warning(text), message.ServerWarns)
		if strings.HasPrefix(text, "unknown field ") {
			o.DroppedFields = append(o.DroppedFields, warning)
		}
	}
}

// warn adds a warning, and gives it.
func (o *observation) warn(text redact.Value, code message.Code) message.Reason {
	evidence := message.Evidence{Deployer: o.Treatment.Deployer, Value: text}
	if !text.IsShown() {
		code = message.SecretWarning
	}
	if !o.IsSecret() {
		evidence.Kind = o.Ref.Kind
	}
	warning := code.With(evidence)
	o.Warnings = append(o.Warnings, warning)
	return warning
}

// policyMessage is how the server starts what a validating or a mutating admission policy says:
// https://github.com/kubernetes/apiserver/blob/v0.34.0/pkg/admission/plugin/policy/validating/dispatcher.go
var policyMessage = regexp.MustCompile(`(ValidatingAdmissionPolicy|policy) '([^']+)' with binding '[^']*'`)

// whyWithheld is nil unless the text comes from an admission policy that may have a Secret as its parameter.
// The policy's expressions can quote that Secret in any form, and this run may never have read it.
func (p Probe) whyWithheld(ctx context.Context, text string) *message.Reason {
	match := policyMessage.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	kind, name := kube.ValidatingPolicy, match[2]
	if match[1] != kind.Kind {
		kind = kube.MutatingPolicy
	}
	policy := p.policy(ctx, kind, name)
	switch {
	case policy == nil:
		return new(message.PolicyUnread.With(message.Evidence{Name: name}))
	case fields.Or(policy.Object, "", "spec", "paramKind", "kind") != kube.Secret.Kind:
		return nil
	}
	for _, validation := range fields.Or[[]any](policy.Object, nil, "spec", "validations") {
		// A fixed message is part of the policy, and holds nothing of the Secret.
		if fixed := fields.Or(validation, "", "message"); fixed != "" && isWholeMessage(text, match[0], fixed) {
			return nil
		}
	}
	return new(message.PolicyReadsSecret.With(message.Evidence{Name: name}))
}

func isWholeMessage(text, lead, fixed string) bool {
	_, said, _ := strings.Cut(text, lead)
	return strings.TrimPrefix(said, " denied request") == ": "+fixed
}

// policy is nil if it cannot be read.
func (p Probe) policy(ctx context.Context, kind schema.GroupKind, name string) *unstructured.Unstructured {
	servers := []*apiserver.Server{p.batch.server}
	if stage := p.batch.journal.Stage(); stage != nil { // which has the policies that the deploy has written
		servers = []*apiserver.Server{stage.Server, p.batch.server}
	}
	isNamed := func(policy *unstructured.Unstructured) bool { return policy.GetName() == name }
	for _, server := range servers {
		if resource, served := server.Catalog.Find(kind.WithVersion("")); served {
			policies, _ := server.List(ctx, resource.Ref("", ""), "") // without the right, there are none
			if found := seq.First(policies, isNamed); found != nil {
				return found
			}
		}
	}
	return nil
}
