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
		{"One client, letssign or documenso", longJob, fixedVendors, 0, 1.02},
		{"One client, signkoi or dailyquota", longJob, otherVendors, 0, 1.05},
		{"NewTransport, with Reset", longJob, generic(false, 6, 60, 1000), 0, 1.10},
		{"NewTransport, no Reset", longJob, generic(true, 6, 60, 1000), 0, 0},
		{"Four clients, letssign or documenso", fourClients, fixedVendors, 0.005, 1.10},
		{"Four clients, other limiters", fourClients, slices.Concat(otherVendors, generic(false, 6, 60, 1000), generic(true, 60)), 0.005, 1.25},
		{"Eight processes that share a store", sharedStore, []api{letsSignAPI(), documensoAPI(100), signKoiAPI(fixed, 60), dailyQuotaAPI()}, 0, 1.10},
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
