package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// liveAndCopied checks the path under live, under mirror and against snapshot.json.
func (w *world) liveAndCopied(path string) []outcome {
	w.Helper()
	w.run("snapshot", path, "--output=snapshot.json").exits(0)
	return seq.Map([]string{"--cluster=live", "--cluster=mirror", "--state=snapshot.json"}, func(mode string) outcome {
		return w.check(path, "--field-manager=deployer", "-n", "$NS", mode)
	})
}

// awaitRefusal waits until the server's caches have a rule.
func (w *world) awaitRefusal(document, text string) {
	w.Helper()
	object := w.decode(document)[0]
	ref := w.ref(object.GroupVersionKind(), object.GetNamespace(), object.GetName())
	w.eventually("a refusal with "+text, func() bool {
		return strings.Contains(fmt.Sprint(w.writer.DryRun(w.Context(), ref, kube.Apply("probe", object.Object, true)).Err), text)
	})
}

func (w *world) setStatus(kind, name string, status map[string]any) {
	w.Helper()
	write := kube.Write{Manager: "controller", Patch: types.MergePatchType, Subresource: "status", Body: map[string]any{"status": status}}
	w.ok(w.writer.Write(w.Context(), w.ref(schema.GroupVersionKind{Kind: kind}, "", name), write).Err)
}

const (
	admissionV1 = "apiVersion: admissionregistration.k8s.io/v1"
	ownSpaces   = "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [$NS, $NS-new]}]}"
)

// policy is a policy for the test's Deployments, and its binding.
func policy(name, spec, binding string) string {
	return fmt.Sprintf(`{%[1]s, kind: ValidatingAdmissionPolicy, metadata: {name: $NS-%[2]s}, spec: {%[3]s,
 matchConstraints: {%[5]s, resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]}}}
---
{%[1]s, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS-%[2]s}, spec: {policyName: $NS-%[2]s, %[4]s}}`, admissionV1, name, spec, binding, ownSpaces)
}

const denies = "validationActions: [Deny]"

// limitReplicas lets no Deployment have more than 5, by a parameter in another namespace.
func (w *world) limitReplicas() {
	w.apply("platform", "{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS-limit, namespace: default}, data: {most: '5'}}",
		policy("replicas", "paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: 'object.spec.replicas <= int(params.data.most)', message: too many}]",
			denies+", paramRef: {name: $NS-limit, namespace: default, parameterNotFoundAction: Deny}"))
	w.awaitRefusal(deployment("probe", "web:1", 9), "too many")
}

func testPolicies(w *world) {
	noGolden(w.T, "which policy refuses first depends on when the server finds the kind of a parameter")
	w.apply("deployer", deployment("grown", "web:1", 2), deployment("held", "web:1", 2))
	w.scale("rival", "held", 3)
	w.apply("platform", crd("Ban", "image: {type: string}"), strings.Replace(custom("Ban", "one", "image: 'web:bad'"), "name: one", "name: one, labels: {active: 'yes'}", 1), custom("Ban", "idle", "image: 'web:1'"))
	w.apply("platform", policy("images", "paramKind: {apiVersion: $NS.example.com/v1, kind: Ban}, validations: [{expression: 'object.spec.template.spec.containers[0].image != params.spec.image', message: banned}]",
		denies+", paramRef: {selector: {matchLabels: {active: 'yes'}}, parameterNotFoundAction: Allow}"),
		policy("advice", "validations: [{expression: 'object.spec.replicas != 4', message: four is unlucky}]", "validationActions: [Warn]"))
	w.limitReplicas()
	w.awaitRefusal(deployment("probe", "web:bad", 1), "banned")

	inNew := strings.Replace(deployment("settler", "web:1", 9), "name: settler", "name: settler\n  namespace: $NS-new", 1)
	file := w.write("k8s.yaml", deployment("fine", "web:1", 4), deployment("grown", "web:1", 9), deployment("held", "web:1", 9), deployment("banned", "web:bad", 1),
		inNew, "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}")
	want := func(ran outcome) {
		w.Helper()
		ran.exits(1).finds("Deployment fine created", "Deployment grown rejected admission", "Deployment held conflict force-refused", "- .spec.replicas rival blocks review",
			"Deployment banned rejected admission", "Deployment settler rejected admission", w.expand("Namespace $NS-new created")).says("too many", "four is unlucky")
		lacks(w.T, ran.stdout, `"inexact": true`, "leftOut")
	}
	for _, ran := range w.liveAndCopied(file) {
		want(ran)
	}
	// A role for a namespace that does not exist yet would have no place.
	w.write("k8s.yaml", deployment("grown", "web:1", 9), deployment("banned", "web:bad", 1), deployment("fine", "web:1", 1))
	admin := w.kubeconfig
	for name, flags := range map[string][]string{"least": {"--cluster=mirror"}, "broad": {"--broad"}} {
		w.kubeconfig = admin
		w.kubeconfig = w.kubeconfigFor(w.become(name, append(flags, file)...))
		ran := w.check(file, "--field-manager=deployer", "--cluster=mirror").exits(1).finds("Deployment grown rejected admission", "Deployment banned rejected admission", "Deployment fine created")
		lacks(w.T, ran.stdout, `"inexact": true`, "leftOut")
	}
}

