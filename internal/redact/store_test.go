package redact

import (
	"cmp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

func withMetadata(object *unstructured.Unstructured, metadata string) *unstructured.Unstructured {
	object.Object["metadata"] = decode(metadata).Object
	return object
}

func owning(object *unstructured.Unstructured, steps string) *unstructured.Unstructured {
	return withMetadata(object, "managedFields: [{manager: a, fieldsV1: {"+steps+"}}]")
}

func newStore(from Provenance) *Store {
	isMark := func(path fields.Path) bool { return fields.Name(path, -1) == "mark" }
	store := NewStore(knowing("zq7x", "long/p@ss"), isMark)
	if from.Manifest != nil {
		store.LearnPlain(cmp.Or(from.Masked, from.Manifest).Object)
	}
	return store
}

func TestStoreObject(t *testing.T) {
	withInput := func(manifest *unstructured.Unstructured) Provenance {
		return Provenance{Manifest: manifest, HasSecretInput: true, InRepository: true}
	}
	variable := func(name string) *unstructured.Unstructured {
		steps := `'f:spec': {'f:containers': {'k:{"name":"app"}': {'f:env': {'k:{"name":"` + name + `"}': {}}}}}`
		return owning(pod("env: [{name: '"+name+"'}]"), steps)
	}
	applied := func(password string) *unstructured.Unstructured {
		copied := fields.JSON(configMap("password: '" + password + "'").Object)
		return withMetadata(configMap("password: '"+password+"'"), "annotations: {"+kube.LastApplied+": '"+copied+"'}")
	}
	// In what is wanted, #1 is the first stand-in. Nothing is wanted where nothing changes.
	for name, test := range map[string]struct {
		from       Provenance
		live, want *unstructured.Unstructured
	}{
		"plain text": {live: configMap("a: b")},
		"a credential": {
			live: configMap("a: x, password: x, token: x"), want: configMap("a: x, password: '#1', token: '#1'"),
		},
		"a credential among arguments": {
			live: pod("args: [--password, x, --token=z, --port, '80']"),
			want: pod("args: [--password, '#1', '#2', --port, '80']"),
		},
		"a known value":    {live: configMap("a: ZQ7X, b: 'db/long%2Fp%40ss'"), want: configMap("a: '#1', b: '#2'")},
		"a value from Git": {from: withInput(configMap("password: zq7x")), live: configMap("password: zq7x")},
		"a value from a pipe": {
			Provenance{Manifest: configMap("password: x")}, configMap("password: x"), configMap("password: '#1'"),
		},
		"a former value": {
			withInput(configMap("a: git, b: git")), configMap("a: git, b: NIP"), configMap("a: git, b: '#1'"),
		},
		"a former key": {
			withInput(configMap("a: git")), owning(configMap("pin: git"), "'f:data': {'f:pin': {}}"),
			owning(configMap("'#1': git"), "'f:data': {'f:#1': {}}"),
		},
		"a former item": {withInput(pod("")), variable("PIN"), variable("#1")},
		"a masked number": {
			Provenance{Manifest: pod("ports: [{containerPort: 5432}]"), Masked: pod("ports: [{containerPort: 6543}]")},
			pod("ports: [{containerPort: 4711}]"), pod("ports: [{containerPort: 1}]"),
		},
		"what the server fills in": {
			from: withInput(pod("")),
			live: pod("image: 'web:2', imagePullPolicy: Always, terminationMessagePath: /dev/log, " +
				"resources: {limits: {cpu: '1'}}"),
		},
		"a deployer's mark": {from: withInput(configMap("")), live: withMetadata(configMap(""), "labels: {mark: web}")},
		"last-applied":      {live: applied("x"), want: applied("#1")},
		"a record's words": {
			Provenance{Words: Words{}.Add("a b db host")}, configMap("a: db-host, b: db-NIP"),
			configMap("a: db-host, b: '#1'"),
		},
	} {
		before := fields.JSON(test.live.Object)
		stored, hasStandIns := newStore(test.from).Object(test.live, test.from)
		want := strings.ReplaceAll(fields.JSON(cmp.Or(test.want, test.live).Object), "#", StandIn)
		if got := fields.JSON(stored.Object); got != want || hasStandIns != (test.want != nil) {
			t.Errorf("%s: got %s and %t, want %s", name, got, hasStandIns, want)
		}
		if fields.JSON(test.live.Object) != before {
			t.Errorf("%s: the live object was modified", name)
		}
	}
}

func TestStoreKeepsOnlyASecretsKeys(t *testing.T) {
	live := decode("{apiVersion: v1, kind: Secret, stringData: {a: b}, data: c, " +
		"metadata: {annotations: {copy: b, " + kube.LastApplied + ": b}}}")
	want := decode("{apiVersion: v1, kind: Secret, stringData: {a: '" + SecretPlaceholder + "'}, " +
		"metadata: {annotations: {copy: redacted}}}")
	if stored, _ := newStore(Provenance{}).Object(live, Provenance{}); !fields.Equal(stored.Object, want.Object) {
		t.Errorf("got %v", stored.Object)
	}
}

func TestStoreHidesName(t *testing.T) {
	store := newStore(Provenance{Manifest: configMap("a: web-db")})
	store.LearnPlain("shop")
	// The order counts, since a name that is hidden hides those that have it.
	for _, test := range []struct {
		name                 string
		hasSecretInput, want bool
	}{
		{"other", false, false}, {"x-zq7x", false, true}, {"db-web-0", true, false},
		{"data-web-nip-0", false, false}, {"web-nip", true, true}, {"data-web-nip-1", false, true},
	} {
		key := kube.Key{Namespace: "shop", Name: test.name}
		if got := store.HidesName(key, Provenance{HasSecretInput: test.hasSecretInput}); got != test.want {
			t.Errorf("%s gives %t", test.name, got)
		}
	}
}
