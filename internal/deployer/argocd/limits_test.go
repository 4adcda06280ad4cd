package argocd

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

func limitsIn(t *testing.T, text string) (parsed limits) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestPermittedSources(t *testing.T) {
	const shop = "https://git.example.com/org/shop.git"
	for _, each := range []struct {
		list, address string
		want          bool
	}{
		{"", shop, false},
		{"'*'", shop, true},
		{"'https://Git.example.com/org/shop'", shop, true},
		{"'https://git.example.com/org/*'", shop, true},
		{"'https://git.example.com/*'", shop, false},
		{"'https://git.example.com/**'", shop, true},
		{"'git@git.example.com:org/shop'", shop, false},
		{"'git@git.example.com:org/*'", "ssh://git@git.example.com/org/shop.git", true},
		{"'*', '!https://git.example.com/org/shop'", shop, false},
		{"'!https://git.example.com/org/other'", shop, true},
		{"'registry.example.com/charts'", "registry.example.com/charts", true},
	} {
		if got := limitsIn(t, "sourceRepos: ["+each.list+"]").permitsSource(each.address); got != each.want {
			t.Errorf("[%s] permits %s: %t", each.list, each.address, got)
		}
	}
}

func TestPermittedDestinations(t *testing.T) {
	prod := destination{Name: "prod", Server: "https://prod.example.com", Namespace: "shop"}
	nameless := destination{Server: prod.Server, Namespace: "shop"}
	const all = "{server: '*', namespace: '*'}"
	for _, each := range []struct {
		list          string
		to            destination
		surely, maybe bool
	}{
		{"", prod, false, false},
		{all, prod, true, true},
		{all, destination{Name: "prod"}, true, true},
		{"{name: prod, namespace: 'sh*'}", prod, true, true},
		{"{name: prod, namespace: other}", prod, false, false},
		{"{name: prod}", prod, false, false},
		{"{server: 'https://*.example.com', namespace: shop}", prod, true, true},
		{"{server: '*', namespace: '!kube-system'}", prod, true, true},
		{all + ", {server: '*', namespace: '!shop'}", prod, false, false},
		{all + ", {server: '!https://prod.*', namespace: '*'}", prod, false, false},
		{all + ", {server: '!https://prod.*', namespace: other}", prod, true, true},
		{all + ", {name: '!prod', namespace: other}", prod, false, false},
		{"{name: prod, namespace: shop}", nameless, false, true},
		{"{name: prod, namespace: other}", nameless, false, false},
	} {
		project := limitsIn(t, "destinations: ["+each.list+"]")
		surely, maybe := project.permitsDestination(each.to, false), project.permitsDestination(each.to, true)
		if surely != each.surely || maybe != each.maybe {
			t.Errorf("[%s] permits %v: surely %t, maybe %t", each.list, each.to, surely, maybe)
		}
	}
}

func TestPermittedKinds(t *testing.T) {
	const all = "clusterResourceWhitelist: [{group: '*', kind: '*'}]"
	for _, each := range []struct {
		own, global, kind  string
		isNamespaced, want bool
	}{
		{"", "", "Deployment.apps", true, true},
		{"", "", "Namespace", false, false},
		{all, "", "Namespace", false, true},
		{"", all, "Namespace", false, true},
		{all, "clusterResourceBlacklist: [{group: '', kind: Namespace}]", "Namespace", false, false},
		{all + ", clusterResourceBlacklist: [{kind: Namespace, name: 'kube-*'}]", "", "Namespace", false, true},
		{"clusterResourceWhitelist: [{kind: Namespace, name: 'team-*'}]", "", "Namespace", false, true},
		{"clusterResourceWhitelist: [{kind: Namespace, name: other}]", "", "Namespace", false, false},
		{"namespaceResourceWhitelist: []", "", "Deployment.apps", true, false},
		{"", "namespaceResourceWhitelist: []", "Deployment.apps", true, true},
		{"namespaceResourceWhitelist: [{group: apps, kind: '*'}]", "", "Deployment.apps", true, true},
		{"namespaceResourceWhitelist: [{kind: Deployment}]", "", "Deployment.apps", true, false},
		{"namespaceResourceBlacklist: [{kind: Secret, name: other}]", "", "Secret", true, false},
	} {
		project := limitsIn(t, "{"+each.own+"}").with(limitsIn(t, "{"+each.global+"}"))
		key := kube.Key{GroupKind: schema.ParseGroupKind(each.kind), Name: "team-a"}
		if got := project.permitsKind(key, each.isNamespaced); got != each.want {
			t.Errorf("{%s} with {%s} permits %s: %t", each.own, each.global, each.kind, got)
		}
	}
}

func TestPermittedApplicationNamespaces(t *testing.T) {
	for pattern, want := range map[string]bool{
		"team-a": true, "team-*": true, "other": false, "/^team-.$/": true, "/^other/": false, "/^(?!kube).*/": true,
	} {
		if got := (limits{SourceNamespaces: []string{pattern}}).permitsApplicationsIn("team-a"); got != want {
			t.Errorf("%s permits team-a: %t", pattern, got)
		}
	}
}
