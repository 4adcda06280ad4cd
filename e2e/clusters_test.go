package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// become applies what `rbac` prints, and returns the configuration of the identity that has exactly that.
func (w *world) become(account string, arguments ...string) *rest.Config {
	w.Helper()
	w.apply("admin", w.run(append([]string{"rbac", "--service-account", "$NS/" + account}, arguments...)...).exits(0).stdout)
	request, err := corev1.NewForConfigOrDie(w.server.config).ServiceAccounts(w.namespace).CreateToken(w.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	w.ok(err)
	config := rest.CopyConfig(w.server.config)
	config.BearerToken = request.Status.Token
	return config
}

// requestsBy reads the server's audit log, as "verb URI".
func (w *world) requestsBy(account string) []string {
	log, err := os.ReadFile(w.server.auditLog)
	w.ok(err)
	var requests []string
	for line := range strings.Lines(string(log)) {
		var event struct {
			Verb, RequestURI string
			User             struct{ Username string }
		}
		if strings.Contains(line, w.namespace+":"+account) && json.Unmarshal([]byte(line), &event) == nil && strings.HasSuffix(event.User.Username, ":"+account) {
			requests = append(requests, event.Verb+" "+event.RequestURI)
		}
	}
	return requests
}

func TestLiveCheckWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("deployer")
	w.apply("deployer", configMap("settings", "a: one"))
	documents := []string{deployment("web", "web:2", 2), configMap("settings", "a: two"), configMap("new", ""), crd("Thing", ""), custom("Thing", "one", "")}
	file := w.write("k8s.yaml", documents...)
	versions := func() string {
		return fmt.Sprint(w.get(documents[0]).GetResourceVersion(), " ", w.get(documents[1]).GetResourceVersion(), w.get(documents[2]) == nil, w.get(documents[3]) == nil)
	}
	before := versions()
	w.check(file, "--field-manager", "deployer").exits(1)
	w.check(file, "--field-manager", "deployer", "--force-conflicts").exits(0)
	w.run("drift", file, "--field-manager", "deployer").exits(1)
	w.run("fix", file, "--field-manager", "deployer").exits(0)
	equal(t, "the cluster", versions(), before)

	// Even a Writer cannot write through a user's connection.
	connection, err := kube.NewClient(w.server.config, 0)
	w.ok(err)
	w.writer = kube.Writer{Client: connection}
	contains(t, fmt.Sprint(w.send(kube.Apply("deployer", nil, true), documents[1])), "refusing to write")
	equal(t, "the cluster", versions(), before)
}

func TestSameChangeBringsNamespaceAndCRDs(t *testing.T) {
	w := newWorld(t)
	w.apply("deployer", crd("Old", "size: {type: integer}"), custom("Old", "grown", "size: 1"))
	w.patch("kubectl-edit", custom("Old", "grown", "size: 2"))
	inNew := func(name string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS-new}}"
	}
	file := w.write("k8s.yaml", inNew("fine"), inNew("Not_Fine"), custom("New", "one", "size: 1"), custom("New", "wrong", "size: big"), custom("Old", "grown", "size: 1, colour: red"),
		"{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}", crd("New", "size: {type: integer}"), crd("Old", "size: {type: integer}, colour: {type: string}"))
	for _, mode := range []string{"live", "mirror"} {
		w.check(file, "--field-manager", "deployer", "--cluster", mode).exits(1).says("admission rules").finds(
			"ConfigMap fine created", "ConfigMap Not_Fine rejected invalid", "New one created", "New wrong rejected invalid",
			"Old grown conflict", "- .spec.size kubectl-edit blocks force proven", w.expand("Namespace $NS-new created"),
			w.expand("CustomResourceDefinition news.$NS.example.com created"), w.expand("CustomResourceDefinition olds.$NS.example.com configured"))
	}
}

