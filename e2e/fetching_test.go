package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"
)

func testRemoteResource(w *world) {
	h := w.newHost()
	h.put("/v1/a.yaml", []byte(configMap("file", "")))
	h.put("/v2/a.yaml", []byte(configMap("file", "'not a key': a")))
	w.write("../served/lib.git/base/kustomization.yaml", "resources: [../common]")
	w.write("../served/lib.git/common/kustomization.yaml", "resources: [a.yaml]")
	w.write("../served/lib.git/common/a.yaml", configMap("folder", ""))
	w.git("../served/lib.git", "init -qb main", "add .", "commit -qm one", "tag v1")
	served := w.serveGit(filepath.Join(w.dir, "../served"))
	const allowed = "--allow-host=127.0.0.1"
	use := func(version string) {
		w.write("web/kustomization.yaml", fmt.Sprintf("resources: ['%s/%s/a.yaml', '%s/lib.git//base?ref=v1']", h.URL, version, served.URL))
	}
	w.write("clusters/prod/apps.yaml", app("web", ""))
	use("v1")
	w.check().exits(2).says("--allow-host")
	equal(w.T, "the requests to a host that is not allowed", h.asked(), "")
	w.check(allowed).exits(0).deploys("web", "ConfigMap file created", "ConfigMap folder created")
	w.check(allowed, "--offline").exits(0).deploys("web", "ConfigMap file created", "ConfigMap folder created")

	base := w.commit()
	use("v2")
	w.check(base, allowed, "--offline").exits(2).says("not in the cache")
	w.check(base, allowed).exits(1).changed("ConfigMap file rejected invalid", "ConfigMap folder created")
}

func testSubmodule(w *world) {
	served := w.serveGit(filepath.Join(w.dir, "../served"))
	w.write("../served/lib/a.yaml", configMap("a", ""))
	w.git("../served/lib", "init -qb main", "config uploadpack.allowAnySHA1InWant true", "add .", "commit -qm one")
	w.write("apps/web.yaml", application("web", from("web", "directory: {recurse: true}")))
	w.write("web/own.yaml", configMap("own", ""))
	w.git(".", "submodule -q add "+served.URL+"/lib web/lib", "add .", "commit -qm one")
	w.write("../served/lib/a.yaml", configMap("a", "'not a key': a"))
	w.git("../served/lib", "commit -qam two")
	w.git(".", "submodule -q update --remote", "commit -qam bump", "worktree add -q --detach ../main HEAD~", "submodule -q deinit --all")

	w.check("--base=../main", "--allow-host=127.0.0.1", "--offline").exits(2).says("web/lib")
	w.check("--base=../main", "--allow-host=127.0.0.1").exits(1).changed("ConfigMap a rejected invalid", "ConfigMap own created")
}

// A runner's checkout has one commit and no tags, so a tag of a private repository takes the job's token.
func testJobsToken(w *world) {
	w.write("../served/acme/shop.git/web/a.yaml", configMap("a", "'not a key': a"))
	w.git("../served/acme/shop.git", "init -qb main", "add .", "commit -qm one", "tag v2")
	public := w.serveGit(filepath.Join(w.dir, "../served"))
	private := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != hubToken {
			http.Error(response, "sign in", http.StatusUnauthorized)
			return
		}
		public.Config.Handler.ServeHTTP(response, request)
	}))
	w.Cleanup(private.Close)
	w.write("web/a.yaml", configMap("a", ""))
	w.write("apps/web.yaml", application("web", "source: {repoURL: 'git@127.0.0.1:acme/shop.git', path: web, targetRevision: v2}"))
	h := w.newHub()
	settings := []string{"paths=", "field-manager=", "allow-host=127.0.0.1", "GITHUB_SERVER_URL=" + private.URL}
	w.action(h, "push", append(settings, "github-token=")...).exits(2)
	ran := w.action(h, "push", settings...)
	ran.exits(1)
	contains(w.T, ran.summary, "not a key")
}