func testUnreadPolicies(w *world) {
	w.limitReplicas()
	file, admin := w.write("k8s.yaml", deployment("web", "web:1", 9)), w.kubeconfig
	reader, roles := w.kubeconfigFor(w.become("reader", file, "--cluster=mirror")), w.run("rbac", file, "--cluster=mirror", "--service-account=$NS/reader").stdout
	without := func(right, says string) {
		w.Helper()
		w.kubeconfig = admin
		w.force("admin", strings.ReplaceAll(roles, right, "nothing"))
		w.kubeconfig = reader
		w.eventually("the role without "+right, func() bool {
			ran := w.run("check", file, "--field-manager=deployer", "--cluster=mirror")
			return ran.code == 2 && strings.Contains(ran.stdout, says)
		})
	}
	without("validatingadmissionpolicybindings", "admission rules for `k8s.yaml` could not be read")
	without("configmaps", w.expand("`$NS-replicas` was not applied"))

	// The sandbox's own administrator gets no exemption.
	w.kubeconfig = admin
	w.apply("platform", policy("admins", `validations: [{expression: "'system:masters' in request.userInfo.groups || object.spec.replicas != 2", message: admins only}]`, denies))
	w.write("k8s.yaml", deployment("pair", "web:1", 2), deployment("single", "web:1", 1))
	w.check(file, "--field-manager=deployer", "--cluster=mirror").finds("Deployment pair rejected admission", "Deployment single created").says("goes by who deploys")
}

func pod(name, spec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {" + spec + " containers: [{name: a, image: a}]}}"
}

func testNamespaceRules(w *world) {
	tolerant := pod("tolerant", "tolerations: [{key: a, operator: Exists}],")
	w.apply("platform", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	w.apply("deployer", configMap("first", "a: a"))
	w.eventually("the account", func() bool { return w.send(kube.Apply("deployer", nil, false), tolerant) == nil })
	w.apply("platform", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {pod-security.kubernetes.io/enforce: baseline}}}",
		"{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Gi}}]}}",
		"{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {configmaps: 1}}}")
	w.setStatus("ResourceQuota", "few", map[string]any{"hard": map[string]any{"configmaps": "1"}, "used": map[string]any{"configmaps": "1"}})
	refused := []string{pod("host", "hostPID: true,"), configMap("second", ""), strings.Replace(claim("large", ""), "1Gi", "2Gi", 1)}
	for index, text := range []string{"violates PodSecurity", "exceeded quota", "maximum storage"} {
		w.awaitRefusal(refused[index], text)
	}
	file := w.write("k8s.yaml", append(refused, tolerant,
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: brought}}", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 5}",
		configMap("first", "a: b"), pod("own", "serviceAccountName: brought, priorityClassName: $NS,"))...)
	runs := w.liveAndCopied(file)
	for _, ran := range runs {
		contains(w.T, digest(ran.result().Objects), "Pod host rejected admission\nConfigMap second rejected admission\nPersistentVolumeClaim large rejected admission",
			"ConfigMap first configured\nPod own created")
		ran.exits(1).finds(digest(runs[0].result().Objects))
	}
}

