// Package kind starts a kind cluster as a sandbox, or attaches to one that exists.
package kind

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// NamePrefix starts the name of every cluster that we create, and so of every one that we may delete.
const NamePrefix = "ssa-preflight-"

// Options configure a kind cluster.
type Options struct {
	// Image is the node image, and so the Kubernetes version. Empty is kind's default.
	Image string
	// InContainer is set when this process is itself a container on the same Docker daemon.
	InContainer bool
	// Announce gets the cluster's name before anything is created.
	Announce func(name string)
}

var provider = kindcluster.NewProvider(kindcluster.ProviderWithDocker())

func requireDocker(ctx context.Context) error {
	if err := exec.CommandContext(ctx, "docker", "info").Run(); err != nil {
		return fmt.Errorf("kind needs Docker, and `docker info` fails (%w); "+
			"use --cluster embedded, which needs none", err)
	}
	return nil
}

// Start creates a cluster under a unique name. It leaves nothing behind if it fails or ctx ends.
func (options Options) Start(ctx context.Context, _ sandbox.StartOptions) (*sandbox.ControlPlane, error) {
	if err := requireDocker(ctx); err != nil {
		return nil, err
	}
	name := NamePrefix + strings.ToLower(rand.Text()[:10])
	options.Announce(name)
	// Without a file of its own, kind would edit the user's kubeconfig and switch their context.
	dir, err := os.MkdirTemp("", NamePrefix)
	if err != nil {
		return nil, err
	}
	plane := &sandbox.ControlPlane{Stop: sync.OnceFunc(func() {
		_ = provider.Delete(name, filepath.Join(dir, "kubeconfig")) // the action's post step tries again
		_ = os.RemoveAll(dir)
	})}

	created := make(chan error, 1)
	go func() {
		created <- provider.Create(name,
			kindcluster.CreateWithV1Alpha4Config(configuration()), kindcluster.CreateWithNodeImage(options.Image),
			kindcluster.CreateWithKubeconfigPath(filepath.Join(dir, "kubeconfig")),
			kindcluster.CreateWithRetain(true), // Stop deletes it; kind's own deletion would bring dir back
			kindcluster.CreateWithDisplayUsage(false), kindcluster.CreateWithDisplaySalutation(false))
	}()
	select {
	case err = <-created:
	case <-ctx.Done():
		interrupt(created)
		err = ctx.Err()
	}
	if err == nil {
		// The node outlives a killed run, and this file's key would read its Secrets. connect asks the node instead.
		err = os.Remove(filepath.Join(dir, "kubeconfig"))
	}
	if err == nil {
		plane.Config, err = connect(ctx, name, options.InContainer)
	}
	if err != nil {
		plane.Stop()
		if failed := kindexec.RunErrorForError(err); failed != nil {
			err = fmt.Errorf("%w: %s", err, phrase.Shorten(strings.TrimSpace(string(failed.Output)), 1000))
		}
		return nil, fmt.Errorf("cannot start a kind cluster; check --kind-image, or use --cluster embedded: %w", err)
	}
	return plane, nil
}

// interrupt stops a Create, which takes no context, by ending each docker client that it starts.
func interrupt(created <-chan error) {
	// A failed pull is retried after 1, 3, 6 and 10 s. No node exists by then, so the wait can end between two tries.
	patience := time.After(2 * time.Second)
	for {
		_ = exec.Command("pkill", "-P", strconv.Itoa(os.Getpid())).Run()
		select {
		case <-created:
			return
		case <-patience:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// etcdInMemory keeps objects off the host's disk. kind mounts a tmpfs at a node's /tmp, and a volume at /var:
// https://github.com/kubernetes-sigs/kind/blob/v0.33.0/pkg/cluster/internal/providers/docker/provision.go
const etcdInMemory = `{"op": "add", "path": "/etcd", "value": {"local": {"dataDir": "/tmp/etcd"}}}`

// configuration makes the node an API server and little else. Controllers would act on
// replayed objects: scale them, collect them as garbage, and pull and run their images.
func configuration() *v1alpha4.Cluster {
	arguments := [][3]string{
		{"apiServer", "disable-admission-plugins", strings.Join(sandbox.DisabledAdmission, ",")},
		{"apiServer", "service-node-port-range", "1-65535"},
		{"controllerManager", "controllers", "bootstrapsigner,tokencleaner,csrapproving,csrsigning"},
	}
	// kind picks kubeadm's config version by the node's Kubernetes version, and each patch applies to its own.
	var patches []v1alpha4.PatchJSON6902
	for _, form := range []struct{ version, operation string }{
		{"v1beta3", `{"op": "add", "path": "/%s/extraArgs/%s", "value": %q}`},
		{"v1beta4", `{"op": "add", "path": "/%s/extraArgs/-", "value": {"name": %q, "value": %q}}`},
	} {
		operations := seq.Map(arguments, func(argument [3]string) string {
			return fmt.Sprintf(form.operation, argument[0], argument[1], argument[2])
		})
		operations = append(operations, etcdInMemory)
		patches = append(patches, v1alpha4.PatchJSON6902{
			Group: "kubeadm.k8s.io", Version: form.version, Kind: "ClusterConfiguration",
			Patch: "[" + strings.Join(operations, ",") + "]",
		})
	}
	return &v1alpha4.Cluster{
		// Port -1 leaves the choice to Docker; a free port in our own network namespace may be taken on the host.
		Networking:                   v1alpha4.Networking{APIServerPort: -1, DisableDefaultCNI: true},
		KubeadmConfigPatchesJSON6902: patches,
	}
}

// Attach connects to a cluster that someone else made.
func Attach(ctx context.Context, name string, inContainer bool) (*rest.Config, error) {
	if err := requireDocker(ctx); err != nil {
		return nil, err
	}
	if names, err := provider.List(); err != nil {
		return nil, err
	} else if !slices.Contains(names, name) {
		return nil, fmt.Errorf("there is no kind cluster %q (there are %q); "+
			"create it in an earlier step, or correct --kind-name", name, names)
	}
	config, err := connect(ctx, name, inContainer)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the kind cluster %q: %w", name, err)
	}
	return config, nil
}

func connect(ctx context.Context, name string, inContainer bool) (*rest.Config, error) {
	kubeconfig, err := provider.KubeConfig(name, inContainer)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	if err != nil || !inContainer {
		return config, err
	}

	// The host's loopback port is out of a container's reach, so join the nodes' network.
	// Our hostname is our container's id.
	self, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	output, err := exec.CommandContext(ctx, "docker", "network", "connect", "kind", self).CombinedOutput()
	if err != nil && !strings.Contains(string(output), "already exists") {
		return nil, fmt.Errorf("cannot join Docker's kind network: %s", strings.TrimSpace(string(output)))
	}
	nodes, err := provider.ListNodes(name)
	if err != nil {
		return nil, err
	}
	node, err := nodeutils.APIServerEndpointNode(nodes)
	if err != nil {
		return nil, err
	}
	address, _, err := node.IP()
	if err != nil {
		return nil, err
	}
	config.Host, config.ServerName = "https://"+net.JoinHostPort(address, "6443"), "localhost"
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	return config, nil
}

// Delete removes a cluster that Start made. It is harmless if the cluster is gone.
func Delete(name string) error {
	if !strings.HasPrefix(name, NamePrefix) {
		return fmt.Errorf("refusing to delete the kind cluster %q, which ssa-preflight did not create", name)
	}
	dir, err := os.MkdirTemp("", NamePrefix)
	if err != nil {
		return err
	}
	return errors.Join(provider.Delete(name, filepath.Join(dir, "kubeconfig")), os.RemoveAll(dir))
}
