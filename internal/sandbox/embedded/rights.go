package embedded

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/informers"
	rbaclisters "k8s.io/client-go/listers/rbac/v1"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"
)

// authorizer judges a service account by the roles as they were at the last Enforce, and any other user as usual.
// The server's own caches would learn of a stored role only after some time.
func (g *gatekeeper) authorizer(usual authorizer.Authorizer) authorizer.AuthorizerFunc {
	return func(ctx context.Context, request authorizer.Attributes) (authorizer.Decision, string, error) {
		sender, current := request.GetUser(), g.enforced.Load()
		isAccount := sender != nil && strings.HasPrefix(sender.GetName(), serviceaccount.ServiceAccountUsernamePrefix)
		if isAccount && current != nil && current.rights != nil {
			return current.rights.Authorize(ctx, request)
		}
		return usual.Authorize(ctx, request)
	}
}

func newRights(caches informers.SharedInformerFactory) authorizer.Authorizer {
	stored := caches.Rbac().V1()
	return rbac.New(
		&rbac.RoleGetter{Lister: stored.Roles().Lister()},
		&rbac.RoleBindingLister{Lister: stored.RoleBindings().Lister()},
		aggregatedRoles{stored.ClusterRoles().Lister()},
		&rbac.ClusterRoleBindingLister{Lister: stored.ClusterRoleBindings().Lister()},
	)
}

// aggregatedRoles stands in for the controller that adds to a role, such as admin, the rules of those that it selects.
type aggregatedRoles struct{ stored rbaclisters.ClusterRoleLister }

func (r aggregatedRoles) GetClusterRole(_ context.Context, name string) (*rbacv1.ClusterRole, error) {
	role, err := r.stored.Get(name)
	if err != nil || role.AggregationRule == nil {
		return role, err
	}
	whole := role.DeepCopy()
	whole.Rules = nil // the controller wrote these from the parts as they were
	seen := sets.New(name)
	for queue := role.AggregationRule.ClusterRoleSelectors; len(queue) > 0; queue = queue[1:] {
		selector, err := metav1.LabelSelectorAsSelector(&queue[0])
		if err != nil {
			return nil, err
		}
		parts, _ := r.stored.List(selector) // a cache cannot fail
		for _, part := range parts {
			if part.AggregationRule == nil {
				whole.Rules = append(whole.Rules, part.Rules...)
			} else if !seen.Has(part.Name) {
				queue = slices.Concat(queue, part.AggregationRule.ClusterRoleSelectors)
			}
			seen.Insert(part.Name)
		}
	}
	return whole, nil
}
