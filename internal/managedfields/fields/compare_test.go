package fields

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func TestCompare(t *testing.T) {
	const a, b, c = "{host: a, port: 1}", "{host: b, port: 2}", "{host: c, port: 3}"
	list := func(items ...string) string { return "rules: [" + strings.Join(items, ", ") + "]" }
	for name, test := range map[string]struct{ before, after, want string }{
		"none":         {list(a), list(a), ""},
		"plain values": {"args: [a, b]", "args: [a, c]", `.args ["a","b"] ["a","c"]`},
		"recorded keys": {
			"ports: [{port: 53, protocol: TCP, name: a}]", "ports: [{port: 53, protocol: TCP, name: b}]",
			`.ports[port=53,protocol="TCP"].name "a" "b"`,
		},
		"names":                {"env: [{name: A, v: 1}]", "env: [{name: B}, {name: A, v: 2}]", `.env[name="A"].v 1 2; .env[name="B"].name null "B"`},
		"a new order":          {"env: [{name: A}, {name: B}]", "env: [{name: B}, {name: A}]", `.env ["A","B"] ["B","A"]`},
		"a name that is twice": {"env: [{name: A, v: 1}, {name: A, v: 2}]", "env: [{name: A, v: 1}, {name: A, v: 3}]", ".env[1].v 2 3"},
		"an item in front":     {list(a, b), list(c, a, b), `.rules[0].host null "c"; .rules[0].port null 3`},
		"an item that goes":    {list(a, b, c), list(a, c), `.rules[1].host "b" null; .rules[1].port 2 null`},
		"an edit behind a new item": {
			list(a), list(c, "{host: a, port: 9}"), `.rules[0].host null "c"; .rules[0].port null 3; .rules[1].port 1 9`,
		},
		"an edit that is like no item": {
			list(a), list(b, c), `.rules[0].host "a" "b"; .rules[0].port 1 2; .rules[1].host null "c"; .rules[1].port null 3`,
		},
		"a null that goes":       {"a: {b: null, c: 1}", "a: {c: 1}", ""},
		"an empty map that goes": {"emptyDir: {}", "", ".emptyDir {} null"},
	} {
		found := Compare(decode(t, "{"+test.before+"}"), decode(t, "{"+test.after+"}"), recordedSample)
		lines := seq.Map(found, func(d Difference) string { return fmt.Sprint(d.Path, " ", JSON(d.Before), " ", JSON(d.After)) })
		if got := strings.Join(lines, "; "); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
