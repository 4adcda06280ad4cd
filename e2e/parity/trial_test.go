package parity

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The server allocates a node port at random only above the first 86 of its range. Each case gets two of those,
// which limits the size of a batch. https://kubernetes.io/docs/concepts/services-networking/service/#type-nodeport
const (
	firstNodePort = 30000
	batchSize     = 43
)

// trial is one case under one deployer.
type trial struct {
	// testCase has the placeholders filled in, and source is the txtar file that still has them.
	*testCase
	source string

	name     string
	deployer deployer
	// number is its position in the whole run.
	number int
	// namespace is what $NS stands for. It is part of the name of all that the trial has outside that namespace.
	namespace string

	// checked is the trial's part of the cluster when the check runs.
	checked state
	real    outcome
	// problems are the differences from the real deployer.
	problems []string
	// isBroken is set when the case could not be played to its end, which says nothing about the prediction.
	isBroken bool
}

func newTrial(number int, d deployer, name, source string) (*trial, error) {
	slot := number % batchSize
	t := &trial{source: source, name: name, deployer: d, number: number, namespace: fmt.Sprintf("case%02d", slot)}
	port := firstNodePort + 2*slot
	placeholders := strings.NewReplacer("$NS", t.namespace, "$PORT1", fmt.Sprint(port), "$PORT2", fmt.Sprint(port+1))
	var err error
	t.testCase, err = parseCase(placeholders.Replace(source))
	return t, err
}

var trialNamespace = regexp.MustCompile(`case\d\d`)

// ownerIn gives the namespace of the trial that a name belongs to, or nothing.
func ownerIn(names ...string) string { return trialNamespace.FindString(strings.Join(names, " ")) }

func (t *trial) title() string { return t.deployer.name + "/" + t.name }

// fileName names the trial's files, without their extension.
func (t *trial) fileName() string { return t.deployer.name + "." + t.name }

// isServerSide tells how the deployer applies a revision.
func (t *trial) isServerSide(r revision) bool {
	if r.isBase && t.settings.ClientSideBase {
		return false
	}
	return t.deployer.isServerSide
}

func (t *trial) breaks(err error) {
	t.isBroken = true
	t.problems = append(t.problems, "the case could not run: "+err.Error())
}

func (t *trial) savedPath() string { return filepath.Join(*failureDir, t.fileName()+".txtar") }

// save writes the case for -replay, under its one deployer and with the problems as its comment.
func (t *trial) save() error {
	saved, err := parseCase(t.source)
	if err != nil {
		return err
	}
	saved.settings.Deployers = []string{t.deployer.name}
	saved.comment = strings.Join(t.problems, "\n") + "\n"
	if err := os.MkdirAll(*failureDir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(t.savedPath(), []byte(saved.String()), 0o644)
}

// report is what a failing subtest prints. The saved case has all the lines.
func (t *trial) report() string {
	const most = 12
	lines := slices.Clone(t.problems)
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more", len(lines)-most))
	}
	return fmt.Sprintf("\n%s\nrun it again with -replay %s", strings.Join(lines, "\n"), t.savedPath())
}
