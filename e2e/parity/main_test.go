// Package parity compares what a check predicts with what the real deployers then do.
//
// A case has a base, a history of other writers and a head. The real deployer deploys the base, the history is played,
// the check runs, and the real deployer deploys the head. docs/development.md has the format and the flags.
package parity

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"

	// The binary's own imports make `go test` compile it before the time limit starts, and rerun when it changes.
	_ "github.com/ssa-preflight/ssa-preflight/internal/cli"
)

const defaultCases, defaultSeed = 3, 1

var (
	caseCount  = flag.Int("cases", defaultCases, "how many cases to generate for each deployer")
	firstSeed  = flag.Uint64("seed", defaultSeed, "the seed of the first generated case")
	replay     = flag.String("replay", "", "run only the txtar files that match this pattern")
	failureDir = flag.String("failures", filepath.Join(os.TempDir(), "parity-failures"), "where failing cases go")
)

// binary is the built ssa-preflight. testdata is absolute, because a check changes the working directory.
var binary, testdata string

func TestMain(m *testing.M) {
	flag.Parse()
	code, err := runAll(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runAll(m *testing.M) (int, error) {
	// The CLI does both before it starts any goroutine.
	klog.SetLogger(logr.Discard())
	render.IsolateRenderers()

	dir, err := os.MkdirTemp("", "parity-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if testdata, err = filepath.Abs("testdata"); err != nil {
		return 0, err
	}
	if *failureDir, err = filepath.Abs(*failureDir); err != nil {
		return 0, err
	}
	if binary, err = lab.Build(dir); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// batchesAtOnce lets one batch use the processor while others wait for a controller.
const batchesAtOnce = 3

// TestParity has a subtest DEPLOYER/seed-N for each generated case, and DEPLOYER/NAME for each written one.
func TestParity(t *testing.T) {
	// Each subtest that -run picks signs up, and then pauses until this function has run the batches and returned.
	var picked []*trial
	for _, each := range allTrials(t) {
		t.Run(each.title(), func(t *testing.T) {
			each.deployer.tool.need(t, each)
			picked = append(picked, each)
			t.Parallel()
			if each.real.Failed {
				const format = "the real deploy fails at %v, then at %v: %s"
				t.Logf(format, each.real.Named, each.real.Hidden, brief(each.real.Message))
			}
			if len(each.problems) > 0 {
				t.Error(each.report())
			}
		})
	}

	start := time.Now()
	batches := seq.Group(picked, func(each *trial) int { return each.number / batchSize })
	seq.Parallel(batches, batchesAtOnce, func(index int, trials []*trial) {
		timings := runBatch(t.Context(), trials)
		failing := seq.Where(trials, func(each *trial) bool { return len(each.problems) > 0 })
		for _, each := range failing {
			if err := each.save(); err != nil {
				t.Error(err)
			}
		}
		t.Logf("batch %d of %d: %d of %d cases differ; %s", index+1, len(batches), len(failing), len(trials), timings)
	})
	elapsed := time.Since(start).Round(time.Second)
	t.Cleanup(func() { t.Logf("%d cases in %s\n%s", len(picked), elapsed, score(picked)) })
}

// allTrials lists the cases before -run picks any, so that a case has the same names and ports whatever is picked.
func allTrials(t *testing.T) (trials []*trial) {
	t.Helper()
	pattern := cmp.Or(*replay, filepath.Join(testdata, "cases", "*.txtar"))
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no case matches %s: %v", pattern, err)
	}
	add := func(d deployer, name, text string) {
		each, err := newTrial(len(trials), d, name, text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if slices.Contains(each.settings.Deployers, d.name) {
			trials = append(trials, each)
		}
	}
	for _, d := range deployers {
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			add(d, strings.TrimSuffix(filepath.Base(file), ".txtar"), string(text))
		}
		if *replay != "" {
			continue
		}
		for index := range uint64(*caseCount) {
			seed := *firstSeed + index
			add(d, fmt.Sprint("seed-", seed), generate(d, seed))
		}
	}
	return trials
}

// isDefaultRun reports whether the flags ask for the cases that CI runs.
func isDefaultRun() bool {
	return *caseCount == defaultCases && *firstSeed == defaultSeed && *replay == ""
}

// score gives a line for each deployer.
func score(trials []*trial) string {
	var lines []string
	for _, own := range seq.Group(trials, func(each *trial) string { return each.deployer.name }) {
		var agreeing, broken, failing, complete int
		for _, each := range own {
			if len(each.problems) == 0 {
				agreeing++
			}
			if each.isBroken {
				broken++
				continue
			}
			if each.real.Failed {
				failing++
			}
			if each.real.IsComplete {
				complete++
			}
		}
		const format = "%-20s %d of %d agree; %d could not run; %d real deploys fail; %d whole end states compared"
		lines = append(lines, fmt.Sprintf(format, own[0].deployer.name, agreeing, len(own), broken, failing, complete))
	}
	return strings.Join(lines, "\n")
}
