package limitheader_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

const (
	absent = limitheader.Absent
	date   = "Date: Fri, 15 Jan 2027 08:00:00 GMT\n" // 1800000000
	sec    = time.Second
)

// parse reads with a local clock that is an hour wrong, which Date must cancel.
func parse(lines string, custom ...limitheader.Names) limitheader.Report {
	h := http.Header{}
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(line, ":")
		h.Add(name, strings.TrimSpace(value))
	}
	return limitheader.Parse(h, time.Unix(1800003600, 0), custom, nil)
}

type limit struct {
	name             string
	limit, remaining int
	reset, window    time.Duration
}

func limits(r limitheader.Report) []limit {
	var all []limit
	for _, o := range r.Limits {
		all = append(all, limit{o.Name, o.Limit, o.Remaining, o.Reset.In, o.Window})
	}
	return all
}

func TestDialects(t *testing.T) {
	for headers, want := range map[string][]limit{
		"RateLimit-Limit: 60\nRateLimit-Remaining: 0\nRateLimit-Reset: 23\nRateLimit-Policy: 60;w=60": {{"", 60, 0, 23 * sec, 60 * sec}},
		"RateLimit-Limit: 60, 60;w=60, 9000;w=86400":                                                  {{"", 60, absent, 0, 60 * sec}},
		"RateLimit-Limit: 50\nRateLimit-Policy: 10;w=1, 50;w=60;comment=\"a, b\"":                     {{"", 50, absent, 0, 60 * sec}},
		"RateLimit: limit=100, remaining=50, reset=5":                                                 {{"", 100, 50, 5 * sec, 0}},
		"RateLimit: limit=100, reset=5":                                                               {{"", 100, absent, 5 * sec, 0}},
		`RateLimit: "api";r=0;t=17`:                                                                   {{"api", absent, 0, 17 * sec, 0}},
		"RateLimit: \"a\";r=5, \"b\";r=9\nRateLimit-Policy: \"a\";q=9;qu=\"content-bytes\", \"b\";q=10;w=2": {
			{"b", 10, 9, 0, 2 * sec},
		},
		"X-RateLimit-Limit: 100\nX-RateLimit-Limit-Remaining: 7": {{"", 100, 7, 0, 0}},
		"X-Rate-Limit-Remaining: 7":                              {{"", absent, 7, 0, 0}},
		"X-RateLimit-Remaining: 7\nX-BurstLimit-Remaining: 3":    {{"", absent, 7, 0, 0}, {"burst", absent, 3, 0, 0}},
		"X-RateLimit-Limit-Hour: 1200\nX-RateLimit-Limit-Remaining-Minute: 4": {
			{"hour", 1200, absent, 0, time.Hour}, {"minute", absent, 4, 0, time.Minute},
		},
		date + "X-RateLimit-Limit: 1000, 3\nX-RateLimit-Remaining: 990, 0\nX-RateLimit-Reset: 1800000039, 1800000600": {
			{"", 1000, 990, 39 * sec, 0}, {"#2", 3, 0, 600 * sec, 0},
		},
		"X-RateLimit-Limit: lots\nX-RateLimit-Remaining: -1\nRateLimit: ???\nRateLimit-Policy: ;": nil,
		"RateLimit-Limit: 60\nRateLimit-Remaining: 5\nX-RateLimit-Limit: 1000\nX-RateLimit-Remaining: 900": {
			{"", 60, 5, 0, 0}, {"x-ratelimit", 1000, 900, 0, 0},
		},
		"RateLimit-Limit: 60\nRateLimit-Reset: 5\nX-RateLimit-Limit: 60\nX-RateLimit-Reset: 6": {{"", 60, absent, 5 * sec, 0}},
		"X-RateLimit-Remaining: 3\nAge: 12":                                                    nil,
		"X-RateLimit-Remaining: 3\nAge: 0":                                                     {{"", absent, 3, 0, 0}},
	} {
		assert.Equal(t, want, limits(parse(headers)), headers)
	}
}

func TestVendorsOwnHeaderNames(t *testing.T) {
	names := limitheader.Names{Name: "day", Limit: "Quota", Remaining: "quota-left", Window: 24 * time.Hour}
	assert.Equal(t, []limit{{"day", 500, 9, 0, 24 * time.Hour}}, limits(parse("Quota: 500\nQuota-Left: 9", names)))
}

