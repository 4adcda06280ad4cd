// Package runner takes targets from paths to one result: it renders, picks the cluster,
// finishes in a sandbox what a dry run cannot, and compares with the base.
package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	sandboxes "github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/preflight"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Target is one deploy to one cluster.
type Target struct {
	Name    string
	Cluster Cluster
	Head    Version
	// Base is the same target before the pull request, or nil.
	Base *Version
}

// Version is a target as one commit has it.
type Version struct {
	Settings config.Settings
	Rules    []api.Rule
	Managers []api.Manager
	// Reading says where the files are.
	Reading source.Options
}

// Runner holds what all targets share.
type Runner struct {
	// Options are the engine's, less those that a target decides.
	Options preflight.Options
	Gate    api.Gate
	// ChangedOnly sends only the objects that differ from the base.
	ChangedOnly bool
	// BaseConfig is the base's config file, or nil without a base. SameConfig is set when it is unchanged.
	BaseConfig    *config.File
	SameConfig    bool
	StartEmbedded sandboxes.Starter
	// Status tells a waiting user what is going on.
	Status func(activity string)
}

// Run checks the targets in turn and judges them together.
func (r *Runner) Run(ctx context.Context, targets []Target) (*api.Result, error) {
	result := &api.Result{SchemaVersion: api.SchemaVersion, Command: api.CommandCheck, Objects: []api.ObjectResult{}}
	if r.Options.Drift {
		result.Command = api.CommandDrift
	}
	parts, err := r.load(targets)
	if err != nil {
		return nil, err
	}
	var approvedByOwnRule []string
	for _, each := range parts {
		if err := each.check(ctx); err != nil {
			return nil, each.blame(len(parts), err)
		}
		result.Targets = append(result.Targets, each.summary)
		result.Objects = append(result.Objects, each.results...)
		approvedByOwnRule = append(approvedByOwnRule, each.approvedByOwnRule...)
	}
	if r.Options.HaltOnError {
		api.Halt(result.Objects)
	}
	r.Gate.Judge(result)

	if result.Verdict == api.VerdictPass && len(approvedByOwnRule) > 0 {
		result.Remarks = append(result.Remarks, "it passes only because of a rule that this change itself adds to the config file, for "+plain.List(approvedByOwnRule))
	}
	result.Notes = idleRules(targets[0].Head.Rules, result, r.Options.Now)
	return result, nil
}

// idleRules reports the rules that have expired or that apply to nothing.
func idleRules(rules []api.Rule, result *api.Result, now time.Time) []string {
	var notes []string
	for index, rule := range rules {
		// A force rule is in use only while it approves something. The others need only an object.
		used := slices.ContainsFunc(result.Objects, func(object api.ObjectResult) bool {
			examined := object.Status != api.StatusSkipped && object.Status != api.StatusUnchecked && result.Command == api.CommandCheck
			return rule.Selects(object.Kind, object.Namespace, object.Name) && (rule.Action != api.ActionForce || !examined ||
				slices.ContainsFunc(object.Conflicts, func(conflict api.Conflict) bool { return conflict.Rule == index+1 }))
		})
		name := fmt.Sprintf("Rule %d in the config file (%s: %s)", index+1, rule.Action, rule.Reason)
		if rule.Expired(now) {
			notes = append(notes, fmt.Sprintf("%s expired on %s and no longer applies. Remove it or renew it.", name, rule.Expires))
		} else if !used && !slices.ContainsFunc(result.Objects, func(o api.ObjectResult) bool { return o.Cause == api.CauseSameAsBase }) {
			notes = append(notes, name+" is unused in this run. Remove it if no other check needs it.")
		}
	}
	return notes
}
