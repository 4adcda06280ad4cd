package kube

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	servicesURL = "https://sandbox.invalid/api/v1/namespaces/default/services"
	notReady    = "failed to allocate IP: allocator not ready"
)

// laggingServer refuses the first two requests, and records the body of each.
type laggingServer struct {
	refusal string
	bodies  []string
}

func (s *laggingServer) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	s.bodies = append(s.bodies, string(body))
	if len(s.bodies) > 2 {
		return &http.Response{StatusCode: http.StatusCreated, Body: io.NopCloser(strings.NewReader("created"))}, err
	}
	refusal := io.NopCloser(strings.NewReader(s.refusal))
	return &http.Response{StatusCode: http.StatusUnprocessableEntity, Body: refusal}, err
}

func post(t *testing.T, transport http.RoundTripper, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("manifest"))
	if err != nil {
		t.Fatal(err)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(answer)
}

func TestAllocatorRetry(t *testing.T) {
	listRanges := func(context.Context) []*unstructured.Unstructured {
		terminating := map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "False"}}}
		return []*unstructured.Unstructured{
			{Object: map[string]any{"spec": map[string]any{"cidrs": []any{"10.1.0.0/24", "fd00::/112"}}}},
			{Object: map[string]any{"spec": map[string]any{"cidrs": []any{"10.2.0.0/24"}}, "status": terminating}},
		}
	}
	mismatch := func(address string) string {
		return "failed to allocate IP " + address + ": the provided network does not match the current range"
	}
	otherRange := "failed to allocate IP 10.1.0.5: the provided IP (10.1.0.5) is not in the valid range."
	for _, test := range []struct {
		name, url, refusal string
		repeats            bool
	}{
		{"dry run after the start", servicesURL + "/web?dryRun=All", notReady, true},
		{"create after the start", servicesURL, `failed to allocate a serviceIP for Service "a": range is full`, true},
		{"create in a new range", servicesURL, mismatch("10.1.0.5"), true},
		{"create in a new IPv6 range", servicesURL, mismatch("fd00::5"), true},
		{"dry run on another range's allocator", servicesURL, otherRange, true},
		{"address in no range", servicesURL, mismatch("10.3.0.5"), false},
		{"address in a terminating range", servicesURL, mismatch("10.2.0.5"), false},
		{"network address", servicesURL, mismatch("10.1.0.0"), false},
		{"broadcast address", servicesURL, mismatch("10.1.0.255"), false},
		{"address in use", servicesURL, "failed to allocate IP 10.1.0.5: provided IP is already allocated", false},
		{"another kind", "https://sandbox.invalid/api/v1/namespaces/services/configmaps", notReady, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			server := &laggingServer{refusal: test.refusal}
			answer := post(t, &allocatorRetry{next: server, listRanges: listRanges, timeout: time.Hour}, test.url)
			wantAnswer, wantSent := test.refusal, "manifest"
			if test.repeats {
				wantAnswer, wantSent = "created", "manifest manifest manifest"
			}
			if sent := strings.Join(server.bodies, " "); answer != wantAnswer || sent != wantSent {
				t.Errorf("got %q after sending %q, want %q after sending %q", answer, sent, wantAnswer, wantSent)
			}
		})
	}
}

func TestAllocatorRetryTimesOutOnce(t *testing.T) {
	transport := &allocatorRetry{next: &laggingServer{refusal: notReady}}
	for _, timeout := range []time.Duration{-time.Second, time.Hour} {
		transport.timeout = timeout
		if answer := post(t, transport, servicesURL); answer != notReady {
			t.Errorf("with a timeout of %s, got %q, want the refusal", timeout, answer)
		}
	}
}
