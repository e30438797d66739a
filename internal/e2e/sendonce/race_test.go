package sendonce_test

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testredis"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/redisstore"
	"github.com/signpace/signpace/signpacetest"
)

// mortal is a process's way to the store and to the vendor. Once killed it reaches neither, so
// it can't tidy up as a cancelled call would.
type mortal struct {
	store  signpace.Store
	vendor http.RoundTripper
	killed atomic.Bool
}

func (m *mortal) Update(ctx context.Context, key string, change func([]byte, time.Time) []byte) error {
	if m.killed.Load() {
		return os.ErrProcessDone
	}
	return m.store.Update(ctx, key, change)
}

func (m *mortal) RoundTrip(req *http.Request) (*http.Response, error) {
	if m.killed.Load() {
		return nil, os.ErrProcessDone
	}
	return m.vendor.RoundTrip(req)
}

// race has two processes send each key at once.
type race struct {
	vendor   *signpacetest.Server
	provider signpace.Provider
	store    signpace.Store
	keys     int
	sendTime time.Duration // about how long a send takes; kills fall within it
	policy   signpace.RetryPolicy
	seed     uint64
}

// run returns, for each key, the envelopes that the processes were told of.
func (r race) run(t *testing.T, workers int) [][2]string {
	t.Helper()
	baseURL, prefix := signpace.WithBaseURL(r.vendor.BaseURL()), rand.Text()
	start := func() (*signpace.Client, *mortal) {
		m := &mortal{store: r.store, vendor: r.vendor.Transport()}
		client, err := signpace.New(r.provider, signpacetest.APIKey, baseURL, signpace.WithStore(m),
			signpace.WithHTTPClient(&http.Client{Transport: m}), signpace.WithRetryPolicy(r.policy))
		require.NoError(t, err)
		return client, m
	}
	first, _ := start()
	second, _ := start()
	reported := make([][2]string, r.keys)
	testkit.Drive(workers, r.keys, func(n int) {
		testkit.Drive(2, 2, func(side int) {
			client, random := []*signpace.Client{first, second}[side], mathrand.New(mathrand.NewPCG(r.seed, uint64(2*n+side)))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if random.IntN(10) == 0 {
				var doomed *mortal
				client, doomed = start()
				defer time.AfterFunc(time.Duration(random.Int64N(int64(r.sendTime))), func() { doomed.killed.Store(true); cancel() }).Stop()
			}
			env, err := client.Envelopes.Send(ctx, testkit.Offer(testkit.PersonNumber(n)), signpace.WithIdempotencyKey(fmt.Sprint(prefix, n)))
			if err == nil {
				reported[n][side] = env.ID
			}
			assert.NotErrorIs(t, err, signpace.ErrIdempotencyConflict)
		})
	})
	return reported
}

// checkRace returns how many keys were reported as sent.
func checkRace(t *testing.T, vendor *signpacetest.Server, reported [][2]string) (sent int) {
	t.Helper()
	envelopes := map[string]string{}
	for _, mail := range vendor.Outbox() {
		require.NotContains(t, envelopes, mail.To, "mailed twice")
		envelopes[mail.To] = mail.EnvelopeID
	}
	for n, ids := range reported {
		for _, id := range ids {
			if id != "" {
				require.Equal(t, envelopes[testkit.PersonNumber(n)], id, "reported, but not mailed")
			}
		}
		if ids != [2]string{} {
			sent++
		}
	}
	return sent
}

func TestTwoProcessesThatRaceOnEachKeyMailNobodyTwice(t *testing.T) {
	models := slices.Concat([]signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso}, testkit.DocusignModels(), testkit.DropboxSignModels())
	testkit.ForEachModel(t, models, func(t *testing.T, name signpacetest.Vendor) {
		sent, keys := 0, testkit.Sized(80, sendsPerAccount)
		for seed := range rounds() {
			vendor := unreliable(t, name, seed)
			reported := race{vendor: vendor, provider: vendor.Provider(), store: &testkit.MapStore{}, keys: keys, sendTime: time.Second / 2, seed: seed}.run(t, 8)
			time.Sleep(time.Minute) // for work that the vendor does late
			sent += checkRace(t, vendor, reported)
		}
		t.Logf("%d keys reported as sent", sent)
		// About one key in a hundred goes unreported, as when both its processes are killed. The quick
		// size has only 80 keys, so chance alone would break the full size's bound in some runs.
		percent := testkit.Sized(93, 97)
		if slices.Contains(testkit.DropboxSignModels(), name) {
			// Here about six in a hundred do: a send whose request was lost, or whose sender died, stays in doubt.
			percent = testkit.Sized(80, 92)
		}
		assert.Greater(t, sent, int(rounds())*keys*percent/100)
	})
}

// This runs on the real clock, since a socket stops the virtual one.
func TestARaceOnRedisMailsNobodyTwice(t *testing.T) {
	store, err := redisstore.Open(testredis.URL(t))
	require.NoError(t, err)
	defer func() { assert.NoError(t, store.Close()) }()
	rounds, keys, sent := rounds(), 20, 0
	if rounds > 1 {
		keys = sendsPerAccount
	}
	for seed := range rounds {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Limit: 1e6, Latency: 4 * time.Millisecond, Seed: seed})
		vendor.Inject(
			signpacetest.Fault{Rate: 0.05, LoseRequest: true}, signpacetest.Fault{Rate: 0.05, LoseReply: true},
			signpacetest.Fault{Rate: 0.05, StatusCode: 503}, signpacetest.Fault{Rate: 0.05, StatusCode: 500, AfterWork: true})
		reported := race{
			vendor: vendor, provider: documenso.New(documenso.WithSettleTime(time.Second / 2)), store: store, keys: keys,
			sendTime: 30 * time.Millisecond, policy: signpace.RetryPolicy{MinBackoff: time.Millisecond, MaxBackoff: 20 * time.Millisecond}, seed: seed,
		}.run(t, 50)
		sent += checkRace(t, vendor, reported)
	}
	t.Logf("%d keys reported as sent", sent)
	assert.Greater(t, sent, int(rounds)*keys/2)
}
