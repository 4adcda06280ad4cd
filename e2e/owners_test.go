package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// besides finds the owners that the text report puts beside a value.
func (o outcome) besides(value string) string {
	o.Helper()
	for line := range strings.Lines(o.stdout) {
		if field, owners, _ := strings.Cut(line, " # "); strings.TrimLeft(strings.TrimSpace(field), "- ") == value {
			return strings.TrimSpace(owners)
		}
	}
	o.Fatalf("no line has %q:\n%s", value, o.stdout)
	return ""
}

func TestOwnersOfAnObject(t *testing.T) {
	w := newWorld(t)
	web := deployment("web", "web:1", 2) + "          args: [--fast]\n          env: [{name: DB_PASSWORD, value: first-passw0rd}]\n"
	w.apply("helm", web)
	w.apply("platform", hpa("web", 2), "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {metadata: {labels: {app: web}}}}}")
	w.scale("kube-controller-manager", "web", 5)
	w.setImage("kubectl-edit", "web", "web:hotfix")

	shown := w.run("owners", "deploy/web").exits(0).says("4 managers", "through scale", "not recorded", "1 with platform")
	equal(t, "the owner of the count", shown.besides("replicas: 5"), "a HorizontalPodAutoscaler (kube-controller-manager)")
	contains(t, shown.besides("image: web:hotfix"), "a manual kubectl edit (kubectl-edit), ", " ago")
	contains(t, shown.besides("'--fast'"), "helm") // in an atomic list
	equal(t, "the owner of a default", shown.besides("restartPolicy: Always"), "")
	shown.says("# shared: platform and helm")
	lacks(t, shown.stdout, "passw0rd")

	_, listing, _ := strings.Cut(w.run("owners", "deploy/web", "--format=markdown").stdout, "```yaml\n")
	listing, _, _ = strings.Cut(strings.Replace(listing, "(hidden)", "first-passw0rd", 1), "```")
	var parsed map[string]any
	w.ok(yaml.Unmarshal([]byte(listing), &parsed))
	equal(t, "the listing's spec", fields.JSON(parsed["spec"]), fields.JSON(w.get(web).Object["spec"]))

	for _, spelling := range []string{"deployment/web", "Deployments/web", "deploy web", "deployments.apps/web", "deployment.v1.apps/web", "Deployment.apps/web"} {
		equal(t, spelling, w.run(append([]string{"owners", "--format=json"}, strings.Fields(spelling)...)...).exits(0).result().Ownership.Kind, "Deployment")
	}
	w.run("owners", "horizontalpodautoscalers.v1.autoscaling/web").exits(0).says("apiVersion: autoscaling/v1")
	w.run("owners", "ns/$NS").exits(0).says("`Namespace " + w.namespace)
	for arguments, complaint := range map[string]string{
		"gizmo/web": `no kind "gizmo"`, "deploy/wbe": "there is no Deployment", "deploy/a/b": "not one KIND/NAME", "deploy/": "not one KIND/NAME",
		"all/web": "several kinds", "deploy/web -A": "needs one namespace", "-n $NS-typo": "there is no namespace", "--watch=0s": "a second or more",
		"leases --watch=1s": "by design",
	} {
		w.run(append([]string{"owners"}, strings.Fields(arguments)...)...).exits(2).says(complaint)
	}

	w.run("owners", "-l", "app=none").exits(0).says("0 objects in")
	w.run("owners", "-l", "app in").exits(2).says("such as app=web")
	summary := w.run("owners", "-n", "$NS", "--format=json").exits(0).result().Ownership
	equal(t, "the summary", fmt.Sprint(seq.Map(summary.Writers, func(each api.Writer) string { return fmt.Sprint(each.Manager, each.Kinds, each.SharedWith) })),
		"[platformmap[Deployment:1 HorizontalPodAutoscaler:1] [helm] helmmap[Deployment:1] [platform] kube-controller-managermap[Deployment:1] [] kubectl-editmap[Deployment:1] []]")
}