func TestDroppingAStoredVersionIsRefusedInEveryMode(t *testing.T) {
	w := newWorld(t)
	routes := func(versions ...string) string {
		for index, name := range versions {
			versions[index] = fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object}}}", name, index == 0)
		}
		return "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: routes.$NS.example.com}, " +
			"spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Route, plural: routes}, versions: [" + strings.Join(versions, ", ") + "]}}"
	}
	w.apply("deployer", routes("v1"))
	w.apply("deployer", routes("v2", "v1", "v3"))
	stored, neverStored := w.write("stored.yaml", routes("v2", "v3")), w.write("never.yaml", routes("v2", "v1"))
	w.run("snapshot", stored, "--output", "snapshot.json").exits(0)
	title := w.expand("CustomResourceDefinition routes.$NS.example.com")
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--state=snapshot.json"} {
		w.check(stored, "--field-manager", "deployer", mode).exits(1).says("storedVersions").finds(title + " rejected invalid")
		w.check(neverStored, "--field-manager", "deployer", mode).exits(0).finds(title + " configured")
	}
}

func TestReadOnlyIdentity(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("deployer")
	w.apply("deployer", secret("login", "stringData: {a: b}"), crd("Thing", "size: {type: integer}"), custom("Thing", "one", "size: 1"))
	readable := w.write("readable.yaml", deployment("web", "web:2", 2), custom("Thing", "one", "size: 2"))
	w.write("secrets.yaml", secret("login", "stringData: {a: b}"))
	w.kubeconfig = w.kubeconfigFor(w.become("reader", readable, "--cluster", "mirror"))

	want := []string{"Deployment web conflict", cedeReplicas, "Thing one configured", "Secret login unchecked forbidden"}
	arguments := []string{readable, "secrets.yaml", "--field-manager", "deployer", "-n", "$NS"}
	w.check(append(arguments, "--cluster", "mirror")...).exits(1).finds(want...).says("right to `get` `secrets`")
	w.run("snapshot", readable, "secrets.yaml", "--output", "snapshot.json").exits(0).says("ConfigMaps and env values remain", "Not everything is covered")
	w.check(append(arguments, "--state", "snapshot.json", "--max-state-age", "1h")...).exits(1).finds(want...).says(`"stateTime"`)

	// Tomorrow's pull request is covered in the same kinds and namespaces, and nowhere else.
	w.check(w.write("tomorrow.yaml", deployment("api", "api:1", 1), configMap("other", "")), "--state", "snapshot.json", "-n", "$NS").exits(2).
		finds("Deployment api created", "ConfigMap other unchecked not-in-state")

	requests := w.requestsBy("reader")
	if len(requests) == 0 || slices.ContainsFunc(requests, func(r string) bool { return !strings.HasPrefix(r, "get ") && !strings.HasPrefix(r, "list ") }) {
		t.Errorf("the audit log should show reads, and only reads: %q", requests)
	}
	w.check(readable, "--field-manager", "deployer", "--fail-on", "none", "--cluster", "live").exits(2).says("right to `patch`", "--cluster mirror")
}

func TestMissingEvidenceOnlyWeakensAdvice(t *testing.T) {
	w := newWorld(t)
	w.apply("deployer", deployment("web", "web:1", 2), hpa("web", 2))
	w.scale("tuner", "web", 3)
	file := w.write("web.yaml", deployment("web", "web:1", 2))
	config := w.become("blind", file)
	rules := w.run("rbac", file, "--service-account", "$NS/blind").stdout
	w.apply("admin", strings.ReplaceAll(rules, "horizontalpodautoscalers", "nothing"))
	w.kubeconfig = w.kubeconfigFor(config)
	for _, mode := range []string{"live", "mirror"} {
		w.check(file, "--field-manager", "deployer", "--cluster", mode).exits(1).
			finds("Deployment web conflict", "- .spec.replicas tuner blocks review").says("could not be listed")
	}
}

