package main

import "slices"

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