func TestOwnersHidesSecrets(t *testing.T) {
	w := newWorld(t)
	w.clientSide("kubectl-client-side-apply", secret("login", "  annotations: {copy: first-passw0rd}\n  labels: {sha256: 0ddba11}\nstringData: {key: first-passw0rd}"))
	w.apply("operator", secret("login", "stringData: {other: second-passw0rd}"))
	for _, format := range []string{"text", "markdown", "json"} {
		lacks(t, w.run("owners", "secret/login", "--format", format).exits(0).says("other", "operator").stdout, "passw0rd", "Zmlyc3Qt", "c2Vjb25k", "0ddba11")
	}
	w.apply("kapp", `{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, annotations: {kapp.k14s.io/original: '{"data":{"a":"first-passw0rd"}}'}}}`)
	lacks(t, w.run("owners", "cm/copy", "--format=json").exits(0).stdout, "passw0rd")
	contains(t, w.run("owners", "secret/login").besides("other: (hidden)"), "operator")
}

// watching starts a watch, and returns once it has begun. Calling stop interrupts it.
func (w *world) watching(arguments ...string) (wait, stop func() outcome) {
	w.Helper()
	var stdout bytes.Buffer
	process := w.command(w.Context(), binary, append([]string{"owners", "--format=json"}, arguments...)...)
	process.Stdout = &stdout
	pipe, err := process.StderrPipe()
	w.ok(err)
	w.ok(process.Start())
	log := bufio.NewReader(pipe)
	if first, _ := log.ReadString('\n'); !strings.HasPrefix(first, "watching: 0 of") {
		w.Fatalf("the watch began with %q", first)
	}
	wait = func() outcome {
		rest, _ := io.ReadAll(log)
		_ = process.Wait() // the exit code is part of the outcome
		return outcome{w.T, stdout.String(), string(rest), process.ProcessState.ExitCode()}
	}
	return wait, func() outcome {
		w.ok(process.Process.Signal(os.Interrupt))
		return wait()
	}
}

func TestWatchNamesTheFightWithARealAutoscaler(t *testing.T) {
	t.Parallel()
	need(t, "kube-controller-manager", "v1.", "--version")
	w := worldOn(t, ownServer(t))
	web, calm := deployment("web", "web:1", 2), deployment("calm", "web:1", 1)
	w.apply("pipeline", web, hpa("web", 4), calm)
	w.background("kube-controller-manager", "--kubeconfig", w.kubeconfig, "--controllers=horizontalpodautoscaling,deployment",
		"--leader-elect=false", "--secure-port=0", "--horizontal-pod-autoscaler-sync-period=300ms")
	scaled := func() bool { return w.value(web, ".spec.replicas") == int64(4) }
	w.eventually("the autoscaler", scaled)

	before := w.get(web).GetGeneration()
	_, stop := w.watching("--watch=10m")
	for round := range 5 {
		w.force("pipeline", web)
		w.apply("platform", hpa("calm", round+2)) // which merely scales
		w.eventually("the autoscaler", scaled)
	}
	w.eventually("the calm autoscaler", func() bool { return w.value(calm, ".spec.replicas") == int64(6) })
	time.Sleep(time.Second)
	result := stop().exits(1).result()
	if len(result.Fights) != 1 {
		t.Fatalf("the fights are %+v", result.Fights)
	}
	fight, counted := result.Fights[0], float64(w.get(web).GetGeneration()-before)
	equal(t, "the fight", fmt.Sprint(fight.Name, fight.Field, fight.Managers), "web.spec.replicas[kube-controller-manager pipeline]")
	equal(t, "the sides", fmt.Sprint(seq.Map(fight.Sides, func(side api.Side) string { return fmt.Sprint(side.Values, side.Yields) })), "[[4] false [2] true]")
	if rate := counted / result.Ownership.WatchedSeconds; math.Abs(fight.WritesPerSecond-rate) > rate/5 {
		t.Errorf("the rate is %g, and %g were counted", fight.WritesPerSecond, rate)
	}
}

func TestWatchOfAQuietNamespace(t *testing.T) {
	w := newWorld(t)
	w.apply("pipeline", deployment("web", "web:1", 2))
	w.create("old", configMap("untracked", "a: one"))
	w.patch("old", "{apiVersion: v1, kind: ConfigMap, metadata: {name: untracked, managedFields: [{}]}}")
	wait, _ := w.watching("--watch=4s")
	for round := range 6 {
		w.patch("old", configMap("untracked", fmt.Sprint("a: v", round)))
		leader := fmt.Sprint("replica-", round%2)
		w.force(leader, fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock}, spec: {holderIdentity: %s}}", leader),
			fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: lock, annotations: {control-plane.alpha.kubernetes.io/leader: '{"holderIdentity":%q}'}}}`, leader))
		status := kube.Apply(leader, w.decode(fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, status: {replicas: %d}}", round+1))[0].Object, true)
		status.Subresource = "status"
		w.ok(w.writer.Write(w.Context(), w.ref(deployments, "", "web"), status).Err)
		w.scale("kube-controller-manager", "web", 3+round%2)
	}
	// Other tests delete CRDs meanwhile, which may leave the watch incomplete.
	lacks(t, wait().says(`"fights": []`, "untracked` kept changing").stdout, "changed hands")
}

