package limitheader_test

import (
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

func FuzzLimitHeaders(f *testing.F) {
	f.Add("RateLimit-Limit: 60, 60;w=60, 9000;w=86400\nRateLimit-Remaining: 1, 2\nRateLimit-Reset: Fri, 15 Jan 2027 08:00:45 GMT")
	f.Add("RateLimit: \"a\";r=5;t=17, b;r=9\nRateLimit-Policy: \"a\";q=9;qu=\"content-bytes\", b;q=10;w=999999999999")
	f.Add("RateLimit: limit=100, remaining=50, reset=999999999\nAge: 0")
	f.Add(date + "X-RateLimit-Remaining-Day: 0\nX-RateLimit-Day-Reset: 1800000023500\nRetry-After-Day: 5\nRetry-After: 5")
	f.Add("RateLimit-Remaining: 5\nX-RateLimit-Remaining: 9\nX-Rate-Limit-Remaining: 7\nRateLimit-Reset: 5\nX-RateLimit-Reset: 9")
	f.Add("X-RateLimit-Remaining: " + strings.Repeat("1,", 500))
	f.Add("Retry-After: 9\nx-ms-retry-after-ms: 8500\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 2m59.56s")
	for _, form := range forms() {
		f.Add(form.headers)
	}
	f.Fuzz(func(t *testing.T, headers string) {
		report := parse(headers)
		require.LessOrEqual(t, len(report.Limits), limitheader.MostLimits)
		for _, o := range report.Limits {
			require.GreaterOrEqual(t, min(o.Limit, o.Remaining), absent)
			require.GreaterOrEqual(t, min(o.Reset.In, o.Window), time.Duration(0))
			require.LessOrEqual(t, max(o.Reset.In, o.Window), limitheader.LongestWindow)
			require.LessOrEqual(t, len(o.Label), 64)
		}
		for range 3 {
			require.Equal(t, report, parse(headers), "the order in which a map is walked does not matter")
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{"8", "2.5", "23, 40", "Fri, 15 Jan 2027 08:00:45 GMT", "Fri Jan 15 08:00:45 9999", "-4", "1e9", strings.Repeat("9", 400)} {
		f.Add(value)
	}
	wholeSeconds := regexp.MustCompile(`^[0-9]{1,500}$`)
	f.Fuzz(func(t *testing.T, value string) {
		wait := parse(date + "Retry-After: " + value).RetryAfter
		require.True(t, 0 <= wait && wait <= limitheader.Forever, wait)
		if wholeSeconds.MatchString(value) {
			want := limitheader.Forever
			if n, _ := new(big.Int).SetString(value, 10); n.Cmp(big.NewInt(int64(want/sec))) < 0 {
				want = time.Duration(n.Int64()) * sec
			}
			assert.InDelta(t, want, wait, float64(time.Microsecond))
		}
	})
}
