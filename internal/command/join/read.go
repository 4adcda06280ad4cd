// Package join joins the reports of several jobs into the result of one run.
package join

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Report is a file with its result, or else with why it has none.
type Report struct {
	File    string
	Result  *api.Result
	Problem *message.Problem
}

// Read opens the files, the JSON files in the folders, and what the globs match.
// A path that gives no file is a Report with a Problem.
func Read(paths []string) []Report {
	return seq.Map(seq.Unique(seq.Flat(paths, expand), filepath.Clean), read)
}

func expand(path string) (files []string) {
	switch info, err := os.Stat(path); {
	case err != nil:
		files, _ = doublestar.FilepathGlob(path, doublestar.WithFilesOnly()) // reading the path reports it
	case info.IsDir():
		names, _ := doublestar.Glob(os.DirFS(path), "**/*.json", doublestar.WithFilesOnly())
		files = seq.Map(names, func(name string) string { return filepath.Join(path, name) })
	}
	if len(files) == 0 {
		return []string{path}
	}
	return seq.Set(files)
}

func read(file string) Report {
	broken := func(why message.Obstacle, evidence message.Evidence) Report {
		return Report{File: file, Problem: why.With(evidence)}
	}
	text, err := yamledit.ReadFile(file, 4*yamledit.MaxFileSize)
	if info, statErr := os.Stat(file); errors.Is(statErr, fs.ErrNotExist) || (statErr == nil && info.IsDir()) {
		return broken(message.ReportMissing, message.Evidence{})
	} else if err != nil {
		return broken(message.ReportBroken, message.Evidence{Err: err})
	}
	result := &api.Result{}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // so that a large value is shown as it was
	switch err := decoder.Decode(result); {
	case result.SchemaVersion > api.SchemaVersion:
		return broken(message.ReportTooNew, message.Evidence{Count: result.SchemaVersion})
	case err != nil, decoder.More(), !isWhole(result):
		return broken(message.ReportBroken, message.Evidence{})
	case len(result.Targets) == 0 && result.Share == nil && result.Verdict == api.VerdictIncomplete:
		return broken(message.ReportOfFailure, message.Evidence{Detail: strings.Join(result.Notes, " ")})
	}
	return Report{File: file, Result: result}
}

// isWhole is false where a finding would go unseen: a gate passes over an object whose target or status it does not
// know.
func isWhole(result *api.Result) bool {
	known := map[string]bool{}
	for _, target := range result.Targets {
		known[target.Name] = true
	}
	objects, deletions := result.Objects, result.Deletions
	if share := result.Share; share != nil {
		isAccounted := func(each api.ShareUnit) bool { return each.Elsewhere || each.Cluster == "" || known[each.Name] }
		if _, err := verdict.ParseGate(share.FailOn); err != nil || !all(share.Units, isAccounted) {
			return false
		}
		objects = slices.Concat(objects, share.Removed.Faults)
		deletions = slices.Concat(deletions, share.Removed.Deletions)
	}
	hasHeader := result.SchemaVersion > 0 && result.Command != ""
	hasVerdict := oneOf(result.Verdict, api.VerdictPass, api.VerdictFail, api.VerdictIncomplete)
	hasLists := result.Targets != nil && result.Objects != nil
	hasKnownTarget := func(object api.ObjectResult) bool { return known[object.Target] }
	hasKnownFate := func(each api.Deletion) bool {
		return oneOf(each.Fate, api.FateDeleted, api.FateOrphaned, api.FateMoved)
	}
	return hasHeader && hasVerdict && hasLists &&
		all(objects, hasKnownWords) &&
		all(result.Objects, hasKnownTarget) &&
		all(deletions, hasKnownFate)
}

// hasKnownWords checks an object's enumerated values, since a report prints them unescaped.
func hasKnownWords(object api.ObjectResult) bool {
	hasKnownStatus := oneOf(object.Status,
		api.StatusCreated, api.StatusConfigured, api.StatusUnchanged, api.StatusConflict,
		api.StatusRejected, api.StatusSkipped, api.StatusUnchecked, api.StatusMissing,
	)
	isKnownConflict := func(conflict api.Conflict) bool {
		return oneOf(conflict.Effect, api.EffectBlocks, api.EffectOverwrites, api.EffectHandled) &&
			oneOf(conflict.Decision, "", api.DecisionCede, api.DecisionForce, api.DecisionReview)
	}
	isKnownChange := func(change api.Change) bool {
		return oneOf(change.Type,
			api.ChangeMissing, api.ChangeChanged, api.ChangeRemoved, api.ChangeAdded, api.ChangePending,
		)
	}
	return hasKnownStatus && all(object.Conflicts, isKnownConflict) && all(object.Changes, isKnownChange)
}

func oneOf[Word ~string](word Word, known ...Word) bool { return slices.Contains(known, word) }

func all[Item any](items []Item, holds func(Item) bool) bool {
	return !slices.ContainsFunc(items, func(item Item) bool { return !holds(item) })
}
