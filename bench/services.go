package main

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// These models follow what the vendors publish; no service was called. Each comment
// says what is assumed. Every job, and every latency, is assumed too.

const day = 24 * time.Hour

// gitHub has separate budgets under the same header names, and secondary limits on
// writes that no header shows. Assumed: windows that open at the first call, a block of
// 60 seconds, and 403 rather than 429. The 30 for search is second-hand.
func gitHub(name string, j job) model {
	headers := func(h http.Header, r reply) {
		for _, resource := range []string{"core", "search"} {
			b, applied := r.readings[resource]
			if !applied {
				continue
			}
			reports(resource, "X-RateLimit-", asEpoch)(h, r)
			setInt(h, "X-RateLimit-Used", b.limit-b.left)
			h.Set("X-RateLimit-Resource", resource)
		}
		if r.refusal == "secondary" {
			retryAfter(h, r)
		}
	}
	return model{name: name, job: j, status: http.StatusForbidden, headers: []headerWriter{headers}, limits: []limit{
		{name: "core", meter: fixedWindow(5000, time.Hour), scope: except("GET /search/")},
		{name: "search", meter: fixedWindow(30, time.Minute), scope: only("GET /search/")},
		{name: "secondary", meter: fixedWindow(80, time.Minute), scope: only("POST "), block: time.Minute},
		{name: "secondary", meter: fixedWindow(500, time.Hour), scope: only("POST "), block: time.Minute},
	}}
}

func gitHubSearch() model {
	return gitHub("GitHub, core and search", newJob(20, 90, 32,
		reads(2, "/search/issues"), reads(3, "/repos/acme/app/issues/{id}"), reads(1, "/repos/acme/app/pulls")))
}

// gitHubSecondary has a job of five windows, so that it fits in the hour's 500 writes.
func gitHubSecondary() model {
	return gitHub("GitHub, secondary", newJob(5, 80, 16,
		writes(1, "/repos/acme/app/issues"), writes(3, "/repos/acme/app/issues/{id}/comments")))
}

// gitLab sends an epoch under names that usually hold seconds. Assumed: the 2,000, and
// windows on the clock.
func gitLab() model {
	headers := func(h http.Header, r reply) {
		b := r.readings["api"]
		setInt(h, "RateLimit-Observed", b.limit-b.left)
		h.Set("RateLimit-Name", "throttle_authenticated_api")
		if r.refused() {
			h.Set("RateLimit-ResetTime", b.reset.UTC().Format(http.TimeFormat))
			h.Set("Content-Type", "text/plain")
		}
	}
	return model{
		name:    "GitLab",
		limits:  []limit{{name: "api", meter: clockWindow(2000, time.Minute)}},
		headers: []headerWriter{reports("api", "RateLimit-", asEpoch), headers, retryAfter},
		job:     newJob(9, 2000, 32, reads(3, "/api/v4/projects/{id}/issues").overIDs(50), reads(1, "/api/v4/users")),
	}
}

// discord has a budget for each channel, all under one Bucket. Assumed: 5 in 5 seconds,
// and windows that open at the first call.
func discord() model {
	headers := func(h http.Header, r reply) {
		b := r.readings["user"]
		reset := b.reset.Add(time.Millisecond - 1).Truncate(time.Millisecond)
		setInt(h, "X-RateLimit-Limit", b.limit)
		setInt(h, "X-RateLimit-Remaining", b.left)
		h.Set("X-RateLimit-Reset", fmt.Sprintf("%.3f", float64(reset.UnixMilli())/1000))
		h.Set("X-RateLimit-Reset-After", fmt.Sprintf("%.3f", reset.Sub(r.now).Seconds()))
		h.Set("X-RateLimit-Bucket", "abcd1234")
		if r.refused() {
			h.Set("X-RateLimit-Scope", r.refusal)
		}
	}
	return model{
		name: "Discord",
		limits: []limit{
			{name: "user", meter: fixedWindow(5, 5*time.Second), scope: eachPath},
			{name: "global", meter: fixedWindow(50, time.Second)},
		},
		headers: []headerWriter{headers, retryAfter},
		// One channel gets a third of the messages, one a sixth, and six share the rest.
		job: newJob(20, 15, 16,
			writes(2, "/api/v10/channels/81384788765712384/messages"),
			writes(1, "/api/v10/channels/41771983423143937/messages"),
			writes(3, "/api/v10/channels/29092679899{id}/messages").overIDs(6)),
	}
}

// shopify shows how full its bucket is, but not how fast it leaks. Assumed: the forms of the headers.
func shopify() model {
	headers := func(h http.Header, r reply) {
		b := r.readings["shop"]
		h.Set("X-Shopify-Shop-Api-Call-Limit", fmt.Sprintf("%d/%d", b.limit-b.left, b.limit))
		if r.refused() {
			h.Set("Retry-After", "2.0")
		}
	}
	return model{
		name:    "Shopify",
		limits:  []limit{{name: "shop", meter: steadyRefill(40, 20*time.Second)}},
		headers: []headerWriter{headers},
		job:     newJob(20, 40, 16, reads(3, "/admin/api/2026-01/orders/{id}.json"), writes(1, "/admin/api/2026-01/products.json")),
	}
}