// policyOn denies, with its name, an object of a core resource.
func policyOn(resource, name, expression string) string {
	text := policy(name, `validations: [{expression: "`+expression+`", message: `+name+`}]`, denies)
	return strings.Replace(text, "[apps], apiVersions: [v1], resources: [deployments]", "[''], apiVersions: [v1], resources: ["+resource+"]", 1)
}

func testAccounts(w *world) {
	w.apply("platform", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: registry}]}",
		policyOn("pods", "tokenless", "!has(object.spec.volumes)"), policyOn("pods", "pulls", "has(object.spec.imagePullSecrets)"))
	const tokenless = "automountServiceAccountToken: false,"
	w.awaitRefusal(pod("probe", ""), "tokenless")
	for _, ran := range w.liveAndCopied(w.write("k8s.yaml", pod("mounting", ""), pod("pulling", tokenless), pod("nobody", tokenless+" serviceAccountName: absent,"))) {
		ran.finds("Pod mounting rejected admission", "Pod pulling created", "Pod nobody rejected admission").says(`serviceaccount \"absent\" not found`)
	}
	inNew := func(document string) string {
		return strings.Replace(document, "metadata: {", "metadata: {namespace: $NS-new, ", 1)
	}
	file := w.write("k8s.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}",
		inNew("{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: [{name: registry}], automountServiceAccountToken: false}"),
		inNew(pod("right", "serviceAccountName: app,")), inNew(pod("typo", "serviceAccountName: ap,")), inNew(pod("plain", tokenless+" imagePullSecrets: [{name: a}],")))
	for _, ran := range w.liveAndCopied(file) {
		ran.finds(w.expand("Namespace $NS-new created"), "ServiceAccount app created", "Pod right created", "Pod typo rejected admission", "Pod plain created")
	}
}

func testPoliciesOnOtherForms(w *world) {
	event := "{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: a}, eventTime: '2026-01-01T00:00:00.000000Z', action: a, reason: a, type: Normal, reportingController: a.b/c, reportingInstance: a, regarding: {namespace: $NS}}"
	same := secret("same", "data: {a: YQ==}")
	w.apply("deployer", same)
	w.apply("platform", policyOn("secrets", "frozen", "oldObject == null || object.data == oldObject.data"), policyOn("events", "silent", "false"))
	w.awaitRefusal(event, "silent")
	runs := w.liveAndCopied(w.write("k8s.yaml", event, same))
	runs[0].finds("Event a rejected admission", "Secret same unchanged")
	runs[1].finds("Event a rejected admission", "Secret same unchanged")
	runs[2].finds("Event a rejected admission", "Secret same unchecked value-unknown")
}

func testClasses(w *world) {
	sized := func(name, size string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: {storageClassName: $NS-" + name + ", accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}}"
	}
	for name, grows := range map[string]bool{"fixed": false, "elastic": true} {
		w.apply("deployer", fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS-%s}, provisioner: example.com/a, allowVolumeExpansion: %t}", name, grows), sized(name, "1Gi"))
		w.setStatus("PersistentVolumeClaim", name, map[string]any{"phase": "Bound"})
	}
	for _, ran := range w.liveAndCopied(w.write("k8s.yaml", sized("fixed", "2Gi"), sized("elastic", "2Gi"))) {
		lacks(w.T, ran.finds("PersistentVolumeClaim fixed rejected admission", "PersistentVolumeClaim elastic configured").stdout, `"inexact": true`)
	}
}

