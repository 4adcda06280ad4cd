package e2e

import "testing"

// Kix cannot be run here, so its writes are made under its names.
func TestKix(t *testing.T) {
	w := newWorld(t)
	w.write(".ssa-preflight.yaml", "version: 1\nnamespace: $NS")
	w.apply("kix/staging", deployment("web", "web:1", 2))
	w.apply("kix", configMap("older", "a: one"))
	file := w.write("k8s/all.yaml", deployment("web", "web:2", 2), configMap("older", "a: two"))
	for _, flags := range [][]string{{file}, {file, "--deployer=kix"}} {
		result := w.check(flags...).exits(0).finds("Deployment web configured", "ConfigMap older configured").result()
		equal(t, "the deploy", result.Targets[0].Deployer+" "+result.Targets[0].FieldManager, "kix kix/staging")
	}
	w.check(file, "--deployer=kix", "--field-manager=kix/production").exits(1).says(`"manager": "kix/staging"`, "another Kix cluster")
	w.check(file, "--deployer=kix", "--config", w.write("empty.yaml")).exits(1).says("Kix has no default")

	// It forces back drift on an object that the build leaves alone, and fails on the same drift if the build changes the object.
	w.setImage("kubectl-edit", "web", "web:hotfix")
	w.write("main/k8s/all.yaml", deployment("web", "web:2", 2))
	w.write("main/.ssa-preflight.yaml", w.read(".ssa-preflight.yaml"))
	w.check(file, "--base=main").exits(0).says(`"effect": "overwrites"`)
	w.drift(file).exits(1).says(`"nextDeploy": "reverts"`)
	w.check(w.write(file, deployment("web", "web:2", 3)), "--base=main").exits(1).says(`"effect": "blocks"`)

	w.force("kix/other", deployment("web", "web:other", 2))
	w.write(file, deployment("web", "web:2", 2), configMap("new", ""))
	w.check(file, "--deployer=kix").exits(2).says("kix/other, kix/staging", "--field-manager")
	w.check(file, "--base=main", "--deployer=kix", "--field-manager=kix/staging").says(`"effect": "blocks"`)
}

func TestKixSendsStringDataAsData(t *testing.T) {
	w := newWorld(t)
	w.apply("kix", secret("login", "data: {a: b25l}"))
	w.check(w.write("login.yaml", secret("login", "stringData:\n  a: one")), "--deployer=kix").exits(0).finds("Secret login unchanged")
	w.patch("kubectl-edit", secret("login", "data: {a: dHdv}"))
	result := w.check("login.yaml", "--deployer=kix").exits(1).finds("Secret login conflict", "- .data.a kubectl-edit blocks force proven").result()
	equal(t, "the line", result.Objects[0].Conflicts[0].Line, 6)
}

func TestKixCedesAnItemWithTwoKeys(t *testing.T) {
	w := newWorld(t)
	service := func(metadata, port string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: web" + metadata + "}, spec: {ports: [{port: 80, " + port + "}]}}"
	}
	const field = `.spec.ports[port=80,protocol="TCP"].targetPort`
	w.apply("kix", service("", "targetPort: 1"))
	w.patch("router", service("", "targetPort: 2"))
	ceded := ", annotations: {kix.run/cede-fields: 'spec.type," + field + "'}"
	w.check(w.write("web.yaml", service(ceded, "targetPort: 1, protocol: TCP")), "--deployer=kix").exits(0).finds("Service web configured", "- "+field+" router handled cede proven")
	w.check(w.write("web.yaml", service(ceded, "targetPort: 1")), "--deployer=kix").exits(1).says("states all its keys")
}
