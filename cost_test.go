package signpace_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
)

// roomy is an in-memory server with budget to spare.
func roomy(req *http.Request) (*http.Response, error) {
	return &http.Response{
		StatusCode: http.StatusOK, Request: req, ContentLength: 11, Body: io.NopCloser(strings.NewReader(`{"ok":true}`)),
		Header: http.Header{
			"Content-Type": {"application/json"}, "Ratelimit-Policy": {"1000000000;w=60"},
			"Ratelimit-Limit": {"1000000000"}, "Ratelimit-Remaining": {"999999999"}, "Ratelimit-Reset": {"60"},
		},
	}, nil
}

// callers make the same GET with bare net/http, through a Transport, and with a Client.
func callers(tb testing.TB) map[string]func() {
	tb.Helper()
	ctx, bare := tb.Context(), &http.Client{Transport: testkit.RoundTripFunc(roomy)}
	get := func(hc *http.Client) func() {
		return func() {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, testkit.StubURL+"/v1/documents/d1", nil)
			req.Header.Set("Authorization", "Bearer "+testkit.APIKey)
			resp, err := hc.Do(req)
			if err != nil {
				tb.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
		}
	}
	transport, err := signpace.NewTransport(bare.Transport)
	require.NoError(tb, err)
	client, err := signpace.New(letssign.New(), testkit.APIKey, signpace.WithBaseURL(testkit.StubURL), signpace.WithHTTPClient(bare))
	require.NoError(tb, err)
	return map[string]func(){"bare": get(bare), "transport": get(&http.Client{Transport: transport}), "client": func() {
		if err := client.Do(ctx, http.MethodGet, "/v1/documents/d1", nil, nil); err != nil {
			tb.Fatal(err)
		}
	}}
}

func BenchmarkCall(b *testing.B) {
	for _, name := range []string{"bare", "client", "transport"} {
		b.Run(name, func(b *testing.B) {
			call := callers(b)[name]
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}

func skipUnderRaceDetector(t *testing.T) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector allocates")
	}
}

func TestACallAllocatesLittleMoreThanNetHTTP(t *testing.T) {
	skipUnderRaceDetector(t)
	calls := callers(t)
	for _, name := range []string{"client", "transport"} {
		assert.LessOrEqual(t, testing.AllocsPerRun(200, calls[name]), testing.AllocsPerRun(200, calls["bare"])+20, name)
	}
}

func TestAllocatedMemoryStaysFlatOverAMillionCalls(t *testing.T) {
	skipUnderRaceDetector(t)
	testkit.Virtually(t, func(t *testing.T) {
		call := callers(t)["client"]
		var early int64
		calls := testkit.Sized(50_000, 1_000_000)
		for n := range calls {
			if call(); n%100 == 0 {
				time.Sleep(100 * time.Millisecond)
			}
			if n == calls/5 {
				early = testkit.LiveHeap()
			}
		}
		grown := testkit.LiveHeap() - early
		call() // keeps the client alive until now
		t.Log(grown, "bytes more after", calls, "calls than after a fifth of them")
		assert.Less(t, grown, int64(64<<10))
	})
}

// BenchmarkWaiting queues calls behind a first request, and times them from joining to their end.
func BenchmarkWaiting(b *testing.B) {
	for _, waiting := range []int{1000, 100_000} {
		b.Run(strconv.Itoa(waiting), func(b *testing.B) {
			for b.Loop() {
				gate := make(chan struct{})
				client, err := signpace.New(letssign.New(), testkit.APIKey, signpace.WithBaseURL(testkit.StubURL), signpace.WithHTTPClient(&http.Client{
					Transport: testkit.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
						<-gate
						return roomy(req)
					}),
				}))
				require.NoError(b, err)
				var calls sync.WaitGroup
				for range waiting + 1 {
					calls.Go(func() { _ = testkit.Read(b.Context(), client) })
				}
				for limit := client.RateLimits()[0]; limit.Waiting+limit.InFlight <= waiting; limit = client.RateLimits()[0] {
					runtime.Gosched()
				}
				close(gate)
				calls.Wait()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*waiting), "ns/call")
		})
	}
}

const largeFile = 25_000_000

// largeTransfers go over loopback, to a server that keeps nothing and fails every other upload.
func largeTransfers(tb testing.TB) map[string]func() {
	tb.Helper()
	pdf := append([]byte("%PDF-1.7\n"), make([]byte, largeFile-9)...)
	path := filepath.Join(tb.TempDir(), "large.pdf")
	require.NoError(tb, os.WriteFile(path, pdf, 0o600))
	var uploads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("RateLimit-Remaining", "100000")
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Length", strconv.Itoa(largeFile))
			_, _ = bytes.NewReader(pdf).WriteTo(w)
			return
		}
		if n, _ := io.Copy(io.Discard, r.Body); n != r.ContentLength || n < largeFile {
			w.WriteHeader(http.StatusLengthRequired)
		} else if uploads.Add(1)%2 == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprint(w, testkit.Created)
	}))
	tb.Cleanup(server.Close)
	client, err := signpace.New(letssign.New(), testkit.APIKey, signpace.WithBaseURL(server.URL), signpace.WithRetryPolicy(signpace.RetryPolicy{MinBackoff: 1}))
	require.NoError(tb, err)
	return map[string]func(){
		"send": func() {
			var meta signpace.Reply
			params := signpace.SendParams{Files: []signpace.File{signpace.FileFromPath(path)}, Signers: []signpace.Signer{{Email: testkit.Signer}}}
			_, err := client.Envelopes.Send(tb.Context(), params, signpace.WithReply(&meta))
			require.NoError(tb, err)
			require.Equal(tb, 2, meta.Requests)
		},
		"download": func() { require.NoError(tb, client.Envelopes.Download(tb.Context(), "d1", io.Discard)) },
	}
}

func BenchmarkLargeFile(b *testing.B) {
	for name, transfer := range largeTransfers(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				transfer()
			}
		})
	}
}

func TestALargeFileAllocatesUnderTwoMegabytes(t *testing.T) {
	skipUnderRaceDetector(t)
	for name, transfer := range largeTransfers(t) {
		assert.Less(t, allocatedBy(transfer), uint64(2e6), name)
	}
}

func TestAllocatedMemoryStaysFlatOverTenThousandPaths(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := clientOn(t, testkit.RoundTripFunc(roomy))
		word := strings.NewReplacer("0", "a", "1", "b", "2", "c", "3", "d", "4", "e", "5", "f", "6", "g", "7", "h", "8", "i", "9", "j")
		var early int64
		for n := range 11_000 {
			testkit.Do(t, client, "GET /"+word.Replace(fmt.Sprint(n)))
			if n == 1000 {
				early = testkit.LiveHeap()
			}
		}
		grown := testkit.LiveHeap() - early
		t.Log(grown, "bytes more after 10,000 more paths")
		assert.Less(t, grown, int64(64<<10))
		assert.Len(t, client.RateLimits(), 1)
	})
}
