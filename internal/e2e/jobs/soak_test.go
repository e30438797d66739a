package jobs_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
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
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/provider/letssign"
)

const soakWorkers = 300

// soakServer limits and fails requests, and keeps nothing that grows.
type soakServer struct {
	*httptest.Server
	open  atomic.Int32 // connections
	twice atomic.Int32 // writes without a key that ran again

	mu      sync.Mutex
	limiter mockserver.Limiter
	random  *rand.Rand
	ran     []uint64 // a bit for each write
}

func newSoakServer(t *testing.T, http2 bool) *soakServer {
	t.Helper()
	s := &soakServer{limiter: mockserver.NewFixed(150, 200*time.Millisecond), random: rand.New(rand.NewPCG(1, 2)), ran: make([]uint64, 1<<18)}
	s.Server = httptest.NewUnstartedServer(s)
	s.EnableHTTP2, s.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		s.open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *soakServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	d, fault := s.limiter.Take(time.Now()), s.random.IntN(50)
	if n, err := strconv.Atoi(r.URL.Query().Get("write")); err == nil && d.Allowed {
		if s.ran[n/64]&(1<<(n%64)) != 0 {
			s.twice.Add(1)
		}
		s.ran[n/64] |= 1 << (n % 64)
	}
	s.mu.Unlock()
	w.Header().Set("RateLimit-Limit", strconv.Itoa(d.Limit))
	w.Header().Set("RateLimit-Remaining", strconv.Itoa(d.Remaining))
	w.Header().Set("RateLimit-Reset", fmt.Sprintf("%.3f", max(time.Until(d.Reset).Seconds(), 0)+0.001))
	w.Header().Set("RateLimit-Policy", "150;w=1") // or a transport that finds the key busy assumes a minute
	w.Header().Set("Content-Type", "application/pdf")
	switch {
	case !d.Allowed:
		w.WriteHeader(http.StatusTooManyRequests)
	case fault == 0:
		w.WriteHeader(http.StatusServiceUnavailable)
	case fault == 1:
		panic(http.ErrAbortHandler)
	case fault == 2:
		w.Header().Set("Content-Length", "1000") // and so cut off
	case fault == 3:
		w.Header().Set("Connection", "close") // a GOAWAY under HTTP/2
	case fault < 10:
		time.Sleep(20 * time.Millisecond)
	}
	_, _ = io.WriteString(w, testkit.Created)
}

// soak is every kind of call, through a Client and a Transport that share the server's limit.
type soak struct {
	server    *soakServer
	client    *signpace.Client
	transport *signpace.Transport
	calls, ok atomic.Int64
}

func (s *soak) call(ctx context.Context, n int64) error {
	write := fmt.Sprint("/x?write=", n)
	switch n % 6 {
	case 0:
		_, err := s.client.Envelopes.Send(ctx, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey(fmt.Sprint(n%600)))
		return err
	case 1:
		return s.client.Envelopes.Download(ctx, "d1", io.Discard)
	case 2:
		return s.client.Do(ctx, http.MethodPost, write, nil, new(any))
	case 3:
		return s.client.Do(signpace.Urgent(ctx), http.MethodPost, write, n, nil)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.server.URL, nil)
	if n%6 == 4 {
		req, err = http.NewRequestWithContext(ctx, http.MethodPost, s.server.URL+write, io.MultiReader(strings.NewReader("body")))
	}
	if err != nil {
		return err
	}
	resp, err := s.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return errors.Join(err, resp.Body.Close())
}

// round has a third of its calls cancelled, and ends with everything given back.
func (s *soak) round(t *testing.T, length time.Duration, goroutines int) {
	t.Helper()
	end := time.Now().Add(length)
	testkit.Drive(soakWorkers, soakWorkers, func(worker int) {
		for random := rand.New(rand.NewPCG(uint64(worker), uint64(s.calls.Load()))); time.Now().Before(end); {
			ctx, cancel := context.WithCancel(t.Context())
			patience := 5 * time.Minute
			if random.IntN(3) == 0 {
				patience = time.Duration(random.Int64N(int64(500 * time.Millisecond)))
			}
			timer := time.AfterFunc(patience, cancel)
			if s.call(ctx, s.calls.Add(1)) == nil {
				s.ok.Add(1)
			}
			assert.True(t, timer.Stop() || patience < time.Minute, "a call was stranded")
			cancel()
		}
	})
	for _, limit := range append(s.client.RateLimits(), s.transport.RateLimits()...) {
		assert.Zero(t, limit.InFlight+limit.Waiting)
	}
	require.Eventually(t, func() bool {
		s.transport.CloseIdleConnections()
		return s.server.open.Load() == 0 && runtime.NumGoroutine() <= goroutines+1 // this function's own
	}, time.Minute, 10*time.Millisecond, "a connection or a goroutine leaked")
}

// TestSoak runs on the real clock, for SIGNPACE_SOAK on each protocol.
func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SIGNPACE_SOAK"), "1s"))
	require.NoError(t, err)
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			s := &soak{server: newSoakServer(t, http2)}
			hc, quick := s.server.Client(), signpace.WithRetryPolicy(signpace.RetryPolicy{MaxBackoff: 10 * time.Millisecond})
			if !http2 {
				hc.Transport.(*http.Transport).MaxIdleConnsPerHost = soakWorkers
			}
			s.client, err = signpace.New(shortWindow{letssign.New().(sendsAndDownloads)}, testkit.APIKey, signpace.WithBaseURL(s.server.URL), signpace.WithHTTPClient(hc), quick)
			require.NoError(t, err)
			s.transport, err = signpace.NewTransport(hc.Transport, quick)
			require.NoError(t, err)

			goroutines := runtime.NumGoroutine()
			s.round(t, length/4, goroutines)
			warm := testkit.LiveHeap()
			s.round(t, length*3/4, goroutines)
			grown := testkit.LiveHeap() - warm
			t.Logf("%d calls, %d succeeded; the heap grew by %d KB", s.calls.Load(), s.ok.Load(), grown/1000)
			assert.Less(t, grown, int64(2<<20))
			assert.Zero(t, s.server.twice.Load())
			assert.Positive(t, s.ok.Load())
		})
	}
}

type sendsAndDownloads interface {
	signpace.Provider
	signpace.EnvelopeSender
	signpace.EnvelopeDownloader
}

// shortWindow does not expect its vendor's minute.
type shortWindow struct{ sendsAndDownloads }

func (p shortWindow) Profile() (signpace.Profile, error) {
	profile, err := p.sendsAndDownloads.Profile()
	profile.Window = 200 * time.Millisecond
	return profile, err
}
