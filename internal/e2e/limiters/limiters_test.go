package limiters

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
)

func TestASeedAlwaysGivesTheSameDraws(t *testing.T) {
	first, last := Plain().Draw(1, 0), Plain().Draw(101, 599)
	assert.Equal(t, "fixed 5/10s reset=edge/up; draft8; 24w 447ms 500 calls half-spent", first.String())
	assert.Equal(t, "weighted 509/15m0s reset=edge/nearest; epoch; 3w 861ms 3308 calls counts-refused", last.String())
	assert.Equal(t, "16m36.877982277s", oracle(first).last.String())
	assert.Equal(t, "1h27m13.758803252s", oracle(last).last.String())
}

func TestTheOracleKeepsToTheLimitsInEveryWorld(t *testing.T) {
	for _, w := range Worlds() {
		for id := range 5 {
			d := w.Draw(1, id)
			took := oracle(d).last
			assert.Greater(t, took, d.arrival(d.Calls-d.Workers)-d.Begin, "%s: %s", w.Name, d)
			for _, l := range d.Limits {
				most := max(d.resize, 1)
				least := (float64(d.Calls)/most-float64(l.Size))/l.perSecond() - l.Window.Seconds()
				assert.GreaterOrEqual(t, took.Seconds(), least, "%s: %s", w.Name, d)
			}
		}
	}
}

// unpaced is a client that sends each call at once, and returns onRefusal() for a 429.
func unpaced(onRefusal func() error) Client {
	return func(server http.RoundTripper) (Call, error) {
		return func(context.Context) error {
			resp, err := server.RoundTrip(&http.Request{})
			if err != nil {
				return err
			}
			if resp.StatusCode != http.StatusOK {
				err = onRefusal()
			}
			return errors.Join(err, resp.Body.Close())
		}, nil
	}
}

func tenAMinute() *Draw {
	limit := Limit{Algorithm: FixedWindow, Calls: 10, Size: 10, Window: time.Minute}
	return &Draw{Limits: []Limit{limit}, Dialect: NoHeaders, RoundTrip: 10 * time.Millisecond, Workers: 1, Calls: 25}
}

func TestAFinalRefusalIsAFailedCall(t *testing.T) {
	r := Run(t, tenAMinute(), unpaced(func() error { return errors.New("refused") }), nil)
	assert.Equal(t, 15, r.Failed)
	assert.InDelta(t, 0.6, r.Refused, 1e-9)
	assert.False(t, r.Within(Bounds{Refused: 1, Time: 1}))
}

func TestACallThatIsSentAwayComesBack(t *testing.T) {
	r := Run(t, tenAMinute(), unpaced(func() error { return &signpace.Error{RetryAt: time.Now().Add(2 * time.Minute)} }), nil)
	require.NoError(t, r.Err)
	assert.Equal(t, 2, r.SentAway)
	assert.InDelta(t, 2, r.Time, 0.01)
}

func TestARunThatWouldNeverEndIsCutOff(t *testing.T) {
	r := Run(t, tenAMinute(), unpaced(func() error { return &signpace.Error{RetryAt: time.Now().Add(24 * time.Hour)} }), nil)
	assert.Equal(t, 15, r.Failed)
	assert.InDelta(t, mostTime, r.Time, 0.01)
}