// openAI limits both requests and tokens. Assumed: the figures, a steady refill, the
// wait headers, and replies that take about a second.
func openAI(name string, j job) model {
	headers := func(h http.Header, r reply) {
		for unit, b := range r.readings {
			setInt(h, "x-ratelimit-limit-"+unit, b.limit)
			setInt(h, "x-ratelimit-remaining-"+unit, b.left)
			h.Set("x-ratelimit-reset-"+unit, b.reset.Sub(r.now).Round(time.Millisecond).String())
		}
		if r.refused() {
			setInt(h, "retry-after-ms", int(r.wait.Milliseconds())+1)
		}
	}
	return model{name: name, job: j, serving: time.Second, headers: []headerWriter{headers, retryAfter}, limits: []limit{
		{name: "requests", meter: steadyRefill(500, time.Minute)},
		{name: "tokens", meter: steadyRefill(200_000, time.Minute), byCost: true},
	}}
}

func openAIRequests() model {
	return openAI("OpenAI, bound by requests", newJob(20, 500, 32, writes(1, "/v1/responses").costing(50, 150)))
}

func openAITokens() model {
	return openAI("OpenAI, bound by tokens", newJob(20, 200, 32, writes(1, "/v1/responses").costing(200, 1800)))
}

// zendesk reports one budget under two sets of names. Assumed: windows on the clock.
func zendesk() model {
	headers := func(h http.Header, r reply) {
		setInt(h, "X-Rate-Limit", r.readings["account"].limit)
		setInt(h, "X-Rate-Limit-Remaining", r.readings["account"].left)
	}
	return model{
		name:    "Zendesk",
		limits:  []limit{{name: "account", meter: clockWindow(700, time.Minute)}},
		headers: []headerWriter{reports("account", "ratelimit-", inSeconds), headers, retryAfter},
		job:     newJob(20, 700, 32, reads(3, "/api/v2/tickets/{id}"), writes(1, "/api/v2/tickets")),
	}
}

// hubSpot gives the length of its window, but no reset. Assumed: a rolling window, a day
// on the clock, and no Retry-After.
func hubSpot() model {
	headers := func(h http.Header, r reply) {
		setInt(h, "X-HubSpot-RateLimit-Max", r.readings["burst"].limit)
		setInt(h, "X-HubSpot-RateLimit-Remaining", r.readings["burst"].left)
		setInt(h, "X-HubSpot-RateLimit-Interval-Milliseconds", 10_000)
		setInt(h, "X-HubSpot-RateLimit-Daily", r.readings["day"].limit)
		setInt(h, "X-HubSpot-RateLimit-Daily-Remaining", r.readings["day"].left)
	}
	return model{
		name: "HubSpot",
		limits: []limit{
			{name: "burst", meter: rollingWindow(100, 10*time.Second)},
			{name: "day", meter: clockWindow(250_000, day)},
		},
		headers: []headerWriter{headers},
		job:     newJob(20, 100, 32, reads(3, "/crm/v3/objects/contacts/{id}"), writes(1, "/crm/v3/objects/deals")),
	}
}

// xero sends only what is left, and no header shows its 5 at once. Assumed: fixed
// windows, no Retry-After over the 5, and half a second of work on each request.
func xero() model {
	headers := func(h http.Header, r reply) {
		setInt(h, "X-MinLimit-Remaining", r.readings["minute"].left)
		setInt(h, "X-DayLimit-Remaining", r.readings["day"].left)
		setInt(h, "X-AppMinLimit-Remaining", r.readings["appminute"].left)
		if r.refused() {
			h.Set("X-Rate-Limit-Problem", r.refusal)
		}
		if r.refusal != tooManyAtOnce {
			retryAfter(h, r)
		}
	}
	return model{
		name: "Xero",
		limits: []limit{
			{name: "minute", meter: fixedWindow(60, time.Minute)},
			{name: "day", meter: fixedWindow(5000, day)},
			{name: "appminute", meter: fixedWindow(10_000, time.Minute)},
		},
		atOnce:  5,
		serving: 500 * time.Millisecond,
		headers: []headerWriter{headers},
		job:     newJob(20, 60, 16, reads(3, "/api.xro/2.0/Invoices/{id}"), reads(1, "/api.xro/2.0/Contacts")),
	}
}

