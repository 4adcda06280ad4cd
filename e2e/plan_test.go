package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// commandsOf gives a part of the plan's commands, each of which must have been tried.
func (o outcome) commandsOf(when api.When) (commands []string) {
	o.Helper()
	for _, step := range o.result().Plan {
		if step.When == when && step.Command != "" {
			equal(o.T, "the trial of "+step.Text, step.Trial, api.TrialSandbox)
			commands = append(commands, strings.Split(step.Command, "\n")...)
		}
	}
	if len(commands) == 0 || len(seq.Set(commands)) != len(commands) {
		o.Fatalf("the plan has no command for %s, or one twice:\n%.6000s", when, o.stdout)
	}
	return commands
}

func (w *world) paste(commands []string) {
	w.Helper()
	w.exec("", "sh", "-ec", strings.Join(commands, "\n")).exits(0)
}

// pasteAgain holds the commands to changing none of the objects.
func (w *world) pasteAgain(commands []string, documents ...string) {
	w.Helper()
	versions := func() string {
		return fmt.Sprint(seq.Map(w.liveForms(documents...), (*unstructured.Unstructured).GetResourceVersion))
	}
	before := versions()
	w.exec("", "sh", "-c", strings.Join(commands, "\n"))
	equal(w.T, "the versions after another run", versions(), before)
}

func (w *world) liveForms(documents ...string) []*unstructured.Unstructured {
	return seq.Map(w.decode(documents...), func(object *unstructured.Unstructured) *unstructured.Unstructured { return w.get(w.exact(object)) })
}

func (w *world) exact(object *unstructured.Unstructured) string {
	encoded, err := object.MarshalJSON()
	w.ok(err)
	return string(encoded)
}

func TestPlanWorksWhenPasted(t *testing.T) {
	needKubectl(t)
	w := newWorld(t)
	situations, _ := w.play("remedies")
	manifests := seq.Map(situations, func(each situation) string { return w.read("k8s/" + each.name + ".yaml") })
	w.run("snapshot", "k8s", "--field-manager", "deployer", "--output", "snapshot.json").exits(0)

	var commands []string
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--state=snapshot.json"} {
		ran := w.check(mode, "k8s", "--field-manager", "deployer", "-n", "$NS").exits(1)
		for _, each := range situations {
			objects := seq.Where(ran.result().Objects, func(o api.ObjectResult) bool { return o.File == "k8s/"+each.name+".yaml" })
			equal(t, each.name+" with "+mode, digest(objects), each.want)
		}
		if found := ran.commandsOf(api.WhenBeforeMerge); commands == nil {
			commands = found
		} else if !slices.Equal(found, commands) {
			t.Errorf("%s gives other commands:\n%s", mode, strings.Join(found, "\n"))
		}
	}
	for _, command := range commands {
		contains(t, command, " --context ssa-preflight-sandbox ")
		equal(t, "the namespace in "+command, strings.Contains(command, " -n "+w.namespace+" "), !strings.Contains(command, "clusterroles"))
	}

	content := func() string {
		return fmt.Sprint(seq.Map(w.liveForms(manifests...), func(object *unstructured.Unstructured) any {
			object.SetManagedFields(nil)
			object.SetResourceVersion("")
			return object.Object
		}))
	}
	before := content()
	w.paste(commands)
	equal(t, "the objects, but for their owners", content(), before)
	w.pasteAgain(commands, manifests...)
	edited := managedfields.EntriesOf(w.get(deployment("edited", "", 0))).Find(managedfields.Owner{Manager: "kubectl-edit", Operation: managedfields.Update})
	equal(t, "what the editor still owns", fmt.Sprint(edited.Leaves()), `[.spec.template.spec.containers[name="app"].workingDir]`)

	w.check("k8s", "--field-manager", "deployer").exits(0)
	w.exec("", "kubectl", "apply", "--server-side", "--field-manager=deployer", "-f", "k8s").exits(0)
	w.pasteAgain(commands, manifests...)
	equal(t, "the probe's timeout", w.value(deployment("probed", "", 0), `.spec.template.spec.containers[name="app"].readinessProbe.timeoutSeconds`), any(int64(9)))
}

func TestPlanLeavesAnObjectThatHasChanged(t *testing.T) {
	needKubectl(t)
	w := newWorld(t)
	manifests := []string{deployment("edited", "web:1", 2), deployment("scaled", "web:1", 2), deployment("taken", "web:1", 2)}
	w.apply("deployer", manifests...)
	w.setImage("kubectl-edit", "edited", "web:fix")
	w.setImage("kubectl-edit", "taken", "web:fix")
	w.scale("kubectl", "scaled", 5)
	commands := w.check(w.write("k8s.yaml", manifests...), "--field-manager", "deployer").exits(1).commandsOf(api.WhenBeforeMerge)
	w.setImage("kubectl-edit", "edited", "web:another-fix")
	w.setImage("release-bot", "taken", "web:3")
	w.scale("kubectl", "scaled", 9)
	w.pasteAgain(commands, manifests...)
}

