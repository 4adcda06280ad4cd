package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	definitionCount = 300
	// A CRD comes to 400 kB, as a large operator's does.
	sections, fieldsPerSection = 40, 25
)

// definitions times a change that brings many large CRDs, and then one that updates them all.
func (b *bench) definitions() {
	dir, kubeconfig := filepath.Join(b.dir, "definitions"), filepath.Join(b.dir, "definitions-kubeconfig")
	_, stop := startSandbox(kubeconfig)
	defer stop()
	measureAs := func(work string) {
		taken := b.check(dir, 0, ".", "--kubeconfig", kubeconfig, "--cluster", "mirror")
		title := fmt.Sprintf("`mirror`, a change that %s %d large CRDs", work, definitionCount)
		row(title, taken, "", "", "under 1.5 GB", taken.megabytes < 1500)
	}
	writeDefinitions(dir, "first")
	measureAs("brings")
	run("", "kubectl", "--kubeconfig", kubeconfig, "--cache-dir", b.dir,
		"apply", "--server-side", "--validate=false", "--field-manager", manager, "-f", dir)
	writeDefinitions(dir, "second")
	measureAs("updates")
}

// writeDefinitions gives no two fields the same description, so the schemas have no part to share.
func writeDefinitions(dir, release string) {
	must(os.MkdirAll(dir, 0o755))
	for index := range definitionCount {
		var text strings.Builder
		fmt.Fprintf(&text, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: part%[1]ds.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Part%[1]d, plural: part%[1]ds}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: The %[2]s release.
        type: object
        properties:
`, index, release)
		for section := range sections {
			fmt.Fprintf(&text, "          section%d:\n            type: object\n            properties:\n", section)
			for field := range fieldsPerSection {
				sentence := fmt.Sprintf("Field %d of section %d of part %d. ", field, section, index)
				fmt.Fprintf(&text, "              field%d:\n", field)
				text.WriteString("                type: string\n")
				fmt.Fprintf(&text, "                description: %s\n", strings.Repeat(sentence, 9))
			}
		}
		must(os.WriteFile(filepath.Join(dir, fmt.Sprintf("part%d.yaml", index)), []byte(text.String()), 0o644))
	}
}
