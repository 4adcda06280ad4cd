package preflight

import (
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
)

// findRule returns the number, from 1, of the first rule in force that fits. With no owners, any manager fits.
func (c *checker) findRule(action Action, key kube.Key, path fields.Path, owners ...string) (int, Rule) {
	for index, rule := range c.options.Rules {
		if rule.Action == action && !rule.Expired(c.options.Now) && rule.Selects(key.Kind, key.Namespace, key.Name) &&
			(rule.Field == "" || fields.Covered(path, rule.Field)) &&
			(len(owners) == 0 || slices.ContainsFunc(owners, func(owner string) bool { return fields.MatchName(rule.Manager, owner) })) {
			return index + 1, rule
		}
	}
	return 0, Rule{}
}

// because gives the reason as a sentence.
func because(r Rule) string { return strings.TrimRight(r.Reason, ". \n") + "." }

func row(m Manager) ownership.Manager {
	return ownership.Manager{
		Name: m.Name, Operation: m.Operation, Subresource: m.Subresource,
		Class: ownership.Class(m.Class), Description: m.Description, Fields: m.Fields, Custom: true,
	}
}
