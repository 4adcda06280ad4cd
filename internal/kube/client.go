// Package kube talks to an API server. A Client can only read and dry-run; real writes need a Writer.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// DefaultConcurrency keeps a distant server busy without crowding out its other clients.
const DefaultConcurrency = 64

// Client reads and dry-runs. Its transport refuses everything else.
type Client struct {
	config *rest.Config
	http   *http.Client
	rest   *rest.RESTClient
	// streaming is for watches, which neither end nor can be repeated blindly.
	streaming *http.Client
	// Concurrency is the most requests in flight.
	Concurrency int
	// schemas, if set, are those of an older cluster, for which the server stands in.
	schemas Schemas
	// user, if set, is the one that requests are made as.
	user string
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
	addressOnly := &rest.Config{Host: address.String(), QPS: -1, WarningHandler: rest.NoWarnings{}}
	client := &Client{config: dynamic.ConfigFor(addressOnly)}
	client.config.AcceptContentTypes = "application/json"
	client.Concurrency = max(cmp.Or(concurrency, DefaultConcurrency), 1)
	slots := make(chan struct{}, client.Concurrency)
	client.streaming = &http.Client{Transport: guard{transport, slots, false}, CheckRedirect: keepMethod}
	transport = &retrying{next: transport, dropConnections: dialer.CloseAll}
	client.http = &http.Client{
		// A request that waits for an allocator is outside the guard, and so holds none of its slots.
		Transport: &allocatorRetry{
			next: guard{transport, slots, writes}, listRanges: client.serviceRanges, timeout: allocatorTimeout,
		},
		CheckRedirect: keepMethod,
		Timeout:       config.Timeout,
	}
	client.rest, err = rest.UnversionedRESTClientForConfigAndClient(client.config, client.http)
	return client, err
}

// keepMethod refuses the redirects that turn a dry run into a read, whose answer would pass for its outcome.
func keepMethod(next *http.Request, earlier []*http.Request) error {
	if next.Method != earlier[0].Method || len(earlier) >= 10 {
		return ForeignAnswer{"a redirect"}
	}
	return nil
}

func (c *Client) request(verb string, ref Ref) *rest.Request {
	apiPath := dynamic.LegacyAPIPathResolverFunc(ref.GroupKind().WithVersion(ref.Version))
	request := c.rest.Verb(verb).MaxRetries(0).AbsPath(apiPath, ref.APIVersion()).
		NamespaceIfScoped(ref.Namespace, ref.Namespace != "").Resource(ref.Plural)
	if ref.Name != "" {
		request = request.Name(ref.Name)
	}
	if c.user != "" {
		request = request.SetHeader(clienttransport.ImpersonateUserHeader, c.user)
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
	warnings := seq.Map(result.Warnings(), func(warning utilnet.WarningHeader) string { return warning.Text })
	answer := Answer{Warnings: warnings}
	result.WasCreated(&answer.Created)
	answer.Err = vouched(result.Error())
	if answer.Err == nil {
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
	return c.schemas.reveal(send(ctx, c.writeRequest(ref, write).Param("dryRun", "All")))
}

func (c *Client) writeRequest(ref Ref, write Write) *rest.Request {
	verb := http.MethodPatch
	if write.Replace {
		verb = http.MethodPut
	} else if write.Patch == "" {
		verb, ref.Name = http.MethodPost, ""
	}
	content := write.Body
	if write.Patch != types.JSONPatchType { // whose names are those of operations, and not of fields
		content = c.schemas.disguise(ref, content)
	}
	body, isEncoded := content.(json.RawMessage)
	if !isEncoded {
		body, _ = json.Marshal(content) // one that does not encode is sent empty, and the server refuses it
	}
	contentType := cmp.Or(string(write.Patch), "application/json")
	request := c.request(verb, ref).SetHeader("Content-Type", contentType).Body([]byte(body))
	request = request.Param("fieldManager", write.Manager)
	// An apply refuses unknown fields anyway. Under any setting but Ignore, the server parses the body a second time
	// to find repeated keys, which a map cannot have.
	if write.Patch == types.ApplyYAMLPatchType {
		request = request.Param("fieldValidation", "Ignore")
	} else if !write.Lenient {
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
	return w.schemas.reveal(send(ctx, w.writeRequest(ref, write)))
}

// As gives a writer that impersonates the user. With none it is the same writer.
func (w Writer) As(user string) Writer {
	impersonating := *w.Client
	impersonating.user = user
	return Writer{&impersonating}
}

// Delete removes the object at once, whatever depends on it.
func (w Writer) Delete(ctx context.Context, ref Ref) error {
	return send(ctx, w.deleteRequest(ref)).Err
}

// DryRunDelete asks the server whether it would delete the object.
func (w Writer) DryRunDelete(ctx context.Context, ref Ref) error {
	return send(ctx, w.deleteRequest(ref).Param("dryRun", "All")).Err
}

func (w Writer) deleteRequest(ref Ref) *rest.Request {
	return w.request(http.MethodDelete, ref).Param("propagationPolicy", "Background").Param("gracePeriodSeconds", "0")
}