func testWebhooks(w *world) {
	w.apply("platform", `{`+admissionV1+`, kind: MutatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: $NS.example.com, sideEffects: None, failurePolicy: Ignore, `+ownSpaces+`,
 objectSelector: {matchLabels: {inject: "yes"}}, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/private-path"},
 rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]}`)
	const label = "labels: {inject: 'yes'}"
	w.apply("deployer", note("exists", label))
	for _, ran := range w.liveAndCopied(w.write("k8s.yaml", note("seen", label), note("exists", label), note("unlabelled")))[1:] {
		ran.exits(2).says("use `--cluster live`").finds("ConfigMap seen unchecked webhook", "ConfigMap exists unchanged", "ConfigMap unlabelled created")
	}
	w.wantWayToMerge(2, "k8s.yaml", "--field-manager=deployer", "--cluster=mirror")
	lacks(w.T, w.read("snapshot.json"), "private-path")
}

func testNodePorts(w *world) {
	service := func(name, namespace string, port int) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}", name, namespace, port)
	}
	w.apply("deployer", service("$NS", "default", 30011), service("own", "$NS", 30012))
	file := w.write("k8s.yaml", service("far", "$NS", 30011), service("own", "$NS", 30012), service("near", "$NS", 30012), service("free", "$NS", 30013),
		"{apiVersion: v1, kind: Service, metadata: {name: probed}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30011, ports: [{port: 80}]}}")
	runs := w.liveAndCopied(file)
	w.kubeconfig = w.kubeconfigFor(w.become("reader", file, "--cluster=mirror"))
	for _, ran := range append(runs, w.check(file, "--field-manager=deployer", "--cluster=mirror")) {
		ran.finds("Service far rejected invalid", "Service own unchanged", "Service near rejected invalid", "Service free created", "Service probed rejected invalid").says("already allocated")
	}
}

// The webhook here is never called: the objects were written while their versions converted by name, and are read as they are stored.
func testConvertedOwners(w *world) {
	version := func(name string, storage bool, properties string) string {
		return fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, %s}}}}}}", name, storage, properties)
	}
	definition := func(conversion, newer string) string {
		return "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: parts.$NS.example.com}, spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Part, plural: parts}, " +
			conversion + "versions: [" + version("v1", false, "colour: {type: string}") + ", " + version("v2", true, newer) + "]}}"
	}
	part := func(name, spec string) string { return strings.Replace(custom("Part", name, spec), "/v1", "/v2", 1) }
	w.apply("platform", definition("", "colour: {type: string}"))
	w.create("kubectl-edit", custom("Part", "kept", "size: 1"), custom("Part", "moved", "colour: red"))
	file := w.write("k8s.yaml", part("kept", "size: 2, paint: blue"), part("moved", "paint: blue"))
	w.apply("platform", definition(`conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1"}}}, `, "paint: {type: string}"))
	w.eventually("the new schema", func() bool { return w.value(part("moved", ""), ".spec.colour") == nil })
	w.check(file, "--field-manager=deployer", "--cluster=mirror").exits(1).
		finds("Part kept conflict", "- .spec.size kubectl-edit blocks force proven", "Part moved unchecked not-replayed").says("kept their places", "kubectl patch")
}

func testRandomHistoriesInEveryMode(w *world) {
	noGolden(w.T, "which of its many writes fall into one second is a matter of timing")
	const seed, histories = 20_261_225, 90
	random := rand.New(rand.NewPCG(seed, seed))
	w.writeHistories(random, histories)
	for index := range histories / 3 { // an autoscaler's two versions spell its fields differently
		name := fmt.Sprintf("h%03d", index)
		scaler := func() string {
			if random.IntN(2) == 0 {
				return hpa(name, 1+random.IntN(2))
			}
			return strings.NewReplacer("autoscaling/v2", "autoscaling/v1", "maxReplicas: 10", fmt.Sprint("maxReplicas: 10, targetCPUUtilizationPercentage: ", 50+random.IntN(2))).Replace(hpa(name, 1+random.IntN(2)))
		}
		for range 1 + random.IntN(3) {
			w.force([]string{"deployer", "Terraform", "tuner"}[random.IntN(3)], scaler())
		}
		w.write("k8s/"+name+".yaml", scaler())
	}
	w.apply("platform", policy("random", "validations: [{expression: '!has(object.spec.minReadySeconds) || object.spec.minReadySeconds < 3', message: too slow}]", denies))
	w.awaitRefusal(strings.Replace(deployment("probe", "a", 1), "spec:\n", "spec:\n  minReadySeconds: 3\n", 1), "too slow")
	runs := w.liveAndCopied("k8s")
	want := digest(runs[0].result().Objects)
	contains(w.T, want, "rejected admission", "conflict force-refused", "blocks cede", "blocks force", "configured", "HorizontalPodAutoscaler", ".spec.minReplicas")
	for _, ran := range runs[1:] {
		ran.exits(1).finds(want)
	}
}