func TestWatchOutlivesItsConnection(t *testing.T) {
	w := newWorld(t)
	w.apply("one", secret("login", "data: {key: Zmlyc3QtcGFzc3cwcmQ=}"))
	var opened, expired atomic.Int64
	proxy := w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
		if request.URL.Query().Get("watch") != "true" {
			forward.ServeHTTP(response, request)
			return
		}
		if expired.Load() == 1 {
			expired.Add(1)
			watchError("Expired", http.StatusGone)(response, request)
			return
		}
		opened.Add(1)
		forward.ServeHTTP(response, request)
	})
	_, stop := w.watching("secret/login", "--watch=10m")
	dropAnd := func(meanwhile func()) {
		before := opened.Load()
		proxy.CloseClientConnections()
		meanwhile()
		w.eventually("a new watch", func() bool { return opened.Load() > before })
		time.Sleep(time.Second)
	}
	round := func() {
		w.force("two", secret("login", "data: {key: c2Vjb25kLXBhc3N3MHJk}"))
		w.force("one", secret("login", "data: {key: Zmlyc3QtcGFzc3cwcmQ=}"))
	}
	w.eventually("the watch", func() bool { return opened.Load() > 0 })
	dropAnd(round)
	expired.Store(1)
	dropAnd(func() {})
	dropAnd(round)
	ended := stop().exits(1).says("had to start afresh", "interrupted")
	lacks(t, ended.stdout, "passw0rd", "Zmlyc3Qt", "c2Vjb25k")
	equal(t, "the writes", ended.result().Fights[0].Writes, 4)
}

func TestBlindWatchIsIncomplete(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"no answer": func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() },
		"an error":  watchError("InternalError", http.StatusInternalServerError),
		"an end": func(response http.ResponseWriter, _ *http.Request) {
			response.Header().Set("Content-Type", "application/json")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
				if request.URL.Query().Get("watch") == "true" {
					forward = answer
				}
				forward.ServeHTTP(response, request)
			})
			w.run("owners", "deploy", "--watch=2s").exits(2).says("Incomplete: ", "The watch of `Deployment` was down")
		})
	}
}

func watchError(reason string, code int) http.HandlerFunc {
	return func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(response, `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":%q,"code":%d}}`, reason, code)
	}
}

func TestKubectlPlugin(t *testing.T) {
	w := newWorld(t)
	needKubectl(t)
	w.clientSide("kubectl-client-side-apply", deployment("web", "web:1", 2))
	folder := t.TempDir()
	for _, name := range []string{"kubectl-ssa_preflight", "kubectl-owners"} {
		w.ok(os.Symlink(binary, filepath.Join(folder, name)))
	}
	w.env = []string{"PATH=" + folder + ":" + os.Getenv("PATH")}
	kubectl := func(arguments string) outcome { return w.exec("", "kubectl", strings.Fields(arguments)...) }

	kubectl("ssa-preflight audit -n $NS -o json --cluster ssa-preflight-sandbox --request-timeout 1m").exits(0).finds("Deployment web unchanged")
	kubectl("ssa-preflight audit -o json --cluster mirror").exits(0).says(`"cluster": "mirror"`)
	kubectl("ssa-preflight audit --help").says("kubectl ssa-preflight audit -A")
	kubectl("owners deploy/web --namespace $NS --context ssa-preflight-sandbox -s " + w.server.config.Host).exits(0).says("a client-side kubectl apply")
	kubectl("owners deploy/web --as nobody").exits(2).says("The right to `get` `deployments.apps`")
	kubectl("owners deploy/web -o yaml").exits(2).says("use one of text, markdown, json")
	kubectl("owners --help").says("kubectl owners deploy/web")

	w.kubeconfig = w.kubeconfigFor(w.become("viewer", "--for=owners"))
	w.eventually("the role", func() bool { return kubectl("owners deploy --watch 2s").code == 0 })
	kubectl("owners").exits(0).says("could not be read", "Secret *")
}
