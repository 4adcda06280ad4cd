package config

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const schemaPath = "../../docs/config.schema.json"

func schemaAccepts(t *testing.T, text string) bool {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	value, _ := yamledit.Document{Text: text}.Decode()
	return schema.Validate(value) == nil
}

func TestTheManualsExamplesParse(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	examples := regexp.MustCompile("(?s)```yaml\n((?:#.*?\n)?version: .*?)```").FindAllStringSubmatch(string(manual), -1)
	if err != nil || len(examples) == 0 {
		t.Fatal("no examples", err)
	}
	for _, example := range examples {
		if _, err := parsed(example[1]); err != nil || !schemaAccepts(t, example[1]) {
			t.Errorf("the parser says %v, or the schema refuses:\n%s", err, example[1])
		}
	}
}

func TestParserAndSchemaRefuseAlike(t *testing.T) {
	for text, want := range map[string]string{
		"deployer: helm":                                                      "it has no version",
		"version: 2\nfuture: true":                                            "upgrade ssa-preflight",
		"version: 1\nkubeconfig: ~/other":                                     `line 2: the key "kubeconfig" is unknown`,
		"version: 1\ntargets:\n- name: a\n  context: prod":                    `line 4: the key "context" is unknown`,
		"version: 1\ndeployer: ansible":                                       `line 2: there is no deployer "ansible"`,
		"version: 1\npaths: k8s":                                              "line 2: this value has the wrong type; it must be a list",
		"version: 1\nserverSide: maybe\ndeployer: ansible":                    `line 3: there is no deployer "ansible"`,
		"version: 1\nfailOn: [conflict]":                                      `line 2: cannot fail on "conflict"`,
		"version: 1\nrules:\n- {action: force, name: a, reason: r}":           "line 3: rules, item 1: a force rule must expire",
		"version: 1\nrules:\n- {action: cede, name: a, reason: r}":            "needs a field",
		"version: 1\nrules:\n- {action: exclude, name: a}":                    "it has no reason",
		"version: 1\nrules:\n- {action: exclude, field: .a, reason: r}":       "skips whole objects",
		"version: 1\nrules:\n- {action: force, reason: r, expires: 01/02/27}": "YYYY-MM-DD",
		"version: 1\nmanagers:\n- {name: a, class: robot}":                    "use controller, person",
		"version: 1\ntargets:\n- paths: [a]":                                  "it needs a name",
	} {
		if _, err := parsed(text); err == nil || !strings.Contains(err.Error(), want) || schemaAccepts(t, text) {
			t.Errorf("%q gives %v, want %s and a refusal by the schema", text, err, want)
		}
	}
}

func TestSchemaHasEveryKey(t *testing.T) {
	schema, err := os.ReadFile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	names := slices.Clone(known.Names)
	for _, each := range []any{File{}, Target{}, Settings{}, Apply{}, api.Rule{}, api.Manager{}} {
		for field := range reflect.TypeOf(each).Fields() {
			names = append(names, strings.TrimSuffix(field.Tag.Get("yaml"), ",inline"))
		}
	}
	for _, name := range names {
		if name != "" && !strings.Contains(string(schema), `"`+name+`"`) {
			t.Errorf("the schema lacks %s", name)
		}
	}
}

func TestTheLaterSettingWins(t *testing.T) {
	file, err := parsed(`version: 1
serverSide: false
install: {forceConflicts: true}
targets:
  - name: a
    serverSide: true
    upgrade: {serverSide: auto, forceConflicts: true}`)
	if err != nil {
		t.Fatal(err)
	}
	phases := func(flags Settings) [2]model.ApplySettings {
		merged := flags.Over(file.Targets[0].Over(file.Settings))
		return [2]model.ApplySettings{merged.Install.Resolved(), merged.Upgrade.Resolved()}
	}
	if got := phases(Settings{}); got != [2]model.ApplySettings{{ServerSide: "true", Force: true}, {ServerSide: "auto", Force: true}} {
		t.Errorf("without flags: %v", got)
	}
	if got := phases(Settings{Apply: Apply{"false", new(false)}}); got != [2]model.ApplySettings{{ServerSide: "false"}, {ServerSide: "false"}} {
		t.Errorf("with flags: %v", got)
	}
}

func TestEveryKeyOfASetIsKept(t *testing.T) {
	for set, want := range map[string]string{
		"a=1":                        "a=VALUE",
		"a.b=1,c[0].d=2,e=":          "a.b=VALUE,c[0].d=VALUE,e=VALUE",
		`a=x\,secret=y,b=2`:          "a=VALUE,b=VALUE",
		"a={x,secret=y},b=2":         "a=VALUE,b=VALUE",
		`kubernetes\.io/a\=b=x=y,c=`: `kubernetes\.io/a\=b=VALUE,c=VALUE`,
	} {
		if got := (Helm{Set: []string{set}}).Arguments()[1]; got != want {
			t.Errorf("%s is printed as %s, want %s", set, got, want)
		}
	}
}

func parsed(text string) (*File, error) {
	failOn := func(list string) error {
		_, err := verdict.ParseGate(list)
		return err
	}
	return Parse(text, Validator{FailOn: failOn, Deploy: known.Validate})
}
