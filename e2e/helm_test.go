package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// echoChart writes all its values, and its version, into one field.
func (w *world) echoChart(folder, name, version, defaults string) {
	w.write(folder+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: "+version+"}")
	w.write(folder+"/values.yaml", defaults)
	w.write(folder+"/templates/echo.yaml", configMap(`"{{ .Release.Name }}-{{ .Chart.Name }}"`, `echo: {{ list .Chart.Version .Values | toJson | quote }} `))
}

// proposed gives the value that the deploy would put in the hot-fixed field of each object.
func (o outcome) proposed() map[string]any {
	values := map[string]any{}
	for _, object := range o.result().Objects {
		for _, conflict := range object.Conflicts {
			values[object.Name] = conflict.Proposed
		}
	}
	return values
}

// predictsEchoes hot-fixes the ConfigMaps, so that the check must say what it would write there, and holds that to the real deploy.
func (w *world) predictsEchoes(names []string, check func() outcome, deploy func() outcome) {
	w.Helper()
	for _, name := range names {
		w.patch("kubectl-edit", configMap(name, "echo: edited"))
	}
	predicted := check().exits(1).proposed()
	deploy().exits(0)
	for _, name := range names {
		equal(w.T, "the prediction for "+name, predicted[name], w.value(configMap(name, ""), ".data.echo"))
	}
}

func TestHelmFlags(t *testing.T) {
	t.Parallel()
	needHelm(t)
	for name, flags := range map[string][]string{
		"no values reuse the old ones": nil,
		"any value drops them":         {"--set", "new=1"},
		"reset":                        {"--reset-values"},
		"reuse":                        {"--reuse-values", "--set", "nested.new=1,gone=null"},
		"reset, then reuse":            {"--reset-then-reuse-values", "--set", "nested.new=1"},
		"reset wins":                   {"--reuse-values", "--reset-values"},
		"files":                        {"-f", "a.yaml,b.yaml", "-f", "c.yaml"},
		"each kind of set":             {"--set-string", "s=007,t=true", "--set-file", "file=motd.txt", "--set-json", `j=[1,{"a":null}]`, "--set-json", `{"nested":{"k":1.5}}`, "--set-literal", `l=a,b=\{c}`},
		"in Helm's order":              {"--set-literal", "a=4", "--set-file", "a=motd.txt,b=motd.txt", "--set-string", "a=2,b=2,c=2", "--set", "a=1,b=1,c=1,d=1", "--set-json", "a=0,b=0,c=0,d=0,e=0", "-f", "a.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.echoChart("chart", "echo", "1.0.0", "{size: small, retired: 1}")
			w.exec("", "helm", "install", "web", "./chart", "--set", "nested.old=kept,gone=soon,count=3").exits(0)
			w.echoChart("chart", "echo", "1.1.0", "{size: large, added: 1}")
			w.write("a.yaml", "{a: file, e: file, f: [1]}")
			w.write("b.yaml", "{f: [2], nested: {b: 1}}")
			w.write("c.yaml", "{nested: {c: 1}}")
			w.write("motd.txt", "\ufeffone\r\ntwo")
			w.predictsEchoes([]string{"web-echo"},
				func() outcome {
					return w.check(append([]string{"chart", "--release=web", "--deployer=helm"}, flags...)...)
				},
				func() outcome {
					return w.exec("", "helm", append([]string{"upgrade", "web", "./chart", "--force-conflicts"}, flags...)...)
				})
		})
	}
}

func TestHelmKeysInTheConfigFile(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	w.echoChart("deploy/chart", "echo", "1.0.0", "{}")
	w.exec("", "helm", "install", "web", "./deploy/chart", "--set", "old=1").exits(0)
	w.write("deploy/motd.txt", "hello")
	w.write("deploy/preflight.yaml", `{version: 1, paths: [chart], release: web, deployer: helm, reuseValues: true, noHooks: true, skipCrds: true,
 setString: [s=1], setFile: [f=motd.txt], setJson: ['j=[1]'], setLiteral: ['l=a,b']}`)
	w.predictsEchoes([]string{"web-echo"}, func() outcome {
		return w.check("--config=deploy/preflight.yaml").says("--set-string s=VALUE --set-file f=deploy/motd.txt --set-json j=VALUE --set-literal l=VALUE --reuse-values --no-hooks --skip-crds")
	}, func() outcome {
		return w.exec("", "helm", strings.Fields("upgrade web ./deploy/chart --force-conflicts --reuse-values --set-string s=1 --set-file f=deploy/motd.txt --set-json j=[1] --set-literal l=a,b")...)
	})
}

