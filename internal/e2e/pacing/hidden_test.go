package pacing_test

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
)

func TestALoneCallOutlastsAWindowThatNoHeaderShows(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		opens := time.Now().Add(2 * time.Minute)
		client := testkit.NewStub(func(_ int, req *http.Request) testkit.Answer {
			if req.URL.Path == "/second" && time.Now().Before(opens) {
				return testkit.Reply(http.StatusTooManyRequests, "")
			}
			return testkit.Success()
		}).Client(t, testkit.OwnProvider{})
		require.NoError(t, testkit.Read(t.Context(), client))
		assert.NoError(t, client.Do(t.Context(), http.MethodGet, "/second", nil, nil))
	})
}

func TestACallEndsWhenTheServerRefusesForEver(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		stub := testkit.Script(testkit.Success(), testkit.Reply(http.StatusTooManyRequests, ""))
		client := stub.Client(t, testkit.OwnProvider{})
		require.NoError(t, testkit.Read(t.Context(), client))
		began := time.Now()
		require.ErrorIs(t, testkit.Read(t.Context(), client), signpace.ErrRateLimited)
		assert.Less(t, time.Since(began), 6*time.Minute)
		assert.Less(t, len(stub.Seen()), 20)
	})
}

// leakyBucket is a limit with no burst: it refuses a request that follows the last one too closely.
func leakyBucket(gap time.Duration) *testkit.Stub {
	var free time.Time
	return testkit.NewStub(func(int, *http.Request) testkit.Answer {
		if time.Now().Before(free) {
			return testkit.Reply(http.StatusTooManyRequests, "").After(time.Millisecond)
		}
		free = time.Now().Add(gap)
		return testkit.Success().After(2 * time.Millisecond)
	})
}

// callsAtOnce refuses a request at once if most others are being served.
func callsAtOnce(most int, serving time.Duration) *testkit.Stub {
	ends := make([]time.Time, most)
	return testkit.NewStub(func(int, *http.Request) testkit.Answer {
		for i, end := range ends {
			if !time.Now().Before(end) {
				ends[i] = time.Now().Add(serving)
				return testkit.Success().After(serving)
			}
		}
		return testkit.Reply(http.StatusTooManyRequests, "").After(time.Millisecond)
	})
}

func TestTheLimitsOfAProxyAreLearnt(t *testing.T) {
	const calls = 600
	for name, c := range map[string]struct {
		stub      func() *testkit.Stub
		perSecond float64
		mostTime  float64
	}{
		"10 a second, no burst": {func() *testkit.Stub { return leakyBucket(100 * time.Millisecond) }, 10, 1.5},
		"50 a second, no burst": {func() *testkit.Stub { return leakyBucket(20 * time.Millisecond) }, 50, 1.5},
		"4 at once":             {func() *testkit.Stub { return callsAtOnce(4, 100*time.Millisecond) }, 40, 1.3},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Virtually(t, func(t *testing.T) {
				stub := c.stub()
				took := testkit.Reads(t, stub.Client(t, testkit.OwnProvider{}), 32, calls)
				overBest, refused := took.Seconds()*c.perSecond/calls, float64(len(stub.Seen())-calls)/calls
				t.Logf("%.2f times the best, %.1f%% refused", overBest, 100*refused)
				assert.LessOrEqual(t, overBest, c.mostTime)
				assert.LessOrEqual(t, refused, 0.08)
			})
		})
	}
}

func TestStrayRefusalsDoNotDriveTheRateDown(t *testing.T) {
	for _, share := range []float64{0.005, 0.02} {
		testkit.Virtually(t, func(t *testing.T) {
			const workers, calls, trip = 8, 3000, 100 * time.Millisecond
			random := rand.New(rand.NewPCG(1, 1))
			client := testkit.NewStub(func(int, *http.Request) testkit.Answer {
				if random.Float64() < share {
					return testkit.Reply(http.StatusTooManyRequests, "").After(trip)
				}
				return testkit.Success().After(trip)
			}).Client(t, testkit.OwnProvider{})
			overBest := float64(testkit.Reads(t, client, workers, calls)) / float64(calls/workers*trip)
			t.Logf("%.1f%% refused at random: %.2f times the best", 100*share, overBest)
			assert.Less(t, overBest, 5.0)
		})
	}
}