func TestResetFormsAndTheirRounding(t *testing.T) {
	rounded := limitheader.Reset{Given: true, Absolute: true, In: 23 * sec, Early: 2 * sec, Late: sec}
	fine := limitheader.Reset{Given: true, Absolute: true, In: 23500 * time.Millisecond, Early: sec}
	for value, want := range map[string]limitheader.Reset{
		"23":                            {Given: true, In: 23 * sec, Early: sec, Late: sec},
		"2.5":                           {Given: true, In: 2500 * time.Millisecond},
		"1800000023":                    rounded,
		"1800000023000":                 rounded,
		"2027-01-15T08:00:23Z":          rounded,
		"Fri, 15 Jan 2027 08:00:23 GMT": rounded,
		"1800000023.5":                  fine,
		"1800000023500":                 fine,
		"2027-01-15T08:00:23.500Z":      fine,
		"1700000000":                    {},
		"99999999":                      {},
		"9999-01-01T00:00:00Z":          {},
		"-4":                            {},
		"NaN":                           {},
	} {
		assert.Equal(t, want, parse(date + "RateLimit-Remaining: 0\nRateLimit-Reset: " + value).Limits[0].Reset, value)
	}
	assert.Equal(t, limitheader.Reset{Given: true, Absolute: true, In: 23 * sec, Early: sec}, rounded.Exact())
	assert.Equal(t, 5*sec, parse("RateLimit-Remaining: 0\nRateLimit-Reset: 1800003605").Limits[0].Reset.In, "no Date")
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"8":                                 8 * sec,
		"2.5":                               2500 * time.Millisecond,
		"23, 40, 23":                        40 * sec,
		"Fri, 15 Jan 2027 08:00:45 GMT":     45 * sec,
		"Friday, 15-Jan-27 08:00:45 GMT":    45 * sec,
		"Fri Jan 15 08:00:45 2027":          45 * sec,
		"Fri, 15 Jan 2027 08:00:45 GMT, 50": 50 * sec,
		"9999999999":                        limitheader.Forever,
		strings.Repeat("9", 400):            limitheader.Forever,
		"0":                                 0,
		"-4":                                0,
		"Fri, 15 Jan 2027 07:59:50 GMT":     0,
		"soon":                              0,
	} {
		assert.Equal(t, want, parse(date+"Retry-After: "+value).RetryAfter, value)
	}
	assert.Equal(t, limitheader.Report{RetryAfter: 1500 * time.Millisecond}, parse("Retry-After-Ms: 1500"))
}

// The expected values come from how each server was configured, not from its headers.
func TestRecordedMiddleware(t *testing.T) {
	var recordings []struct {
		Config struct {
			Server string
			Limit  int
			Daily  int `json:"daily_limit"`
			Window int `json:"window_seconds"`
		}
		Moment     string
		Status     int
		Headers    map[string][]string
		ReceivedAt time.Time `json:"received_at"`
	}
	raw, err := os.ReadFile("testdata/limiter-headers.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(raw, &recordings))
	require.Len(t, recordings, 78)

	for _, rec := range recordings {
		t.Run(rec.Config.Server+"/"+rec.Moment, func(t *testing.T) {
			h, remainingValues := http.Header{}, 0
			for name, values := range rec.Headers {
				h[http.CanonicalHeaderKey(name)] = values
				if strings.Contains(name, "-Remaining") || name == "RateLimit" {
					remainingValues += len(values)
				}
			}
			report := limitheader.Parse(h, rec.ReceivedAt, nil, nil)
			require.Len(t, report.Limits, remainingValues)

			windows := map[int]time.Duration{rec.Config.Limit: time.Duration(rec.Config.Window) * sec, rec.Config.Daily: 24 * time.Hour}
			spent := rec.Config.Limit
			if strings.HasPrefix(rec.Moment, "daily") {
				spent = rec.Config.Daily
			}
			for _, o := range report.Limits {
				window := windows[o.Limit]
				require.NotZero(t, window, "limit %d was not configured", o.Limit)
				assert.Contains(t, []time.Duration{0, window}, o.Window)
				assert.Positive(t, o.Reset.In)
				assert.LessOrEqual(t, o.Reset.In-o.Reset.Early, window)
				switch {
				case rec.Moment == "first":
					assert.Equal(t, o.Limit-1, o.Remaining)
				case o.Limit == spent:
					assert.Zero(t, o.Remaining)
				default:
					assert.Positive(t, o.Remaining)
				}
			}
			assert.Equal(t, rec.Status == http.StatusTooManyRequests, report.RetryAfter > 0)
			assert.LessOrEqual(t, report.RetryAfter, windows[spent])
			if rec.Config.Server == "nest-named" && report.RetryAfter > 0 {
				assert.Equal(t, windows[spent] == 24*time.Hour, report.RetryName == "daily")
			}
		})
	}
}
