package rbac

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var reading = []string{"get", "list"}

// isBroad reports whether the broad role covers a kind. In the core group and behind an aggregated
// server, `get` on a subresource can run a command or reach a proxy, so neither gets a wildcard.
func (r Request) isBroad(resource kube.Resource) bool {
	return r.Broad && resource.GroupKind() != kube.Secret && !slices.Contains(r.Aggregated, resource.Group)
}

func (r Request) broadRules() (rules []rbacv1.PolicyRule) {
	if covered := seq.Where(r.Catalog.Resources, r.isBroad); len(covered) > 0 {
		core := seq.Pick(covered, func(resource kube.Resource) (string, bool) {
			return resource.Plural, resource.Group == ""
		})
		groups := seq.Pick(covered, func(resource kube.Resource) (string, bool) {
			return resource.Group, resource.Group != ""
		})
		rules = []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: seq.Set(core), Verbs: reading},
			{APIGroups: seq.Set(groups), Resources: []string{"*"}, Verbs: reading},
		}
	}
	if r.AllSecrets && r.Sweep == nil {
		secrets := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: reading}
		rules = append(rules, secrets)
	}
	return rules
}

// viewer aggregates the roles by which operators open their kinds to viewers, so that it grows with the cluster.
// It leaves out Kubernetes' own role for viewers, which also reads logs.
func viewer(name string) runtime.Object {
	return &rbacv1.ClusterRole{
		TypeMeta: typeOf(rbacv1.SchemeGroupVersion.String(), "ClusterRole"), ObjectMeta: metav1.ObjectMeta{Name: name},
		AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{
			MatchLabels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"},
			MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "kubernetes.io/bootstrapping", Operator: metav1.LabelSelectorOpDoesNotExist},
			},
		}}},
	}
}

// Reach says in a few lines what the roles allow, and what they do not.
func (r Request) Reach() []string {
	if r.Sweep != nil {
		return r.sweepReach()
	}
	rights := r.rights()
	secrets := seq.Set(seq.Pick(rights, func(needed right) (string, bool) {
		return needed.Namespace + "/" + needed.Name, needed.GroupKind() == kube.Secret
	}))
	kinds := seq.Set(seq.Pick(rights, func(needed right) (string, bool) {
		return needed.Kind, needed.GroupKind() != kube.Secret
	}))
	namespaces := seq.Set(seq.Pick(rights, func(needed right) (string, bool) {
		return needed.Namespace, needed.Namespace != ""
	}))
	everywhere := seq.Set(seq.Pick(rights, func(needed right) (string, bool) {
		return needed.Kind, needed.Namespaced && needed.Namespace == ""
	}))
	lines := []string{
		"It can read objects of the kinds " + strings.Join(kinds, ", ") + ".",
		"A change that adds a kind or a namespace is unchecked until this is run again; --broad lasts.",
	}
	if len(namespaces) > 0 {
		where := ", in " + strings.Join(namespaces, ", ") + " or at the cluster scope."
		lines[0] = strings.TrimSuffix(lines[0], ".") + where
	}
	if len(everywhere) > 0 {
		lines[0] += " It can list these in every namespace: " + strings.Join(everywhere, ", ") + "."
	}
	if r.Broad {
		lines = []string{
			"It can read every object but Secrets, in every namespace. " +
				"That includes ConfigMaps, Pods' environment variables and custom resources, and no logs.",
			"An API group that is installed later is covered if its operator has a role for viewers. " +
				"Otherwise, run this again.",
		}
	}
	switch {
	case r.AllSecrets:
		lines = append(lines, "It can read EVERY SECRET of the cluster, tokens and decryption keys included, "+
			"and so can whoever may edit a workflow that has its credential.")
	case len(secrets) > 0:
		listed := phrase.Count(len(secrets), "Secret") + ": " + strings.Join(secrets, ", ")
		lines = append(lines, "It can read the values of "+listed+". "+
			"Any other is unchecked, and Helm's records are not read.")
	default:
		lines = append(lines, "It can read no Secret. "+
			"One that a change adds is unchecked, and Helm's records are not read.")
	}
	if len(r.DecryptionKeys) > 0 && !r.AllSecrets {
		names := seq.Set(seq.Map(r.DecryptionKeys.UnsortedList(), func(key kube.Key) string {
			return key.Namespace + "/" + key.Name
		}))
		lines = append(lines, "It cannot read the keys that decrypt other Secrets: "+strings.Join(names, ", ")+".")
	}
	if r.DryRuns {
		return append(lines, "It can dry-run writes of the manifests' kinds, and a policy refuses its real writes.")
	}
	return append(lines, "It can write nothing.")
}
