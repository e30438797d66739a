package limitheader_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

const (
	ms  = time.Millisecond
	day = 24 * time.Hour
)

// fields writes one header for each suffix, all with the same prefix.
func fields(prefix string, suffixes ...string) string {
	return prefix + strings.Join(suffixes, "\n"+prefix) + "\n"
}

type form struct {
	headers string
	want    []limit
}

// forms also seeds FuzzLimitHeaders.
func forms() map[string]form {
	return map[string]form{
		"GitHub": {
			date + fields("X-RateLimit-", "Limit: 30", "Remaining: 29", "Used: 1", "Reset: 1800000060", "Resource: search"),
			[]limit{{"", 30, 29, 60 * sec, 0}},
		},
		"GitLab": {
			date + fields("RateLimit-", "Limit: 2000", "Remaining: 1999", "Observed: 1", "Name: throttle_authenticated_api",
				"Reset: 1800000060", "ResetTime: Fri, 15 Jan 2027 08:01:00 GMT"),
			[]limit{{"", 2000, 1999, 60 * sec, 0}},
		},
		"Discord": {
			date + fields("X-RateLimit-", "Limit: 5", "Remaining: 4", "Reset: 1800000005.123", "Reset-After: 4.870",
				"Bucket: abcd1234", "Scope: user", "Global: true"),
			[]limit{{"", 5, 4, 4870 * ms, 0}},
		},
		"Shopify": {"X-Shopify-Shop-Api-Call-Limit: 32/40", []limit{{"", 40, 8, 0, 0}}},
		"OpenAI": {
			fields("x-ratelimit-", "limit-requests: 500", "remaining-requests: 499", "reset-requests: 120ms",
				"limit-tokens: 200000", "remaining-tokens: 199000", "reset-tokens: 1m0s"),
			[]limit{{"requests", 500, 499, 120 * ms, 0}, {"tokens", 200000, 199000, 60 * sec, 0}},
		},
		"Zendesk": {
			fields("X-Rate-Limit", ": 700", "-Remaining: 699") + fields("ratelimit-", "limit: 700", "remaining: 699", "reset: 41"),
			[]limit{{"", 700, 699, 41 * sec, 0}},
		},
		"HubSpot": {
			fields("X-HubSpot-RateLimit-", "Max: 100", "Remaining: 99", "Interval-Milliseconds: 10000",
				"Daily: 250000", "Daily-Remaining: 249999", "Secondly: 10", "Secondly-Remaining: 9"),
			[]limit{{"", 100, 99, 0, 10 * sec}, {"daily", 250000, 249999, 0, day}, {"secondly", 10, 9, 0, sec}},
		},
		"Xero": {
			"X-MinLimit-Remaining: 59\nX-DayLimit-Remaining: 4999\nX-AppMinLimit-Remaining: 9999\nX-Rate-Limit-Problem: minute",
			[]limit{{"app-min", absent, 9999, 0, 60 * sec}, {"day", absent, 4999, 0, day}, {"min", absent, 59, 0, 60 * sec}},
		},
		"X, Okta": {
			date + fields("x-rate-limit-", "limit: 900", "remaining: 847", "reset: 1800000900"),
			[]limit{{"", 900, 847, 900 * sec, 0}},
		},
		"Jira": {
			fields("X-RateLimit-", "Limit: 60", "Remaining: 59", "FillRate: 10", "Interval-Seconds: 10") + "retry-after: 0",
			[]limit{{"", 60, 59, 0, 60 * sec}},
		},
		"Cloudflare": {
			"Ratelimit: \"default\";r=50;t=30\nRatelimit-Policy: \"default\";q=1200;w=300",
			[]limit{{"default", 1200, 50, 30 * sec, 300 * sec}},
		},
		"Yousign, Kong": {
			fields("x-ratelimit-", "limit-minute: 60", "remaining-minute: 59", "limit-hour: 1200", "remaining-hour: 1197"),
			[]limit{{"hour", 1200, 1197, 0, time.Hour}, {"minute", 60, 59, 0, 60 * sec}},
		},
		"Anthropic": {
			date + fields("anthropic-ratelimit-", "requests-limit: 50", "requests-remaining: 49", "requests-reset: 2027-01-15T08:00:02Z",
				"input-tokens-limit: 30000", "input-tokens-remaining: 29000"),
			[]limit{{"input-tokens", 30000, 29000, 0, 0}, {"requests", 50, 49, 2 * sec, 0}},
		},
		"Contentful": {
			fields("X-Contentful-RateLimit-", "Second-Limit: 10", "Second-Remaining: 0", "Hour-Limit: 36000", "Hour-Remaining: 900", "Reset: 1"),
			[]limit{{"hour", 36000, 900, 0, time.Hour}, {"second", 10, 0, 0, sec}},
		},
		"Fitbit": {fields("Fitbit-Rate-Limit-", "Limit: 150", "Remaining: 149", "Reset: 1200"), []limit{{"", 150, 149, 1200 * sec, 0}}},
		"Reddit": {fields("X-Ratelimit-", "Remaining: 598.0", "Used: 2", "Reset: 40"), []limit{{"", 600, 598, 40 * sec, 0}}},
		"Riot": {
			fields("X-App-Rate-Limit", ": 20:1,100:120", "-Count: 1:1,7:120") + fields("X-Method-Rate-Limit", ": 2000:60", "-Count: 3:60"),
			[]limit{{"app", 20, 19, 0, sec}, {"app#2", 100, 93, 0, 120 * sec}, {"method", 2000, 1997, 0, 60 * sec}},
		},
		"a name for the counts only": {
			fields("X-Rate-Limit-", "Requests-Left: 6", "Requests-Quota: 25", "Time-Reset-Ms: 3000", "Time-Window-Ms: 5000"),
			[]limit{{"requests", 25, 6, 3 * sec, 5 * sec}},
		},
		"a rate with a fraction, and its rounded copy": {
			fields("X-Rate-Limit-", "Limit: 6.67", "Duration: 1") + fields("RateLimit-", "Limit: 7", "Remaining: 5"),
			[]limit{{"", 7, 5, 0, time.Second}},
		},
		"an unnamed interval beside a period": {
			fields("X-RateLimit-", "Daily-Remaining: 9", "Interval: 10"), []limit{{"daily", absent, 9, 0, day}},
		},
		"used with limit":        {fields("X-RateLimit-", "Limit: 10", "Used: 4", "Window: 1m"), []limit{{"", 10, 6, 0, 60 * sec}}},
		"used over limit":        {fields("X-RateLimit-", "Limit: 10", "Used: 14", "Period: hour"), []limit{{"", 10, 0, 0, time.Hour}}},
		"remaining of size":      {"X-RateLimit-Remaining: 8/40", []limit{{"", 40, 8, 0, 0}}},
		"a fraction":             {"X-RateLimit-Remaining: 12.0", []limit{{"", absent, 12, 0, 0}}},
		"requests remaining":     {fields("X-Requests-", "Remaining: 7", "Used: 3", "Last: 1"), []limit{{"", 10, 7, 0, 0}}},
		"remaining calls":        {"X-Remaining-Calls: 7", []limit{{"", absent, 7, 0, 0}}},
		"a period in the prefix": {"X-Weekly-Requests-Left: 7", []limit{{"weekly", absent, 7, 0, 7 * day}}},
		"per month":              {"X-Api-Limit-Per-Month: 7", []limit{{"per-month", 7, absent, 0, 31 * day}}},
		"several minutes":        {"X-RateLimit-Remaining-15-Min: 7", []limit{{"15-min", absent, 7, 0, 0}}},
		"a bare named limit":     {fields("X-RateLimit-Search", ": 30", "-Remaining: 7"), []limit{{"search", 30, 7, 0, 0}}},
		"a call's cost":          {fields("X-RateLimit-Cost", ": 3", "-Remaining: 70"), []limit{{"cost", absent, 70, 0, 0}}},
		"a weak word as a name":  {fields("X-RateLimit-Quota-", "Limit: 9", "Remaining: 7"), []limit{{"quota", 9, 7, 0, 0}}},
		"one limit, two prefixes": {
			"X-RateLimit-Remaining: 7\nX-Acme-RateLimit-Reset: 5", []limit{{"", absent, 7, 5 * sec, 0}},
		},
		"two limits, two prefixes": {
			"X-RateLimit-Remaining: 7\n" + fields("X-User-RateLimit-", "Remaining: 2", "Reset: 5"),
			[]limit{{"", absent, 7, 0, 0}, {"user", absent, 2, 5 * sec, 0}},
		},
		"a singular unit": {"RateLimit: \"d\";r=5;pk=:QQ:\nRateLimit-Policy: \"d\";q=9;qu=\"request\";pk=:QQ:", []limit{{"d", 9, 5, 0, 0}}},
		"another partition's policy": {
			"RateLimit: \"d\";r=5;pk=:QQ==:\nRateLimit-Policy: \"d\";q=9;pk=:QQ==:, \"d\";q=99;pk=:Qg==:", []limit{{"d", 9, 5, 0, 0}},
		},
	}
}

