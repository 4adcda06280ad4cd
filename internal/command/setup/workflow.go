package setup

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
)

// WorkflowPath is where the workflow goes.
const WorkflowPath = ".github/workflows/ssa-preflight.yml"

// The templates use [[ ]], since a workflow has braces of its own.
var (
	//go:embed workflow.tmpl
	workflowText string
	//go:embed steps.tmpl
	stepsText string
)

// facts are what the templates are filled with.
type facts struct {
	Proposal
	// Cluster is nil for a set-up with no credential.
	Cluster *Cluster
	// Setup is the setup action, as OWNER/REPOSITORY/setup@REF.
	Setup string
}

func fill(text string, with facts) string {
	functions := template.FuncMap{"yaml": escape.YAML}
	var filled strings.Builder
	parsed := template.Must(template.New("").Delims("[[", "]]").Funcs(functions).Parse(text))
	if err := parsed.Execute(&filled, with); err != nil {
		panic(err) // the templates are ours, and the tests fill each branch
	}
	return filled.String()
}

// Workflow checks pull requests, and with a cluster it scans for drift each night. The action is OWNER/REPOSITORY@REF.
func (p Proposal) Workflow(action string, cluster *Cluster) string {
	return fill(workflowText, facts{p, cluster, strings.Replace(action, "@", "/setup@", 1)})
}

// Steps are what is left to do once the files are written.
func (p Proposal) Steps(cluster *Cluster) string {
	return fill(stepsText, facts{Proposal: p, Cluster: cluster})
}
