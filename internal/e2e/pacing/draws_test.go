package pacing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace/internal/e2e/limiters"
	"github.com/signpace/signpace/internal/e2e/testkit"
)

// This is the pacer's main test. Never tune the pacer on its seed, which stands for limiters that it has not met.
func TestThePacerHoldsOnLimitersDrawnAtRandom(t *testing.T) {
	const seed, fullSize = 101, 600
	world := limiters.Plain()
	var s limiters.Summary
	for id := range testkit.Sized(30, fullSize) {
		d := world.Draw(seed, id)
		r := limiters.Run(t, d, limiters.Signpace, nil)
		s.Add(r, world.Bounds(d))
		if !r.Within(world.Bounds(d)) {
			t.Log(r)
		}
	}
	t.Logf("%d of %d within bounds; %d of %d with a Reset never refused", s.Within, s.Draws, s.NeverRefused, s.WithReset)

	assert.Zero(t, s.WithFailure, "draws with a failed call")
	assert.LessOrEqual(t, s.Time.Worst(), 3.0, "the worst time over the oracle's")
	assert.LessOrEqual(t, s.Refused.Worst(), 0.10, "the worst share refused")

	within, neverRefused := 0.85, 0.78
	if s.Draws < fullSize {
		// A share of so few draws is uncertain, so the quick run allows two standard errors.
		within, neverRefused = 0.72, 0.60
	}
	assert.GreaterOrEqual(t, float64(s.Within)/float64(s.Draws), within, "the share within bounds")
	assert.GreaterOrEqual(t, float64(s.NeverRefused)/float64(s.WithReset), neverRefused, "the share with a Reset that met no refusal")
}
