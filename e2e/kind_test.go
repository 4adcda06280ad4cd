package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/report"
)

// withDocker puts the stand-in for docker on the PATH. Its state is in the folder docker.
func withDocker(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	state, err := os.MkdirTemp("", "d") // short, for the node's socket
	w.ok(err)
	t.Cleanup(func() { _ = os.RemoveAll(state) })
	w.ok(os.Symlink(state, filepath.Join(w.dir, "docker")))
	w.env = []string{"PATH=" + filepath.Join(repository, "e2e/testdata") + ":" + os.Getenv("PATH"), "DOCKER_STATE=" + state, "SSA_PREFLIGHT=" + binary}
	t.Cleanup(func() {
		if pid, err := os.ReadFile(state + "/pid"); err == nil && w.exists("docker/node") {
			_ = exec.Command("kill", strings.TrimSpace(string(pid))).Run()
		}
	})
	return w
}

func (w *world) exists(name string) bool {
	_, err := os.Stat(filepath.Join(w.dir, name))
	return err == nil
}

func shopOnKind(flags ...string) []string {
	return append([]string{repository + "/examples/shop/manifests", "--state", repository + "/examples/shop/state.yaml", "--cluster", "kind"}, flags...)
}

func TestKindSandbox(t *testing.T) {
	w := withDocker(t)
	before, err := os.ReadFile(w.kubeconfig)
	w.ok(err)
	// kind writes kubeadm's configuration in two shapes, by Kubernetes version.
	for version, want := range map[string]string{"v1.37.0": "name: disable-admission-plugins", "v1.33.1": "disable-admission-plugins: ServiceAccount"} {
		w.env = append(w.env, "NODE_VERSION="+version)
		result := w.check(shopOnKind("--kind-image", "kindest/node:"+version)...).exits(1).says(`"cluster": "kind"`).result()
		equal(t, "the conflicts", report.Count(result).Blocks, 2)
		contains(t, w.read("docker/calls"), "run --name ssa-preflight-", "kindest/node:"+version)
		contains(t, w.read("docker/kubeadm.conf"), want, "bootstrapsigner", "dataDir: /tmp/etcd")
		equal(t, "the node remains", w.exists("docker/node"), false)
		w.eventually("the node to stop", func() bool { return !w.exists("docker/kubeconfig") })
	}
	after, err := os.ReadFile(w.kubeconfig)
	w.ok(err)
	equal(t, "the user's kubeconfig", string(after), string(before))

	w.write("docker/broken", "")
	w.check(shopOnKind()...).exits(2).says("kubeadm failed")
	equal(t, "the node remains after a failure", w.exists("docker/node"), false)

	w.env = []string{"PATH=" + t.TempDir()}
	w.check(shopOnKind()...).exits(2).says("--cluster embedded")
}

func TestKindIsDeletedOnSignal(t *testing.T) {
	need(t, "sh", "pkill", "-c", "command -v pkill")
	for stage, slowCalls := range map[string]string{
		// kind answers a failed inspection with a pull, and a failed pull with another.
		"fetching the image": "^inspect --type=image\n^pull\n",
		"starting the node":  "^run\n",
		"running kubeadm":    "--skip-token-print\n",
	} {
		t.Run(stage, func(t *testing.T) {
			w := withDocker(t)
			w.write("docker/slow", slowCalls)
			command := w.command(t.Context(), binary, append([]string{"check"}, shopOnKind()...)...)
			w.ok(command.Start())
			w.eventually("a docker client to hang", func() bool { return w.exists("docker/hung") })
			callsBefore := len(w.read("docker/calls"))
			w.ok(command.Process.Signal(syscall.SIGTERM))
			_ = command.Wait()

			equal(t, "the exit code", command.ProcessState.ExitCode(), 2)
			equal(t, "the node remains", w.exists("docker/node"), false)
			// Each deletion starts by listing the nodes. A second one would race the first for its folder.
			equal(t, "the deletions", strings.Count(w.read("docker/calls")[callsBefore:], "ps -a"), 1)
			w.wantNoLeftovers()
			w.eventually("the node to stop", func() bool { return !w.exists("docker/kubeconfig") })
			for client := range strings.FieldsSeq(w.read("docker/hung")) {
				pid, err := strconv.Atoi(client)
				w.ok(err)
				equal(t, "a docker client could still be killed", syscall.Kill(pid, syscall.SIGKILL) == nil, false)
			}
		})
	}
}

func TestKindFromTheActionsContainer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a second loopback address")
	}
	w := withDocker(t)
	h := w.newHub()
	// On Docker's network a node answers at its own address, on port 6443.
	address := fmt.Sprintf("127.64.%d.%d", os.Getpid()>>8&0xFF, os.Getpid()&0xFE|1)
	node, err := net.Listen("tcp", address+":6443")
	w.ok(err)
	t.Cleanup(func() { _ = node.Close() })
	go func() {
		for client, err := node.Accept(); err == nil; client, err = node.Accept() {
			kubeconfig, _ := os.ReadFile(filepath.Join(w.dir, "docker/kubeconfig"))
			if server, err := net.Dial("tcp", string(loopbackAddress.Find(kubeconfig))); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			}
		}
	}()
	w.write("k8s/map.yaml", configMap("a", ""))
	created := w.action(h, "push", "cluster=kind", "NODE_IP="+address)
	created.exits(0).says("an empty kind cluster")
	hostname, err := os.Hostname()
	w.ok(err)
	contains(t, w.read("docker/calls"), "network connect kind "+hostname)
	w.eventually("the node to stop", func() bool { return !w.exists("docker/kubeconfig") })

	// A cluster of an earlier step is only read, and neither step deletes it.
	w.exec("", "sh", "-c", "docker run --name theirs-control-plane").exits(0)
	attached := w.action(h, "push", "kind-name=theirs", "NODE_IP="+address)
	attached.exits(0).says("the live cluster", "kind cluster `theirs`")
	w.action(h, "push", "kind-name=absent").exits(2).says(`no kind cluster "absent"`)
	post := filepath.Join(t.TempDir(), "ssa-preflight-post")
	w.ok(os.Symlink(binary, post))
	w.env = append(w.env, "STATE_kind_clusters=theirs")
	w.exec("", post).exits(0)
	equal(t, "their node remains, with nothing saved to delete it", w.exists("docker/node") && attached.state == "", true)

	// The post step deletes what a killed main step would have left.
	_, name, _ := strings.Cut(strings.TrimSpace(created.state), "=")
	w.write("docker/node", name+"-control-plane\n")
	w.env = append(w.env, "STATE_"+strings.TrimSpace(created.state))
	w.exec("", post).exits(0)
	equal(t, "our node remains after the post step", w.exists("docker/node"), false)
}