func TestPlanRecreatesOnce(t *testing.T) {
	needKubectl(t)
	w := newWorld(t)
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [%s], resources: {requests: {storage: 1Gi}}}}"
	set := func(service string) string {
		return strings.Replace(deployment("db", "db:1", 1), "Deployment", "StatefulSet", 1) + "  serviceName: " + service + "\n"
	}
	w.apply("deployer", batchJob("old", ""), set("old"), fmt.Sprintf(claim, "ReadWriteOnce"))
	ran := w.check(w.write("k8s.yaml", batchJob("new", ""), set("new"), fmt.Sprintf(claim, "ReadWriteMany")), "--field-manager", "deployer").exits(1).
		says("the deploy runs the Job again", "`spec.serviceName` cannot change", "Its Pods keep running", "Do not delete it")
	commands := ran.commandsOf(api.WhenAtDeploy)
	equal(t, "the commands", len(commands), 2)
	contains(t, commands[1], "--cascade=orphan") // which waits for a garbage collector, and this server has none

	w.paste(commands[:1])
	w.apply("deployer", batchJob("new", ""))
	w.pasteAgain(commands[:1], batchJob("new", ""))
}

func TestPlanKeepsWhatIsCeded(t *testing.T) {
	needKubectl(t)
	w := newWorld(t)
	w.apply("deployer", deployment("unscaled", "web:1", 4), hpa("unscaled", 2))
	ran := w.check(w.write("unscaled.yaml", deployment("unscaled", "web:1", 0)), "--field-manager", "deployer").exits(1)
	w.paste(ran.commandsOf(api.WhenBeforeMerge))
	w.pasteAgain(ran.commandsOf(api.WhenBeforeMerge), deployment("unscaled", "", 0))
	w.apply("deployer", deployment("unscaled", "web:1", 0))
	equal(t, "the count after the hand-over", w.value(deployment("unscaled", "", 0), ".spec.replicas"), any(int64(4)))

	probed := func(handler string, replicas int) string {
		return deployment("web", "web:1", replicas) + "          readinessProbe: {" + handler + "}\n"
	}
	w.exec("", "kubectl", "apply", "-f", w.write("web.yaml", deployment("web", "web:1", 2), hpa("web", 2))).exits(0)
	w.scale("kube-controller-manager", "web", 5)
	commands := w.check("web.yaml", "--deployer", "kubectl-client-side").exits(1).commandsOf(api.WhenBeforeMerge)
	w.paste(commands)
	w.pasteAgain(commands, deployment("web", "", 0))
	w.exec("", "kubectl", "apply", "-f", w.write("web.yaml", deployment("web", "web:1", 0))).exits(0)
	equal(t, "the count after a client-side apply", w.value(deployment("web", "", 0), ".spec.replicas"), any(int64(5)))

	// A client-side apply removes nothing for its owners, so there the command swaps the field itself.
	w.patch("kubectl-edit", probed("exec: {command: [a]}", 0))
	commands = w.check(w.write("web.yaml", probed("tcpSocket: {port: 80}", 0)), "--deployer", "kubectl-client-side").exits(1).commandsOf(api.WhenBeforeMerge)
	w.paste(commands)
	w.pasteAgain(commands, deployment("web", "", 0))
	w.exec("", "kubectl", "apply", "-f", "web.yaml").exits(0)
}

// The refusal has two causes, and the plan clears one.
func TestPlanThatFailsItsTrialIsNotGiven(t *testing.T) {
	w := newWorld(t)
	probed := func(image, handler string) string {
		return deployment("web", image, 2) + "          readinessProbe: {" + handler + "}\n"
	}
	w.apply("deployer", deployment("web", "web:1", 2))
	w.patch("kubectl-edit", probed("web:fix", "exec: {command: [a]}"))
	relabelled := strings.ReplaceAll(probed("web:2", "tcpSocket: {port: 80}"), "{app: web}", "{app: web, tier: front}")
	ran := w.check(w.write("web.yaml", relabelled), "--field-manager", "deployer").exits(1).
		finds("Deployment web conflict force-refused", "- "+imageField+" kubectl-edit blocks review")
	lacks(t, ran.stdout, "kubectl patch")
}

func TestRefusalsNameTheirWayOut(t *testing.T) {
	w := newWorld(t)
	w.apply("deployer", deployment("web", "web:1", 2))
	w.check(w.write("twice.yaml", deployment("web", "web:1", 2)+"          env: [{name: A, value: a}, {name: A, value: b}]"), "--field-manager", "deployer").
		exits(1).says("The list `env` has `[name=\\\"A\\\"]` twice")

	w.ok(w.send(kube.Apply("argocd-controller", nil, true), deployment("web", "web:1", 2)+"          readinessProbe: {exec: {command: [a]}}"))
	ran := w.check(w.write("probed.yaml", deployment("web", "web:1", 2)+"          readinessProbe: {tcpSocket: {port: 80}}"), "--field-manager", "deployer").
		exits(1).says("Argo CD keeps writing `exec`")
	lacks(t, ran.stdout, "kubectl patch")
}

