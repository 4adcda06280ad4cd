package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// world is one test's folder, and its namespace on a real API server. In its texts, $NS is that namespace.
type world struct {
	*testing.T
	server         *server
	writer         kube.Writer
	catalog        *kube.Catalog
	namespace      string
	dir, home, tmp string
	kubeconfig     string
	// env is added to the environment of each program that the test runs.
	env []string
}

var namespaces atomic.Int64

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return worldOn(t, live)
}

// ownServer is for a test that stops the server or changes all of it.
func ownServer(t *testing.T, flags ...string) *server {
	t.Helper()
	own, err := startServer(t.TempDir(), flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.stop)
	return own
}

func worldOn(t *testing.T, on *server) *world {
	t.Helper()
	w := &world{T: t, server: on, namespace: fmt.Sprintf("t%03d", namespaces.Add(1)), dir: t.TempDir(), home: t.TempDir()}
	var err error
	// Not t.TempDir: a socket's path must be short.
	w.tmp, err = os.MkdirTemp("", "w")
	w.ok(err)
	t.Cleanup(func() { _ = os.RemoveAll(w.tmp) })
	w.writer, err = kube.NewWriter(on.config)
	w.ok(err)
	w.kubeconfig = w.kubeconfigFor(on.config)
	w.startRecording()
	w.create("test", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	return w
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) kubeconfigFor(config *rest.Config) string {
	w.Helper()
	content, err := cluster.Kubeconfig(config)
	w.ok(err)
	parsed, err := clientcmd.Load(content)
	w.ok(err)
	parsed.Contexts[parsed.CurrentContext].Namespace = w.namespace
	path := filepath.Join(w.TempDir(), "kubeconfig")
	w.ok(clientcmd.WriteToFile(*parsed, path))
	return path
}

func (w *world) expand(text string) string { return strings.ReplaceAll(text, "$NS", w.namespace) }

// write joins the documents into a file of the test's folder.
func (w *world) write(name string, documents ...string) string {
	w.Helper()
	path := filepath.Join(w.dir, name)
	w.ok(os.MkdirAll(filepath.Dir(path), 0o755))
	w.ok(os.WriteFile(path, []byte(w.expand(strings.Join(documents, "\n---\n"))), 0o644))
	return name
}

func (w *world) read(name string) string {
	w.Helper()
	content, err := os.ReadFile(filepath.Join(w.dir, name))
	w.ok(err)
	return string(content)
}

// eventually waits for the server's own controllers and caches.
func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	defer w.pauseRecording()()
	for start := time.Now(); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) ref(kind schema.GroupVersionKind, namespace, name string) kube.Ref {
	w.Helper()
	var resource kube.Resource
	w.eventually("the kind "+kind.Kind, func() (served bool) {
		if w.catalog != nil {
			resource, served = w.catalog.Find(kind)
		}
		if !served {
			w.catalog, _ = w.writer.Discover(w.Context())
		}
		return served
	})
	return resource.Ref(cmp.Or(namespace, w.namespace), name)
}

func (w *world) decode(documents ...string) []*unstructured.Unstructured {
	w.Helper()
	objects, err := render.Decode("test", w.expand(strings.Join(documents, "\n---\n")), false)
	w.ok(err)
	return objects
}

