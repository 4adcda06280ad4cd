package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

func TestNoSecretValueReachesAnyOutput(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	// Every value holds one of these. The first is nine bytes long, so its base64 is the same wherever a value starts with it.
	const word, digits = "hunter2xy", "987654321"
	encoded := base64.StdEncoding.EncodeToString([]byte(word))
	w.apply("other", secret("data", "data: {a: "+encoded+"AAAA}"), secret("text", "stringData: {a: "+word+"live}"), secret("frozen", "immutable: true\nstringData: {a: "+word+"}"))
	w.clientSide("kubectl-client-side-apply", secret("annotated", "stringData: {a: "+word+"}"))
	w.create("externalsecrets.external-secrets.io/db", secret("synced", "data: {a: "+encoded+", b: "+encoded+"}"), secret("inline", "data: {a: "+encoded+"}"))
	w.patch("kubectl-edit", secret("data", "data: {added: "+encoded+"}"), "{apiVersion: v1, kind: Secret, metadata: {name: text, annotations: {backup: "+word+"}}}")
	w.apply("platform", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
 matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]},
 validations: [{expression: "!object.metadata.name.startsWith('echoed')", messageExpression: "'no ' + object.data.a"}]}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny],
 matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}}}`)
	w.eventually("the policy", func() bool {
		err := w.writer.DryRun(t.Context(), w.ref(kube.Secret.WithVersion("v1"), "", "echoed"), kube.Apply("a", w.decode(secret("echoed", "data: {a: YQ==}"))[0].Object, false)).Err
		return err != nil
	})

	valid := []string{
		secret("data", "data: {a: "+encoded+"BBBB}"), secret("text", "stringData: {a: "+word+"new}"), secret("frozen", "immutable: true\nstringData: {a: "+word+"2}"),
		secret("annotated", "stringData: {a: "+word+"2}"), secret("echoed", "data: {a: "+encoded+"}"),
		secret("synced", "data:\n  mine: "+encoded+"\n  a: "+encoded+"CCCC # "+word+"\n  b: |-\n    "+encoded+"DDDD"),
		secret("inline", "data: {mine: "+encoded+", a: "+encoded+"CCCC}"),
		secret("warned", "type: kubernetes.io/tls\nstringData: {tls.crt: "+word+", tls.key: "+word+"}"),
		secret("docker", "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: "+word+"}"),
	}
	for index, body := range []string{"stringData: {a: " + digits + "}", "stringData: {a: [" + word + "]}", "data: " + word, "data: {a: " + word + "!}", "stringData: {'" + word + " x': b}", "stringData: {a: '${" + word + "}'}"} {
		valid = append(valid, secret(fmt.Sprint("wrong-", index), body))
	}
	w.write("k8s/valid.yaml", valid...)
	h.changed(w, "k8s/valid.yaml", 1, 200)
	var broken []string
	for _, value := range []string{"*" + word, "{{" + word + "}}", "!!int " + word, `"` + word + `\q"`, word + ": x", "@" + word, "[" + word} {
		broken = append(broken, secret("broken", "stringData:\n  a: "+value))
	}
	w.write("k8s/broken.yaml", broken...)
	w.write("k8s/broken.json", `{"apiVersion": "v1", "kind": "Secret", "stringData": {"a": `+word+`"}`)
	w.write("k8s/literal/kustomization.yaml", "secretGenerator: [{name: a, literals: ["+word+"]}]")
	w.write("k8s/patched/kustomization.yaml", "patches: [{patch: 'stringData: {a: "+word+"}'}]")
	w.write("k8s/anchored/kustomization.yaml", "resources: [secret.yaml]")
	w.write("k8s/anchored/secret.yaml", broken[0])
	w.writeChart(map[string]string{
		"templates/secret.yaml": secret("charted", "stringData:\n  a: {{ .Values.password }}"), "templates/parse.yaml": "{{ if .Values.parse }}{{ mustFromJson .Values.password }}{{ end }}{{ range .Values.list }}{{ end }}",
	})

	var all strings.Builder
	record := func(ended outcome) { all.WriteString(ended.stdout + ended.stderr) }
	for _, flags := range []string{"", "--format json", "--format markdown", "--force-conflicts --format json", "--deployer flux", "--deployer kubectl-client-side --format json", "--cluster mirror --format json"} {
		record(w.run(append([]string{"check", "k8s", "--field-manager", "deployer"}, strings.Fields(flags)...)...).exits(1))
	}
	contains(t, all.String(), `"valueState": "redacted"`, "-  a: (hidden)", `"cause": "admission"`, "warning about this Secret")
	record(w.drift("k8s", "--field-manager", "deployer").exits(1).says(".data.added"))
	record(w.run("fix", "k8s", "--field-manager", "deployer", "--dry-run").exits(0))
	record(w.run("check", "k8s/valid.yaml", "--seed", "a=k8s/valid.yaml").exits(2))
	record(w.run("check", "k8s/valid.yaml", "--state", "k8s/broken.yaml").exits(2))
	for _, set := range []string{"password=*" + word, "password=" + digits, "parse=true,password=" + word, "password=a," + word, "list=" + word} {
		record(w.check("chart", "--set", set))
	}

	record(w.run("snapshot", "k8s/valid.yaml", "--field-manager", "deployer", "--output", "snapshot.json").exits(0))
	record(w.check("k8s/valid.yaml", "--state", "snapshot.json", "--field-manager", "deployer", "-n", "$NS").exits(1).says(`"valueState": "unknown"`))
	ran := w.action(h, "pull_request")
	record(ran.exits(1))
	all.WriteString(w.read("snapshot.json") + ran.summary + h.comment(w) + w.read(ran.outputs["report-json"]) + w.read(ran.outputs["report-markdown"]) + fmt.Sprint(ran.outputs))
	for _, suggestion := range h.suggestions {
		all.WriteString(suggestion.GetBody())
	}
	equal(t, "the suggestions", len(h.suggestions), 1)
	lacks(t, all.String(), word, digits, encoded, w.server.config.BearerToken)
}

func TestSecretsValueIsHiddenWhereverItLands(t *testing.T) {
	w := newWorld(t)
	w.apply("deployer", secret("login", "stringData: {password: old-hunter2}"))
	w.create("kubectl-edit", configMap("settings", "dsn: 'db://old-hunter2@host', mode: debug"))
	file := w.write("k8s.yaml", secret("login", "stringData: {password: new-hunter2}"), configMap("settings", "dsn: 'db://new-hunter2@host', mode: quiet"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: labelled, labels: {a: new-hunter2 x}}}")
	ended := w.check(file, "--field-manager=deployer", "--show-values=all").exits(1).says(`"live": "debug"`, "metadata.labels: Invalid value")
	lacks(t, ended.stdout, "hunter2")
}

func TestSuggestionNeverQuotesASecretsLine(t *testing.T) {
	w, h := conflictingPullRequest(t)
	oneLine := func(documents ...string) string {
		encoded, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": w.decode(documents...)})
		w.ok(err)
		return string(encoded) + "\n"
	}
	h.changed(w, w.write("k8s/web.yaml", oneLine(deployment("web", "web:2", 2), secret("pin", "stringData: {a: '4711'}"))), 1, 1)
	w.action(h, "pull_request").exits(1)
	equal(t, "the suggestions beside a Secret", len(h.suggestions), 0)
	h.changed(w, w.write("k8s/web.yaml", oneLine(deployment("web", "web:2", 2), configMap("plain", ""))), 1, 1)
	w.action(h, "pull_request").exits(1)
	equal(t, "the suggestions", len(h.suggestions), 1)
}
