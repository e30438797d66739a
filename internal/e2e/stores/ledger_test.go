package stores_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
	"github.com/signpace/signpace/signpacetest"
)

func TestProcessesCarryOnWhileTheStoreIsDown(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		var log testkit.EventLog
		store := &testkit.SingleValueStore{Skew: -3 * time.Hour}
		_, vendor := signpacetest.New(t, signpacetest.Config{Latency: 100 * time.Millisecond})
		clients := make([]*signpace.Client, 4)
		for i := range clients {
			var err error
			clients[i], err = vendor.NewClient(signpace.WithStore(store), log.Hook())
			require.NoError(t, err)
		}
		time.AfterFunc(150*time.Second, func() {
			assert.Zero(t, vendor.Stats().Refused)
			store.Stop(3 * time.Minute)
		})
		took := testkit.Drive(16, 570, func(n int) { testkit.Send(t, clients[n%4], testkit.Offer(testkit.Signer)) })
		assert.Less(t, took, 11*time.Minute)
		assert.LessOrEqual(t, vendor.Stats().Refused, 3)
		assert.Len(t, log.Of(signpace.EventStoreDown), 4)
		assert.Len(t, log.Of(signpace.EventStoreUp), 4)
	})
}

// contendedStore answers at once, but other processes overtake every swap until calm.
type contendedStore struct {
	testkit.SingleValueStore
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
	return c.SingleValueStore.Update(ctx, key, change)
}

func TestAContendedStoreIsNotTakenForDown(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		var log testkit.EventLog
		s, store := testkit.Script(testkit.Window(59, 60)), &contendedStore{calm: time.Now().Add(3 * time.Second)}
		require.NoError(t, testkit.Read(t.Context(), s.Client(t, letssign.New(), signpace.WithStore(store), log.Hook())))
		assert.Empty(t, log.Of(signpace.EventStoreDown))
		assert.Equal(t, []time.Duration{3 * time.Second}, s.Times(), "it leaves once it has its lease")
	})
}

func TestEndlessContentionDoesNotStopCalls(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		var log testkit.EventLog
		s, store := testkit.Script(testkit.Window(59, 60)), &contendedStore{calm: time.Now().Add(time.Hour)}
		require.NoError(t, testkit.Read(t.Context(), s.Client(t, letssign.New(), signpace.WithStore(store), log.Hook())))
		require.Len(t, log.Of(signpace.EventStoreDown), 1)
		require.ErrorContains(t, log.Of(signpace.EventStoreDown)[0].Err, "other processes")
		assert.Less(t, s.Times()[0], 10*time.Second)
	})
}

func TestPausesAndQuotasAreShared(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		shared := signpace.WithStore(&testkit.SingleValueStore{})
		s := testkit.Script(testkit.Reply(429, "", "Retry-After: 20"), testkit.Success(), testkit.Reply(429, `{"code":"daily-quota-exceeded"}`, "Retry-After: 3600"))
		first, other := s.Client(t, dailyquota.New(), shared, testkit.Retries(signpace.NoRetries)), s.Client(t, dailyquota.New(), shared)
		require.ErrorIs(t, testkit.Read(t.Context(), first), signpace.ErrRateLimited)
		require.NoError(t, testkit.Read(t.Context(), other))
		assert.Equal(t, 20*time.Second, s.Times()[1])
		require.ErrorIs(t, testkit.Read(t.Context(), first), signpace.ErrQuotaExceeded)
		require.ErrorIs(t, testkit.Read(t.Context(), other), signpace.ErrQuotaExceeded)
		assert.Len(t, s.Seen(), 3)
	})
}

func TestAKilledProcessLeaksNoCredit(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		store := &testkit.SingleValueStore{}
		sprint := signpace.WithReserve(0)
		doomed := testkit.Script(testkit.Window(59, 60), testkit.Window(58, 60).After(time.Millisecond), testkit.Success().After(time.Hour)).Client(t, letssign.New(), signpace.WithStore(store), sprint)
		testkit.Drive(1, 2, func(int) { require.NoError(t, testkit.Read(t.Context(), doomed)) })
		for range 58 {
			go func() { _ = testkit.Read(t.Context(), doomed) }()
		}
		time.Sleep(time.Second)

		// The survivor has the store as it was at the kill, with 58 requests in flight.
		s := testkit.Script(testkit.Window(59, 60).After(time.Second))
		store.Mu.Lock()
		survivor := s.Client(t, letssign.New(), signpace.WithStore(&testkit.SingleValueStore{Value: store.Value}), sprint)
		store.Mu.Unlock()
		testkit.Drive(60, 60, func(int) { assert.NoError(t, testkit.Read(t.Context(), survivor)) })
		assert.Equal(t, 59*time.Second-time.Millisecond, s.Times()[0], "they count as spent until the window ends")
		assert.Less(t, s.Times()[59], 62*time.Second, "and the next window is whole")
	})
}

// The file has a request in flight, and nothing left until 2027-01-15T08:00:50Z.
func TestStoredStateOfFormat1IsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/ledger-v1.json")
	require.NoError(t, err)
	testkit.Virtually(t, func(t *testing.T) {
		var log testkit.EventLog
		s := testkit.Script(testkit.Window(59, 60))
		require.NoError(t, testkit.Read(t.Context(), s.Client(t, letssign.New(), signpace.WithStore(&testkit.SingleValueStore{Value: stored}), log.Hook())))
		assert.Equal(t, []time.Duration{50 * time.Second}, s.Times())
		assert.Empty(t, log.Of(signpace.EventStoreDown))
	})
}

