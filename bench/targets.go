package main

import (
	"slices"
	"time"
)

// group is a kind of work on several APIs, and what signpace should achieve on each.
type group struct {
	title       string
	work        work
	apis        []api
	mostRefused float64 // a share of the calls
	mostTime    float64 // over the oracle's; zero where there is no target
}

// The targets, each with its reason. A time is a multiple of the oracle's, for a job of 20 windows.
const (
	// Each window costs a second of rounding in Reset, and a round trip for the probe.
	knownWindow = 1.02
	// The oracle spends the last window's budget as it opens. A client that must learn the kind
	// of window keeps a token or two back, and so may need the whole of that window.
	learntWindow = knownWindow * 20 / 19
	// Clients that can't talk to each other leave a margin for each other's requests in flight.
	sharedKnownWindow = 1.10
	// Where no fixed window lets them start afresh, each also needs tokens for its probes.
	sharedLearntWindow = 1.25
	// A refusal costs one retry. At one in 200 calls, no call comes near running out of retries.
	rarely = 0.005
	// A hidden limit is found only by hitting it, with a request from each worker.
	hiddenRefused = 0.05
	// The oracle's requests wait at the server for a free slot. Four workers, which never meet a
	// limit of four calls at once, leave each slot empty for a round trip, and take this long.
	fourWorkers = 1.64
)

func generic(noReset bool, limits ...int) []api {
	var apis []api
	for _, a := range algorithms {
		for _, limit := range limits {
			apis = append(apis, api{algorithm: a, limit: limit, noReset: noReset})
		}
	}
	return apis
}

func groups() []group {
	fixedVendors := []api{letsSignAPI(), documensoAPI(100), documensoAPI(1000)}
	otherVendors := []api{signKoiAPI(fixed, 60), signKoiAPI(onClock, 300), signKoiAPI(rolling, 600), dailyQuotaAPI()}
	someVendors := []api{letsSignAPI(), documensoAPI(1000), signKoiAPI(fixed, 60), dailyQuotaAPI()}
	return []group{
		{"One client, letssign or documenso", longJob, fixedVendors, 0, knownWindow},
		{"One client, signkoi or dailyquota", longJob, otherVendors, 0, learntWindow},
		{"NewTransport, with Reset", longJob, generic(false, 6, 60, 1000), 0, learntWindow},
		{"NewTransport, no Reset", longJob, generic(true, 6, 60, 1000), 0, learntWindow},
		{"Four clients, letssign or documenso", fourClients, fixedVendors, rarely, sharedKnownWindow},
		{"Four clients, other limiters", fourClients, slices.Concat(otherVendors, generic(false, 6, 60, 1000), generic(true, 60)), rarely, sharedLearntWindow},
		{"Eight processes that share a store", sharedStore, []api{letsSignAPI(), documensoAPI(100), signKoiAPI(fixed, 60), dailyQuotaAPI()}, 0, learntWindow},
		{"A burst of two thirds of the limit", burst, someVendors, 0, 0},
		{"A batch beside a live app", besideApp, someVendors, 0, 0},
		{"A batch beside urgent calls", withUrgent, someVendors, 0, 0},
		{"A plan that grows fivefold, then shrinks back", planChange, someVendors, 0, 0},
		{"An outage of 30 seconds", outage, someVendors, 0, 0},
	}
}

func (g group) met(s score) bool {
	return s.failed == 0 && s.refusedShare() <= g.mostRefused && s.worstTime <= g.mostTime
}

// modelGroup is several models, and what signpace should achieve on each.
type modelGroup struct {
	title       string
	models      []model
	rivals      []modelClient
	mostRefused float64 // a share of the calls
	mostTime    float64 // over the oracle's
}

// trafficLimit is the number of bytes of store traffic that a call must stay under.
const trafficLimit = 8000

func modelGroups() []modelGroup {
	one := []modelClient{retryingClient}
	both := []modelClient{retryingClient, adaptiveClient}
	return []modelGroup{
		{"Services whose limit shows in headers", []model{
			gitHubSearch(), gitLab(), discord(), shopify(), openAIRequests(), openAITokens(), zendesk(),
			hubSpot(), xero(), xAPI(), jira(), cloudflare(), yousign(), sentry(),
		}, one, 0.01, 1.15},
		{"Services whose limit is hidden", []model{
			gitHubSecondary(), stripe("test mode", 25, 32), stripe("live", 100, 64),
			shopifyGraphQL(), googleCalendar(), metaGraph(), strava(), airtable(), pandaDoc(),
		}, both, hiddenRefused, 1.3},
		{"A service that limits calls at once", []model{microsoftGraph()}, both, hiddenRefused, 1.3 * fourWorkers},
		{"No headers", []model{
			noHeaders("10 a second, fixed window", fixedWindow(10, time.Second), oneRoute(200, 10, 64)),
			noHeaders("10 a second, token bucket", steadyRefill(10, time.Second), oneRoute(200, 10, 64)),
			noHeaders("60 a minute, token bucket", steadyRefill(60, time.Minute), oneRoute(20, 60, 32)),
		}, both, 0.10, 1.35},
		{"A limit on calls at once", []model{fiveAtOnce()}, both, 0.10, 1.8},
		{"Edges", []model{threeASecond(), epochReset(), slowReplies(), wrongReset()}, one, 0.03, 1.35},
		// These limits show in headers, so they have the targets of the services that show theirs.
		{"Scopes and costs", []model{
			byMethod(), twinRoutes(),
			oneRollingBudget("ids repeat", 10), oneRollingBudget("new ids", 0),
			oneBlockingBudget("ids repeat", 10), oneBlockingBudget("new ids", 0),
			costlyCalls(),
		}, one, 0.01, 1.15},
		{"A fleet with a store", []model{
			farStore("1 process", 1), farStore("8 processes", 8), busySeconds(), busyMinutes(),
		}, one, 0.001, 1.1},
	}
}

func (g modelGroup) met(s score) bool {
	return s.failed == 0 && s.refusedShare() <= g.mostRefused && s.worstTime <= g.mostTime && s.trafficPerCall() < trafficLimit
}
