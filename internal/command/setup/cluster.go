package setup

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Cluster is what a workflow must know to sign in to the team's cluster.
type Cluster struct {
	// Provider is eks, gke or aks. It is empty for a cluster that GitHub cannot sign in to with OIDC.
	Provider string
	// Name and Location are the provider's for the cluster, and Group its project or its resource group.
	Name, Location, Group string
	// User is who the cluster takes the job for, as a word of a command. It is empty for a ServiceAccount.
	User string
	// Webhooks counts the admission webhooks, in words. It is empty if the cluster has none.
	Webhooks string
	// Roots are the cluster's Kustomizations and Applications that deploy the repository.
	Roots []string
	// Doubts are what only the team can settle.
	Doubts []string
}

// firstWithPolicies is the first minor version whose admission policies can confine an identity to dry runs.
const firstWithPolicies = 30

// Describe reads the kubeconfig, and asks the cluster for its roots and its webhooks.
func Describe(ctx context.Context, connection *cluster.Connection, repository *render.Repository) (*Cluster, error) {
	if !connection.Reachable() {
		return nil, connection.Live.Failure.Err()
	}
	found := providerOf(connection.Credentials.Entry())
	for _, tool := range []deployer.LiveRootFinder{known.RootFinder, known.DeclarationFinder} {
		for _, root := range tool.LiveRoots(ctx, connection, repository) {
			found.Roots = append(found.Roots, kube.KeyOf(root).String())
		}
	}
	var webhooks []admission.Webhook
	for _, collection := range admission.WebhookCollections(connection.Live.Catalog) {
		configurations, err := connection.Live.List(ctx, collection, "")
		if err != nil {
			doubt := "You may not list " + collection.Plural + ", so the cluster may have webhooks."
			found.Doubts = append(found.Doubts, doubt)
		}
		webhooks = append(webhooks, seq.Flat(configurations, admission.WebhooksOf)...)
	}
	switch {
	case len(webhooks) == 0:
	case connection.Live.Catalog.Minor() < firstWithPolicies:
		found.Doubts = append(found.Doubts, "The cluster has webhooks, and is too old to confine an identity to dry "+
			"runs. Accept each webhook once, with the rule that the first comment offers.")
	default:
		found.Webhooks = phrase.Count(len(webhooks), "admission webhook") + ", such as " + plain(webhooks[0].Name, "")
	}
	return &found, nil
}

var (
	eksHost    = regexp.MustCompile(`\.([a-z0-9-]+)\.eks\.amazonaws\.com(\.cn)?$`)
	eksARN     = regexp.MustCompile(`^arn:aws[\w-]*:eks:([a-z0-9-]+):\d+:cluster/(.+)$`)
	gkeCluster = regexp.MustCompile(`^gke_([^_]+)_([^_]+)_(.+)$`)
	aksUser    = regexp.MustCompile(`^cluster(?:User|Admin)_(.+)_([^_]+)$`)
	plainWord  = regexp.MustCompile(`^[a-zA-Z][\w.-]*$`)
)

// plain keeps a name that needs no quotes in a command or in YAML, and else gives the placeholder.
func plain(name, placeholder string) string { return cmp.Or(plainWord.FindString(name), placeholder) }

// providerOf goes by the names and the plugin that each provider's own tool writes into a kubeconfig.
func providerOf(entry cluster.Entry) (found Cluster) {
	server, _ := url.Parse(entry.Server)
	server = cmp.Or(server, &url.URL{})
	plugin := path.Base(append(entry.Plugin, "")[0])
	argument := func(names ...string) string {
		index := slices.IndexFunc(entry.Plugin, func(word string) bool { return slices.Contains(names, word) })
		if index < 0 || index+1 == len(entry.Plugin) {
			return ""
		}
		return entry.Plugin[index+1]
	}
	// parts has an empty text for each group of a pattern that does not match.
	parts := func(pattern *regexp.Regexp, text string) []string {
		return append(pattern.FindStringSubmatch(text), make([]string, pattern.NumSubexp()+1)...)
	}
	switch arn := parts(eksARN, entry.Cluster); {
	case eksHost.MatchString(server.Hostname()) || arn[0] != "":
		found = Cluster{Provider: "eks", User: "ssa-preflight"}
		found.Name = plain(cmp.Or(argument("--cluster-name", "--cluster-id", "-i"), arn[2]), "CLUSTER")
		found.Location = plain(cmp.Or(arn[1], parts(eksHost, server.Hostname())[1]), "REGION")
	case gkeCluster.MatchString(entry.Cluster) || plugin == "gke-gcloud-auth-plugin":
		names := parts(gkeCluster, entry.Cluster)
		found = Cluster{Provider: "gke", Group: plain(names[1], "PROJECT")}
		found.Location, found.Name = plain(names[2], "LOCATION"), plain(names[3], "CLUSTER")
		found.User = "ssa-preflight@" + found.Group + ".iam.gserviceaccount.com"
	case strings.HasSuffix(server.Hostname(), ".azmk8s.io") && plugin == "kubelogin": // so it has Entra ID
		names := parts(aksUser, entry.User)
		found = Cluster{Provider: "aks", User: `"$principal"`}
		found.Group, found.Name = plain(names[1], "RESOURCE_GROUP"), plain(names[2], "CLUSTER")
	case strings.HasPrefix(server.Path, "/k8s/clusters/"):
		found.Doubts = []string{"The kubeconfig goes through Rancher's proxy, which refuses a ServiceAccount's token " +
			"by default. Turn on JWT authentication for the cluster, or take these steps on its authorized endpoint."}
	}
	isPlaceholder := func(name string) bool { return name != "" && name == strings.ToUpper(name) }
	if lacking := seq.Where([]string{found.Name, found.Location, found.Group}, isPlaceholder); len(lacking) > 0 {
		doubt := "Replace " + phrase.List(lacking) + " in the workflow and the steps. The kubeconfig does not say."
		found.Doubts = append(found.Doubts, doubt)
	}
	return found
}
