package stores_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testserver"
	"github.com/signpace/signpace/signpacetest"
)

// This file is the suite that every store must pass. It uses sockets and files, and so the real clock.

// backend is a store that several processes can open.
type backend struct {
	url    string         // empty for the store in memory
	memory signpace.Store // nil for the others
	// swapped is text that only the server's reply to a successful swap contains. It is empty
	// without a server.
	swapped string
	sleep   func(time.Duration) // lets time pass in the store, if time.Sleep does not
}

const redisSwapped, postgresSwapped = "*0\r\n", "UPDATE 1"

// A serializable update can still fail when it commits. If it did not, the next message is Z, "ready for query".
const serializableSwapped = postgresSwapped + "\x00Z"

// noSync keeps the speed of the machine's disk out of tests that take a slow store for a failure.
const noSync = "?_pragma=synchronous(OFF)"

func backends() map[string]func(*testing.T) backend {
	return map[string]func(*testing.T) backend{
		"memory": func(*testing.T) backend { return backend{memory: new(testkit.MapStore)} },
		"miniredis": func(t *testing.T) backend {
			server := miniredis.RunT(t)
			return backend{url: "redis://" + server.Addr(), swapped: redisSwapped, sleep: server.FastForward}
		},
		"SQLite": func(t *testing.T) backend { return backend{url: testserver.SQLite(t) + noSync} },
		"SQLite with WAL": func(t *testing.T) backend {
			return backend{url: testserver.SQLite(t) + noSync + "&_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)"}
		},
		"Redis": func(t *testing.T) backend { return backend{url: testserver.Redis(t).URL, swapped: redisSwapped} },
		"PostgreSQL": func(t *testing.T) backend {
			return backend{url: testserver.PostgreSQL(t).URL, swapped: postgresSwapped}
		},
		"serializable PostgreSQL": func(t *testing.T) backend {
			return backend{url: testserver.PostgreSQL(t, "default_transaction_isolation=serializable").URL, swapped: serializableSwapped}
		},
		"PgBouncer": func(t *testing.T) backend {
			return backend{url: testserver.PgBouncer(t, testserver.PostgreSQL(t)).URL, swapped: postgresSwapped}
		},
	}
}

func TestEveryStore(t *testing.T) {
	suite := map[string]func(backend, *testing.T){
		"values come back whole":                 backend.valuesComeBackWhole,
		"updates are atomic":                     backend.updatesAreAtomic,
		"an ended context changes nothing":       backend.anEndedContextChangesNothing,
		"a value lives as long as asked":         backend.aValueLivesAsLongAsAsked,
		"a stalled update holds nobody up":       backend.aStalledUpdateHoldsNobodyUp,
		"a change whose reply is lost runs once": backend.aChangeWhoseReplyIsLostRunsOnce,
		"calls go on while the server hangs":     backend.callsGoOnWhileTheServerHangs,
		"eight clients are never refused":        backend.eightClientsAreNeverRefused,
		"racing clients mail once":               backend.racingClientsMailOnce,
	}
	for name, start := range backends() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			// Most of these only wait, so they run at once, however few tests -parallel allows.
			// SQLite has one lock for all its values, so there they take turns.
			var running sync.WaitGroup
			for name, test := range suite {
				running.Go(func() { t.Run(name, func(t *testing.T) { test(b, t) }) })
				if strings.HasPrefix(b.url, "file:") {
					running.Wait()
				}
			}
			running.Wait()
		})
	}
}

// open returns the store as one more process sees it.
func (b backend) open(t *testing.T) signpace.Store {
	t.Helper()
	if b.memory != nil {
		return b.memory
	}
	return testserver.OpenStore(t, b.url)
}

// openThroughRelay skips the test if the store has no server.
func (b backend) openThroughRelay(t *testing.T) (signpace.Store, *testkit.Relay) {
	t.Helper()
	if b.swapped == "" {
		t.Skip("this store has no server")
	}
	relay := testkit.NewRelay(t, b.url)
	return testserver.OpenStore(t, relay.URL), relay
}

func appendX(old []byte, _ time.Time) []byte { return append(old, 'x') }

func valueAt(t *testing.T, store signpace.Store, key string) (value string) {
	t.Helper()
	require.NoError(t, store.Update(t.Context(), key, func(old []byte, now time.Time) []byte {
		assert.WithinDuration(t, time.Now(), now, time.Minute)
		value = string(old)
		return nil
	}))
	return value
}

func (b backend) valuesComeBackWhole(t *testing.T) {
	writer, reader := b.open(t), b.open(t)
	key := rand.Text() + `'; "é" $1 ?1 \ %`
	assert.Empty(t, valueAt(t, reader, key))
	for _, value := range [][]byte{{}, []byte(`'\x00`), bytes.Repeat([]byte{0, 0xff}, 50_000), {}, []byte("last")} {
		require.NoError(t, writer.Update(t.Context(), key, func([]byte, time.Time) []byte { return value }))
		assert.Equal(t, string(value), valueAt(t, reader, key))
	}
	assert.Equal(t, "last", valueAt(t, reader, key), "a read leaves the value")
	assert.Empty(t, valueAt(t, reader, strings.ToLower(key)))
}

