package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/opencontainers/go-digest"
)

func TestVersionsArePickedAsFluxDoes(t *testing.T) {
	versions := []string{"1.2.0", "v1.10.0", "1.11.0-rc.1", "2.0.0", "2.0.0+build", "2.1", "nightly"}
	for wanted, want := range map[string]string{
		"": "2.0.0", "*": "2.0.0", "1.x": "v1.10.0", "~1.2": "1.2.0", ">=1.0.0 <2.0.0": "v1.10.0", ">=1.0.0-0 <2.0.0-0": "1.11.0-rc.1",
		"1.10.0": "v1.10.0", "2.0.0+build": "2.0.0+build", "nightly": "nightly",
		"3.x": `none of its 7 versions matches "3.x"`, "latest": `"latest" is neither a version nor a range of them`,
	} {
		index, err := pick(versions, wanted)
		got := versions[index]
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", wanted, got, want)
		}
	}
}

func TestIndexesInAnyLayout(t *testing.T) {
	const helm = "apiVersion: v1\nentries:\n  web-old:\n  - version: 9.0.0\n    urls: [old.tgz]\n  web:\n  - version: 1.0.0\n    description: |\n      one\n\n      two\n    urls:\n    - a.tgz\n" +
		"  - version: 1.1.0\n    urls:\n    - b.tgz\n  - version: 1.2.0\n  zoo:\n  - version: 8.0.0\n    urls: [zoo.tgz]\n"
	for text, want := range map[string]string{
		helm: "[b.tgz]", strings.ReplaceAll(helm, "\n", "\r\n"): "[b.tgz]", "\ufeff" + helm: "[b.tgz]",
		"entries:\n  web:\n    - version: 1.0.0\n      urls: [b.tgz]":                                            "[b.tgz]",
		`{"entries": {"web": [{"version": "1.0.0", "urls": ["b.tgz"]}]}}`:                                        "[b.tgz]",
		"entries:\n  a:\n  - urls: &shared [b.tgz]\n  web:\n  - version: 1.0.0\n    urls: *shared\n":             "[b.tgz]",
		"entries: {web: [{version: 1.0.0, urls: [a.tgz], created: a}, {version: 1.0.0, urls: [b], created: b}]}": "[b]",
		"entries: {}": `has no chart "web"`, "<html>Sign in</html>": "no index of charts",
	} {
		if entry, err := FindInIndex(text, "web", "*"); !strings.Contains(fmt.Sprint(entry.URLs, err), want) {
			t.Errorf("%q gives %v, %v", text, entry, err)
		}
	}
}

func TestGitReferencesGoByPrecedence(t *testing.T) {
	hash := func(digit string) plumbing.Hash { return plumbing.NewHash(strings.Repeat(digit, 40)) }
	references := map[string]plumbing.Hash{"refs/heads/master": hash("1"), "refs/heads/next": hash("2"), "refs/tags/v1.9.0": hash("3"), "refs/tags/v1.10.0": hash("4"), "refs/pull/1/head": hash("5")}
	for reference, want := range map[GitReference]string{
		{}: "1", {Branch: "next"}: "2", {Branch: "next", Tag: "v1.9.0"}: "3", {Tag: "v1.9.0", Semver: "1.x"}: "4", {Semver: "1.x", Name: "refs/pull/1/head"}: "5",
		{Name: "refs/pull/1/head", Commit: hash("6").String()}: "6", {Branch: "gone"}: "0",
	} {
		if got, err := reference.choose(references); got != hash(want) || (err != nil) != got.IsZero() {
			t.Errorf("%+v gives %s, %v", reference, got, err)
		}
	}
}

// repository serves the chart web in one version, and counts the requests.
func repository(t *testing.T, archive func(io.Writer)) (address string, allowed Hosts, requests *atomic.Int32) {
	requests = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if requests.Add(1); request.URL.Path == "/index.yaml" {
			_, _ = fmt.Fprintf(response, "entries: {web: [{version: 1.0.0, urls: [web.tgz], digest: '%s'}]}", digest.FromString("chart").Encoded())
		} else {
			archive(response)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, Hosts{server.Listener.Addr().String()}, requests
}

func TestCache(t *testing.T) {
	address, allowed, requests := repository(t, func(into io.Writer) { _, _ = io.WriteString(into, "chart") })
	folder := t.TempDir()
	run := func(step, version string, offline bool, wantRequests int32, wantErr error) (path string) {
		t.Helper()
		fetcher := New(folder, offline, allowed)
		artifact, err := fetcher.Chart(t.Context(), address, "web", version)
		if sent := requests.Swap(0); sent != wantRequests || !errors.Is(err, wantErr) {
			t.Fatalf("%s: %d requests, and %v", step, sent, err)
		} else if err != nil {
			return ""
		}
		return fetcher.Path(artifact)
	}
	run("cold and offline", "1.x", true, 0, ErrNotCached)
	run("cold", "1.x", false, 2, nil)
	run("a range may have moved on", "1.x", false, 1, nil)
	run("an exact version has not", "1.0.0", false, 0, nil)
	if err := os.Truncate(run("warm and offline", "1.x", true, 0, nil), 2); err != nil {
		t.Fatal(err)
	}
	run("damaged and offline", "1.0.0", true, 0, ErrNotCached)
	run("damaged", "1.0.0", false, 2, nil)
}

func TestAnEndlessDownloadIsCutOff(t *testing.T) {
	address, allowed, _ := repository(t, func(into io.Writer) {
		for block, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = into.Write(block)
		}
	})
	folder := t.TempDir()
	_, err := New(folder, false, allowed).Chart(t.Context(), address, "web", "")
	if left, _ := os.ReadDir(folder + "/blobs"); !errors.Is(err, errTooLarge) || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func TestShownAddressesHaveNoCredential(t *testing.T) {
	if got := Shown("https://ci:hunter2@charts.example/a/?token=hunter2#hunter2"); got != "https://charts.example/a" {
		t.Error(got)
	}
}
