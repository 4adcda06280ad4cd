package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// stem starts every planted value. It is six bytes long, so its base64 starts every encoded one.
const stem = "Zq7kxv"

// breaker plants values in inputs, and breaks those as a slip of the hand would.
type breaker struct {
	*rand.Rand
	planted int
}

// plant gives each place its own value, so that one which the guard has learnt covers for no other.
func (b *breaker) plant(text string) string {
	return regexp.MustCompile(`PLAIN|ENCODED`).ReplaceAllStringFunc(text, func(place string) string {
		b.planted++
		value := fmt.Sprintf("%s%04d", stem, b.planted)
		if place == "ENCODED" {
			return base64.StdEncoding.EncodeToString([]byte(value))
		}
		return value
	})
}

func (b *breaker) spoil(text string) string {
	slips := []string{"*", "&", "!!int ", "{", "}", "[", "]", "{{ ", " }}", `"`, "'", ": ", "- ", "\t", "\n", "\n  ", "|", "@", "${", "=", ",", "\\"}
	text = b.plant(text)
	for range 1 + b.IntN(2) {
		lines := strings.SplitAfter(text, "\n")
		at := b.IntN(len(lines))
		line, slip := lines[at], slips[b.IntN(len(slips))]
		// A slip goes between words, where it leaves the value whole to be found.
		gaps := regexp.MustCompile(`^|$|[ :=,.{}\[\]]`).FindAllStringIndex(line, -1)
		gap := gaps[b.IntN(len(gaps))]
		lines[at] = []string{
			"", line + line, "  " + line, strings.TrimPrefix(line, "  "), strings.TrimSuffix(line, "\n") + " ",
			line[:gap[0]] + line[gap[1]:], line[:gap[1]] + slip + line[gap[1]:], line[:gap[1]] + slip + line[gap[1]:], strings.Replace(line, stem, slip+stem, 1),
		}[b.IntN(9)]
		text = strings.Join(lines, "")
	}
	return text
}

func (b *breaker) pick(texts ...string) string { return texts[b.IntN(len(texts))] }

// write plants in all the files, and breaks one of those named.
func (b *breaker) write(w *world, folder string, files map[string]string, breakable ...string) {
	broken := b.pick(breakable...)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if name == broken {
			w.write(folder+"/"+name, b.spoil(files[name]))
		} else {
			w.write(folder+"/"+name, b.plant(files[name]))
		}
	}
}

var plantedSecret = secret("login", "stringData:\n  a: PLAIN\n  b: |\n    PLAIN\ndata:\n  c: ENCODED")

func (b *breaker) chart() map[string]string {
	use := b.pick(
		"{{ tpl (toYaml .Values.env) . | indent 2 }}", "  a: {{ .Values.env.greeting | b64enc }}", "  a: {{ mustFromJson .Values.env.greeting }}",
		`{{ fail (printf "too weak: %s" (b64enc .Values.env.greeting)) }}`, "{{ range .Values.env.greeting }}{{ end }}", "  a: {{ index .Values.env.greeting .Values.list }}",
		"  a: {{ include .Values.env.greeting . }}", "  a: {{ semverCompare .Values.env.greeting \"1\" }}", "  a: {{ \"PLAIN\" | quote }}", "  a: PLAIN",
	)
	return map[string]string{
		"Chart.yaml":            "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"values.yaml":           "password: PLAIN\nlist:\n- PLAIN\nenv:\n  greeting: PLAIN\n  url: " + b.pick(`"{{ .Values.db.host }}"`, `"{{ if }}"`, "none") + "\n",
		"values.schema.json":    `{"properties": {"password": {"pattern": "` + b.pick(".", ".", ".", "^[a-z]$") + `"}}}`,
		"templates/secret.yaml": secret("login", "stringData:\n"+use+"\n  b: {{ .Values.password }}"),
		"templates/web.yaml":    deployment("web", "web:2", 2) + "          env:\n          - {name: A, value: {{ .Values.password }} }\n          imagePullPolicy: {{ first .Values.list }}\n",
	}
}

