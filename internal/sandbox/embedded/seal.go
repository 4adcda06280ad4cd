package embedded

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
)

var errSealed = errors.New("the sandbox makes no connections")

// seal closes the ways out that are left once admission webhooks are off: APIServices and conversion webhooks.
func seal(config *app.Config) {
	config.Aggregator.ExtraConfig.DisableRemoteAvailableConditionController = true
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, errSealed }
	config.KubeAPIs.ControlPlane.ProxyTransport.DialContext = refuse
	toRenamer := func(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
		sealed := func() (*rest.Config, error) {
			return &rest.Config{WrapTransport: func(http.RoundTripper) http.RoundTripper { return renamer{} }}, nil
		}
		return &webhook.AuthenticationInfoResolverDelegator{
			ClientConfigForFunc:        func(string) (*rest.Config, error) { return sealed() },
			ClientConfigForServiceFunc: func(string, string, int) (*rest.Config, error) { return sealed() },
		}
	}
	config.ApiExtensions.ExtraConfig.AuthResolverWrapper = toRenamer
}

// renamer answers for every conversion webhook, without a connection. It changes only the
// apiVersion, as the strategy None does, and so lets a CRD load exactly as it is.
type renamer struct{}

func (renamer) RoundTrip(request *http.Request) (*http.Response, error) {
	var review apiextensionsv1.ConversionReview
	err := errors.Join(json.NewDecoder(request.Body).Decode(&review), request.Body.Close())
	if err != nil || review.Request == nil {
		return nil, errSealed
	}
	review.Response = &apiextensionsv1.ConversionResponse{
		UID:    review.Request.UID,
		Result: metav1.Status{Status: metav1.StatusSuccess},
	}
	for _, original := range review.Request.Objects {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(original.Raw); err != nil {
			return nil, err
		}
		object.SetAPIVersion(review.Request.DesiredAPIVersion)
		converted := runtime.RawExtension{Object: object}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, converted)
	}
	body, err := json.Marshal(review)
	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(body)),
		Request:    request,
	}, err
}