// The file has reminders paused until 08:00:50, a resend in flight, and three calls left of the day.
func TestStoredRoutesAndQuotasOfFormat1AreRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/ledger-v1-routes.json")
	require.NoError(t, err)
	testkit.Virtually(t, func(t *testing.T) {
		s, store := testkit.Script(testkit.Success()), &testkit.SingleValueStore{Value: stored}
		client := s.Client(t, signkoi.New(), signpace.WithStore(store))
		time.Sleep(10 * time.Second)
		require.NoError(t, testkit.Read(t.Context(), client))
		require.NoError(t, client.Envelopes.Remind(t.Context(), "e1"))
		require.ErrorIs(t, testkit.Read(t.Context(), client), signpace.ErrQuotaExceeded)
		assert.Equal(t, []time.Duration{10 * time.Second, 50 * time.Second}, s.Times())
		assert.Equal(t, "37f81845da9d6e4eedbe0295c1388628f061846e4b4a6fee63565ab99377614f.3", store.Key, "where it is found")
	})
}

func TestStoredStateThatCannotBeReadIsLeftAlone(t *testing.T) {
	for value, cause := range map[string]string{
		`{"version":4,"buckets":7}`: "upgrade signpace", "junk": "not signpace's", `{"version":1,"buckets":[null]}`: "not signpace's",
		`{"version":1,"buckets":[{"name":"key","inFlight":9}]}`: "damaged",
	} {
		var log testkit.EventLog
		store := &testkit.SingleValueStore{Value: []byte(value)}
		require.NoError(t, testkit.Read(t.Context(), testkit.Script(testkit.Success()).Client(t, letssign.New(), signpace.WithStore(store), log.Hook())))
		require.ErrorContains(t, log.Of(signpace.EventStoreDown)[0].Err, cause)
		assert.Equal(t, value, string(store.Value))
	}
}

func TestAHookMayPanicOverTheStore(t *testing.T) {
	client := testkit.Script(testkit.Success()).Client(t, letssign.New(), signpace.WithStore(&testkit.SingleValueStore{Down: true}), signpace.WithHook(func(signpace.Event) { panic("boom") }))
	assert.Panics(t, func() { _ = testkit.Read(t.Context(), client) })
	assert.NoError(t, testkit.Read(t.Context(), client))
}

func TestTheCeilingHoldsWhileTheStoreIsAsked(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(59, 60))
		client := s.Client(t, letssign.New(), signpace.WithStore(&testkit.SingleValueStore{Delay: 5 * time.Millisecond}), signpace.WithCeiling(1, 10*time.Second))
		testkit.Drive(2, 2, func(n int) {
			time.Sleep(time.Duration(n) * time.Millisecond)
			assert.NoError(t, testkit.Read([]context.Context{t.Context(), signpace.Urgent(t.Context())}[n], client))
		})
		assert.GreaterOrEqual(t, s.Times()[1]-s.Times()[0], 10*time.Second)
	})
}

// keepingStore notes how long it was last asked to keep a value.
type keepingStore struct {
	testkit.SingleValueStore
	keep time.Duration
}

func (k *keepingStore) UpdateExpiring(ctx context.Context, key string, change func([]byte, time.Time) ([]byte, time.Duration)) error {
	return k.Update(ctx, key, func(old []byte, now time.Time) (value []byte) {
		value, k.keep = change(old, now)
		return value
	})
}

func TestAStoreKeepsALedgerUntilItsLongestWindowHasEnded(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		store := &keepingStore{}
		testkit.Reads(t, testkit.Script(testkit.Success()).Client(t, letssign.New(), signpace.WithStore(store), signpace.WithRouteLimit("/{path...}", 100, 7*testkit.Day)), 1, 1)
		assert.Greater(t, store.keep, 7*testkit.Day)
	})
}

// The file has a lease of three turns, and "POST /exports" has nothing left until 08:00:50.
func TestStoredStateOfFormat2IsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/ledger-v2.json")
	require.NoError(t, err)
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Success())
		client := s.Client(t, letssign.New(), signpace.WithStore(&testkit.SingleValueStore{Value: stored}))
		time.Sleep(10 * time.Second)
		testkit.Do(t, client, "GET /v1/envelopes")
		testkit.Do(t, client, "POST /exports")
		assert.Equal(t, []time.Duration{10 * time.Second, 50 * time.Second}, s.Times())
	})
}

func FuzzStoredLedger(f *testing.F) {
	for _, version := range []string{"1", "2", "3"} {
		stored, err := os.ReadFile("testdata/ledger-v" + version + ".json")
		require.NoError(f, err)
		f.Add(string(stored))
	}
	for _, buckets := range []string{
		`{"name":"key","inFlight":1000000000,"limit":5}`,
		`{"name":"key","limit":5,"stated":-1,"within":-1}`,
		`{"name":"key","limit":5,"readings":[{"remaining":1}],"readAt":9000000000000000000,"lastSent":9000000000000000000}`,
		`{"name":"key","quotaUntil":9000000000000000000}`,
		`{"name":"key","limit":-5,"spent":{"entries":[{"at":1800000000000000000,"total":9000000000000000000}]}}`,
		`{"name":"other","route":true},{"name":"key"}`,
	} {
		f.Add(`{"version":1,"buckets":[` + buckets + `]}`)
	}
	f.Fuzz(func(t *testing.T, stored string) {
		testkit.Virtually(t, func(t *testing.T) {
			client := testkit.Script(testkit.Window(30, 30)).Client(t, letssign.New(), signpace.WithStore(&testkit.SingleValueStore{Value: []byte(stored)}))
			testkit.RequireRecovery(t, client, func() {})
		})
	})
}