func TestConfinedIdentity(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("deployer")
	const rbacV1 = "apiVersion: rbac.authorization.k8s.io/v1"
	role := "{" + rbacV1 + ", kind: Role, metadata: {name: wide}, rules: [{apiGroups: [''], resources: [pods], verbs: [delete]}]}"
	policy := "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: none, validationActions: [Audit]}}"
	documents := []string{
		deployment("web", "web:2", 2), secret("login", "stringData: {a: b}"), role, policy,
		"{" + rbacV1 + ", kind: RoleBinding, metadata: {name: wide}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wide}}",
	}
	file := w.write("k8s.yaml", documents...)
	confined := w.become("ci", file, "--cluster", "live")
	printed := w.run("rbac", file, "--service-account", "$NS/ci").stdout
	lacks(t, printed, "escalate", "- bind\n", "- update", "- delete")

	var err error
	w.writer, err = kube.NewWriter(confined)
	w.ok(err)
	w.eventually("the policy", func() bool {
		return apierrors.IsForbidden(w.send(kube.Apply("ci", nil, true), deployment("probe", "a", 1)))
	})
	guard := printed[strings.LastIndex(printed, "apiVersion: admissionregistration"):strings.Index(printed, "---\napiVersion: v1\n")]
	for _, document := range append(documents, strings.Replace(guard, "Deny", "Audit", 1)) {
		if err := w.send(kube.Apply("ci", nil, true), document); err == nil {
			t.Errorf("the identity really wrote %s", document)
		}
	}
	w.kubeconfig = w.kubeconfigFor(confined)
	w.check(file, "--field-manager", "deployer").exits(1).finds("Deployment web conflict", cedeReplicas, "Secret login created", "Role wide created",
		w.expand("ValidatingAdmissionPolicyBinding $NS created"), "RoleBinding wide created")
}

