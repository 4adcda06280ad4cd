package job

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestChooseCluster(t *testing.T) {
	contexts, states := []string{"prod=prod-1"}, []string{"prod=prod.json"}
	onContext := cluster.Credentials{Context: "mine"}
	for name, test := range map[string]struct {
		request Request
		alias   string
		targets int
		want    string
	}{
		"no flag":                     {Request{}, "", 1, "live or mirror"},
		"a mode":                      {Request{Mode: "live"}, "", 1, "live"},
		"a state":                     {Request{State: "a.json"}, "", 1, "embedded a.json"},
		"a seed":                      {Request{Seeds: []string{"a=b"}}, "", 1, "embedded"},
		"a state for a live cluster":  {Request{Mode: "live", State: "a.json"}, "", 1, "error"},
		"an existing kind cluster":    {Request{Mode: "kind", KindName: "dev"}, "", 1, "live"},
		"a state for that cluster":    {Request{KindName: "dev", State: "a.json"}, "", 1, "error"},
		"an alias with a context":     {Request{Mode: "mirror", ClusterContexts: contexts}, "prod", 2, "mirror prod-1"},
		"an alias with a state":       {Request{Mode: "live", ClusterState: states}, "prod", 2, "embedded prod.json"},
		"the same under kind":         {Request{Mode: "kind", ClusterState: states}, "prod", 2, "kind prod.json"},
		"an alias that nothing maps":  {Request{ClusterContexts: contexts}, "test", 1, "error"},
		"the only target's alias":     {Request{Mode: "live", Credentials: onContext}, "prod", 1, "live mine"},
		"one of two targets' aliases": {Request{Mode: "live", Credentials: onContext}, "prod", 2, "error"},
		"an alias in an empty server": {Request{Mode: "embedded"}, "prod", 2, "embedded"},
		"one state for two aliases":   {Request{Mode: "embedded", State: "a.json"}, "prod", 2, "error"},
	} {
		address, err := (&Job{request: test.request}).chooseCluster(test.alias, test.targets)
		got := strings.TrimSpace(fmt.Sprint(address.Mode, " ", address.Credentials.Context, address.StateFile))
		if address.FollowsRights {
			got += " or mirror"
		}
		if err != nil {
			got = "error"
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q: %v", name, got, test.want, err)
		}
	}
}

func TestChooseTargets(t *testing.T) {
	two := &config.File{Targets: []config.Target{{Name: "web"}, {Name: "db"}}}
	for _, test := range []struct {
		file               *config.File
		names, paths, want string
	}{
		{two, "", "", "web db"},
		{two, "db db", "", "db"},
		{two, "db", "a.yaml", "db"},
		{two, "", "a.yaml", api.DefaultTarget},
		{two, "cache", "", ""},
		{&config.File{}, "", "", api.DefaultTarget},
		{&config.File{}, "cache", "", "cache"},
		{&config.File{}, "web db", "", ""},
	} {
		chosen, err := chooseTargets(test.file, strings.Fields(test.names), strings.Fields(test.paths))
		got := strings.Join(seq.Map(chosen, func(target config.Target) string { return target.Name }), " ")
		if got != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%q with the paths %q: got %q and %v, want %q", test.names, test.paths, got, err, test.want)
		}
	}
}

func TestAMalformedPairIsNotQuoted(t *testing.T) {
	got, err := pairMap("substitute", "NAME=VALUE", []string{"A=b=c", "EMPTY="})
	if err != nil || !maps.Equal(got, map[string]string{"A": "b=c", "EMPTY": ""}) {
		t.Errorf("got %q and %v", got, err)
	}
	for _, text := range []string{"hunter2", "=hunter2"} {
		_, err := pairMap("substitute", "NAME=VALUE", []string{"A=b", text})
		if said := fmt.Sprint(err); !strings.Contains(said, "number 2") || strings.Contains(said, "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAChangeDoesNotSetItsOwnTerms(t *testing.T) {
	const ours = "version: 1\nfieldManager: ours\n"
	for name, test := range map[string]struct {
		head string
		want message.Code
	}{
		"the same file":     {head: ours},
		"another's manager": {head: "version: 1\nfieldManager: theirs\n", want: message.ManagerFromBase},
		"another gate":      {head: ours + "failOn: [none]\n", want: message.GateFromBase},
		"another namespace": {head: ours + "namespace: other\n", want: message.SettingsAltered},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			err := os.CopyFS(".", fstest.MapFS{
				config.DefaultPath:           {Data: []byte(test.head)},
				"base/" + config.DefaultPath: {Data: []byte(ours)},
			})
			base, baseErr := BaseAt("base")
			usual, gateErr := verdict.ParseGate("")
			if err := errors.Join(err, baseErr, gateErr); err != nil {
				t.Fatal(err)
			}
			j, err := ForManifests(Request{Concurrency: 1, CacheDir: t.TempDir()}, Host{OnExit: t.Cleanup}, []string{"."}, base)
			if err != nil {
				t.Fatal(err)
			}
			if got := j.Roots[0].FieldManager; got != "ours" || !reflect.DeepEqual(j.Gate, usual) {
				t.Errorf("the manager is %q, and the gate %v", got, j.Gate)
			}
			said := slices.Concat(j.Notes, j.Remarks)
			if want := message.Given(test.want.Reason()); len(said) != len(want) || (len(said) > 0 && said[0].Code != test.want) {
				t.Errorf("it says %v, want %q", said, test.want)
			}
		})
	}
}
