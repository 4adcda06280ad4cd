package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/helmpath"
	"helm.sh/helm/v4/pkg/repo/v1"
	"k8s.io/client-go/transport"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Login is how to reach a Helm repository, with the settings of `helm repo add`.
type Login = repo.Entry

// Logins are the ways to reach a repository whose address a pull request has chosen.
type Logins struct {
	Address string
	// Stated has only what the pull request's own files say.
	// Private has the machine's secrets too, such as a password in the environment or a client certificate.
	Stated, Private Login
}

// SignIn adds a login for this run. It goes before the one that Helm has saved for the same address.
// Only a host that --allow-host names gets the machine's secrets.
func (f *Fetcher) SignIn(logins Logins) {
	login := logins.Stated
	if address, err := url.Parse(logins.Address); err == nil && f.allowed.allow(address) {
		login = logins.Private
	}
	if login != (Login{}) {
		f.logins.Store(loginKey(logins.Address), login)
	}
}

// loginKey is the same for all that one login covers: a Helm repository, or a whole registry.
func loginKey(address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Scheme == "oci" {
		return "oci://" + parsed.Host
	}
	return redact.Address(address)
}

// loginFor prefers the user and the password in the address itself.
func (f *Fetcher) loginFor(origin *url.URL) Login {
	key := loginKey(origin.String())
	login := seq.First(savedRepositories(), func(saved Login) bool { return loginKey(saved.URL) == key })
	if added, isAdded := f.logins.Load(key); isAdded {
		login = added.(Login)
	}
	if origin.User != nil {
		login.Username = origin.User.Username()
		login.Password, _ = origin.User.Password()
	}
	return login
}

// savedRepositories are those of `helm repo add`.
func savedRepositories() []Login {
	saved, err := repo.LoadFile(cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml")))
	if err != nil {
		return nil // without the file, there are none
	}
	return seq.Pick(saved.Repositories, func(entry *Login) (Login, bool) {
		return *cmp.Or(entry, &Login{}), entry != nil
	})
}

// Saved gives the address that @NAME or alias:NAME stands for. Any other stays as it is.
func Saved(repository string) string {
	if !strings.HasPrefix(repository, "@") && !strings.HasPrefix(repository, "alias:") {
		return repository
	}
	return cmp.Or(seq.First(savedRepositories(), func(saved Login) bool {
		return repository == "@"+saved.Name || repository == "alias:"+saved.Name
	}).URL, repository)
}

// roundTripper makes a transport of a function.
type roundTripper func(*http.Request) (*http.Response, error)

func (send roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	return send(request)
}

// signedIn gives a client that shows the password and the client certificate to the origin, and to no host that it
// redirects or links to. The login's CA holds for every host, as it does in Helm.
func (f *Fetcher) signedIn(origin *url.URL, login Login) *http.Client {
	return &http.Client{Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
		isOrigin := request.URL.Scheme == origin.Scheme && hostAndPort(request.URL) == hostAndPort(origin)
		files := tlsFiles{ca: login.CAFile, isInsecure: login.InsecureSkipTLSVerify}
		if isOrigin {
			files.certificate, files.key = login.CertFile, login.KeyFile
		}
		request = request.Clone(context.WithValue(request.Context(), tlsFiles{}, files))
		request.Header.Del("Authorization")
		request.Header.Del("Referer")
		if isOrigin && login.Username+login.Password != "" {
			request.SetBasicAuth(login.Username, login.Password)
		}
		return f.transport.RoundTrip(request)
	})}
}

// tlsFiles are a request's TLS settings. Its context holds them, with the zero value as the key.
type tlsFiles struct {
	ca, certificate, key string
	isInsecure           bool
}

// config is nil for the system's own settings.
func (t tlsFiles) config() (*tls.Config, error) {
	settings := transport.TLSConfig{CertFile: t.certificate, KeyFile: t.key, Insecure: t.isInsecure}
	if !t.isInsecure {
		settings.CAFile = t.ca
	}
	config, err := transport.TLSConfigFor(&transport.Config{TLS: settings})
	if err != nil {
		return nil, fmt.Errorf("the CA or the client certificate that is saved for it cannot be used: %w", err)
	}
	return config, nil
}
