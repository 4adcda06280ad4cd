package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/testscript"
)

// The golden files hold every JSON report of these tests, so that no sentence, step or plan changes by accident.
// UPDATE_GOLDEN=1 rewrites them. GOLDEN_ACTUAL names a folder for the files that differ.

const (
	goldenFolder = "testdata/golden"
	// runMark starts each run in a golden file. No line of a JSON report can start with it.
	runMark = "=== "
	// longestDiff is how many lines of a mismatch are printed.
	longestDiff = 40
)

// recording is the reports of one test.
type recording struct {
	runs []recordedRun
	// waits counts the calls of eventually that are under way.
	waits int
}

// recordedRun is one run of the binary that gave a JSON report.
type recordedRun struct {
	arguments []string
	code      int
	report    string
}

// goldens has the recordings of the running tests, and the reasons of those that opted out, by the test's name.
var goldens = struct {
	sync.Mutex
	recordings map[string]*recording
	reasons    map[string]string
}{recordings: map[string]*recording{}, reasons: map[string]string{}}

// noGolden keeps a test and its subtests from being compared with golden files.
func noGolden(t *testing.T, reason string) {
	goldens.Lock()
	defer goldens.Unlock()
	goldens.reasons[t.Name()] = reason
}

// optedOut gives the reason why the test, or one above it, has no golden file.
func optedOut(test string) (reason string, found bool) {
	goldens.Lock()
	defer goldens.Unlock()
	for name, reason := range goldens.reasons {
		if test == name || strings.HasPrefix(test, name+"/") {
			return reason, true
		}
	}
	return "", false
}

// withRecording changes the recording of the world's test.
// The first call arranges the comparison, for when the test ends.
// Every new world calls it, so that a test which stops giving reports differs from its file too.
func (w *world) withRecording(change func(*recording)) {
	goldens.Lock()
	defer goldens.Unlock()
	t := w.T
	r := goldens.recordings[t.Name()]
	if r == nil {
		r = &recording{}
		goldens.recordings[t.Name()] = r
		t.Cleanup(func() { r.finish(t) })
	}
	change(r)
}

func (w *world) startRecording() { w.withRecording(func(*recording) {}) }

// pauseRecording leaves out the runs of a test that polls, since their number and their reports depend on timing.
func (w *world) pauseRecording() (resume func()) {
	w.withRecording(func(r *recording) { r.waits++ })
	return func() { w.withRecording(func(r *recording) { r.waits-- }) }
}

func isReport(text string) bool {
	var report struct{ SchemaVersion int }
	return json.Unmarshal([]byte(text), &report) == nil && report.SchemaVersion != 0
}

// recordReport keeps the text if it is a JSON report.
func (w *world) recordReport(arguments []string, code int, text string) {
	if !isReport(text) {
		return
	}
	run := recordedRun{code: code, report: text}
	for _, argument := range arguments {
		run.arguments = append(run.arguments, w.expand(argument))
	}
	w.withRecording(func(r *recording) {
		if r.waits == 0 {
			r.runs = append(r.runs, run)
		}
	})
}

// recordFile keeps the file that a run wrote if it is a JSON report.
func (w *world) recordFile(arguments []string, code int, name string) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(w.dir, name)
	}
	content, _ := os.ReadFile(name) // absent if the run wrote none
	w.recordReport(arguments, code, string(content))
}

// recordRun keeps the report that a run of the binary printed, or wrote to its --output.
func (w *world) recordRun(program string, arguments []string, ended outcome) outcome {
	if program != binary {
		return ended
	}
	w.recordReport(arguments, ended.code, ended.stdout)
	for index, argument := range arguments {
		if name, found := strings.CutPrefix(argument, "--output="); found {
			w.recordFile(arguments, ended.code, name)
		} else if index > 0 && arguments[index-1] == "--output" {
			w.recordFile(arguments, ended.code, argument)
		}
	}
	return ended
}

