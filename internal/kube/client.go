// Package kube talks to an API server. A Client can only read and dry-run; real writes need a Writer.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// DefaultConcurrency keeps a distant server busy without crowding out its other clients.
const DefaultConcurrency = 64

// Client reads and dry-runs. Its transport refuses everything else.
type Client struct {
	config *rest.Config
	http   *http.Client
	rest   *rest.RESTClient
	// Concurrency is the most requests in flight.
	Concurrency int
}

// NewClient connects lazily. A concurrency of 0 means DefaultConcurrency.
func NewClient(config *rest.Config, concurrency int) (*Client, error) {
	return newClient(config, concurrency, false)
}

func newClient(config *rest.Config, concurrency int, writes bool) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "ssa-preflight"
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(config.Dial)
	config.Dial = dialer.DialContext
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the cluster's credentials: %w", err)
	}
	address, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	// Only the address is kept, so that no client is ever built around the guard.
	client := &Client{config: dynamic.ConfigFor(&rest.Config{Host: address.String(), QPS: -1, WarningHandler: rest.NoWarnings{}})}
	client.config.AcceptContentTypes, client.Concurrency = "application/json", max(cmp.Or(concurrency, DefaultConcurrency), 1)
	transport = &retrying{next: transport, dropConnections: dialer.CloseAll}
	client.http = &http.Client{Transport: guard{transport, make(chan struct{}, client.Concurrency), writes}}
	client.rest, err = rest.UnversionedRESTClientForConfigAndClient(client.config, client.http)
	return client, err
}

func (c *Client) request(verb string, ref Ref) *rest.Request {
	request := c.rest.Verb(verb).MaxRetries(0).AbsPath(dynamic.LegacyAPIPathResolverFunc(ref.GroupKind().WithVersion(ref.Version)), ref.APIVersion()).
		NamespaceIfScoped(ref.Namespace, ref.Namespace != "").Resource(ref.Plural)
	if ref.Name != "" {
		request = request.Name(ref.Name)
	}
	return request
}

// Answer is the server's reply about one object.
type Answer struct {
	Read
	Created  bool
	Warnings []string
}

func send(ctx context.Context, request *rest.Request) Answer {
	result := request.Do(ctx)
	answer := Answer{Warnings: seq.Map(result.Warnings(), func(warning utilnet.WarningHeader) string { return warning.Text })}
	result.WasCreated(&answer.Created)
	if answer.Err = result.Error(); answer.Err == nil {
		answer.Body, answer.Err = result.Raw()
	}
	return answer
}

// Write is the content of a create, a patch or an apply.
type Write struct {
	Manager string
	// Patch is empty for a create, and for a Replace.
	Patch          types.PatchType
	Force, Replace bool
	Body           any
	// Subresource is empty for the object itself.
	Subresource string
	// Lenient lets the server drop fields that it does not know.
	Lenient bool
}

// Apply describes a server-side apply.
func Apply(manager string, object map[string]any, force bool) Write {
	return Write{Manager: manager, Patch: types.ApplyYAMLPatchType, Force: force, Body: object}
}

// DryRun asks the server what the write would do.
func (c *Client) DryRun(ctx context.Context, ref Ref, write Write) Answer {
	return send(ctx, c.writeRequest(ref, write).Param("dryRun", "All"))
}

func (c *Client) writeRequest(ref Ref, write Write) *rest.Request {
	verb := http.MethodPatch
	if write.Replace {
		verb = http.MethodPut
	} else if write.Patch == "" {
		verb, ref.Name = http.MethodPost, ""
	}
	body, _ := json.Marshal(write.Body) // the server refuses what is left of one that is not JSON
	request := c.request(verb, ref).SetHeader("Content-Type", cmp.Or(string(write.Patch), "application/json")).Body(body).Param("fieldManager", write.Manager)
	// An apply refuses unknown fields anyway, and Strict would make the server parse it twice.
	if write.Patch != types.ApplyYAMLPatchType && !write.Lenient {
		request = request.Param("fieldValidation", "Strict")
	}
	if write.Force {
		request = request.Param("force", "true")
	}
	return request.SubResource(write.Subresource)
}

// Writer really writes. Only a sandbox that we started gets one.
type Writer struct{ *Client }

// NewWriter connects to a sandbox.
func NewWriter(config *rest.Config) (Writer, error) {
	client, err := newClient(config, 0, true)
	return Writer{client}, err
}

// Write performs the write.
func (w Writer) Write(ctx context.Context, ref Ref, write Write) Answer {
	return send(ctx, w.writeRequest(ref, write))
}

var (
	missingRight = regexp.MustCompile(`cannot (\w+) resource "([^"]*)" in API group "([^"]*)"(?: in the namespace "([^"]*)")?`)
	// connectionEnds holds the local port, which would differ from object to object.
	connectionEnds = regexp.MustCompile(` \S+->\S+`)
)

// StatusOf is the server's account of an error, or empty if it gave none.
func StatusOf(err error) metav1.Status {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return status.Status()
	}
	return metav1.Status{}
}

// CausesOf lists the fields that an error is about.
func CausesOf(err error) []metav1.StatusCause {
	return cmp.Or(StatusOf(err).Details, &metav1.StatusDetails{}).Causes
}

// LacksRight tells a refusal by RBAC from the other 403s.
func LacksRight(err error) bool { return missingRight.MatchString(StatusOf(err).Message) }

// Explain turns the error of a request that carried no manifest into the Problem of the objects that it leaves unchecked.
func Explain(ctx context.Context, err error) *api.Problem {
	var failed *url.Error
	status := StatusOf(err)
	switch right := missingRight.FindStringSubmatch(status.Message); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return message.TimedOut.Problem()
	case ctx.Err() != nil:
		return message.Interrupted.Problem()
	case status.Code == http.StatusUnauthorized:
		return message.Unauthorized.Problem()
	case right != nil:
		missing := message.Evidence{Name: right[1], Resource: schema.GroupResource{Group: right[3], Resource: right[2]}.String(), Namespace: right[4]}
		if missing.Name == "patch" || missing.Name == "create" {
			return message.MayNotDryRun.With(missing)
		}
		return message.MayNotRead.With(missing)
	case status.Code == http.StatusForbidden:
		return message.Forbidden.Problem()
	case status.Code != 0:
		return message.ServerError.With(message.Evidence{Detail: fmt.Sprint(status.Code, " ", http.StatusText(int(status.Code)))})
	case strings.Contains(err.Error(), "getting credentials"):
		return message.PluginFailed.Problem()
	case errors.As(err, &failed):
		return message.Unreachable.With(message.Evidence{Detail: connectionEnds.ReplaceAllString(failed.Err.Error(), "")})
	}
	return message.UnusableAnswer.With(message.Evidence{Detail: plain.Shorten(err.Error(), 200)})
}
