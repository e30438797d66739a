package estimate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// The state is that of a long job on a rolling window with no Reset, whose replies took 20 to 100 ms.
func TestAnErrorInMeasuringDoesNotOutrankAStatedWindow(t *testing.T) {
	const window, size, oldest, now = 30 * time.Second, 200, time.Hour, time.Hour + 10*time.Second
	for _, measured := range []time.Duration{window - time.Millisecond, window + 2*time.Millisecond, window + 40*time.Millisecond} {
		l := New(Spec{Window: window})
		l.crowd.peak = size - 1
		l.counter = counter{
			spent: 5 * size, marks: []mark{{oldest, 4*size + 1}, {now, 5 * size}}, readings: []reading{{at: now, resetBy: Never}},
			samples: mostReadings, readAt: now, lastSent: now, lastEnd: now, fastest: 20 * time.Millisecond, slowest: 100 * time.Millisecond,
		}
		l.shown = refill{
			size: size, stated: window, tooShort: measured, enough: measured, confirmed: 2 * size, uneven: true,
			back: 4 * size, rose: now, risen: true, gradual: true, perToken: 200 * time.Millisecond,
		}
		assert.Equal(t, oldest+window, l.Forecast(now, 0, 1).Latest, "the window was measured as %s", measured)
	}
}
