package signpace_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// faultyStore is a store in memory. The zero value works.
type faultyStore struct {
	delay      time.Duration
	down, full bool
	loseReply  bool // it stores the value, and reports a failure
	hung       atomic.Bool
	// garbage is the first value of each key that starts with garbageAt.
	garbage, garbageAt string

	mu     sync.Mutex
	values map[string][]byte
}

func (s *faultyStore) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	delay := s.delay
	if s.hung.Load() {
		delay = time.Hour
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.down {
		return errors.New("connection refused")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old, found := s.values[key]
	if !found && strings.HasPrefix(key, s.garbageAt) {
		old = []byte(s.garbage)
	}
	value := change(old, time.Now())
	if value == nil {
		return nil
	}
	if s.full {
		return errors.New("out of memory")
	}
	if s.values == nil {
		s.values = map[string][]byte{}
	}
	s.values[key] = value
	if s.loseReply {
		return errors.New("connection reset")
	}
	return nil
}

func sendWithin(t *testing.T, client *signpace.Client, limit time.Duration, email string) (*signpace.Envelope, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	start := time.Now()
	env, err := client.Envelopes.Send(ctx, offer(email), signpace.WithIdempotencyKey(email))
	assert.LessOrEqual(t, time.Since(start), limit)
	return env, err
}

func TestAStoreThatHangsAfterTheReplyDoesNotLoseIt(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		for _, limit := range []time.Duration{100 * time.Millisecond, sec, time.Minute} {
			store := &faultyStore{}
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
			hangOnceMailed := roundTripFunc(func(req *http.Request) (*http.Response, error) {
				resp, err := vendor.Transport().RoundTrip(req)
				store.hung.Store(len(vendor.Outbox()) > 0)
				return resp, err
			})
			client := must(vendor.NewClient(signpace.WithStore(store), signpace.WithHTTPClient(&http.Client{Transport: hangOnceMailed})))
			env, err := sendWithin(t, client, limit, signer)
			require.NoError(t, err, limit)
			assert.True(t, store.hung.Load())
			assert.Equal(t, []signpacetest.Mail{{To: signer, EnvelopeID: env.ID}}, vendor.Outbox())
		}
	})
}

func TestAStoreThatHangsDoesNotOutlastAShortDeadline(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		store := &faultyStore{}
		store.hung.Store(true)
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name}, signpace.WithStore(store))
		for range 12 { // their waits add up to the second after which the store counts as down
			if _, err := sendWithin(t, client, 100*time.Millisecond, signer); err != nil {
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
			}
		}
		assert.Equal(t, []string{signer}, mailed(vendor))
	})
}

func TestSendsGoOnWithAFaultyStore(t *testing.T) {
	for fault, tc := range map[string]struct {
		store    func() *faultyStore
		reported bool
	}{
		"slow":               {func() *faultyStore { return &faultyStore{delay: 300 * time.Millisecond} }, false},
		"too slow":           {func() *faultyStore { return &faultyStore{delay: 2 * sec} }, true},
		"down":               {func() *faultyStore { return &faultyStore{down: true} }, true},
		"full":               {func() *faultyStore { return &faultyStore{full: true} }, true},
		"losing its replies": {func() *faultyStore { return &faultyStore{loseReply: true} }, true},
		"garbage everywhere": {func() *faultyStore { return &faultyStore{garbage: "\x00\xff"} }, true},
		"garbage in a claim": {func() *faultyStore { return &faultyStore{garbageAt: "claim:", garbage: `{"version":1,"since":7}`} }, false},
		"a later format":     {func() *faultyStore { return &faultyStore{garbageAt: "claim:", garbage: `{"version":99}`} }, false},
		"a claim from the future": {func() *faultyStore {
			return &faultyStore{garbageAt: "claim:", garbage: `{"version":1,"step":"mailing","holder":"x","since":"2999-01-01T00:00:00Z"}`}
		}, false},
	} {
		t.Run(fault, func(t *testing.T) {
			forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
				var log eventLog
				store := signpace.WithStore(tc.store())
				client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 80 * time.Millisecond}, store, log.hook())
				for _, client := range []*signpace.Client{client, client, must(vendor.NewClient(store))} {
					drive(3, 6, func(n int) {
						_, err := sendWithin(t, client, 20*sec, personNumber(n))
						assert.NoError(t, err)
					})
				}
				send(t, client, offer(signer)) // with no key, so it reads no claim first
				assert.Len(t, mailCounts(vendor), 7)
				assert.Len(t, mailed(vendor), 7)
				if tc.reported {
					assert.NotEmpty(t, log.of(signpace.EventStoreDown))
				}
			})
		})
	}
}

// deadConn fails one write when dead is set, like a connection that was reset while idle.
type deadConn struct {
	net.Conn
	dead *atomic.Bool
}

func (c deadConn) Write(p []byte) (int, error) {
	if c.dead.Swap(false) {
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
	}
	return c.Conn.Write(p)
}

func TestAWriteOnADeadKeptAliveConnectionIsSentAgain(t *testing.T) {
	var writes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			writes.Add(1)
		}
	}))
	defer server.Close()
	var dead atomic.Bool
	base := &http.Transport{MaxConnsPerHost: 1, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return deadConn{conn, &dead}, err
	}}
	defer base.CloseIdleConnections()
	client := must(signpace.New(letssign.New(), apiKey, signpace.WithBaseURL(server.URL), signpace.WithHTTPClient(&http.Client{Transport: base}),
		signpace.WithRetryPolicy(signpace.RetryPolicy{MaxBackoff: time.Millisecond})))
	for _, body := range []string{"small", strings.Repeat("large", 20_000)} {
		require.NoError(t, read(t.Context(), client))
		dead.Store(true)
		var how signpace.Reply
		require.NoError(t, client.Do(t.Context(), http.MethodPost, "/unkeyed", body, nil, signpace.WithReply(&how)), len(body))
		assert.Equal(t, 2, how.Requests)
		assert.EqualValues(t, 1, writes.Swap(0))
	}
}