func TestPlanClearsAClashInHelmsMoveToServerSide(t *testing.T) {
	needHelm(t)
	needKubectl(t)
	w := newWorld(t)
	chart := func(container string) {
		w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
		w.write("chart/templates/all.yaml", mounting("settings"), deployment("env", "web:1", 1)+container)
	}
	chart("")
	w.helm("--server-side=false").exits(0)
	w.exec("", "kubectl", "patch", "deploy/web", "--type=json", "--field-manager=kubectl-edit",
		"-p", `[{"op":"replace","path":"/spec/template/spec/volumes/0","value":{"name":"settings","hostPath":{"path":"/a"}}}]`).exits(0)
	w.patch("kubectl-edit", deployment("env", "web:1", 1)+"          env: [{name: A, value: a}]")
	chart("          env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")

	flags := []string{"chart", "--release=web", "--server-side=true"}
	w.paste(w.check(flags...).exits(1).finds("Deployment web rejected clash", "Deployment env rejected clash").commandsOf(api.WhenBeforeMerge))
	w.check(flags...).exits(0).finds("Deployment web configured", "Deployment env configured")
	w.helm("--server-side=true").exits(0)
}

func TestPlanForAClashBesideOtherChanges(t *testing.T) {
	needKubectl(t)
	w := newWorld(t)
	recreating := func(name string, replicas int) string {
		return deployment(name, "web:1", replicas) + "  strategy: {type: Recreate}\n"
	}
	w.autoscaledWeb("deployer")
	w.paste(w.check(w.write("web.yaml", recreating("web", 2)), "--field-manager", "deployer").exits(1).
		finds("Deployment web conflict force-refused", cedeReplicas).commandsOf(api.WhenBeforeMerge))
	w.fixes("web.yaml", recreating("web", 0), "web.yaml", "--field-manager", "deployer")

	// Flux would apply the old manifest in between.
	w.apply("kustomize-controller", deployment("synced", "web:1", 1))
	w.check(w.write("synced.yaml", recreating("synced", 1)), "--deployer", "flux", "-n", "$NS").exits(1).commandsOf(api.WhenAtDeploy)

	service := func(port int, more string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: %d}%s]}}", port, more)
	}
	w.exec("", "kubectl", "apply", "-f", w.write("service.yaml", service(80, ""))).exits(0)
	w.exec("", "kubectl", "patch", "service/web", "--type=json", "-p", `[{"op":"replace","path":"/spec/ports/0/port","value":81}]`).exits(0)
	commands := w.check(w.write("service.yaml", service(80, ", {name: unmerged, port: 90}")), "--deployer", "kubectl-client-side").exits(1).commandsOf(api.WhenBeforeMerge)
	lacks(t, commands[0], "unmerged")
	w.paste(commands)
	w.exec("", "kubectl", "apply", "-f", "service.yaml").exits(0)
}

func TestPlanNamesEachOfSeveralClusters(t *testing.T) {
	w := newWorld(t)
	w.create("kubectl-edit", configMap("a", "a: live"))
	w.write("a.yaml", configMap("a", "a: git"))
	w.write(".ssa-preflight.yaml", "version: 1\nnamespace: $NS\nfieldManager: deployer\ntargets: [{name: a, paths: [a.yaml], cluster: staging}, {name: b, paths: [a.yaml], cluster: prod}]")
	w.check("--cluster-state=staging="+w.dump("one.yaml", configMap("a", "")), "--cluster-state=prod="+w.dump("two.yaml", configMap("a", ""))).
		exits(1).says("--context staging ", "--context prod ")
}

func TestAStatefulSetIsOrphanedOnlyIfItsPodsCanBeAdopted(t *testing.T) {
	w := newWorld(t)
	statefulSet := func(name, selector, more string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: %s}, spec: {%s selector: {matchLabels: {%s}},
			template: {metadata: {labels: {tier: data, %[3]s}}, spec: {containers: [{name: db, image: "db:1"}]}}}}`, name, more, selector)
	}
	const collects = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},"
	for name, each := range map[string]struct{ selector, more, want string }{
		"adopting":   {"app: db", "serviceName: other,", "kubectl delete statefulsets.apps/adopting -n $NS --context ssa-preflight-sandbox --cascade=orphan"},
		"relabelled": {"name: db", "", "kubectl delete statefulsets.apps/relabelled -n $NS --context ssa-preflight-sandbox"},
		"collecting": {"name: db", collects, ""},
	} {
		w.apply("kubectl", statefulSet(name, "app: db", strings.Replace(each.more, "other", "db", 1)))
		plan := w.check(w.write("db.yaml", statefulSet(name, each.selector, each.more)), "--deployer=kubectl").exits(1).result().Plan
		_, deletion, _ := strings.Cut(plan[0].Command, " || ")
		equal(t, "the command for "+name, deletion, w.expand(each.want))
	}
}
