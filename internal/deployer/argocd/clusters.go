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
}

var inCluster = cluster{name: "in-cluster", server: "https://kubernetes.default.svc"}

const secretType, ofCluster = "argocd.argoproj.io/secret-type", "cluster"

func (p *planner) clusterIn(secret *unstructured.Unstructured) cluster {
	value := func(key string) string {
		// The error is dropped, since the server refuses a Secret whose data is not base64.
		decoded, _ := base64.StdEncoding.DecodeString(fields.Or(secret.Object, "", "data", key))
		return fields.Or(secret.Object, string(decoded), "stringData", key)
	}
	found := cluster{
		name:        value("name"),
		server:      strings.TrimRight(value("server"), "/"),
		project:     value("project"),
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
func (p *planner) clusters(ctx context.Context) (clusters []cluster, problem *message.Problem) {
	live := p.world.Look(ctx, kube.Secret.WithVersion(""), p.settings.Namespace, "", secretType+"="+ofCluster)
	problem = live.Problem
	if live.Redacted {
		live.Objects, problem = nil, message.ClustersRedacted.Problem()
	}
	secrets := seq.Where(live.Objects, func(secret *unstructured.Unstructured) bool {
		return !p.world.Removed(kube.KeyOf(secret))
	})
	for _, rendered := range p.world.AllRendered(kube.Secret) {
		secret := rendered.Manifest
		if secret.GetNamespace() != p.settings.Namespace || secret.GetLabels()[secretType] != ofCluster {
			continue
		}
		isEncrypted := rendered.Encrypted || secret.Object["sops"] != nil
		if rendered.Problem == nil && rendered.Masked == nil && !isEncrypted {
			secrets = append([]*unstructured.Unstructured{secret}, secrets...)
		}
	}
	clusters = seq.Map(seq.Unique(secrets, kube.KeyOf), p.clusterIn)
	slices.SortFunc(clusters, func(a, b cluster) int { return cmp.Compare(a.name, b.name) })
	return clusters, problem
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
	if index := slices.IndexFunc(known, isTarget); index >= 0 {
		target = known[index]
	}
	if target.server != inCluster.server {
		aliases := []string{wanted.Name, target.name, hostOf(target.server)}
		names := seq.Where(aliases, func(name string) bool { return name != "" })
		p.Cluster = cmp.Or(seq.First(names, p.world.Mapped), names[0])
	}
	return target, nil
}
