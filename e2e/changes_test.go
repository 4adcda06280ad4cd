package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// changes requires the effects of a report: a line for each field, restart and mark, but none for a default.
func (o outcome) changes(want ...string) outcome {
	o.Helper()
	var got []string
	for _, object := range o.result().Objects {
		name := object.Kind + " " + object.Name
		if object.Body != nil {
			got = append(got, name+" is new")
		}
		for _, each := range object.Diff {
			if each.NoiseClass != api.NoiseDefault {
				got = append(got, name+" "+diffLine(each))
			}
		}
		for _, restart := range object.Restarts {
			verb := map[bool]string{true: "restarts", false: "does not restart"}[restart.Restarts]
			got = append(got, fmt.Sprint(name, " ", verb, " ", restart.Name))
		}
		for _, mark := range object.Marks {
			got = append(got, name+" "+string(mark.Code))
		}
	}
	equal(o.T, "the changes", strings.Join(got, "\n"), strings.Join(want, "\n"))
	return o
}

func diffLine(each api.FieldDiff) string {
	field := strings.TrimPrefix(each.Field, `.spec.template.spec.containers[name="app"]`)
	line := fmt.Sprint(field, " ", fields.JSON(each.Before), " ", fields.JSON(each.After))
	if each.Hidden {
		line = fmt.Sprint(field, " ", each.Type, " hidden")
	}
	if each.Earlier {
		line += " earlier"
	}
	return strings.TrimSpace(line + " " + string(each.NoiseClass))
}

// unfoldedPart is what a reader of a comment sees before opening anything.
func unfoldedPart(comment string) string {
	depth := 0
	return strings.Join(seq.Where(strings.Split(comment, "\n"), func(line string) bool {
		isShown := depth == 0
		depth += strings.Count(line, "<details") - strings.Count(line, "</details>")
		return isShown
	}), "\n")
}

// deployed applies the manifests, makes them the base, and gives the arguments of a check against it.
func (w *world) deployed(manifests ...string) []string {
	w.apply("deployer", manifests...)
	w.write("k8s/all.yaml", manifests...)
	return []string{"k8s", "--field-manager=deployer", w.commit()}
}

func withContainer(workload string, settings ...string) string {
	return workload + "          " + strings.Join(settings, "\n          ") + "\n"
}

func annotated(manifest, annotations string) string {
	return strings.Replace(manifest, "metadata:\n", "metadata:\n  annotations: {"+annotations+"}\n", 1)
}

func TestDiffIsTheSameInEveryMode(t *testing.T) {
	w := checkoutOn(t, live)
	arguments := w.deployed(
		withContainer(deployment("web", "web:1.9.0", 2), "resources: {limits: {cpu: 1, memory: 1Gi}}",
			"env: [{name: A, value: one}, {name: B, value: two}]"),
		secret("db", "stringData: {kept: tr0ub4dor, changed: f1rst-value, dropped: g0ne-value}"),
	)
	w.write("k8s/all.yaml",
		withContainer(deployment("web", "web:2.0.0", 2), "resources: {limits: {cpu: 1000m, memory: 2048Mi}}",
			"env: [{name: NEW, value: first}, {name: A, value: one}, {name: B, value: two}]",
			"securityContext: {privileged: true}", "ports: [{containerPort: 80}]"),
		secret("db", "stringData: {kept: tr0ub4dor, changed: sec0nd-value, dropped: g0ne-value, added: n3w-value}"),
		configMap("fresh", "a: b"),
	)
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--cluster=embedded"} {
		ran := w.check(append(arguments, mode)...).exits(0).changes(
			`Deployment web .env[name="NEW"].name null "NEW"`,
			`Deployment web .env[name="NEW"].value null "first"`,
			`Deployment web .image "web:1.9.0" "web:2.0.0"`,
			`Deployment web .ports[containerPort=80,protocol="TCP"].containerPort null 80`,
			`Deployment web .resources.limits.memory "1Gi" "2Gi"`,
			`Deployment web .securityContext.privileged null true`,
			"Deployment web restarts web", "Deployment web major-version", "Deployment web privilege",
			"Secret db .data.added added hidden", "Secret db .data.changed changed hidden",
			"ConfigMap fresh is new",
		)
		lacks(t, ran.stdout, "tr0ub4dor", "f1rst", "sec0nd", "n3w-value")
	}
}

