package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/didip/tollbooth/v8"
	"github.com/go-chi/httprate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/letssign"
)

// These tests run on the real clock, against other people's limiters.

const (
	realLimit  = 20
	realWindow = 3 * time.Second
)

func TestGoMiddleware(t *testing.T) {
	answer := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	store, err := memstore.NewCtx(16)
	require.NoError(t, err)
	cells, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerDuration(realLimit, realWindow), MaxBurst: realLimit - 1})
	require.NoError(t, err)

	for name, handler := range map[string]http.Handler{
		"httprate":         httprate.NewRateLimiter(realLimit, realWindow).Handler(answer),
		"httprate-aligned": httprate.NewRateLimiter(realLimit, realWindow, httprate.WithLimitCounter(httprate.NewLocalLimitCounter(realWindow))).Handler(answer),
		"throttled":        (&throttled.HTTPRateLimiterCtx{RateLimiter: cells}).RateLimit(answer),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(handler)
			defer server.Close()
			drainFiveWindows(t, server.URL, realLimit, 0)
		})
	}
}

// A sliding counter gives back some tokens at any age, so one look must not pass for its period.
// Whether it does depends on where in the window the job starts, so this tries many, in virtual time.
func TestHTTPRateRefusesNothingWhereverTheJobStarts(t *testing.T) {
	for start := time.Duration(0); start < realWindow; start += 70 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(start)
			limiter := httprate.NewRateLimiter(realLimit, realWindow, httprate.WithLimitCounter(httprate.NewLocalLimitCounter(realWindow)))
			handler := limiter.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			transport, err := signpace.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
				time.Sleep(time.Millisecond)
				reply := httptest.NewRecorder()
				reply.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
				handler.ServeHTTP(reply, req)
				assert.Equal(t, http.StatusOK, reply.Code, "starting %s into the window", start)
				return reply.Result(), nil
			}))
			require.NoError(t, err)
			one := get(&http.Client{Transport: transport})
			for range 5 * realLimit {
				require.NoError(t, one(t.Context()))
			}
		})
	}
}

// tollbooth's Limit is its rate, and no header gives the size of its bucket. So the pacer has
// to guess, and has the bound of the proxies: 8 refusals in 100 calls.
func TestTollboothMiddleware(t *testing.T) {
	t.Parallel()
	limit := tollbooth.HTTPMiddleware(tollbooth.NewLimiter(realLimit/realWindow.Seconds(), nil))
	server := httptest.NewServer(limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	defer server.Close()
	drainFiveWindows(t, server.URL, realLimit, 8)
}

// TestOtherMiddleware needs servers that are already running on this machine:
//
//	SIGNPACE_LIMITERS="express=http://127.0.0.1:4000 nest=http://127.0.0.1:4001" SIGNPACE_LIMIT=20
func TestOtherMiddleware(t *testing.T) {
	servers := strings.Fields(os.Getenv("SIGNPACE_LIMITERS"))
	if len(servers) == 0 {
		t.Skip("SIGNPACE_LIMITERS is not set")
	}
	limit, err := strconv.Atoi(cmp.Or(os.Getenv("SIGNPACE_LIMIT"), strconv.Itoa(realLimit)))
	require.NoError(t, err)
	for _, server := range servers {
		name, url, _ := strings.Cut(server, "=")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			drainFiveWindows(t, url, limit, 0)
		})
	}
}

// drainFiveWindows does so through NewTransport, which is told nothing, and on a fixed
// window such as express's also through a Client that expects letssign's minute.
func drainFiveWindows(t *testing.T, url string, limit int, mostRefused int64) {
	t.Helper()
	var refused atomic.Int64
	counting := func() http.RoundTripper {
		key := rand.Text()
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.URL.Host = strings.TrimPrefix(url, "http://")
			req.Header.Set("Authorization", key)
			resp, err := http.DefaultTransport.RoundTrip(req)
			if err == nil && resp.StatusCode == http.StatusTooManyRequests {
				refused.Add(1)
			}
			return resp, err
		})
	}
	transport, err := signpace.NewTransport(counting())
	require.NoError(t, err)
	calls := map[string]call{"transport": get(&http.Client{Transport: transport})}
	if strings.Contains(t.Name(), "express") {
		client, err := signpace.New(letssign.New(), "key", signpace.WithBaseURL(baseURL), signpace.WithHTTPClient(&http.Client{Transport: counting()}))
		require.NoError(t, err)
		calls["client"] = func(ctx context.Context) error { return client.Do(ctx, http.MethodGet, "/", nil, nil) }
	}

	for name, one := range calls {
		var taken atomic.Int64
		var workers sync.WaitGroup
		start := time.Now()
		for range 8 {
			workers.Go(func() {
				for taken.Add(1) <= int64(5*limit) {
					assert.NoError(t, one(t.Context()))
				}
			})
		}
		workers.Wait()
		assert.LessOrEqual(t, refused.Load(), mostRefused, name)
		t.Logf("%s: %d calls in %s, %d refused", name, 5*limit, time.Since(start).Round(100*time.Millisecond), refused.Load())
	}
}
