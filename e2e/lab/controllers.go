package lab

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// FluxFlags keep a Flux controller from listening on anything but a free port of the loopback address.
var FluxFlags = []string{"--metrics-addr=0", "--health-addr=127.0.0.1:0"}

// StandInCRD is a schemaless CRD for a controller's kind, which is given as GROUP/VERSION/Kind/plural.
func StandInCRD(kind string, hasStatus bool) string {
	parts := strings.Split(kind, "/")
	status := ""
	if hasStatus {
		status = "subresources: {status: {}}, "
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
 metadata: {name: %[4]s.%[1]s},
 spec: {group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s},
  versions: [{name: %[2]s, served: true, storage: true,
   %[5]sschema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		parts[0], parts[1], parts[2], parts[3], status)
}

// Pack makes an archive of the files, under the prefix.
func Pack(files fs.FS, prefix string) ([]byte, error) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(prefix, name), Size: int64(len(content)), Mode: 0o644}
		if err := entries.WriteHeader(header); err != nil {
			return err
		}
		_, err = entries.Write(content)
		return err
	})
	err = errors.Join(err, entries.Close(), zipped.Close())
	return archive.Bytes(), err
}

// Artifact is the status.artifact by which source-controller would announce an archive.
func Artifact(url, revision string, archive []byte) string {
	const format = `{url: %q, path: a.tgz, digest: "sha256:%x", revision: %q, lastUpdateTime: "2026-01-01T00:00:00Z"}`
	return fmt.Sprintf(format, url, sha256.Sum256(archive), revision)
}

// FreeAddress is a port of the loopback address that nothing listens on.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// ArgoCDObjects are what Argo CD needs in its namespace before it starts.
const ArgoCDObjects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}},
 stringData: {server.secretkey: test}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default},
 spec: {sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}],
  clusterResourceWhitelist: [{group: '*', kind: '*'}]}}
`

// Starter runs a program in the background, with further environment variables, until the test is done with it.
type Starter func(env []string, program string, arguments ...string) error

// ArgoCDEnv makes the program argocd act as one of its components. Its sockets go in the folder.
func ArgoCDEnv(component, dir string) []string {
	return []string{
		"ARGOCD_BINARY_NAME=" + component, "ARGOCD_PLUGINSOCKFILEPATH=" + dir, "HOSTNAME=controller-0",
		"ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "ARGOCD_SYNC_WAVE_DELAY=0",
		// A cache that lags can show a kept hook as it was before the sync, which then leaves its finalizer on it.
		"ARGOCD_CLUSTER_CACHE_BATCH_EVENTS_PROCESSING=false",
		"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(dir, "askpass.sock"),
	}
}

// StartArgoCD runs Redis, the repository server and the application controller, which gets the flags.
// It gives the repository server's address. The controller's metrics port listens on every address.
func StartArgoCD(ctx context.Context, start Starter, dir string, flags ...string) (repositories string, err error) {
	redis, redisErr := FreeAddress()
	repositories, err = FreeAddress()
	if err := errors.Join(redisErr, err); err != nil {
		return "", err
	}
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	if err := start(nil, "redis-server", "--bind", "127.0.0.1", "--port", port(redis), "--save", ""); err != nil {
		return "", err
	}
	err = start(ArgoCDEnv("argocd-repo-server", dir), "argocd",
		"--address=127.0.0.1", "--port="+port(repositories), "--metrics-address=127.0.0.1", "--metrics-port=0",
		"--disable-tls", "--revision-cache-expiration=1s", "--client-ca-path=", "--redis="+redis)
	if err != nil {
		return "", err
	}
	listens := func(context.Context) (bool, error) {
		connection, err := net.Dial("tcp", repositories)
		return err == nil && connection.Close() == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, 2*time.Minute, true, listens); err != nil {
		return "", fmt.Errorf("the repository server did not start: %w", err)
	}
	own := []string{"--repo-server=" + repositories, "--repo-server-plaintext", "--redis=" + redis, "--metrics-port=0"}
	return repositories, start(ArgoCDEnv("argocd-application-controller", dir), "argocd", slices.Concat(own, flags)...)
}
