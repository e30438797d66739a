package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Quick versions of the targets: two seeds, and the limits that run fastest.
func TestTargets(t *testing.T) {
	for _, row := range []struct {
		name                  string
		work                  work
		apis                  []api
		mostRefused, mostTime float64
	}{
		{"one client", longJob, []api{letsSignAPI(), documensoAPI(100)}, 0, knownWindow},
		{"one client", longJob, []api{signKoiAPI(fixed, 60), signKoiAPI(rolling, 60), dailyQuotaAPI()}, 0, learntWindow},
		{"transport", longJob, slices.DeleteFunc(generic(false, 60), func(a api) bool { return a.name == blocking.name }), 0, learntWindow},
		// This one misses its target: its Reset is a timer that says nothing of when tokens come back,
		// and waiting for it can cost one more window.
		{"transport", longJob, []api{{algorithm: blocking, limit: 60}}, 0, learntWindow * 21 / 20},
		{"transport", longJob, []api{{algorithm: fixed, limit: 6}, {algorithm: gcra, limit: 6}, {algorithm: blocking, limit: 6}}, 0, learntWindow},
		// Under a weighted counter, one token of the six is always kept for the probe.
		{"transport", longJob, []api{{algorithm: weighted, limit: 6}}, 0, knownWindow * 6 / 5},
		{"four clients", fourClients, []api{letsSignAPI(), documensoAPI(100)}, rarely, sharedKnownWindow},
		{"four clients", fourClients, []api{signKoiAPI(onClock, 300), dailyQuotaAPI(), {algorithm: fixed, limit: 60}, {algorithm: gcra, limit: 60}}, rarely, sharedLearntWindow},
		{"shared store", sharedStore, []api{letsSignAPI()}, 0, learntWindow},
		// Requests that fail in the outage may have been counted, so a window's budget can be lost.
		{"outage", outage, []api{documensoAPI(100)}, 0, learntWindow * 20 / 19},
		// Each change of plan shows only in the next reply, which may be a window away.
		{"plan change", planChange, []api{letsSignAPI(), signKoiAPI(fixed, 60)}, rarely, knownWindow * 20 / 18},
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
		assert.Less(t, s.worstTime, learntWindow, "%s: the batch is not starved", a)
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
