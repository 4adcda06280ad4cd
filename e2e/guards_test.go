package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// These tests are about the admission rules that may refuse a delete.

const protected = "labels: {protected: 'yes'}"

// guard is a policy for the deletes of the test's ConfigMaps and Secrets, and its binding.
func guard(name, expression string) string {
	rule := "apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]"
	deletes := "apiGroups: [''], apiVersions: [v1], resources: [configmaps, secrets], operations: [DELETE]"
	return strings.Replace(policy(name, "validations: [{"+expression+"}]", denies), rule, deletes, 1)
}

// protect has the cluster refuse to delete what has the label. Its refusal quotes the object's data.
func (w *world) protect() {
	w.Helper()
	probe := note("probe", protected)
	w.apply("platform", probe, guard("protection", `expression: "!oldObject.metadata.?labels.protected.hasValue()",
		messageExpression: "'it has ' + oldObject.data.a"`))
	ref := w.ref(w.decode(probe)[0].GroupVersionKind(), "", "probe")
	w.eventually("the policy", func() bool { return w.writer.DryRunDelete(w.Context(), ref) != nil })
}

// untried lists the admission checks that were not asked about a delete.
func (o outcome) untried() string {
	return strings.Join(seq.Pick(o.result().LeftOut, func(each api.Omission) (string, bool) {
		return each.Title(), each.Cause == api.OmittedDeleteUntried
	}), ", ")
}

func TestProtectedDeleteFailsHelm(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, ownServer(t))
	upgrade := func(values string) outcome {
		return w.exec("", "helm", "upgrade", "--install", "app", "./chart", "--values", w.write("values.yaml", values))
	}
	password := named("Secret", "password", protected, "stringData: {a: tr0ub4dor}")
	w.objectsChart("chart")
	upgrade(objects(workload("web", ""), note("plain"), password)).exits(0)
	w.commit()
	w.protect()

	flags := []string{"chart", "--release=app", "--namespace=$NS", "--values=values.yaml"}
	w.write("values.yaml", objects(workload("web", ""), password))
	equal(t, "the untried checks", w.check(flags...).exits(0).deletes("plain deleted").untried(), "")

	next := objects(workload("web", ""))
	w.write("values.yaml", next)
	predicted := w.inEveryMode(flags...).deletes("plain deleted, password orphaned")
	predicted.says(w.expand("the admission policy `$NS-protection` refuses that"))
	lacks(t, predicted.stdout, "tr0ub4dor", "dHIwdWI0ZG9y")
	w.wantWayToMerge(1, flags...)

	before := w.census()
	contains(t, upgrade(next).exits(1).stderr, w.expand("$NS-protection"))
	wantGone(t, predicted.result(), before.gone(w.census()))
}

func TestDeleteThatNoCheckCanTry(t *testing.T) {
	t.Parallel()
	needHelm(t)
	w := checkoutOn(t, ownServer(t))
	upgrade := func(values string) outcome {
		return w.exec("", "helm", "upgrade", "--install", "app", "./chart", "--values", w.write("values.yaml", values))
	}
	webhook := func(name, selector string) string {
		return fmt.Sprintf(`{%s, kind: ValidatingWebhookConfiguration, metadata: {name: %[2]s}, webhooks: [{name: %[2]s.example.com,
 clientConfig: {url: 'https://127.0.0.1:1'}, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore, objectSelector: %[3]s,
 rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [DELETE]}]}]}`, admissionV1, name, selector)
	}
	w.objectsChart("chart")
	upgrade(objects(note("stays"), note("one"), note("two"))).exits(0)
	w.commit()
	w.apply("platform", webhook("all", "{}"), webhook("labelled", "{matchLabels: {protected: 'yes'}}"),
		guard("admins", `expression: "'system:masters' in request.userInfo.groups"`), guard("anyone", "expression: 'true'"))

	flags := []string{"chart", "--release=app", "--namespace=$NS", "--values=values.yaml"}
	w.run(append([]string{"snapshot", "--output=../state.json"}, flags...)...).exits(0)
	next := objects(note("stays"))
	w.write("values.yaml", next)
	for _, mode := range []string{"--cluster=live", "--cluster=mirror", "--state=../state.json"} {
		ran := w.check(append(flags, mode)...).exits(0).deletes("one deleted, two deleted")
		equal(t, mode, ran.untried(), w.expand("policy $NS-admins, webhook all.example.com"))
	}
	heading := func() string {
		return verdictOf(w.run(append([]string{"check", "--format=markdown"}, flags...)...).exits(0))
	}
	contains(t, heading(), "Warning", "2 admission checks that may refuse a delete")
	w.write(".ssa-preflight.yaml", "{version: 1, rules: [{action: accept, code: delete-untried, name: all.example.com, reason: it only logs}]}")
	contains(t, heading(), "1 admission check that may refuse a delete")
	upgrade(next).exits(0)
}

func TestProtectedDeleteFailsFlux(t *testing.T) {
	t.Parallel()
	c := newController(t, "kustomize-controller", true, fluxKinds...)
	if _, err := exec.LookPath("kustomize-controller"); err != nil || !c.real {
		t.Skip("only the controller can make its inventory")
	}
	w := checkoutOn(t, c.server)
	w.background("kustomize-controller", append(fluxFlags, "--no-remote-bases")...)
	web, system := pruning("web", "prune: true"), kustomization("system", "interval: 1h, prune: true, path: ./system")
	w.write("clusters/prod/units.yaml", web, system)
	w.write("web/all.yaml", note("stays"), note("plain"), note("guarded", protected))
	w.write("system/all.yaml", note("stays-in-system", "namespace: $NS"), named("Namespace", "kube-public", "", ""))
	w.apply("platform", named("Namespace", "flux-system", "", ""), kustomization("flux-system", "interval: 1h, prune: true, path: ./clusters/prod"))
	w.settleFlux()
	w.commit()
	w.protect()

	w.write("web/all.yaml", note("stays"))
	w.write("system/all.yaml", note("stays-in-system", "namespace: $NS"))
	for _, mode := range []string{"--cluster=live", "--cluster=mirror"} {
		w.check(mode, "--base=../main").exits(1).deletes("plain deleted, guarded orphaned, kube-public orphaned").
			says(w.expand("the admission policy `$NS-protection` refuses that"), "the API server refuses that")
	}

	artifact, _ := w.publish(".", "")
	w.apply("source-controller", "{apiVersion: "+fluxSources+", kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}, status: {artifact: "+artifact+"}}")
	for unit, refusal := range map[string]string{web: w.expand("$NS-protection"), system: "may not be deleted"} {
		w.eventually("the refusal with "+refusal, func() bool {
			return strings.Contains(fmt.Sprint(w.get(unit).Object["status"]), refusal)
		})
	}
}
