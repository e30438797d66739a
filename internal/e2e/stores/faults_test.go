package stores_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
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

func TestAStoreThatHangsAfterTheReplyDoesNotLoseIt(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		for _, limit := range []time.Duration{100 * time.Millisecond, time.Second, time.Minute} {
			store := &faultyStore{}
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
			hangOnceMailed := testkit.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				resp, err := vendor.Transport().RoundTrip(req)
				store.hung.Store(len(vendor.Outbox()) > 0)
				return resp, err
			})
			client := testkit.AnotherClient(t, vendor, signpace.WithStore(store), signpace.WithHTTPClient(&http.Client{Transport: hangOnceMailed}))
			env, err := testkit.SendWithin(t, client, limit, testkit.Signer)
			require.NoError(t, err, limit)
			assert.True(t, store.hung.Load())
			assert.Equal(t, []signpacetest.Mail{{To: testkit.Signer, EnvelopeID: env.ID}}, vendor.Outbox())
		}
	})
}

func TestAStoreThatHangsDoesNotOutlastAShortDeadline(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		store := &faultyStore{}
		store.hung.Store(true)
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name}, signpace.WithStore(store))
		for range 12 { // their waits add up to the second after which the store counts as down
			if _, err := testkit.SendWithin(t, client, 100*time.Millisecond, testkit.Signer); err != nil {
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
			}
		}
		assert.Equal(t, []string{testkit.Signer}, testkit.Mailed(vendor))
	})
}

func TestSendsGoOnWithAFaultyStore(t *testing.T) {
	for fault, tc := range map[string]struct {
		store    func() *faultyStore
		reported bool
	}{
		"slow":               {func() *faultyStore { return &faultyStore{delay: 300 * time.Millisecond} }, false},
		"too slow":           {func() *faultyStore { return &faultyStore{delay: 2 * time.Second} }, true},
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
			testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
				var log testkit.EventLog
				store := signpace.WithStore(tc.store())
				client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 80 * time.Millisecond}, store, log.Hook())
				for _, client := range []*signpace.Client{client, client, testkit.AnotherClient(t, vendor, store)} {
					testkit.Drive(3, 6, func(n int) {
						_, err := testkit.SendWithin(t, client, 20*time.Second, testkit.PersonNumber(n))
						assert.NoError(t, err)
					})
				}
				testkit.Send(t, client, testkit.Offer(testkit.Signer)) // with no key, so it reads no claim first
				assert.Len(t, testkit.MailCounts(vendor), 7)
				assert.Len(t, testkit.Mailed(vendor), 7)
				if tc.reported {
					assert.NotEmpty(t, log.Of(signpace.EventStoreDown))
				}
			})
		})
	}
}
