// Package share joins the reports of several jobs into the result of one run.
package share

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Report is a file with its result, or else with why it has none.
type Report struct {
	File    string
	Result  *api.Result
	Problem *api.Problem
}

// Read opens the files, the JSON files in the folders, and what the globs match. A path that gives none is a Report with a Problem.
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
	text, err := document.ReadFile(file, 4*document.MaxFileSize)
	if info, statErr := os.Stat(file); errors.Is(statErr, fs.ErrNotExist) || (statErr == nil && info.IsDir()) {
		return broken(message.ReportMissing, message.Evidence{})
	} else if err != nil {
		return broken(message.ReportBroken, message.Evidence{Detail: err.Error()})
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

// isWhole is false where a finding would go unseen: a gate passes over an object whose target it does not know.
func isWhole(result *api.Result) bool {
	known := map[string]bool{}
	for _, target := range result.Targets {
		known[target.Name] = true
	}
	isStray := func(object api.ObjectResult) bool { return !known[object.Target] }
	hasVerdict := slices.Contains([]api.Verdict{api.VerdictPass, api.VerdictFail, api.VerdictIncomplete}, result.Verdict)
	if result.Share != nil {
		if _, err := api.ParseGate(result.Share.FailOn); err != nil {
			return false
		}
	}
	return result.SchemaVersion > 0 && result.Command != "" && hasVerdict && result.Targets != nil && result.Objects != nil && !slices.ContainsFunc(result.Objects, isStray)
}
