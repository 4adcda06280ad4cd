package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// Chart fetches a chart from a Helm repository or, with oci://, from a registry. The version may be a range.
func (f *Fetcher) Chart(ctx context.Context, repository, name, version string) (Artifact, error) {
	if strings.HasPrefix(repository, "oci://") {
		reference := chartReference(version)
		// Helm's versions do not move, unlike other tags.
		return f.layer(ctx, strings.TrimSuffix(repository, "/")+"/"+name, reference, reference.Semver == "")
	}
	origin, err := url.Parse(repository)
	if err != nil || (origin.Scheme != "https" && origin.Scheme != "http") {
		return Artifact{}, errors.New("it starts with none of https://, http:// and oci://, " +
			"and is no name from helm repo add")
	}
	asking := func(version string) string {
		return fmt.Sprintf("chart %q %q %q", redact.Address(repository), name, version)
	}
	asked := question{asking(version), chartArchive, isExact(version)}
	artifact, err := f.answer(ctx, asked, func(ctx context.Context) (Artifact, error) {
		entry, err := f.findChart(ctx, origin, name, version)
		if err != nil {
			return Artifact{}, err
		}
		artifact := Artifact{Version: entry.Version, IsFromRegistry: strings.HasPrefix(entry.URLs[0], "oci://")}
		if entry.Digest != "" {
			artifact.Digest = digest.NewDigestFromEncoded(digest.SHA256, strings.TrimPrefix(entry.Digest, "sha256:"))
		}
		if !f.has(artifact, chartArchive) { // Flux does not hold a chart to the digest in the index, and many are stale
			known, isKnown := f.recall(asking(entry.Version), chartArchive)
			artifact.Digest = known.Digest
			if !isKnown {
				artifact.Digest, err = f.downloadChart(ctx, origin, entry)
			}
		}
		if err == nil {
			f.remember(asking(entry.Version), artifact)
		}
		return artifact, err
	})
	if artifact.IsFromRegistry && f.isFlux {
		return Artifact{}, ErrIndexNamesRegistry
	}
	return artifact, err
}

// findChart reads each index once in a run.
func (f *Fetcher) findChart(ctx context.Context, origin *url.URL, name, version string) (IndexEntry, error) {
	index, _ := f.indexes.LoadOrStore(origin.String(), sync.OnceValues(func() (string, error) {
		var text strings.Builder
		err := download(ctx, f.signedIn(origin, f.loginFor(origin)), origin.JoinPath("index.yaml"), &text)
		return text.String(), err
	}))
	text, err := index.(func() (string, error))()
	if err != nil {
		return IndexEntry{}, err
	}
	return FindInIndex(text, name, version)
}

// downloadChart follows an index's entry, which may lead to a registry.
// https://github.com/helm/helm/blob/v4.3.2/pkg/downloader/chart_downloader.go
func (f *Fetcher) downloadChart(ctx context.Context, origin *url.URL, entry IndexEntry) (digest.Digest, error) {
	if strings.HasPrefix(entry.URLs[0], "oci://") {
		repository, version := SplitReference(entry.URLs[0])
		artifact, err := f.pullLayer(ctx, repository, chartReference(cmp.Or(version, entry.Version)))
		return artifact.Digest, err
	}
	address, err := origin.JoinPath("/").Parse(entry.URLs[0])
	if err != nil {
		return "", errors.New("the index gives an address for it that is no URL")
	} else if address.Host == origin.Host && address.RawQuery == "" {
		address.RawQuery = origin.RawQuery
	}
	login, trusted := f.loginFor(origin), origin
	if login.PassCredentialsAll {
		trusted = address
	}
	return f.store("", chartArchive, func(into io.Writer) error {
		return download(ctx, f.signedIn(trusted, login), address, into)
	})
}

// SplitReference takes the digest, or else the tag, off the end of oci://HOST/PATH.
func SplitReference(address string) (repository, version string) {
	parent, name := path.Split(strings.TrimSuffix(address, "/"))
	name, digest, _ := strings.Cut(name, "@")
	name, tag, _ := strings.Cut(name, ":")
	return parent + name, cmp.Or(digest, tag)
}

