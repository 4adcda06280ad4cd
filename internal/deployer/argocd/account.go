package argocd

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// destinationAccount is an entry of a project's destinationServiceAccounts.
type destinationAccount struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
	Account   string `json:"defaultServiceAccount"`
}

// chooseAccount finds the service account that a sync impersonates, if argocd-cm has it do so:
// https://github.com/argoproj/argo-cd/blob/v3.5.1/util/settings/impersonation.go
func (r *renderer) chooseAccount(ctx context.Context) {
	if !r.settings.Impersonates {
		return
	}
	to := r.app.Destination
	server := r.serverOf(ctx, to)
	if server == "" {
		evidence := message.Evidence{Name: r.project.name, Namespace: to.Namespace, Other: to.Name}
		r.Gaps = append(r.Gaps, message.DestinationUndecided.With(evidence))
		return
	}
	entry := seq.First(r.project.Accounts, func(each destinationAccount) bool {
		return matches(each.Server, server) && matches(each.Namespace, to.Namespace)
	})
	namespace, name, hasNamespace := strings.Cut(entry.Account, ":")
	if !hasNamespace {
		namespace, name = cmp.Or(to.Namespace, r.key.Namespace), entry.Account
	}
	if name != "" {
		r.account = serviceaccount.MakeUsername(namespace, name)
	} else if r.settings.NeedsAccount {
		evidence := message.Evidence{Name: r.project.name, Namespace: to.Namespace}
		r.Refusals = append(r.Refusals, message.ProjectHasNoAccount.With(evidence))
	}
	r.Inputs = append(r.Inputs, r.account)
}

// serverOf is empty for a cluster that goes by a name whose Secret cannot be read.
func (r *renderer) serverOf(ctx context.Context, to destination) string {
	if to.Server != "" {
		return strings.TrimRight(to.Server, "/")
	} else if to.Name == "" || to.Name == inCluster.name {
		return inCluster.server
	}
	clusters, _ := r.clusters(ctx)
	return seq.First(clusters, func(each cluster) bool { return each.name == to.Name }).server
}
