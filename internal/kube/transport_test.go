package kube

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

func TestOnlyReadsAndDryRunsLeaveTheProcess(t *testing.T) {
	var arrived atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Store(true) }))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL}, 0)
	if err != nil {
		t.Fatal(err)
	}
	for each, allowed := range map[[3]string]bool{
		{http.MethodGet}: true, {http.MethodPatch, "dryRun=All"}: true, {http.MethodPost, "dryRun=All"}: true,
		{http.MethodPatch}: false, {http.MethodPost}: false, {http.MethodPut}: false, {http.MethodDelete, "dryRun=All"}: false,
		{http.MethodPatch, "dryRun="}: false, {http.MethodPatch, "fieldManager=a%26dryRun%3DAll"}: false,
		{http.MethodGet, "", "websocket"}: false, // an exec or a port forward
	} {
		arrived.Store(false)
		request, err := http.NewRequestWithContext(t.Context(), each[0], server.URL+"/api/v1/pods?"+each[1], nil)
		if err != nil {
			t.Fatal(err)
		}
		if each[2] != "" {
			request.Header.Set("Upgrade", each[2])
		}
		response, err := client.http.Transport.RoundTrip(request)
		if err == nil {
			err = response.Body.Close()
		}
		if arrived.Load() != allowed || errors.Is(err, ErrWriteRefused) == allowed {
			t.Errorf("%v: arrived is %t, with the error %v", each, arrived.Load(), err)
		}
	}
}
