package helmfile

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// resolve gives the only release of a helmfile.
func resolve(t *testing.T, defaults, settings string) entry {
	t.Helper()
	var file state
	if err := yaml.Unmarshal([]byte("{helmDefaults: {"+defaults+"}, releases: [{"+settings+"}]}"), &file); err != nil {
		t.Fatal(err)
	}
	one := file.Releases[0]
	one.switches = one.over(file.Defaults)
	return entry{Release: one}
}

func TestServerSide(t *testing.T) {
	for _, test := range []struct {
		defaults, settings string
		want               api.ApplyMode
	}{
		{"", "", ""},
		{"serverSide: 'true'", "", api.ApplyServerSide},
		{"serverSide: 'true'", "serverSide: 'false'", api.ApplyClientSide},
		{"args: [--server-side=auto]", "serverSide: 'true'", api.ApplyAuto},
	} {
		if got := resolve(t, test.defaults, test.settings).spec().Apply.ServerSide; got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestDevel(t *testing.T) {
	for _, test := range []struct{ defaults, settings, version, want string }{
		{"", "", "", ""},
		{"devel: true", "", "", ">0.0.0-0"},
		{"devel: true", "devel: false", "", ""},
		{"", "devel: true", "^1", "^1"},
	} {
		one := resolve(t, test.defaults, test.settings).Release
		if got := one.withPrereleases(render.RemoteChart{Version: test.version}).Version; got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestEnvGetsAStandIn(t *testing.T) {
	t.Setenv("TOKEN", "hunter2")
	values, hasStandIns, err := resolve(t, "", "set: [{name: a, value: b}], env: [{name: a, value: TOKEN}]").values(nil, false)
	if err != nil || !hasStandIns || values["a"] == "b" || values["a"] == "hunter2" {
		t.Errorf("got %v, %t, %v", values, hasStandIns, err)
	}
}
