// Command bench times ssa-preflight beside kubectl, on one API server in one run.
// Run it from the repository's root, with kubectl and Helm 4 on the PATH: go run ./hack/bench
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

const manager = "deployer"

var (
	binary = flag.String("binary", "", "ssa-preflight to measure (default: build it)")
	runs   = flag.Int("runs", 3, "runs of each command that takes under 20 s; the median counts")
	large  = flag.Bool("large", true, "also measure 10,000 objects")
	only   = flag.String("only", "", "measure only one part: changed, fleet, crds, files, flux, audit or limits")
)

type bench struct {
	dir, near, far string
	// deployed has the fleets that are in the cluster, by their number of objects.
	deployed map[int]fleet
}

type measurement struct {
	seconds   float64
	megabytes int64
}

// must ends the run at its first failure, by a panic so that the cluster is still stopped.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	flag.Parse()
	dir, err := os.MkdirTemp("", "ssa-preflight-bench-")
	must(err)
	defer func() { _ = os.RemoveAll(dir) }()
	b := &bench{dir: dir, near: filepath.Join(dir, "near"), far: filepath.Join(dir, "far")}
	b.deployed = map[int]fleet{}
	if *binary == "" {
		*binary = filepath.Join(dir, "ssa-preflight")
		run("", "go", "build", "-o", *binary, "./cmd/ssa-preflight")
	}
	kubeconfig, stop := startSandbox(b.near)
	defer stop()
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).Find(kubeconfig)
	farAddress := delayed(string(address), 40*time.Millisecond)
	must(os.WriteFile(b.far, bytes.ReplaceAll(kubeconfig, address, []byte(farAddress)), 0o600))

	fmt.Printf("%d cores\n\n", runtime.NumCPU())
	fmt.Print("| Work | ssa-preflight | Compared with | Ratio | Target | Met |\n|---|---|---|---|---|---|\n")
	for _, part := range []struct {
		name string
		run  func()
	}{
		{"changed", b.changed},
		{"fleet", b.fleets},
		{"crds", b.definitions},
		{"files", b.files},
		{"flux", b.flux},
		{"audit", b.audits},
		{"limits", b.limits},
	} {
		if *only == "" || *only == part.name {
			part.run()
		}
	}
}

func (b *bench) fleets() {
	small := b.deploy(1_000)
	next := filepath.Join(small.dir, "next")
	kubectlNear := b.kubectl(next, b.near, small)
	liveNear := b.check(next, small.conflicts(), "k8s", "--kubeconfig", b.near)
	liveFar := b.check(next, small.conflicts(), "k8s", "--kubeconfig", b.far)
	mirrorFar := b.check(next, small.conflicts(), "k8s", "--kubeconfig", b.far, "--cluster", "mirror")
	faster("`live`, 1,000 objects, loopback", liveNear, kubectlNear, 2)
	for _, pair := range []struct {
		work, kubeconfig, mode string
		one                    measurement
	}{
		{"`live`, loopback", b.near, "live", liveNear},
		{"`live`, 40 ms", b.far, "live", liveFar},
		{"`mirror`, 40 ms", b.far, "mirror", mirrorFar},
	} {
		flags := []string{"--config", "targets.yaml", "--kubeconfig", pair.kubeconfig, "--cluster", pair.mode}
		split := b.check(next, small.conflicts(), flags...)
		longer(pair.work+", the same objects in 50 targets", split, "one target", pair.one, 1.5)
	}
	longer("the shop example on `embedded`", shopExample(), "kubectl on loopback", kubectlNear, 0.6)
	if !*large {
		return
	}

	big := b.deploy(10_000)
	few := filepath.Join(big.dir, "few")
	flags := []string{"k8s", "--kubeconfig", b.near, "--changed-only", "--base", "../deployed"}
	changedOnly := b.check(few, changedApps/scaledEvery, flags...)
	faster("`--changed-only`, 10 of 10,000", changedOnly, b.kubectl(few, b.near, big), 10)
}

func shopExample() measurement {
	return measure(".", expect(2),
		*binary, "check", "examples/shop/manifests", "--state", "examples/shop/state.yaml", "--format", "json")
}

// startSandbox returns once the server has written its kubeconfig to the path.
func startSandbox(path string, flags ...string) (kubeconfig []byte, stop func()) {
	sandbox := exec.Command(*binary, append([]string{"sandbox", "--kubeconfig", path}, flags...)...)
	must(sandbox.Start())
	stop = func() { _, _ = sandbox.Process.Signal(os.Interrupt), sandbox.Wait() }
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
		kubeconfig, _ = os.ReadFile(path)
		if kubeconfig != nil {
			return kubeconfig, stop
		}
	}
	stop()
	panic("the sandbox did not start")
}

