package redact

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func decode(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || json.Unmarshal(encoded, &object.Object) != nil {
		panic("no object: " + text)
	}
	return object
}

func configMap(data string) *unstructured.Unstructured {
	return decode("{apiVersion: v1, kind: ConfigMap, metadata: {name: conf}, data: {" + data + "}}")
}

func pod(container string) *unstructured.Unstructured {
	return decode("{apiVersion: v1, kind: Pod, metadata: {name: web}, " +
		"spec: {containers: [{name: app, " + container + "}]}}")
}

func inContainer(steps ...any) fields.Path {
	container := []any{"spec", "containers", fieldpath.KeyByFields("name", "app")}
	return fieldpath.MakePathOrDie(append(container, steps...)...)
}

func knowing(values ...any) *Guard {
	guard := &Guard{}
	guard.LearnSecrets(values)
	return guard
}

func TestValue(t *testing.T) {
	const known, redacted, unknown = api.ValueKnown, api.ValueRedacted, api.ValueUnknown
	a, secret := fields.Named("data", "a"), decode("{apiVersion: v1, kind: Secret, metadata: {name: db}}")
	plain, args := Origin{Manifest: configMap("a: git")}, inContainer("args")
	withInput := Origin{Manifest: configMap("a: git"), Base: configMap("a: base"), HasSecretInput: true}
	masked := Origin{Manifest: configMap("a: pin, b: git"), Masked: configMap("a: qjoo, b: git")}
	recorded := Origin{Manifest: configMap("a: NIP"), Words: Words{}.Add("db host")}
	for name, test := range map[string]struct {
		origin Origin
		path   fields.Path
		value  any
		want   api.ValueState
	}{
		"plain text":              {plain, a, "edited", known},
		"a credential's key":      {plain, fields.Named("data", "db-pass"), "x", redacted},
		"a password in a URL":     {plain, a, "pg://app:x@db", redacted},
		"a copy of a manifest":    {plain, fields.Named("metadata", "annotations", "copy"), `{"a": 1}`, redacted},
		"a flag with its value":   {plain, args, []any{"serve", "--api-key=x"}, redacted},
		"a flag before its value": {plain, args, []any{"--password", "x"}, redacted},
		"a flag in a script":      {plain, a, "app --verbose --token 'x' run", redacted},
		"a flag with a variable":  {plain, args, []any{"--token", "$(TOKEN)", "--token=$(TOKEN)"}, known},
		"a flag that is a switch": {plain, args, []any{"--use-token", "--mount-token=false", "--token", "true"}, known},
		"a flag for a file":       {plain, args, []any{"--password-file", "/etc/x", "--tls-secret=web"}, known},
		"a stand-in":              {plain, a, StandIn + "1", unknown},
		"a Secret's value":        {Origin{Manifest: secret}, a, "eA==", redacted},
		"a Secret's hash": {
			Origin{Manifest: secret}, fields.Named("metadata", "labels", "sha256"), "x", redacted,
		},
		"a Secret's label":       {Origin{Manifest: secret}, fields.Named("metadata", "labels", "app"), "x", known},
		"a snapshot's Secret":    {Origin{Manifest: secret, HasPlaceholders: true}, a, "eA==", unknown},
		"a record's content":     {Origin{Manifest: plain.Manifest, IsSecret: true}, a, "git", redacted},
		"a masked field":         {masked, a, "git", redacted},
		"beside a masked field":  {masked, fields.Named("data", "b"), "git", known},
		"a former value":         {withInput, a, "NIP", redacted},
		"a former key":           {withInput, fields.Named("data"), map[string]any{"NIP": "git"}, redacted},
		"the base's value":       {withInput, a, "base", known},
		"a number":               {withInput, fields.Named("spec", "replicas"), int64(3), known},
		"a record's own value":   {recorded, a, "NIP", redacted},
		"the words of its chart": {recorded, a, "db-host", known},
		"only safe values":       {Origin{Manifest: plain.Manifest, OnlySafe: true}, a, "git", redacted},
		"a name is safe": {
			Origin{Manifest: plain.Manifest, OnlySafe: true}, fields.Named("metadata", "name"), "conf", known,
		},
		"a short value": {Origin{Manifest: plain.Manifest, Guard: knowing("zq7x")}, a, "db/ZQ7X", redacted},
		"one argument after its flag": {
			Origin{Manifest: pod("args: [--password, x]")}, inContainer("args", 1), "x", redacted,
		},
		"a variable's name": {
			Origin{Manifest: pod(""), Live: pod("env: [{name: DB_PASSWORD, value: x}]")},
			inContainer("env", fieldpath.KeyByFields("name", "DB_PASSWORD"), "value"), "x", redacted,
		},
	} {
		got := SensitiveIn(test.origin).Value(test.path, test.value)
		if got.State() != test.want || (got.Content() != nil) != (test.want == known) {
			t.Errorf("%s: got %s with %v, want %s", name, got.State(), got.Content(), test.want)
		}
	}
}

func TestValuesShareOneState(t *testing.T) {
	sensitive := SensitiveIn(Origin{Manifest: configMap("a: git"), HasSecretInput: true})
	for live, want := range map[string]api.ValueState{
		"git": api.ValueKnown, "former": api.ValueRedacted, StandIn + "1": api.ValueUnknown,
	} {
		got := sensitive.Values(fields.Named("data", "a"), live, "git")
		if got.Live.State() != want || got.Proposed.State() != want {
			t.Errorf("%s gives %v, want %s", live, got, want)
		}
	}
}

