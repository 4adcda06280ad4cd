package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze/diff"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/deploytest"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

type situation = deploytest.Situation

// edit is a change whose base is deployed.
func edit(kind, before, after string) situation {
	return situation{Kind: kind, Base: before, Live: before, Manifest: after}
}

// pod is a Deployment's content. Each argument is the inside of a flow map.
func pod(spec, container string) string {
	return fmt.Sprintf("spec: {template: {spec: {containers: [{name: app, %s}], %s}}}", container, spec)
}

func effectsOf(t *testing.T, s situation) finding.Effects {
	t.Helper()
	change := s.Change(t)
	if s.Live == "" {
		change.Status = api.StatusCreated
	}
	effects, _ := diff.Of(change)
	return effects
}

func TestMarks(t *testing.T) {
	security := func(before, after string) situation {
		return edit("", pod("", "securityContext: {"+before+"}"), pod("", "securityContext: {"+after+"}"))
	}
	image := func(before, after string) situation {
		return edit("", pod("", "image: '"+before+"'"), pod("", "image: '"+after+"'"))
	}
	role := func(before, after string) situation {
		const rules = "rules: [{apiGroups: [''], resources: [pods], verbs: [%s]}]"
		return edit("Role", fmt.Sprintf(rules, before), fmt.Sprintf(rules, after))
	}
	binding := func(role, subjects string) string {
		return "roleRef: {kind: Role, name: " + role + "}, subjects: [" + subjects + "]"
	}
	const ann, bob = "{kind: User, name: ann}", "{kind: User, name: bob}"
	level := func(name string) string {
		return "metadata: {labels: {pod-security.kubernetes.io/enforce: " + name + "}}"
	}
	privileged := security("", "privileged: true")

	for name, each := range map[string]struct {
		situation
		want api.MarkCode
	}{
		"a major version":             {image("web:v1.9.0", "web:v2.0.0"), api.MarkMajorVersion},
		"a major version by itself":   {image("postgres:16-alpine", "postgres:17-alpine"), api.MarkMajorVersion},
		"a minor version":             {image("web:1.9.0", "web:1.10.0"), ""},
		"a year":                      {image("web:2026.12.1", "web:2027.1.0"), ""},
		"a build number":              {image("web:4711", "web:4712"), ""},
		"a commit":                    {image("web:1a2b3c4", "web:9f8e7d6"), ""},
		"another program":             {image("redis:7.4", "valkey:8.0"), ""},
		"a scale to zero":             {edit("", "spec: {replicas: 2}", "spec: {replicas: 0}"), api.MarkScaleToZero},
		"a scale down":                {edit("", "spec: {replicas: 2}", "spec: {replicas: 1}"), ""},
		"a new workload at zero":      {situation{Manifest: "spec: {replicas: 0}"}, ""},
		"privilege":                   {privileged, api.MarkPrivilege},
		"privilege that goes":         {security("privileged: true", ""), ""},
		"privilege that stays":        {security("privileged: true", "privileged: true, runAsGroup: 7"), ""},
		"privilege merged earlier":    {privileged.With(func(s *situation) { s.Base = s.Manifest }), ""},
		"a new privileged workload":   {situation{Manifest: privileged.Manifest}, api.MarkPrivilege},
		"a capability":                {security("", "capabilities: {add: [NET_ADMIN]}"), api.MarkPrivilege},
		"root, by the Pod":            {edit("", pod("", ""), pod("securityContext: {runAsUser: 0}", "")), api.MarkPrivilege},
		"a restriction that goes":     {security("runAsNonRoot: true", ""), api.MarkPrivilege},
		"a restriction that moves":    {edit("", security("runAsNonRoot: true", "").Base, pod("securityContext: {runAsNonRoot: true}", "")), ""},
		"looser Pod Security":         {edit("Namespace", level("restricted"), level("baseline")), api.MarkPrivilege},
		"stricter Pod Security":       {edit("Namespace", level("baseline"), level("restricted")), ""},
		"the host's network":          {edit("", pod("", ""), pod("hostNetwork: true", "")), api.MarkHostAccess},
		"a host's folder":             {edit("", pod("", ""), pod("volumes: [{name: a, hostPath: {path: /}}]", "")), api.MarkHostAccess},
		"a new verb":                  {role("get", "get, delete"), api.MarkWiderRBAC},
		"a verb that a star had":      {role("'*'", "get, delete"), ""},
		"verbs in another order":      {role("get, list", "list, get"), ""},
		"someone new in a binding":    {edit("RoleBinding", binding("a", ann), binding("a", ann+", "+bob)), api.MarkWiderRBAC},
		"someone who leaves":          {edit("RoleBinding", binding("a", ann+", "+bob), binding("a", ann)), ""},
		"another role for the others": {edit("RoleBinding", binding("a", ann), binding("b", ann)), api.MarkWiderRBAC},
	} {
		t.Run(name, func(t *testing.T) {
			codes := seq.Map(effectsOf(t, each.situation).Marks, func(mark finding.Mark) string { return string(mark.Code) })
			if got := strings.Join(codes, " "); got != string(each.want) {
				t.Errorf("the marks are %q, want %q", got, each.want)
			}
		})
	}
}