// chartReference reads a chart's version in a registry, which may be a digest or a range.
func chartReference(version string) OCIReference {
	switch tag := strings.ReplaceAll(version, "+", "_"); {
	case strings.HasPrefix(version, "sha256:"):
		return OCIReference{Digest: version, MediaType: chartLayer}
	case isExact(strings.ReplaceAll(version, "_", "+")):
		return OCIReference{Tag: tag, MediaType: chartLayer}
	}
	return OCIReference{Semver: cmp.Or(version, "*"), MediaType: chartLayer}
}

func download(ctx context.Context, client *http.Client, address *url.URL, into io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return refused(response.Request.URL.Host, response.StatusCode, "helm repo add")
	}
	_, err = io.Copy(into, response.Body)
	return err
}

// refused leaves out the server's own words, which could be anything.
func refused(host string, status int, login string) error {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("%s answered %d %s; if it is private, sign in first with %s",
			host, status, http.StatusText(status), login)
	}
	return fmt.Errorf("%s answered %d %s", host, status, http.StatusText(status))
}

// Text fetches one file in YAML or JSON, such as a chart's values.
func (f *Fetcher) Text(ctx context.Context, address string) (string, error) {
	artifact, err := f.file(ctx, address, settingsFile)
	if err != nil {
		return "", err
	}
	saved, err := os.ReadFile(f.Path(artifact)) // as it was sent, since Helm does not read every encoding
	return string(saved), err
}

// File fetches one file that a kustomization names.
func (f *Fetcher) File(ctx context.Context, address string) (Artifact, error) {
	return f.file(ctx, address, noWebPage)
}

func (f *Fetcher) file(ctx context.Context, address string, expected format) (Artifact, error) {
	origin, err := url.Parse(address)
	if err != nil || (origin.Scheme != "https" && origin.Scheme != "http") {
		return Artifact{}, errors.New("its address starts with neither https:// nor http://")
	}
	asked := question{text: fmt.Sprintf("file %q", address), format: expected}
	return f.answer(ctx, asked, func(ctx context.Context) (artifact Artifact, err error) {
		artifact.Digest, err = f.store("", expected, func(into io.Writer) error {
			return download(ctx, f.signedIn(origin, f.loginFor(origin)), origin, into)
		})
		return artifact, err
	})
}

// IndexEntry is one version of a chart in a repository's index.
type IndexEntry struct {
	Version, Digest, Created string
	URLs                     []string
}

// FindInIndex picks a chart's version from the text of an index.yaml.
func FindInIndex(text, name, version string) (IndexEntry, error) {
	// Decoding takes thirty times an index's size, and some indexes have tens of MB. So if the index has Helm's own
	// layout, only the chart's lines are decoded, unless they use a YAML alias.
	chartLines := regexp.MustCompile(`(?m)^  ` + regexp.QuoteMeta(name) + `:\r?\n(?:(?:  [ -].*|\s*)\n)*(?:  [ -].*)?`)
	if own := chartLines.FindString(text); own != "" && !strings.Contains(own, ": *") {
		text = "entries:\n" + own
	}
	var index struct{ Entries map[string][]IndexEntry }
	tooLarge := yamledit.Entries(text) > yamledit.MaxEntries
	if tooLarge || yaml.Unmarshal([]byte(text), &index) != nil || index.Entries == nil {
		return IndexEntry{}, errors.New("its index.yaml is no index of charts, or too large a one")
	}
	entries := seq.Where(index.Entries[name], func(entry IndexEntry) bool { return len(entry.URLs) > 0 })
	if len(entries) == 0 {
		return IndexEntry{}, fmt.Errorf("its index has no chart %q", name)
	}
	slices.SortStableFunc(entries, func(a, b IndexEntry) int { return cmp.Compare(b.Created, a.Created) })
	chosen, err := pick(seq.Map(entries, func(entry IndexEntry) string { return entry.Version }), version)
	return entries[chosen], err
}
