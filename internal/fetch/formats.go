package fetch

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// format says why a file is not what was asked for. A server that is down may answer 200 with a page of its own,
// which must not be kept as a chart's version.
type format func(content io.Reader) error

// anyArchive is a gzipped tar file.
func anyArchive(content io.Reader) error {
	return eachEntry(content, func(string) {})
}

// chartArchive is a packaged chart.
func chartArchive(content io.Reader) error {
	isChart := false
	err := eachEntry(content, func(name string) { isChart = isChart || path.Base(name) == "Chart.yaml" })
	if err == nil && !isChart {
		return errors.New("what was sent is no packaged chart, since it has no Chart.yaml")
	}
	return err
}

func eachEntry(content io.Reader, visit func(name string)) error {
	const broken = "what was sent is no whole gzipped tar archive: %w"
	unzipped, err := gzip.NewReader(content)
	if err != nil {
		return fmt.Errorf(broken, err)
	}
	limited := &io.LimitedReader{R: unzipped, N: maxUnpacked}
	entries := tar.NewReader(limited)
	for {
		header, err := entries.Next()
		switch {
		case limited.N <= 0:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf(broken, err)
		}
		visit(header.Name)
	}
}

// settingsFile is a map in YAML or JSON, such as values or a schema.
func settingsFile(content io.Reader) error {
	text, err := yamledit.Read(content, yamledit.MaxFileSize)
	if err != nil {
		return err
	}
	var keys map[string]json.RawMessage
	if yamledit.Entries(text) > yamledit.MaxEntries || yaml.Unmarshal([]byte(text), &keys) != nil {
		return errors.New("what was sent is no map in YAML or JSON")
	}
	return nil
}

// noWebPage is any file but a page in HTML, such as one that asks to sign in.
func noWebPage(content io.Reader) error {
	start, err := io.ReadAll(io.LimitReader(content, 512))
	if err == nil && strings.HasPrefix(http.DetectContentType(start), "text/html") {
		return errors.New("what was sent is a web page")
	}
	return err
}