func (w *world) send(write kube.Write, documents ...string) error {
	w.Helper()
	var failures []error
	for _, object := range w.decode(documents...) {
		write.Body = object.Object
		ref := w.ref(object.GroupVersionKind(), object.GetNamespace(), object.GetName())
		err := w.writer.Write(w.Context(), ref, write).Err
		if apierrors.IsUnsupportedMediaType(err) { // custom resources take no strategic patch
			write.Patch = types.MergePatchType
			err = w.writer.Write(w.Context(), ref, write).Err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (w *world) apply(manager string, documents ...string) {
	w.Helper()
	w.ok(w.send(kube.Apply(manager, nil, false), documents...))
}

func (w *world) force(manager string, documents ...string) {
	w.Helper()
	w.ok(w.send(kube.Apply(manager, nil, true), documents...))
}

func (w *world) create(manager string, documents ...string) {
	w.Helper()
	w.ok(w.send(kube.Write{Manager: manager}, documents...))
}

// patch takes partial manifests.
func (w *world) patch(manager string, documents ...string) {
	w.Helper()
	w.ok(w.send(kube.Write{Manager: manager, Patch: types.StrategicMergePatchType}, documents...))
}

// clientSide creates objects as a client-side `kubectl apply` does.
func (w *world) clientSide(manager string, documents ...string) {
	w.Helper()
	for _, object := range w.decode(documents...) {
		applied, err := object.MarshalJSON()
		w.ok(err)
		w.ok(unstructured.SetNestedField(object.Object, string(applied), "metadata", "annotations", kube.LastApplied))
		annotated, err := object.MarshalJSON()
		w.ok(err)
		w.create(manager, string(annotated))
	}
}

var deployments = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}

func (w *world) scale(manager, name string, replicas int) {
	w.Helper()
	w.ok(w.writer.Write(w.Context(), w.ref(deployments, "", name), kube.Write{
		Manager: manager, Patch: types.MergePatchType, Subresource: "scale", Body: map[string]any{"spec": map[string]any{"replicas": replicas}},
	}).Err)
}

func (w *world) setImage(manager, name, image string) {
	w.Helper()
	w.patch(manager, fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {template: {spec: {containers: [{name: app, image: %q}]}}}}", name, image))
}

// get reads the live form of a manifest. It is nil if there is none.
func (w *world) get(document string) *unstructured.Unstructured {
	w.Helper()
	object := w.decode(document)[0]
	ref := w.ref(object.GroupVersionKind(), object.GetNamespace(), object.GetName())
	found, err := w.writer.Read(w.Context(), ref).Object(ref)
	w.ok(err)
	return found
}

// value reads a field, spelled as the server spells it, from the live form of a manifest.
func (w *world) value(document, field string) any {
	w.Helper()
	object := w.get(document).Object
	for _, path := range fields.Locate(field, object) {
		found, _ := fields.Get(object, path)
		return found
	}
	return nil
}

func (w *world) delete(document string) {
	w.Helper()
	object := w.decode(document)[0]
	ref := w.ref(object.GroupVersionKind(), object.GetNamespace(), object.GetName())
	resource := schema.GroupVersionResource{Group: ref.Group, Version: ref.Version, Resource: ref.Plural}
	w.ok(dynamic.NewForConfigOrDie(w.server.config).Resource(resource).Namespace(ref.Namespace).Delete(w.Context(), ref.Name, metav1.DeleteOptions{}))
}

// dump writes the live form of the manifests as `kubectl get -o yaml --show-managed-fields` does.
func (w *world) dump(name string, documents ...string) string {
	w.Helper()
	items := []any{}
	for _, object := range w.decode(documents...) {
		encoded, err := object.MarshalJSON()
		w.ok(err)
		if found := w.get(string(encoded)); found != nil {
			items = append(items, found.Object)
		}
	}
	text, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	w.ok(err)
	return w.write(name, string(text))
}

// outcome is how a program ended.
type outcome struct {
	*testing.T
	stdout, stderr string
	code           int
}

func (w *world) command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	arguments = slices.Clone(arguments)
	for index := range arguments {
		arguments[index] = w.expand(arguments[index])
	}
	command := exec.CommandContext(ctx, program, arguments...)
	command.Dir = w.dir
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "TMPDIR=" + w.tmp, "KUBECONFIG=" + w.kubeconfig}, w.env...)
	return command
}

