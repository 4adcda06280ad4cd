package embedded_test

import (
	"context"
	"log"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/embedded"
)

// server is shared by the tests, which run one at a time.
var server *sandbox.Sandbox

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	var err error
	server, err = sandbox.Start(context.Background(), embedded.Start, sandbox.StartOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Stop()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(text), object))
	return object
}

// namespaceOf makes the test's own namespace, and takes back all that the test writes once it ends.
func namespaceOf(t *testing.T) string {
	server.Mark(nil)
	t.Cleanup(func() { must(t, server.Rewind(context.Background())) })
	name := strings.ToLower(t.Name())
	server.EnsureNamespaces(t.Context(), []string{name})
	must(t, server.Enforce(t.Context(), nil, nil, true))
	return name
}

// send applies a manifest, in which SPACE stands for the namespace. An empty account is the administrator.
func send(t *testing.T, namespace, account, text string) error {
	object := parse(t, strings.ReplaceAll(text, "SPACE", namespace))
	ref := server.Catalog.Address(object, namespace)
	return server.Send(t.Context(), ref, kube.Apply("deployer", object.Object, true), sandbox.Sender{Account: account}).Err
}

func enforce(t *testing.T, namespace string, rules ...string) {
	for _, rule := range rules {
		must(t, send(t, namespace, "", rule))
	}
	must(t, server.CatchUp(t.Context()))
}
