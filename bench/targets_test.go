package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Quick versions of the targets: two seeds, and the limits that run fastest. Where
// docs/benchmark.md reports a miss, the bound here is just above the measured figure, so that
// it can't get worse unnoticed.
func TestTargets(t *testing.T) {
	for _, row := range []struct {
		name                  string
		work                  work
		apis                  []api
		mostRefused, mostTime float64
	}{
		{"one client", longJob, []api{letsSignAPI(), documensoAPI(100)}, 0, 1.02},
		{"one client, missing 1.05", longJob, []api{signKoiAPI(fixed, 60), signKoiAPI(rolling, 60), dailyQuotaAPI()}, 0, 1.08},
		{"transport", longJob, generic(false, 60), 0, 1.10},
		{"transport, limit 6", longJob, []api{{algorithm: fixed, limit: 6}, {algorithm: gcra, limit: 6}, {algorithm: blocking, limit: 6}}, 0, 1.10},
		{"transport, missing 1.10", longJob, []api{{algorithm: weighted, limit: 6}}, 0, 1.25},
		{"four clients", fourClients, []api{letsSignAPI(), documensoAPI(100)}, 0.005, 1.10},
		{"four clients", fourClients, []api{signKoiAPI(onClock, 300), dailyQuotaAPI(), {algorithm: fixed, limit: 60}, {algorithm: gcra, limit: 60}}, 0.005, 1.25},
		{"shared store", sharedStore, []api{letsSignAPI()}, 0, 1.10},
		{"outage", outage, []api{documensoAPI(100)}, 0, 1.15},
		{"plan change", planChange, []api{letsSignAPI(), signKoiAPI(fixed, 60)}, 0.005, 1.15},
	} {
		for _, a := range row.apis {
			t.Run(row.name+"/"+a.String(), func(t *testing.T) {
				t.Parallel()
				s := measure(t, a, row.work, paced, 2)
				assert.Zero(t, s.failed)
				assert.LessOrEqual(t, s.refusedShare(), row.mostRefused)
				assert.LessOrEqual(t, s.worstTime, row.mostTime)
			})
		}
	}
}

// Replies that cross can look like a refill, which only some seeds bring about.
func TestAWeightedCounterIsNeverMistakenForAFixedWindow(t *testing.T) {
	assert.Zero(t, measure(t, api{algorithm: weighted, limit: 6}, longJob, paced, 20).refused)
}

func TestUrgentCallsBesideABatch(t *testing.T) {
	for _, a := range []api{letsSignAPI(), documensoAPI(100), signKoiAPI(fixed, 60), dailyQuotaAPI()} {
		s := measure(t, a, withUrgent, paced, 2)
		assert.Less(t, s.appP99(), 2*time.Second, a.String())
		assert.Less(t, s.worstTime, 1.10, "%s: the batch is not starved", a)
		assert.Zero(t, s.refused, a.String())
	}
}

// The figures mean something only if the floor is one, and if the rivals can fail.
func TestBenchmarkTellsClientsApart(t *testing.T) {
	floor := run(t, letsSignAPI(), longJob, oracle, 0)
	assert.InDelta(t, 19*window, floor.took, float64(time.Second))
	assert.Greater(t, run(t, letsSignAPI(), longJob, plain, 0).refused, 500)
	assert.Greater(t, run(t, letsSignAPI(), burst, handSet, 0).took, 40*time.Second)
	assert.Less(t, run(t, letsSignAPI(), burst, paced, 0).took, time.Second)
}
