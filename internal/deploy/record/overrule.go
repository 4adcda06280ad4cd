package record

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// This file says when a sandbox may overrule a refusal by the user's cluster, which has not had the earlier writes.
// A sandbox lacks the cluster's webhooks, flags and plugins, so it may only if those writes can be the cure.

var (
	isByPolicy = regexp.MustCompile(`ValidatingAdmissionPolicy .* denied|policy '[^']+' with binding`).MatchString
	// isByStoredRule recognises the refusals of the default admission plugins that go by stored objects.
	isByStoredRule = regexp.MustCompile(`(?i)quota|usage per|limit to request ratio|` +
		`service ?account|(priority|runtime|storage|ingress) ?class|being terminated`).MatchString

	// shapers are the kinds whose objects change what an object of a built-in kind becomes, or may have.
	shapers = []schema.GroupKind{
		kube.MutatingPolicy, kube.MutatingBinding, kube.LimitRange, kube.ServiceRange,
		kube.PriorityClass, kube.RuntimeClass, kube.StorageClass, kube.IngressClass,
	}
)

// isFinal is true of the cluster's refusals that no sandbox may overrule.
func isFinal(ref kube.Ref, err error, earlier bearers) bool {
	status := kube.StatusOf(err)
	text := status.Message
	switch {
	case err == nil || needsPrivilege(ref, err):
		return false
	case len(earlier.all()) == 0, kube.IsWebhookDenial(text), kube.IsWebhookFailure(text), kube.IsRefusedByFlags(text):
		return true
	case isByPolicy(text):
		return false
	case strings.Contains(text, "violates PodSecurity"): // without a label, the level is the cluster's own
		return !slices.ContainsFunc(earlier.rules, changesSecurityLevel)
	case status.Code == http.StatusForbidden:
		return !isByStoredRule(text)
	case status.Code == http.StatusUnprocessableEntity && len(earlier.own)+len(earlier.rivals) == 0:
		return !slices.ContainsFunc(earlier.rules, func(e *entry) bool {
			return e.ref.GroupKind() == kube.CRD || slices.Contains(shapers, e.ref.GroupKind())
		})
	}
	return false
}

// needsPrivilege is true of the cluster's refusals that a deployer with more rights than ours would not get.
func needsPrivilege(ref kube.Ref, err error) bool {
	isPolicy := kube.IsAdmissionPolicy(ref.Resource) && kube.LacksRight(err)
	return isPolicy || kube.LacksRole(err) || kube.IsEscalation(kube.StatusOf(err).Message)
}

func changesSecurityLevel(e *entry) bool {
	before, _ := e.before.Object(e.ref)
	after, _ := e.after.Object(e.ref)
	differs := func(name string) bool {
		label := kube.Label("pod-security.kubernetes.io/" + name)
		return label.On(before) != label.On(after)
	}
	return e.ref.GroupKind() == kube.Namespace && (differs("enforce") || differs("enforce-version"))
}