// The cluster here is of the binary's own version, since Kubernetes 1.34 has no stable mutating policies.
func TestMutatingPolicies(t *testing.T) {
	t.Parallel()
	w := worldOn(t, ownServer(t))
	mutation := func(name, group, resource, patch string) string {
		return fmt.Sprintf(`{%[1]s, kind: MutatingAdmissionPolicy, metadata: {name: %[2]s}, spec: {reinvocationPolicy: Never, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: '%[5]s'}}],
 matchConstraints: {objectSelector: {matchLabels: {mutate: 'yes'}}, resourceRules: [{apiGroups: ['%[3]s'], apiVersions: [v1], resources: [%[4]s], operations: [CREATE, UPDATE]}]}}}
---
{%[1]s, kind: MutatingAdmissionPolicyBinding, metadata: {name: %[2]s}, spec: {policyName: %[2]s}}`, admissionV1, name, group, resource, patch)
	}
	labelled := func(document string) string {
		return strings.Replace(document, "metadata: {", "metadata: {labels: {mutate: 'yes'}, ", 1)
	}
	w.apply("platform", crd("Part", "size: {type: integer, maximum: 5}"))
	w.apply("platform", mutation("notes", "", "configmaps", `Object{data: {"not a key": "a"}}`),
		mutation("parts", "$NS.example.com", "parts", `Object{spec: Object.spec{size: object.spec.size * 2}}`),
		mutation("kinds", "apiextensions.k8s.io", "customresourcedefinitions", `Object{metadata: Object.metadata{labels: {"a": "not a value"}}}`))
	refused := []string{note("seen", "labels: {mutate: 'yes'}"), labelled(custom("Part", "large", "size: 3")), labelled(crd("Nut", "size: {type: integer}"))}
	for index, text := range []string{"not a key", "less than or equal to 5", "not a value"} {
		w.awaitRefusal(refused[index], text)
	}
	for _, ran := range w.liveAndCopied(w.write("k8s.yaml", append(refused, note("unseen"), labelled(custom("Part", "small", "size: 2")))...)) {
		ran.exits(1).finds("ConfigMap seen rejected invalid", "Part large rejected invalid", w.expand("CustomResourceDefinition nuts.$NS.example.com rejected invalid"),
			"ConfigMap unseen created", "Part small created")
		lacks(t, ran.stdout, `"inexact": true`, "leftOut")
	}
}

func TestAPolicyCannotQuoteItsSecret(t *testing.T) {
	t.Parallel()
	noGolden(t, "it is about what its reports lack")
	w := worldOn(t, ownServer(t))
	const quoting = `paramKind: {apiVersion: v1, kind: Secret}, validations: [
  {expression: 'object.spec.replicas != 2', messageExpression: "'want ' + params.data.token"},
  {expression: 'object.spec.replicas != 3', message: three is unlucky}]`
	const parameter = ", paramRef: {name: limits, namespace: $NS, parameterNotFoundAction: Deny}"
	encoded := base64.StdEncoding.EncodeToString([]byte("zqx7-token"))
	w.apply("platform", secret("limits", "stringData: {token: zqx7-token}"), policy("quotes", quoting, denies+parameter))
	w.awaitRefusal(deployment("probe", "web:1", 2), encoded)

	file := w.write("k8s.yaml", deployment("quoted", "web:1", 2), deployment("plain", "web:1", 3))
	ran := w.check(file, "--field-manager=deployer").exits(1).says("its parameter is a Secret", "three is unlucky")
	ran.finds("Deployment quoted rejected admission", "Deployment plain rejected admission")
	lacks(t, ran.stdout+ran.stderr, encoded, "zqx7")
}
