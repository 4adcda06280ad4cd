package render

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

const plainMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"

func TestValuesAsEachDeployerReadsThem(t *testing.T) {
	wide := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("a: 1\r\n")
		return text
	}
	for name, test := range map[string]struct{ saved, byHelm, byFlux string }{
		"UTF-8 with a mark":    {"\ufeffa: 1\r\n", "map[a:1]", "map[a:1]"},
		"little-endian UTF-16": {wide(unicode.LittleEndian), "save it as UTF-8", "map[a:1]"},
		"big-endian UTF-16":    {wide(unicode.BigEndian), "map[a:1]", "map[a:1]"},
		"two documents":        {"a: 1\n---\nb: 2\n", "map[a:1 b:2]", "map[a:1]"},
		"a list":               {"- a\n", "not a map", "not a map"},
	} {
		if got := fmt.Sprint(ReadValues("v.yaml", test.saved)); !strings.Contains(got, test.byHelm) {
			t.Errorf("%s under Helm: got %s, want %s", name, got, test.byHelm)
		}
		if got := fmt.Sprint(ReadFirstValues("v.yaml", test.saved)); !strings.Contains(got, test.byFlux) {
			t.Errorf("%s under Flux: got %s, want %s", name, got, test.byFlux)
		}
	}
}

func TestChartOutputAsEachDeployerReadsIt(t *testing.T) {
	const hook = plainMap + "  annotations: {helm.sh/hook: pre-install}\n"
	const nested = "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}]}"
	install := model.Installation{AsInstall: true}
	flux := model.Installation{AsInstall: true, Kustomized: model.KustomizedWhole}
	noHooks := model.Installation{AsInstall: true, Kustomized: model.KustomizedButHooks}
	for name, test := range map[string]struct {
		installation   model.Installation
		template, want string
	}{
		"Helm takes the last of a key":  {install, plainMap + "data: {k: one, k: two}", "k:two"},
		"Flux refuses a repeated key":   {flux, plainMap + "data: {k: one, k: two}", "already defined"},
		"in a hook too":                 {flux, hook + "data: {k: one, k: two}", "already defined"},
		"unless it leaves hooks alone":  {noHooks, hook + "data: {k: one, k: two}", "k:two"},
		"Flux takes a merge key":        {flux, plainMap + "  labels: &l {k: one}\ndata: {<<: *l, k: two}", "data:map[k:two]"},
		"yes is a boolean to Helm":      {install, plainMap + "data: {k: yes}", "k:true"},
		"and text to Flux":              {flux, plainMap + "data: {k: yes}", "k:yes"},
		"Helm refuses a List in a List": {install, nested, "another List"},
		"Flux flattens it":              {flux, nested, "name:a"},
		"a template may be for either":  {model.Installation{}, nested, "name:a"},
		"text after a separator":        {install, "---" + plainMap, "name:a"},
	} {
		files := map[string]string{"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", "templates/a.yaml": test.template}
		objects := load(t, folder(t, files), ".").Charts[0].Render(t.Context(), test.installation).Objects
		if got := fmt.Sprint(describe(objects), objects[0].Manifest); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestKustomizesRefusalQuotesNoValue(t *testing.T) {
	for _, flaw := range []string{"metadata: {}", "metadata: {name: a, labels: {1: hunter2x}}", "metadata: {name: a}\ntype: !!int hunter2x"} {
		options := folder(t, map[string]string{"a.yaml": "apiVersion: v1\nkind: Secret\nstringData: {k: hunter2x}\n" + flaw})
		options.Reader = KustomizeReader
		objects := load(t, options, "a.yaml").Objects
		if got := describe(objects); objects[0].Problem == nil || strings.Contains(got, "hunter2x") {
			t.Errorf("%s: got %s", flaw, got)
		}
	}
}

func TestKubeVersion(t *testing.T) {
	for _, test := range []struct {
		server    string
		asInstall bool
		want      string
	}{
		{"v1.34.1", true, "v1.34.1 34"},
		{"v1.34.1-eks-3cfe0ce", true, "v1.34.1-eks-3cfe0ce 34+"},
		{"v1.34.1+k3s1", true, "v1.34.1+k3s1 34"},
		{"v1.34.1-eks-3cfe0ce", false, "v1.34.1 34"},
	} {
		installation := model.Installation{Catalog: &kube.Catalog{ServerVersion: test.server}, AsInstall: test.asInstall}
		version := capabilitiesOf(installation).KubeVersion
		if got := version.String() + " " + version.Minor; got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestKubeVersionOnAHostedCluster(t *testing.T) {
	hosted := model.Installation{Catalog: &kube.Catalog{ServerVersion: "v1.34.1-gke.100"}, AsInstall: true}
	for wanted, want := range map[string]string{">=1.28.0": "with `-0`", ">=1.28.0-0": "ConfigMap a", ">=1.35.0-0": "incompatible"} {
		files := map[string]string{"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0, kubeVersion: '" + wanted + "'}", "templates/a.yaml": plainMap}
		if got := describe(load(t, folder(t, files), ".").Charts[0].Render(t.Context(), hosted).Objects); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", wanted, got, want)
		}
	}
}

func TestABaseBesideItsOverlay(t *testing.T) {
	for name, test := range map[string]struct {
		reader    Reader
		overlay   string
		paths     []string
		isRefused bool
	}{
		"in one path":                 {KustomizeReader, "", []string{"apps"}, true},
		"under any deployer":          {AnyReader, "", []string{"apps"}, false},
		"with another name":           {KustomizeReader, "namePrefix: prod-", []string{"apps"}, false},
		"the overlay alone":           {KustomizeReader, "", []string{"apps/prod"}, false},
		"each the match of a pattern": {KustomizeReader, "", []string{"apps/*"}, false},
	} {
		options := folder(t, map[string]string{
			"apps/base/a.yaml": plainMap, "apps/base/kustomization.yaml": "resources: [a.yaml]",
			"apps/prod/kustomization.yaml": "resources: [../base]\n" + test.overlay,
		})
		options.Reader = test.reader
		if got := describe(load(t, options, test.paths...).Objects); strings.Contains(got, "Flux builds both") != test.isRefused {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
