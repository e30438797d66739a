package proxy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/cmd/signpace/internal/proxy"
)

// These tests depend on timing, so they use no sockets and run in virtual time.

// inMemory is an API that needs no socket. As over a network, a call fails if its context ends before the reply.
type inMemory http.HandlerFunc

func (api inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	api(reply, req)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

// proxyTo returns a function that makes a call through a proxy for the API.
func proxyTo(t *testing.T, api inMemory) func(method, path string, header http.Header) *httptest.ResponseRecorder {
	t.Helper()
	target, err := proxy.ParseTarget("http://127.0.0.1/v1")
	require.NoError(t, err)
	p, err := proxy.New(proxy.Config{Target: target, Base: api})
	require.NoError(t, err)
	t.Cleanup(p.Stop)
	return func(method, path string, header http.Header) *httptest.ResponseRecorder {
		req := httptest.NewRequestWithContext(t.Context(), method, path, http.NoBody)
		req.Host, req.Header = "localhost", header
		reply := httptest.NewRecorder()
		p.ServeHTTP(reply, req)
		return reply
	}
}

func TestMaxWaitDoesNotBoundTheResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call := proxyTo(t, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(700 * time.Millisecond)
			_, _ = io.WriteString(w, "slow")
		})
		assert.Equal(t, "slow", call(http.MethodPost, "/", http.Header{"Signpace-Max-Wait": {"0.5"}}).Body.String())
	})
}

func TestAnUrgentCallGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		arrived := make(chan string, 3)
		call := proxyTo(t, func(w http.ResponseWriter, req *http.Request) {
			arrived <- req.URL.RawQuery
			spent(w, req)
		})
		call(http.MethodGet, "/?first", http.Header{})
		var batch sync.WaitGroup
		batch.Go(func() { call(http.MethodGet, "/?batch", http.Header{}) })
		synctest.Wait() // until the batch's call is waiting for its turn

		assert.Equal(t, http.StatusOK, call(http.MethodGet, "/?urgent", http.Header{"Signpace-Urgent": {"1"}}).Code)
		batch.Wait()
		require.Len(t, arrived, 3)
		assert.Equal(t, []string{"first", "urgent", "batch"}, []string{<-arrived, <-arrived, <-arrived})
	})
}
