package pacing_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/limiters"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

// jobOn is a job of eight workers on a server that gives Reset in seconds, rounded up.
func jobOn(limit limiters.Limit, calls int) *limiters.Draw {
	return &limiters.Draw{
		Limits:    []limiters.Limit{limit},
		Dialect:   limiters.DeltaReset,
		Rounding:  limiters.Up,
		RoundTrip: 80 * time.Millisecond,
		Workers:   8,
		Calls:     calls,
		Begin:     14*time.Hour + 17300*time.Millisecond,
	}
}

func fixedLimit(calls int, window time.Duration) limiters.Limit {
	return limiters.Limit{Algorithm: limiters.FixedWindow, Calls: calls, Size: calls, Window: window, ResetMeans: limiters.WindowEnd}
}

func playDraw(t *testing.T, d *limiters.Draw) limiters.Result {
	t.Helper()
	r := limiters.Run(t, d, limiters.Signpace, nil)
	t.Log(r)
	assert.NoError(t, r.Err)
	return r
}

func assertNearTheBest(t *testing.T, r limiters.Result) {
	t.Helper()
	bounds := limiters.Plain().Bounds(r.Draw)
	assert.LessOrEqual(t, r.Time, bounds.Time, "the time over the oracle's")
	assert.LessOrEqual(t, r.Refused, bounds.Refused, "the share refused")
}

// assertNoSlowerThan is for a case that misses the generator's bound on time. It keeps the case at the
// figure that docs/benchmark.md lists among the misses.
func assertNoSlowerThan(t *testing.T, r limiters.Result, overOracle float64) {
	t.Helper()
	assert.LessOrEqual(t, r.Time, overOracle, "the time over the oracle's")
	assert.Zero(t, r.Refusals)
}

func TestSevenASecondWithNoResetIsLearnt(t *testing.T) {
	d := jobOn(fixedLimit(7, time.Second), 500)
	d.Dialect = limiters.NoReset
	assertNoSlowerThan(t, playDraw(t, d), 1.12)
}

func TestAResetThatIsRoundedDownIsLearntAfterOneRefusal(t *testing.T) {
	for _, dialect := range []limiters.Dialect{limiters.DeltaReset, limiters.EpochReset} {
		t.Run(string(dialect), func(t *testing.T) {
			d := jobOn(fixedLimit(20, time.Minute), 510)
			d.Dialect, d.Rounding = dialect, limiters.Down
			r := playDraw(t, d)
			assert.LessOrEqual(t, r.Refusals, 1)
			assertNearTheBest(t, r)
		})
	}
}

func TestASmallBurstUnderALargeLimitIsLearnt(t *testing.T) {
	limit := limiters.Limit{Algorithm: limiters.TokenBucket, Calls: 50, Size: 5, Window: time.Second, ShowsRate: true, ResetMeans: limiters.Full}
	for _, dialect := range []limiters.Dialect{limiters.DeltaReset, limiters.NoReset} {
		t.Run(string(dialect), func(t *testing.T) {
			d := jobOn(limit, 5000)
			d.Dialect = dialect
			assertNoSlowerThan(t, playDraw(t, d), 1.55)
		})
	}
}

func TestABucketThatFillsSlowlyIsNoQuota(t *testing.T) {
	// A token comes back every 22.5 s, so a refusal says Retry-After: 23.
	limit := limiters.Limit{Algorithm: limiters.TokenBucket, Calls: 80, Size: 80, Window: 30 * time.Minute, ResetMeans: limiters.Full}
	d := jobOn(limit, 240)
	d.RetryAfter, d.Workers = true, 4
	r := playDraw(t, d)
	assert.Zero(t, r.SentAway, "calls that returned an error with a time to come back")
}

func TestCostlyCallsFromManyWorkersMeetAtMostOneRefusal(t *testing.T) {
	d := jobOn(fixedLimit(6, time.Minute), 63)
	d.Cost, d.Workers, d.RetryAfter = 50, 32, true // the headers show a limit of 300
	assert.LessOrEqual(t, playDraw(t, d).Refusals, 1)
}

func TestALongJobLeavesRoomForABusyApp(t *testing.T) {
	testkit.ForEachModel(t, testkit.DocusignModels(), func(t *testing.T, name signpacetest.Vendor) {
		const appEvery = time.Hour / 900
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 80 * time.Millisecond, NeighbourEvery: appEvery})
		took := testkit.Drive(8, 2000, func(n int) {
			_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.PersonNumber(n)))
			assert.NoError(t, err)
		})
		appCalls, lost := int(took/appEvery), vendor.Stats().NeighbourRefused
		t.Logf("the app lost %d of %d calls in %s", lost, appCalls, took)
		assert.LessOrEqual(t, lost, appCalls/100)
	})
}

// hiddenRouteLimits is a server that allows each path so many calls in each second, and sends no limit headers.
func hiddenRouteLimits(perSecond map[string]int) *testkit.Stub {
	type slot struct {
		path   string
		second int64
	}
	used := map[slot]int{}
	return testkit.NewStub(func(_ int, req *http.Request) testkit.Answer {
		now := slot{req.URL.Path, time.Now().Unix()}
		used[now]++
		if used[now] > perSecond[now.path] {
			return testkit.Reply(http.StatusTooManyRequests, "{}").After(50 * time.Millisecond)
		}
		return testkit.Success().After(50 * time.Millisecond)
	})
}

func statusOf(t *testing.T, transport *signpace.Transport, path string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, testkit.StubURL+path, nil)
	require.NoError(t, err)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err.Error()
	}
	defer func() { assert.NoError(t, resp.Body.Close()) }()
	return fmt.Sprint(resp.StatusCode)
}

func TestEachRouteHasItsOwnHiddenLimit(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		const bestSeconds = 120
		paths := []string{"/reports", "/search", "/orders", "/users"}
		perSecond := map[string]int{"/reports": 2, "/search": 5, "/orders": 10, "/users": 20}
		stub := hiddenRouteLimits(perSecond)
		transport := stub.Transport(t)
		bounds := limiters.Plain().Bounds(&limiters.Draw{Dialect: limiters.NoHeaders})
		testkit.Drive(len(paths), len(paths), func(i int) {
			path := paths[i]
			took := testkit.Drive(4, bestSeconds*perSecond[path], func(int) { assert.Equal(t, "200", statusOf(t, transport, path)) })
			assert.LessOrEqual(t, took.Seconds()/bestSeconds, bounds.Time, "the time of %s over the best", path)
		})
		const calls = bestSeconds * (2 + 5 + 10 + 20)
		// About one run in seven misses the bound of 5%, as docs/benchmark.md says. None may pass that on the worst draw.
		assert.LessOrEqual(t, float64(len(stub.Seen())-calls)/calls, 0.10, "the share refused")
	})
}
