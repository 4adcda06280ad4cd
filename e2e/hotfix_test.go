package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestHotFixByClientSideApply(t *testing.T) {
	t.Parallel()
	needKubectl(t)
	for flags, manager := range map[string]string{
		"flux": "kustomize-controller", "argocd --server-side true": "argocd-controller", "argocd --server-side false": "argocd-controller", "kubectl": "kubectl",
	} {
		t.Run(flags, func(t *testing.T) {
			w := newWorld(t)
			w.apply(manager, deployment("web", "web:1", 2))
			w.exec(deployment("web", "web:hotfix", 2), "kubectl", "apply", "-f", "-").exits(0)
			arguments := append([]string{w.write("web.yaml", deployment("web", "web:2", 3)), "-n", "$NS", "--deployer"}, strings.Fields(flags)...)
			w.check(arguments...).exits(1).finds("Deployment web conflict", "- "+imageField+" kubectl-client-side-apply overwrites force proven").
				says("a manual kubectl apply", "If the live value should stay")
			w.drift(arguments...).exits(1).says(`"manager": "kubectl-client-side-apply"`)
			if manager == "kubectl" { // the server raises no conflict here
				w.exec("", "kubectl", "apply", "--server-side", "-f", "web.yaml").exits(0)
				equal(t, "the real image", w.value(w.read("web.yaml"), imageField), any("web:2"))
			}
		})
	}
}

func TestRolloutUndoIsAPersons(t *testing.T) {
	w := newWorld(t)
	needKubectl(t)
	file := w.write("web.yaml", deployment("web", "web:2", 2))
	w.exec("", "kubectl", "apply", "--server-side", "-f", file).exits(0)
	for revision, image := range []string{"web:1", "web:2"} { // what the controller would have left
		set := w.decode(strings.Replace(deployment("web", image, 0), "kind: Deployment", "kind: ReplicaSet", 1))[0]
		set.SetName(fmt.Sprint("web-", revision))
		set.SetLabels(map[string]string{"app": "web"})
		set.SetAnnotations(map[string]string{"deployment.kubernetes.io/revision": fmt.Sprint(revision + 1)})
		set.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(w.get(w.read(file)), deployments)})
		encoded, err := set.MarshalJSON()
		w.ok(err)
		w.create("kube-controller-manager", string(encoded))
	}
	w.exec("", "kubectl", "rollout", "undo", "deployment/web").exits(0)

	predicted := w.check(file, "--deployer", "kubectl").says("such as rollout undo", "If the live value should stay", `"ownerClass": "person"`)
	lacks(t, predicted.stdout, "same deployer")
	agree(t, predicted, w.exec("", "kubectl", "apply", "--server-side", "-f", file), true)
}

func TestScaleToZeroIsDrift(t *testing.T) {
	noGolden(t, "its report shows whether another test has installed KEDA's CRD yet")
	w := newWorld(t)
	documents := []string{deployment("plain", "web:1", 0), deployment("stranded", "web:1", 2), hpa("stranded", 2), deployment("idle", "web:1", 0)}
	w.apply("kubectl", documents...)
	for _, name := range []string{"plain", "stranded", "idle"} {
		w.scale("kubectl", name, 0)
	}
	scaledObject := "{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: idle}, spec: {scaleTargetRef: {name: idle}}}"
	w.write(".ssa-preflight.yaml", "version: 1\nrules: [{action: exclude, kind: ScaledObject, reason: Its CRD is not here}]")
	w.drift(w.write("k8s.yaml", append(documents, scaledObject)...), "--deployer", "kubectl").exits(1).finds(
		"Deployment plain unchanged", "~ changed .spec.replicas keeps new", "Deployment stranded configured", "~ changed .spec.replicas reverts new",
		"HorizontalPodAutoscaler stranded unchanged", "Deployment idle unchanged", "ScaledObject idle skipped excluded")
}

func TestServerHandsClientSideFieldsToTheManagerKubectl(t *testing.T) {
	w := newWorld(t)
	w.clientSide("kubectl-client-side-apply", deployment("web", "web:1", 2))
	w.check(w.write("web.yaml", deployment("web", "web:2", 3)), "--field-manager=kubectl").exits(0).finds("Deployment web configured")
}