// stripe sends no limit headers and no Retry-After. Assumed: a steady refill, and a
// bucket that holds one second's calls.
func stripe(mode string, perSecond, workers int) model {
	headers := func(h http.Header, r reply) {
		if r.refused() {
			h.Set("Stripe-Rate-Limited-Reason", r.refusal)
		}
	}
	return model{
		name:    "Stripe, " + mode,
		limits:  []limit{{name: "global-rate", meter: steadyRefill(perSecond, time.Second)}},
		headers: []headerWriter{headers},
		job:     newJob(200, perSecond, workers, reads(1, "/v1/customers/cus_{id}"), writes(1, "/v1/customers")),
	}
}

// xAPI has a budget for each endpoint, under the same header names. Assumed: windows
// that open at the first call.
func xAPI() model {
	return model{
		name: "X",
		limits: []limit{
			{name: "endpoint", meter: fixedWindow(300, 15*time.Minute), scope: only("GET /2/tweets/search/")},
			{name: "endpoint", meter: fixedWindow(900, 15*time.Minute), scope: except("GET /2/tweets/search/")},
		},
		headers: []headerWriter{reports("endpoint", "x-rate-limit-", asEpoch)},
		job:     newJob(20, 600, 32, reads(1, "/2/tweets/search/recent"), reads(1, "/2/tweets/{id}")),
	}
}

// jira tops up its bucket in batches, and sends Retry-After on every reply. An admin
// sets the figures, so all are assumed.
func jira() model {
	const size, batch, seconds = 60, 10, 10
	headers := func(h http.Header, r reply) {
		b := r.readings["user"]
		setInt(h, "X-RateLimit-Limit", b.limit)
		setInt(h, "X-RateLimit-Remaining", b.left)
		setInt(h, "X-RateLimit-FillRate", batch)
		setInt(h, "X-RateLimit-Interval-Seconds", seconds)
		var nextBatch time.Duration
		if b.left == 0 {
			// An empty bucket is full again after the next batch and all the later ones.
			nextBatch = b.reset.Sub(r.now) - (size/batch-1)*seconds*time.Second
		}
		h.Set("Retry-After", secondsUp(nextBatch))
	}
	return model{
		name:    "Jira Data Center",
		limits:  []limit{{name: "user", meter: batchRefill(size, batch, seconds*time.Second)}},
		headers: []headerWriter{headers},
		job:     newJob(20, size, 16, reads(3, "/rest/api/2/issue/APP-{id}"), reads(1, "/rest/api/2/search")),
	}
}

// cloudflare blocks everything for five minutes after a refusal. Assumed: a fixed window.
func cloudflare() model {
	const length = 5 * time.Minute
	headers := func(h http.Header, r reply) {
		b := r.readings["default"]
		h.Set("Ratelimit", fmt.Sprintf(`"default";r=%d;t=%s`, b.left, inSeconds(b.reset, r.now)))
		h.Set("Ratelimit-Policy", `"default";q=`+strconv.Itoa(b.limit)+";w="+secondsUp(length))
	}
	return model{
		name:    "Cloudflare",
		limits:  []limit{{name: "default", meter: fixedWindow(1200, length), block: length}},
		headers: []headerWriter{headers, retryAfter},
		job:     newJob(15, 1200, 32, reads(3, "/client/v4/zones/{id}/dns_records").overIDs(20), reads(1, "/client/v4/zones")),
	}
}

// yousign names its windows in its headers. The job fits in the hour's 1,200.
// Assumed: windows on the clock, and no Retry-After.
func yousign() model {
	headers := func(h http.Header, r reply) {
		for period, b := range r.readings {
			setInt(h, "x-ratelimit-limit-"+period, b.limit)
			setInt(h, "x-ratelimit-remaining-"+period, b.left)
		}
	}
	return model{
		name: "Yousign",
		limits: []limit{
			{name: "minute", meter: clockWindow(60, time.Minute)},
			{name: "hour", meter: clockWindow(1200, time.Hour)},
		},
		headers: []headerWriter{headers},
		job:     newJob(19, 60, 16, writes(1, "/v3/signature_requests"), reads(2, "/v3/signature_requests/{id}")),
	}
}

// sentry reports a window and its calls at once. Assumed: the figures, windows on the
// clock, no Retry-After, and 250 ms of work on each request.
func sentry() model {
	const prefix, atOnce = "X-Sentry-Rate-Limit-", 25
	headers := func(h http.Header, r reply) {
		setInt(h, prefix+"ConcurrentLimit", atOnce)
		setInt(h, prefix+"ConcurrentRemaining", atOnce-r.busy)
	}
	return model{
		name:    "Sentry",
		limits:  []limit{{name: "endpoint", meter: clockWindow(40, time.Second)}},
		atOnce:  atOnce,
		serving: 250 * time.Millisecond,
		headers: []headerWriter{reports("endpoint", prefix, asEpoch), headers},
		job:     newJob(100, 40, 32, reads(1, "/api/0/organizations/acme/issues/{id}/")),
	}
}