// startScript gives a script a recording of its own, since the worlds of all scripts belong to one test.
func startScript(t *testing.T, env *testscript.Env) {
	r := &recording{}
	env.Values["recording"] = r
	script := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
	env.Defer(func() { compareWithGolden(t, goldenName(t.Name()+"/"+script), r.normalised()) })
}

// recordScript keeps the report that a script's last run printed.
func recordScript(ts *testscript.TestScript, arguments []string, exit string) {
	code, err := strconv.Atoi(exit)
	ts.Check(err)
	if text := ts.ReadFile("stdout"); isReport(text) {
		r := ts.Value("recording").(*recording)
		r.runs = append(r.runs, recordedRun{arguments, code, text})
	}
}

func (r *recording) finish(t *testing.T) {
	goldens.Lock()
	delete(goldens.recordings, t.Name())
	goldens.Unlock()
	if reason, found := optedOut(t.Name()); found {
		t.Logf("no golden file is compared: %s", reason)
	} else if !t.Skipped() {
		compareWithGolden(t, goldenName(t.Name()), r.normalised())
	}
}

var unsafeInAName = regexp.MustCompile(`[^A-Za-z0-9_=-]+`)

// goldenName is a test's file. It has only characters that a Go module and every file system allow.
func goldenName(test string) string {
	top, subtest, found := strings.Cut(test, "/")
	if !found {
		return top + ".txt"
	}
	return filepath.Join(top, unsafeInAName.ReplaceAllString(subtest, "_")+".txt")
}

func compareWithGolden(t *testing.T, name string, runs []string) {
	path := filepath.Join(goldenFolder, name)
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
		return
	}
	want := string(content)
	got := strings.Join(inOrderOf(splitRuns(want), runs), "")
	if got == want {
		return
	}
	// A test that failed may have stopped early, so its file is never rewritten.
	if os.Getenv("UPDATE_GOLDEN") != "" && !t.Failed() {
		saveGolden(t, path, got)
		return
	}
	t.Errorf("the reports differ from %s; UPDATE_GOLDEN=1 rewrites it\n%s", path, shortDiff(want, got))
	if folder := os.Getenv("GOLDEN_ACTUAL"); folder != "" {
		saveFile(t, filepath.Join(folder, name), got)
	}
}

// saveGolden leaves no file for a test without reports.
func saveGolden(t *testing.T, path, text string) {
	if text != "" {
		saveFile(t, path, text)
	} else if err := os.Remove(path); err != nil {
		t.Error(err)
	}
}

func saveFile(t *testing.T, path, text string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Error(err)
	} else if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Error(err)
	}
}

func shortDiff(want, got string) string {
	var short strings.Builder
	lines := slices.Collect(strings.Lines(udiff.Unified("golden", "actual", want, got)))
	for _, line := range lines[:min(len(lines), longestDiff)] {
		fmt.Fprintf(&short, "%.600s\n", strings.TrimSuffix(line, "\n"))
	}
	if len(lines) > longestDiff {
		fmt.Fprintf(&short, "and %d more lines\n", len(lines)-longestDiff)
	}
	return short.String()
}

func splitRuns(text string) []string {
	var runs []string
	for _, run := range strings.Split("\n"+text, "\n"+runMark)[1:] {
		runs = append(runs, runMark+strings.TrimSuffix(run, "\n")+"\n")
	}
	return runs
}

// inOrderOf puts the runs in the order of the stored ones, since many tests take theirs from a map.
// A run that has changed takes the place of one with the same arguments, which keeps the diff short.
func inOrderOf(stored, runs []string) []string {
	firstLine := func(run string) string {
		line, _, _ := strings.Cut(run, "\n")
		return line
	}
	placed, left := make([]string, len(stored)), slices.Clone(runs)
	for _, key := range []func(string) string{strings.Clone, firstLine} {
		for place, old := range stored {
			index := slices.IndexFunc(left, func(run string) bool { return key(run) == key(old) })
			if placed[place] == "" && index >= 0 {
				placed[place] = left[index]
				left = slices.Delete(left, index, index+1)
			}
		}
	}
	return append(placed, left...)
}
