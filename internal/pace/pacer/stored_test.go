package pacer

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/estimate"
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

// t0 is when the stored files begin.
const t0, ms = 1800000000 * time.Second, time.Millisecond

func openFile(t *testing.T, name string) sharedState {
	t.Helper()
	stored, err := os.ReadFile("../../e2e/stores/testdata/" + name)
	require.NoError(t, err)
	state, err := decode(stored, t0+10*time.Second)
	require.NoError(t, err)
	state.Configure(estimate.Spec{}, nil)
	return state
}

func TestFormat1KeepsItsLimitsPausesQuotasAndLeases(t *testing.T) {
	state := openFile(t, "ledger-v1-routes.json")
	assert.Equal(t, []ledger.State{
		{Name: "key", Limit: 300, Remaining: 149, Window: time.Minute, ResetIn: 40100 * ms, InFlight: 1},
		{Name: "remind", Limit: 6, Window: time.Minute, ResetIn: 40 * time.Second},
		{Name: "resend", Limit: 10, Remaining: 10, Window: time.Minute, InFlight: 1},
		{Name: "webhook test", Limit: 10, Remaining: 10, Window: time.Minute},
		{Name: "daily", Limit: 500, Remaining: 3, Window: 24 * time.Hour, ResetIn: 57590100 * ms, InFlight: 1},
	}, state.States(t0+10*time.Second))
	hold := state.Hold(t0+10*time.Second, ledger.Ask{Target: scope.Target{Declared: []string{"remind"}}})
	assert.Equal(t, ledger.Hold{Bucket: "remind", Reason: decide.Paused, Wait: 40 * time.Second, Sure: true}, hold)
	assert.Equal(t, []lease{{ledger.Ticket{Target: scope.Target{Declared: []string{"resend"}}, Tick: 7, Sent: t0 + 5000*ms, Urgent: true}, 1}}, state.leases)
}

func TestFormat2KeepsItsLimitsRoutesAndLeases(t *testing.T) {
	state := openFile(t, "ledger-v2.json")
	assert.Equal(t, []ledger.State{
		{Name: "key", Limit: 60, Remaining: 58, Window: time.Minute, ResetIn: 50100 * ms, InFlight: 3},
		{Name: "key 2", Limit: 5, Window: 49900 * ms, ResetIn: 40 * time.Second, Routes: []string{"POST /exports"}},
	}, state.States(t0+10*time.Second))
	assert.Equal(t, []lease{{ledger.Ticket{Target: scope.Target{Route: "GET /v1/envelopes"}, Tick: 7, Sent: t0 + 101*ms}, 3}}, state.leases)
}

// Format 3 has no names for an estimate's fields, so a change to their order shows here.
func TestFormat3KeepsItsLimitsRoutesAndLeases(t *testing.T) {
	state := openFile(t, "ledger-v3.json")
	assert.Equal(t, []ledger.State{
		{Name: "key", Limit: 60, Remaining: 58, Window: time.Minute, ResetIn: 50100 * ms, InFlight: 3},
		{Name: "key 2", Limit: 5, Window: 49800 * ms, ResetIn: 40 * time.Second, Routes: []string{"POST /exports"}},
	}, state.States(t0+10*time.Second))
	hold := state.Hold(t0+10*time.Second, ledger.Ask{Target: scope.Target{Route: "POST /exports"}})
	assert.Equal(t, ledger.Hold{Bucket: "key 2", Reason: decide.BudgetSpent, Wait: 40 * time.Second, Sure: true}, hold)
}

func TestFormat2KeepsWhatHoldsARequest(t *testing.T) {
	const key = `"buckets":[{"name":"key","preset":true,"general":true,`
	for stored, want := range map[string]decide.Reason{
		key + `"pausedUntil":1800000050000000000}]`:                                                                      decide.Paused,
		key + `"quotaUntil":1800000050000000000}]`:                                                                       decide.QuotaSpent,
		key + `"limit":0}],"hidden":{"pausedUntil":1800000050000000000}`:                                                 decide.Paused,
		key + `"limit":3,"refill":2,"stated":50000000000,"lastEnd":1800000001000000000,"log":[1800000000000,1,1000,2]}]`: decide.BudgetSpent,
	} {
		state, err := decode([]byte(`{"version":2,`+stored+`}`), t0+10*time.Second)
		require.NoError(t, err, stored)
		state.Configure(estimate.Spec{}, nil)
		hold := state.Hold(t0+10*time.Second, ledger.Ask{})
		assert.Equal(t, want, hold.Reason, stored)
		assert.Equal(t, 40*time.Second, hold.Wait, stored)
	}
}
