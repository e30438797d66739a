package signpace_test

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
	"github.com/signpace/signpace/signpacetest"
)

// memoryStore holds one key's value, on a clock of its own.
type memoryStore struct {
	mu    sync.Mutex
	key   string // the last one asked for
	value []byte
	down  bool
	skew  time.Duration
	delay time.Duration
}

func (m *memoryStore) Update(_ context.Context, key string, change func([]byte, time.Time) []byte) error {
	time.Sleep(m.delay)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.key = key; m.down {
		return assert.AnError
	}
	if value := change(m.value, time.Now().Add(m.skew)); value != nil {
		m.value = value
	}
	return nil
}

// stop loses the value, as a Redis with no persistence does.
func (m *memoryStore) stop(d time.Duration) {
	set := func(down bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.down, m.value = down, nil
	}
	set(true)
	time.AfterFunc(d, func() { set(false) })
}

func TestProcessesCarryOnWhileTheStoreIsDown(t *testing.T) {
	virtually(t, func(t *testing.T) {
		var log eventLog
		store := &memoryStore{skew: -3 * time.Hour}
		_, vendor := signpacetest.New(t, signpacetest.Config{Latency: 100 * time.Millisecond})
		clients := make([]*signpace.Client, 4)
		for i := range clients {
			var err error
			clients[i], err = vendor.NewClient(signpace.WithStore(store), log.hook())
			require.NoError(t, err)
		}
		time.AfterFunc(150*sec, func() {
			assert.Zero(t, vendor.Stats().Refused)
			store.stop(3 * time.Minute)
		})
		took := drive(16, 570, func(n int) { send(t, clients[n%4], offer(signer)) })
		assert.Less(t, took, 11*time.Minute)
		assert.LessOrEqual(t, vendor.Stats().Refused, 3)
		assert.Len(t, log.of(signpace.EventStoreDown), 4)
		assert.Len(t, log.of(signpace.EventStoreUp), 4)
	})
}

// contendedStore answers at once, but other processes overtake every swap until calm.
type contendedStore struct {
	memoryStore
	calm time.Time
}

func (c *contendedStore) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	for time.Now().Before(c.calm) {
		if change(nil, time.Now()) == nil {
			return nil
		}
		time.Sleep(30 * time.Millisecond)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return c.memoryStore.Update(ctx, key, change)
}

func TestAContendedStoreIsNotTakenForDown(t *testing.T) {
	virtually(t, func(t *testing.T) {
		var log eventLog
		s, store := script(window(59, 60)), &contendedStore{calm: time.Now().Add(3 * sec)}
		require.NoError(t, read(t.Context(), s.client(t, letssign.New(), signpace.WithStore(store), log.hook())))
		assert.Empty(t, log.of(signpace.EventStoreDown))
		assert.Equal(t, []time.Duration{3 * sec}, s.times(), "it leaves once it has its lease")
	})
}

func TestEndlessContentionDoesNotStopCalls(t *testing.T) {
	virtually(t, func(t *testing.T) {
		var log eventLog
		s, store := script(window(59, 60)), &contendedStore{calm: time.Now().Add(time.Hour)}
		require.NoError(t, read(t.Context(), s.client(t, letssign.New(), signpace.WithStore(store), log.hook())))
		require.Len(t, log.of(signpace.EventStoreDown), 1)
		require.ErrorContains(t, log.of(signpace.EventStoreDown)[0].Err, "other processes")
		assert.Less(t, s.times()[0], 10*sec)
	})
}

func TestPausesAndQuotasAreShared(t *testing.T) {
	virtually(t, func(t *testing.T) {
		shared := signpace.WithStore(&memoryStore{})
		s := script(reply(429, "", "Retry-After: 20"), success(), reply(429, `{"code":"daily-quota-exceeded"}`, "Retry-After: 3600"))
		first, other := s.client(t, dailyquota.New(), shared, retries(signpace.NoRetries)), s.client(t, dailyquota.New(), shared)
		require.ErrorIs(t, read(t.Context(), first), signpace.ErrRateLimited)
		require.NoError(t, read(t.Context(), other))
		assert.Equal(t, 20*sec, s.times()[1])
		require.ErrorIs(t, read(t.Context(), first), signpace.ErrQuotaExceeded)
		require.ErrorIs(t, read(t.Context(), other), signpace.ErrQuotaExceeded)
		assert.Len(t, s.seen(), 3)
	})
}

func TestAKilledProcessLeaksNoCredit(t *testing.T) {
	virtually(t, func(t *testing.T) {
		store := &memoryStore{}
		sprint := signpace.WithReserve(0)
		doomed := script(window(59, 60), window(58, 60).after(time.Millisecond), success().after(time.Hour)).client(t, letssign.New(), signpace.WithStore(store), sprint)
		drive(1, 2, func(int) { require.NoError(t, read(t.Context(), doomed)) })
		for range 58 {
			go func() { _ = read(t.Context(), doomed) }()
		}
		time.Sleep(sec)

		// The survivor has the store as it was at the kill, with 58 requests in flight.
		s := script(window(59, 60).after(sec))
		store.mu.Lock()
		survivor := s.client(t, letssign.New(), signpace.WithStore(&memoryStore{value: store.value}), sprint)
		store.mu.Unlock()
		drive(60, 60, func(int) { assert.NoError(t, read(t.Context(), survivor)) })
		assert.Equal(t, 59*sec-time.Millisecond, s.times()[0], "they count as spent until the window ends")
		assert.Less(t, s.times()[59], 62*sec, "and the next window is whole")
	})
}

