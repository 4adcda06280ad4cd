package argocd

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/reconciliation"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
)

// reconcileRights runs `kubectl auth reconcile`, as a client-side sync does before it applies a role or a binding.
// That is what lets a binding change its roleRef: it is deleted and created again.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/gitops-engine/pkg/utils/kube/resource_ops.go
func reconcileRights(d deployer.Deploy, item *deployer.Item) error {
	client, err := rbacclient.NewForConfig(deployer.Config(d.Transport(item), program))
	if err != nil {
		return err
	}
	typed, err := scheme.Scheme.New(item.Body.GroupVersionKind())
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(item.Body.Object, typed)
	}
	if err != nil {
		return nil // the apply has the server say what is wrong with it
	}

	role := reconciliation.ReconcileRoleOptions{Confirm: true}
	binding := reconciliation.ReconcileRoleBindingOptions{Confirm: true}
	switch typed := typed.(type) {
	case *rbacv1.Role:
		role.Role = reconciliation.RoleRuleOwner{Role: typed}
		role.Client = reconciliation.RoleModifier{Client: client, NamespaceClient: everyNamespace{}}
	case *rbacv1.ClusterRole:
		role.Role = reconciliation.ClusterRoleRuleOwner{ClusterRole: typed}
		role.Client = reconciliation.ClusterRoleModifier{Client: client.ClusterRoles()}
	case *rbacv1.RoleBinding:
		binding.RoleBinding = reconciliation.RoleBindingAdapter{RoleBinding: typed}
		binding.Client = reconciliation.RoleBindingClientAdapter{Client: client, NamespaceClient: everyNamespace{}}
	case *rbacv1.ClusterRoleBinding:
		binding.RoleBinding = reconciliation.ClusterRoleBindingAdapter{ClusterRoleBinding: typed}
		binding.Client = reconciliation.ClusterRoleBindingClientAdapter{Client: client.ClusterRoleBindings()}
	}
	if role.Role != nil {
		_, err = role.Run()
	} else if binding.RoleBinding != nil {
		_, err = binding.Run()
	}
	return err
}

// everyNamespace keeps the library from creating a namespace, as Argo CD does. The server refuses a missing one.
type everyNamespace struct{ coreclient.NamespaceInterface }

func (everyNamespace) Get(context.Context, string, metav1.GetOptions) (*corev1.Namespace, error) {
	return &corev1.Namespace{}, nil
}