func TestField(t *testing.T) {
	inMap := Origin{Manifest: configMap("pin: a, b: b"), Masked: configMap("qjoo: a, b: b")}
	inList := Origin{Manifest: pod("env: [{name: A}]"), HasSecretInput: true}
	variable := func(name string) fields.Path {
		return inContainer("env", fieldpath.KeyByFields("name", name), "value")
	}
	const container, mark = `.spec.containers[name="app"]`, "." + Mark
	for name, test := range map[string]struct {
		origin Origin
		path   fields.Path
		want   string
	}{
		"a rendered key":  {inMap, fields.Named("data", "b"), ".data.b"},
		"a masked key":    {inMap, fields.Named("data", "pin"), ".data" + mark},
		"a former key":    {inMap, fields.Named("data", "old"), ".data" + mark},
		"no secret input": {Origin{Manifest: configMap("")}, fields.Named("data", "old"), ".data.old"},
		"a known value": {
			Origin{Manifest: configMap(""), Guard: knowing("zq7")}, fields.Named("data", "zq7"), ".data" + mark,
		},
		"a stand-in": {Origin{Manifest: configMap("")}, fields.Named("data", StandIn+"1"), ".data" + mark},
		"a recorded key": {
			Origin{Manifest: configMap("pin: a"), Words: Words{}}, fields.Named("data", "pin"), ".data" + mark,
		},
		"a rendered item":   {inList, variable("A"), container + `.env[name="A"].value`},
		"a former item":     {inList, variable("B"), container + ".env" + mark},
		"a declared field":  {inList, inContainer("workingDir"), container + ".workingDir"},
		"a resource's name": {inList, inContainer("resources", "limits", "cpu"), container + ".resources.limits.cpu"},
		"a well-known label": {
			inList, fields.Named("metadata", "labels", "helm.sh/chart"), ".metadata.labels.helm.sh/chart",
		},
	} {
		if got := SensitiveIn(test.origin).Field(test.path).String(); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestRefusal(t *testing.T) {
	invalid := func(value any, detail string) error {
		cause := field.Invalid(field.NewPath("data").Key("a"), value, detail)
		return apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "conf", field.ErrorList{cause})
	}
	mistyped := func(text string) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: 500, Message: "failed to create: " + text}}
	}
	live := configMap("a: former")
	live.Object["metadata"] = decode("managedFields: [{manager: a, fieldsV1: {'f:data': {'f:a': {}}}}]").Object
	for name, test := range map[string]struct {
		origin Origin
		err    error
		want   string
	}{
		"a plain value": {
			Origin{Manifest: configMap("a: git")}, invalid("git", "bad"), `data[a]: Invalid value: "git": bad`,
		},
		"a dump": {
			Origin{Manifest: configMap("")}, invalid(map[string]string{"b": "live"}, "bad"),
			"data[a]: Invalid value: …: bad",
		},
		"a masked manifest": {
			Origin{Manifest: configMap("a: pin"), Masked: configMap("a: qjoo")}, invalid("pin", "bad"),
			"422 data FieldValueInvalid",
		},
		"a wrong type in a masked manifest": {
			Origin{Manifest: configMap("a: pin, b: 1"), Masked: configMap("a: qjoo, b: 1")},
			mistyped(".data.b: expected string, got &value.valueUnstructured{Value:1}"), ".data.b: expected string",
		},
		"a wrong type under a masked key": {
			Origin{Manifest: configMap("pin: 1"), Masked: configMap("qjoo: 1")},
			mistyped(".data.pin: expected string, got 1"), "500",
		},
		"a former value": {
			Origin{Manifest: configMap("a: git"), Live: live, HasSecretInput: true}, invalid("git", "it was former"),
			`data[a]: Invalid value: "git": it was ` + Mark,
		},
		"a new credential": {
			Origin{Manifest: configMap("password: abc")}, invalid("abc", "bad"),
			`data[a]: Invalid value: "` + Mark + `": bad`,
		},
	} {
		if got := SensitiveIn(test.origin).Refusal(test.err).String(); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestRecognizes(t *testing.T) {
	guard := knowing("q7", "zq7x", "long/p@ss")
	for text, want := range map[string]bool{
		"q7": true, "a-q7": false, "a-ZQ7X-b": true, "azq7xb": false, "enE3eA==": true, "7a713778": true,
		"pg://long%2Fp%40ss": true, "xlong/p@ssx": true, "YXBwOmxvbmcvcEBzcw==": true, "long": false, "": false,
	} {
		if got := guard.HoldsAnySecret(text); got != want {
			t.Errorf("%q gives %t", text, got)
		}
	}
}

func TestCommonError(t *testing.T) {
	for _, test := range []struct{ actual, masked, want string }{
		{"cannot parse invalid as a number", "cannot parse … as a number", "cannot parse … as a number"},
		{"value: a is too short", "value: … is too short", "value: … is too short"},
		{"error at (web/a.yaml:6:3): the secret", "", "… (web/a.yaml:6:3): …"},
		{"nil pointer", "nil pointer", "nil pointer"},
	} {
		if got := CommonError(shown(test.actual), shown(test.masked)).String(); got != test.want {
			t.Errorf("%s gives %s, want %s", test.actual, got, test.want)
		}
	}
}

func TestIsCredential(t *testing.T) {
	for test, want := range map[[2]string]bool{
		{"dbPassword", "x"}: true, {"DB_PW", "x"}: true, {"dsn", "pg://a:b@c"}: true, {"createToken", "true"}: false,
		{"password", ""}: false, {"existingSecret", "db"}: false, {"dsn", "pg://a:$(PASSWORD)@c"}: false,
	} {
		if got := IsCredential(test[0], test[1]); got != want {
			t.Errorf("%q gives %t", test, got)
		}
	}
}