func testIndexNamesRegistry(w *world) {
	h := w.newHost()
	w.pushWeb(h, "1.0.0")
	h.put("/index.yaml", []byte("apiVersion: v1\nentries:\n  web:\n  - name: web\n    version: 1.0.0\n    urls:\n    - oci://"+h.address()+"/charts/web:1.0.0\n"))
	w.write("apps/web.yaml", application("web", "source: {repoURL: '"+h.URL+"', chart: web, targetRevision: 1.x}"))
	w.check("apps", "--follow", h.allowed()).exits(0).syncs("web", "ConfigMap about created", "Deployment web created")

	w.write("clusters/prod/web.yaml", fluxSource("HelmRepository", "charts", "url: "+h.URL), helmRelease("web", fromIndex("1.x")))
	w.run("check", "clusters/prod", h.allowed()).exits(1).says("type: oci")
}

func testRepositoryType(w *world) {
	h := w.newHost()
	w.pushWeb(h, "1.0.0")
	registry := "insecure: true, url: oci://" + h.address() + "/charts"
	for spec, code := range map[string]int{"type: oci, " + registry: 0, registry: 1, "type: oci, url: " + h.URL: 1, "url: " + h.URL: 0} {
		w.write("clusters/prod/web.yaml", fluxSource("HelmRepository", "charts", spec), helmRelease("web", fromIndex("1.x")))
		w.check(h.allowed()).exits(code)
	}
}

func testLayers(w *world) {
	h := w.newHost()
	w.pushWeb(h, "1.0.0")
	const path, signature = "/v2/charts/web/manifests/1.0.0", "signed"
	h.put("/v2/charts/web/blobs/"+digestOf([]byte(signature)), []byte(signature))
	layer := fmt.Sprintf(`"layers": [{"mediaType": "application/vnd.cncf.helm.chart.provenance.v1.prov", "digest": %q, "size": 6}, `, digestOf([]byte(signature)))
	manifest := []byte(strings.Replace(string(h.files[path]), `"layers": [`, layer, 1))
	h.put(path, manifest)
	h.put("/v2/charts/web/manifests/"+digestOf(manifest), manifest)
	w.write("apps/web.yaml", application("web", "source: {repoURL: 'oci://"+h.address()+"/charts/web', chart: ignored, path: ., targetRevision: 1.0.0}"))
	w.check(h.allowed()).exits(0).syncs("web", "ConfigMap about created", "Deployment web created")
}

// The repository has its own CA, wants a client's certificate, and labels its packages as compressed.
func TestWhatHelmRepoAddSaves(t *testing.T) {
	needHelm(t)
	w := newWorld(t)
	h := w.newHost()
	w.dir = filepath.Join(w.dir, "checkout")
	w.pushWeb(h, "1.0.0")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, ".tgz") {
			response.Header().Set("Content-Encoding", "gzip")
		}
		h.Config.Handler.ServeHTTP(response, request)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	t.Cleanup(server.Close)
	certificate, key, err := cert.GenerateSelfSignedCertKey("ci", nil, nil)
	w.ok(err)
	inFile := func(name string, content []byte) string { return filepath.Join(w.dir, w.write(name, string(content))) }
	authority := inFile("ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	w.check("web", "--repo="+server.URL, "--allow-host=127.0.0.1").exits(2).says("certificate")

	ownCertificate, ownKey := inFile("../ci.crt", certificate), inFile("../ci.key", key)
	w.write("state.yaml", "#  Source: helmfile.yaml\n"+"{filepath: helmfile.yaml, releases: [{name: web, chart: own/web}], "+
		"repositories: [{name: own, url: '"+server.URL+"', caFile: ca.crt, certFile: '"+ownCertificate+"', keyFile: ../ci.key}]}")
	w.check("--helmfile-output=state.yaml", "--allow-host=127.0.0.1", "--cache-dir="+t.TempDir()).exits(0).finds("ConfigMap about created", "Deployment web created")

	w.exec("", "helm", "repo", "add", "own", server.URL, "--ca-file", authority, "--cert-file", ownCertificate, "--key-file", ownKey).exits(0)
	w.exec("", "helm", "template", "own/web").exits(0)
	w.check("own/web", "--deployer=helm", "--allow-host=127.0.0.1").exits(0).finds("ConfigMap about created", "Deployment web created")
}