func TestHeaderForms(t *testing.T) {
	for name, f := range forms() {
		assert.Equal(t, f.want, limits(parse(f.headers)), name)
	}
}

func TestLookAlikesAreLeftAlone(t *testing.T) {
	for _, name := range []string{
		"X-Pagination-Limit", "X-Storage-Limit-Remaining", "X-Upload-Limit", "X-Limit", "X-Request-Size-Limit", "X-Api-Page-Limit",
		"X-AdminLimit", "X-Accel-Limit-Rate", "X-Request-Id", "X-Request-Count", "X-Request-Remaining-Time", "X-Total-Count",
		"X-Trial-Day-Remaining", "Access-Control-Max-Age", "X-Retry-Count", "Stripe-Rate-Limited-Reason", "X-RateLimit-Remaining-Bytes",
		"X-RateLimit-Cost", "X-RateLimit-Daily-Cost", "X-RateLimit-Scope", "X-Rate-Limit-Problem", "X-RateLimit-Global",
		"X-RateLimit-Bucket", "X-RateLimit-Used", "X-RateLimit-NearLimit", "X-RateLimit-FillRate", "X-Acme-RateLimit-Policy",
	} {
		assert.Zero(t, parse(name+": 5"), name)
	}
	for _, value := range []string{"100/60", "1/", "/4", "1.x", "12:30:00", "1e3"} {
		assert.Zero(t, parse("X-Rate-Limit: "+value), value)
	}
}

