// Package ownership reads who owns an object's fields, and says who is behind a field manager's name.
package ownership

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
)

// Class says whether a manager will write again, and whether it should.
type Class string

// The classes of manager.
const (
	Controller  Class = "controller"  // keeps writing, by design
	Person      Class = "person"      // wrote once
	Deployer    Class = "deployer"    // applies someone's manifests
	Predecessor Class = "predecessor" // history, with no writer behind it
	Unknown     Class = "unknown"
)

// Manager is one row of the table.
type Manager struct {
	// Name may hold `*`. An empty Operation or Subresource matches any.
	Name, Operation, Subresource string

	Class       Class
	Description string
	// Fields are the patterns that a controller is meant to own. On other fields it gets no benefit of the doubt.
	Fields []string
	// Remedy is a way out that only this manager offers, as a sentence.
	Remedy string
	// Tool groups the names under which one deployer writes.
	Tool string
	// Reconciles is set for a deployer that writes back without anyone running it.
	Reconciles bool
	// Autoscales is set for a manager that writes only on behalf of an autoscaler object.
	Autoscales bool
	// Custom is set for a row from the user's config file.
	Custom bool
	// Creates is set for a command that creates objects, and so owns the server's defaults too.
	Creates bool
}

// Identify returns the first row of the table that matches.
func Identify(owner Owner) Manager {
	program := programOf(owner.Manager)
	owner.Manager = cmp.Or(bundled[program], program)
	for _, row := range known {
		if row.Matches(owner) {
			return row
		}
	}
	return Manager{Class: Unknown}
}

// Matches reports whether the row describes the owner.
func (m Manager) Matches(owner Owner) bool {
	return fields.MatchName(m.Name, owner.Manager) && fields.MatchName(m.Operation, owner.Operation) && fields.MatchName(m.Subresource, owner.Subresource)
}

// buildSuffix is what release downloads add to a program's file name, which client-go takes for the manager's.
var buildSuffix = regexp.MustCompile(`(?i)([-_.](linux|darwin|macos|windows|amd64|arm64|x86_64|aarch64|exe|v?\d+(\.\d+)+))+$`)

func programOf(manager string) string { return buildSuffix.ReplaceAllString(manager, "") }

// IsEarlierSelf reports whether the owner is our own tool, under another name or in an earlier mode.
func IsEarlierSelf(ours string, owner Owner) bool {
	if owner.Subresource != "" {
		return false
	}
	if programOf(ours) == programOf(owner.Manager) {
		return true
	}
	// Two applying names of one tool may be two live stacks, so only a client-side name counts.
	return owner.Operation == Update && SameTool(ours, owner)
}

// SameTool reports whether the table puts our manager name and the owner under one tool.
func SameTool(ours string, owner Owner) bool {
	tool := Identify(owner).Tool
	return tool != "" && slices.ContainsFunc(known, func(row Manager) bool {
		return row.Tool == tool && fields.MatchName(row.Name, ours)
	})
}