func TestReusedValuesStaySecret(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	const phrase = "correct-horse-battery"
	w.writeChart(map[string]string{"templates/more.yaml": secret("login", "stringData: {a: {{ .Values.phrase }} }") + "---\n" + configMap("about", "a: b")})
	w.helm("--set phrase=" + phrase).exits(0)
	w.patch("kubectl-edit", configMap("about", "a: edited"))
	w.write("chart/templates/more.yaml", configMap("about", "a: {{ .Values.phrase | upper }} "))
	lacks(t, w.check("chart").exits(1).says(`"valueState": "redacted"`).stdout, phrase, strings.ToUpper(phrase))

	w.run("snapshot", "chart", "--output=snapshot.json").exits(0)
	lacks(t, w.read("snapshot.json"), phrase, strings.ToUpper(phrase))
	w.check("chart", "-n", "$NS", "--state=snapshot.json", "--reuse-values").exits(2).says("those cannot be read")
	w.write("chart/templates/more.yaml", "")
	w.run("check", "chart", "-n", "$NS", "--state=snapshot.json").exits(2).says("Incomplete", "reuses any values")
}

func TestRemoteCharts(t *testing.T) {
	t.Parallel()
	needHelm(t)
	for name, flags := range map[string]func(*host) string{
		"a repository":   func(h *host) string { return "web --repo " + h.URL + " --version 1.1.0" },
		"a range":        func(h *host) string { return "web --repo " + h.URL + " --version ^1" },
		"the latest":     func(h *host) string { return "web --repo " + h.URL },
		"a saved name":   func(*host) string { return "saved/web --version 1.0.0" },
		"a registry":     func(h *host) string { return "oci://" + h.address() + "/charts/web --version 1.1.0" },
		"a tag in there": func(h *host) string { return "oci://" + h.address() + "/charts/web:1.2.0" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			h := w.newHost()
			for _, version := range []string{"1.0.0", "1.1.0", "1.2.0", "2.0.0"} {
				w.echoChart("upstream", "web", version, "{}")
				h.push(version, w.pack("upstream", "web"))
			}
			w.exec("", "helm", "repo", "add", "saved", h.URL).exits(0)
			w.exec("", "helm", "install", "web", "./upstream").exits(0)
			chart := strings.Fields(flags(h))
			w.run(append([]string{"check"}, chart...)...).exits(2).says("--allow-host")
			w.predictsEchoes([]string{"web-web"},
				// The base cannot show which version its own pipeline named.
				func() outcome { return w.check(append(chart, h.allowed(), "--base=.")...) },
				func() outcome {
					return w.exec("", "helm", slices.Concat([]string{"upgrade", "web", "--force-conflicts", "--plain-http"}, chart)...)
				})
		})
	}
}

func TestMissingDependencies(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	h := w.newHost()
	push := func(version string) {
		w.echoChart("upstream", "web", version, "{}")
		h.push(version, w.pack("upstream", "web"))
	}
	push("1.0.0")
	w.echoChart("library", "near", "0.1.0", "{}")
	depend := func(versions string) {
		w.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: web, version: '"+versions+"', repository: '"+h.URL+"'}, {name: near, version: 0.1.0, repository: 'file://../library'}]}")
	}
	depend("^1")
	w.exec("", "helm", "repo", "add", "saved", h.URL).exits(0)
	w.exec("", "helm", "install", "shop", "./chart", "--dependency-update").exits(0)
	w.ok(os.RemoveAll(filepath.Join(w.dir, "chart/charts")))
	push("1.1.0")
	w.predictsEchoes([]string{"shop-web", "shop-near"}, func() outcome {
		ended := w.check("chart", "--set=web.a=1", h.allowed())
		left, _ := filepath.Glob(filepath.Join(w.dir, "chart/*"))
		equal(t, "the chart's files", fmt.Sprint(seq.Map(left, filepath.Base)), "[Chart.lock Chart.yaml]")
		equal(t, "the cached answer", w.check("chart", "--set=web.a=1", "--offline").stdout, ended.stdout)
		return ended
	}, func() outcome {
		return w.exec("", "sh", "-ec", "helm dependency build chart; helm upgrade shop ./chart --set=web.a=1 --force-conflicts")
	})

	w.ok(os.RemoveAll(filepath.Join(w.dir, "chart/charts")))
	w.run("check", "chart", "--offline", "--cache-dir=empty").exits(2).says("depends on web", "not in the cache")
	for _, versions := range []string{"^1.1", ">=1"} {
		depend(versions)
		w.run("check", "chart", h.allowed()).exits(2).says("helm dependency update")
		w.exec("", "helm", "dependency", "build", "chart").exits(1)
	}

	w.write("twice/Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: twice, version: 1.0.0, dependencies: "+
		"[{name: web, alias: old, version: 1.0.0, repository: %[1]q}, {name: web, alias: new, version: 1.1.0, repository: %[1]q}]}", h.URL))
	w.check("twice", h.allowed()).exits(0).finds("ConfigMap twice-new created", "ConfigMap twice-old created")
}