func TestResetAsADurationOrJustPast(t *testing.T) {
	turned := limitheader.Reset{Given: true, Late: sec}
	for header, want := range map[string]limitheader.Reset{
		"Reset: 2m59.56s":         {Given: true, In: 179560 * ms},
		"Reset: 750ms":            {Given: true, In: 750 * ms},
		"Reset-Ms: 750":           {Given: true, In: 750 * ms},
		"Reset-Ms: 1800000023500": {Given: true, Absolute: true, In: 23500 * ms, Early: sec},
		"Reset: 0":                turned,
		"Reset: 1799999997":       turned,
		"Reset: 1799999940":       turned,
		"Reset: 1799999939":       {},
		"Reset: -3s":              {},
		"Reset: 9999h":            {},
	} {
		assert.Equal(t, want, parse(date + "RateLimit-Remaining: 0\nRateLimit-" + header).Limits[0].Reset, header)
	}
}

func TestRetryAfterWithAPrefixOrAUnit(t *testing.T) {
	for headers, want := range map[string]limitheader.Report{
		"retry-after-ms: 8500":                       {RetryAfter: 8500 * ms},
		"x-ms-retry-after-ms: 8500":                  {RetryAfter: 8500 * ms},
		"x-ms-retry-after: 8":                        {RetryAfter: 8 * sec},
		"X-RateLimit-Retry-After-Seconds: 8":         {RetryAfter: 8 * sec},
		"Retry-After: 2.0":                           {RetryAfter: 2 * sec},
		"Retry-After: 1m30s":                         {RetryAfter: 90 * sec},
		"Retry-After: 9\nRetry-After-Ms: 8500":       {RetryAfter: 8500 * ms},
		"Retry-After: 9\nRetry-After-Ms: soon":       {RetryAfter: 9 * sec},
		"Retry-After-Daily: 90\nRetry-After-Ms: 500": {RetryAfter: 90 * sec, RetryName: "daily"},
	} {
		assert.Equal(t, want, parse(headers), headers)
	}
}

func TestWhatTellsCountersApart(t *testing.T) {
	type marks struct {
		label              string
		perRoute, weighted bool
	}
	const plain = "X-RateLimit-Remaining: 1\nX-RateLimit-"
	for headers, want := range map[string]marks{
		plain + "Resource: search":                          {label: "search"},
		plain + "Bucket: abcd1234":                          {label: "abcd1234"},
		plain + "Name: " + strings.Repeat("n", 99):          {label: strings.Repeat("n", 64)},
		`RateLimit: "exports";r=9;t=60`:                     {perRoute: true},
		`RateLimit: "daily";r=9`:                            {},
		`RateLimit: limit=9, remaining=1`:                   {},
		`RateLimit: "d";r=0;t=50;pk=:QQ==:`:                 {label: "QQ", perRoute: true},
		`RateLimit: "d";r=0;t=50;pk=:QQ:`:                   {label: "QQ", perRoute: true},
		"RateLimit: d;r=0\nRateLimit-Policy: d;q=1;pk=:Qg:": {label: "Qg", perRoute: true},
		"X-RateLimit-Remaining-Requests: 1":                 {},
		"X-RateLimit-Input-Tokens-Remaining: 1":             {weighted: true},
		"X-Complexity-RateLimit-Remaining: 1":               {weighted: true},
		`RateLimit: "points";r=9`:                           {perRoute: true, weighted: true},
	} {
		got := parse(headers).Limits
		require.Len(t, got, 1, headers)
		assert.Equal(t, want, marks{got[0].Label, got[0].PerRoute, got[0].Weighted}, headers)
	}
}

func TestUsualHeadersNeedNoAllocation(t *testing.T) {
	h := http.Header{
		"Content-Type": {"application/json"}, "X-Request-Id": {"1"}, "Ratelimit-Policy": {"60;w=60"},
		"X-Ratelimit-Limit": {"60"}, "X-Ratelimit-Remaining": {"59"}, "X-Ratelimit-Reset": {"30"},
		"X-Ratelimit-Used": {"1"}, "X-Ratelimit-Resource": {"core"},
	}
	buf := make([]limitheader.Observation, 0, 1)
	assert.Zero(t, testing.AllocsPerRun(10, func() { limitheader.Parse(h, time.Time{}, nil, buf) }))
}
