package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// These promises show only over a whole job.

func meets(t *testing.T, a api, w work, mostRefused, mostTime float64) {
	t.Helper()
	t.Parallel()
	s := measure(t, a, w, paced, 3)
	assert.LessOrEqual(t, s.refusedShare(), mostRefused)
	assert.LessOrEqual(t, s.worstTime, mostTime)
}

func TestAFixedWindowIsUsedInFull(t *testing.T) {
	meets(t, api{algorithm: fixed, limit: 6}, longJob, 0, learntWindow)
}

func TestARollingWindowIsNotTakenForAFixedOne(t *testing.T) {
	meets(t, api{algorithm: rolling, limit: 60, noReset: true}, longJob, 0, learntWindow)
}

func TestCrossedResetsDoNotSlowARollingLog(t *testing.T) {
	meets(t, api{algorithm: blocking, limit: 6}, longJob, 0, learntWindow)
}

func TestAWeightedCounterIsFollowedWithoutARefusal(t *testing.T) {
	meets(t, api{algorithm: weighted, limit: 6}, longJob, 0, knownWindow*6/5)
}

func TestAJobThatIsAloneEndsInItsLastWindow(t *testing.T) {
	meets(t, letsSignAPI(), longJob, 0, knownWindow)
}

func TestFourClientsShareAWindowThatHasNoReset(t *testing.T) {
	meets(t, signKoiAPI(fixed, 60), fourClients, rarely, sharedLearntWindow)
}

func TestFourClientsShareAFixedWindowWithoutARefusal(t *testing.T) {
	meets(t, letsSignAPI(), fourClients, 0, sharedKnownWindow)
}

func modelsMeet(t *testing.T, mostRefused, mostTime float64, models ...model) {
	t.Helper()
	t.Parallel()
	for _, m := range models {
		s := measureModel(t, m, pacedClient, 1)
		assert.LessOrEqual(t, s.refusedShare(), mostRefused, m.name)
		assert.LessOrEqual(t, s.worstTime, mostTime, m.name)
	}
}

func TestCallsThatCostMoreThanOne(t *testing.T) {
	modelsMeet(t, 0, learntWindow, costlyCalls(), openAITokens())
}

func TestShortWindowsAndSlowReplies(t *testing.T) {
	modelsMeet(t, 0.03, 1.35, threeASecond(), epochReset(), slowReplies())
}