func (w *world) exec(stdin, program string, arguments ...string) outcome {
	w.Helper()
	var stdout, stderr bytes.Buffer
	command := w.command(w.Context(), program, arguments...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		w.Fatal(err)
	}
	ended := outcome{w.T, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
	return w.recordRun(program, arguments, ended)
}

// run runs the binary, and holds every run to leaving no temporary file.
func (w *world) run(arguments ...string) outcome {
	w.Helper()
	ended := w.exec("", binary, arguments...)
	w.wantNoLeftovers()
	return ended
}

func (w *world) wantNoLeftovers() {
	w.Helper()
	if left, _ := filepath.Glob(filepath.Join(w.tmp, "ssa-preflight*")); len(left) > 0 {
		w.Errorf("temporary files were left: %v", left)
	}
}

func (o outcome) exits(code int) outcome {
	o.Helper()
	if o.code != code {
		o.Fatalf("exit code %d, want %d\n%.6000s\n%s", o.code, code, o.stdout, o.stderr)
	}
	return o
}

func (o outcome) says(texts ...string) outcome {
	o.Helper()
	contains(o.T, o.stdout+o.stderr, texts...)
	return o
}

func (o outcome) result() *api.Result {
	o.Helper()
	var result api.Result
	if err := json.Unmarshal([]byte(o.stdout), &result); err != nil {
		o.Fatalf("no JSON report: %v\n%s\n%s", err, o.stdout, o.stderr)
	}
	return &result
}

// finds compares the JSON report's digest with the lines.
func (o outcome) finds(want ...string) outcome {
	o.Helper()
	if got := digest(o.result().Objects); got != strings.Join(want, "\n") {
		o.Errorf("got:\n%s\nwant:\n%s\nreport:\n%.6000s", got, strings.Join(want, "\n"), o.stdout)
	}
	return o
}

func (w *world) check(arguments ...string) outcome {
	w.Helper()
	return w.run(append([]string{"check", "--format", "json"}, arguments...)...)
}

// digest gives a line for each object, conflict, hazard and change.
func digest(objects []api.ObjectResult) string {
	var lines []string
	add := func(parts ...any) { lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(parts...)), " ")) }
	for _, object := range objects {
		add(object.Kind, object.Name, object.Status, object.Cause)
		for _, c := range object.Conflicts {
			add("-", c.Field, c.Manager, c.Effect, c.Decision, map[bool]string{true: "proven"}[c.Proven], map[bool]string{true: "existing"}[c.Existing])
		}
		for _, hazard := range object.Hazards {
			add("!", hazard.Code, hazard.Field)
		}
		for _, change := range object.Changes {
			add("~", change.Type, change.Field, change.Manager, change.NextDeploy, change.Trend)
		}
	}
	return strings.Join(lines, "\n")
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, each := range wanted {
		if !strings.Contains(text, each) {
			t.Errorf("missing %q in:\n%.6000s", each, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, each := range unwanted {
		if at := strings.Index(text, each); at >= 0 {
			t.Errorf("found %q in:\n%.600s", each, text[max(at-300, 0):])
		}
	}
}

func equal[Value comparable](t *testing.T, what string, got, want Value) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

const imageField = `.spec.template.spec.containers[name="app"].image`

// deployment leaves out replicas when they are 0.
func deployment(name, image string, replicas int) string {
	count := ""
	if replicas > 0 {
		count = fmt.Sprintf("  replicas: %d\n", replicas)
	}
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
spec:
%[3]s  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      containers:
        - name: app
          image: %[2]s
`, name, image, count)
}

// mounting is a Deployment whose container mounts the volume "settings", and whose Pod has a volume of the given name.
func mounting(volume string) string {
	return deployment("web", "web:1", 2) + "          volumeMounts: [{name: settings, mountPath: /etc/web}]\n      volumes: [{name: " + volume + ", emptyDir: {}}]\n"
}

func hpa(name string, least int) string {
	return fmt.Sprintf("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %[1]s}, "+
		"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, minReplicas: %d, maxReplicas: 10}}\n", name, least)
}

func configMap(name, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata: {%s}\n", name, data)
}

func secret(name, body string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata:\n  name: %s\n%s\n", name, body)
}

// crd defines the kind in the group $NS.example.com, with the given properties under spec.
func crd(kind, properties string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.$NS.example.com},
 spec: {group: $NS.example.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s}}}}}}]}}
`, kind, strings.ToLower(kind), properties)
}

func custom(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: $NS.example.com/v1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

// autoscaledWeb deploys web under the manager, and lets an autoscaler take it from 2 replicas to 5.
func (w *world) autoscaledWeb(manager string) {
	w.Helper()
	w.apply(manager, deployment("web", "web:1", 2))
	w.apply("platform", hpa("web", 2))
	w.scale("kube-controller-manager", "web", 5)
}

const cedeReplicas = "- .spec.replicas kube-controller-manager blocks cede proven"
