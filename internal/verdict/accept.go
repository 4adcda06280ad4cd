package verdict

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Accept finds the accept rule in force that selects each finding. The rest of the Judgement stays empty.
func Accept(run finding.Run, rules []api.Rule, now time.Time) Judgement {
	acceptedBy := map[*finding.Finding]int{}
	for _, e := range entriesOf(run, nil) {
		index := slices.IndexFunc(rules, func(rule api.Rule) bool {
			return rule.Action == api.ActionAccept && !rule.Expired(now) && accepts(rule, e)
		})
		if index >= 0 {
			acceptedBy[e.found] = index + 1
		}
	}
	return Judgement{AcceptedBy: acceptedBy}
}

func (e entry) canBeAccepted() bool {
	return e.code != "" && e.code != string(api.CauseHalted) && !e.isBreakdown
}

func accepts(rule api.Rule, e entry) bool {
	switch {
	case rule.Code != e.code || !e.canBeAccepted(), rule.Expires == "" && !e.isLasting:
		return false
	case rule.Path != "" && !doublestar.MatchUnvalidated(path.Clean(rule.Path), e.File):
		return false
	case rule.Field != "" && !fields.CoversPrinted(rule.Field, e.field):
		return false
	}
	isOwn := fields.MatchName(rule.Target, e.Target) && fields.MatchName(rule.Manager, e.manager)
	return isOwn && rule.Selects(e.Kind, e.Namespace, e.Name)
}

// Acceptance is a finding that a rule lets through.
type Acceptance struct {
	// Rule is the rule's number, from 1.
	Rule  int
	Title string
	// IsUnchecked is set when the rule does without a check, as against accepting what a check has found.
	IsUnchecked bool
}

// Accepted lists what the accept rules let through.
func (j Judgement) Accepted(run finding.Run) []Acceptance {
	return seq.Pick(entriesOf(run, nil), func(e entry) (Acceptance, bool) {
		e.File = cmp.Or(e.File, e.Name) // a webhook has only a name
		number := j.AcceptedBy[e.found]
		isUnchecked := !e.isKnown() || len(e.gateNames) == 0
		return Acceptance{Rule: number, Title: e.Title(), IsUnchecked: isUnchecked}, number > 0
	})
}

// suggest gives the narrowest rule for each entry that fails.
func suggest(failing []entry, command api.Command, now time.Time) (rules []message.Reason) {
	for _, e := range seq.Where(failing, entry.canBeAccepted) {
		if command == api.CommandCheck {
			rules = append(rules, e.acceptRule(now))
		} else if !e.isKnown() && e.Kind != "" {
			rules = append(rules, e.excludeRule())
		}
	}
	return rules
}

func ruleToAdd(rule api.Rule, why message.Code) message.Reason {
	return message.RuleToAdd.With(message.Evidence{Rule: rule, Because: message.Given(why.Reason())})
}

var globCharacter = regexp.MustCompile(`[*?\[\]{}\\]`)

func (e entry) acceptRule(now time.Time) message.Reason {
	rule := api.Rule{
		Action: api.ActionAccept, Code: e.code, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, Manager: e.manager,
	}
	// Each cluster has a Kustomization flux-system, so only the file tells those apart.
	if e.Kind == "" || e.code == string(api.OmittedOtherCluster) {
		rule.Path = globCharacter.ReplaceAllString(e.File, `\$0`)
	}
	if fields.CoversPrinted(e.field, e.field) {
		rule.Field = e.field
	}
	if e.isLasting && !e.isKnown() {
		return ruleToAdd(rule, message.AcceptedUnchecked)
	}
	if !e.isLasting {
		rule.Expires = now.UTC().AddDate(0, 0, api.ApprovalDays).Format(time.DateOnly)
		// Another cluster has objects of the same names. What is meant for staging must not pass in production.
		if e.Target != api.DefaultTarget {
			rule.Target = e.Target
		}
	}
	return ruleToAdd(rule, message.AcceptedOnPurpose)
}

// excludeRule is for a scan or an audit, which have no merge to let through. An object that stays unchecked
// would keep the drift issue open, or its namespace unknown, even if it were accepted.
func (e entry) excludeRule() message.Reason {
	rule := api.Rule{Action: api.ActionExclude, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}
	return ruleToAdd(rule, message.AcceptedUnchecked)
}
