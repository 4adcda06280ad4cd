package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report"
)

// fault handles a request on its way to the real server. nth counts, from 1, the requests with this method and URL.
type fault func(response http.ResponseWriter, request *http.Request, nth int, forward http.Handler)

// through puts a proxy between the binary and the server, and returns it.
func (w *world) through(inject fault) *httptest.Server {
	target, err := url.Parse(w.server.config.Host)
	w.ok(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(w.server.config))
	w.ok(err)

	var counts sync.Map
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		count, _ := counts.LoadOrStore(request.Method+request.URL.String(), &atomic.Int64{})
		inject(response, request, int(count.(*atomic.Int64).Add(1)), forward)
	}))
	proxy.EnableHTTP2, proxy.Config.ErrorLog = true, forward.ErrorLog
	proxy.StartTLS()
	w.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })
	config := rest.CopyConfig(w.server.config)
	config.Host, config.CAData = proxy.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
	w.kubeconfig = w.kubeconfigFor(config)
	return proxy
}

// watchTraffic starts a proxy. traffic gives the requests since its last call, and the most that were ever in flight.
func (w *world) watchTraffic() (traffic func() (requests []string, peak int)) {
	var lock sync.Mutex
	var seen []string
	inFlight, most := 0, 0
	w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
		lock.Lock()
		seen, inFlight = append(seen, request.Method+" "+request.URL.Path), inFlight+1
		most = max(most, inFlight)
		lock.Unlock()
		// Answer only after counting down, or the client's next request could be counted with this one.
		answer := httptest.NewRecorder()
		forward.ServeHTTP(answer, request)
		lock.Lock()
		inFlight--
		lock.Unlock()
		maps.Copy(response.Header(), answer.Header())
		response.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(response)
	})
	return func() (requests []string, peak int) {
		lock.Lock()
		defer lock.Unlock()
		requests, seen = seen, nil
		return requests, most
	}
}

// smallFleet is one conflict among a dozen objects, enough for a list to be used.
func smallFleet(t *testing.T) (w *world, arguments []string) {
	t.Helper()
	w = newWorld(t)
	w.autoscaledWeb("deployer")
	var documents []string
	for index := range 11 {
		documents = append(documents, configMap(fmt.Sprint("map-", index), "a: one"))
	}
	w.apply("deployer", documents...)
	w.write("maps.yaml", documents...)
	w.write("web.yaml", deployment("web", "web:2", 2))
	return w, []string{"maps.yaml", "--field-manager", "deployer"}
}

func status(code int) func(http.ResponseWriter, *http.Request) {
	return func(response http.ResponseWriter, _ *http.Request) { http.Error(response, "injected", code) }
}

func dropped(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func hung(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }

func TestPassingFaultsGiveTheSameReport(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]http.HandlerFunc{
		"429": status(http.StatusTooManyRequests), "500": status(http.StatusInternalServerError), "502": status(http.StatusBadGateway),
		"503": status(http.StatusServiceUnavailable), "dropped": dropped,
		"cut short": func(response http.ResponseWriter, request *http.Request) {
			_, _ = response.Write([]byte(`{"kind":`))
			response.(http.Flusher).Flush()
			dropped(response, request)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, arguments := smallFleet(t)
			arguments = append(arguments, "web.yaml")
			want := w.check(arguments...).exits(1).stdout
			w.through(func(response http.ResponseWriter, request *http.Request, nth int, forward http.Handler) {
				if nth == 1 {
					forward = fail
				}
				forward.ServeHTTP(response, request)
			})
			equal(t, "the report", w.check(arguments...).exits(1).stdout, want)
		})
	}
}

func TestHungConnectionIsReplaced(t *testing.T) {
	w, arguments := smallFleet(t)
	want := w.check(arguments...).exits(0).stdout
	var dead atomic.Value // the client address of a connection that never answers again
	w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
		if request.Method == http.MethodPatch {
			dead.CompareAndSwap(nil, request.RemoteAddr)
		}
		if dead.Load() == request.RemoteAddr {
			forward = http.HandlerFunc(hung)
		}
		forward.ServeHTTP(response, request)
	})
	equal(t, "the report", w.check(append(arguments, "--timeout", "30s")...).exits(0).stdout, want)
}

func TestLastingFaultsNeverPass(t *testing.T) {
	noGolden(t, "the error depends on what is under way when time runs out or the server dies")
	t.Parallel()
	for name, each := range map[string]struct {
		fail  http.HandlerFunc
		cause api.Cause
	}{
		"an expired token": {status(http.StatusUnauthorized), api.CauseUnauthorized},
		"503":              {status(http.StatusServiceUnavailable), api.CauseServerError},
		"429":              {status(http.StatusTooManyRequests), api.CauseTimeout},
		"hung":             {hung, api.CauseTimeout},
		"the server dies":  {nil, api.CauseUnreachable},
	} {
		t.Run(name, func(t *testing.T) {
			w, arguments := smallFleet(t)
			var dryRuns atomic.Int64
			var proxy *httptest.Server
			proxy = w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
				switch {
				case request.Method != http.MethodPatch || dryRuns.Add(1) <= 9:
					forward.ServeHTTP(response, request)
				case each.fail != nil:
					each.fail(response, request)
				default:
					_ = proxy.Listener.Close()
					go proxy.CloseClientConnections()
					dropped(response, request)
				}
			})
			timeout := map[bool]string{true: "6s", false: "5m"}[each.cause == api.CauseTimeout]
			result := w.check(append(arguments, "--concurrency", "1", "--timeout", timeout, "--fail-on", "none")...).exits(2).result()
			equal(t, "the unchecked objects", report.Count(result).Unchecked, 2)
			equal(t, "the first object", result.Objects[0].Status, api.StatusUnchanged)
			equal(t, "the last object's cause", result.Objects[10].Cause, each.cause)
		})
	}
}

