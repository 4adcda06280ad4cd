package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

// olderServer starts Kubernetes' own API server of a version, and etcd. They share no code with the binary's.
func olderServer(t *testing.T, program, version string, flags ...string) *server {
	t.Helper()
	need(t, program, version, "--version")
	need(t, "etcd", "etcd Version", "--version")
	w := &world{T: t, dir: t.TempDir(), home: t.TempDir(), tmp: os.TempDir()}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.ok(err)
	port, token := listener.Addr().(*net.TCPAddr).Port, rand.Text()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	w.ok(err)
	// etcd takes the address of a socket for the name of a file in its folder.
	w.background("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls=unix://localhost:1", "--advertise-client-urls=unix://localhost:1",
		"--listen-peer-urls=unix://localhost:2", "--initial-advertise-peer-urls=unix://localhost:2", "--initial-cluster=default=unix://localhost:2")
	w.ok(listener.Close())
	w.background(program, append(flags, "--etcd-servers=unix://localhost:1", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--endpoint-reconciler-type=none", "--cert-dir=certificates", "--token-auth-file="+w.write("tokens.csv", token+",admin,admin,system:masters"), "--authorization-mode=RBAC",
		"--service-account-key-file="+w.write("key.pem", string(key)), "--service-account-signing-key-file=key.pem", "--service-account-issuer=https://kubernetes.default.svc",
		"--service-cluster-ip-range=10.43.0.0/16", "--allow-privileged")...)
	s := &server{config: &rest.Config{Host: fmt.Sprint("https://127.0.0.1:", port), BearerToken: token}}
	w.eventually("Kubernetes "+version, func() bool {
		s.config.CAData, _ = os.ReadFile(filepath.Join(w.dir, "certificates/apiserver.crt"))
		client, err := discovery.NewDiscoveryClientForConfig(s.config)
		return err == nil && client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(t.Context()).Error() == nil
	})
	return s
}

// TestAgainstAnOlderCluster holds a sandbox to the answers of a cluster with another version, and with rules of its own.
func TestAgainstAnOlderCluster(t *testing.T) {
	t.Parallel()
	var older *server
	if _, err := exec.LookPath("kube-apiserver"); err == nil || os.Getenv("E2E_REQUIRE_TOOLS") != "" {
		older = olderServer(t, "kube-apiserver", "v1.34", "--enable-admission-plugins=DenyServiceExternalIPs", "--runtime-config=resource.k8s.io/v1beta2=true")
	} else {
		noGolden(t, "the golden files have the answers of Kubernetes 1.34")
	}
	for name, test := range map[string]func(*world){
		"policies": testPolicies, "policies that cannot be had": testUnreadPolicies, "rules of a namespace": testNamespaceRules, "classes": testClasses,
		"policies on an Event and a Secret": testPoliciesOnOtherForms, "webhooks": testWebhooks, "node ports": testNodePorts, "owners under another version": testConvertedOwners, "random histories": testRandomHistoriesInEveryMode,
		"a quota of several": testQuotaOfSeveral, "a new quota": testNewQuotaCountsWhatExists, "a delete frees quota": testDeleteFreesQuota,
		"a label in the same change": testLabelInTheSameChange, "a label turns a webhook on": testLabelTurnsAWebhookOn,
	} {
		t.Run(name, func(t *testing.T) {
			if older == nil { // they hold on the binary's own server too
				test(worldOn(t, ownServer(t)))
			} else {
				test(worldOn(t, older))
			}
		})
	}
	t.Run("its version", func(t *testing.T) {
		if older == nil {
			t.Skip("needs kube-apiserver 1.34 and etcd on the PATH")
		}
		testOlderVersion(worldOn(t, older))
		testPluginOutlastsEarlierWrites(worldOn(t, older))
		testAccounts(worldOn(t, older)) // the binary's own server needs none
	})
}

func testOlderVersion(w *world) {
	newer := func(name string) string {
		return deployment(name, "web:1", 1) + "      schedulingGroup: {podGroupName: a}\n"
	}
	w.apply("deployer", deployment("old", "web:1", 1), deployment("gated", "web:1", 1))
	w.scale("rival", "old", 3)
	file := w.write("k8s.yaml", newer("old"), newer("new"),
		deployment("gated", "web:1", 1)+"      hostnameOverride: off-until-1-35\n",
		deployment("tolerant", "web:1", 1)+"      tolerations: [{key: a, operator: Gt, value: '1'}]\n",
		"{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicy, metadata: {name: $NS}}",
		"{apiVersion: resource.k8s.io/v1beta2, kind: DeviceClass, metadata: {name: $NS}, spec: {}}",
		"{apiVersion: v1, kind: Service, metadata: {name: astray}, spec: {clusterIP: 10.96.0.77, ports: [{port: 80}]}}",
		"{apiVersion: v1, kind: Service, metadata: {name: dual}, spec: {ipFamilyPolicy: RequireDualStack, ports: [{port: 80}]}}",
		crd("List", "items: {type: array, maxItems: 5, items: {type: integer}, x-kubernetes-validations: [{rule: 'self.sort() == self'}]}"))
	for _, ran := range w.liveAndCopied(file) {
		ran.exits(1).finds("Deployment old rejected unknown-field", "Deployment new rejected unknown-field", "Deployment gated unchanged", "Deployment tolerant rejected invalid",
			w.expand("MutatingAdmissionPolicy $NS rejected unknown-kind"), w.expand("DeviceClass $NS created"), "Service astray rejected invalid", "Service dual rejected invalid",
			w.expand("CustomResourceDefinition lists.$NS.example.com rejected invalid")).
			says(".spec.template.spec.schedulingGroup: field not declared in schema")
		lacks(w.T, ran.stdout, "may differ", "newer-than")
	}
	// A client-side deploy is refused too, and Argo CD's drops the field.
	w.write("k8s.yaml", newer("old"), newer("new"))
	for _, deployer := range []string{"kubectl-client-side", "argocd"} {
		want := w.check(file, "--deployer", deployer).result().Objects
		got := w.check(file, "--deployer", deployer, "--cluster=mirror").result().Objects
		equal(w.T, "the answers for "+deployer, fmt.Sprint(digest(got), got[0].Warnings, got[1].Message), fmt.Sprint(digest(want), want[0].Warnings, want[1].Message))
	}

	// Two clusters of one run each get their own version.
	w.write("k8s.yaml", deployment("gated", "web:1", 1)+"      hostnameOverride: off-until-1-35\n")
	w.dump("dump.yaml", deployment("gated", "", 1))
	w.write(".ssa-preflight.yaml", "version: 1\ntargets: [{name: a, cluster: a, paths: [k8s.yaml]}, {name: b, cluster: b, paths: [k8s.yaml]}]")
	w.check("--field-manager=deployer", "-n", "$NS", "--cluster-state=a=dump.yaml", "--cluster-state=b=snapshot.json").finds("Deployment gated configured", "Deployment gated unchanged")
}
