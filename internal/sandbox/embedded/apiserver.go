package embedded

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

// unneededHooks serve a long-lived cluster with clients of its own. A check's sandbox starts sooner without them.
var unneededHooks = []string{
	"rbac/bootstrap-roles",
	"scheduling/bootstrap-system-priority-classes",
	"bootstrap-controller",
	"priority-and-fairness-config-producer",
	"start-cluster-authentication-info-controller",
	"start-legacy-token-tracking-controller",
	"start-kube-apiserver-identity-lease-controller",
	"start-kube-apiserver-identity-lease-garbage-collector",
	"start-service-ip-repair-controllers",
}

// The server's users. Both may do anything, and no admission rule of a check's sandbox applies to the loader.
const adminUser, loaderUser = "sandbox-admin", "sandbox-loader"

// loaderToken is as secret as the administrator's token, from which it is made.
func loaderToken(admin *rest.Config) string { return admin.BearerToken + "-loader" }

const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
 "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}]}`

// startAPIServer waits as long as ctx allows. The server runs until serving ends.
func startAPIServer(
	ctx, serving context.Context,
	dir string, store *etcd, start sandbox.StartOptions, plane *sandbox.ControlPlane,
) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	settings, admin, err := serverOptions(dir, store, listener, start)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	plane.Config = admin
	select {
	case <-fatal: // an earlier server's
	default:
	}
	stopped := make(chan error, 1)
	go func() {
		stopped <- errors.Join(serve(serving, settings, store, start, plane), errors.New("it stopped"))
	}()

	client, err := discovery.NewDiscoveryClientForConfig(&rest.Config{
		Host: admin.Host, BearerToken: admin.BearerToken, TLSClientConfig: admin.TLSClientConfig, QPS: -1,
	})
	if err != nil {
		return err
	}
	var isReady wait.ConditionWithContextFunc = func(ctx context.Context) (bool, error) {
		for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
			if client.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error() != nil {
				return false, nil
			}
		}
		return true, nil
	}
	ready := make(chan error, 1)
	go func() {
		ready <- wait.PollUntilContextTimeout(serving, 10*time.Millisecond, 2*time.Minute, true, isReady)
	}()
	select {
	case err = <-ready:
	case err = <-stopped:
	case <-fatal:
		err = errors.New("one of its start-up steps failed; check that the machine has free memory and disk space")
	case <-ctx.Done():
		err = ctx.Err()
	}
	return err
}

func serverOptions(
	dir string, store *etcd, listener net.Listener, start sandbox.StartOptions,
) (*options.ServerRunOptions, *rest.Config, error) {
	certificate, key, err := selfSigned()
	if err != nil {
		return nil, nil, err
	}
	// A killed process leaves etcd's files behind, and any kind of object may hold a Secret's value. So every object is
	// encrypted, with a key that is never written. This transformer is safe with a key that ends with the process:
	// https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/storage/value/encrypt/aes/aes.go
	encryption, _, err := aes.NewGCMTransformerWithUniqueKeyUnsafe()
	if err != nil {
		return nil, nil, err
	}
	admin := &rest.Config{
		Host:            "https://" + listener.Addr().String(),
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
	}
	file := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o600))
		return path
	}

	settings := options.NewServerRunOptions()
	settings.Etcd.StorageConfig.Transport.ServerList = []string{store.Config().ListenClientUrls[0].String()}
	// The storage of every resource starts from this config, that of CRDs and custom resources too:
	// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/controlplane/apiserver/apiextensions.go
	settings.Etcd.StorageConfig.Transformer = encryption
	settings.SecureServing.Listener = listener
	settings.SecureServing.BindPort = listener.Addr().(*net.TCPAddr).Port
	settings.SecureServing.ServerCert.CertKey.CertFile = file("tls.crt", certificate)
	settings.SecureServing.ServerCert.CertKey.KeyFile = file("tls.key", key)
	settings.ServiceAccountSigningKeyFile = settings.SecureServing.ServerCert.CertKey.KeyFile
	settings.Authentication.ServiceAccounts.KeyFiles = []string{settings.ServiceAccountSigningKeyFile}
	settings.Authentication.ServiceAccounts.Issuers = []string{"https://kubernetes.default.svc"}
	const tokenLine = "%s,%[2]s,%[2]s,system:masters\n"
	tokens := fmt.Sprintf(tokenLine, admin.BearerToken, adminUser) +
		fmt.Sprintf(tokenLine, loaderToken(admin), loaderUser)
	settings.Authentication.TokenFile.TokenFile = file("tokens.csv", []byte(tokens))
	settings.Authentication.Anonymous.Allow = false
	settings.Authorization.Modes = []string{"RBAC"}
	settings.GenericServerRunOptions.AdvertiseAddress = net.IPv4(127, 0, 0, 1)
	settings.EndpointReconcilerType = "none"
	settings.AllowPrivileged = true
	settings.EnableLogsHandler = false
	settings.Features.EnableProfiling = false
	// Where the cluster's ranges are not known, the default is dual-stack, so that Services of either family load.
	settings.ServiceClusterIPRanges = cmp.Or(strings.Join(start.ServiceRanges, ","), "10.96.0.0/16,fd00:10:96::/112")

	// No controller runs, so no namespace gets the ServiceAccount that this plugin insists on.
	settings.Admission.GenericAdmission.DisablePlugins = []string{"ServiceAccount"}
	if !start.Ordinary || start.Replays {
		disabled := append(slices.Clone(sandbox.DisabledAdmission), "MutatingAdmissionPolicy")
		settings.Admission.GenericAdmission.DisablePlugins = disabled
		settings.ServiceNodePortRange = utilnet.PortRange{Base: 1, Size: 65535}
	}
	if !start.Ordinary {
		settings.Etcd.EnableWatchCache = false
		settings.Features.EnablePriorityAndFairness = false
		settings.Etcd.StorageConfig.CountMetricPollPeriod = 0
		settings.Etcd.StorageConfig.DBMetricPollInterval = 0
		settings.Etcd.StorageConfig.CompactionInterval = 0 // Rewind needs the history
	}
	if start.AuditLog != "" {
		settings.Audit.PolicyFile = file("audit.json", []byte(auditPolicy))
		settings.Audit.LogOptions.Path = start.AuditLog
	}
	return settings, admin, err
}