const keepsPassword = `{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
{{- if and .Release.IsUpgrade (not $old) }}{{ fail "give the current password" }}{{ end }}
{{- $password := (($old.data).password | default "" | b64dec) | default (randAlphaNum 12) }}
`

func TestLookup(t *testing.T) {
	w := newWorld(t)
	needHelm(t)
	const rotated = "rotated-by-hand"
	w.create("platform", configMap("zone", "name: north"))
	facts := `zone: {{ (lookup "v1" "ConfigMap" .Release.Namespace "zone").data.name }}, services: "{{ len (lookup "v1" "Service" .Release.Namespace "").items }}"`
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.write("chart/templates/all.yaml", keepsPassword+secret("db", "data: {password: {{ b64enc $password }} }"), configMap("facts", facts),
		configMap("derived", "a: {{ upper $password | quote }} "), configMap("probe-{{ randAlpha 5 | lower }}", ""))
	w.helm("").exits(0)
	w.patch("kubectl-patch", secret("db", "stringData: {password: "+rotated+"}"))
	w.helm("").exits(0)
	secrets := []string{rotated, strings.ToUpper(rotated), base64.StdEncoding.EncodeToString([]byte(rotated))}
	w.run("snapshot", "chart", "--output=snapshot.json").exits(0)
	lacks(t, w.read("snapshot.json"), secrets...)
	w.dump("dump.yaml", secret("db", ""), configMap("zone", ""), configMap("facts", ""), configMap("derived", ""))
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--state=snapshot.json", "--state=dump.yaml"} {
		// The dump lacks Helm's record, so what the upgrade deletes is not known there.
		result := w.check("chart", "-n", "$NS", mode, "--fail-on=blocks,overwrites,rejected,harm").exits(0).result()
		contains(t, digest(result.Objects), "Secret db unchanged\nConfigMap facts unchanged\nConfigMap derived ")
		equal(t, mode+" is inexact", result.Objects[2].Inexact, mode == "--state=snapshot.json")
		equal(t, "a lookup is left out in "+mode, slices.ContainsFunc(result.LeftOut, func(gap api.Omission) bool { return gap.Cause == api.OmittedLookup }), false)
	}

	w.patch("kubectl-edit", configMap("derived", "a: edited"))
	for _, command := range []string{"check", "drift"} {
		lacks(t, w.run(command, "chart", "--format=json").exits(1).says(`"valueState": "redacted"`).stdout, secrets...)
	}
	w.run("rbac", "chart", "--cluster=mirror").exits(0).says("- services\n")
	w.create("platform", configMap("neighbour", "url: 'db://"+rotated+"'"))
	w.run("snapshot", "chart", "--output=wider.json").exits(0)
	lacks(t, w.read("wider.json"), rotated)

	// Where the Secret may not be read, neither may what the last deploy made of it be shown.
	w.helm("--force-conflicts").exits(0)
	admin := w.kubeconfig
	w.kubeconfig = w.kubeconfigFor(w.become("blind", "--cluster=mirror", w.write("plain.yaml", configMap("a", ""))))
	w.write("chart/templates/all.yaml", configMap("derived", `a: {{ ((lookup "v1" "Secret" .Release.Namespace "db").data).password | default "none" }} `))
	lacks(t, w.run("drift", "chart", "--cluster=mirror", "--format=json").says("Its chart looks up").stdout, secrets...)
	w.kubeconfig = admin

	w.write("chart/templates/all.yaml", keepsPassword+`{{ $_ := lookup "v1" "Pod" .Release.Namespace "web" }}{{ $_ := lookup "v1" "Pod" .Release.Namespace $password }}`+"\n"+configMap("facts", facts))
	w.run("check", "chart", "-n", "$NS", "--state=snapshot.json").exits(2).says("an object that is looked up by `chart/Chart.yaml` could not be read", "Pod "+w.namespace+"/web")
	lacks(t, w.run("rbac", "chart").exits(0).stdout, rotated)
	w.write("chart/templates/all.yaml", `{{ (lookup "v1" "Pod" .Release.Namespace "web").spec.nodeName }}`)
	w.check("chart", "-n", "$NS", "--state=snapshot.json").exits(2).says("That may be because it looks up")
	w.write("chart/templates/all.yaml", `{{ lookup "absent.example.com/v1" "Widget" "" "" }}`)
	agree(t, w.check("chart"), w.helm(""), true)

	w.write("chart/templates/all.yaml", configMap("facts", `zone: {{ ((lookup "v1" "ConfigMap" .Release.Namespace "zone").data).name | default "unknown" }} `))
	w.check("chart", "--deployer=argocd").exits(1).says(`"proposed": "unknown"`, "finds nothing when Argo CD deploys it")
}
