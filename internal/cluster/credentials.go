package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	// Kubeconfigs from OIDC logins name this provider.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
)

// Credentials choose a cluster, as kubectl's flags do.
type Credentials struct {
	// Kubeconfig is a path, or the content itself.
	Kubeconfig, Context string
	// Token replaces the kubeconfig's user.
	Token string
	// NoPlugins refuses a kubeconfig that would run a program.
	NoPlugins bool
	// Overrides, if set, are the rest of kubectl's flags.
	Overrides *clientcmd.ConfigOverrides
	// Config, if set, is a Go program's own, and takes the place of all the above.
	Config *rest.Config
}

// ErrNoKubeconfig means that there is nothing to connect to.
var ErrNoKubeconfig = errors.New("no kubeconfig and no state, so there is nothing to check against. Either:\n" +
	"  --kubeconfig FILE    check against a cluster (add --cluster mirror if you may only read it)\n" +
	"  --state FILE         check against a snapshot, or a `kubectl get -o yaml --show-managed-fields` dump\n" +
	"  --cluster embedded   only validate, against an empty cluster")

// IsContent tells a kubeconfig from the path of one.
func IsContent(kubeconfig string) bool {
	return strings.Contains(kubeconfig, "\n") || strings.HasPrefix(kubeconfig, "{")
}

func (c Credentials) overrides() clientcmd.ConfigOverrides {
	return *cmp.Or(c.Overrides, &clientcmd.ConfigOverrides{})
}

// leavesContext is true when a flag, or a Config, points at another cluster than the context's.
func (c Credentials) leavesContext() bool {
	return c.Config != nil || c.overrides().ClusterInfo.Server+c.overrides().Context.Cluster != ""
}

func (c Credentials) loader() (clientcmd.ClientConfig, error) {
	overrides := new(c.overrides())
	overrides.CurrentContext = c.Context
	if !IsContent(c.Kubeconfig) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = c.Kubeconfig
		rules.MigrationRules = nil
		rules.WarnIfAllMissing = false
		return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides), nil
	}
	parsed, err := clientcmd.Load([]byte(c.Kubeconfig))
	if err != nil {
		return nil, errors.New("the kubeconfig's content is not valid; pass the whole file as it is, not in base64")
	}
	return clientcmd.NewNonInteractiveClientConfig(*parsed, c.Context, overrides, nil), nil
}

// parserText is where an error about a kubeconfig may start to quote it.
var parserText = regexp.MustCompile(`(?s)(error loading config file "[^"]*"): .*`)

// load reads the kubeconfig by client-go's standard rules, and gives the context's namespace too.
func (c Credentials) load() (config *rest.Config, namespace string, err error) {
	if c.Config != nil {
		return c.Config, "", nil
	}
	loader, err := c.loader()
	if err != nil {
		return nil, "", err
	}
	config, err = loader.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, "", ErrNoKubeconfig
	case err != nil && len(c.Kubeconfig) > 256:
		return nil, "", errors.New("the kubeconfig cannot be used; " +
			"pass its path or its whole content, not base64, and check the context's name")
	case err != nil:
		cause := parserText.ReplaceAllString(err.Error(), "$1: it is not a valid kubeconfig")
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %s; check --kubeconfig and --context", cause)
	}
	if c.Token != "" {
		impersonated := config.Impersonate
		config = rest.AnonymousClientConfig(config)
		config.BearerToken = c.Token
		if c.overrides().AuthInfo.Impersonate != "" {
			config.Impersonate = impersonated
		}
	}
	if c.NoPlugins && config.ExecProvider != nil {
		return nil, "", fmt.Errorf("the kubeconfig gets its credentials from the program %q, "+
			"and the container action runs none; use the setup action, or pass a token as the `token` input",
			config.ExecProvider.Command)
	}
	namespace, _, err = loader.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return config, namespace, nil
}

// Secrets lists the credentials in the kubeconfig, for a runner to mask.
func (c Credentials) Secrets() []string {
	secrets := []string{c.Token}
	if parsed, err := clientcmd.Load([]byte(c.Kubeconfig)); IsContent(c.Kubeconfig) && err == nil {
		for _, user := range parsed.AuthInfos {
			secrets = append(secrets, user.Token, user.Password)
		}
	}
	return secrets
}

const sandboxName = "ssa-preflight-sandbox"

// IsSandboxKubeconfig reports whether the content holds a sandbox's cluster and no other.
func IsSandboxKubeconfig(content []byte) bool {
	parsed, err := clientcmd.Load(content)
	return err == nil && len(parsed.Clusters) == 1 && parsed.Clusters[sandboxName] != nil
}

// Kubeconfig writes out a sandbox's configuration.
func Kubeconfig(config *rest.Config) ([]byte, error) {
	cluster := &clientcmdapi.Cluster{
		Server: config.Host, CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName,
	}
	user := &clientcmdapi.AuthInfo{
		Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData,
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{sandboxName: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{sandboxName: user},
		Contexts:       map[string]*clientcmdapi.Context{sandboxName: {Cluster: sandboxName, AuthInfo: sandboxName}},
		CurrentContext: sandboxName,
	})
}

// Entry is what a kubeconfig says of the chosen context, without its credential.
type Entry struct {
	// Cluster and User are the names of its entries.
	Cluster, User, Server string
	// Plugin is the command that gets its credential, if it has one.
	Plugin []string
}

// Entry is zero if the kubeconfig cannot be read, which connecting reports.
func (c Credentials) Entry() (entry Entry) {
	loader, err := c.loader()
	if err != nil {
		return entry
	}
	whole, _ := loader.RawConfig()
	chosen := cmp.Or(whole.Contexts[cmp.Or(c.Context, whole.CurrentContext)], &clientcmdapi.Context{})
	entry = Entry{Cluster: chosen.Cluster, User: chosen.AuthInfo}
	entry.Server = cmp.Or(whole.Clusters[chosen.Cluster], &clientcmdapi.Cluster{}).Server
	if plugin := cmp.Or(whole.AuthInfos[chosen.AuthInfo], &clientcmdapi.AuthInfo{}).Exec; plugin != nil {
		entry.Plugin = append([]string{plugin.Command}, plugin.Args...)
	}
	return entry
}
