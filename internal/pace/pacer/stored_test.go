package pacer

import (
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"testing/quick"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/scope"
)

func TestNothingInAStoredStateIsLost(t *testing.T) {
	const now = 1800000010 * time.Second
	paths, err := filepath.Glob("../../e2e/stores/testdata/ledger-v*.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		stored, err := os.ReadFile(path)
		require.NoError(t, err)
		state, err := decode(stored, now)
		require.NoError(t, err)
		rewritten, _, err := state.encode(now)
		require.NoError(t, err)
		again, err := decode(rewritten, now)
		require.NoError(t, err)
		assert.Equal(t, state, again, path)
	}
}

func TestEveryValueOfFormat1ReachesTheLedger(t *testing.T) {
	const t0, ms = 1800000000 * time.Second, time.Millisecond
	stored, err := os.ReadFile("../../e2e/stores/testdata/ledger-v1-routes.json")
	require.NoError(t, err)
	state, err := decode(stored, t0+10*time.Second)
	require.NoError(t, err)
	assert.Equal(t, &ledger.Bucket{
		Scope: ledger.Scope{Name: "key", Preset: true, General: true},
		Credit: ledger.Credit{
			Limit: 300, Readings: []ledger.Reading{{Tick: 4, Remaining: 149}}, ReadAt: t0 + 200*ms, Latency: 100 * ms,
			InFlight: 1, LastSent: t0 + 6000*ms, LastEnd: t0 + 6000*ms, Blind: []uint64{9}, Unheard: 1,
		},
		Refill: ledger.Refill{
			Reset: ledger.Span{Earliest: t0 + 49100*ms, Latest: t0 + 50100*ms}, Stated: time.Minute, Longest: 50 * time.Second,
			Spent: ledger.SpendLog{Entries: []ledger.Spend{{At: t0 + 200*ms, Total: 2}, {At: t0 + 6000*ms, Total: 3}}},
		},
		Neighbours: ledger.Neighbours{
			Foreign: 148, Since: t0 + 100*ms, Inherited: 99, Period: t0 + 100*ms, Peak: 49, SeenAt: t0 + 200*ms,
			Urgent: ledger.SpendLog{Entries: []ledger.Spend{{At: t0 + 100*ms, Total: 1}}},
		},
	}, state.Buckets[0])
	assert.Equal(t, ledger.Scope{Name: "daily", Family: "daily", General: true}, state.Find("daily").Scope)
	assert.Equal(t, []lease{{ledger.Ticket{Target: scope.Target{Declared: []string{"resend"}}, Tick: 7, Sent: t0 + 5000*ms, Urgent: true}, 1}}, state.leases)
}

// A field that the ledger gains must reach the store too, or processes would decide differently.
func TestEveryFieldOfABucketIsStored(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	log := ledger.SpendLog{Entries: []ledger.Spend{{At: time.Second, Total: 2}, {At: time.Minute, Total: 9}}}
	for range 20 {
		value, ok := quick.Value(reflect.TypeFor[ledger.Bucket](), random)
		require.True(t, ok)
		bucket := value.Interface().(ledger.Bucket)
		bucket.Spent, bucket.Urgent, bucket.InFlight = log, log, 0 // the leases give InFlight
		assert.Equal(t, fmt.Sprintf("%+v", &bucket), fmt.Sprintf("%+v", newStoredBucket(&bucket).bucket()))
	}
}
