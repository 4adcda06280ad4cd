package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/atomicfile"
	"github.com/ssa-preflight/ssa-preflight/internal/command/setup"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
)

// writeSetUp says what it did. The workflow that an earlier init wrote with no cluster needs no --force.
func (a *app) writeSetUp(f *initFlags, proposal *setup.Proposal, connected *setup.Cluster) (string, error) {
	ofConfig, err := a.writeNew(config.DefaultPath, proposal.Config(), f.force || f.replacesConfig)
	if err != nil {
		return "", err
	}
	existing, _ := os.ReadFile(setup.WorkflowPath)
	if used := setupAction.FindSubmatch(existing); used != nil && f.action == usualAction {
		f.action = string(used[1]) + string(used[2])
	}
	if f.action == usualAction {
		proposal.Doubts = append(proposal.Doubts, "No release of the action is published. "+
			"Point the workflow's `uses:` at the repository where you keep its code, or pass --action.")
	}
	isOurs := holds(setup.WorkflowPath, proposal.Workflow(f.action, nil))
	ofWorkflow, err := a.writeNew(setup.WorkflowPath, proposal.Workflow(f.action, connected), f.force || isOurs)
	if err != nil {
		return ofConfig + "\n", err
	}
	return ofConfig + "\n" + ofWorkflow + "\n", nil
}

var setupAction = regexp.MustCompile(`uses: ([\w./-]+)/setup(@[\w./-]+)`)

// writeNew says what it did.
func (a *app) writeNew(path, content string, force bool) (string, error) {
	switch {
	case holds(path, content):
		return path + " is up to date.", nil
	case exists(path) && !force:
		return "Kept " + path + ", which exists and differs. --force replaces it.", nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", atomicfile.Explain(path, err)
	}
	return "Wrote " + path + ".", a.writeFile(path, []byte(content), 0o644)
}

// holds reports whether the file has the text. Git on Windows checks a file out with other line endings.
func holds(path, text string) bool {
	existing, err := os.ReadFile(path)
	return err == nil && strings.ReplaceAll(string(existing), "\r\n", "\n") == text
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