func TestAHelmfileSignsInToItsRepository(t *testing.T) {
	needHelm(t)
	need(t, "helmfile", "v1.", "--version")
	w := checkoutOn(t, live)
	h := w.newHost()
	h.password = canary
	w.pushWeb(h, "1.0.0")
	w.env = append(w.env, "PASSWORD="+canary)
	w.write("apps.yaml.gotmpl", "repositories: [{name: own, url: '"+h.URL+"', username: ci, password: {{ requiredEnv \"PASSWORD\" }} }]\nreleases:\n  - name: web\n    chart: own/web\n")
	w.run("init").exits(0).says("--helmfile apps.yaml.gotmpl")
	ran := w.check("--helmfile=apps.yaml.gotmpl", h.allowed()).exits(0).finds("ConfigMap about created", "Deployment web created")
	lacks(t, ran.stdout+ran.stderr, canary)

	w.env = append(w.env, "OWN_CHARTS_USERNAME=ci", "OWN_CHARTS_PASSWORD="+canary)
	w.write("bare.yaml", "repositories: [{name: own-charts, url: '"+h.URL+"'}]\nreleases:\n  - name: web\n    chart: own-charts/web\n")
	ran = w.check("--helmfile=bare.yaml", h.allowed(), "--cache-dir="+t.TempDir()).exits(0).finds("ConfigMap about created", "Deployment web created")
	lacks(t, ran.stdout+ran.stderr, canary)

	w.write("apps.yaml.gotmpl", w.read("apps.yaml.gotmpl")+"    secrets: [private/web.yaml]\n")
	w.check("--helmfile=apps.yaml.gotmpl").exits(2).says(`needs the file "private/web.yaml"`)
}

func testSubmoduleOfPaths(w *world) {
	served := w.serveGit(filepath.Join(w.dir, "../served"))
	w.write("../served/lib/web.yaml", deployment("web", "web:1", 1))
	w.write("../served/lib/kustomization.yaml", "resources: [web.yaml]")
	w.git("../served/lib", "init -qb main", "config uploadpack.allowAnySHA1InWant true", "add .", "commit -qm one")
	w.write("k8s/kustomization.yaml", "resources: [../vendor/lib]")
	w.git(".", "submodule -q add "+served.URL+"/lib vendor/lib", "add .", "commit -qm one")
	h := w.newHub()
	h.base = map[string]string{".gitmodules": w.read(".gitmodules"), "k8s/kustomization.yaml": w.read("k8s/kustomization.yaml")}
	h.submodules = map[string]string{"vendor/lib": strings.TrimSpace(w.exec("", "git", "-C", "vendor/lib", "rev-parse", "HEAD").stdout)}
	w.write("../served/lib/web.yaml", strings.ReplaceAll(deployment("web", "web:1", 1), "app: web", "app: other"))
	w.git("../served/lib", "commit -qam two")
	w.git(".", "submodule -q update --remote", "commit -qam bump", "worktree add -q --detach ../main HEAD~")

	w.run("check", "k8s", "--base=../main", "--cluster=embedded").exits(2).says("The base lacks this submodule")
	ran := w.action(h, "pull_request", "cluster=embedded", "allow-host=127.0.0.1", "GITHUB_SHA="+mergeSHA)
	ran.exits(1)
	contains(w.T, ran.summary, "selector")
	w.run("init").exits(0).says("submodule update")
	contains(w.T, w.read(workflowPath), "submodules: recursive")
}

func TestSeveralHelmfilesInOneRun(t *testing.T) {
	needHelm(t)
	need(t, "helmfile", "v1.", "--version")
	w := checkoutOn(t, live)
	files := map[string]string{
		"chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", "chart/templates/a.yaml": configMap("a", " {{ .Values.key }}: a"),
		"values/staging.yaml": "key: a", "values/prod.yaml": "key: a",
		"helmfile.yaml.gotmpl": "environments:\n  staging:\n  prod:\n---\nreleases:\n  - name: web\n    namespace: shop\n    chart: ./chart\n    values: [values/{{ .Environment.Name }}.yaml]\n",
	}
	for name, text := range files {
		w.write(name, text)
	}
	const flags = "--helmfile helmfile.yaml.gotmpl --helmfile-environment staging --other-helmfile helmfile.yaml.gotmpl:prod"
	w.run("init").exits(0).says(flags)
	h := w.newHub()
	h.base = files
	files[".ssa-preflight.yaml"] = w.read(".ssa-preflight.yaml")
	for key, code := range map[string]int{"b": 0, "not a key": 1} {
		w.write("values/prod.yaml", "key: "+key)
		ran := w.inWorkflow(h, "pull_request", []string{"GITHUB_TOKEN=" + hubToken}, strings.Fields("check --github --cluster embedded "+flags)...)
		ran.exits(code).says("helmfile.yaml.gotmpl:prod")
	}
}
