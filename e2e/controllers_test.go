package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// The tests of Flux and Argo CD hold each prediction to a written outcome. Where the real controller
// is on the PATH, it makes the history, deploys the change, and must come to the same outcome.

// controller is a deployer that runs in a cluster of its own.
type controller struct {
	server *server
	// real is false when the program is not installed.
	real bool
}

// newController starts a server with schemaless stand-ins for the CRDs, given as GROUP/VERSION/Kind/plural.
func newController(t *testing.T, program string, required bool, kinds ...string) controller {
	t.Helper()
	_, err := exec.LookPath(program)
	if err != nil && required && os.Getenv("E2E_REQUIRE_TOOLS") != "" {
		t.Fatalf("%s is required: %v", program, err)
	} else if err != nil {
		t.Logf("%s is not on the PATH, so nothing is compared with it", program)
	}
	if err != nil && required {
		noGolden(t, "the golden files have the history that "+program+" makes")
	}
	c := controller{ownServer(t), err == nil}
	w := worldOn(t, c.server)
	for _, kind := range kinds {
		parts := strings.Split(kind, "/")
		hasStatus := parts[2] == "Kustomization" || parts[2] == "HelmRelease" || parts[2] == "ApplicationSet"
		w.apply("platform", lab.StandInCRD(kind, hasStatus))
		w.ref(schema.GroupVersionKind{Group: parts[0], Version: parts[1], Kind: parts[2]}, "", "")
	}
	return c
}

// background runs a program until the test ends, and shows its log if the test fails.
func (w *world) background(program string, arguments ...string) {
	w.Helper()
	var log bytes.Buffer
	process := w.command(w.Context(), program, arguments...)
	process.Stdout, process.Stderr, process.WaitDelay = &log, &log, time.Second
	w.ok(process.Start())
	w.Cleanup(func() {
		_ = process.Wait() // it was killed
		if w.Failed() {
			w.Logf("%s logged:\n%s", program, log.Bytes()[max(log.Len()-3000, 0):])
		}
	})
}

// pack makes an archive of a folder's files, under the prefix.
func (w *world) pack(folder, prefix string) []byte {
	w.Helper()
	archive, err := lab.Pack(os.DirFS(filepath.Join(w.dir, folder)), prefix)
	w.ok(err)
	return archive
}

// publish serves a folder as source-controller would, under the prefix, and gives the status of its source.
func (w *world) publish(folder, prefix string) (status, revision string) {
	w.Helper()
	archive := w.pack(folder, prefix)
	host := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) { _, _ = response.Write(archive) }))
	w.Cleanup(host.Close)
	revision = fmt.Sprint(time.Now().UnixNano())
	return lab.Artifact(host.URL+"/a.tgz", revision, archive), revision
}

// reconciled applies a Flux object with a request to reconcile it, and waits for the outcome.
func (w *world) reconciled(document, request string) (ready bool, message string) {
	w.Helper()
	object := w.decode(document)[0]
	object.SetAnnotations(map[string]string{"reconcile.fluxcd.io/requestedAt": request})
	encoded, err := object.MarshalJSON()
	w.ok(err)
	w.apply("platform", string(encoded))
	w.eventually("the controller", func() bool {
		status := w.get(document).Object["status"]
		condition := seq.First(fields.Or[[]any](status, nil, "conditions"), func(each any) bool { return fields.Or(each, "", "type") == "Ready" })
		ready, message = fields.Or(condition, "", "status") == "True", fields.Or(condition, "", "message")
		return fields.Or(status, "", "lastHandledReconcileAt") == request && fields.Or(condition, "Unknown", "status") != "Unknown"
	})
	return ready, message
}

// scenario is one change under a controller.
type scenario struct {
	name string
	// settings go into the spec of the controller's object.
	settings string
	// deployed is what it has deployed before, meddle what happened since, and change what it gets now.
	deployed, change string
	meddle           func(*world)
	// fails is a part of the real controller's message, or empty for a deploy that passes.
	fails string
	// finds is the report's digest, if given, and says a text in the report.
	finds, says string
	// after are values that the real controller must leave in the change's last object, by field.
	after map[string]string
}

// play predicts the change, and holds the prediction to the scenario and to the real deploy.
func (c controller) play(w *world, each scenario, manager string, deploy func() (passed bool, message string), arguments ...string) {
	w.Helper()
	if each.deployed != "" && c.real {
		w.write("k8s/all.yaml", each.deployed)
		if passed, message := deploy(); !passed {
			w.Fatalf("the history did not deploy: %s", message)
		}
	} else if each.deployed != "" {
		w.apply(manager, each.deployed)
	}
	if each.meddle != nil {
		each.meddle(w)
	}
	w.write("k8s/all.yaml", each.change)
	predicted := w.check(append(arguments, "k8s", stopsTheDeploy)...).exits(min(len(each.fails), 1)).says(w.expand(each.says))
	if each.finds != "" {
		predicted.finds(w.expand(each.finds))
	}
	if !c.real {
		return
	}
	if passed, message := deploy(); passed != (each.fails == "") || !strings.Contains(message, each.fails) {
		w.Fatalf("the real controller disagrees: %s", message)
	}
	documents := strings.Split(each.change, "\n---\n")
	for field, want := range each.after {
		equal(w.T, "the real "+field, fmt.Sprint(w.value(documents[len(documents)-1], field)), w.expand(want))
	}
}

func batchJob(image, annotation string) string {
	return "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {" + annotation + "}}, " +
		"spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: " + image + "}]}}}}"
}

func binding(role, subject string) string {
	return "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: readers}, " +
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: " + role + "}, subjects: [{kind: ServiceAccount, " + subject + "}]}"
}