// The file has a request in flight, and nothing left until 2027-01-15T08:00:50Z.
func TestStoredStateOfFormat1IsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/ledger-v1.json")
	require.NoError(t, err)
	virtually(t, func(t *testing.T) {
		var log eventLog
		s := script(window(59, 60))
		require.NoError(t, read(t.Context(), s.client(t, letssign.New(), signpace.WithStore(&memoryStore{value: stored}), log.hook())))
		assert.Equal(t, []time.Duration{50 * sec}, s.times())
		assert.Empty(t, log.of(signpace.EventStoreDown))
	})
}

// The file has reminders paused until 08:00:50, a resend in flight, and three calls left of the day.
func TestStoredRoutesAndQuotasOfFormat1AreRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/ledger-v1-routes.json")
	require.NoError(t, err)
	virtually(t, func(t *testing.T) {
		s, store := script(success()), &memoryStore{value: stored}
		client := s.client(t, signkoi.New(), signpace.WithStore(store))
		time.Sleep(10 * sec)
		require.NoError(t, read(t.Context(), client))
		require.NoError(t, client.Envelopes.Remind(t.Context(), "e1"))
		require.ErrorIs(t, read(t.Context(), client), signpace.ErrQuotaExceeded)
		assert.Equal(t, []time.Duration{10 * sec, 50 * sec}, s.times())
		assert.Equal(t, "37f81845da9d6e4eedbe0295c1388628f061846e4b4a6fee63565ab99377614f", store.key, "where it is found")
	})
}

func TestStoredStateThatCannotBeReadIsLeftAlone(t *testing.T) {
	for value, cause := range map[string]string{
		`{"version":3,"buckets":7}`: "upgrade signpace", "junk": "not signpace's", `{"version":1,"buckets":[null]}`: "not signpace's",
		`{"version":1,"buckets":[{"name":"key","inFlight":9}]}`: "damaged",
	} {
		var log eventLog
		store := &memoryStore{value: []byte(value)}
		require.NoError(t, read(t.Context(), script(success()).client(t, letssign.New(), signpace.WithStore(store), log.hook())))
		require.ErrorContains(t, log.of(signpace.EventStoreDown)[0].Err, cause)
		assert.Equal(t, value, string(store.value))
	}
}

func TestAHookMayPanicOverTheStore(t *testing.T) {
	client := script(success()).client(t, letssign.New(), signpace.WithStore(&memoryStore{down: true}), signpace.WithHook(func(signpace.Event) { panic("boom") }))
	assert.Panics(t, func() { _ = read(t.Context(), client) })
	assert.NoError(t, read(t.Context(), client))
}

func TestTheCeilingHoldsWhileTheStoreIsAsked(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(59, 60))
		client := s.client(t, letssign.New(), signpace.WithStore(&memoryStore{delay: 5 * time.Millisecond}), signpace.WithCeiling(1, 10*sec))
		drive(2, 2, func(n int) {
			time.Sleep(time.Duration(n) * time.Millisecond)
			assert.NoError(t, read([]context.Context{t.Context(), signpace.Urgent(t.Context())}[n], client))
		})
		assert.GreaterOrEqual(t, s.times()[1]-s.times()[0], 10*sec)
	})
}

// keepingStore notes how long it was last asked to keep a value.
type keepingStore struct {
	memoryStore
	keep time.Duration
}

func (k *keepingStore) UpdateExpiring(ctx context.Context, key string, change func([]byte, time.Time) ([]byte, time.Duration)) error {
	return k.Update(ctx, key, func(old []byte, now time.Time) (value []byte) {
		value, k.keep = change(old, now)
		return value
	})
}

func TestAStoreKeepsALedgerUntilItsLongestWindowHasEnded(t *testing.T) {
	virtually(t, func(t *testing.T) {
		store := &keepingStore{}
		reads(t, script(success()).client(t, letssign.New(), signpace.WithStore(store), signpace.WithRouteLimit("/{path...}", 100, 7*day)), 1, 1)
		assert.Greater(t, store.keep, 7*day)
	})
}

// The file has a lease of three turns, and "POST /exports" has nothing left until 08:00:50.
func TestStoredStateOfFormat2IsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/ledger-v2.json")
	require.NoError(t, err)
	virtually(t, func(t *testing.T) {
		s := script(success())
		client := s.client(t, letssign.New(), signpace.WithStore(&memoryStore{value: stored}))
		time.Sleep(10 * sec)
		do(t, client, "GET /v1/envelopes")
		do(t, client, "POST /exports")
		assert.Equal(t, []time.Duration{10 * sec, 50 * sec}, s.times())
	})
}
