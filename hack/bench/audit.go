package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const appsPerRelease = 5

var auditModes = []string{"live", "mirror"}

func (b *bench) audits() {
	small := b.audit(1_000)
	if !*large {
		for _, mode := range auditModes {
			taken := small[mode]
			row("`audit -A`, `"+mode+"`, 1,000 objects", taken, "", "", "under 1 GB", taken.megabytes < 1000)
		}
		return
	}
	big := b.audit(10_000)
	for _, mode := range auditModes {
		scales("`audit -A`, `"+mode+"`", small[mode], big[mode], 1000)
	}
}

// audit measures each mode on a cluster of its own, which has nothing but the objects.
// The server's log must show no write.
func (b *bench) audit(objects int) map[string]measurement {
	workload := fleet{filepath.Join(b.dir, fmt.Sprint("audit-", objects)), objects / objectsPerApp}
	must(os.MkdirAll(workload.dir, 0o755))
	kubeconfig, log := filepath.Join(workload.dir, "kubeconfig"), filepath.Join(workload.dir, "audit.log")
	_, stop := startSandbox(kubeconfig, "--audit-log", log)
	defer stop()
	workload.deployClientSide(kubeconfig)

	measured := map[string]measurement{}
	for _, mode := range auditModes {
		measured[mode] = measure(workload.dir, expect(2*workload.conflicts()),
			*binary, "audit", "-A", "--cluster", mode, "--kubeconfig", kubeconfig, "--format", "json", "--timeout", "0")
	}
	must(onlyReads(log))
	return measured
}

// deployClientSide leaves half the namespaces to kubectl and half to Helm.
// Then it scales every tenth Deployment, and hot-fixes another.
func (f fleet) deployClientSide(kubeconfig string) {
	kubectl := func(input string, arguments ...string) {
		apply := []string{"kubectl", "--kubeconfig", kubeconfig, "--cache-dir", f.dir, "apply", "-f", "-"}
		run(input, append(apply, arguments...)...)
	}
	chart := filepath.Join(f.dir, "chart")
	must(os.MkdirAll(filepath.Join(chart, "templates"), 0o755))
	const chartFile = "{apiVersion: v2, name: apps, version: 1.0.0}"
	must(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte(chartFile), 0o644))
	var manifests, scaled, hotFixed strings.Builder
	for app := range f.apps {
		name, namespace := fmt.Sprintf("svc-%d", app), fmt.Sprintf("team-%d", app/appsPerNamespace)
		if app%appsPerNamespace == 0 {
			kubectl("apiVersion: v1\nkind: Namespace\nmetadata: {name: "+namespace+"}", "--server-side")
		}
		head := "---\napiVersion: apps/v1\nkind: Deployment\n" +
			fmt.Sprintf("metadata: {name: %s, namespace: %s}\n", name, namespace)
		switch app % scaledEvery {
		case 0:
			scaled.WriteString(head + "spec: {replicas: 7}\n")
		case 1:
			const hotFix = "spec: {template: {spec: {containers: [{name: server, image: 'example.com/hotfix:1'}]}}}\n"
			hotFixed.WriteString(head + hotFix)
		}
		manifests.WriteString("---\n" + manifest(name, namespace, "1"))
		switch byHelm := app/appsPerNamespace%2 == 1; {
		case byHelm && (app+1)%appsPerRelease == 0:
			must(os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(manifests.String()), 0o644))
			run("", "helm", "install", name, chart, "--kubeconfig", kubeconfig, "--namespace", namespace,
				"--server-side=false", "--disable-openapi-validation")
			manifests.Reset()
		case !byHelm && (app+1)%appsPerNamespace == 0:
			kubectl(manifests.String())
			manifests.Reset()
		}
	}
	kubectl(scaled.String(), "--server-side", "--force-conflicts", "--field-manager", "autoscaler")
	kubectl(hotFixed.String(), "--server-side", "--force-conflicts", "--field-manager", "kubectl-edit")
}

func onlyReads(log string) error {
	content, err := os.ReadFile(log)
	requests := 0
	for line := range strings.Lines(string(content)) {
		var event struct{ Verb, RequestURI, UserAgent string }
		if json.Unmarshal([]byte(line), &event) != nil || event.UserAgent != "ssa-preflight" {
			continue
		}
		requests++
		if event.Verb != "get" && event.Verb != "list" && !strings.Contains(event.RequestURI, "dryRun=All") {
			return fmt.Errorf("the audit wrote: %s %s", event.Verb, event.RequestURI)
		}
	}
	if err == nil && requests == 0 {
		return fmt.Errorf("%s has none of the audit's requests", log)
	}
	return err
}
