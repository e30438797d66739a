package signpace_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
)

// endless is a body that never ends. With a pause, it gives a byte at a time.
type endless struct {
	ctx    context.Context
	closed context.CancelFunc
	pause  time.Duration
}

func (e endless) Read(p []byte) (int, error) {
	if e.pause == 0 {
		return len(p), nil
	}
	select {
	case <-time.After(e.pause):
		return 1, nil
	case <-e.ctx.Done():
		return 0, e.ctx.Err()
	}
}

func (e endless) Close() error {
	e.closed()
	return nil
}

func endlessly(status int, pause time.Duration) testkit.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithCancel(req.Context())
		return &http.Response{StatusCode: status, Header: http.Header{}, ContentLength: -1, Body: endless{ctx, cancel, pause}}, nil
	}
}

func clientOn(t *testing.T, base http.RoundTripper, opts ...signpace.Option) *signpace.Client {
	t.Helper()
	return testkit.Script().Client(t, letssign.New(), append(opts, signpace.WithHTTPClient(&http.Client{Transport: base}))...)
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAnEndlessBodyIsCutShort(t *testing.T) {
	ctx, ok := t.Context(), clientOn(t, endlessly(200, 0))
	assert.Less(t, allocatedBy(func() {
		_, err := ok.Envelopes.Get(ctx, "d1")
		require.ErrorContains(t, err, "the reply is larger than 16 MiB")
		require.ErrorContains(t, ok.Envelopes.Download(ctx, "d1", io.Discard), "not a PDF")
		endlessPDF := clientOn(t, testkit.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := endlessly(200, 0).RoundTrip(req)
			resp.Body = io.NopCloser(io.MultiReader(strings.NewReader("%PDF-"), resp.Body))
			return resp, err
		}))
		require.ErrorContains(t, endlessPDF.Envelopes.Download(ctx, "d1", io.Discard), "the file is larger than 512 MiB")
		require.NoError(t, testkit.Read(ctx, ok), "nobody wants this body")
		require.ErrorIs(t, testkit.Read(ctx, clientOn(t, endlessly(404, 0))), signpace.ErrNotFound)
	}), uint64(200e6))

	announced := clientOn(t, testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, ContentLength: 1 << 62, Body: io.NopCloser(strings.NewReader("%PDF-"))}, nil
	}))
	var file strings.Builder
	require.ErrorContains(t, announced.Envelopes.Download(ctx, "d1", &file), "the file is larger than 512 MiB")
	assert.Empty(t, file.String())
}

func TestAServerThatTricklesRunsOutOfTime(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := clientOn(t, endlessly(200, 7*time.Second), testkit.Retries(1))
		for _, call := range []func() error{
			func() error { return client.Envelopes.Download(t.Context(), "d1", io.Discard) },
			func() error { return client.Do(t.Context(), http.MethodGet, "/x", nil, new(any)) },
		} {
			took := testkit.Drive(1, 1, func(int) {
				err := call()
				require.ErrorContains(t, err, "no whole reply within 1m0s")
				require.ErrorIs(t, err, context.DeadlineExceeded)
				assert.True(t, testkit.Failure(t, err).Timeout())
			})
			assert.InDelta(t, 2*time.Minute, took, float64(time.Second))
		}
	})
}

func TestATransportDoesNotWaitForTheBodyOfAReplyThatItRetries(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		transport, err := signpace.NewTransport(endlessly(503, time.Hour), testkit.Retries(2))
		require.NoError(t, err)
		start := time.Now()
		resp, err := transport.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, testkit.StubURL, nil))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, 503, resp.StatusCode)
		assert.Less(t, time.Since(start), 3*time.Second)
	})
}

func TestHugeHeadersAreIgnored(t *testing.T) {
	huge := strings.Repeat("0,", 1<<20)
	headers := []string{"X-RateLimit-Remaining: " + huge, "RateLimit: " + huge, "Retry-After: " + huge, "X-Request-Id: " + huge, "Location: /" + huge}
	many := make([]string, 20_000)
	for n := range many {
		many[n] = fmt.Sprintf("X-RateLimit-Remaining-%d: 0", n)
	}
	for _, a := range []testkit.Answer{testkit.Reply(302, "", headers...), testkit.Reply(404, "", headers...), testkit.Reply(404, "", many...)} {
		client := testkit.Script(a).Client(t, letssign.New())
		testkit.RequireShortLine(t, client.Do(t.Context(), http.MethodPost, "/x", nil, nil))
		assert.Len(t, client.RateLimits(), 1)
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Junk", strings.Repeat(huge, 6))
	}))
	defer server.Close()
	err := testkit.Read(t.Context(), clientOn(t, server.Client().Transport, signpace.WithBaseURL(server.URL), testkit.Retries(signpace.NoRetries)))
	assert.ErrorContains(t, err, "response headers exceeded")
}

func TestAnAbsurdWaitIsNotSatOut(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		patient := signpace.WithRetryPolicy(signpace.RetryPolicy{WaitForQuota: true})
		client := testkit.Script(testkit.Reply(429, `{"code":"daily-quota-exceeded"}`, "Retry-After: 99999999999")).Client(t, dailyquota.New(), patient)
		assert.Zero(t, testkit.Drive(1, 1, func(int) { assert.ErrorIs(t, testkit.Read(t.Context(), client), signpace.ErrQuotaExceeded) }))
	})
}

func TestAListWithNoLastPageEnds(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(200, `{"data":[{"id":"e1"}],"count":999999999,"totalPages":999999999}`))
		client := s.Client(t, documenso.New())
		ids, err := testkit.Listed(t, client, signpace.ListParams{})
		require.ErrorIs(t, err, signpace.ErrIncompleteList)
		assert.Equal(t, []string{"e1"}, ids)

		_, err = client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("k"))
		require.ErrorContains(t, err, "has too many results")
		assert.Less(t, len(s.Seen()), 50)
	})
}
