package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

// Each shape of file is timed at this size, and at ten times that.
const smallFile = 500

const cedeRules = `version: 1
rules:
  - {action: cede, field: .spec.replicas, reason: It is scaled}
  - {action: cede, field: .data.option-*, reason: They are tuned}
`

func numbered(count int, separator string, item func(index int) string) string {
	items := make([]string, count)
	for index := range items {
		items[index] = item(index)
	}
	return strings.Join(items, separator)
}

func deployment(index, replicas int) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-%d
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: example.com/web:1}]}
`, index, replicas)
}

func documents(count, replicas int) string {
	return numbered(count, "---\n", func(index int) string { return deployment(index, replicas) })
}

func list(count, replicas int) string {
	return "apiVersion: v1\nkind: List\nitems:\n" + numbered(count, "", func(index int) string {
		return "- " + strings.ReplaceAll(strings.TrimSpace(deployment(index, replicas)), "\n", "\n  ") + "\n"
	})
}

func listOnOneLine(count, replicas int) string {
	const item = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web-%d"},` +
		`"spec":{"replicas":%d,"selector":{"matchLabels":{"app":"web"}},` +
		`"template":{"metadata":{"labels":{"app":"web"}},` +
		`"spec":{"containers":[{"name":"web","image":"example.com/web:1"}]}}}}`
	return `{"apiVersion":"v1","kind":"List","items":[` + numbered(count, ",", func(index int) string {
		return fmt.Sprintf(item, index, replicas)
	}) + "]}"
}

func options(count, value int) string {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: options-%d\ndata:\n  kept: always\n"
	return fmt.Sprintf(head, count) +
		numbered(count, "", func(index int) string { return fmt.Sprintf("  option-%d: choice-%d\n", index, value) })
}

// files shows that the cost of one file grows in step with what it holds.
func (b *bench) files() {
	const theirs, ours, namespace = 7, 2, "files"
	apply := []string{
		"kubectl", "--kubeconfig", b.near, "--cache-dir", b.dir,
		"apply", "--server-side", "--field-manager", "tuner", "-n", namespace, "-f", "-",
	}
	tuned := []string{
		"{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}\n",
		documents(10*smallFile, theirs),
		options(smallFile, theirs),
		options(10*smallFile, theirs),
	}
	run(strings.Join(tuned, "---\n"), apply...)
	dir := filepath.Join(b.dir, namespace)
	must(os.Mkdir(dir, 0o755))
	must(os.WriteFile(filepath.Join(dir, "agreed.yaml"), []byte("version: 1\n"), 0o644))
	must(os.WriteFile(filepath.Join(dir, "ceded.yaml"), []byte(cedeRules), 0o644))
	for _, shape := range []struct {
		work  string
		text  func(count, value int) string
		cedes bool
	}{
		{"documents in a file", documents, false},
		{"items in a List", list, false},
		{"cedes in a file of documents", documents, true},
		{"cedes in a List", list, true},
		{"cedes in a List on one line of JSON", listOnOneLine, true},
		{"cedes in one object", options, true},
	} {
		timed := func(count int) measurement {
			value, config, verify := theirs, "agreed.yaml", expect(0)
			if shape.cedes {
				value, config, verify = ours, "ceded.yaml", expectEdits(count)
			}
			must(os.WriteFile(filepath.Join(dir, "manifests.yaml"), []byte(shape.text(count, value)), 0o644))
			return measure(dir, verify, *binary, "check", "manifests.yaml", "--config", config, "-n", namespace,
				"--kubeconfig", b.near, "--field-manager", manager, "--format", "json")
		}
		small := timed(smallFile)
		longer("5,000 "+shape.work, timed(10*smallFile), "500 of them", small, 12)
	}
}

// expectEdits wants every conflict to be a cede that `fix` would make.
func expectEdits(cedes int) func(stdout []byte) error {
	return func(stdout []byte) error {
		var result api.Result
		if err := json.Unmarshal(stdout, &result); err != nil {
			return err
		}
		edited := 0
		for _, object := range result.AgreedEdits() {
			edited += len(object.Cedes())
		}
		if edited != cedes {
			return fmt.Errorf("got %+v and edits for %d cedes, want %d", report.Count(&result), edited, cedes)
		}
		return nil
	}
}
