package report

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func load(t *testing.T, name string) *api.Result {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	var result api.Result
	if err := json.Unmarshal(content, &result); err != nil {
		t.Fatal(err)
	}
	return &result
}

// The JSON files are real results, so they also show that a stored report opens whole. UPDATE_DOCS=1 rewrites the others.
func TestGoldenReports(t *testing.T) {
	for _, name := range []string{"check", "drift", "audit", "owners", "fights"} {
		result := load(t, name)
		for extension, write := range map[string]func(io.Writer) error{
			".json": func(output io.Writer) error { return JSON(output, result) },
			".txt":  func(output io.Writer) error { return Text(output, result, TextOptions{}) },
			".md": func(output io.Writer) error {
				return Markdown(output, result, MarkdownOptions{FileURL: "https://example.com/blob/main/"})
			},
		} {
			var got strings.Builder
			path := "testdata/" + name + extension
			err := write(&got)
			if err == nil && os.Getenv("UPDATE_DOCS") != "" && extension != ".json" {
				err = os.WriteFile(path, []byte(got.String()), 0o644)
			}
			if want, _ := os.ReadFile(path); err != nil || got.String() != string(want) {
				t.Errorf("%s differs (%v):\n%s", path, err, got.String())
			}
		}
	}
}

func TestMarkdownDropsWholeBlocks(t *testing.T) {
	result := load(t, "check")
	for limit := 1500; limit < 9000; limit += 37 {
		var written strings.Builder
		if err := Markdown(&written, result, MarkdownOptions{MaxBytes: limit}); err != nil {
			t.Fatal(err)
		}
		text := written.String()
		switch {
		case len(text) > limit, !strings.HasPrefix(text, "### "):
			t.Errorf("at %d it has %d bytes, or no verdict", limit, len(text))
		case strings.Count(text, "```")%2 != 0, strings.Count(text, "<details>") != strings.Count(text, "</details>"):
			t.Errorf("at %d a block is left open:\n%s", limit, text)
		case !strings.Contains(text, "Left out") && !strings.Contains(text, ": created"):
			t.Errorf("at %d it drops blocks without a word:\n%s", limit, text)
		case limit > 3000 && !strings.Contains(text, "Stop setting it in Git"):
			t.Errorf("at %d the findings are gone:\n%s", limit, text)
		}
	}
}

func TestAuditKeepsItsTableWhenItIsCut(t *testing.T) {
	result := load(t, "audit")
	for limit := 2500; limit < 20_000; limit += 211 {
		var written strings.Builder
		if err := Markdown(&written, result, MarkdownOptions{MaxBytes: limit}); err != nil {
			t.Fatal(err)
		}
		text := written.String()
		if len(text) > limit || strings.Count(text, "```")%2 != 0 || !strings.Contains(text, "| `hot` | needs a decision |") ||
			(!strings.Contains(text, "Left out to fit") && strings.Count(text, "#### Plan for") < 5) {
			t.Errorf("at %d it has %d bytes:\n%s", limit, len(text), text)
		}
	}
}

func TestColorOnlyAddsColor(t *testing.T) {
	var colored, uncolored strings.Builder
	if Text(&colored, load(t, "check"), TextOptions{Color: true}) != nil || Text(&uncolored, load(t, "check"), TextOptions{}) != nil {
		t.Fatal("cannot write")
	}
	if stripped := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored.String(), ""); stripped == colored.String() || stripped != uncolored.String() {
		t.Error(colored.String())
	}
}

func TestLabelsTellFilesApart(t *testing.T) {
	want := map[string]string{"a.yaml": "a.yaml", "x/y/web/a.yaml": "y/web/a.yaml", "x/z/web/a.yaml": "z/web/a.yaml", "web/a.yaml": "web/a.yaml", "x/db/a.yaml": "db/a.yaml"}
	result := &api.Result{}
	for file := range want {
		result.Objects = append(result.Objects, api.ObjectResult{File: file}, api.ObjectResult{File: file})
	}
	if got := labelsOf(result); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAPassWithNothingToWorryAboutIsGreen(t *testing.T) {
	blocks := []api.Conflict{{Effect: api.EffectBlocks, Existing: true}}
	for want, object := range map[string]api.ObjectResult{
		"### ✅ Passed: the API server accepts 1 object\n":                                 {Status: api.StatusCreated},
		"### ⚠️ Warning: a live value is reset (`Pod a`)\n":                               {Kind: "Pod", Name: "a", Hazards: []api.Hazard{{Code: api.HazardReset}}},
		"### ⚠️ Warning: the deploy will fail on ":                                        {Conflicts: blocks},
		"### ⚠️ Warning: this change alters nothing in the cluster; the deploy will fail": {Conflicts: blocks, Untouched: true},
	} {
		var got strings.Builder
		if err := Markdown(&got, &api.Result{Verdict: api.VerdictPass, Objects: []api.ObjectResult{object}}, MarkdownOptions{}); err != nil || !strings.HasPrefix(got.String(), want) {
			t.Errorf("want %q in:\n%s", want, got.String())
		}
	}
}

func TestSandboxVersionIsNotGivenAsTheClusters(t *testing.T) {
	for want, target := range map[string]api.Target{
		"a fresh copy of the live cluster (Kubernetes v1.34.3)": {Cluster: "mirror", Copied: true, ServerVersion: "v1.37.2", ClusterVersion: "v1.34.3"},
		"saved state (the sandbox runs Kubernetes v1.37.2)":     {Cluster: "embedded", Copied: true, ServerVersion: "v1.37.2"},
	} {
		if got := against(target, "1 object", false); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
