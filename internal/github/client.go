package github

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

const (
	maxAttempts    = 4
	attemptTimeout = 20 * time.Second
	firstBackoff   = 500 * time.Millisecond
	// longestWait is what GitHub asks for after a secondary limit. A primary one can ask for an hour, and we give up.
	longestWait = 60 * time.Second
)

// Client posts to the repository of one event.
type Client struct {
	*Event
	api  *github.Client
	http *http.Client
	// self is the login that our token posts as, once known.
	self string
}

// NewClient sends the token to the event's API host only, whatever a redirect says.
func NewClient(event *Event, token string) (*Client, error) {
	base, err := url.Parse(event.APIURL + "/")
	if err != nil {
		return nil, errors.New("GITHUB_API_URL is not an address")
	}
	client := &Client{Event: event, http: &http.Client{Transport: transport{base.Host, token, attemptTimeout}}}
	client.api = github.NewClient(client.http)
	client.api.BaseURL = base // WithEnterpriseURLs would guess at a suffix that the runner already gives
	return client, nil
}

// transport retries below go-github, which would otherwise refuse every call for up to an hour after one limit.
type transport struct {
	host, token string
	patience    time.Duration
}

type patientKey struct{}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		response, err := t.attempt(request)
		wait, limited := rateLimitWait(response)
		failed := err != nil || response.StatusCode >= http.StatusInternalServerError
		// A POST that failed for any reason but a rate limit may have gone through, so its caller must look before
		// repeating it.
		broke := failed && request.Method != http.MethodPost
		if broke {
			wait = firstBackoff << (attempt - 1)
		}
		if (!limited && !broke) || attempt == maxAttempts || wait > longestWait {
			if limited {
				response.Header.Del("X-Ratelimit-Remaining")
			}
			return response, err
		}
		select {
		case <-time.After(wait):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
}

func (t transport) attempt(request *http.Request) (response *http.Response, err error) {
	ctx := request.Context()
	download := ctx.Value(patientKey{}) != nil
	if !download {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.patience)
		defer cancel()
	}
	fresh := request.Clone(ctx)
	if request.GetBody != nil {
		fresh.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	if request.URL.Host == t.host && t.token != "" {
		fresh.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err = http.DefaultTransport.RoundTrip(fresh)
	if err != nil || (download && response.StatusCode == http.StatusOK) {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	err = errors.Join(err, response.Body.Close())
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Contains(body, []byte("secondary rate limit")) && response.StatusCode == http.StatusForbidden {
		response.StatusCode = http.StatusTooManyRequests
	}
	return response, nil
}

// rateLimitWait follows GitHub's order: retry-after, then the reset time, then a minute.
func rateLimitWait(response *http.Response) (wait time.Duration, limited bool) {
	if response == nil {
		return 0, false
	}
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(response.Header.Get("X-Ratelimit-Reset"), 10, 64)
	if err == nil && response.Header.Get("X-Ratelimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)), firstBackoff), true
	}
	return longestWait, response.StatusCode == http.StatusTooManyRequests
}

// responseOf is the answer behind a refusal. It is empty for any other error.
func responseOf(err error) http.Response {
	if refusal, refused := errors.AsType[*github.ErrorResponse](err); refused && refusal.Response != nil {
		return *refusal.Response
	}
	return http.Response{}
}

// IsDenied reports whether the token may not do what was asked, as on a pull request from a fork.
func IsDenied(err error) bool {
	denials := []int{http.StatusForbidden, http.StatusNotFound, http.StatusUnauthorized}
	return slices.Contains(denials, responseOf(err).StatusCode)
}

// persist repeats a look-then-post whose POST may or may not have gone through.
func persist(ctx context.Context, lookAndPost func() error) error {
	uncertain := func(err error) bool {
		failed, unanswered := errors.AsType[*url.Error](err)
		response := responseOf(err)
		broke := response.StatusCode >= http.StatusInternalServerError && response.Request.Method == http.MethodPost
		return ctx.Err() == nil && (broke || (unanswered && failed.Op == "Post"))
	}
	return retry.OnError(wait.Backoff{Steps: maxAttempts, Duration: firstBackoff, Factor: 2}, uncertain, lookAndPost)
}

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="next"`)

// all lists a collection of the repository. It follows each link as given, since go-github would drop a cursor.
func all[Item any](ctx context.Context, c *Client, collection string, query url.Values) (items []Item, err error) {
	address := c.repositoryURL(collection) + "?" + strings.TrimPrefix(query.Encode()+"&per_page=100", "&")
	for seen := map[string]bool{}; !seen[address]; {
		seen[address] = true
		request, err := c.api.NewRequest(http.MethodGet, address, nil)
		if err != nil || request.URL.Host != c.api.BaseURL.Host || request.URL.Scheme != c.api.BaseURL.Scheme {
			return nil, fmt.Errorf("the next page of %s is not on the API's host", collection)
		}
		var page []Item
		response, err := c.api.Do(ctx, request, &page)
		if err != nil {
			return nil, err
		}
		items = append(items, page...)
		next := nextLink.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
		if next == nil {
			return items, nil
		}
		address = next[1]
	}
	return nil, fmt.Errorf("the pages of %s lead in a circle", collection)
}

func (c *Client) repositoryURL(path string) string {
	return fmt.Sprintf("%s/repos/%s/%s/%s", c.APIURL, c.Owner, c.Repo, path)
}

// login is who our token posts as. /user answers only for a personal token, and GraphQL for an app's.
func (c *Client) login(ctx context.Context) string {
	if c.self == "" {
		user, _, _ := c.api.Users.Get(ctx, "")
		c.self = user.GetLogin()
	}
	if c.self != "" {
		return c.self
	}
	var answer struct {
		Data struct{ Viewer struct{ Login string } }
	}
	query := map[string]string{"query": "{ viewer { login } }"}
	if request, err := c.api.NewRequest(http.MethodPost, c.GraphQLURL, query); err == nil {
		_, _ = c.api.Do(ctx, request, &answer) // the workflow's own bot is the fallback
	}
	c.self = strings.TrimSuffix(cmp.Or(answer.Data.Viewer.Login, "github-actions"), "[bot]") + "[bot]"
	return c.self
}

// isOurs goes by the author as well, since anyone can paste a marker.
func (c *Client) isOurs(ctx context.Context, author *github.User) bool {
	return strings.EqualFold(author.GetLogin(), c.login(ctx))
}
