package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// host is a Helm repository and an OCI registry in one, on loopback.
type host struct {
	*httptest.Server
	lock  sync.Mutex
	files map[string][]byte
	// password, if set, is demanded of the user ci. requests has each path with its Authorization.
	password string
	requests []string
	versions []string
}

func (w *world) newHost() *host {
	h := &host{files: map[string][]byte{}}
	h.Server = httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		h.lock.Lock()
		defer h.lock.Unlock()
		h.requests = append(h.requests, request.URL.Path+" "+request.Header.Get("Authorization"))
		content, exists := h.files[request.URL.Path]
		switch _, password, _ := request.BasicAuth(); {
		case password != h.password && h.password != "":
			response.Header().Set("Www-Authenticate", `Basic realm="charts"`)
			response.WriteHeader(http.StatusUnauthorized)
		case !exists:
			http.NotFound(response, request)
		case bytes.HasPrefix(content, []byte("http://")):
			http.Redirect(response, request, string(content), http.StatusFound)
		default:
			response.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			response.Header().Set("Content-Length", strconv.Itoa(len(content)))
			_, _ = response.Write(content)
		}
	}))
	w.Cleanup(h.Close)
	return h
}

func (h *host) address() string { return strings.TrimPrefix(h.URL, "http://") }
func (h *host) allowed() string { return "--allow-host=" + h.address() }

func (h *host) put(path string, content []byte) {
	h.lock.Lock()
	defer h.lock.Unlock()
	h.files[path] = content
}

func (h *host) asked() string {
	h.lock.Lock()
	defer h.lock.Unlock()
	defer func() { h.requests = nil }()
	return strings.Join(h.requests, "\n")
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// push offers an archive as a version of the chart web, in both ways. It gives the OCI manifest's digest.
func (h *host) push(version string, archive []byte) string {
	h.versions = append(h.versions, version)
	config := fmt.Appendf(nil, `{"name": "web", "version": %q}`, version)
	h.put("/v2/charts/web/blobs/"+digestOf(config), config)
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", `+
		`"config": {"mediaType": "application/vnd.cncf.helm.config.v1+json", "digest": %q, "size": %d}, `+
		`"layers": [{"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": %q, "size": %d}]}`, digestOf(config), len(config), digestOf(archive), len(archive))
	tags, _ := json.Marshal(map[string][]string{"tags": h.versions})
	index := "apiVersion: v1\nentries:\n  web:\n" + strings.Join(seq.Map(h.versions, func(version string) string {
		return "  - name: web\n    version: " + version + "\n    urls:\n    - web-" + version + ".tgz\n"
	}), "")
	for path, content := range map[string][]byte{
		"/index.yaml": []byte(index), "/web-" + version + ".tgz": archive, "/v2/charts/web/tags/list": tags,
		"/v2/charts/web/manifests/" + version: manifest, "/v2/charts/web/manifests/" + digestOf(manifest): manifest, "/v2/charts/web/blobs/" + digestOf(archive): archive,
	} {
		h.put(path, content)
	}
	return digestOf(manifest)
}

// webChart writes a chart into the folder.
func (w *world) webChart(folder, version string) {
	w.write(folder+"/Chart.yaml", "{apiVersion: v2, name: web, version: "+version+"}")
	w.write(folder+"/values.yaml", "{replicas: 2, image: {name: web, tag: '1'}, motto: none, password: ''}")
	w.write(folder+"/templates/web.yaml", strings.Replace(deployment("web", "{{ .Values.image.name }}:{{ .Values.image.tag }}", 2), "replicas: 2", "replicas: {{ .Values.replicas }}", 1))
	w.write(folder+"/templates/about.yaml", configMap("about", `version: "{{ .Chart.Version }}", motto: "{{ .Values.motto }}", login: "{{ .Values.password | b64enc }}" `))
}

func (w *world) pushWeb(h *host, version string) (digest string) {
	w.webChart("../upstream", version)
	return h.push(version, w.pack("../upstream", "web"))
}

// serveGit serves the bare repositories in a folder with Git's own server.
func (w *world) serveGit(folder string) *httptest.Server {
	program, err := exec.LookPath("git")
	w.ok(err)
	server := httptest.NewServer(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + folder, "GIT_HTTP_EXPORT_ALL=1"}})
	w.Cleanup(server.Close)
	return server
}

// git runs commands in a folder, each given as its words.
func (w *world) git(folder string, commands ...string) {
	w.Helper()
	for _, command := range commands {
		w.exec("", "git", slices.Concat([]string{"-C", folder, "-c", "user.name=ci", "-c", "user.email=ci@example.com"}, strings.Fields(command))...).exits(0)
	}
}
