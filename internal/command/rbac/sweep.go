package rbac

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// Sweep is an audit, or with Watches a look at owners.
type Sweep struct {
	// Namespace is empty for the whole cluster.
	Namespace string
	Watches   bool
}

// readsSecrets is always true of an audit, since Helm keeps its records in them.
func (r Request) readsSecrets() bool { return r.AllSecrets || !r.Sweep.Watches }

// sweepRights name each kind, since a wildcard would cover subresources that run commands.
func (r Request) sweepRights() (rights []right) {
	for _, ref := range r.Catalog.Stored("") {
		needed := right{ref.Ref(r.Sweep.Namespace, ""), slices.Clone(reading)}
		isOutside := r.Sweep.Namespace != "" && !ref.Namespaced
		switch {
		case ref.GroupKind() == kube.Secret && !r.readsSecrets():
			continue
		case r.Sweep.Watches && isOutside:
			continue
		case r.Sweep.Watches:
			needed.verbs = append(needed.verbs, "watch")
		case isOutside && admission.IsRule(ref.GroupKind()):
		case isOutside: // a release may have objects there
			needed.verbs = []string{"get"}
		}
		// The confining policy reaches neither policies nor an aggregated server.
		if r.DryRuns && !kube.IsAdmissionPolicy(ref.Resource) && !slices.Contains(r.Aggregated, ref.Group) {
			needed.verbs = append(needed.verbs, "create", "patch")
		}
		rights = append(rights, needed)
		if !r.Sweep.Watches && ref.GroupKind() == known.ApplierKind {
			rights = append(rights, right{ref, []string{"list"}})
		}
	}
	if r.Sweep.Watches && r.Sweep.Namespace != "" {
		rights = append(rights, right{r.collection(kube.Namespace).Ref("", r.Sweep.Namespace), []string{"get"}})
	}
	return rights
}

func (r Request) sweepReach() []string {
	where, verb := "in every namespace and at the cluster scope", "read"
	switch {
	case r.Sweep.Namespace != "" && r.Sweep.Watches:
		where = "in " + r.Sweep.Namespace
	case r.Sweep.Namespace != "":
		where = "in " + r.Sweep.Namespace + ", those at the cluster scope by name, and Argo CD's Applications anywhere"
	}
	if r.Sweep.Watches {
		verb = "read and watch"
	}
	lines := []string{
		"It can " + verb + " the objects of each kind that the cluster has today, " + where + ". " +
			"Run this again for a new CRD.",
	}
	if r.readsSecrets() {
		lines = append(lines, "It can read EVERY SECRET there, tokens included, "+
			"and so can whoever may edit a workflow that has its credential.")
	} else {
		lines = append(lines, "It can read no Secret, so those are left out; --all-secrets covers them.")
	}
	if r.DryRuns {
		return append(lines, "It can dry-run writes of them, and a policy refuses its real writes. "+
			"--cluster mirror needs none.")
	}
	return append(lines, "It can write nothing.")
}
