package fetch

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/opencontainers/go-digest"
)

// packaged is a gzipped tar file with one entry.
func packaged(t *testing.T, name string) []byte {
	t.Helper()
	const content = "name: web\n"
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	headerErr := entries.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})
	_, err := io.WriteString(entries, content)
	if err := errors.Join(headerErr, err, entries.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func serving(content []byte) func(io.Writer) {
	return func(into io.Writer) { _, _ = into.Write(content) }
}

// repository serves the chart web in one version, and counts the requests.
func repository(t *testing.T, archive func(io.Writer)) (address string, allowed Hosts, requests *atomic.Int32) {
	requests = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if requests.Add(1); request.URL.Path == "/index.yaml" {
			_, _ = fmt.Fprintf(response, "entries: {web: [{version: 1.0.0, urls: [web.tgz], digest: '%s'}]}", digest.FromBytes(packaged(t, "web/Chart.yaml")).Encoded())
		} else {
			archive(response)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, Hosts{server.Listener.Addr().String()}, requests
}

func TestCache(t *testing.T) {
	address, allowed, requests := repository(t, serving(packaged(t, "web/Chart.yaml")))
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

func TestOnlyAValidArtifactIsKept(t *testing.T) {
	chart := packaged(t, "web/Chart.yaml")
	for name, wrong := range map[string][]byte{
		"a maintenance page": []byte("<html>Back soon</html>"),
		"nothing":            nil,
		"half an archive":    chart[:len(chart)/2],
		"no chart":           packaged(t, "README.md"),
	} {
		var isDown atomic.Bool
		isDown.Store(true)
		address, allowed, _ := repository(t, func(into io.Writer) {
			if isDown.Load() {
				serving(wrong)(into)
			} else {
				serving(chart)(into)
			}
		})
		folder := t.TempDir()
		_, err := New(folder, false, allowed).Chart(t.Context(), address, "web", "1.0.0")
		if kept, _ := filepath.Glob(folder + "/*/*"); err == nil || len(kept) > 0 {
			t.Errorf("%s: got %v, and kept %v", name, err, kept)
		}
		isDown.Store(false)
		if _, err := New(folder, false, allowed).Chart(t.Context(), address, "web", "1.0.0"); err != nil {
			t.Errorf("%s: after the outage, got %v", name, err)
		}
	}
}

func TestAValuesFileMustBeAMap(t *testing.T) {
	for content, isValid := range map[string]bool{"a: [1]\n": true, "# nothing yet\n": true, "<html>Back soon</html>": false} {
		address, allowed, _ := repository(t, serving([]byte(content)))
		text, err := New(t.TempDir(), false, allowed).Text(t.Context(), address+"/values.yaml")
		if (err == nil && text == content) != isValid {
			t.Errorf("%q gives %q and %v", content, text, err)
		}
	}
}

func TestACacheThatCannotBeWrittenStillAnswers(t *testing.T) {
	address, allowed, _ := repository(t, serving(packaged(t, "web/Chart.yaml")))
	// Root may write to any folder, but nobody can make one below a file.
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	fetcher := New(file+"/cache", false, allowed)
	artifact, err := fetcher.Chart(t.Context(), address, "web", "1.x")
	if err != nil || !fetcher.has(artifact, chartArchive) {
		t.Fatalf("got %v", err)
	}
	path := fetcher.Path(artifact)
	fetcher.Close()
	if _, err := os.Stat(path); err == nil {
		t.Errorf("%s was left behind", path)
	}
}

func TestEachRunUnpacksForItself(t *testing.T) {
	address, allowed, _ := repository(t, serving(packaged(t, "web/Chart.yaml")))
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("checkout", 0o755), os.Chdir("checkout")); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		fetcher := New("../cache", false, allowed)
		t.Cleanup(fetcher.Close)
		artifact, fetchErr := fetcher.Chart(t.Context(), address, "web", "1.0.0")
		folder, err := fetcher.Unpack(artifact)
		// The second run finds the file although the first has deleted it.
		if err := errors.Join(fetchErr, err, os.Remove(filepath.Join(folder, "web/Chart.yaml"))); err != nil {
			t.Fatal(err)
		}
	}
	if strays, _ := os.ReadDir("."); len(strays) > 0 {
		t.Errorf("the checkout got %v", strays)
	}
}

func TestTheCacheBelongsToTheOwnerOfItsFolder(t *testing.T) {
	const runner = 1001
	folder := t.TempDir()
	if os.Chown(folder, runner, runner) != nil {
		t.Skip("only root can write as another user")
	}
	address, allowed, _ := repository(t, serving(packaged(t, "web/Chart.yaml")))
	if _, err := New(folder+"/a/b", false, allowed).Chart(t.Context(), address, "web", "1.0.0"); err != nil {
		t.Fatal(err)
	}
	_ = filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Sys().(*syscall.Stat_t).Uid != runner {
			t.Errorf("%s is not the runner's: %v", path, err)
		}
		return nil
	})
}

func TestABusyServerIsAskedAgain(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				response.WriteHeader(status)
			}
			_, _ = io.WriteString(response, "a: 1")
		}))
		t.Cleanup(server.Close)
		_, err := New(t.TempDir(), false, Hosts{server.Listener.Addr().String()}).Text(t.Context(), server.URL)
		if err != nil || requests.Load() != 2 {
			t.Errorf("after a %d: %v, in %d requests", status, err, requests.Load())
		}
	}
}

func TestAManifestIsPulledOnce(t *testing.T) {
	chart := packaged(t, "web/Chart.yaml")
	manifest := fmt.Appendf(nil, `{"layers": [{"mediaType": %q, "digest": %q, "size": %d}]}`, chartLayer, digest.FromBytes(chart), len(chart))
	var pulls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		content := chart
		switch path.Base(path.Dir(request.URL.Path)) {
		case "tags":
			content = []byte(`{"tags": ["1.0.0"]}`)
		case "manifests":
			content = manifest
			if request.Method == http.MethodGet {
				pulls.Add(1)
			}
		}
		response.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		response.Header().Set("Docker-Content-Digest", digest.FromBytes(content).String())
		_, _ = response.Write(content)
	}))
	t.Cleanup(server.Close)
	host, folder := server.Listener.Addr().String(), t.TempDir()
	for _, version := range []string{"1.0.0", "1.0.0", "1.x"} {
		artifact, err := New(folder, false, Hosts{host}).Chart(t.Context(), "oci://"+host, "web", version)
		if err != nil || artifact.Version != "1.0.0" || pulls.Load() != 1 {
			t.Fatalf("%s: got %+v and %v, after %d pulls", version, artifact, err, pulls.Load())
		}
	}
}
