package embedded

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
)

// inProcess hands requests straight to the server, which spares both sides TLS and HTTP/2. It cannot watch.
type inProcess struct{ server http.Handler }

func (t inProcess) RoundTrip(request *http.Request) (response *http.Response, err error) {
	// The server's own listener would drop the connection.
	defer func() {
		if cause := recover(); cause != nil {
			response, err = nil, fmt.Errorf("the sandbox gave up on the request (%T)", cause)
		}
	}()
	ctx, cancel := context.WithCancel(context.Background()) // with none of the caller's values
	defer cancel()
	defer context.AfterFunc(request.Context(), cancel)()
	received := request.Clone(ctx)
	received.RequestURI, received.RemoteAddr = request.URL.RequestURI(), "127.0.0.1:0"
	if received.Body == nil {
		received.Body = http.NoBody
	}
	answer := httptest.NewRecorder()
	t.server.ServeHTTP(answer, received)
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	response = answer.Result()
	response.Request = request
	return response, nil
}