// selfSigned uses an elliptic key, since the RSA keys that the server would make take a good part of a second.
func selfSigned() (certificate, key []byte, err error) {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // the system's randomness never returns an error
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"},
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "ssa-preflight sandbox"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), key, err
}

func genericConfigs(config *app.Config) []*genericapiserver.Config {
	return []*genericapiserver.Config{
		config.KubeAPIs.ControlPlane.Generic,
		&config.ApiExtensions.GenericConfig.Config,
		&config.Aggregator.GenericConfig.Config,
	}
}

// serve runs the API server until ctx ends. It fills in the plane before the server answers any request. It follows
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/cmd/kube-apiserver/app/server.go
func serve(
	ctx context.Context,
	settings *options.ServerRunOptions, store *etcd, start sandbox.StartOptions, plane *sandbox.ControlPlane,
) error {
	if err := emulate(settings, start.Cluster); err != nil {
		return err
	}
	completed, err := settings.Complete(ctx)
	if err != nil {
		return err
	}
	config, err := app.NewConfig(completed)
	if err != nil {
		return err
	}
	for _, generic := range genericConfigs(config) {
		generic.EffectiveVersion = builtVersion{generic.EffectiveVersion}
		if generic.AuditBackend != nil {
			generic.AuditBackend = redactedAuditLog{generic.AuditBackend}
		}
		if !start.Ordinary {
			generic.SkipOpenAPIInstallation = true
			generic.DisabledPostStartHooks.Insert(unneededHooks...)
		}
	}
	if !start.Ordinary || start.Replays {
		seal(config)
	}
	if !start.Ordinary {
		stored := newRegistry(store.keys, config)
		plane.Storage = stored
		plane.Admission = newGatekeeper(ctx, config, olderThanEmulated(start.Cluster))
		if err := stored.openNodePorts(settings.ServiceNodePortRange.String()); err != nil {
			return err
		}
	}

	ready, err := config.Complete()
	if err != nil {
		return err
	}
	server, err := app.CreateServerChain(ready)
	if err != nil {
		return err
	}
	if !start.Ordinary {
		plane.Config = &rest.Config{
			Host:        plane.Config.Host,
			BearerToken: plane.Config.BearerToken,
			Transport:   inProcess{server.GenericAPIServer.Handler},
		}
		plane.Loader = rest.CopyConfig(plane.Config)
		plane.Loader.BearerToken = loaderToken(plane.Config)
	}
	prepared, err := server.PrepareRun()
	if err != nil {
		return err
	}
	return prepared.Run(ctx)
}
