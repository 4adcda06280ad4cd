package argocd

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// limits are the settings of an AppProject that decide what its Applications may sync. The rules follow
// https://github.com/argoproj/argo-cd/blob/v3.5.1/pkg/apis/application/v1alpha1/app_project_types.go
type limits struct {
	SourceRepos      []string      `json:"sourceRepos"`
	SourceNamespaces []string      `json:"sourceNamespaces"`
	Destinations     []destination `json:"destinations"`
	OnlyOwnClusters  bool          `json:"permitOnlyProjectScopedClusters"`

	Accounts []destinationAccount `json:"destinationServiceAccounts"`

	ClusterAllowed []resourcePattern `json:"clusterResourceWhitelist"`
	ClusterDenied  []resourcePattern `json:"clusterResourceBlacklist"`
	// NamespacedAllowed allows every kind if it is nil, and none if it is empty.
	NamespacedAllowed []resourcePattern `json:"namespaceResourceWhitelist"`
	NamespacedDenied  []resourcePattern `json:"namespaceResourceBlacklist"`
}

// resourcePattern is an entry of an allow list or a deny list. Name counts only for a cluster-scoped kind.
type resourcePattern struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// with adds the lists that a project inherits from a global one. See mergeVirtualProject in
// https://github.com/argoproj/argo-cd/blob/v3.5.1/util/argo/argo.go
func (l limits) with(global limits) limits {
	l.SourceRepos = append(slices.Clip(l.SourceRepos), global.SourceRepos...)
	l.Destinations = append(slices.Clip(l.Destinations), global.Destinations...)
	l.Accounts = append(slices.Clip(l.Accounts), global.Accounts...)
	l.ClusterAllowed = append(slices.Clip(l.ClusterAllowed), global.ClusterAllowed...)
	l.ClusterDenied = append(slices.Clip(l.ClusterDenied), global.ClusterDenied...)
	l.NamespacedAllowed = append(slices.Clip(l.NamespacedAllowed), global.NamespacedAllowed...)
	l.NamespacedDenied = append(slices.Clip(l.NamespacedDenied), global.NamespacedDenied...)
	return l
}

// permitsKind applies the allow list and the deny list of the object's scope.
func (l limits) permitsKind(key kube.Key, isNamespaced bool) bool {
	fits := func(pattern, text string) bool {
		matched, _ := path.Match(pattern, text) // a malformed pattern matches nothing
		return matched
	}
	covers := func(each resourcePattern) bool {
		coversName := isNamespaced || each.Name == "" || fits(each.Name, key.Name)
		return coversName && fits(each.Group, key.Group) && fits(each.Kind, key.Kind)
	}
	if !isNamespaced {
		return slices.ContainsFunc(l.ClusterAllowed, covers) && !slices.ContainsFunc(l.ClusterDenied, covers)
	}
	isAllowed := l.NamespacedAllowed == nil || slices.ContainsFunc(l.NamespacedAllowed, covers)
	return isAllowed && !slices.ContainsFunc(l.NamespacedDenied, covers)
}

// permitsSource needs one entry that the address satisfies, and no negated entry that it does not.
// A `*` stops at a slash, unless it is the whole entry.
func (l limits) permitsSource(address string) (permitted bool) {
	address = comparableAddress(address)
	for _, entry := range l.SourceRepos {
		pattern, isNegated := strings.CutPrefix(entry, "!")
		compiled, err := glob.Compile(comparableAddress(pattern), '/')
		isMatch := entry == "*" || (err == nil && compiled.Match(address))
		if isNegated && isMatch {
			return false
		}
		permitted = permitted || isNegated || isMatch
	}
	return permitted
}

var sshAddress = regexp.MustCompile(`^[^/:]*@[^@]+$`)

// comparableAddress drops the case, `.git` and the two spellings of SSH. Unlike render.Normalized, it tells SSH from
// HTTPS. See NormalizeGitURL in https://github.com/argoproj/argo-cd/blob/v3.5.1/util/git/git.go
func comparableAddress(address string) string {
	address = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(address)), ".git")
	if sshAddress.MatchString(address) {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(parsed.String(), "ssh://")
}

// permitsApplicationsIn takes globs, and regular expressions between slashes.
// An expression that only Argo CD's own engine can read, such as a lookahead, is taken to match.
func (l limits) permitsApplicationsIn(namespace string) bool {
	return slices.ContainsFunc(l.SourceNamespaces, func(pattern string) bool {
		if len(pattern) < 2 || !strings.HasPrefix(pattern, "/") || !strings.HasSuffix(pattern, "/") {
			return matches(pattern, namespace)
		}
		matched, err := regexp.MatchString(pattern[1:len(pattern)-1], namespace)
		return matched || err != nil
	})
}

// permitsDestination needs one entry that fits, and no negation that rules the destination out.
// A cluster whose Secret cannot be read lacks its name or its server. A pattern for that part gives ifUnknown.
func (l limits) permitsDestination(to destination, ifUnknown bool) (permitted bool) {
	isNegated := func(pattern string) bool { return strings.HasPrefix(pattern, "!") }
	satisfies := func(pattern, text string) bool {
		return matches(strings.TrimPrefix(pattern, "!"), text) != isNegated(pattern)
	}
	identifies := func(pattern, text string) bool {
		if text == "" {
			return pattern == "*" || (pattern != "" && ifUnknown)
		}
		return satisfies(pattern, text)
	}
	for _, entry := range l.Destinations {
		byName, byServer := identifies(entry.Name, to.Name), identifies(entry.Server, to.Server)
		inNamespace := satisfies(entry.Namespace, to.Namespace)
		switch {
		case (byName || byServer) && inNamespace:
			permitted = true
		case isNegated(entry.Name) && !byName,
			isNegated(entry.Server) && !byServer && inNamespace,
			isNegated(entry.Namespace) && !inNamespace && byServer:
			return false
		}
	}
	return permitted
}