func run(input string, command ...string) {
	process := exec.Command(command[0], command[1:]...)
	process.Stdin = strings.NewReader(input)
	if output, err := process.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%s: %v: %.500s", command, err, output))
	}
}

func (b *bench) deploy(objects int) fleet {
	if workload, isDeployed := b.deployed[objects]; isDeployed {
		return workload
	}
	workload := fleet{filepath.Join(b.dir, fmt.Sprint(objects)), objects / objectsPerApp}
	namespaces, scaled := workload.write()
	apply := []string{
		"kubectl", "--kubeconfig", b.near, "--cache-dir", b.dir,
		"apply", "--server-side", "--force-conflicts",
	}
	run(namespaces, append(apply, "--field-manager", manager, "-f", "-")...)
	run("", append(apply, "--field-manager", manager, "-f", filepath.Join(workload.dir, "deployed", "k8s"))...)
	run(scaled, append(apply, "--field-manager", "autoscaler", "-f", "-")...)
	b.deployed[objects] = workload
	return workload
}

// measure counts a run only if its output is right.
func measure(dir string, verify func(stdout []byte) error, command ...string) measurement {
	var times []float64
	var peak int64
	for len(times) < *runs && (len(times) == 0 || times[0] < 20) {
		var stdout, stderr bytes.Buffer
		process := exec.Command(command[0], command[1:]...)
		process.Dir, process.Stdout, process.Stderr = dir, &stdout, &stderr
		start := time.Now()
		err := process.Run() // conflicts are expected, so the exit code says nothing
		times = append(times, time.Since(start).Seconds())
		if wrong := verify(stdout.Bytes()); wrong != nil {
			panic(fmt.Sprintf("%s: %v: %.500s", command, errors.Join(wrong, err), stderr.Bytes()))
		}
		peak = max(peak, process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	if runtime.GOOS == "darwin" { // which counts bytes, where Linux counts kilobytes
		peak >>= 10
	}
	slices.Sort(times)
	return measurement{times[len(times)/2], peak >> 10}
}

func expect(conflicts int) func(stdout []byte) error {
	return func(stdout []byte) error {
		var result api.Result
		if err := json.Unmarshal(stdout, &result); err != nil {
			return err
		}
		counts := report.Count(&result)
		if counts.Blocks != conflicts || counts.Unchecked+counts.Rejected+counts.Inexact > 0 {
			return fmt.Errorf("got %+v, want only %d conflicts", counts, conflicts)
		}
		return nil
	}
}

func (b *bench) check(dir string, conflicts int, flags ...string) measurement {
	command := []string{*binary, "check", "--field-manager", manager, "--format", "json"}
	return measure(dir, expect(conflicts), append(command, flags...)...)
}

func (b *bench) kubectl(dir, kubeconfig string, workload fleet) measurement {
	verify := func(stdout []byte) error {
		passed := bytes.Count(stdout, []byte("\n"))
		want := workload.objects() - workload.conflicts()
		if passed != want {
			return fmt.Errorf("%d objects passed, want %d", passed, want)
		}
		return nil
	}
	return measure(dir, verify, "kubectl", "--kubeconfig", kubeconfig, "--cache-dir", b.dir,
		"apply", "--server-side", "--dry-run=server", "--field-manager", manager, "-f", "k8s")
}

func faster(work string, ours, kubectl measurement, target float64) {
	ratio := kubectl.seconds / ours.seconds
	compared := fmt.Sprintf("kubectl %.2f s", kubectl.seconds)
	goal := fmt.Sprintf("at least %g", target)
	row(work, ours, compared, fmt.Sprintf("%.1f times faster", ratio), goal, ratio >= target)
}

func longer(work string, ours measurement, name string, other measurement, target float64) {
	ratio := ours.seconds / other.seconds
	compared := fmt.Sprintf("%s %.2f s", name, other.seconds)
	goal := fmt.Sprintf("at most %g", target)
	row(work, ours, compared, fmt.Sprintf("%.2f times as long", ratio), goal, ratio <= target)
}

// scales compares 10,000 objects with 1,000.
func scales(work string, small, big measurement, megabytes int64) {
	ratio := big.seconds / small.seconds
	compared := fmt.Sprintf("1,000 objects %.2f s", small.seconds)
	goal := fmt.Sprintf("at most 11, under %d MB", megabytes)
	met := ratio <= 11 && big.megabytes < megabytes
	row(work+", 10,000 objects", big, compared, fmt.Sprintf("%.1f times as long", ratio), goal, met)
}

func row(work string, ours measurement, other, ratio, target string, met bool) {
	cost := fmt.Sprintf("%.2f s, %d MB", ours.seconds, ours.megabytes)
	fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", work, cost, other, ratio, target, yesOrNo(met))
}

func yesOrNo(met bool) string {
	if met {
		return "yes"
	}
	return "no"
}
