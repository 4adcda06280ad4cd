package verdict

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Accept marks each finding that an accept rule in force selects. A changed object that lacks a webhook's or a
// policy's answer is then unchecked, unless rules do without all such answers. It goes before Gate.Judge.
func Accept(result *api.Result, rules []api.Rule, now time.Time) {
	for _, f := range findingsOf(result) {
		*f.acceptedBy = 1 + slices.IndexFunc(rules, func(rule api.Rule) bool {
			return rule.Action == api.ActionAccept && !rule.Expired(now) && accepts(rule, f)
		})
	}
	for index := range result.Objects {
		object := &result.Objects[index]
		missing := seq.First(object.NotSentTo, func(check api.AdmissionCheck) bool { return check.AcceptedBy == 0 })
		if missing.Cause != "" && object.Status != api.StatusConflict {
			object.Status, object.Cause, object.Message = api.StatusUnchecked, missing.Cause, object.InexactReason
		}
	}
}

func (f finding) canBeAccepted() bool {
	return f.code != "" && f.code != string(api.CauseHalted) && !f.isBreakdown
}

func accepts(rule api.Rule, f finding) bool {
	if rule.Code != f.code || !f.canBeAccepted() || (rule.Expires == "" && !f.isLasting) {
		return false
	}
	if rule.Path != "" && !doublestar.MatchUnvalidated(path.Clean(rule.Path), f.file) {
		return false
	}
	if rule.Field != "" && !fields.CoversPrinted(rule.Field, f.field) {
		return false
	}
	if !fields.MatchName(rule.Target, f.target) {
		return false
	}
	return rule.Selects(f.kind, f.namespace, f.name) && fields.MatchName(rule.Manager, f.manager)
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
func Accepted(result *api.Result) []Acceptance {
	return seq.Pick(findingsOf(result), func(f finding) (Acceptance, bool) {
		title := api.ObjectResult{Kind: f.kind, Namespace: f.namespace, Name: f.name, File: cmp.Or(f.file, f.name)}.Title()
		return Acceptance{Rule: *f.acceptedBy, Title: title, IsUnchecked: !f.isKnown() || len(f.failsOn) == 0}, *f.acceptedBy > 0
	})
}

var globCharacter = regexp.MustCompile(`[*?\[\]{}\\]`)

// suggest gives the narrowest rule for each finding that fails.
func suggest(failing []finding, command api.Command, now time.Time) []string {
	var rules []string
	for _, f := range seq.Where(failing, finding.canBeAccepted) {
		if command == api.CommandCheck {
			rules = append(rules, f.acceptRule(now).String())
		} else if !f.isKnown() && f.kind != "" {
			rules = append(rules, f.excludeRule().String())
		}
	}
	return seq.Unique(rules, strings.Clone)
}

func (f finding) acceptRule(now time.Time) api.Rule {
	rule := api.Rule{
		Action: api.ActionAccept, Code: f.code, Kind: f.kind, Namespace: f.namespace, Name: f.name,
		Manager: f.manager, Reason: wording.Say(message.AcceptedOnPurpose.Reason()),
	}
	// Each cluster has a Kustomization flux-system, so only the file tells those apart.
	if f.kind == "" || f.code == string(api.OmittedOtherCluster) {
		rule.Path = globCharacter.ReplaceAllString(f.file, `\$0`)
	}
	if fields.CoversPrinted(f.field, f.field) {
		rule.Field = f.field
	}
	if !f.isLasting {
		rule.Expires = now.UTC().AddDate(0, 0, api.ApprovalDays).Format(time.DateOnly)
		// Another cluster has objects of the same names. What is meant for staging must not pass in production.
		if f.target != api.DefaultTarget {
			rule.Target = f.target
		}
	} else if !f.isKnown() {
		rule.Reason = wording.Say(message.AcceptedUnchecked.Reason())
	}
	return rule
}

// excludeRule is for a scan or an audit, which have no merge to let through. An object that stays unchecked
// would keep the drift issue open, or its namespace unknown, even if it were accepted.
func (f finding) excludeRule() api.Rule {
	return api.Rule{
		Action: api.ActionExclude, Kind: f.kind, Namespace: f.namespace, Name: f.name,
		Reason: wording.Say(message.AcceptedUnchecked.Reason()),
	}
}
