package record_test

import (
	"context"
	"encoding/json"
	"log"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/record"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/embedded"
)

// server is shared by the tests, which run one at a time. It plays the user's cluster as well as the sandbox.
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

// run is one deploy, in a namespace of its own.
type run struct {
	*testing.T
	*record.Journal
	namespace string
	bearings  *admission.Bearings
	// starts counts the times that a run on the cluster has asked for a sandbox. With noSandbox, it gets none.
	starts    int
	noSandbox error
}

// newRun starts on a cluster to which the manager "other" has applied the objects.
func newRun(t *testing.T, mode cluster.Mode, existing ...string) *run {
	r := &run{T: t, namespace: strings.ToLower(strings.ReplaceAll(t.Name(), "/", "-"))}
	server.Mark([]kube.Ref{r.ref(widget)})
	t.Cleanup(func() { must(t, server.Rewind(context.Background())) })
	server.EnsureNamespaces(t.Context(), []string{r.namespace})
	var objects []*unstructured.Unstructured
	for _, text := range existing {
		objects = append(objects, r.object(text))
		must(t, server.Send(t.Context(), r.ref(text), kube.Apply("other", r.object(text).Object, true), sandbox.Sender{}).Err)
		must(t, server.CatchUp(t.Context()))
	}
	must(t, server.Enforce(t.Context(), nil, nil, true))
	r.bearings = admission.NewBearings(server.Catalog, objects)

	stage := &cluster.Stage{Sandbox: server, Server: server.Server()}
	stage.Server.Copy.Limits = func(*unstructured.Unstructured, kube.Key, bool) (*message.Problem, apiserver.Doubt) {
		return nil, apiserver.Doubt{}
	}
	r.Journal = record.InSandbox(stage)
	if mode == cluster.Live {
		live, err := apiserver.Open(t.Context(), server.Config, 0)
		must(t, err)
		r.Journal = record.OnCluster(live, func() (*cluster.Stage, error) {
			r.starts++
			return stage, r.noSandbox
		})
	}
	return r
}

func inBothModes(t *testing.T, test func(*testing.T, cluster.Mode)) {
	for _, mode := range []cluster.Mode{cluster.Live, cluster.Mirror} {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

func (r *run) object(text string) *unstructured.Unstructured {
	return parse(r.T, strings.ReplaceAll(text, "SPACE", r.namespace))
}

func (r *run) ref(text string) kube.Ref {
	catalog := server.BuiltIn.With([]*unstructured.Unstructured{r.object(definition)})
	return catalog.Address(r.object(text), r.namespace)
}

// stored is what the server has, whatever the journal says.
func (r *run) stored(text string) kube.Read { return server.Server().Read(r.Context(), r.ref(text)) }

func (r *run) open(text string) *record.Record {
	ref, manifest := r.ref(text), r.object(text)
	return r.Open(record.Subject{Ref: ref, Manifest: manifest, Bearing: r.bearings.Of(ref, manifest, r.stored(text))})
}

func (r *run) write(to *record.Record) error {
	body, err := to.Manifest.MarshalJSON()
	must(r.T, err)
	write := kube.Write{Manager: "deployer", Patch: types.ApplyYAMLPatchType, Body: json.RawMessage(body)}
	return to.Write(r.Context(), to.Ref, write, false).Err
}

// apply fails the test on a refusal.
func (r *run) apply(text string) *record.Record {
	r.Helper()
	applied := r.open(text)
	must(r.T, r.write(applied))
	return applied
}
