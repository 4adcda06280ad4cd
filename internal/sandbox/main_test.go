package sandbox_test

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

// space is one test's namespace.
type space struct {
	*testing.T
	name string
}

// newSpace loads the objects as a cluster's. It rewinds the server when the test ends.
func newSpace(t *testing.T, loaded ...string) space {
	s := space{t, strings.ToLower(strings.ReplaceAll(t.Name(), "/", "-"))}
	server.EnsureNamespaces(t.Context(), []string{s.name})
	for _, text := range loaded {
		must(t, s.send(text))
		must(t, server.CatchUp(t.Context()))
	}
	s.mark()
	t.Cleanup(func() { must(t, server.Rewind(context.Background())) })
	return s
}

func (s space) mark() {
	server.Mark([]kube.Ref{s.ref(widget)})
	must(s.T, server.Enforce(s.Context(), nil, nil, false))
}

func (s space) rewind() {
	must(s.T, server.Rewind(s.Context()))
	s.mark()
}

func (s space) object(text string) *unstructured.Unstructured {
	return parse(s.T, strings.ReplaceAll(text, "SPACE", s.name))
}

func (s space) ref(text string) kube.Ref {
	catalog := server.BuiltIn.With([]*unstructured.Unstructured{s.object(definition("string"))})
	return catalog.Address(s.object(text), s.name)
}

func (s space) sendAs(sender sandbox.Sender, text string) error {
	return server.Send(s.Context(), s.ref(text), kube.Apply("deployer", s.object(text).Object, true), sender).Err
}

func (s space) send(text string) error { return s.sendAs(sandbox.Sender{}, text) }

func (s space) read(text string) kube.Read { return server.Server().Read(s.Context(), s.ref(text)) }

func (s space) wantRefusal(text, reason string) {
	s.Helper()
	if err := s.send(text); err == nil || !strings.Contains(err.Error(), reason) {
		s.Fatalf("got %v, want a refusal with %q", err, reason)
	}
}