func TestFaithfulReplay(t *testing.T) {
	w := newWorld(t)
	// Nothing may connect here, though the state and the manifests name the address.
	trap, err := net.Listen("tcp", "127.0.0.1:0")
	w.ok(err)
	defer func() { _ = trap.Close() }()
	var calls atomic.Int64
	go func() {
		for connection, err := trap.Accept(); err == nil; connection, err = trap.Accept() {
			calls.Add(1)
			_ = connection.Close()
		}
	}()
	port := trap.Addr().(*net.TCPAddr).Port

	claim := func(size string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}}"
	}
	same := []string{
		"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}",
		"{apiVersion: v1, kind: Service, metadata: {name: dual}, spec: {ipFamilyPolicy: RequireDualStack, ports: [{port: 80}]}}",
		fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: trap}, spec: {type: ExternalName, externalName: localhost, ports: [{port: %d}]}}", port),
		"{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: default}}",
		secret("pull", `type: kubernetes.io/dockerconfigjson`+"\n"+`data: {.dockerconfigjson: e30=}`),
		custom("Aged", "outdated", "size: 9"),
	}
	w.apply("deployer", append([]string{crd("Aged", "size: {type: integer}"), claim("1Gi"), configMap("retired", "a: one")}, same...)...)
	w.apply("deployer", crd("Aged", "size: {type: integer, maximum: 5}"))
	w.ok(w.writer.Write(t.Context(), w.ref(schema.GroupVersionKind{Kind: "PersistentVolumeClaim"}, "", "data"), kube.Write{
		Manager: "binder", Patch: types.MergePatchType, Subresource: "status", Body: map[string]any{"status": map[string]any{"phase": "Bound"}},
	}).Err)
	dump := w.read(w.dump("dump.yaml", append(same, claim("1Gi"), crd("Aged", ""))...))
	dump = strings.ReplaceAll(dump, "10.96.", "172.20.") // another cluster's Service range

	// These would disturb the shared server, so they exist only in the state.
	owned := func(version, fieldSet string) string {
		return "managedFields: [{manager: deployer, operation: Apply, apiVersion: " + version + ", fieldsType: FieldsV1, fieldsV1: {" + fieldSet + "}}]"
	}
	hook := fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: trap, OWNED}, webhooks: [{name: a.example.com, sideEffects: None,
 admissionReviewVersions: [v1], clientConfig: {url: "https://%s"}, rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: ["*"]}]}]}`, trap.Addr())
	aggregated := fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.trap.example.com, OWNED},
 spec: {group: trap.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {name: trap, namespace: $NS, port: %d}}}`, port)
	const open = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	converted := fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: twins.example.com}, spec: {group: example.com, scope: Namespaced,
 names: {kind: Twin, plural: twins}, conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://%s"}}},
 versions: [{name: v1, served: true, storage: true, %[2]s}, {name: v2, served: true, storage: false, %[2]s}]}}`, trap.Addr(), open)
	twin := "{apiVersion: example.com/v2, kind: Twin, metadata: {name: one, namespace: $NS, OWNED}, spec: {a: b}}"
	retired := strings.Replace(deployment("retired", "a", 2), "metadata:\n  name: retired", "metadata: {name: retired, namespace: $NS, OWNED}", 1)
	stranger := "{apiVersion: unknown.example.com/v1, kind: Stranger, metadata: {name: one, namespace: $NS, OWNED}}"
	with := func(document, owners string) string { return strings.Replace(document, "OWNED", owners, 1) }
	w.write("dump.yaml", dump, with(hook, ""), with(aggregated, ""), converted, with(stranger, ""),
		with(twin, owned("example.com/v1", `"f:spec": {"f:a": {}}`)), with(retired, owned("extensions/v1beta1", `"f:spec": {"f:replicas": {}}`)))

	file := w.write("k8s.yaml", append(same, claim("2Gi"), with(hook, ""), with(aggregated, ""), with(twin, ""), with(retired, ""), with(stranger, ""), converted)...)
	result := w.check(file, "--state", "dump.yaml", "--field-manager", "deployer", "-n", "$NS").exits(1).finds(
		"Service web unchanged", "Service dual unchanged", "Service trap unchanged", "Job once unchanged", "Namespace default unchanged", "Secret pull unchanged",
		"Aged outdated unchanged", "PersistentVolumeClaim data configured", "ValidatingWebhookConfiguration trap conflict",
		`- .webhooks[name="a.example.com"].rules before-first-apply blocks force proven`,
		"APIService v1.trap.example.com unchanged", "Twin one unchanged", "Deployment retired unchanged", "Stranger one unchecked not-in-state",
		"CustomResourceDefinition twins.example.com unchanged").result()
	for _, object := range result.Objects {
		equal(t, object.Title()+" is inexact ("+object.InexactReason+")", object.Inexact, object.Kind == "Twin" || object.Name == "retired" || object.Name == "data")
	}

	// The sandbox command loads the whole state, and is as sealed.
	loaded := worldOn(t, ownServer(t, "--state", w.dir+"/dump.yaml"))
	contains(t, fmt.Sprint(loaded.value(strings.Replace(same[0], "name: web", "name: web, namespace: "+w.namespace, 1), ".spec.clusterIP")), "172.20.")
	equal(t, "the calls to the address", calls.Load(), 0)
}

// A script that loads a dump and saves it again may write its times with a space for the T.
func TestDumpWithRespelledTimes(t *testing.T) {
	w := newWorld(t)
	w.apply("rival", configMap("dated", `a: "2026-01-02 03:04:05Z"`))
	dump := w.read(w.dump("dump.yaml", configMap("dated", "")))
	arguments := []string{w.write("k8s.yaml", configMap("dated", "a: ours")), "--state", "dump.yaml", "--field-manager", "deployer", "-n", "$NS"}
	want := w.check(arguments...).exits(1).says("2026-01-02 03:04:05Z").stdout

	respelled := regexp.MustCompile(`(\d)T(\d)`).ReplaceAllString(dump, "$1 $2")
	equal(t, "the dump is unchanged", respelled == dump, false)
	w.write("dump.yaml", respelled)
	equal(t, "the report", w.check(arguments...).exits(1).stdout, want)
}

func TestAFixedAddressInAnotherServiceRangeIsValid(t *testing.T) {
	t.Parallel()
	noGolden(t, "the refusal of the wrong address names a random range")
	w := worldOn(t, ownServer(t))
	service := func(name, address string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, " +
			"spec: {clusterIP: " + address + ", ports: [{port: 80}]}}"
	}
	var services, want []string
	for index := range 4 {
		w.apply("platform", fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, "+
			"metadata: {name: more-%[1]d}, spec: {cidrs: [172.3%[1]d.0.0/24]}}", index))
		services = append(services, service(fmt.Sprint("in-", index), fmt.Sprintf("172.3%d.0.9", index)))
		want = append(want, fmt.Sprintf("Service in-%d created", index))
	}
	file := w.write("k8s.yaml", append(services, service("outside", "192.0.2.9"))...)
	w.check(file, "--field-manager=deployer").exits(1).finds(append(want, "Service outside rejected invalid")...)
}
