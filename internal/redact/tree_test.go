package redact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

func TestLinesOfAFileThatAreHidden(t *testing.T) {
	for text, want := range map[string]string{
		"host: db\nport: 5432":                                   "host: db\nport: 5432",
		"db:\n  password: hunter2\n  user: ann":                  "db:\n  password: (hidden)\n  user: ann",
		"[db]\napi_key = \"hunter2\"":                            "[db]\napi_key: (hidden)",
		"a\nexport DB_TOKEN=hunter2":                             "a\nDB_TOKEN: (hidden)",
		"a\n{\"user\": \"ann\", \"secret\": \"x\"}":              "a\nsecret: (hidden)",
		"a\n<password>hunter2</password>":                        "a\npassword: (hidden)",
		"token: |\n  one\n  two\nnext: 1":                        "token: (hidden)\n  (hidden)\n  (hidden)\nnext: 1",
		"- name: DB_PASSWORD\n  value: hunter2":                  "- name: DB_PASSWORD\n  value: (hidden)",
		"a\nurl: postgres://ann:hunter2@db/shop":                 "a\n(hidden)",
		"port 6379\nrequirepass hunter2":                         "port 6379\nrequirepass: (hidden)",
		"[OUTPUT]\n  HTTP_Passwd hunter2":                        "[OUTPUT]\n  HTTP_Passwd: (hidden)",
		"token:\n  hunter2\nnext: 1":                             "token:\n  (hidden)\nnext: 1",
		"token:\n  file: /run/token":                             "token:\n  file: /run/token",
		"a\nAuthorization: Bearer hunter2":                       "a\nAuthorization: (hidden)",
		"a\nCREATE USER ann WITH PASSWORD 'hunter2';":            "a\n(hidden)",
		"a\n<property name=\"password\" value=\"hunter2\"/>":     "a\n(hidden)",
		"a\ncurl -u ann:hunter2 db":                              "a\n(hidden)",
		"a\ncurl -u ann:$PASSWORD db":                            "a\ncurl -u ann:$PASSWORD db",
		"a\ndsn: ann:hunter2@tcp(db:3306)/shop":                  "a\n(hidden)",
		"a\nurl: https://hooks.slack.com/services/T0/B0/hunter2": "a\n(hidden)",
		"a\nSECRET_KEY_BASE=hunter2":                             "a\nSECRET_KEY_BASE: (hidden)",
		"password: ${DB_PASSWORD}\ntoken: false":                 "password: ${DB_PASSWORD}\ntoken: false",
	} {
		if got := withoutCredentialLines(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestDifferenceHidesOnlyWhatItMust(t *testing.T) {
	for name, each := range map[string]struct{ before, after, want string }{
		"a plain value":       {"a: one", "a: two", `"one" "two"`},
		"a credential's name": {"password: one", "password: two", "null null"},
		"a Secret's value":    {"a: one", "a: tr0ub4dor-3", "null null"},
		"a line that has one": {`a: "x: 1\ny: 1"`, `a: "x: 2\ny: tr0ub4dor-3"`, `"x: 1\ny: 1" "x: 2\n(hidden, new)"`},
		"only a hidden line": {
			`a: "x: 1\ntoken: one"`, `a: "x: 1\ntoken: two"`, `"x: 1\ntoken: (hidden)" "x: 1\ntoken: (hidden, new)"`,
		},
		"a private key": {`a: "x\ny"`, `a: "-----BEGIN PRIVATE KEY-----\nabc\n"`, "null null"},
	} {
		before, after := configMap(each.before), configMap(each.after)
		sensitive := SensitiveIn(Origin{Manifest: after, Live: before, Guard: knowing("tr0ub4dor-3")})
		values := sensitive.Difference(before, after, fields.Compare(before.Object, after.Object, nil)[0])
		if got := fields.JSON(values.Live.Content()) + " " + fields.JSON(values.Proposed.Content()); got != each.want {
			t.Errorf("%s: got %s, want %s", name, got, each.want)
		}
	}
}

func TestWholeObjectKeepsAllButItsCredentials(t *testing.T) {
	workload := pod("env: [{name: MODE, value: fast}, {name: API_TOKEN, value: hunter2}], args: [--password, hunter2, -v]")
	secret := decode("{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {user: aHVudGVyMg==}, stringData: {pin: hunter2}}")
	for _, each := range []struct {
		value Value
		want  []string
	}{
		{SensitiveIn(Origin{Manifest: workload}).Body(), []string{"value:fast", "API_TOKEN", "[--password (hidden) -v]"}},
		{SensitiveIn(Origin{Manifest: secret}).Body(), []string{"user:(hidden)", "pin:(hidden)"}},
		{SensitiveIn(Origin{Manifest: secret}).Manifest(), []string{"user:KGhpZGRlbik=", "pin:(hidden)"}},
	} {
		got := fmt.Sprint(each.value.Content())
		for _, want := range each.want {
			if !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "aHVudGVyMg") {
				t.Errorf("%s lacks %s, or has a credential", got, want)
			}
		}
	}
}
