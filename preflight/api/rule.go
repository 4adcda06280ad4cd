package api

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// Action is what a rule records.
type Action string

// The actions of a rule.
const (
	// ActionCede overrides the advice, and flags any manifest that sets the field.
	ActionCede Action = "cede"
	// ActionForce approves a takeover until the rule expires.
	ActionForce Action = "force"
	// ActionExclude skips objects.
	ActionExclude Action = "exclude"
	// ActionAccept lets the findings with one code pass. What it selects is still checked for everything else.
	ActionAccept Action = "accept"
	// ActionNoise folds the changes of a field away in the diff. It changes no verdict.
	ActionNoise Action = "noise"
)

// ApprovalDays is how long a suggested rule with an end lasts: enough for one deploy, too short to forget.
const ApprovalDays = 14

// Rule is a decision that a team has recorded. Selectors may hold `*`, and an empty one matches anything.
type Rule struct {
	Action Action `yaml:"action"`
	// Code is what an accept rule accepts, and Path a glob for the finding's file, as the report spells it.
	Code string `yaml:"code"`
	Path string `yaml:"path"`
	// Target narrows an accept rule to the target or the unit of that name.
	Target    string `yaml:"target"`
	Kind      string `yaml:"kind"`
	Namespace string `yaml:"namespace"`
	Name      string `yaml:"name"`
	// Field covers everything beneath it.
	Field   string `yaml:"field"`
	Manager string `yaml:"manager"`
	Reason  string `yaml:"reason"`
	// Expires is the last day, in UTC, on which the rule holds: YYYY-MM-DD.
	Expires string `yaml:"expires"`
}

// Validate says what the rule lacks.
func (r Rule) Validate() error {
	_, dateErr := time.Parse(time.DateOnly, r.Expires)
	switch {
	case !slices.Contains([]Action{ActionCede, ActionForce, ActionExclude, ActionAccept, ActionNoise}, r.Action):
		return fmt.Errorf("the action is %q; use cede, force, exclude, accept or noise", r.Action)
	case r.Reason == "":
		return errors.New("it has no reason; add one for the next reader")
	case r.Action == ActionForce && r.Expires == "":
		return errors.New("a force rule must expire; add expires: YYYY-MM-DD")
	case r.Expires != "" && dateErr != nil:
		return fmt.Errorf("expires is %q; write the date as YYYY-MM-DD", r.Expires)
	case r.Action == ActionAccept:
		return r.validateAcceptance()
	case r.Code+r.Path+r.Target != "":
		return errors.New("only an accept rule has a code, a path or a target; remove them, or change the action")
	case r.Action == ActionExclude && r.Field+r.Manager != "":
		return errors.New("an exclude rule skips whole objects; remove field and manager, or use a cede rule")
	case r.Action == ActionCede && r.Field == "":
		return errors.New("a cede rule needs a field, such as .spec.replicas")
	case r.Action == ActionNoise && r.Manager != "":
		return errors.New("a noise rule goes by objects and fields; remove manager")
	case r.Kind+r.Namespace+r.Name+r.Field+r.Manager == "":
		return errors.New("it selects nothing; add a kind, a namespace or a name")
	case r.Field != "":
		_, err := fields.ParsePattern(r.Field)
		return err
	}
	return nil
}

// Expired reports whether the rule's last day has passed.
func (r Rule) Expired(now time.Time) bool {
	return r.Expires != "" && now.UTC().Format(time.DateOnly) > r.Expires
}

// Selects reports whether the rule is about the object.
func (r Rule) Selects(kind, namespace, name string) bool {
	return fields.MatchName(strings.ToLower(r.Kind), strings.ToLower(kind)) &&
		fields.MatchName(r.Namespace, namespace) &&
		fields.MatchName(r.Name, name)
}

// String gives the rule as an item of the config file's rules list.
func (r Rule) String() string {
	text := "- action: " + string(r.Action)
	for _, entry := range [][2]string{
		{"code", r.Code}, {"target", r.Target},
		{"kind", r.Kind}, {"namespace", r.Namespace}, {"name", r.Name},
		{"path", r.Path}, {"field", r.Field},
		{"manager", r.Manager}, {"reason", r.Reason}, {"expires", r.Expires},
	} {
		if entry[1] != "" {
			text += "\n  " + entry[0] + ": " + escape.YAML(entry[1])
		}
	}
	return text
}

// Manager describes a field manager that the built-in table lacks or gets wrong.
type Manager struct {
	// Name may hold `*`. An empty Operation or Subresource matches any.
	Name        string `yaml:"name"`
	Operation   string `yaml:"operation"`
	Subresource string `yaml:"subresource"`
	// Class is controller, person, deployer, predecessor or unknown.
	Class       string `yaml:"class"`
	Description string `yaml:"description"`
	// Fields are those that a controller is meant to own.
	Fields []string `yaml:"fields"`
}

// Validate says what the description lacks.
func (m Manager) Validate() error {
	classes := []managedfields.Class{
		managedfields.Controller,
		managedfields.Person,
		managedfields.Deployer,
		managedfields.Predecessor,
		managedfields.Unknown,
	}
	switch {
	case m.Name == "":
		return errors.New("it has no name; add the field manager's name")
	case !slices.Contains(classes, managedfields.Class(m.Class)):
		return fmt.Errorf("the class is %q; use controller, person, deployer, predecessor or unknown", m.Class)
	case m.Operation != "" && m.Operation != managedfields.Apply && m.Operation != managedfields.Update:
		return fmt.Errorf("the operation is %q; use Apply or Update, or leave it out", m.Operation)
	}
	for _, field := range m.Fields {
		if _, err := fields.ParsePattern(field); err != nil {
			return err
		}
	}
	return nil
}
