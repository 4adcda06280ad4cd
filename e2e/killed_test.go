package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

const plantedValue = "planted-in-the-sandbox"

var plantedBase64 = base64.StdEncoding.EncodeToString([]byte(plantedValue))

// plantedObjects hold the value both plain and in base64. The CRD comes first, and has the value as a default.
func plantedObjects() []string {
	both := fmt.Sprintf("plain: %s, encoded: %q", plantedValue, plantedBase64)
	return []string{
		crd("Vault", "plain: {type: string, default: "+plantedValue+"}, encoded: {type: string}"),
		secret("planted", "stringData: {"+both+"}"),
		configMap("planted", both),
		custom("Vault", "planted", both),
	}
}

func TestKilledMirrorLeavesNoValueOnDisk(t *testing.T) {
	w := newWorld(t)
	w.apply("deployer", plantedObjects()...)
	w.apply("deployer", configMap("contested", "a: ours"))
	w.patch("kubectl-patch", configMap("contested", "a: theirs"))
	file := w.write("k8s.yaml", append(plantedObjects(), configMap("contested", "a: ours"))...)

	// With the sandbox loaded, the check asks the cluster whether a CronJob made that patch. It gets no answer.
	var isHeld atomic.Bool
	w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
		if !strings.HasSuffix(request.URL.Path, "/cronjobs") {
			forward.ServeHTTP(response, request)
			return
		}
		isHeld.Store(true)
		<-request.Context().Done()
	})
	check := w.command(t.Context(), binary, "check", file, "--field-manager", "deployer", "--cluster", "mirror")
	w.ok(check.Start())
	w.eventually("the check to wait for the cluster", isHeld.Load)

	w.killOnceStored(check)
	w.wantNoPlantedValue()
}

func TestKilledSandboxLeavesNoValueOnDisk(t *testing.T) {
	outside := newWorld(t)
	kubeconfig := filepath.Join(outside.tmp, "kubeconfig")
	auditLog := filepath.Join(outside.tmp, "audit.log")
	sandbox := outside.command(t.Context(), binary, "sandbox", "--kubeconfig", kubeconfig, "--audit-log", auditLog)
	outside.ok(sandbox.Start())
	outside.eventually("the sandbox to start", func() bool {
		_, err := os.Stat(kubeconfig)
		return err == nil
	})
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	outside.ok(err)
	w := worldOn(t, &server{config: config})
	w.tmp = outside.tmp

	w.apply("deployer", plantedObjects()...)
	// The server's refusal quotes the value, and the audit log has a line for the refusal.
	refusal := w.send(kube.Write{Manager: "deployer"}, secret("refused", "  labels: {a: "+plantedValue+"!}"))
	contains(t, fmt.Sprint(refusal), plantedValue)
	w.eventually("the refusal to be logged", func() bool { return len(w.temporaryFilesWith(`"code":422`)) > 0 })

	w.killOnceStored(sandbox)
	w.wantNoPlantedValue()
}

// killOnceStored sends SIGKILL once etcd's database has every planted object. etcd's keys are not encrypted.
func (w *world) killOnceStored(process *exec.Cmd) {
	w.Helper()
	for _, key := range []string{
		"/customresourcedefinitions/vaults.$NS.example.com",
		"/secrets/$NS/planted",
		"/configmaps/$NS/planted",
		"/vaults/$NS/planted",
	} {
		w.eventually("etcd's database to have "+key, func() bool {
			return strings.Contains(fmt.Sprint(w.temporaryFilesWith(w.expand(key))), "/snap/db")
		})
	}
	w.ok(process.Process.Kill())
	equal(w.T, "the end of the process", fmt.Sprint(process.Wait()), "signal: killed")
}

func (w *world) wantNoPlantedValue() {
	w.Helper()
	for _, spelling := range []string{plantedValue, plantedBase64} {
		if files := w.temporaryFilesWith(spelling); len(files) > 0 {
			w.Errorf("%q is readable in %v", spelling, files)
		}
	}
}

// temporaryFilesWith lists the files under TMPDIR that have the text.
func (w *world) temporaryFilesWith(text string) (files []string) {
	w.Helper()
	w.ok(filepath.WalkDir(w.tmp, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(text)) {
			files = append(files, path)
		}
		if os.IsNotExist(err) { // a running etcd renames its files
			return nil
		}
		return err
	}))
	return files
}
