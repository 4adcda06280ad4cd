package github

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestHungRequestIsRepeatedAndTheTokenStaysHome(t *testing.T) {
	var leaked atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		leaked.Store(request.Header.Get("Authorization") != "")
	}))
	defer elsewhere.Close()
	var requests atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if requests.Add(1) == 1 {
			<-request.Context().Done()
		} else if request.Header.Get("Authorization") == "Bearer token" {
			http.Redirect(response, request, elsewhere.URL, http.StatusFound)
		}
	}))
	defer api.Close()

	client := &http.Client{Transport: transport{strings.TrimPrefix(api.URL, "http://"), "token", time.Second}}
	response, err := client.Get(api.URL)
	if err != nil || response.Body.Close() != nil || "http://"+response.Request.URL.Host != elsewhere.URL || leaked.Load() {
		t.Errorf("the error is %v, and leaked is %t", err, leaked.Load())
	}
}

func TestPagingFollowsTheLinkAsGiven(t *testing.T) {
	for last, want := range map[string]string{
		"": "[first second third] <nil>",
		`<http://127.0.0.1:1/issues?after=x>; rel="next"`: "[] the next page of issues is not on the API's host",
		`<SELF?after=b%3D>; rel="next"`:                   "[] the pages of issues lead in a circle",
	} {
		hub := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			page := map[string][2]string{
				"":   {"first", `<SELF?after=b%3D>; rel="next"`},
				"b=": {"second", `<SELF?before=b>; rel="prev", <SELF?page=3&after=c>; rel="next"`},
				"c":  {"third", last},
			}[request.URL.Query().Get("after")]
			response.Header().Set("Link", strings.ReplaceAll(page[1], "SELF", "http://"+request.Host+"/repositories/1/issues"))
			_, _ = fmt.Fprintf(response, "[%q]", page[0])
		}))
		defer hub.Close()
		client, err := NewClient(&Event{APIURL: hub.URL, Owner: "acme", Repo: "shop"}, "token")
		if err != nil {
			t.Fatal(err)
		}
		if items, err := all[string](t.Context(), client, "issues", nil); fmt.Sprint(items, " ", err) != want {
			t.Errorf("got %v and %v, want %s", items, err, want)
		}
	}
}

func TestBaseCannotUnpackOutsideItsFolder(t *testing.T) {
	outside := t.TempDir()
	for _, headers := range [][]tar.Header{
		{{Name: "top/../escaped"}},
		{{Name: "top/link", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "top/link/escaped"}},
	} {
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		entries := tar.NewWriter(zipped)
		var err error
		for _, header := range headers {
			err = errors.Join(err, entries.WriteHeader(&header))
		}
		if err := errors.Join(err, entries.Close(), zipped.Close()); err != nil {
			t.Fatal(err)
		}
		root, err := os.OpenRoot(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		err = errors.Join(unpack(&archive, root), root.Close())
		if written, _ := os.ReadDir(outside); err == nil || len(written) > 0 {
			t.Errorf("%v gives %v, and wrote %v", headers, err, written)
		}
	}
}

// The first line of an issue as format version 1 writes it. It must always open.
const storedIssue = "<!-- ssa-preflight v1 drift=staging history=H4sIAAAAAAAAAxXKTQqDQAxA4auUrOvfFLqYXaG3KC7GGKcpmhnMgIh498bt+94BE8vIEhX854AS1kgFPGgJ0SrcIQ0/wiu9Kc9pX0jKTb8pNxsNxhPTPJrWmgnr1R7GoAbKgmTgWvesOle13RUxiL5iAv84+/MPyhatVn0AAAA= -->\r\nA person's edit."

func TestHistoryInAnIssue(t *testing.T) {
	want := "[{staging Deployment shop/web .spec.replicas 2026-12-01 3 }]"
	if got := fmt.Sprint(Issues{{Body: github.String(storedIssue)}}.History("staging")); got != want {
		t.Errorf("the stored history is %s", got)
	}

	var findings []api.PastFinding
	for index := range 30_000 {
		findings = append(findings, api.PastFinding{Object: fmt.Sprintf("ConfigMap %x", index*2654435761)})
	}
	packed, whole := packHistory(findings)
	kept := Issues{{Body: github.String(marker("drift", "a --> b") + "history=" + packed + " -->")}}.History("a --> b")
	if whole || len(packed) > maxHistory || len(kept) < 2000 || kept[0] != findings[0] {
		t.Errorf("%d findings were kept in %d bytes", len(kept), len(packed))
	}
}
