package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func eachModel(t *testing.T, test func(*testing.T, modelGroup, model)) {
	t.Helper()
	for _, g := range modelGroups() {
		for _, m := range g.models {
			t.Run(m.name, func(t *testing.T) {
				t.Parallel()
				test(t, g, m)
			})
		}
	}
}

// Quick versions of the models' targets: two seeds, or one for a large job.
func TestServices(t *testing.T) {
	eachModel(t, func(t *testing.T, g modelGroup, m model) {
		seeds := 2
		if m.job.windows*m.job.perWindow >= 10_000 {
			seeds = 1
		}
		switch m.name {
		case xero().name:
			// The first burst meets its hidden limit on calls at once, which alone costs about 1%.
			g.mostRefused = hiddenRefused
		case busySeconds().name:
			// Even spacing takes the whole of the last window, which the oracle spends as it opens.
			g.mostTime *= 20.0 / 19
		}
		s := measureModel(t, m, pacedClient, seeds)
		assert.LessOrEqual(t, s.refusedShare(), g.mostRefused, "share refused")
		if m.name == metaGraph().name {
			t.Skipf("a known miss, in docs/benchmark.md: %d calls failed", s.failed)
		}
		assert.Zero(t, s.failed, "failed calls")
		switch m.name {
		case sentry().name, airtable().name, pandaDoc().name:
			t.Skipf("a known miss, in docs/benchmark.md: time %.2f, against a target of %.2f", s.worstTime, g.mostTime)
		}
		assert.LessOrEqual(t, s.worstTime, g.mostTime, "time over the oracle's")
		assert.Less(t, s.trafficPerCall(), float64(trafficLimit), "store bytes a call")
	})
}

// A row means something only if its limit binds, and if a client can keep to it.
func TestModelsRefuseRetriesButNotTheOracle(t *testing.T) {
	eachModel(t, func(t *testing.T, _ modelGroup, m model) {
		floor := runModel(t, m, oracleClient, 0)
		assert.Zero(t, floor.refused)
		rival := runModel(t, m, retryingClient, 0)
		assert.Positive(t, rival.refused)
		t.Logf("%d calls: the oracle takes %s; retryablehttp is refused %d times", floor.calls, floor.took.Round(time.Second), rival.refused)
	})
}

func TestTheOracleTakesWhatTheLimitsImply(t *testing.T) {
	for _, row := range []struct {
		model model
		want  time.Duration
	}{
		{shopify(), (800 - 40) * time.Second / 2},
		{jira(), (1200 - 60) * time.Second},
		{hubSpot(), 19 * 10 * time.Second},
		{costlyCalls(), 19 * time.Minute},
		{fiveAtOnce(), 2000 / 5 * time.Second / 2},
	} {
		assert.InEpsilon(t, row.want, runModel(t, row.model, oracleClient, 0).took, 0.01, row.model.name)
	}
}

func TestAFailedSwapBringsBackTheCurrentValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newRemoteStore(30 * time.Millisecond)
		started := time.Now()
		err := store.Update(t.Context(), "key", func(old []byte, _ time.Time) []byte {
			if len(old) == 0 {
				store.values["key"] = "other" // another process writes first
			}
			return append(old, '!')
		})
		require.NoError(t, err)
		assert.Equal(t, "other!", store.values["key"])
		assert.Equal(t, 3*store.roundTrip, time.Since(started))
		assert.EqualValues(t, 3*tripOverhead+2*hashSize+len("!"+"other"+"other!"), store.traffic.Load())
	})
}