func (b backend) updatesAreAtomic(t *testing.T) {
	key := rand.Text()
	var writers sync.WaitGroup
	for range 8 {
		store := b.open(t)
		writers.Go(func() {
			for range 25 {
				assert.NoError(t, store.Update(t.Context(), key, func(old []byte, _ time.Time) []byte {
					n, _ := strconv.Atoi(string(old))
					return []byte(strconv.Itoa(n + 1))
				}))
			}
		})
	}
	writers.Wait()
	assert.Equal(t, "200", valueAt(t, b.open(t), key))
}

func (b backend) anEndedContextChangesNothing(t *testing.T) {
	store, key := b.open(t), rand.Text()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, store.Update(ctx, key, appendX), context.Canceled)
	assert.Empty(t, valueAt(t, store, key))
}

func (b backend) aValueLivesAsLongAsAsked(t *testing.T) {
	store, expires := b.open(t).(signpace.ExpiringStore)
	if !expires {
		t.Skip("this store keeps values for ever")
	}
	put := func(key string, value []byte, keep time.Duration) {
		require.NoError(t, store.UpdateExpiring(t.Context(), key, func([]byte, time.Time) ([]byte, time.Duration) { return value, keep }))
	}
	const moment = 300 * time.Millisecond
	shortened, lengthened, onlyRead := rand.Text(), rand.Text(), rand.Text()
	put(shortened, []byte("old"), time.Hour)
	put(shortened, []byte("new"), moment)
	put(lengthened, []byte("old"), moment)
	put(lengthened, []byte("new"), 365*24*time.Hour)
	put(onlyRead, []byte("old"), moment)
	put(onlyRead, nil, time.Hour)
	if b.sleep == nil {
		b.sleep = time.Sleep
	}
	b.sleep(2 * moment)

	assert.Empty(t, valueAt(t, store, shortened))
	assert.Empty(t, valueAt(t, store, onlyRead))
	assert.Equal(t, "new", valueAt(t, store, lengthened))
	require.NoError(t, store.Update(t.Context(), shortened, appendX))
	assert.Equal(t, "x", valueAt(t, store, shortened))
}

func (b backend) aStalledUpdateHoldsNobodyUp(t *testing.T) {
	if b.memory != nil {
		t.Skip("this store has one process, which may use a lock")
	}
	stalled, other, key := b.open(t), b.open(t), rand.Text()
	for range 2 { // first with no value, and then with one
		overtake := sync.OnceFunc(func() { require.NoError(t, other.Update(t.Context(), key, appendX)) })
		require.NoError(t, stalled.Update(t.Context(), key, func(old []byte, _ time.Time) []byte {
			overtake()
			return append(old, 's')
		}))
	}
	assert.Equal(t, "xsxs", valueAt(t, other, key))
}

func (b backend) aChangeWhoseReplyIsLostRunsOnce(t *testing.T) {
	store, relay := b.openThroughRelay(t)
	key := rand.Text()
	require.NoError(t, store.Update(t.Context(), key, appendX))
	relay.LoseReply(b.swapped)
	require.Error(t, store.Update(t.Context(), key, appendX))
	assert.Equal(t, "xx", valueAt(t, store, key))
}

func (b backend) callsGoOnWhileTheServerHangs(t *testing.T) {
	store, relay := b.openThroughRelay(t)
	var log testkit.EventLog
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Loopback: true})
	client := testkit.AnotherClient(t, vendor, signpace.WithStore(store), log.Hook())
	testkit.Do(t, client, "GET /envelope")
	relay.Hung.Store(true)
	testkit.Do(t, client, "GET /envelope")
	require.Len(t, log.Of(signpace.EventStoreDown), 1)

	relay.Hung.Store(false)
	require.Eventually(t, func() bool {
		testkit.Do(t, client, "GET /envelope")
		return len(log.Of(signpace.EventStoreUp)) == 1
	}, time.Minute, 100*time.Millisecond)
	assert.Zero(t, vendor.Stats().Refused)
}

func (b backend) eightClientsAreNeverRefused(t *testing.T) {
	var log testkit.EventLog
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Loopback: true, Limit: 50, Window: 2 * time.Second})
	var processes sync.WaitGroup
	for range 8 {
		client := testkit.AnotherClient(t, vendor, signpace.WithStore(b.open(t)), log.Hook())
		processes.Go(func() { testkit.Drive(2, 15, func(int) { testkit.Do(t, client, "GET /envelope") }) })
	}
	processes.Wait()
	assert.Equal(t, signpacetest.Stats{Requests: 120}, vendor.Stats())
	assert.Empty(t, log.Of(signpace.EventStoreDown))
}

func (b backend) racingClientsMailOnce(t *testing.T) {
	const people = 8
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign, Loopback: true, Limit: 100_000})
	var ids [2][people]string
	var processes sync.WaitGroup
	for process := range ids {
		client := testkit.AnotherClient(t, vendor, signpace.WithStore(b.open(t)))
		processes.Go(func() {
			testkit.Drive(people, people, func(n int) {
				person := testkit.PersonNumber(n)
				envelope, err := client.Envelopes.Send(t.Context(), testkit.Offer(person), signpace.WithIdempotencyKey(person))
				if assert.NoError(t, err) {
					ids[process][n] = envelope.ID
				}
			})
		})
	}
	processes.Wait()
	assert.Equal(t, ids[0], ids[1])
	assert.Len(t, vendor.Outbox(), people)
}
