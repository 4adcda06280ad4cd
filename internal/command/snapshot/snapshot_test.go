package snapshot

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func configMap(t *testing.T, metadata string) *unstructured.Unstructured {
	t.Helper()
	return decoded(t, "{apiVersion: v1, kind: ConfigMap, metadata: {"+metadata+"}}")
}

func decoded(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := render.Decode("test", text, false)
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

func TestWhichObjectsHaveASecretInput(t *testing.T) {
	from := newProvenances(func(declaration kube.Key) bool { return declaration.Name == "decrypts" })
	from.addRelease("flux-system", "shop", "reads", redact.Provenance{HasSecretInput: true})
	store := newStore(&redact.Guard{}, state.New(nil))
	for _, hasSecretInput := range []bool{true, false} {
		u := &model.Unit{HasSecretInput: hasSecretInput}
		u.Namespace = "shop"
		u.Objects = []model.Object{{Manifest: configMap(t, "name: twice")}, {Manifest: configMap(t, fmt.Sprint("name: only-", hasSecretInput))}}
		from.addRender(u, store)
	}
	const (
		byHelm = "name: live, annotations: {meta.helm.sh/release-name: reads, meta.helm.sh/release-namespace: %s}"
		byFlux = "name: live, labels: {kustomize.toolkit.fluxcd.io/name: %s, kustomize.toolkit.fluxcd.io/namespace: flux-system}"
	)
	for metadata, want := range map[string]bool{
		"name: only-true":                  true,
		"name: only-false":                 false,
		"name: twice":                      true,
		"name: live":                       false,
		fmt.Sprintf(byHelm, "shop"):        true,
		fmt.Sprintf(byHelm, "flux-system"): false,
		fmt.Sprintf(byFlux, "decrypts"):    true,
		fmt.Sprintf(byFlux, "plain"):       false,
	} {
		live := configMap(t, "namespace: shop, "+metadata)
		if got := from.Of(kube.KeyOf(live), live).HasSecretInput; got != want {
			t.Errorf("%s: got %t", metadata, got)
		}
	}
	if !from.OfRelease("flux-system", "reads").HasSecretInput || from.OfRelease("shop", "reads").HasSecretInput {
		t.Error("a release is not known by the namespace of its record")
	}
}

func TestWhichManifestsAreInTheRepository(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*model.Unit)
		want   bool
	}{
		"a file's":         {func(*model.Unit) {}, true},
		"with flags":       {func(u *model.Unit) { u.TakesFlagValues = true }, false},
		"from a pipe":      {func(u *model.Unit) { u.Objects[0].Source.Renderer = api.RendererStdin }, false},
		"one with a fault": {func(u *model.Unit) { u.Objects[0].Problem = message.NameFromSecret.Problem() }, false},
	} {
		manifest := configMap(t, "name: web, namespace: shop")
		u, from := &model.Unit{}, newProvenances(nil)
		u.Objects = []model.Object{{Manifest: manifest}}
		test.change(u)
		from.addRender(u, newStore(&redact.Guard{}, state.New(nil)))
		if got := from.Of(kube.KeyOf(manifest), manifest).InRepository; got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestASecretsValueIsNotSavedInAnotherObject(t *testing.T) {
	const password = "correct-horse-battery"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	copied := state.New(&kube.Catalog{})
	copied.Add(
		decoded(t, "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, data: {password: "+encoded+"}}"),
		decoded(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop}, data: {motto: "+password+"}}"),
	)
	saved := copied.Redacted(newStore(&redact.Guard{}, copied), newProvenances(nil), nil)
	content, err := saved.Snapshot(func(reason message.Reason) string { return string(reason.Code) })
	if err != nil || len(saved.Objects) != 2 {
		t.Fatalf("got %v and %s", err, content)
	}
	if strings.Contains(string(content), password) || strings.Contains(string(content), encoded) {
		t.Errorf("the value is in %s", content)
	}
}
