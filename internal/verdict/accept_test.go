package verdict

import (
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var today = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func judgedUnder(rules []api.Rule, result *api.Result) Word {
	s := read(result)
	judgement := Gate{}.Judge(s.Run, rules, today)
	s.write(judgement, result)
	result.SuggestedRules = seq.Map(judgement.SuggestedRules, func(suggested message.Reason) string {
		rule := suggested.Evidence.Rule
		rule.Reason = string(suggested.Evidence.Because[0].Code)
		return rule.String()
	})
	return WordOf(result)
}

func parseRules(t *testing.T, text string) (rules []api.Rule) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &rules); err != nil {
		t.Fatal(err)
	}
	return rules
}

func behindWebhooks(names ...string) *api.Result {
	result := checkOf(clean)
	for _, name := range names {
		result.Objects[0].NotSentTo = append(result.Objects[0].NotSentTo, api.AdmissionCheck{Cause: api.CauseWebhook, Name: name})
	}
	return result
}

func leavingUnread(file string) *api.Result {
	result := checkOf(clean)
	result.LeftOut = []api.Omission{{Cause: api.OmittedUnread, File: file, Changed: true}}
	return result
}

func TestAcceptRules(t *testing.T) {
	alsoResets := with(immutable, func(object *api.ObjectResult) { object.Hazards = reset.Hazards })
	unreachable := api.ObjectResult{Kind: "Job", Status: api.StatusUnchecked, Cause: api.CauseUnreachable}
	for name, each := range map[string]struct {
		rule   string
		result *api.Result
		want   Word
	}{
		"a refusal":             {"code: immutable, name: web, expires: 2027-01-01", checkOf(immutable), Warning},
		"after its last day":    {"code: immutable, name: web, expires: 2026-12-31", checkOf(immutable), Failed},
		"with no end":           {"code: immutable, name: web", checkOf(immutable), Failed},
		"another object's":      {"code: immutable, name: api, expires: 2027-02-01", checkOf(immutable), Failed},
		"another code":          {"code: invalid, name: web, expires: 2027-02-01", checkOf(immutable), Failed},
		"the rest still counts": {"code: immutable, name: web, expires: 2027-02-01", checkOf(alsoResets), Failed},
		"a breakdown":           {"code: unreachable, expires: 2027-02-01", checkOf(clean, unreachable), Incomplete},

		"a webhook":           {"code: webhook, name: a.example.com", behindWebhooks("a.example.com"), Warning},
		"one webhook of two":  {"code: webhook, name: a.example.com", behindWebhooks("a.example.com", "b.example.com"), Incomplete},
		"a file":              {"code: unread, path: charts/*/values-lab.yaml", leavingUnread("charts/web/values-lab.yaml"), Warning},
		"a file in a subtree": {"code: unread, path: ./lab/**", leavingUnread("lab/apps/web.yaml"), Warning},
		"another file":        {"code: unread, path: charts/*/values-lab.yaml", leavingUnread("charts/web/values-prod.yaml"), Incomplete},
	} {
		rules := parseRules(t, "[{action: accept, "+each.rule+"}]")
		if got := judgedUnder(rules, each.result); got != each.want {
			t.Errorf("%s: got %s, want %s", name, got, each.want)
		}
	}
}

// failures gives one failing result of each sort. Results with different names must not share a rule.
func failures(name string) map[string]*api.Result {
	named := func(object *api.ObjectResult) { object.Name = name }
	onField := conflicting(api.Conflict{Effect: api.EffectBlocks, Manager: "kubectl-edit", Field: `.spec.containers[name="` + name + `"].image`})
	deleting := checkOf(clean)
	deleting.Deletions = []api.Deletion{{Kind: "Namespace", Name: name, Fate: api.FateDeleted, Hazards: []api.Hazard{{Code: api.HazardDataLoss}}}}
	return map[string]*api.Result{
		"refusal":   checkOf(with(immutable, named)),
		"conflict":  checkOf(onField),
		"overwrite": checkOf(with(overwrites, named)),
		"harm":      checkOf(with(reset, named)),
		"deletion":  deleting,
		"forbidden": checkOf(with(forbidden, named)),
		"target":    checkOf(with(immutable, func(object *api.ObjectResult) { object.Target = name })),
		"bad file":  checkOf(api.ObjectResult{File: name + ".yaml", Status: api.StatusRejected, Cause: api.CauseParse}),
		"webhook":   behindWebhooks(name),
		"unread":    leavingUnread("envs/[" + name + "]{1}.yaml"),
	}
}

func TestTheSuggestedRulePassesThatFindingAlone(t *testing.T) {
	for sort, failing := range failures("web") {
		judgedUnder(nil, failing)
		rules := parseRules(t, strings.Join(failing.SuggestedRules, "\n"))
		if len(rules) != 1 || rules[0].Validate() != nil {
			t.Errorf("%s: want one valid rule, got %v", sort, rules)
			continue
		}
		if got := judgedUnder(rules, failures("web")[sort]); got != Warning {
			t.Errorf("%s: the rule %v gives %s", sort, rules[0], got)
		}
		if got := judgedUnder(rules, failures("api")[sort]); got != Failed && got != Incomplete {
			t.Errorf("%s: the rule %v lets another finding through", sort, rules[0])
		}
	}
}
