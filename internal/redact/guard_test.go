package redact

import (
	"cmp"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func taught() *Guard {
	guard := &Guard{}
	guard.LearnObject(&unstructured.Unstructured{Object: map[string]any{
		"kind": "Secret", "metadata": map[string]any{"name": "grafana-login"},
		"stringData": map[string]any{"a": "hunter2xy", "longer": "hunter2xy and more", "user": "grafana", "port": "5432", "odd": "a\"b<c>d\n", "word": "password"},
		"data":       map[string]any{"b": "czNjcjN0LXZhbHVl"},
	}})
	guard.LearnValues(map[string]any{"tag": "2.0.1-beta", "db": map[string]any{"adminPassword": float64(987654321)}})
	return guard
}

func TestKnownValues(t *testing.T) {
	for text, want := range map[string][2]string{
		"dsn=hunter2xy@db":          {"dsn=(hidden)@db", ""},
		"hunter2xy and more":        {"(hidden)", ""},
		"aHVudGVyMnh5":              {"(hidden)", ""},
		"s3cr3t-value":              {"(hidden)", ""},
		`"a\"b\u003cc\u003ed"`:      {`"(hidden)"`, ""},
		"pin 987654321":             {"pin (hidden)", ""},
		"web:2.0.1-beta":            {"web:2.0.1-beta", "web:(hidden)"},
		"grafana:5432 has password": {"grafana:5432 has password", ""},
	} {
		guard := taught()
		if got := [2]string{guard.Text(text), guard.Quote(text)}; got != [2]string{want[0], cmp.Or(want[1], want[0])} {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestErrorKeepsOnlyKnownWords(t *testing.T) {
	names := Words{}.Add("web/templates/db.yaml host")
	for text, want := range map[string]string{
		"web/templates/db.yaml:5:12 executing \"host\": nil pointer": "web/templates/db.yaml:5:12 executing \"host\": nil pointer",
		"yaml: line 3: did not find expected ',' or ']'":             "yaml: line 3: did not find expected ',' or ']'",
		"invalid value zq9-x1 zq9 in map":                            "invalid value … in map",
		"invalid value 4711":                                         "invalid value …",
		`cannot parse "the secret password": invalid`:                "cannot parse … invalid",
		"missing name in map[key:the value]":                         "missing name in …",
		"invalid value !@#$%^":                                       "invalid value …",
		"invalid value:hunter2xy":                                    "invalid …",
	} {
		if got := taught().Error(text, names); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestIsHarmless(t *testing.T) {
	for text, want := range map[string]bool{
		"spec:\r\n  values: {}\n\n  enabled: false\n": true, "- ../base\n- web.yaml\n  - name: web\n    count: 2": true,
		"pin: 1234": false, "count: 2 # the password is abc": false, "- USER=abc": false, "- abc": false, "db: {name: a, pass: b}": false,
	} {
		if IsHarmless(text) != want {
			t.Errorf("%q gives %t", text, !want)
		}
	}
}
