package argocd

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// cluster is one that Argo CD can deploy to. It has only what Argo CD copies into Applications, and never a credential.
type cluster struct {
	name, server, project string
	labels, annotations   map[string]string
	// namespaces are the only ones that Argo CD manages there, if there are any.
	namespaces []string
}

var inCluster = cluster{name: "in-cluster", server: "https://kubernetes.default.svc"}

// The label of Argo CD's Secrets, and its values.
const (
	secretType   = "argocd.argoproj.io/secret-type"
	ofCluster    = "cluster"
	ofRepository = "repository"
)

func valueIn(secret *unstructured.Unstructured, key string) string {
	// The error is dropped, since the server refuses a Secret whose data is not base64.
	decoded, _ := base64.StdEncoding.DecodeString(fields.Or(secret.Object, "", "data", key))
	return fields.Or(secret.Object, string(decoded), "stringData", key)
}

func (p *planner) clusterIn(secret *unstructured.Unstructured) cluster {
	found := cluster{
		name:        valueIn(secret, "name"),
		server:      strings.TrimRight(valueIn(secret, "server"), "/"),
		project:     valueIn(secret, "project"),
		namespaces:  strings.Fields(strings.ReplaceAll(valueIn(secret, "namespaces"), ",", " ")),
		labels:      secret.GetLabels(),
		annotations: secret.GetAnnotations(),
	}
	guard := p.repository.Guard
	guard.LearnNames(found.name, found.server, hostOf(found.server), found.project)
	guard.LearnObject(secret)
	maps.DeleteFunc(found.annotations, func(key, text string) bool {
		return key == kube.LastApplied || guard.HoldsLongSecret(text)
	})
	return found
}

// clusters gives those whose Secrets the change renders or the cluster has. With a problem, there may be more.
func (p *planner) clusters(ctx context.Context) ([]cluster, *message.Problem) {
	secrets, problem := p.secretsOfType(ctx, ofCluster)
	clusters := seq.Map(secrets, p.clusterIn)
	slices.SortFunc(clusters, func(a, b cluster) int { return cmp.Compare(a.name, b.name) })
	return clusters, problem
}

// secretsOfType gives Argo CD's Secrets as the change renders them, or else as the cluster has them.
func (p *planner) secretsOfType(ctx context.Context, wanted string) ([]*unstructured.Unstructured, *message.Problem) {
	live := p.world.Look(ctx, kube.Secret.WithVersion(""), p.settings.Namespace, "", secretType+"="+wanted)
	problem := live.Problem
	if live.Redacted {
		live.Objects, problem = nil, message.ClustersRedacted.Problem()
	}
	secrets := seq.Where(live.Objects, func(secret *unstructured.Unstructured) bool {
		return !p.world.Removed(kube.KeyOf(secret))
	})
	for _, rendered := range p.world.AllRendered(kube.Secret) {
		secret := rendered.Manifest
		if secret.GetNamespace() != p.settings.Namespace || secret.GetLabels()[secretType] != wanted {
			continue
		}
		isEncrypted := rendered.Encrypted || secret.Object["sops"] != nil
		if rendered.Problem == nil && rendered.Masked == nil && !isEncrypted {
			secrets = append([]*unstructured.Unstructured{secret}, secrets...)
		}
	}
	return seq.Unique(secrets, kube.KeyOf), problem
}

func hostOf(server string) string {
	if parsed, err := url.Parse(server); err == nil && parsed.Host != "" {
		return strings.TrimSuffix(parsed.Host+parsed.Path, "/")
	}
	return server
}

// destinationOf sets the plan's cluster.
// A cluster other than Argo CD's own goes by its name or by its server's host, whichever a flag maps.
func (p *planner) destinationOf(ctx context.Context, wanted destination) (cluster, *message.Problem) {
	target := cluster{name: wanted.Name, server: strings.TrimRight(wanted.Server, "/")}
	switch {
	case (target.name == "") == (target.server == ""):
		return target, invalid("its destination needs exactly one of name and server")
	case target.name == inCluster.name || target.server == inCluster.server:
		return inCluster, nil
	}
	known, _ := p.clusters(ctx) // without them, it goes by what the Application says
	isTarget := func(each cluster) bool { return each.name == target.name || each.server == target.server }
	index := slices.IndexFunc(known, isTarget)
	if index >= 0 {
		target = known[index]
	}
	if target.server != inCluster.server {
		aliases := []string{wanted.Name, target.name, hostOf(target.server)}
		names := seq.Where(aliases, func(name string) bool { return name != "" })
		p.Cluster = cmp.Or(seq.First(names, p.world.Mapped), names[0])
	}
	// The absence of a Secret rejects nothing, since an operator may make one from what this change deploys.
	if index < 0 && !p.world.Mapped(p.Cluster) {
		p.Inputs = append(p.Inputs, p.Cluster) // so that a change which removes the Secret touches the Application
		p.Unconfirmed = append(p.Unconfirmed, message.DestinationUnconfirmed.With(message.Evidence{Other: p.Cluster}))
	}
	return target, nil
}
