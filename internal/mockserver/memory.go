package mockserver

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing/iotest"
)

// RoundTrip serves req with no socket, so that it works under testing/synctest. As
// on a network, the server goes on working when the client gives up.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	inbound := req.Clone(req.Context())
	inbound.Body = io.NopCloser(bytes.NewReader(body))

	done := make(chan *httptest.ResponseRecorder, 1)
	s.busy.Go(func() {
		defer close(done)
		defer func() {
			if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
				panic(p)
			}
		}()
		recorder := httptest.NewRecorder()
		s.ServeHTTP(recorder, inbound)
		done <- recorder
	})
	select {
	case <-req.Context().Done():
		return nil, req.Context().Err()
	case recorder, answered := <-done:
		if !answered {
			return nil, errors.New("mock: connection reset")
		}
		resp := recorder.Result()
		if resp.Request = req; int64(recorder.Body.Len()) < resp.ContentLength {
			resp.Body = io.NopCloser(io.MultiReader(resp.Body, iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		return resp, nil
	}
}