func TestOnlyTheServerSpeaksForAnObject(t *testing.T) {
	t.Parallel()
	answer := func(code int, contentType, body string) http.HandlerFunc {
		return func(response http.ResponseWriter, _ *http.Request) {
			response.Header().Set("Content-Type", contentType)
			response.WriteHeader(code)
			_, _ = io.WriteString(response, body)
		}
	}
	for name, gateway := range map[string]http.HandlerFunc{
		"404 in HTML":        answer(http.StatusNotFound, "text/html", "<html>Not Found</html>"),
		"404 in JSON":        answer(http.StatusNotFound, "application/json", `{"message": "no route"}`),
		"404 as a Status":    answer(http.StatusNotFound, "application/json", `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404}`),
		"403 of a firewall":  answer(http.StatusForbidden, "text/html", "<html>Blocked</html>"),
		"200 with no object": answer(http.StatusOK, "application/json", "{}"),
	} {
		t.Run(name, func(t *testing.T) {
			w, arguments := smallFleet(t)
			w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
				if strings.Contains(request.URL.Path, "/configmaps") {
					forward = gateway
				}
				forward.ServeHTTP(response, request)
			})
			for _, mode := range []string{"live", "mirror"} {
				lacks(t, w.check(append(arguments, "--cluster", mode, "--fail-on", "none")...).exits(2).says(`"cause": "server-error"`).stdout, "created", "rejected")
			}
		})
	}
}

func TestDryRunIsNotRedirectedToARead(t *testing.T) {
	w, _ := smallFleet(t)
	w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
		if request.Method == http.MethodPatch {
			forward = http.RedirectHandler(request.URL.Path, http.StatusFound)
		}
		forward.ServeHTTP(response, request)
	})
	w.check("web.yaml", "--field-manager", "deployer").exits(2).finds("Deployment web unchecked server-error").says("a redirect")
}

func TestUnreachableCluster(t *testing.T) {
	w, arguments := smallFleet(t)
	w.kubeconfig = w.kubeconfigFor(&rest.Config{Host: "https://127.0.0.1:1"})
	for _, mode := range []string{"live", "mirror"} {
		result := w.check(append(arguments, "--cluster", mode, "--fail-on", "none")...).exits(2).says("connection refused").result()
		equal(t, "the unchecked objects", report.Count(result).Unchecked, 11)
	}
	w.write("snapshot.json", "yesterday's")
	w.run("snapshot", "maps.yaml", "--output", "snapshot.json").exits(2).says("cannot be reached")
	equal(t, "the old snapshot", w.read("snapshot.json"), "yesterday's")
}

func TestExpiredTokenIsRenewed(t *testing.T) {
	w, arguments := smallFleet(t)
	token := w.server.config.BearerToken
	w.write("plugin.sh", `[ -e used ] && token=`+token+` || token=expired; touch used
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$token'"}}'`)
	content, err := os.ReadFile(w.kubeconfig)
	w.ok(err)
	plugin := "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: sh, args: [plugin.sh]}"
	w.check(append(arguments, "--kubeconfig", w.write("kubeconfig", strings.Replace(string(content), "token: "+token, plugin, 1)))...).exits(0)
}

func TestAuthorsMistakeIsNotRetried(t *testing.T) {
	w := newWorld(t)
	var dryRuns atomic.Int64
	w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
		if request.Method == http.MethodPatch {
			dryRuns.Add(1)
		}
		forward.ServeHTTP(response, request)
	})
	w.check(w.write("k8s.yaml", configMap("typed", "a: 1"))).exits(1).finds("ConfigMap typed rejected invalid")
	equal(t, "the dry runs", dryRuns.Load(), 1)
}

func TestObjectChangesBetweenReadAndDryRun(t *testing.T) {
	w, _ := smallFleet(t)
	var once sync.Once
	w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
		if request.Method == http.MethodPatch {
			once.Do(func() { w.scale("kube-controller-manager", "web", 8) })
		}
		forward.ServeHTTP(response, request)
	})
	result := w.check("web.yaml", "--field-manager", "deployer").exits(1).finds("Deployment web conflict", cedeReplicas).result()
	equal(t, "the live value", result.Objects[0].Conflicts[0].Live, any(8.0))
}

