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
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	"helm.sh/helm/v4/pkg/helmpath"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// Chart fetches a chart from a Helm repository or, with oci://, from a registry. The version may be a range.
func (f *Fetcher) Chart(ctx context.Context, repository, name, version string) (Artifact, error) {
	if strings.HasPrefix(repository, "oci://") {
		reference := OCIReference{Semver: cmp.Or(version, "*"), MediaType: chartLayer}
		if strings.HasPrefix(version, "sha256:") {
			reference = OCIReference{Digest: version, MediaType: chartLayer}
		} else if isExact(version) {
			reference = OCIReference{Tag: strings.ReplaceAll(version, "+", "_"), MediaType: chartLayer}
		}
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
	return f.answer(ctx, asked, func(ctx context.Context) (Artifact, error) {
		client := f.signedIn(origin, cmp.Or(origin.User, savedForHelm(origin)))
		index, _ := f.indexes.LoadOrStore(repository, sync.OnceValues(func() (string, error) {
			var text strings.Builder
			err := download(ctx, client, origin.JoinPath("index.yaml"), &text)
			return text.String(), err
		}))
		text, err := index.(func() (string, error))()
		if err != nil {
			return Artifact{}, err
		}
		entry, err := FindInIndex(text, name, version)
		if err != nil {
			return Artifact{}, err
		}
		address, err := origin.JoinPath("/").Parse(entry.URLs[0])
		if err != nil {
			return Artifact{}, errors.New("the index gives an address for it that is no URL")
		} else if address.Host == origin.Host && address.RawQuery == "" {
			address.RawQuery = origin.RawQuery
		}
		artifact := Artifact{Version: entry.Version}
		if entry.Digest != "" {
			artifact.Digest = digest.NewDigestFromEncoded(digest.SHA256, strings.TrimPrefix(entry.Digest, "sha256:"))
		}
		if !f.has(artifact, chartArchive) { // Flux does not hold a chart to the digest in the index, and many are stale
			if artifact, known := f.recall(asking(entry.Version), chartArchive); known {
				return artifact, nil
			}
			artifact.Digest, err = f.store("", chartArchive, func(into io.Writer) error {
				return download(ctx, client, address, into)
			})
		}
		if err == nil {
			f.remember(asking(entry.Version), artifact)
		}
		return artifact, err
	})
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

type savedRepository struct{ Name, URL, Username, Password string }

// savedRepositories are those of `helm repo add`.
func savedRepositories() []savedRepository {
	var saved struct{ Repositories []savedRepository }
	text, _ := os.ReadFile(cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml")))
	_ = yaml.Unmarshal(text, &saved) // without it, there are none
	return saved.Repositories
}

// Saved gives the address that @NAME or alias:NAME stands for. Any other stays as it is.
func Saved(repository string) string {
	if !strings.HasPrefix(repository, "@") && !strings.HasPrefix(repository, "alias:") {
		return repository
	}
	return cmp.Or(seq.First(savedRepositories(), func(saved savedRepository) bool {
		return repository == "@"+saved.Name || repository == "alias:"+saved.Name
	}).URL, repository)
}

func savedForHelm(origin *url.URL) *url.Userinfo {
	for _, repository := range savedRepositories() {
		sameAddress := redact.Address(repository.URL) == redact.Address(origin.String())
		if sameAddress && repository.Username+repository.Password != "" {
			return url.UserPassword(repository.Username, repository.Password)
		}
	}
	return nil
}

// Text fetches one file in YAML or JSON, such as a chart's values.
func (f *Fetcher) Text(ctx context.Context, address string) (string, error) {
	origin, err := url.Parse(address)
	if err != nil || (origin.Scheme != "https" && origin.Scheme != "http") {
		return "", errors.New("its address starts with neither https:// nor http://")
	}
	asked := question{text: fmt.Sprintf("file %q", address), format: settingsFile}
	artifact, err := f.answer(ctx, asked, func(ctx context.Context) (artifact Artifact, err error) {
		artifact.Digest, err = f.store("", settingsFile, func(into io.Writer) error {
			return download(ctx, f.signedIn(origin, origin.User), origin, into)
		})
		return artifact, err
	})
	if err != nil {
		return "", err
	}
	saved, err := os.ReadFile(f.Path(artifact)) // as it was sent, since Helm does not read every encoding
	return string(saved), err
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
