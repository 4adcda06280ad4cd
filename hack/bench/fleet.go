package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	objectsPerApp    = 4
	appsPerNamespace = 25
	// Every tenth Deployment has been scaled by another manager.
	scaledEvery = 10
	changedApps = 10
	targets     = 50
	// releaseLabel is new on every object of the next checkout.
	releaseLabel = "example.com/release"
)

// fleet is a workload of small apps: a Deployment, a Service, a ConfigMap and a ServiceAccount each.
type fleet struct {
	dir  string
	apps int
}

func (f fleet) objects() int { return f.apps * objectsPerApp }

func (f fleet) conflicts() int { return (f.apps + scaledEvery - 1) / scaledEvery }

const appTemplate = `apiVersion: v1
kind: ServiceAccount
META---
apiVersion: v1
kind: ConfigMap
METAdata:
OPTIONS---
apiVersion: v1
kind: Service
METAspec:
  selector: {app: NAME}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
METAspec:
  replicas: 2
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      serviceAccountName: NAME
      containers:
        - name: server
          image: example.com/NAME:TAG
          ports: [{name: http, containerPort: 8080}]
          envFrom: [{configMapRef: {name: NAME}}]
          env: [{name: REGION, value: north}, {name: VERBOSITY, value: low}]
          readinessProbe: {httpGet: {path: /healthz, port: http}}
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
`

func manifest(name, namespace, tag string) string {
	options := ""
	for option := range 10 {
		options += fmt.Sprintf("  option-%d: choice-%d\n", option, option)
	}
	const metadata = "metadata:\n  name: %s\n  namespace: %s\n  labels:\n    app.kubernetes.io/name: %s\n"
	meta := fmt.Sprintf(metadata, name, namespace, name)
	return strings.NewReplacer("META", meta, "OPTIONS", options, "NAME", name, "TAG", tag).Replace(appTemplate)
}

// write makes three checkouts, each with a k8s folder: deployed, next (every object changes) and few (ten do).
// next also has targets.yaml, which splits it into targets.
// write returns the manifests that set the cluster up, and those of the manager that scales.
func (f fleet) write() (namespaces, scaled string) {
	config := "version: 1\ntargets:"
	for app := range f.apps {
		name, namespace := fmt.Sprintf("svc-%d", app), fmt.Sprintf("bench-%d-%d", f.apps, app/appsPerNamespace)
		if app%(f.apps/targets) == 0 {
			config += "\n- name: from-" + name + "\n  paths:"
		}
		config += "\n  - k8s/" + name + ".yaml"
		if app%appsPerNamespace == 0 {
			namespaces += "---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: " + namespace + "\n"
		}
		if app%scaledEvery == 0 {
			scaled += "---\napiVersion: apps/v1\nkind: Deployment\n" +
				fmt.Sprintf("metadata:\n  name: %s\n  namespace: %s\nspec:\n  replicas: 7\n", name, namespace)
		}
		tags := map[string]string{"deployed": "1", "next": "2", "few": "1"}
		if app < changedApps {
			tags["few"] = "2"
		}
		for checkout, tag := range tags {
			folder := filepath.Join(f.dir, checkout, "k8s")
			must(os.MkdirAll(folder, 0o755))
			text := manifest(name, namespace, tag)
			if checkout == "next" {
				text = strings.ReplaceAll(text, "\n  labels:\n", "\n  labels:\n    "+releaseLabel+": next\n")
			}
			must(os.WriteFile(filepath.Join(folder, name+".yaml"), []byte(text), 0o644))
		}
	}
	must(os.WriteFile(filepath.Join(f.dir, "next", "targets.yaml"), []byte(config), 0o644))
	return namespaces, scaled
}
