package main

import (
	"fmt"
	"net/http"
	"time"
)

// The headers of these services give no window, so their limits show only in refusals.
// As in services.go, no service was called, and each comment says what is assumed.

// refusalBody is a service that answers {} unless it refuses.
func refusalBody(text string) func(reply) string {
	return func(r reply) string {
		if r.refused() {
			return text
		}
		return "{}"
	}
}

// throttledCode marks a GraphQL reply as a refusal, although its status is 200.
const throttledCode = `"code":"THROTTLED"`

// shopifyGraphQL shows its bucket only in bodies, and refuses with a 200. Assumed: 50 points a query.
func shopifyGraphQL() model {
	const points = 50
	body := func(r reply) string {
		outcome := `"data":{"shop":{"name":"Acme"}}`
		if r.refused() {
			outcome = `"errors":[{"message":"Throttled","extensions":{` + throttledCode + `}}]`
		}
		b := r.readings["shop"]
		status := fmt.Sprintf(`{"maximumAvailable":%d,"currentlyAvailable":%d,"restoreRate":100}`, b.limit, b.left)
		return fmt.Sprintf(`{%s,"extensions":{"cost":{"requestedQueryCost":%d,"throttleStatus":%s}}}`, outcome, points, status)
	}
	return model{
		name:   "Shopify GraphQL",
		limits: []limit{{name: "shop", meter: steadyRefill(2000, 20*time.Second), byCost: true}},
		status: http.StatusOK,
		body:   body,
		job:    newJob(20, 40, 16, writes(1, "/admin/api/2026-01/graphql.json").costing(points, points)),
	}
}

// googleCalendar gives the reason for its 403 in the body. Assumed: the 600, a weighted
// counter, and never a 429.
func googleCalendar() model {
	return model{
		name:   "Google Calendar",
		limits: []limit{{meter: weightedWindow(600, time.Minute)}},
		status: http.StatusForbidden,
		body: refusalBody(`{"error":{"errors":[{"domain":"usageLimits","reason":"rateLimitExceeded",` +
			`"message":"Rate Limit Exceeded"}],"code":403,"message":"Rate Limit Exceeded"}}`),
		job: newJob(20, 600, 32, reads(3, "/calendar/v3/calendars/primary/events/{id}"), writes(1, "/calendar/v3/calendars/primary/events")),
	}
}

// metaGraph reports its usage in percent. Assumed: the header's form, 1,000 calls in a
// rolling hour, a 403 with code 4, and that refusals don't count.
func metaGraph() model {
	headers := func(h http.Header, r reply) {
		b := r.readings["app"]
		h.Set("X-App-Usage", fmt.Sprintf(`{"call_count":%d,"total_time":1,"total_cputime":1}`, 100*(b.limit-b.left)/b.limit))
	}
	return model{
		name:    "Meta Graph",
		limits:  []limit{{name: "app", meter: rollingWindow(1000, time.Hour)}},
		status:  http.StatusForbidden,
		headers: []headerWriter{headers},
		body:    refusalBody(`{"error":{"message":"(#4) Application request limit reached","type":"OAuthException","code":4}}`),
		job:     newJob(3, 1000, 16, reads(1, "/v21.0/{id}")),
	}
}

// strava lists two windows in each header, and names neither. The job fits in the day's
// 1,000 reads. Assumed: no Retry-After, and that refusals don't count against the day.
func strava() model {
	const quarter = 15 * time.Minute
	headers := func(h http.Header, r reply) {
		for _, name := range []string{"RateLimit", "ReadRateLimit"} {
			short, long := r.readings[name], r.readings[name+" day"]
			h.Set("X-"+name+"-Limit", fmt.Sprintf("%d,%d", short.limit, long.limit))
			h.Set("X-"+name+"-Usage", fmt.Sprintf("%d,%d", short.limit-short.left, long.limit-long.left))
		}
	}
	return model{
		name: "Strava",
		limits: []limit{
			{name: "RateLimit", meter: clockWindow(200, quarter)},
			{name: "RateLimit day", meter: clockWindow(2000, day)},
			{name: "ReadRateLimit", meter: clockWindow(100, quarter)},
			{name: "ReadRateLimit day", meter: clockWindow(1000, day)},
		},
		headers: []headerWriter{headers},
		job:     newJob(9, 100, 16, reads(3, "/api/v3/activities/{id}"), reads(1, "/api/v3/athlete/activities")),
	}
}

// airtable blocks everything for 30 seconds after a refusal. The job uses one base.
// Assumed: a fixed window, no Retry-After, and a block that further calls don't lengthen.
func airtable() model {
	return model{
		name:   "Airtable",
		limits: []limit{{meter: fixedWindow(5, time.Second), block: 30 * time.Second}},
		job:    newJob(600, 5, 16, reads(3, "/v0/appLkNDICXNqxSDhG/Orders/rec{id}"), writes(1, "/v0/appLkNDICXNqxSDhG/Orders")),
	}
}

// microsoftGraph serves four calls at once for a mailbox. Assumed: a Retry-After of one
// second, and 250 ms of work on each request.
func microsoftGraph() model {
	return model{
		name:    "Microsoft Graph, mail",
		limits:  []limit{{meter: fixedWindow(10_000, 10*time.Minute)}},
		atOnce:  4,
		serving: 250 * time.Millisecond,
		headers: []headerWriter{retryAfter},
		body:    refusalBody(`{"error":{"code":"ApplicationThrottled","message":"Application is over its MailboxConcurrency limit."}}`),
		job:     newJob(200, 16, 16, reads(3, "/v1.0/me/messages/{id}"), reads(1, "/v1.0/me/mailFolders")),
	}
}

// pandaDoc has a budget for each operation. Assumed: rolling windows, no headers and no Retry-After.
func pandaDoc() model {
	const documents = "/public/v1/documents"
	operation := func(suffix string, perMinute int) limit {
		return limit{name: suffix, meter: rollingWindow(perMinute, time.Minute), scope: endingIn(suffix)}
	}
	return model{
		name:   "PandaDoc",
		limits: []limit{operation("/documents", 500), operation("/details", 600), operation("/send", 400), operation("/download", 100)},
		job: newJob(20, 400, 32, writes(1, documents), reads(1, documents+"/{id}/details"),
			writes(1, documents+"/{id}/send"), reads(1, documents+"/{id}/download")),
	}
}
