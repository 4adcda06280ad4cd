package cluster

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
)

// Mode is the value of --cluster.
type Mode string

// The cluster modes.
const (
	Live     Mode = "live"
	Mirror   Mode = "mirror"
	Embedded Mode = "embedded"
	Kind     Mode = "kind"
)

// Address says where state comes from, and where dry runs go. Units with equal addresses share a connection.
type Address struct {
	Mode Mode
	// FollowsRights is set when the user gave no mode. Mode is then Live, until ChooseMode makes it Mirror.
	FollowsRights bool
	Credentials   Credentials
	// KindName attaches to an existing kind cluster in place of the kubeconfig's.
	KindName, StateFile string
	// StandsFor tells empty sandboxes apart, where each gets the base of another cluster.
	// IsUnmapped is set when that is a cluster which no flag maps.
	StandsFor  string
	IsUnmapped bool
}

// HasNoState is true of a sandbox that copies no cluster.
func (a Address) HasNoState() bool {
	return (a.Mode == Embedded || a.Mode == Kind) && a.StateFile == ""
}

// DefaultNamespace is the one that a connection would give objects, read with no request.
// It is empty if that is unknown.
func (a Address) DefaultNamespace() string {
	if (a.Mode != Live && a.Mode != Mirror) || a.KindName != "" {
		return "default"
	}
	_, namespace, _ := a.Credentials.load()
	return namespace
}

// Context names the kubeconfig's context that a connection would use, read with no request.
// It is empty if there is none.
func (a Address) Context() string {
	loader, err := a.Credentials.loader()
	if err != nil || (a.Mode != Live && a.Mode != Mirror) || a.KindName != "" || a.Credentials.leavesContext() {
		return ""
	}
	whole, _ := loader.RawConfig() // connecting reports it
	return cmp.Or(a.Credentials.Context, whole.CurrentContext)
}

// Fingerprint tells the cluster or the state from another, in any job and with no request.
// It leaves out the port, which a tunnel picks anew.
func (a Address) Fingerprint() string {
	marks := []string{a.KindName}
	if info, err := os.Stat(a.StateFile); err == nil && info.Mode().IsRegular() {
		content, _ := os.ReadFile(a.StateFile) // connecting reports each failure here
		marks = append(marks, string(content))
	} else if config, _, err := a.Credentials.load(); err == nil && (a.Mode == Live || a.Mode == Mirror) {
		_ = rest.LoadTLSFiles(config)
		if server, _, err := rest.DefaultServerUrlFor(config); err == nil {
			marks = append(marks, server.Hostname(), server.Path, string(config.CAData), a.Context())
		}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, marks)))
}
