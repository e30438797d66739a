package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-chi/httprate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"

	"github.com/signpace/signpace"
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
			drainFiveWindows(t, server.URL, realLimit)
		})
	}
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
			drainFiveWindows(t, url, limit)
		})
	}
}

// drainFiveWindows does so through NewTransport, which is told nothing.
func drainFiveWindows(t *testing.T, url string, limit int) {
	t.Helper()
	var refused, left atomic.Int64
	key := rand.Text()
	rt, err := signpace.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := http.DefaultTransport.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusTooManyRequests {
			refused.Add(1)
		}
		return resp, err
	}))
	require.NoError(t, err)
	one := func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", key)
		resp, err := rt.RoundTrip(req)
		if err == nil && resp.StatusCode != http.StatusOK {
			return cmp.Or(resp.Body.Close(), fmt.Errorf("status %d", resp.StatusCode))
		} else if err != nil {
			return err
		}
		return resp.Body.Close()
	}

	left.Store(int64(5 * limit))
	start := time.Now()
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for left.Add(-1) >= 0 {
				assert.NoError(t, one(t.Context()))
			}
		})
	}
	workers.Wait()
	assert.Zero(t, refused.Load())
	t.Logf("%d calls in %s, %d refused", 5*limit, time.Since(start).Round(100*time.Millisecond), refused.Load())
}