func TestWhatRestarts(t *testing.T) {
	w := checkoutOn(t, live)
	using := func(name, annotations string) string {
		workload := withContainer(deployment(name, "app:1", 1), "envFrom: [{configMapRef: {name: settings}}]")
		return annotated(workload, annotations)
	}
	otherKey := withContainer(deployment("other-key", "app:1", 1),
		"env: [{name: B, valueFrom: {configMapKeyRef: {name: settings, key: b}}}]")
	summed := func(sum string) string {
		return strings.Replace(deployment("summed", "app:1", 1), "      labels:", "      annotations: {checksum/config: "+sum+"}\n      labels:", 1)
	}
	stays := []string{using("reloaded", "reloader.stakater.com/auto: 'true'"), using("stale", ""), otherKey}
	arguments := w.deployed(append(stays, configMap("settings", "a: one, b: same"), summed("aa"), deployment("scaled", "app:1", 1))...)
	w.apply("another-team", using("outsider", "configmap.reloader.stakater.com/reload: settings"))
	w.write("k8s/all.yaml", append(stays, configMap("settings", "a: two, b: same"), summed("bb"), deployment("scaled", "app:1", 3))...)

	w.check(arguments...).exits(0).changes(
		`ConfigMap settings .data.a "one" "two"`,
		"ConfigMap settings restarts reloaded", "ConfigMap settings does not restart stale", "ConfigMap settings restarts outsider",
		`Deployment summed .spec.template.metadata.annotations.checksum/config "aa" "bb" checksum`, "Deployment summed restarts summed",
		"Deployment scaled .spec.replicas 1 3",
	)
	comment := w.run(append([]string{"check", "--format=markdown"}, arguments...)...).exits(0).stdout
	contains(t, unfoldedPart(comment), "**Does not restart** "+w.expand("`Deployment $NS/stale`"), "Reloader", w.expand("`Deployment $NS/summed`"))
	lacks(t, unfoldedPart(comment), "other-key", "aa")
}

func TestEarlierChangesAreKeptApart(t *testing.T) {
	w := checkoutOn(t, live)
	w.apply("deployer", deployment("web", "web:1.0", 2))
	w.write("k8s/all.yaml", deployment("web", "web:1.1", 2), configMap("merged", "a: b"))
	base := w.commit()
	w.write("k8s/all.yaml", deployment("web", "web:1.1", 3), configMap("merged", "a: b"))

	w.check("k8s", "--field-manager=deployer", base).exits(0).changes(
		"Deployment web .spec.replicas 2 3", `Deployment web .image "web:1.0" "web:1.1" earlier`,
		"Deployment web restarts web", "ConfigMap merged is new",
	)
	comment := w.run("check", "k8s", "--field-manager=deployer", base, "--format=markdown").exits(0).says("| `1.0` | `1.1` |").stdout
	contains(t, unfoldedPart(comment), "+ spec.replicas: 3", "Not from this change")
	lacks(t, unfoldedPart(comment), "1.1", "Nothing restarts")
}

func TestServersOwnChoicesAreNotPredicted(t *testing.T) {
	w := checkoutOn(t, live)
	service := func(kind string) string {
		return named("Service", "web", "", "spec: {type: "+kind+", ports: [{port: 80}]}")
	}
	arguments := w.deployed(service("ClusterIP"))
	w.write("k8s/all.yaml", service("NodePort"))
	w.check(arguments...).exits(0).changes(`Service web .spec.type "ClusterIP" "NodePort"`).says(`"after": "(chosen by the cluster)"`)
}

// relabelled is a chart's 48 objects, all of which carry its version.
func relabelled(version string) []string {
	labels := fmt.Sprintf("metadata:\n  labels: {helm.sh/chart: shop-%[1]s, app.kubernetes.io/version: %[1]s}\n", version)
	manifests := []string{deployment("web", "web:"+version, 2)}
	for index := range 47 {
		manifests = append(manifests, configMap(fmt.Sprint("part-", index), "a: b"))
	}
	return seq.Map(manifests, func(each string) string { return strings.Replace(each, "metadata:\n", labels, 1) })
}

func TestBumpThatRelabelsEverythingIsShort(t *testing.T) {
	noGolden(t, "it is about the comment")
	w := checkoutOn(t, live)
	arguments := w.deployed(relabelled("1.4.0")...)
	w.write("k8s/all.yaml", relabelled("1.5.0")...)
	comment := unfoldedPart(w.run(append([]string{"check", "--format=markdown"}, arguments...)...).exits(0).stdout)
	contains(t, comment, "| `1.4.0` | `1.5.0` |", "**Restarts**", "Noise: 96 version labels")
	lines := seq.Where(strings.Split(comment, "\n"), func(line string) bool { return line != "" })
	if len(lines) > 15 {
		t.Errorf("the comment has %d unfolded lines, want at most 15:\n%s", len(lines), comment)
	}
}