func TestDeletedNetworkPolicyIsMarked(t *testing.T) {
	for _, each := range []struct {
		kind string
		fate api.Fate
		want int
	}{
		{"NetworkPolicy", api.FateDeleted, 1}, {"CiliumNetworkPolicy", api.FateDeleted, 1},
		{"NetworkPolicy", api.FateOrphaned, 0}, {"ConfigMap", api.FateDeleted, 0},
	} {
		var deletion finding.Deletion
		deletion.Kind, deletion.Fate = each.kind, each.fate
		if got := len(diff.OfDeletion(deletion)); got != each.want {
			t.Errorf("a %s that is %s has %d marks, want %d", each.kind, each.fate, got, each.want)
		}
	}
}

func TestNoise(t *testing.T) {
	metadata := func(section, key string) situation {
		const text = "metadata: {%s: {%s: %s}}"
		return edit("ConfigMap", fmt.Sprintf(text, section, key, "a"), fmt.Sprintf(text, section, key, "b"))
	}
	for name, each := range map[string]struct {
		situation
		want api.NoiseClass
	}{
		"the chart's label":      {metadata("labels", "helm.sh/chart"), api.NoiseVersionLabel},
		"the app's version":      {metadata("labels", "app.kubernetes.io/version"), api.NoiseVersionLabel},
		"a label that routes":    {metadata("labels", "version"), ""},
		"a checksum":             {metadata("annotations", "checksum/config"), api.NoiseChecksum},
		"a word with sha in it":  {metadata("annotations", "shard"), ""},
		"data that is so named":  {edit("ConfigMap", "data: {checksum: a}", "data: {checksum: b}"), ""},
		"a CRD's description":    {edit("CustomResourceDefinition", "spec: {description: a}", "spec: {description: b}"), api.NoiseDescription},
		"another's description":  {edit("ConfigMap", "data: {description: a}", "data: {description: b}"), ""},
		"a default":              {situation{Live: "spec: {a: 1}", Manifest: "spec: {a: 1}", After: "spec: {a: 1, b: 2}"}, api.NoiseDefault},
		"a return to a default":  {situation{Base: "spec: {a: 5}", Live: "spec: {a: 5}", Manifest: "spec: {}", After: "spec: {a: 1}"}, ""},
		"a value that Git drops": {edit("", "spec: {a: 1, b: 2}", "spec: {a: 1}"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := effectsOf(t, each.situation).Diff; len(got) != 1 || got[0].Noise != each.want {
				t.Errorf("the diff is %+v, want one field of the class %q", got, each.want)
			}
		})
	}
}