func TestDeadAggregatedAPIAndWebhook(t *testing.T) {
	t.Parallel()
	w := worldOn(t, ownServer(t))
	aggregated := `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.example.com},
 spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {name: none, namespace: $NS}}}`
	w.apply("kubectl", aggregated, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: dead}, webhooks: [{name: dead.example.com,
 sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: none, namespace: $NS}}, rules: [{apiGroups: [apps], apiVersions: [v1], resources: ["*"], operations: ["*"]}]}]}`)
	w.eventually("discovery", func() bool {
		catalog, err := w.writer.Discover(t.Context())
		return err == nil && len(catalog.Unavailable) > 0
	})
	file := w.write("k8s.yaml", aggregated, "{apiVersion: dead.example.com/v1, kind: Thing, metadata: {name: one}}", configMap("fine", ""))
	for _, mode := range []string{"live", "mirror"} {
		w.check(file, "--cluster", mode).exits(2).finds("APIService v1.dead.example.com unchanged", "Thing one unchecked api-unavailable", "ConfigMap fine created")
	}
	w.check(w.write("web.yaml", deployment("web", "web:1", 1))).exits(2).finds("Deployment web unchecked webhook-unavailable")
}

func TestGoodGuest(t *testing.T) {
	w, arguments := smallFleet(t)
	traffic := w.watchTraffic()
	w.check(append(arguments, "web.yaml", "--concurrency", "2")...).exits(1)
	requests, peak := traffic()
	count := func(text string) int { return strings.Count(strings.Join(requests, "\n")+"\n", w.expand(text)) }
	equal(t, "within the concurrency", peak <= 2, true)
	equal(t, "the discoveries", count("GET /apis\n"), 1)
	equal(t, "the lists and single reads of ConfigMaps", fmt.Sprint(count("GET /api/v1/namespaces/$NS/configmaps\n"), count("GET /api/v1/namespaces/$NS/configmaps/")), "1 0")
	equal(t, "the lists of Deployments for one", count("GET /apis/apps/v1/namespaces/$NS/deployments\n"), 0)

	// In a crowded namespace it gives up on the list after one short page.
	for index := range 100 {
		w.apply("crowd", configMap(fmt.Sprint("crowd-", index), ""))
	}
	equal(t, "the objects", report.Count(w.check(arguments...).exits(0).says(`"unchanged"`).result()).Objects, 11)
	requests, _ = traffic()
	equal(t, "the lists and single reads among many", fmt.Sprint(count("GET /api/v1/namespaces/$NS/configmaps\n"), count("GET /api/v1/namespaces/$NS/configmaps/")), "1 11")
}

var loopbackAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

func TestSignalsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"mirror": syscall.SIGTERM, "live": syscall.SIGINT, "embedded": syscall.SIGINT, "stdin": syscall.SIGTERM, "sandbox": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var waiting atomic.Bool
			w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
				if strings.Contains(request.URL.Path, "configmaps") {
					waiting.Store(true)
					forward = http.HandlerFunc(hung)
				}
				forward.ServeHTTP(response, request)
			})
			hasFiles := func() bool { found, _ := filepath.Glob(w.tmp + "/ssa-preflight*"); return len(found) > 0 }
			arguments, begun := []string{"check", w.write("k8s.yaml", configMap("a", "")), "--cluster", name}, waiting.Load
			switch name {
			case "embedded":
				begun = hasFiles
			case "stdin":
				arguments = []string{"check", "-"}
			case "sandbox":
				arguments, begun = []string{"sandbox", "--kubeconfig", "sandbox.yaml"}, func() bool { _, err := os.Stat(w.dir + "/sandbox.yaml"); return err == nil }
			}
			command := w.command(t.Context(), binary, arguments...)
			input, err := command.StdinPipe()
			w.ok(err)
			w.ok(command.Start())
			if name == "stdin" { // more than a pipe holds, so the program must be reading
				_, err = input.Write([]byte(strings.Repeat("#\n", 1<<17)))
				w.ok(err)
			} else {
				w.eventually("the run to begin", begun)
			}
			kubeconfig, _ := os.ReadFile(w.dir + "/sandbox.yaml")
			w.ok(command.Process.Signal(signal))
			_ = command.Wait()

			equal(t, "the exit code", command.ProcessState.ExitCode(), map[bool]int{true: 0, false: 2}[name == "sandbox"])
			w.wantNoLeftovers()
			if address := loopbackAddress.Find(kubeconfig); address != nil {
				_, err := net.Dial("tcp", string(address))
				equal(t, "the port and the kubeconfig are gone", err != nil && !begun(), true)
			}
		})
	}
}

// A limit on file size fails a write halfway, as a full disk does.
func TestFullDiskLeavesTheOldFile(t *testing.T) {
	w, arguments := smallFleet(t)
	w.write("out/report.json", "the old report")
	script := `trap "" XFSZ; ulimit -f 1; exec "$0" check "$@" --output out/report.json`
	w.exec("", "sh", append([]string{"-c", script, binary}, arguments...)...).exits(2).says("cannot write out/report.json", `"verdict": "pass"`)
	entries, err := os.ReadDir(w.dir + "/out")
	w.ok(err)
	equal(t, "the files", len(entries), 1)
	equal(t, "the report", w.read("out/report.json"), "the old report")
}
