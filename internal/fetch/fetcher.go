// Package fetch fetches charts, OCI artifacts and Git commits into a cache. A pull request chooses the addresses,
// so every request is held to the rule on hosts, and to limits on size and time.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

const (
	maxDownload = 128 << 20
	maxUnpacked = 512 << 20
	maxDuration = 2 * time.Minute
	maxAtOnce   = 8
)

var (
	// ErrNotCached means that the answer needs a request, and the Fetcher is offline.
	ErrNotCached = errors.New("it is not in the cache")
	// ErrIndexNamesRegistry is what a Fetcher that works AsFlux says of such a chart.
	ErrIndexNamesRegistry = errors.New("its index gives an oci:// address for the chart")
	errTooLarge           = fmt.Errorf("it is larger than the limit of %d MB, or %d MB unpacked",
		maxDownload>>20, maxUnpacked>>20)
)

// Fetcher is one run's access to remote sources.
type Fetcher struct {
	*cache
	// Job is zero outside a workflow.
	Job Job

	offline, isFlux, tokenCoversServer bool

	allowed   Hosts
	transport http.RoundTripper
	slots     chan struct{}
	// answers and indexes are what the run has asked already.
	answers, indexes *sync.Map
	logins           *sync.Map
}

// New keeps its cache in the folder, which is made when it is first needed. The caller must Close it.
func New(folder string, offline bool, allowed Hosts) *Fetcher {
	absolute, _ := filepath.Abs(folder) // it fails only without a working directory
	return &Fetcher{
		cache:   &cache{folder: cmp.Or(absolute, folder)},
		offline: offline,
		allowed: allowed,
		// Helm retries with the same policy: https://github.com/helm/helm/blob/v4.3.2/pkg/registry/transport.go
		transport: retry.NewTransport(&guarded{hosts: allowed}),
		slots:     make(chan struct{}, maxAtOnce),
		answers:   &sync.Map{},
		indexes:   &sync.Map{},
		logins:    &sync.Map{},
	}
}

// Offline is the same cache, with no request.
func (f *Fetcher) Offline() *Fetcher {
	quiet := *f
	quiet.offline = true
	return &quiet
}

// AsFlux is the same Fetcher, and does not follow an index to a registry.
// https://github.com/fluxcd/source-controller/issues/1749
func (f *Fetcher) AsFlux() *Fetcher {
	strict := *f
	strict.isFlux = true
	return &strict
}

// question is one thing that a run may want from a remote source.
type question struct {
	text   string
	format format
	// isFixed is set when the question always has the same answer, so that a cached answer needs no request.
	isFixed bool
}

// answer calls ask at most once in a run for each question. It tries the cache first if the Fetcher is offline, or if
// the answer cannot change.
func (f *Fetcher) answer(
	ctx context.Context, q question, ask func(context.Context) (Artifact, error),
) (Artifact, error) {
	if f.offline || q.isFixed {
		if artifact, known := f.recall(q.text, q.format); known {
			return artifact, nil
		}
	}
	if f.offline {
		return Artifact{}, ErrNotCached
	}
	first, _ := f.answers.LoadOrStore(q.text, sync.OnceValues(func() (Artifact, error) {
		f.slots <- struct{}{}
		defer func() { <-f.slots }()
		limited, cancel := context.WithTimeout(ctx, maxDuration)
		defer cancel()
		artifact, err := ask(limited)
		switch refusal, refused := errors.AsType[Refusal](err); {
		case err == nil:
			f.remember(q.text, artifact)
			return artifact, nil
		case refused:
			return artifact, refusal
		case limited.Err() != nil && ctx.Err() == nil:
			return artifact, fmt.Errorf("it took longer than the limit of %s", maxDuration)
		}
		if failure, quotesAddress := errors.AsType[*url.Error](err); quotesAddress {
			err = failure.Err // after a redirect, the address may carry a token
		}
		return artifact, err
	}))
	return first.(func() (Artifact, error))()
}