func TestOwnRestart(t *testing.T) {
	with := func(spec, label string) string {
		return "spec: {template: {metadata: {labels: {helm.sh/chart: " + label + "}}}, " + spec + "}"
	}
	for name, each := range map[string]struct {
		situation
		want string
	}{
		"noise in the template": {edit("", with("", "a"), with("", "b")), "true"},
		"more replicas":         {edit("", with("replicas: 1", "a"), with("replicas: 2", "a")), ""},
		"a paused rollout":      {edit("", with("paused: true", "a"), with("paused: true", "b")), "false"},
		"no Pods":               {edit("", with("replicas: 0", "a"), with("replicas: 0", "b")), ""},
		"a new workload":        {situation{Manifest: with("", "a")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			restarts := seq.Map(effectsOf(t, each.situation).Restarts, func(r finding.Restart) string { return fmt.Sprint(r.Restarts) })
			if got := strings.Join(restarts, " "); got != each.want {
				t.Errorf("the restarts are %q, want %q", got, each.want)
			}
		})
	}
}

func TestRestartForAnEditedConfigMap(t *testing.T) {
	const reloader, all = "reloader.stakater.com/", "envFrom: [{configMapRef: {name: web}}]"
	key := func(name string) string {
		return "env: [{name: A, valueFrom: {configMapKeyRef: {name: web, key: " + name + "}}}]"
	}
	mounted := func(mount string) string {
		return pod("volumes: [{name: v, configMap: {name: web}}]", "volumeMounts: [{name: v, "+mount+"}]")
	}
	for name, each := range map[string]struct{ workload, ofWorkload, ofConfig, want string }{
		"variables":              {pod("", all), "", "", "KeepsOldValues"},
		"the edited key":         {pod("", key("a")), "", "", "KeepsOldValues"},
		"another key":            {pod("", key("b")), "", "", ""},
		"a Secret of that name":  {pod("", "envFrom: [{secretRef: {name: web}}]"), "", "", ""},
		"files":                  {mounted(""), "", "", "OnlyFilesRefreshed"},
		"a subPath":              {mounted("subPath: a"), "", "", "KeepsOldValues"},
		"auto":                   {pod("", all), reloader + "auto: 'true'", "", "ReloaderRestarts"},
		"auto, and another key":  {pod("", key("b")), reloader + "auto: 'true'", "", "ReloaderRestarts"},
		"auto, and no use":       {pod("", ""), reloader + "auto: 'true'", "", ""},
		"auto for Secrets":       {pod("", all), "secret." + reloader + "auto: 'true'", "", "KeepsOldValues"},
		"auto, but ignored":      {pod("", all), reloader + "auto: 'true'", reloader + "ignore: 'true'", "KeepsOldValues"},
		"by name, and no use":    {pod("", ""), "configmap." + reloader + "reload: 'other, we.*'", "", "ReloaderRestarts"},
		"a search with a match":  {pod("", all), reloader + "search: 'true'", reloader + "match: 'true'", "ReloaderRestarts"},
		"a search with no match": {pod("", all), reloader + "search: 'true'", "", "KeepsOldValues"},
	} {
		t.Run(name, func(t *testing.T) {
			config := "metadata: {annotations: {" + each.ofConfig + "}}, data: {b: same, a: "
			_, edited := diff.Of(edit("ConfigMap", config+"old}", config+"new}").Change(t))
			workload := "metadata: {annotations: {" + each.ofWorkload + "}}, " + each.workload
			_, user := diff.Of(edit("", workload, workload).Change(t))
			restarts := edited.Edit.Restarts(diff.UsersAmong([]*diff.Workload{user.Workload}), nil)
			reasons := seq.Map(restarts, func(r finding.Restart) string { return string(r.Reason.Code) })
			if got := strings.Join(reasons, " "); got != each.want {
				t.Errorf("the reasons are %q, want %q", got, each.want)
			}
		})
	}
}