func TestBrokenInputLeaksNoValue(t *testing.T) {
	noGolden(t, "its reports on hundreds of broken files are too long to read")
	w := newWorld(t)
	const seed = 20_261_226
	b, h := &breaker{Rand: rand.New(rand.NewPCG(seed, seed))}, w.newHub()
	var all strings.Builder
	h.interfere = func(_ http.ResponseWriter, request *http.Request, _ http.Handler) bool {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		all.WriteString(request.URL.String() + string(body))
		return false
	}
	record := func(ended outcome) { all.WriteString(ended.stdout + ended.stderr) }
	everywhere := func(path string, flags ...string) {
		for _, command := range []string{"check", "check --format=markdown", "check --deployer=flux -n $NS", "drift --format=json", "fix --dry-run", "snapshot --output=-"} {
			record(w.run(slices.Concat(strings.Fields(command), flags, []string{path, "--field-manager=deployer"})...))
		}
		ran := w.action(h, "pull_request", "paths="+path, "status-context=gate")
		record(ran.outcome)
		all.WriteString(ran.summary + fmt.Sprint(ran.outputs) + w.read(ran.outputs["report-json"]) + w.read(ran.outputs["report-markdown"]))
	}
	w.autoscaledWeb("deployer")
	w.patch("kubectl-edit", deployment("web", "web:1", 0)+"          env: [{name: A, value: edited}]")
	w.create("kubectl-edit", b.plant(plantedSecret), configMap("settings", ""),
		b.plant("{apiVersion: v1, kind: ConfigMap, metadata: {name: sh.helm.release.v1.web.v1, labels: {owner: helm}}, data: {release: PLAIN}}"))

	for index := range 150 {
		b.write(w, fmt.Sprint("k8s/plain-", index), map[string]string{"s.yaml": b.pick(plantedSecret, deployment("web", "web:1", 2)+"---\n"+plantedSecret)}, "s.yaml")
	}
	for index := range 100 {
		b.write(w, fmt.Sprint("k8s/overlay-", index), map[string]string{
			"kustomization.yaml": "resources:\n- s.yaml\nsecretGenerator:\n- name: made\n  literals:\n  - a=PLAIN\n  envs:\n  - s.env\npatches:\n- path: patch.yaml\n" +
				"- target: {name: login}\n  patch: |\n    - op: " + b.pick("add", "test") + "\n      path: /stringData/d\n      value: PLAIN\n",
			"s.yaml": plantedSecret, "patch.yaml": plantedSecret, "s.env": "B=PLAIN\nC=PLAIN\n",
		}, "kustomization.yaml", "kustomization.yaml", "s.yaml", "patch.yaml", "s.env")
		b.write(w, fmt.Sprint("k8s/chart-", index), b.chart(), "templates/secret.yaml", "templates/secret.yaml", "none")
	}
	// Each has a cede to suggest, and the first has a Secret on the same line.
	for index, neighbour := range []string{`, {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "other"}, "stringData": {"a": "PLAIN"}}`, ""} {
		name := fmt.Sprint("line-", index)
		w.apply("deployer", deployment(name, "web:1", 2), hpa(name, 2))
		w.scale("kube-controller-manager", name, 5)
		line := `{"apiVersion": "v1", "kind": "List", "items": [` + strings.ReplaceAll(w.json(w.decode(deployment(name, "web:1", 2))[0]), "\n", "") + neighbour + "]}\n"
		h.changed(w, w.write("k8s/"+name+".json", b.plant(line)), 1, 1)
	}
	everywhere("k8s")
	w.write("whole/all.yaml", b.plant(plantedSecret), configMap("settings", ""))
	record(w.run("snapshot", "whole", "--output=-").exits(0))

	// A fault in the values, the state or a seed ends its run, so each needs one of its own.
	for index := range 12 {
		folder := fmt.Sprint("values-", index)
		b.write(w, folder, b.chart(), "values.yaml")
		b.write(w, folder, map[string]string{"more.yaml": "env:\n  other: PLAIN\n  more: [PLAIN]\n", "state": plantedSecret}, "more.yaml", "state")
		record(w.run("check", folder, "--values", folder+"/more.yaml", "--set", b.spoil("env.set=PLAIN,list={PLAIN}")))
		record(w.action(h, "pull_request", "paths="+folder, "values="+folder+"/more.yaml", "state="+b.pick(folder+"/state", "")).outcome)
	}

	contains(t, all.String(), "Helm cannot render", "Kustomize cannot build", "Invalid YAML", "Unsupported value", "::error file=", "ssa-preflight-snapshot", "/issues/7/comments", "/pulls/7/reviews", `"valueState": "redacted"`)
	lacks(t, all.String(), stem, base64.StdEncoding.EncodeToString([]byte(stem)))
}
