package fetch

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// scpLike also takes user@host/path, as Argo CD does.
var scpLike = regexp.MustCompile(`^(?:[^/@:]+@)?([^/:]+):([^/].*)$|^[^/@:]+@([^/:]+)/(.*)$`)

// asURL spells an scp-like address as ssh://HOST/PATH.
func asURL(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return scpLike.ReplaceAllString(address, "ssh://$1$3/$2$4")
}

// HostAndPath is what the spellings of one address share: over HTTPS or SSH, with or without a user or .git.
func HostAndPath(address string) string {
	parsed, err := url.Parse(asURL(address))
	if err != nil {
		return asURL(address)
	}
	if parsed.Scheme == "ssh" || parsed.Port() == "443" {
		parsed.Host = parsed.Hostname()
	}
	return parsed.Host + repositoryPath(parsed)
}

func repositoryPath(address *url.URL) string {
	return strings.TrimSuffix(strings.TrimRight(address.Path, "/"), ".git")
}

// Job is the repository that a workflow runs in, and the token with which the job may read it.
type Job struct {
	Repository *url.URL
	Token      string
}

// ForSubmodules is the same Fetcher, and shows the job's token for any repository on the job's server.
// That is what actions/checkout does for submodules.
func (f *Fetcher) ForSubmodules() *Fetcher {
	wider := *f
	wider.tokenCoversServer = true
	return &wider
}

// forges serve each repository over HTTPS under the same path as over SSH.
var forges = []string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org"}

// gitOrigin gives the HTTP address of a Git repository, and the login for it.
func (f *Fetcher) gitOrigin(address string) (*url.URL, Login, error) {
	origin, err := url.Parse(asURL(address))
	if err != nil {
		return nil, Login{}, errors.New("its address is no URL")
	}
	server := f.Job.Repository
	switch {
	case origin.Scheme == "https" || origin.Scheme == "http":
	case origin.Scheme == "ssh" && server != nil && strings.EqualFold(origin.Hostname(), server.Hostname()):
		origin = &url.URL{Scheme: server.Scheme, Host: server.Host, Path: repositoryPath(origin) + ".git"}
	case origin.Scheme == "ssh" && slices.Contains(forges, strings.ToLower(origin.Hostname())):
		origin = &url.URL{Scheme: "https", Host: origin.Hostname(), Path: repositoryPath(origin) + ".git"}
	default:
		return nil, Login{}, errors.New("only HTTPS is used for Git, and no SSH key; " +
			"give --source its https:// address, or a checkout of that revision")
	}
	isOnServer := server != nil && origin.Scheme == server.Scheme && hostAndPort(origin) == hostAndPort(server)
	isOwn := isOnServer && strings.EqualFold(repositoryPath(origin), repositoryPath(server))
	if f.Job.Token != "" && (isOwn || (isOnServer && f.tokenCoversServer)) {
		return origin, Login{Username: "x-access-token", Password: f.Job.Token}, nil
	}
	return origin, f.loginFor(origin), nil
}