func TestRuleAddsNoise(t *testing.T) {
	w := checkoutOn(t, live)
	w.write(".ssa-preflight.yaml", "version: 1\nrules: [{action: noise, field: .data.built, reason: Stamped by each build}]")
	arguments := w.deployed(configMap("info", "built: monday, mode: slow"))
	w.write("k8s/all.yaml", configMap("info", "built: tuesday, mode: fast"))
	w.check(arguments...).exits(0).changes(
		`ConfigMap info .data.built "monday" "tuesday" rule`,
		`ConfigMap info .data.mode "slow" "fast"`,
	)
}

func TestFileInAConfigMapIsADiffOfLines(t *testing.T) {
	w := checkoutOn(t, live)
	file := func(workers int, password string) string {
		lines := []string{"first: 1", "a: 2", "b: 3", "c: 4", fmt.Sprint("workers: ", workers), "password: " + password}
		return configMap("conf", fmt.Sprintf("app.yaml: %q", strings.Join(lines, "\n")+"\n"))
	}
	arguments := w.deployed(file(4, "tr0ub4dor"))
	w.write("k8s/all.yaml", file(8, "c0rrect-horse"))
	for _, format := range []string{"markdown", "text"} {
		ran := w.run(append([]string{"check", "--format=" + format}, arguments...)...).exits(0)
		contains(t, strings.Join(strings.Fields(ran.stdout), " "), "- workers: 4", "+ workers: 8")
		lacks(t, ran.stdout, "first: 1", "tr0ub4dor", "c0rrect-horse")
	}
}

func TestCommentIsPostedWheneverSomethingChanges(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	w.apply("deployer", deployment("web", "web:1.0", 2))
	w.write("k8s/web.yaml", deployment("web", "web:1.0", 2))
	w.commitBase(h)

	w.write("k8s/web.yaml", "# Only this comment is new.\n"+deployment("web", "web:1.0", 2))
	ran := w.action(h, "pull_request")
	equal(t, "the comments and the outputs with no change", fmt.Sprint(len(h.comments[7]), ran.outputs["images"], " ", ran.outputs["changes"]), "0[] 0")

	w.write("k8s/web.yaml", deployment("web", "web:1.1", 2))
	ran = w.action(h, "pull_request", "comment=findings")
	equal(t, "the comments of a team that asks for findings only", len(h.comments[7]), 0)
	contains(t, ran.summary, "| `1.0` | `1.1` |")

	ran = w.action(h, "pull_request")
	ran.exits(0)
	contains(t, h.comment(w), w.expand("### ✅ Passed: this change updates and restarts `Deployment $NS/web`"), "| `1.0` | `1.1` |")
	equal(t, "the outputs", ran.outputs["images"]+" "+ran.outputs["changes"], `["web:1.1"] 1`)

	w.write("k8s/web.yaml", deployment("web", "web:1.0", 2))
	w.action(h, "pull_request").exits(0)
	lacks(t, h.comment(w), "1.1")
}

func TestFindingPointsAtTheEditedFile(t *testing.T) {
	w := checkoutOn(t, live)
	w.write("base/kustomization.yaml", "resources: [web.yaml]")
	w.write("base/web.yaml", deployment("web", "web:1", 2))
	w.write("prod/kustomization.yaml", "resources: [../base]\nimages:\n  - name: web\n    newTag: '1'\n")
	base := w.commit()
	w.apply("deployer", deployment("web", "web:1", 2))
	w.setImage("kubectl-set", "web", "web:hotfix")
	w.write("prod/kustomization.yaml", "resources: [../base]\nimages:\n  - name: web\n    newTag: '2'\n")
	comment := w.run("check", "prod", "--field-manager=deployer", base, "--format=markdown").exits(1).stdout
	finding, _, _ := strings.Cut(comment, "####")
	contains(t, finding, "prod/kustomization.yaml:4")
}

func TestLikeCommandsAreOneLoopThatWorks(t *testing.T) {
	noGolden(t, "it is about the comment")
	needKubectl(t)
	w := newWorld(t)
	var manifests []string
	for index := range 40 {
		name := fmt.Sprint("map-", index)
		w.apply("deployer", configMap(name, "mode: normal"))
		w.patch("kubectl-edit", configMap(name, fmt.Sprintf(`mode: "it's debug %d"`, index%3)))
		manifests = append(manifests, configMap(name, "mode: fast"))
	}
	arguments := []string{"check", w.write("all.yaml", manifests...), "--field-manager=deployer", "--format=markdown"}
	comment, _, _ := strings.Cut(w.run(arguments...).exits(1).stdout, "<summary>Details")
	equal(t, "the commands", strings.Count(comment, "kubectl patch"), 1)

	_, script, _ := strings.Cut(comment, "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	w.exec("", "sh", "-ec", script).exits(0)
	w.run(arguments...).exits(0)
}
