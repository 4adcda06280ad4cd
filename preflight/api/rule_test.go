package api

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

// says reports whether the error has the words, or is nil where there are none.
func says(err error, words string) bool {
	if err == nil {
		return words == ""
	}
	return words != "" && strings.Contains(err.Error(), words)
}

func TestValidateARule(t *testing.T) {
	const date = "2026-06-01"
	for name, test := range map[string]struct {
		Rule
		want string
	}{
		"a cede":                       {Rule{Action: ActionCede, Field: ".spec.replicas"}, ""},
		"a cede of no field":           {Rule{Action: ActionCede, Kind: "Deployment"}, "needs a field"},
		"a force":                      {Rule{Action: ActionForce, Manager: "old", Expires: date}, ""},
		"a force for ever":             {Rule{Action: ActionForce, Manager: "old"}, "must expire"},
		"a force of everything":        {Rule{Action: ActionForce, Expires: date}, "selects nothing"},
		"a day that does not exist":    {Rule{Action: ActionForce, Name: "web", Expires: "2026-02-30"}, "YYYY-MM-DD"},
		"a date that would sort wrong": {Rule{Action: ActionForce, Name: "web", Expires: "2026-6-1"}, "YYYY-MM-DD"},
		"an exclusion":                 {Rule{Action: ActionExclude, Kind: "Job"}, ""},
		"an exclusion of a field":      {Rule{Action: ActionExclude, Field: ".spec"}, "whole objects"},
		"an exclusion of a path":       {Rule{Action: ActionExclude, Kind: "Job", Path: "jobs/**"}, "only an accept rule"},
		"another action":               {Rule{Action: "ignore", Kind: "Job"}, "the action is"},
		"an accepted gap":              {Rule{Action: ActionAccept, Code: string(OmittedUnread), Path: "docs/**"}, ""},
		"accepted harm":                {Rule{Action: ActionAccept, Code: "silent-overwrite", Expires: date}, ""},
		"harm accepted for ever":       {Rule{Action: ActionAccept, Code: "silent-overwrite"}, "must expire"},
		"a conflict accepted for ever": {Rule{Action: ActionAccept, Code: "blocks"}, "must expire"},
		"a run that broke down":        {Rule{Action: ActionAccept, Code: "unreachable", Expires: date}, "cannot be accepted"},
		"everything accepted":          {Rule{Action: ActionAccept, Kind: "Job"}, "needs a code"},
		"a broken glob":                {Rule{Action: ActionAccept, Code: string(OmittedUnread), Path: "[a"}, "no valid glob"},
	} {
		if err := test.Validate(); err == nil {
			t.Errorf("%s: it needs no reason", name)
		}
		test.Reason = "agreed"
		if err := test.Validate(); !says(err, test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestValidateAManager(t *testing.T) {
	for want, manager := range map[string]Manager{
		"":                 {Name: "tuner-*", Class: "controller", Operation: "Update", Fields: []string{".spec.*"}},
		"no name":          {Class: "person"},
		"the class is":     {Name: "tuner", Class: "robot"},
		"the operation is": {Name: "tuner", Class: "person", Operation: "apply"},
	} {
		if err := manager.Validate(); !says(err, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARuleHoldsThroughItsLastDayInUTC(t *testing.T) {
	for moment, want := range map[string]bool{
		"2026-06-01T23:59:59Z":      false,
		"2026-06-02T00:00:00Z":      true,
		"2026-06-02T08:00:00+09:00": false,
		"2026-06-01T20:00:00-05:00": true,
	} {
		now, err := time.Parse(time.RFC3339, moment)
		if err != nil {
			t.Fatal(err)
		}
		if got := (Rule{Expires: "2026-06-01"}).Expired(now); got != want || (Rule{}).Expired(now) {
			t.Errorf("%s: got %t, and %t with no end", moment, got, Rule{}.Expired(now))
		}
	}
}

func TestSelects(t *testing.T) {
	for rule, want := range map[Rule]bool{
		{}:                                    true,
		{Kind: "deployment"}:                  true,
		{Namespace: "sh*", Name: "*-api"}:     true,
		{Name: "web"}:                         false,
		{Name: "WEB-API"}:                     false,
		{Kind: "Deployment", Namespace: "ci"}: false,
	} {
		if got := rule.Selects("Deployment", "shop", "web-api"); got != want {
			t.Errorf("%s\ngot %t", rule, got)
		}
	}
}

func TestAPrintedRuleReadsBack(t *testing.T) {
	for _, text := range []string{"plain", "*", "a: b # c", "two\nlines", `.env[name="A"]`, "null", "2026-06-01"} {
		want := Rule{ActionAccept, text, text, text, text, text, text, text, text, text, text}
		var got []Rule
		if err := yaml.UnmarshalStrict([]byte(want.String()), &got); err != nil || !slices.Equal(got, []Rule{want}) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
}
