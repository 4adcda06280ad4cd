package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// ErrWriteRefused is returned for a request that is neither a read nor a dry run.
var ErrWriteRefused = errors.New("refusing to write to the cluster")

// guard lets only reads and dry runs through, unless it writes, and limits the requests in flight.
type guard struct {
	// next reads each body whole, so a slot is free when it returns. A watch holds one only while it opens.
	next   http.RoundTripper
	slots  chan struct{}
	writes bool
}

func (t guard) RoundTrip(request *http.Request) (*http.Response, error) {
	reads := request.Method == http.MethodGet && request.Header.Get("Upgrade") == ""
	dryRuns := (request.Method == http.MethodPatch || request.Method == http.MethodPost) &&
		slices.Equal(request.URL.Query()["dryRun"], []string{"All"})
	if !reads && !dryRuns && !t.writes {
		return nil, fmt.Errorf("%w: %s %s", ErrWriteRefused, request.Method, request.URL.Path)
	}
	t.slots <- struct{}{}
	defer func() { <-t.slots }()
	return t.next.RoundTrip(request)
}

const (
	maxAttempts          = 5
	maxThrottledAttempts = 12
	firstBackoff         = 100 * time.Millisecond
	longestBackoff       = 10 * time.Second
	longestAttempt       = 35 * time.Second // above the 30 s that a webhook may take
	shortestAttempt      = 2 * time.Second
	// After this many requests in a row have used up their attempts, the rest get only one.
	failuresBeforeGivingUp = 8
)

// retrying repeats requests that failed for a passing reason. It sits outside client-go's
// authentication, so that a repeat after a 401 carries a refreshed credential.
type retrying struct {
	next            http.RoundTripper
	dropConnections func()
	failures        atomic.Int64
	quietUntil      atomic.Int64 // a 429 pauses every request, not only the one that got it
}

func (t *retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	for attempt, wait := 1, time.Duration(0); ; attempt++ {
		select {
		case <-time.After(max(wait, time.Until(time.Unix(0, t.quietUntil.Load())))):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		response, body, err := t.attempt(request)
		if err == nil && !passingStatus(response.StatusCode, body) {
			t.failures.Store(0)
			return response, nil
		}
		if ctx.Err() != nil || lastingError(err) {
			return response, err
		}

		attempts := maxAttempts
		wait = min(firstBackoff<<(attempt-1), longestBackoff)
		wait += rand.N(wait / 2)
		if err == nil {
			if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
				wait = max(wait, min(time.Duration(seconds)*time.Second, longestBackoff))
			}
			if response.StatusCode == http.StatusTooManyRequests {
				attempts = maxThrottledAttempts
				t.quietUntil.Store(time.Now().Add(wait).UnixNano())
			}
			response.Header.Del("Retry-After") // or client-go repeats the whole series
		}
		if attempt >= attempts || t.failures.Load() >= failuresBeforeGivingUp {
			t.failures.Add(1)
			return response, err
		}
	}
}

// attempt reads the whole body, so that a connection lost halfway counts as a failed attempt.
func (t *retrying) attempt(request *http.Request) (response *http.Response, body []byte, err error) {
	patience := longestAttempt
	if deadline, ok := request.Context().Deadline(); ok {
		patience = min(patience, max(time.Until(deadline)/4, shortestAttempt))
	}
	ctx, cancel := context.WithTimeout(request.Context(), patience)
	defer cancel()

	fresh := request.Clone(ctx)
	if request.GetBody != nil {
		if fresh.Body, err = request.GetBody(); err != nil {
			return nil, nil, err
		}
	}
	response, err = t.next.RoundTrip(fresh)
	if err == nil {
		body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	if err != nil {
		if ctx.Err() != nil && request.Context().Err() == nil {
			t.dropConnections() // HTTP/2 would send the repeat down the same dead connection
			err = fmt.Errorf("no answer within %s", patience.Round(time.Second))
		}
		return nil, nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, body, nil
}

func passingStatus(code int, body []byte) bool {
	passing := []int{
		http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}
	if code == http.StatusInternalServerError {
		text := string(body)
		return !IsSchemaMismatch(text) && !IsUnmergeable(text) && !IsPortRefused(text)
	}
	return slices.Contains(passing, code)
}

func lastingError(err error) bool {
	badCertificate := errors.As(err, new(*tls.CertificateVerificationError))
	noCredentials := err != nil && strings.Contains(err.Error(), "getting credentials")
	return badCertificate || noCredentials
}

// IsSchemaMismatch recognises the 500s that mean an object does not fit its schema. They carry
// no reason or cause, only text, and the same request will always fail the same way.
var IsSchemaMismatch = regexp.MustCompile(`failed to create typed (patch|live) object|` +
	`failed to convert (new|merged) object|` +
	`unable to convert unstructured object|` +
	`request to convert CR to an invalid group/version|` +
	`failed to prune fields`).MatchString

// IsUndecodable recognises the refusal of a create or a patch whose content does not fit the kind's Go type.
var IsUndecodable = regexp.MustCompile(`cannot be handled as a |json: cannot unmarshal|strict decoding error|` +
	`unrecognized type: |cannot restore |cannot convert \w+ to `).MatchString

// IsUnmergeable recognises the 500 for a patch of a list in which two items have one merge key.
// A retry would fail the same way.
var IsUnmergeable = regexp.MustCompile(`doesn't match \$setElementOrder list`).MatchString

// IsPortRefused recognises the 500 for a Service whose health check port is taken, or out of range.
var IsPortRefused = regexp.MustCompile(`failed to allocate requested HealthCheck NodePort`).MatchString
