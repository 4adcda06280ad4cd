package record

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// Transport is the http.RoundTripper that a deployer's own client gets.
type Transport struct {
	// Find gives the record for a request, and the resource in the version that it asks for.
	// The name is empty for a create. The record is nil for an object that the deployer was not given.
	Find func(resource schema.GroupVersionResource, namespace, name string) (*Record, kube.Ref)
	// Reveals, if set, says which refusals the deployer is told of. After any other it goes on as if all were well,
	// and the record is GivenUp.
	Reveals func(r *Record, refusal error, dryRun bool) bool
	// Context is the run's, since some clients pass none.
	Context context.Context
}

var resolver = apirequest.RequestInfoFactory{
	APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api"),
}

// RoundTrip answers as an API server would.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	target, err := resolver.NewRequestInfo(request)
	if request.Body != nil && err == nil {
		body, err = io.ReadAll(request.Body)
		_ = request.Body.Close()
	}
	if err != nil {
		return nil, err
	}
	resource := schema.GroupVersion{Group: target.APIGroup, Version: target.APIVersion}.WithResource(target.Resource)
	r, ref := t.Find(resource, target.Namespace, target.Name)
	if r == nil || target.Subresource != "" {
		return nil, fmt.Errorf("the deployer made an unforeseen request: %s %s", request.Method, request.URL.Path)
	}

	switch request.Method {
	case http.MethodGet:
		if err := r.MayRead(t.Context, ref.Ref(ref.Namespace, target.Name)); err != nil {
			return respond(request, ref, kube.Answer{Read: kube.Read{Err: err}})
		}
		// An object that our own identity may not read looks absent, so that the deployer still sends it.
		read := r.Read(t.Context, ref)
		if read.Body == nil {
			read.Err = apierrors.NewNotFound(ref.GroupResource(), ref.Name)
		}
		return respond(request, ref, kube.Answer{Read: read})
	case http.MethodDelete:
		success := kube.Read{Body: []byte(`{"apiVersion": "v1", "kind": "Status", "status": "Success"}`)}
		success.Err = r.Delete(t.Context, ref)
		return respond(request, ref, t.conceal(r, kube.Answer{Read: success}, kube.Answer{Read: success}, false))
	}
	write, dryRun := writeIn(request, body), request.URL.Query().Has("dryRun")
	answer := r.Write(t.Context, ref, write, dryRun)
	if answer.Err != nil {
		answer = t.conceal(r, answer, echo(ref, r.Read(t.Context, ref), write), dryRun)
	}
	return respond(request, ref, answer)
}

func (t Transport) conceal(r *Record, answer, pretended kube.Answer, dryRun bool) kube.Answer {
	if answer.Err == nil || t.Reveals == nil || t.Reveals(r, answer.Err, dryRun) {
		return answer
	}
	r.GivenUp, pretended.Err = true, nil
	return pretended
}

func writeIn(request *http.Request, body json.RawMessage) kube.Write {
	query := request.URL.Query()
	program, _, _ := strings.Cut(request.UserAgent(), "/") // which a server takes for the manager, if none is named
	write := kube.Write{
		Manager: cmp.Or(query.Get("fieldManager"), program),
		Replace: request.Method == http.MethodPut,
		Lenient: query.Get("fieldValidation") != metav1.FieldValidationStrict,
		Body:    body,
	}
	if request.Method == http.MethodPatch {
		write.Patch = types.PatchType(request.Header.Get("Content-Type"))
	}
	return write
}

func respond(request *http.Request, ref kube.Ref, answer kube.Answer) (*http.Response, error) {
	var body []byte
	code := http.StatusOK
	if answer.Err != nil {
		status := kube.StatusOf(answer.Err)
		if status.Code == 0 {
			return nil, answer.Err
		}
		status.APIVersion, status.Kind = "v1", "Status"
		code = int(status.Code)
		body, _ = json.Marshal(status) // it was JSON before
	} else {
		body = answer.WithKind(ref)
	}
	return &http.Response{
		StatusCode: code, Request: request,
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body:   io.NopCloser(bytes.NewReader(body)),
	}, nil
}
